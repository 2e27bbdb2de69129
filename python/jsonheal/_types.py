"""What healing gives and raises."""

from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeVar

T_co = TypeVar("T_co", covariant=True)

Level = Literal["extract", "repair", "salvage"]


@dataclass(frozen=True, slots=True)
class Fix:
    """One change made to a reply."""

    kind: str
    """What was done, such as `fence` or `trailing-comma`."""
    offset: int
    """Where, as an index into the reply."""


@dataclass(frozen=True, slots=True)
class Report:
    """What was done to a reply. It holds none of the model's text, so it is safe to log."""

    verdict: str
    """`clean` if the reply was released untouched, and `healed` otherwise."""
    fixes: tuple[Fix, ...]


@dataclass(frozen=True, slots=True)
class Healed(Generic[T_co]):
    """A reply that was released."""

    text: str
    """The value as valid JSON."""
    value: T_co
    """The value as `loads` gives it."""
    report: Report


class Item(NamedTuple):
    """An element or member that has closed and fits its part of the schema. The reply may yet be rejected."""

    path: str
    """Where it is in the value, as a JSON Pointer such as `/rows/3`."""
    value: Any
    """It in plain Python values, healed."""


class Rejection(ValueError):
    """A reply has no value that is certain. Its `str` and `repr` never show the model's text.

    Attributes:
        reason: The kind of fault, such as `cut-off`, `ambiguous` or `schema-mismatch`.
        offset: Where the fault is, as an index into the reply, if it has a place.
        path: A JSON Pointer to the part that does not fit the schema, after a `schema-mismatch`.
        feedback: What was wrong, in words for the model. It may quote the reply, so keep it out of logs.
    """

    def __init__(self, message: str, reason: str, offset: int | None, path: str | None, feedback: str) -> None:
        super().__init__(message)
        self.reason = reason
        self.offset = offset
        self.path = path
        self.feedback = feedback

    def __reduce__(self) -> tuple[Any, ...]:
        # A process pool pickles what its workers raise.
        return type(self), (str(self), self.reason, self.offset, self.path, self.feedback), self.__dict__


class SchemaError(ValueError):
    """A schema cannot be enforced: it is not valid, is too large, or has a `$ref` to another document."""
