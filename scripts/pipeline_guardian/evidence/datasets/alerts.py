"""Alerts, and their evaluations."""

from pipeline_guardian.evidence.datasets.declaration import OWN_NAME, Dataset, Holds, unused
from pipeline_guardian.evidence.datasets.sources import (
    A_DAY_AGO,
    RESULT_LIMIT,
    VIEWS,
    SqlTemplate,
    in_window,
    show,
    table_function,
)
from pipeline_guardian.model.history import RECENT
from pipeline_guardian.model.times import MINUTE

ALERTS = Dataset(
    "alerts",
    "SHOW ALERTS IN ACCOUNT",
    collected={
        **OWN_NAME,
        "created_on": Holds.TIME,
        "owner": Holds.NAME,
        "warehouse": Holds.NAME,
        "state": Holds.WORD,
        "condition": Holds.SQL,
        "action": Holds.SQL,
        "was_auto_suspended": Holds.FLAG,
    },
    also=unused("schedule runbook config"),
    needs=(),
    marks=("action", "was_auto_suspended", "runbook"),
    live=show("alerts", "GRANT MONITOR ON ALL ALERTS IN DATABASE <database>"),
    optional=True,
    occasional=True,
)
ALERT_HISTORY = Dataset(
    "alert_history",
    f"SELECT * FROM {VIEWS}.ALERT_HISTORY WHERE scheduled_time > {A_DAY_AGO}",
    collected={
        **OWN_NAME,
        "state": Holds.WORD,
        "scheduled_time": Holds.TIME,
        "completed_time": Holds.TIME,
        "condition_query_id": Holds.WORD,
        "sql_error_code": Holds.WORD,
        "sql_error_message": Holds.ERROR,
    },
    also={
        "error_code": Holds.WORD,
        "error_message": Holds.ERROR,
        "was_auto_suspended": Holds.FLAG,
        **unused("condition action action_query_id scheduled_from runbook config"),
    },
    needs=(),
    marks=("condition_query_id", "action_query_id", "sql_error_code", "sql_error_message"),
    live=table_function(
        "evaluations",
        "ALERT_HISTORY",
        f"SCHEDULED_TIME_RANGE_START => {{start}}, SCHEDULED_TIME_RANGE_END => {{end}}, RESULT_LIMIT => {RESULT_LIMIT}",
        "OWNERSHIP of the alerts. The view serves any other role",
    ),
    # The view calls the error's columns by other names.
    late=SqlTemplate(
        "evaluations_view",
        "SELECT name, database_name, schema_name, state, scheduled_time, completed_time, condition_query_id,"
        f" error_code AS sql_error_code, error_message AS sql_error_message FROM {VIEWS}.ALERT_HISTORY"
        f" WHERE {in_window('scheduled_time', 'database_name')}"
        " QUALIFY ROW_NUMBER() OVER (PARTITION BY database_name, schema_name, name ORDER BY scheduled_time DESC) <="
        f" {RECENT}",
        "ACCOUNT_USAGE.ALERT_HISTORY",
        "GRANT IMPORTED PRIVILEGES ON DATABASE SNOWFLAKE",
    ),
    view_latency=45 * MINUTE,
    activity=("completed_time",),
    optional=True,
    occasional=True,
)

DECLARED = (ALERT_HISTORY, ALERTS)
