"""What was counted in tables: rows changed by the hour, last reads, data metrics, and the recovery's own counts."""

from collections import defaultdict
from collections.abc import Iterator

from pipeline_guardian.evidence.datasets.declaration import OWN_NAME, Dataset, Holds, Reader, ReadingContext
from pipeline_guardian.evidence.datasets.sources import VIEWS, SqlTemplate, account_view, in_window
from pipeline_guardian.evidence.rows import LARGEST_NUMBER, Row, span
from pipeline_guardian.model.history import RowChanges, Volume
from pipeline_guardian.model.objects import Table
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import HOUR, Instant


def _summed_hours(row: Row) -> Iterator[RowChanges]:
    """HOURS holds `hour,added,updated,removed` for each hour, counted from FIRST_HOUR."""
    first = row.time("first_hour") or row.refuse("first_hour", "it is empty. Collect again.")
    for entry in (row.text("hours") or "").split():
        numbers = [int(text) if text.isdecimal() and len(text) < 20 else -1 for text in entry.split(",")]
        if len(numbers) != 4 or min(numbers) < 0 or max(numbers) > LARGEST_NUMBER or numbers[0] > 100_000:
            row.refuse("hours", "expected four whole numbers for each hour. Collect again.")
        yield RowChanges((first // HOUR + numbers[0]) * HOUR, *numbers[1:])


def _listed_hours(rows: list[Row]) -> Iterator[RowChanges]:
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
    for start, parts in by_hour.items():
        added, updated, removed = map(sum, zip(*parts, strict=True))
        yield RowChanges(start, added, updated, removed if shows_removals else None)


def _with_volume(table: Table, rows: list[Row], context: ReadingContext) -> Table:
    summed = [hour for row in rows if row.value("hours") for hour in _summed_hours(row)]
    hours = [*summed, *_listed_hours([row for row in rows if not row.value("hours")])]
    # Two inputs may count the same hour, so the fuller count stands.
    hours.sort(key=lambda hour: (hour.start, hour.rows, -1 if hour.removed is None else hour.removed))
    fullest = {hour.start: hour for hour in hours}
    return replace(table, volume=Volume(tuple(fullest.values()), *span(row.origin for row in rows)))


_TABLE = "table_name, database_name, schema_name"
DML_HISTORY = Dataset(
    "table_dml_history",
    f"SELECT * FROM {VIEWS}.TABLE_DML_HISTORY WHERE start_time > DATEADD('day', -35, CURRENT_TIMESTAMP())",
    collected={
        "table_name": Holds.NAME,
        "database_name": Holds.NAME,
        "schema_name": Holds.NAME,
        "first_hour": Holds.TIME,
        "hours": Holds.JSON,
    },
    also={
        **dict.fromkeys(("start_time", "end_time"), Holds.TIME),
        **dict.fromkeys(("rows_added", "rows_updated", "rows_removed"), Holds.NUMBER),
    },
    needs=("rows_added", "rows_updated"),
    late=replace(
        account_view("volumes", "TABLE_DML_HISTORY", ""),
        template=f"WITH hourly AS (SELECT {_TABLE}, DATEDIFF('hour', {{start}}, start_time) AS hour_number,"
        " COALESCE(SUM(rows_added), 0) AS added, COALESCE(SUM(rows_updated), 0) AS updated,"
        f" COALESCE(SUM(rows_removed), 0) AS removed FROM {VIEWS}.TABLE_DML_HISTORY"
        f" WHERE {in_window('start_time', 'database_name')} AND table_name IN ({{names}})"
        f" GROUP BY {_TABLE}, hour_number) SELECT {_TABLE}, {{start}} AS first_hour,"
        " LISTAGG(hour_number || ',' || added || ',' || updated || ',' || removed, ' ')"
        f" WITHIN GROUP (ORDER BY hour_number) AS hours FROM hourly GROUP BY {_TABLE}",
    ),
    view_latency=6 * HOUR,
    reader=Reader(Table, _with_volume),
    subject=("database_name", "schema_name", "table_name"),
    activity=("start_time",),
    optional=True,
)
_TOUCHED = (
    "SELECT query_id, query_start_time, REPLACE(f.value:objectName::STRING, '\"', '') AS object_name, {0} AS wrote"
    " FROM outside, LATERAL FLATTEN(input => {1}) f"
)
# A task or a refresh runs as SYSTEM unless it has EXECUTE AS USER, and then only its query's id tells.
_OF_RUNS = " UNION ALL ".join(
    f"SELECT query_id FROM {VIEWS}.{view} WHERE {time} >= DATEADD('day', -1, {{start}}) AND query_id IS NOT NULL"
    for view, time in (("TASK_HISTORY", "scheduled_time"), ("DYNAMIC_TABLE_REFRESH_HISTORY", "data_timestamp"))
)
LAST_READS = Dataset(
    "last_reads",
    "pipeline-guardian collect, which has Snowflake work it out from ACCESS_HISTORY",
    collected={**OWN_NAME, "last_read": Holds.TIME},
    needs=(),
    late=SqlTemplate(
        "last_reads",
        "WITH outside AS (SELECT query_id, query_start_time, direct_objects_accessed, base_objects_accessed,"
        f" objects_modified FROM {VIEWS}.ACCESS_HISTORY WHERE query_start_time BETWEEN {{start}} AND {{end}}"
        f" AND user_name IS DISTINCT FROM 'SYSTEM' AND COALESCE(root_query_id, query_id) NOT IN ({_OF_RUNS})),"
        f" touched AS ({_TOUCHED.format(0, 'direct_objects_accessed')}"
        f" UNION ALL {_TOUCHED.format(0, 'base_objects_accessed')} UNION ALL {_TOUCHED.format(1, 'objects_modified')}),"
        # Snowflake lists the target of a MERGE or an UPDATE as read too.
        " only_read AS (SELECT object_name, MAX(query_start_time) AS read_at FROM touched"
        " WHERE SPLIT_PART(object_name, '.', -1) IN ({names}) GROUP BY query_id, object_name HAVING MAX(wrote) = 0)"
        " SELECT object_name, MAX(read_at) AS last_read FROM only_read GROUP BY object_name",
        "ACCOUNT_USAGE.ACCESS_HISTORY",
        "Enterprise Edition, and GRANT DATABASE ROLE SNOWFLAKE.GOVERNANCE_VIEWER and SNOWFLAKE.USAGE_VIEWER",
        database_roles=("GOVERNANCE_VIEWER", "USAGE_VIEWER"),
    ),
    view_latency=3 * HOUR,
    activity=("last_read",),
    filterable=False,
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

DECLARED = (DML_HISTORY, LAST_READS, DATA_METRICS, RECONCILIATION)
