"""Dynamic tables and their refreshes."""

from pipeline_guardian.evidence.datasets.declaration import OWN_NAME, Dataset, Holds, unused
from pipeline_guardian.evidence.datasets.sources import (
    RESULT_LIMIT,
    account_view,
    all_of_function,
    in_window,
    show,
    table_function,
)
from pipeline_guardian.model.times import HOUR

_MONITOR = "GRANT MONITOR ON ALL DYNAMIC TABLES IN DATABASE <database>"

DYNAMIC_TABLES = Dataset(
    "dynamic_tables",
    "SHOW DYNAMIC TABLES IN ACCOUNT",
    collected={
        **OWN_NAME,
        "created_on": Holds.TIME,
        "owner": Holds.NAME,
        "warehouse": Holds.NAME,
        "target_lag": Holds.WORD,
        "scheduler": Holds.WORD,
        "refresh_mode": Holds.WORD,
        "refresh_mode_reason": Holds.NOTE,
        "configured_refresh_mode": Holds.WORD,
        "text": Holds.QUERY,
        "scheduling_state": Holds.SCHEDULING_STATE,
        "last_suspended_on": Holds.TIME,
        "data_timestamp": Holds.TIME,
        "is_replica": Holds.WORD,
    },
    also=unused("is_clone"),
    live=show("dynamic_tables", _MONITOR),
    needed_for="dynamic table refresh modes and definitions",
    inventory=True,
    activity=("created_on", "data_timestamp", "last_suspended_on"),
)
REFRESH_HISTORY = Dataset(
    "dynamic_table_refresh_history",
    all_of_function("DYNAMIC_TABLE_REFRESH_HISTORY(RESULT_LIMIT => 10000)"),
    collected={
        **OWN_NAME,
        "state": Holds.WORD,
        "data_timestamp": Holds.TIME,
        "refresh_start_time": Holds.TIME,
        "refresh_end_time": Holds.TIME,
        "query_id": Holds.WORD,
        "state_code": Holds.WORD,
        "state_message": Holds.ERROR,
        "refresh_action": Holds.WORD,
        "refresh_trigger": Holds.WORD,
        "reinit_reason": Holds.NOTE,
        "target_lag_sec": Holds.NUMBER,
        "statistics": Holds.JSON,
    },
    also={"completion_target": Holds.TIME},
    live=table_function(
        "refreshes",
        "DYNAMIC_TABLE_REFRESH_HISTORY",
        f"DATA_TIMESTAMP_START => {{start}}, DATA_TIMESTAMP_END => {{end}}, RESULT_LIMIT => {RESULT_LIMIT}{{only}}",
        _MONITOR,
    ),
    late=account_view("refreshes_view", "DYNAMIC_TABLE_REFRESH_HISTORY", in_window("data_timestamp", "database_name")),
    view_latency=3 * HOUR,
    needed_for="refresh failures and reinitializations",
    activity=("refresh_end_time", "refresh_start_time"),
)
GRAPH_HISTORY = Dataset(
    "dynamic_table_graph_history",
    all_of_function("DYNAMIC_TABLE_GRAPH_HISTORY()"),
    collected={
        **OWN_NAME,
        "inputs": Holds.JSON,
        "target_lag_type": Holds.WORD,
        "target_lag_sec": Holds.NUMBER,
        "valid_from": Holds.TIME,
        "valid_to": Holds.TIME,
        "scheduling_state": Holds.SCHEDULING_STATE,
    },
    also=unused("query_text alter_trigger"),
    live=table_function("dynamic_graph", "DYNAMIC_TABLE_GRAPH_HISTORY", "", _MONITOR),
    inventory=True,
    activity=("valid_from", "valid_to"),
)
STATUS = Dataset(
    "dynamic_table_status",
    all_of_function("DYNAMIC_TABLES(RESULT_LIMIT => 10000)"),
    collected={
        **OWN_NAME,
        "target_lag_type": Holds.WORD,
        "target_lag_sec": Holds.NUMBER,
        "scheduling_state": Holds.SCHEDULING_STATE,
        "latest_data_timestamp": Holds.TIME,
        "last_completed_refresh_state": Holds.WORD,
        "last_completed_refresh_state_code": Holds.WORD,
        "last_completed_refresh_state_message": Holds.ERROR,
    },
    also=unused("mean_lag_sec maximum_lag_sec time_above_target_lag_sec time_within_target_lag_ratio"),
    asked_by=r"\bDYNAMIC_TABLES\s*\(",
    live=table_function("dynamic_status", "DYNAMIC_TABLES", f"RESULT_LIMIT => {RESULT_LIMIT}", _MONITOR),
    activity=("latest_data_timestamp",),
)

DECLARED = (DYNAMIC_TABLES, REFRESH_HISTORY, GRAPH_HISTORY, STATUS)
