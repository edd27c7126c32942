"""Pipes, their status, and the files that were loaded."""

from pipeline_guardian.evidence.datasets.declaration import OWN_NAME, Dataset, Holds
from pipeline_guardian.evidence.datasets.sources import (
    A_DAY_AGO,
    MONITOR_EXECUTION,
    SEE_TABLES,
    SqlTemplate,
    account_view,
    in_window,
    show,
    table_function,
)
from pipeline_guardian.model.times import HOUR

PIPES = Dataset(
    "pipes",
    "SHOW PIPES IN ACCOUNT",
    collected={
        **OWN_NAME,
        "created_on": Holds.TIME,
        "owner": Holds.NAME,
        "definition": Holds.SQL,
        "notification_channel": Holds.COMPARED,
        "pattern": Holds.COMPARED,
        "invalid_reason": Holds.ERROR,
        "kind": Holds.WORD,
        "integration": Holds.NAME,
        "error_integration": Holds.NAME,
    },
    live=show("pipes", "GRANT MONITOR ON PIPE <pipe>", pages=False),
    needed_for="pipe targets and paths",
    inventory=True,
)
PIPE_STATUS = Dataset(
    "pipe_status",
    "SELECT SYSTEM$PIPE_STATUS('DB.SCHEMA.PIPE')",
    collected={"pipe": Holds.NAME, "status": Holds.PIPE_STATUS},
    needs=("pipe",),
    live=SqlTemplate(
        "pipe_status",
        "SELECT {pipe} AS pipe, SYSTEM$PIPE_STATUS({pipe}) AS status",
        "SYSTEM$PIPE_STATUS",
        f"{MONITOR_EXECUTION}, or MONITOR on each pipe",
    ),
    needed_for="stopped pipes, backlogs and missing notifications",
)
# The fields of a status that a receipt keeps, beside those whose names end in Timestamp.
STATUS_FIELDS = {
    "executionState": Holds.WORD,
    "pendingFileCount": Holds.NUMBER,
    "numOutstandingMessagesOnChannel": Holds.NUMBER,
    "error": Holds.ERROR,
    "fault": Holds.ERROR,
    "channelErrorMessage": Holds.ERROR,
    "oldestPendingFilePath": Holds.PATH,
    "lastIngestedFilePath": Holds.PATH,
    "lastForwardedFilePath": Holds.PATH,
    "notificationChannelName": Holds.COMPARED,
}
COPY_HISTORY = Dataset(
    "copy_history",
    f"SELECT * FROM SNOWFLAKE.ACCOUNT_USAGE.COPY_HISTORY WHERE last_load_time > {A_DAY_AGO}",
    collected={
        "table_name": Holds.NAME,
        "table_catalog_name": Holds.NAME,
        "table_schema_name": Holds.NAME,
        "status": Holds.WORD,
        "last_load_time": Holds.TIME,
        "file_name": Holds.PATH,
        "stage_location": Holds.PATH,
        "row_count": Holds.NUMBER,
        "row_parsed": Holds.NUMBER,
        "file_size": Holds.NUMBER,
        "error_count": Holds.NUMBER,
        "first_error_message": Holds.ERROR,
        "pipe_catalog_name": Holds.NAME,
        "pipe_schema_name": Holds.NAME,
        "pipe_name": Holds.NAME,
        "pipe_received_time": Holds.TIME,
        "first_error_line_number": Holds.NUMBER,
        "first_error_column_name": Holds.NOTE,
    },
    added={"emptied_since": Holds.FLAG, "load_fault": Holds.WORD},
    needs=("file_name", "last_load_time", "first_error_message"),
    live=table_function(
        "loads", "COPY_HISTORY", "TABLE_NAME => {table}, START_TIME => {start}, END_TIME => {end}", SEE_TABLES
    ),
    late=account_view("loads_view", "COPY_HISTORY", in_window("last_load_time", "table_catalog_name")),
    view_latency=2 * HOUR,
    subject=("table_catalog_name", "table_schema_name", "table_name"),
    needed_for="failed, partial and repeated loads",
    activity=("last_load_time", "pipe_received_time"),
)

DECLARED = (PIPES, PIPE_STATUS, COPY_HISTORY)
