"""When a table got rows, as exactly as the evidence says, for comparing with the time of a statement."""

import math
from bisect import bisect_left, bisect_right
from typing import NamedTuple

from pipeline_guardian.graph.statement_log import WRITES
from pipeline_guardian.model.history import Load
from pipeline_guardian.model.objects import Loaded, Object, Pipe, Table
from pipeline_guardian.model.times import HOUR, Instant
from pipeline_guardian.rules.engine.facts import Facts


class Arrival(NamedTuple):
    """The rows were committed at some moment from `start` to `end`."""

    start: Instant
    end: Instant
    rows: int


def loads_into(table: Object, facts: Facts) -> set[Load]:
    loaders = (loader for loader in (table, *facts.pipeline.before(table, Pipe)) if isinstance(loader, Loaded))
    return {load for loader in loaders for load in loader.loads.every_load if load.added_rows and load.at}


def _by_source(table: Object, facts: Facts) -> tuple[list[Arrival], ...]:
    """A row can show in all three, so they are never added up."""
    loads = [Arrival(load.at, load.at, load.rows or 1) for load in loads_into(table, facts)]
    written = facts.derived.statements.on(table, *WRITES)
    statements = [Arrival(entry.at, entry.ended, entry.query.inserted) for entry in written if entry.query.inserted]
    hours = table.volume.hours if isinstance(table, Table) else ()
    return loads, statements, [Arrival(hour.start, hour.start + HOUR, hour.added) for hour in hours if hour.added]


def arrivals(table: Object, facts: Facts) -> list[Arrival]:
    """From the source that shows the most rows, oldest first."""
    return sorted(max(_by_source(table, facts), key=lambda found: sum(arrival.rows for arrival in found)))


def rows_between(table: Object, spans: list[tuple[Instant, Instant]], facts: Facts) -> list[int]:
    """For each span, the rows that are known to have been committed inside it."""
    sources = [sorted(found) for found in _by_source(table, facts)]

    def inside(found: list[Arrival], after: Instant, before: Instant) -> int:
        begun = found[bisect_right(found, (after, math.inf)) : bisect_left(found, (before,))]
        return sum(arrival.rows for arrival in begun if arrival.end <= before)

    return [max(inside(found, *span) for found in sources) for span in spans]
