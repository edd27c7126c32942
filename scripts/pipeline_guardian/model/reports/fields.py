"""The kinds of field. Each that can hold a name says so, which is all that pseudonyms need."""

from copy import copy
from enum import Enum, auto
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

SCHEMA_VERSION: Literal["1"] = "1"


class Masked(Enum):
    """What in a field could identify a customer."""

    NODE = auto()
    ID = auto()
    SENTENCE = auto()
    SQL = auto()
    STATEMENT = auto()
    ERROR = auto()
    WHOLE = auto()


Text = Annotated[str, Meta(min_length=1)]
Count = Annotated[int, Meta(ge=0)]
# Paths can outnumber what a JSON number holds.
Digits = Annotated[str, Meta(pattern=r"^\d+$")]
Time = Annotated[str, Meta(pattern=r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$")]
# Not enums, because a later release's report may have codes and causes that this one does not know.
CodeName = Annotated[str, Meta(pattern="^[A-Z_]+$")]
CauseName = Annotated[str, Meta(pattern="^[a-z_]+$")]

NodeId = Annotated[str, Meta(min_length=1), Masked.NODE]
Id = Annotated[str, Meta(min_length=1), Masked.ID]
Sentence = Annotated[str, Meta(min_length=1), Masked.SENTENCE]
Query = Annotated[str, Meta(pattern="^(SELECT|SHOW|LIST) "), Masked.SQL]
Runbook = Annotated[str, Meta(pattern="^-- "), Masked.SQL]
# The user's own SQL, without its literals and comments.
UserStatement = Annotated[str, Meta(min_length=1), Masked.STATEMENT]
ErrorMessage = Annotated[str, Masked.ERROR]
Private = Annotated[str, Masked.WHOLE]

SeverityName = Literal["low", "medium", "high", "critical"]
SEVERITIES: tuple[SeverityName, ...] = ("low", "medium", "high", "critical")
Tier = Literal["read_only", "change", "replay"]


def is_at_least(severity: SeverityName, least: SeverityName) -> bool:
    return SEVERITIES.index(severity) >= SEVERITIES.index(least)


def added_later(placeholder: object) -> Any:
    """For a key that earlier releases did not write. The schema neither requires it nor states a default for it."""
    return msgspec.field(default_factory=lambda: copy(placeholder))


def as_dict(answer: msgspec.Struct) -> dict[str, Any]:
    plain: dict[str, Any] = msgspec.to_builtins(answer)
    return plain
