"""What explains a fault: who changed what, what a run executed, and the state of grants and warehouses."""

from functools import partial

from pipeline_guardian.evidence.datasets.declaration import OWN_NAME, Dataset, Holds, unused
from pipeline_guardian.evidence.datasets.sources import (
    A_DAY_AGO,
    FUNCTIONS,
    RESULT_LIMIT,
    VIEWS,
    SqlTemplate,
    account_view,
)
from pipeline_guardian.model.times import HOUR, MINUTE

_explaining = partial(Dataset, explains=True, optional=True, occasional=True, filterable=False, activity=())
# Snowflake documents no list of query types, so these are matched by how they start.
_CHANGES = ("CREATE", "ALTER", "DROP", "UNDROP", "RESTORE", "RENAME", "SWAP", "GRANT", "REVOKE", "COMMENT")
OF_A_CHANGE = "query_type ILIKE ANY (" + ", ".join(f"'{verb}%'" for verb in _CHANGES) + ")"
# A statement that failed changed nothing, and a stray quote in it can make a value look like a name.
_MATCHES = "UPPER(execution_status) = 'SUCCESS' AND query_text ILIKE ANY ({patterns})"
IS_A_CHANGE = f"{OF_A_CHANGE} AND {_MATCHES}"
# With no list of types, whatever is not known to leave tables alone may be a write.
_NO_WRITES = (*_CHANGES, "SELECT", "SHOW", "DESC", "USE", "EXPLAIN", "LIST", "GET", "PUT", "REMOVE")
MAY_WRITE = "NOT (query_type ILIKE ANY (" + ", ".join(f"'{verb}%'" for verb in _NO_WRITES) + f")) AND {_MATCHES}"
QUERIES_ENDING = (
    f"SELECT {{columns}} FROM TABLE({FUNCTIONS}.QUERY_HISTORY("
    f"END_TIME_RANGE_START => {{start}}, END_TIME_RANGE_END => {{end}}, RESULT_LIMIT => {RESULT_LIMIT}))"
)
_OF_A_TABLE = {"table_name": Holds.NAME, "table_catalog": Holds.NAME, "table_schema": Holds.NAME}

