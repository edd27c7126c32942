"""Reads Snowflake's own events about pipes and channels. Every other row of an event table is left unread."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from pipeline_guardian.evidence.intake import Intake
from pipeline_guardian.evidence.rows import Row
from pipeline_guardian.model.evidence import Gap, remark
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.times import Instant

_READ = ("pipe_lifecycle", "commit", "row_error")
_OTHERS = remark(
    "Of an event table, only changes of a pipe's state and the commits and row errors of channels are read. Other rows"
    " were skipped in",
    "The histories of tasks, dynamic tables and loads show their faults.",
    "`events`",
)
_UNNAMED = remark(
    "Some events name no pipe and no table, and were skipped in", "Include RESOURCE_ATTRIBUTES.", "`events`"
)


class PipeEvent(NamedTuple):
    """One event, or an hour of them."""

    name: str
    first: Instant
    last: Instant
    table: Name | None
    pipe: Name | None
    # Its state, channel, counts and error.
    values: Row


def read_events(intake: Intake) -> Iterator[PipeEvent]:
    gaps: set[Gap] = set()
    for row in intake.rows("events"):
        name = _event_name(row) if row.word("record_type") in (None, "EVENT") else None
        if name not in _READ:
            gaps.add(_OTHERS)
            continue
        about, keys = (
            (row.nested("resource_attributes"), "snow.{}.name") if row.has("resource_attributes") else (row, "{}_name")
        )
        table, pipe = (about.exact_name(*map(keys.format, ("database", "schema", kind))) for kind in ("table", "pipe"))
        at = row.time("timestamp") or row.origin.at or 0.0
        if table or pipe:
            yield PipeEvent(name, row.time("first_timestamp") or at, at, table, pipe, _values(row))
        else:
            gaps.add(_UNNAMED)
    intake.gaps += gaps


def _event_name(row: Row) -> str | None:
    scope = row.nested("scope").text("name")
    name = (row.text("event_name") or row.nested("record").text("name") or "").strip('"')
    return name if name == "pipe_lifecycle" or scope in (None, "snow.snowpipe.streaming") else None


def _values(row: Row) -> Row:
    """A VARIANT that holds JSON as text is printed with a second pair of quotes."""
    value = row.parsed("value")
    if isinstance(value, str) and value.startswith('"'):
        with suppress(ValueError):
            value = json.loads(json.loads(value))
    return row.nested("value", value) if isinstance(value, dict) else row
