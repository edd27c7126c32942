"""Past the row budget, Snowflake counts the old, plain rows by the hour, and sends only the rest."""

from collections.abc import Callable, Collection

from pipeline_guardian.collect.fetch.gathered import Gathered, Window, attempt
from pipeline_guardian.collect.rollup_statements import Rollup
from pipeline_guardian.collect.session import slots
from pipeline_guardian.collect.session.gate import Gate, ResultRow, in_parallel
from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.model.times import HOUR, Instant


def roll_up(
    gate: Gate,
    rollup: Rollup,
    databases: Collection[str] | None,
    wanted: Callable[[ResultRow], bool],
    window: Window,
    now: Instant,
) -> Gathered | None:
    """The part of the window that the late view has settled. None if the view is denied or shows nothing."""
    start, end = window
    edge = min(end, (now - DATASETS[rollup.dataset].view_latency - HOUR) // HOUR * HOUR)
    if edge <= start:
        return None
    call = slots.window(window) | slots.in_databases(databases) | {"edge": slots.time(edge)}
    kept, counted = in_parallel(lambda statement: attempt(gate, statement, call), [rollup.kept, rollup.counted])
    if kept.refused or counted.refused or not kept.keep(wanted).rows:
        kept.add([counted]).excused()
        return None
    kept.rollups = [_entry(rollup.dataset, row) for row in counted.rows if wanted(row)]
    kept.window, kept.settled, kept.rolled_through = window, edge, edge
    return kept


def with_tail(older: Gathered, fetch: Callable[[Window], Gathered]) -> Gathered:
    """Add every row since the rollups end."""
    if older.window and older.rolled_through and older.rolled_through < older.window[1]:
        tail = fetch((older.rolled_through, older.window[1]))
        older.add([tail]).settled = max(tail.settled or 0.0, older.rolled_through)
    return older


def _entry(dataset: str, row: ResultRow) -> ResultRow:
    names = {"table_catalog_name": "database_name", "table_schema_name": "schema_name", "table_name": "name"}
    return {"dataset": dataset} | {names.get(column, column): value for column, value in row.items()}