QUERY_HISTORY = _explaining(
    "query_history",
    f"SELECT * FROM {VIEWS}.QUERY_HISTORY WHERE start_time > {A_DAY_AGO} AND {OF_A_CHANGE}",
    collected={
        "query_id": Holds.WORD,
        "query_text": Holds.QUERY_TEXT,
        "start_time": Holds.TIME,
        "end_time": Holds.TIME,
        "execution_status": Holds.WORD,
        "session_id": Holds.WORD,
        "database_name": Holds.NAME,
        "schema_name": Holds.NAME,
        "user_name": Holds.NAME,
        "role_name": Holds.NAME,
        "warehouse_name": Holds.NAME,
        "warehouse_size": Holds.WORD,
        "queued_overload_time": Holds.NUMBER,
        "transaction_blocked_time": Holds.NUMBER,
        "rows_produced": Holds.NUMBER,
        "rows_inserted": Holds.NUMBER,
    },
    # Only the view has these.
    added=dict.fromkeys(("bytes_spilled_to_local_storage", "rows_updated", "rows_deleted"), Holds.NUMBER),
    also=unused("query_type total_elapsed_time query_tag error_code error_message"),
    needs=(
        "execution_status",
        "query_type",
        "total_elapsed_time",
        "query_tag",
        "session_id",
        "user_name",
        "warehouse_size",
    ),
    live=SqlTemplate(
        "changes",
        # The limit is applied before any filter, so the last row that it allows is sent to show that it was hit.
        QUERIES_ENDING.replace("{columns}", "{columns}, ROW_NUMBER() OVER (ORDER BY end_time DESC) AS place")
        + f" QUALIFY {IS_A_CHANGE} OR place = {RESULT_LIMIT}",
        "INFORMATION_SCHEMA.QUERY_HISTORY()",
        "GRANT MONITOR ON WAREHOUSE <warehouse>",
    ),
    late=account_view(
        "changes_view",
        "QUERY_HISTORY",
        f"start_time >= {{start}} AND {IS_A_CHANGE} ORDER BY start_time DESC LIMIT {RESULT_LIMIT}",
        "GOVERNANCE_VIEWER",
    ),
    view_latency=45 * MINUTE,
)
COLUMNS = _explaining(
    "columns",
    f"SELECT * FROM {VIEWS}.COLUMNS WHERE table_name = 'TABLE'",
    collected={**_OF_A_TABLE, "column_name": Holds.NAME, "table_id": Holds.WORD, "deleted": Holds.TIME},
    also=unused("ordinal_position data_type is_nullable"),
    needs=("ordinal_position", "data_type", "is_nullable"),
    late=account_view(
        "columns_view",
        "COLUMNS",
        "table_name IN ({names}) AND (deleted IS NULL OR deleted >= {start})",
        "OBJECT_VIEWER",
    ),
    view_latency=90 * MINUTE,
    subject=("table_catalog", "table_schema", "table_name"),
)
GRANTS = _explaining(
    "grants",
    "SHOW GRANTS TO ROLE <the owner>",
    collected={
        "name": Holds.NAME,
        "privilege": Holds.WORD,
        "granted_on": Holds.WORD,
        "grantee_name": Holds.NAME,
        "created_on": Holds.TIME,
    },
    # Only the view has these.
    added={"table_catalog": Holds.NAME, "table_schema": Holds.NAME, "deleted_on": Holds.TIME},
    needs=("privilege", "granted_on", "grantee_name"),
    live=SqlTemplate(
        "grants", "SHOW GRANTS TO ROLE {role}", "SHOW GRANTS", "GRANT DATABASE ROLE SNOWFLAKE.SECURITY_VIEWER"
    ),
    late=account_view(
        "grants_view",
        "GRANTS_TO_ROLES",
        "(name IN ({names}) OR granted_on IN ('ROLE', 'DATABASE_ROLE', 'ACCOUNT'))"
        " AND (deleted_on IS NULL OR deleted_on >= {start})",
        "SECURITY_VIEWER",
    ),
    view_latency=2 * HOUR,
)
TABLE_DETAILS = _explaining(
    "table_details",
    "SELECT * FROM <database>.INFORMATION_SCHEMA.TABLES",
    collected={
        **_OF_A_TABLE,
        "table_type": Holds.WORD,
        "table_owner": Holds.NAME,
        "created": Holds.TIME,
        "last_ddl": Holds.TIME,
        "last_ddl_by": Holds.NAME,
        "retention_time": Holds.NUMBER,
        "last_altered": Holds.TIME,
        "row_count": Holds.NUMBER,
    },
    also={"deleted": Holds.TIME, **unused("bytes is_dynamic")},
    needs=("table_type", "last_ddl", "last_ddl_by", "table_owner", "table_catalog"),
    live=SqlTemplate(
        "table_details",
        "SELECT {columns} FROM {database}.INFORMATION_SCHEMA.TABLES WHERE table_name IN ({names})",
        "INFORMATION_SCHEMA.TABLES",
        "GRANT REFERENCES ON ALL TABLES IN DATABASE <database>",
    ),
    subject=("table_catalog", "table_schema", "table_name"),
)
TASK_VERSIONS = _explaining(
    "task_versions",
    f"SELECT * FROM {VIEWS}.TASK_VERSIONS WHERE name = 'TASK'",
    collected={
        **OWN_NAME,
        "graph_version": Holds.NUMBER,
        "graph_version_created_on": Holds.TIME,
        "graph_version_created_by_user": Holds.NAME,
        "warehouse_name": Holds.NAME,
        "definition": Holds.SQL,
        "condition_text": Holds.CONDITION,
    },
    also=unused(
        "root_task_id schedule predecessors state error_integration allow_overlapping_execution last_committed_on"
        " last_suspended_on"
    ),
    needs=("graph_version_created_on", "graph_version_created_by_user"),
    late=account_view(
        "task_versions_view",
        "TASK_VERSIONS",
        "name IN ({names}) QUALIFY COALESCE(LEAD(graph_version_created_on) OVER"
        " (PARTITION BY database_name, schema_name, name ORDER BY graph_version_created_on), {end}) >= {start}",
        role=None,
    ),
    view_latency=3 * HOUR,
)
WAREHOUSES = _explaining(
    "warehouses",
    "SHOW WAREHOUSES",
    collected={"name": Holds.NAME, "size": Holds.WORD, "auto_resume": Holds.FLAG, "resource_monitor": Holds.NAME},
    also=unused("state auto_suspend min_cluster_count"),
    needs=("auto_resume", "auto_suspend", "min_cluster_count", "resource_monitor"),
    live=SqlTemplate("warehouses", "SHOW WAREHOUSES", "SHOW WAREHOUSES", "GRANT MONITOR ON WAREHOUSE <warehouse>"),
)
RESOURCE_MONITORS = _explaining(
    "resource_monitors",
    "SHOW RESOURCE MONITORS",
    collected={"name": Holds.NAME, "credit_quota": Holds.DECIMAL, "used_credits": Holds.DECIMAL, "level": Holds.WORD},
    added={"start_time": Holds.TIME} | dict.fromkeys(("frequency", "suspend_at", "suspend_immediately_at"), Holds.WORD),
    also={**unused("end_time"), "suspend": Holds.WORD, "suspend_immediate": Holds.WORD},
    needs=("credit_quota", "used_credits"),
    live=SqlTemplate(
        "resource_monitors",
        "SHOW RESOURCE MONITORS",
        "SHOW RESOURCE MONITORS",
        "GRANT MONITOR ON RESOURCE MONITOR <monitor>",
    ),
)
WAREHOUSE_EVENTS = _explaining(
    "warehouse_events",
    f"SELECT * FROM {VIEWS}.WAREHOUSE_EVENTS_HISTORY WHERE timestamp > {A_DAY_AGO}",
    collected={
        "warehouse_name": Holds.NAME,
        "timestamp": Holds.TIME,
        "event_name": Holds.WORD,
        "event_reason": Holds.WORD,
        "user_name": Holds.NAME,
        "role_name": Holds.NAME,
        "query_id": Holds.WORD,
        "size": Holds.WORD,
    },
    needs=("event_name", "event_reason"),
    late=account_view(
        "warehouse_events_view",
        "WAREHOUSE_EVENTS_HISTORY",
        "warehouse_name IN ({names}) AND timestamp >= {start} QUALIFY user_name IS NOT NULL"
        " OR size IS DISTINCT FROM LAG(size) OVER (PARTITION BY warehouse_name, size IS NULL ORDER BY timestamp)",
    ),
    view_latency=3 * HOUR,
)
LOCK_WAITS = _explaining(
    "lock_waits",
    f"SELECT * FROM {VIEWS}.LOCK_WAIT_HISTORY WHERE requested_at > {A_DAY_AGO}",
    collected={
        "query_id": Holds.WORD,
        "object_name": Holds.NAME,
        "blocker_queries": Holds.JSON,
        "database_name": Holds.NAME,
        "schema_name": Holds.NAME,
        "acquired_at": Holds.TIME,
    },
    needs=("blocker_queries",),
    late=account_view(
        "lock_waits_view", "LOCK_WAIT_HISTORY", "object_name IN ({names}) AND requested_at >= {start}", role=None
    ),
    view_latency=3 * HOUR,
    subject=("database_name", "schema_name", "object_name"),
)

DECLARED = (
    *(WAREHOUSE_EVENTS, QUERY_HISTORY, COLUMNS, GRANTS, TABLE_DETAILS, TASK_VERSIONS),
    *(WAREHOUSES, RESOURCE_MONITORS, LOCK_WAITS),
)
