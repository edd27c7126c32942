"""What was counted in tables: rows changed by the hour, data metrics, and the recovery's own counts."""

from collections import defaultdict

from pipeline_guardian.evidence.datasets.declaration import Dataset, Holds, Reader, ReadingContext
from pipeline_guardian.evidence.datasets.sources import account_view, in_window
from pipeline_guardian.evidence.rows import Row, span
from pipeline_guardian.model.history import RowChanges, Volume
from pipeline_guardian.model.objects import Table
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import HOUR, Instant


def _with_volume(table: Table, rows: list[Row], context: ReadingContext) -> Table:
    # Overlapping exports repeat a row, and a table that was replaced has a row for each of its ids.
    largest: dict[tuple[Instant, int | None], tuple[int, int, int]] = {}
    for row in rows:
        start = row.time("start_time") or row.refuse("start_time", "the row has no time. Include START_TIME.")
        counts = row.count("rows_added") or 0, row.count("rows_updated") or 0, row.count("rows_removed") or 0
        key = start, row.count("table_id")
        largest[key] = max(largest.get(key, counts), counts)
    by_hour: dict[Instant, list[tuple[int, int, int]]] = defaultdict(list)
    for (start, _), counts in largest.items():
        by_hour[start // HOUR * HOUR].append(counts)
    shows_removals = any(row.value("rows_removed") is not None for row in rows)
    hours = []
    for start, parts in sorted(by_hour.items()):
        added, updated, removed = map(sum, zip(*parts, strict=True))
        hours.append(RowChanges(start, added, updated, removed if shows_removals else None))
    return replace(table, volume=Volume(tuple(hours), *span(row.origin for row in rows)))


DML_HISTORY = Dataset(
    "table_dml_history",
    "SELECT * FROM SNOWFLAKE.ACCOUNT_USAGE.TABLE_DML_HISTORY"
    " WHERE start_time > DATEADD('day', -14, CURRENT_TIMESTAMP())",
    collected={
        "table_name": Holds.NAME,
        "database_name": Holds.NAME,
        "schema_name": Holds.NAME,
        "start_time": Holds.TIME,
        "rows_added": Holds.NUMBER,
        "rows_updated": Holds.NUMBER,
    },
    also={"end_time": Holds.TIME, "rows_removed": Holds.NUMBER, "table_id": Holds.NUMBER},
    needs=("rows_added", "rows_updated"),
    late=account_view(
        "volumes", "TABLE_DML_HISTORY", in_window("start_time", "database_name") + " AND table_name IN ({names})"
    ),
    view_latency=6 * HOUR,
    fetched_for=Table,
    reader=Reader(Table, _with_volume),
    subject=("database_name", "schema_name", "table_name"),
    activity=("start_time",),
    optional=True,
)
DATA_METRICS = Dataset(
    "data_metrics",
    "SELECT * FROM SNOWFLAKE.LOCAL.DATA_QUALITY_MONITORING_RESULTS",
    also={
        "measurement_time": Holds.TIME,
        "table_name": Holds.NAME,
        "table_schema": Holds.NAME,
        "table_database": Holds.NAME,
        "metric_name": Holds.WORD,
        "argument_names": Holds.ANYTHING,
        "value": Holds.ANYTHING,
    },
    needs=("metric_name",),
    activity=("measurement_time",),
    filterable=False,
)
_MEASURES = (
    "target_count",
    "source_count",
    "target_total",
    "source_total",
    "differing_rows",
    "duplicate_keys",
    "duplicate_rows",
    "failed_assertions",
    "rows_set_aside",
)
RECONCILIATION = Dataset(
    "reconciliation",
    "the count-only queries of the recovery",
    also={
        "table_name": Holds.NAME,
        "checked_at": Holds.TIME,
        "window_start": Holds.TIME,
        "window_end": Holds.TIME,
        "first_row_at": Holds.TIME,
        "last_row_at": Holds.TIME,
        "first_error_at": Holds.TIME,
        "last_error_at": Holds.TIME,
        **{name: Holds.DECIMAL if name.endswith("_total") else Holds.NUMBER for name in _MEASURES},
    },
    needs=_MEASURES,
    activity=("checked_at",),
    filterable=False,
)

DECLARED = (DML_HISTORY, DATA_METRICS, RECONCILIATION)
