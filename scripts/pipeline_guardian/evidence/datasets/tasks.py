"""Tasks, task graphs and their runs."""

from pipeline_guardian.evidence.datasets.declaration import OWN_NAME, Dataset, Holds, unused
from pipeline_guardian.evidence.datasets.sources import (
    A_DAY_AGO,
    MONITOR_EXECUTION,
    RESULT_LIMIT,
    account_view,
    all_of_function,
    in_window,
    show,
    table_function,
)
from pipeline_guardian.model.times import MINUTE

_MONITOR_GRAPH = "GRANT MONITOR ON TASK GRAPH <task graph>"

TASKS = Dataset(
    "tasks",
    "SHOW TASKS IN ACCOUNT",
    collected={
        **OWN_NAME,
        "created_on": Holds.TIME,
        "owner": Holds.NAME,
        "warehouse": Holds.NAME,
        "schedule": Holds.WORD,
        "predecessors": Holds.JSON,
        "state": Holds.WORD,
        "definition": Holds.SQL,
        "condition": Holds.CONDITION,
        "allow_overlapping_execution": Holds.FLAG,
        "overlap_policy": Holds.WORD,
        "last_committed_on": Holds.TIME,
        "last_suspended_on": Holds.TIME,
        "last_suspended_reason": Holds.WORD,
        "task_relations": Holds.JSON,
    },
    also=unused("error_integration config"),
    live=show("tasks", "GRANT MONITOR ON ALL TASKS IN DATABASE <database>"),
    needed_for="task states, schedules and bodies",
    inventory=True,
    activity=("created_on", "last_committed_on", "last_suspended_on"),
)
TASK_HISTORY = Dataset(
    "task_history",
    all_of_function(f"TASK_HISTORY(SCHEDULED_TIME_RANGE_START => {A_DAY_AGO}, RESULT_LIMIT => 10000)"),
    collected={
        **OWN_NAME,
        "state": Holds.WORD,
        "scheduled_time": Holds.TIME,
        "query_start_time": Holds.TIME,
        "completed_time": Holds.TIME,
        "query_id": Holds.WORD,
        "error_code": Holds.WORD,
        "error_message": Holds.ERROR,
        "return_value": Holds.RETURN_VALUE,
        "scheduled_from": Holds.WORD,
        "attempt_number": Holds.NUMBER,
        "run_id": Holds.WORD,
    },
    also={"next_scheduled_time": Holds.TIME, **unused("query_text condition_text root_task_id graph_version")},
    live=table_function(
        "task_runs",
        "TASK_HISTORY",
        f"SCHEDULED_TIME_RANGE_START => {{start}}, SCHEDULED_TIME_RANGE_END => {{end}},"
        f" RESULT_LIMIT => {RESULT_LIMIT}{{only}}",
        MONITOR_EXECUTION,
    ),
    late=account_view("task_runs_view", "TASK_HISTORY", in_window("scheduled_time", "database_name")),
    view_latency=45 * MINUTE,
    needed_for="task failures, stalls and overruns",
    activity=("completed_time", "query_start_time"),
)
TASK_GRAPHS = Dataset(
    "task_graphs",
    "SHOW TASK GRAPHS IN ACCOUNT",
    collected={
        **OWN_NAME,
        "created_on": Holds.TIME,
        "owner": Holds.NAME,
        "schedule": Holds.WORD,
        "state": Holds.WORD,
        "condition": Holds.CONDITION,
        "overlap_policy": Holds.WORD,
        "task_defaults": Holds.TASK_DEFAULTS,
        "has_pending_changes": Holds.FLAG,
        "last_suspended_on": Holds.TIME,
        "last_suspended_reason": Holds.WORD,
    },
    also=unused("error_integration config"),
    live=show("task_graphs", _MONITOR_GRAPH),
    activity=("created_on", "last_suspended_on"),
    occasional=True,
)
COMMITTED_TASKS = Dataset(
    "committed_tasks",
    "SHOW COMMITTED TASKS IN ACCOUNT",
    collected={
        **OWN_NAME,
        "warehouse": Holds.NAME,
        "predecessors": Holds.JSON,
        "definition": Holds.SQL,
        "condition": Holds.CONDITION,
        "task_relations": Holds.JSON,
    },
    also=unused("graph_name version"),
    live=show("committed_tasks", _MONITOR_GRAPH),
    occasional=True,
)


DECLARED = (TASKS, TASK_HISTORY, TASK_GRAPHS, COMMITTED_TASKS)
