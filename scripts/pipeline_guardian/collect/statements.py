"""The statements that read rows as they are. The gate fills the slots, and refuses any text that is not listed."""

from pipeline_guardian.evidence.datasets.activity import IS_A_CHANGE, MAY_WRITE, QUERIES_ENDING
from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.evidence.datasets.sources import RESULT_LIMIT, VIEWS, SqlTemplate, in_window
from pipeline_guardian.model.records import replace

SESSION = SqlTemplate(
    "session",
    "SELECT CURRENT_TIMESTAMP() AS now, CURRENT_ROLE() AS role, CURRENT_ACCOUNT() AS account",
    "the session",
    "a login",
)
DATABASES = SqlTemplate("databases", "SHOW DATABASES", "SHOW DATABASES", "GRANT USAGE ON DATABASE <database>")
SCHEMAS = SqlTemplate(
    "schemas", "SHOW SCHEMAS IN {within}", "SHOW SCHEMAS", "GRANT USAGE ON ALL SCHEMAS IN DATABASE <database>"
)

# Each dataset's own statements, by its name.
LIVE = {name: dataset.with_columns(dataset.live) for name, dataset in DATASETS.items() if dataset.live}
LATE = {name: dataset.with_columns(dataset.late) for name, dataset in DATASETS.items() if dataset.late}
INVENTORIES = {name: statement for name, statement in LIVE.items() if statement.is_a_listing}

TASK_RUNS, TASK_RUNS_VIEW = LIVE["task_history"], LATE["task_history"]
# With no end, the function lists the runs that are scheduled too.
TASK_RUNS_AHEAD = replace(
    TASK_RUNS, name="task_runs_ahead", template=TASK_RUNS.template.replace(" SCHEDULED_TIME_RANGE_END => {end},", "")
)
REFRESHES, REFRESHES_VIEW = LIVE["dynamic_table_refresh_history"], LATE["dynamic_table_refresh_history"]
DYNAMIC_GRAPH, DYNAMIC_STATUS = LIVE["dynamic_table_graph_history"], LIVE["dynamic_table_status"]
LOADS, LOADS_VIEW = LIVE["copy_history"], LATE["copy_history"]
PROCEDURES, PROCEDURES_VIEW = LIVE["procedures"], LATE["procedures"]
PIPE_STATUS, REPLICAS, ACCESSES = LIVE["pipe_status"], LIVE["replica_databases"], LATE["access_history"]
# The view has columns that the function lacks.
LATE["query_history"] = replace(LATE["query_history"], columns=tuple(DATASETS["query_history"].kept))
CHANGES, CHANGES_VIEW = LIVE["query_history"], LATE["query_history"]
WRITES = replace(
    CHANGES,
    name="writes",
    template=CHANGES.template.replace(IS_A_CHANGE, MAY_WRITE),
    columns=(*CHANGES.columns, "query_type"),
)
# Statements that start alike take turns, and so do users. The limit then cuts the routine ones, and no rare one.
_TURN = "ROW_NUMBER() OVER (PARTITION BY user_name, query_type{0} ORDER BY start_time DESC)"
WRITES_VIEW = replace(
    CHANGES_VIEW,
    name="writes_view",
    template=f"SELECT {{columns}}, {_TURN.format(', LEFT(query_text, 60)')} AS turn, {_TURN.format('')} AS users_turn"
    f" FROM {VIEWS}.QUERY_HISTORY WHERE start_time >= {{start}} AND {MAY_WRITE}"
    f" ORDER BY turn, users_turn LIMIT {RESULT_LIMIT}",
    columns=(*CHANGES_VIEW.columns, "query_type"),
)
# One run's own query with all else in its session, and some other queries by id.
_OF_A_RUN = "QUALIFY query_id IN ({ids}) OR session_id = MAX(IFF(query_id = {parent}, session_id, NULL)) OVER ()"
RUN_QUERIES = replace(CHANGES, name="run_queries", template=f"{QUERIES_ENDING} {_OF_A_RUN}")
RUN_QUERIES_VIEW = replace(
    CHANGES_VIEW,
    name="run_queries_view",
    template=f"SELECT {{columns}} FROM {VIEWS}.QUERY_HISTORY"
    f" WHERE start_time BETWEEN {{start}} AND {{end}} {_OF_A_RUN}",
)
# Even a weekly load writes on four days of five weeks, and a person's scratch table seldom does.
ROUTINELY_WRITTEN = replace(
    LATE["table_dml_history"],
    name="routinely_written",
    template="SELECT database_name, schema_name, table_name, COUNT(DISTINCT start_time) AS hours"
    f" FROM {VIEWS}.TABLE_DML_HISTORY WHERE {in_window('start_time', 'database_name')}"
    " GROUP BY database_name, schema_name, table_name HAVING COUNT(DISTINCT CAST(start_time AS DATE)) >= 4"
    f" ORDER BY hours DESC, database_name, schema_name, table_name LIMIT {RESULT_LIMIT}",
)
# The view has columns that SHOW GRANTS lacks.
LATE["grants"] = replace(LATE["grants"], columns=tuple(DATASETS["grants"].kept))

ROW_STATEMENTS = (
    *(SESSION, DATABASES, SCHEMAS, *LIVE.values(), TASK_RUNS_AHEAD, RUN_QUERIES, WRITES),
    *(*LATE.values(), RUN_QUERIES_VIEW, WRITES_VIEW, ROUTINELY_WRITTEN),
)
