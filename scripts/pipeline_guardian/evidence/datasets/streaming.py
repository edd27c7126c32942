"""Snowpipe Streaming's channels, and the events that Snowflake logs about them and about pipes."""

from pipeline_guardian.evidence.datasets.declaration import OWN_NAME, Dataset, Holds, unused
from pipeline_guardian.evidence.datasets.sources import (
    A_DAY_AGO,
    SEE_TABLES,
    VIEWS,
    SqlTemplate,
    account_view,
    in_window,
    show,
)

CHANNELS = Dataset(
    "channels",
    "SHOW CHANNELS IN ACCOUNT",
    collected={
        **OWN_NAME,
        "created_on": Holds.TIME,
        "table_name": Holds.NAME,
        "offset_token": Holds.COMPARED,
        "parent_name": Holds.NAME,
        "parent_domain": Holds.WORD,
    },
    also=unused("client_sequencer row_sequencer"),
    needs=(),
    marks=("offset_token", "client_sequencer", "row_sequencer", "parent_domain"),
    live=show("channels", SEE_TABLES, pages=False),
    optional=True,
    occasional=True,
)
CHANNEL_HISTORY = Dataset(
    "channel_history",
    f"SELECT * FROM {VIEWS}.SNOWPIPE_STREAMING_CHANNEL_HISTORY WHERE created_on > {A_DAY_AGO}",
    collected={
        "table_name": Holds.NAME,
        "table_database_name": Holds.NAME,
        "table_schema_name": Holds.NAME,
        "created_on": Holds.TIME,
        "channel_name": Holds.NAME,
        "pipe_name": Holds.NAME,
        "pipe_database_name": Holds.NAME,
        "pipe_schema_name": Holds.NAME,
        "rows_inserted": Holds.NUMBER,
        "rows_parsed": Holds.NUMBER,
        "row_error_count": Holds.NUMBER,
        "last_error_message": Holds.ERROR,
    },
    also=unused("channel_id end_offset last_error_offset_upper_bound row_parsed"),
    needs=(),
    marks=("row_error_count", "last_error_message", "channel_id", "end_offset"),
    late=account_view(
        "channel_errors", "SNOWPIPE_STREAMING_CHANNEL_HISTORY", in_window("created_on", "table_database_name")
    ),
    subject=("table_database_name", "table_schema_name", "table_name"),
    optional=True,
    occasional=True,
)

EVENTS_VIEW = "SNOWFLAKE.TELEMETRY.EVENTS_VIEW"
# A user's own logs and traces are never of the type EVENT.
OF_PIPES = (
    "record_type = 'EVENT' AND (record:name::STRING = 'pipe_lifecycle'"
    " OR (scope:name::STRING = 'snow.snowpipe.streaming' AND record:name::STRING IN ('commit', 'row_error')))"
)
_ATTRIBUTES = ", ".join(
    f'resource_attributes:"snow.{part}.name"::STRING AS {part}_name' for part in ("database", "schema", "table", "pipe")
)
# Snowflake may work out a column before it filters, and a user's log line is not JSON.
_VALUES = ", ".join(
    f"TRY_PARSE_JSON(value::STRING):{key}::{kind} AS {key}"
    for kind, keys in (("STRING", "state channel_name error_code error_message"), ("NUMBER", "rows_parsed error_count"))
    for key in keys.split()
)
# A channel commits every few seconds, so each hour's commits become one row with errors and one without.
_HOURLY_EVENTS = (
    "SELECT database_name, schema_name, table_name, pipe_name, event_name, state, MAX(channel_name) AS channel_name,"
    " MIN(timestamp) AS first_timestamp, MAX(timestamp) AS timestamp, SUM(rows_parsed) AS rows_parsed,"
    " SUM(error_count) AS error_count, MAX_BY(error_code, timestamp) AS error_code,"
    " MAX_BY(error_message, timestamp) AS error_message"
    f" FROM (SELECT timestamp, record:name::STRING AS event_name, {_ATTRIBUTES}, {_VALUES} FROM {EVENTS_VIEW}"
    f" WHERE timestamp >= CAST(CONVERT_TIMEZONE('UTC', {{start}}) AS TIMESTAMP_NTZ)"
    f" AND timestamp <= CAST(CONVERT_TIMEZONE('UTC', {{end}}) AS TIMESTAMP_NTZ) AND {OF_PIPES}) AS events"
    " WHERE {everywhere} OR database_name IN ({databases})"
    " GROUP BY database_name, schema_name, table_name, pipe_name, event_name, state,"
    " DATE_TRUNC('hour', events.timestamp), events.error_count > 0"
)
EVENTS = Dataset(
    "events",
    f"SELECT * FROM {EVENTS_VIEW} WHERE timestamp > DATEADD('day', -1, SYSDATE()) AND {OF_PIPES}",
    collected={
        **dict.fromkeys(("database_name", "schema_name", "table_name", "pipe_name", "channel_name"), Holds.NAME),
        **dict.fromkeys(("event_name", "state", "error_code"), Holds.WORD),
        **dict.fromkeys(("first_timestamp", "timestamp"), Holds.TIME),
        **dict.fromkeys(("rows_parsed", "error_count"), Holds.NUMBER),
        "error_message": Holds.ERROR,
    },
    also=unused("record_type record resource_attributes scope value row_count row_parsed"),
    needs=(),
    marks=("record_type", "resource_attributes", "channel_name", "first_timestamp"),
    late=SqlTemplate(
        "pipe_events", _HOURLY_EVENTS, "TELEMETRY.EVENTS_VIEW", "GRANT APPLICATION ROLE SNOWFLAKE.EVENTS_VIEWER"
    ),
    activity=("timestamp",),
    filterable=False,
    optional=True,
    occasional=True,
)

DECLARED = (CHANNELS, CHANNEL_HISTORY, EVENTS)
