"""Iceberg tables and external tables, and whether each still follows its source."""

from pipeline_guardian.evidence.datasets.declaration import OWN_NAME, Dataset, Holds, Reader, ReadingContext, unused
from pipeline_guardian.evidence.datasets.sources import show
from pipeline_guardian.evidence.rows import Row, listing_fields
from pipeline_guardian.model.ingestion import AutoRefresh
from pipeline_guardian.model.names import parse_name, qualify
from pipeline_guardian.model.objects import Table
from pipeline_guardian.model.records import replace

_STATES = ("RUNNING", "STALLED", "STOPPED", "ICEBERG_TABLE_NOT_INITIALIZED")


def _as_iceberg_table(table: Table, rows: list[Row], context: ReadingContext) -> Table:
    row = context.newest(rows, table.name)
    table, status = replace(table, **listing_fields(row)), row.nested("auto_refresh_status")
    state, reason = status.word("executionstate"), status.text("invalidexecutionstatereason")
    if state is None:  # Snowflake manages it, or it is refreshed by hand
        return table
    if state not in _STATES:
        context.not_understood("auto-refresh state", state, table.name, "SHOW ICEBERG TABLES")
    # Delta tables have no lastSnapshotTime.
    last = status.time(status.first_filled("lastsnapshottime", "lastupdatedtime"))
    refresh = AutoRefresh(True, state, context.failure_if_any(reason), last, status.time("oldestsnapshottime"))
    return replace(table, auto_refresh=refresh)


def _as_external_table(table: Table, rows: list[Row], context: ReadingContext) -> Table:
    row = context.newest(rows, table.name)
    table = replace(table, **listing_fields(row))
    reason, stage = row.text("invalid_reason"), parse_name((row.text("stage") or "").lstrip("@").partition("/")[0])
    is_invalid = row.flag("invalid") if row.has("invalid") else bool(reason)
    state, stage = "INVALID" if is_invalid else "VALID", stage and qualify(stage, table.name[:-1])
    refresh = AutoRefresh(False, state, context.failure_if_any(reason), row.time("last_refreshed_on"), stage=stage)
    return replace(table, auto_refresh=refresh)


ICEBERG_TABLES = Dataset(
    "iceberg_tables",
    "SHOW ICEBERG TABLES IN ACCOUNT",
    collected={**OWN_NAME, "created_on": Holds.TIME, "owner": Holds.NAME, "auto_refresh_status": Holds.REFRESH_STATUS},
    also=unused("external_volume_name iceberg_table_type catalog_name"),
    needs=(),
    marks=("auto_refresh_status", "external_volume_name", "iceberg_table_type"),
    live=show("iceberg_tables", "GRANT SELECT ON ALL ICEBERG TABLES IN DATABASE <database>"),
    fetched_for=Table,
    reader=Reader(Table, _as_iceberg_table),
    optional=True,
    occasional=True,
)
EXTERNAL_TABLES = Dataset(
    "external_tables",
    "SHOW EXTERNAL TABLES IN ACCOUNT",
    collected={
        **OWN_NAME,
        "created_on": Holds.TIME,
        "owner": Holds.NAME,
        "invalid": Holds.FLAG,
        "invalid_reason": Holds.ERROR,
        "stage": Holds.PATH,
        "last_refreshed_on": Holds.TIME,
    },
    also=unused("table_format file_format_type cloud region notification_channel"),
    needs=(),
    marks=("last_refreshed_on", "table_format", "file_format_type"),
    live=show("external_tables", "GRANT REFERENCES ON ALL EXTERNAL TABLES IN DATABASE <database>"),
    fetched_for=Table,
    reader=Reader(Table, _as_external_table),
    optional=True,
    occasional=True,
)

DECLARED = (ICEBERG_TABLES, EXTERNAL_TABLES)
