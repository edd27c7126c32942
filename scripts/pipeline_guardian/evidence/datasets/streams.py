"""Streams: their sources, and when they go stale."""

import re

from pipeline_guardian.evidence.datasets.declaration import OWN_NAME, Dataset, Holds, Reader, ReadingContext
from pipeline_guardian.evidence.datasets.sources import show
from pipeline_guardian.evidence.rows import Row, listing_fields
from pipeline_guardian.model.names import name_as_given, qualify, split_list
from pipeline_guardian.model.objects import Kind, Stream
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.records import replace

_HIDDEN = regex(r"no privilege or \w+ dropped|\d+ inaccessible table\(s\)", re.IGNORECASE)
_SOURCE_KINDS = {"VIEW": Kind.VIEW, "DYNAMIC_TABLE": Kind.DYNAMIC_TABLE}


def _with_listing(stream: Stream, rows: list[Row], context: ReadingContext) -> Stream:
    row, scope = context.newest(rows, stream.name), stream.name[:-1]
    source, bases = row.text("table_name") or "", split_list(row.text("base_tables") or "")
    source_type = row.word("source_type")
    if failure := context.failure_if_any(row.text("invalid_reason")):
        context.not_understood("reason for an invalid stream", failure.message, stream.name, "SHOW STREAMS")
    return replace(
        stream,
        **listing_fields(row),
        source=qualify(name_as_given(source), scope) if source and not _HIDDEN.search(source) else None,
        source_kind=_SOURCE_KINDS.get(source_type or ""),
        source_type=source_type and source_type.replace("_", " "),
        mode=row.word("mode"),
        on_stage=source_type == "STAGE",
        source_hidden=any(map(_HIDDEN.search, [source, *bases])),
        base_tables=tuple(qualify(name_as_given(base), scope) for base in bases if not _HIDDEN.search(base)),
        stale=row.flag("stale"),
        stale_after=row.time("stale_after"),
    )


STREAMS = Dataset(
    "streams",
    "SHOW STREAMS IN ACCOUNT",
    collected={
        **OWN_NAME,
        "created_on": Holds.TIME,
        "owner": Holds.NAME,
        "table_name": Holds.NAME,
        "source_type": Holds.WORD,
        "base_tables": Holds.NAME,
        "stale": Holds.FLAG,
        "stale_after": Holds.TIME,
        "mode": Holds.WORD,
        "invalid_reason": Holds.ERROR,
    },
    live=show("streams", "GRANT SELECT ON ALL STREAMS IN DATABASE <database>"),
    reader=Reader(Stream, _with_listing),
    needed_for="stream staleness and consumers",
    inventory=True,
)

DECLARED = (STREAMS,)
