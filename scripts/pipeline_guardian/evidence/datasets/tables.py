"""Tables, views and streams, and what was counted in them."""

from pipeline_guardian.evidence.datasets.declaration import OWN_NAME, Dataset, Holds, unused
from pipeline_guardian.evidence.datasets.sources import account_view, in_window, show
from pipeline_guardian.model.objects import Table
from pipeline_guardian.model.times import HOUR

SEE_TABLES = "GRANT REFERENCES ON ALL TABLES IN DATABASE <database>"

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
    needed_for="stream staleness and consumers",
    inventory=True,
)
TABLES = Dataset(
    "tables",
    "SHOW TABLES IN ACCOUNT",
    collected={
        **OWN_NAME,
        "created_on": Holds.TIME,
        "owner": Holds.NAME,
        "rows": Holds.NUMBER,
        "retention_time": Holds.NUMBER,
        "change_tracking": Holds.FLAG,
        "error_logging": Holds.FLAG,
    },
    also=unused("bytes cluster_by automatic_clustering is_external is_dynamic"),
    live=show("tables", SEE_TABLES),
    fetched_for=Table,
    inventory=True,
)
ICEBERG_TABLES = Dataset(
    "iceberg_tables",
    "SHOW ICEBERG TABLES IN ACCOUNT",
    collected={**OWN_NAME, "created_on": Holds.TIME, "owner": Holds.NAME, "auto_refresh_status": Holds.REFRESH_STATUS},
    also=unused("external_volume_name iceberg_table_type catalog_name"),
    needs=(),
    marks=("auto_refresh_status", "external_volume_name", "iceberg_table_type"),
    live=show("iceberg_tables", "GRANT SELECT ON ALL ICEBERG TABLES IN DATABASE <database>"),
    fetched_for=Table,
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
    optional=True,
    occasional=True,
)
VIEWS = Dataset(
    "views",
    "SHOW VIEWS IN ACCOUNT",
    collected={**OWN_NAME, "created_on": Holds.TIME, "owner": Holds.NAME, "text": Holds.QUERY},
    also={"change_tracking": Holds.FLAG, **unused("is_secure is_materialized reserved")},
    live=show("views", "GRANT REFERENCES ON ALL VIEWS IN DATABASE <database>"),
    inventory=True,
)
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
    also={"end_time": Holds.TIME, **unused("rows_removed")},
    needs=("rows_added", "rows_updated"),
    late=account_view(
        "volumes", "TABLE_DML_HISTORY", in_window("start_time", "database_name") + " AND table_name IN ({names})"
    ),
    view_latency=6 * HOUR,
    fetched_for=Table,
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
