"""Schemas as callers give them: dicts, and pydantic's models and adapters, which are known by their methods alone."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol, TypeVar

from jsonheal import _native
from jsonheal._types import Rejection, T_co

CACHED_SCHEMAS = 256
MOST_FAULTS = 10


class Model(Protocol):
    @classmethod
    def model_json_schema(cls) -> dict[str, Any]: ...


class Adapter(Protocol[T_co]):
    def json_schema(self) -> dict[str, Any]: ...
    def validate_json(self, data: str, /) -> T_co: ...


M = TypeVar("M", bound=Model)


@dataclass(frozen=True, slots=True)
class Compiled:
    policy: _native.Policy
    validate: Callable[[str], Any] | None = None
    """pydantic's reader of JSON, if the schema is pydantic's."""

    def read(self, text: str) -> Any:
        """The value of healed JSON."""
        if self.validate is None:
            return _native.parse(text)
        try:
            return self.validate(text)
        except ValueError as error:
            if not hasattr(error, "errors"):
                raise
            # pydantic's own message quotes the model's text, which a traceback would put in a log.
            raise _rejection(error.errors(), _native.parse(text)) from None


def compile_schema(schema: Any, level: str) -> Compiled:
    if schema is None:
        return _compile_json(None, level)
    if isinstance(schema, dict):
        # By its text, since a dict can change between calls.
        return _compile_json(json.dumps(schema), level)
    if isinstance(schema, type) and hasattr(schema, "model_json_schema") or hasattr(schema, "validate_json"):
        return _compile_pydantic(schema, level)
    raise TypeError(f"a schema is a dict, a pydantic model class or a TypeAdapter, not {type(schema).__name__}")


@lru_cache(CACHED_SCHEMAS)
def _compile_json(schema: str | None, level: str) -> Compiled:
    return Compiled(_native.Policy(schema, level))


@lru_cache(CACHED_SCHEMAS)
def _compile_pydantic(schema: Any, level: str) -> Compiled:
    if isinstance(schema, type):
        model: Any = schema
        return Compiled(_native.Policy(json.dumps(model.model_json_schema()), level), model.model_validate_json)
    return Compiled(_native.Policy(json.dumps(schema.json_schema()), level), schema.validate_json)


def _rejection(faults: list[dict[str, Any]], value: Any) -> Rejection:
    """For a value that fits the JSON Schema, and that a validator or a type such as `date` still refuses."""
    paths = [_pointer(fault["loc"], value) for fault in faults[:MOST_FAULTS]]
    feedback = "\n".join(f"{path or 'the value'}: {fault['msg']}" for path, fault in zip(paths, faults))
    return Rejection("schema-mismatch: pydantic refuses the value", "schema-mismatch", None, paths[0], feedback)


def _pointer(location: tuple[str | int, ...], value: Any) -> str:
    """pydantic's location as a JSON Pointer, without the steps that only name a member of a union."""
    pointer = ""
    for step in location:
        is_member = isinstance(value, dict) and step in value
        is_element = isinstance(value, list) and isinstance(step, int) and step < len(value)
        if is_member or is_element:
            value = value[step]
            pointer += "/" + str(step).replace("~", "~0").replace("/", "~1")
    return pointer
