"""Turns an LLM's reply into valid JSON, or says why that cannot be done safely.

It mends only what has one reading, and never guesses a value:

>>> import jsonheal
>>> jsonheal.loads("Sure! {'city': 'Paris', 'capital': True,}")
{'city': 'Paris', 'capital': True}
>>> try:
...     jsonheal.loads('{"years": [2001, 2002, ...]}')
... except jsonheal.Rejection as rejection:
...     print(rejection.reason)
placeholder
"""

from typing import Any, Generic, TypeVar, overload

from jsonheal import _native
from jsonheal._schemas import Adapter, Compiled, M, compile_schema
from jsonheal._types import Fix, Healed, Item, Level, Rejection, Report, SchemaError

__all__ = ["Fix", "Healed", "Healer", "Item", "Level", "Rejection", "Report", "SchemaError", "heal", "loads"]

T = TypeVar("T")

# Looking this up would take a tenth of the time that a short reply does.
_DEFAULT_POLICY = _native.Policy(None, "repair")


@overload
def loads(text: str | None, schema: type[M], finish: str | None = None, *, level: Level = "repair") -> M: ...
@overload
def loads(text: str | None, schema: Adapter[T], finish: str | None = None, *, level: Level = "repair") -> T: ...
@overload
def loads(
    text: str | None, schema: dict[str, Any] | None = None, finish: str | None = None, *, level: Level = "repair"
) -> Any: ...
def loads(text: str | None, schema: Any = None, finish: str | None = None, *, level: Level = "repair") -> Any:
    """The value in a model's reply, as `json.loads` would give it, or as an instance of a pydantic model.

    Args:
        text: The reply. `None`, which SDKs give for a reply without text, is an empty one.
        schema: What the value must fit: a JSON Schema, a pydantic model class or a `TypeAdapter`.
        finish: Any provider's finish reason, such as `stop` or `max_tokens`. Missing closers are added only if it says
            that the model itself ended. One that is not recognised is a cut-off.
        level: `extract` changes no byte of the value, `repair` mends what has one reading, and `salvage` also closes a
            reply that was cut off, which loses data.

    Raises:
        Rejection: The reply has no value that is certain and fits.
        SchemaError: The schema cannot be enforced.
    """
    text = "" if text is None else text
    if schema is None and level == "repair":
        return _DEFAULT_POLICY.loads(text, finish)
    compiled = compile_schema(schema, level)
    if compiled.validate is None:
        return compiled.policy.loads(text, finish)
    return compiled.read(compiled.policy.heal(text, finish).json)


@overload
def heal(text: str | None, schema: type[M], finish: str | None = None, *, level: Level = "repair") -> Healed[M]: ...
@overload
def heal(text: str | None, schema: Adapter[T], finish: str | None = None, *, level: Level = "repair") -> Healed[T]: ...
@overload
def heal(
    text: str | None, schema: dict[str, Any] | None = None, finish: str | None = None, *, level: Level = "repair"
) -> Healed[Any]: ...
def heal(text: str | None, schema: Any = None, finish: str | None = None, *, level: Level = "repair") -> Healed[Any]:
    """Like `loads`, but gives the JSON text and a report beside the value.

    >>> healed = heal("[1, 2,]")
    >>> healed.text, healed.report.fixes
    ('[1, 2]', (Fix(kind='trailing-comma', offset=5),))
    """
    compiled = compile_schema(schema, level)
    return _healed(compiled.policy.heal("" if text is None else text, finish), compiled)


class Healer(Generic[T]):
    """Heals one reply that arrives as deltas. `schema` and `level` are as for `loads`.

    >>> healer = Healer()
    >>> healer.push("Here you are: {'city': 'Par")
    >>> healer.preview()
    {'city': 'Par'}
    >>> healer.push("is'}")
    >>> healer.finish("end_turn").value
    {'city': 'Paris'}
    """

    @overload
    def __init__(self: "Healer[M]", schema: type[M], *, level: Level = "repair") -> None: ...
    @overload
    def __init__(self, schema: Adapter[T], *, level: Level = "repair") -> None: ...
    @overload
    def __init__(self: "Healer[Any]", schema: dict[str, Any] | None = None, *, level: Level = "repair") -> None: ...
    def __init__(self, schema: Any = None, *, level: Level = "repair") -> None:
        self._compiled = compile_schema(schema, level)
        self._healer = _native.Healer(self._compiled.policy)

    def push(self, delta: str | None) -> None:
        """Adds the next piece of the reply. `None`, which SDKs give for a chunk without text, adds nothing."""
        if delta is not None:
            self._healer.push(delta)

    @property
    def has_failed(self) -> bool:
        """Whether further text is ignored, so that the caller may as well stop reading and call `finish`."""
        return self._healer.has_failed()

    def preview(self) -> Any:
        """The object or array so far, in plain Python values, or `None` before one has begun.

        It is for a user interface, and is no verdict: it may be partial or a draft, and the reply may yet be rejected.
        """
        return self._healer.preview()

    def take_items(self) -> list[Item]:
        """The items that have closed since the last call, at a cost that depends only on the new text.

        Items are the root's elements or members, and the elements of each array that is a member of the root. Those of
        a short list of numbers, and a last one that waits for a missing closer, are only in what `finish` gives.
        """
        return [Item(path, value) for path, value in self._healer.take_items()]

    def finish(self, reason: str | None = None) -> Healed[T]:
        """Ends the reply and gives the verdict.

        Args:
            reason: Any provider's finish reason. Without one the stream may have broken off, so only markup may follow
                the value.

        Raises:
            Rejection: The reply has no value that is certain and fits.
        """
        return _healed(self._healer.finish(reason), self._compiled)


def _healed(healed: _native.Healed, compiled: Compiled) -> Healed[Any]:
    text = healed.json
    fixes = tuple(Fix(kind, offset) for kind, offset in healed.fixes)
    return Healed(text, compiled.read(text), Report(healed.verdict, fixes))
