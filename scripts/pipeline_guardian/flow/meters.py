"""How many rows each table got and lost in each hour, from whichever source shows it. Unknown is not zero."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.graph.statement_log import Logged, StatementLog
from pipeline_guardian.model.history import RowChanges
from pipeline_guardian.model.objects import DynamicTable, Loaded, Object, Pipe, Table, Task
from pipeline_guardian.model.times import HOUR, Instant, latest


class Meter(NamedTuple):
    # Rows added or updated, in the hours that had any, oldest first.
    rows: Mapping[Instant, int]
    # Those that were added.
    added: Mapping[Instant, int]
    # Between these two, an hour that is not listed had none. After them, it may have had more than is listed.
    since: Instant
    through: Instant
    removed: Mapping[Instant, int] = {}

    @property
    def is_rebuilt(self) -> bool:
        """Most writes replace what it held, so their rows are its size and not what is new."""
        return 2 * sum(0 < rows <= 2 * self.removed.get(hour, 0) for hour, rows in self.added.items()) > len(self.rows)


def meter_of(table: Object, pipeline: Pipeline, statements: StatementLog) -> Meter | None:
    """None when nothing shows what it got."""
    if isinstance(table, DynamicTable):
        rows = {hour.start: hour.rows for hour in table.history.hours if hour.rows}
        return _meter(rows, rows, table.history.since, table.history.through) if rows else None
    if not isinstance(table, Table):
        return None
    stated = _by_statements(table, pipeline, statements)
    # CREATE OR REPLACE is no DML, so the DML history of a table that it builds shows only stray edits.
    by_dml = _by_changes(*table.volume) if table.volume.hours and not (stated and stated.is_rebuilt) else None
    meter = by_dml or _by_loads(table, pipeline) or stated
    if table.last_altered and table.seen_at:
        # The views run hours late, but no row has been written since LAST_ALTERED.
        meter = meter or Meter({}, {}, table.last_altered, table.last_altered)
        if table.last_altered <= meter.through:
            return meter._replace(through=max(meter.through, table.seen_at))
    return meter


def _meter(
    rows: Mapping[Instant, int], added: Mapping[Instant, int], since: Instant | None, through: Instant | None
) -> Meter:
    rows = dict(sorted(rows.items()))
    return Meter(rows, added, since or min(rows, default=0.0), through or max(rows, default=0.0))


def _by_changes(hours: Sequence[RowChanges], since: Instant | None, through: Instant | None) -> Meter:
    meter = _meter(
        {hour.start: hour.rows for hour in hours if hour.rows},
        {hour.start: hour.added for hour in hours},
        since,
        through,
    )
    return meter._replace(removed={hour.start: hour.removed for hour in hours if hour.removed})


def _by_loads(table: Table, pipeline: Pipeline) -> Meter | None:
    """Only where loads are all that it gets."""
    writers = pipeline.before(table, Object)
    if any(not isinstance(writer, Pipe) and pipeline.before(writer, Object) for writer in writers):
        return None
    histories = [loader.loads for loader in (table, *writers) if isinstance(loader, Loaded) and loader.loads.hours]
    rows: Counter[Instant] = Counter()
    for history in histories:
        rows.update({hour.start: hour.rows for hour in history.hours if hour.rows})
    since = latest(*(history.since for history in histories))
    return _meter(rows, rows, since, min(history.through or 0.0 for history in histories)) if rows else None


def _by_statements(table: Table, pipeline: Pipeline, statements: StatementLog) -> Meter | None:
    """A query history may be filtered, so it shows nothing past the last statement in it."""
    writes = [] if pipeline.before(table, Task) else statements.counted_writes(table)
    return _by_changes(_hours_of(writes), None, writes[-1].ended) if any(write.rows for write in writes) else None


def _hours_of(writes: Iterable[Logged]) -> list[RowChanges]:
    hours: dict[Instant, RowChanges] = {}
    last_build = None
    for write in writes:
        start, query = write.ended // HOUR * HOUR, write.query
        gone = query.deleted or 0
        if write.verb in ("REPLACE", "OVERWRITE"):  # it does not count the rows that it replaces
            gone, last_build = gone or last_build or query.inserted or 0, query.inserted
        _, added, updated, removed = hours.get(start, RowChanges(start, 0, 0, 0))
        hours[start] = RowChanges(
            start, added + (query.inserted or 0), updated + (query.updated or 0), (removed or 0) + gone
        )
    return list(hours.values())


def row_changes(table: Table, statements: StatementLog) -> list[RowChanges]:
    """Its DML history, and its statements for the hours that the history lacks, oldest first."""
    hours = {hour.start: hour for hour in _hours_of(statements.counted_writes(table))}
    for hour in table.volume.hours:
        stated = hours.get(hour.start, hour).removed
        hours[hour.start] = hour._replace(removed=max(hour.removed or 0, stated or 0))
    return sorted(hours.values())
