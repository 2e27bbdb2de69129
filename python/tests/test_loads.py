import datetime
import enum
import json
import pickle
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any, Literal

import pytest
from pydantic import BaseModel, Field, TypeAdapter, field_validator
from typing_extensions import assert_type

import jsonheal
from jsonheal import Fix, Healer, Rejection, Report, SchemaError

AGE = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}


class Person(BaseModel):
    name: str
    age: int = Field(ge=0)
    born: datetime.date | None = None

    @field_validator("name")
    @classmethod
    def is_capitalised(cls, name: str) -> str:
        if not name.istitle():
            raise ValueError("must be capitalised")
        return name


def rejection_of(text: str | None, schema: Any = None, finish: str | None = None) -> Rejection:
    with pytest.raises(Rejection) as raised:
        jsonheal.loads(text, schema, finish)
    return raised.value


@pytest.mark.parametrize(
    "text",
    [
        '{"a": [1, -2.5e-3, 1.0, true, false, null], "": {}}',
        '"caf\\u00e9 \\ud83d\\ude00 é 😀 \\u0000"',
        "[123456789012345678901234567890, -9223372036854775809, 0.1234567890123456789, -0.0, 1E400]",
        "null",
        "[" * 200 + "1" + "]" * 200,
    ],
    ids=["kinds", "strings", "numbers", "null", "deep"],
)
def test_valid_json_gives_what_the_json_module_gives(text: str) -> None:
    assert repr(jsonheal.loads(text)) == repr(json.loads(text))


def test_a_big_integer_is_exact_after_a_repair() -> None:
    assert jsonheal.loads(f"```json\n{{'id': {10**40 + 1},}}\n```") == {"id": 10**40 + 1}


def test_limits_raise_value_errors() -> None:
    assert rejection_of("[" * 201 + "]" * 201).reason == "too-deep"
    with pytest.raises(ValueError, match="out of range"):
        jsonheal.loads(f"[{'1' * 5000}]")
    with pytest.raises(UnicodeEncodeError):
        jsonheal.loads('"\ud83d"')


def test_heal_gives_the_text_and_the_report_with_offsets_in_characters() -> None:
    reply = '{"é😀": [1,]}'
    healed = jsonheal.heal(reply)
    assert (healed.text, healed.value) == ('{"é😀": [1]}', {"é😀": [1]})
    assert healed.report == Report("healed", (Fix("trailing-comma", reply.index(",")),))
    assert jsonheal.heal(healed.text).report == Report("clean", ())


class GeminiFinish(str, enum.Enum):
    STOP = "STOP"


@pytest.mark.parametrize("finish", ["stop", "end_turn", "completed", GeminiFinish.STOP])
def test_closers_are_added_when_the_model_itself_ended(finish: str) -> None:
    assert jsonheal.loads('{"a": {"b": "c"}', finish=finish) == {"a": {"b": "c"}}


@pytest.mark.parametrize("finish", [None, "length", "MAX_TOKENS", "a word of next year"])
def test_any_other_ending_is_a_cut_off(finish: str | None) -> None:
    assert rejection_of('{"a": {"b": "c"}', finish=finish).reason == "cut-off"


def test_levels() -> None:
    assert jsonheal.loads('{"ids": [1, 2], "name": "Al', finish="length", level="salvage") == {"ids": [1, 2]}
    with pytest.raises(Rejection):
        jsonheal.loads("[1,]", level="extract")
    with pytest.raises(ValueError, match="a level is"):
        jsonheal.loads("[1]", level="guess")  # type: ignore[call-overload]


def test_a_reply_without_text_is_empty() -> None:
    assert rejection_of(None).reason == "empty"


def test_a_rejection_says_where_and_why() -> None:
    reply = 'Voilà: {"né": "SECRET", "age": "SECRET"}'
    rejection = rejection_of(reply, AGE)
    assert isinstance(rejection, ValueError)
    assert (rejection.reason, rejection.path, rejection.offset) == ("schema-mismatch", "/age", reply.rindex('"SEC'))
    assert "integer" in rejection.feedback
    assert "SECRET" not in f"{rejection} {rejection!r}"


def test_a_rejection_survives_pickling() -> None:
    rejection = rejection_of('{"age": null}', AGE)
    copy = pickle.loads(pickle.dumps(rejection))
    assert (type(copy), str(copy), vars(copy)) == (Rejection, str(rejection), vars(rejection))


def test_a_dict_is_a_schema_and_may_change() -> None:
    schema: dict[str, Any] = dict(AGE)
    assert jsonheal.loads('{"age": "36"}', schema) == {"age": 36}
    schema["required"] = ["name"]
    assert rejection_of('{"age": 36}', schema).reason == "schema-mismatch"


@pytest.mark.parametrize("schema", [{"type": "thing"}, {"$ref": "#/$defs/missing"}, {"maximum": float("inf")}])
def test_a_bad_schema_is_no_rejection(schema: dict[str, Any]) -> None:
    with pytest.raises(SchemaError):
        jsonheal.loads("{}", schema)


@pytest.mark.parametrize("schema", ["stop", int, Person(name="Ada", age=36)])
def test_other_things_are_no_schemas(schema: Any) -> None:
    with pytest.raises(TypeError, match="a schema is"):
        jsonheal.loads("{}", schema)


def test_a_model_gives_an_instance() -> None:
    person = assert_type(jsonheal.loads("{name: 'Ada', age: '36', born: '1815-12-10'}", Person), Person)
    assert person == Person(name="Ada", age=36, born=datetime.date(1815, 12, 10))
    assert assert_type(jsonheal.heal(person.model_dump_json(), Person).value, Person) == person


def test_an_adapter_gives_its_type() -> None:
    people = assert_type(jsonheal.loads("[{name: 'Ada', age: 36}]", TypeAdapter(list[Person])), list[Person])
    assert people == [Person(name="Ada", age=36)]


def test_a_models_own_validator_rejects_without_leaking() -> None:
    class Cat(BaseModel):
        kind: Literal["cat"]

    class Home(BaseModel):
        dwellers: list[Cat | Person]

    secret = "sec" + "ret"
    rejection = rejection_of(json.dumps({"dwellers": [{"name": secret, "age": 1}]}), Home)
    assert (rejection.reason, rejection.path) == ("schema-mismatch", "/dwellers/0")
    assert "/dwellers/0/name: Value error, must be capitalised" in rejection.feedback
    assert secret not in "".join(traceback.format_exception(rejection))


@pytest.mark.parametrize("work", [jsonheal.loads, jsonheal.heal, lambda text: Healer().push(text)])
def test_other_threads_run_while_a_long_text_is_healed(work: Callable[[str], object]) -> None:
    text = "[" + "'item', " * 20_000 + "]"
    may_run, has_run = threading.Event(), threading.Event()

    def other() -> None:
        may_run.wait()
        has_run.set()

    interval = sys.getswitchinterval()
    # From here on, a thread runs only if another gives up the GIL.
    sys.setswitchinterval(1000)
    try:
        threading.Thread(target=other).start()
        may_run.set()
        for _ in range(1000):
            work(text)
            if has_run.is_set():
                break
        assert has_run.is_set()
    finally:
        sys.setswitchinterval(interval)
