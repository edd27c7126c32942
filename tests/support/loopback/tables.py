"""Puts a bundle's rows into DuckDB, under the columns that Snowflake documents for each source."""

import json
import re
import tempfile
from collections import defaultdict
from datetime import datetime, timedelta
from pathlib import Path

DOCUMENTED = json.loads(Path(__file__).with_name("columns.json").read_text())
DATASET_OF = {
    **{
        f"SHOW {name.replace('_', ' ').upper()}": name
        for name in ("tasks", "streams", "tables", "views", "dynamic_tables", "pipes", "stages")
    },
    **{
        f"SHOW {name.replace('_', ' ').upper()}": name
        for name in ("alerts", "channels", "iceberg_tables", "external_tables")
    },
    "INFORMATION_SCHEMA.ALERT_HISTORY()": "alert_history",
    "ACCOUNT_USAGE.ALERT_HISTORY": "alert_history",
    "ACCOUNT_USAGE.SNOWPIPE_STREAMING_CHANNEL_HISTORY": "channel_history",
    "TELEMETRY.EVENTS_VIEW": "events",
    "SHOW TASK GRAPHS": "task_graphs",
    "SHOW COMMITTED TASKS": "committed_tasks",
    "SHOW REPLICATION DATABASES": "replication_databases",
    "INFORMATION_SCHEMA.TASK_HISTORY()": "task_history",
    "ACCOUNT_USAGE.TASK_HISTORY": "task_history",
    "INFORMATION_SCHEMA.DYNAMIC_TABLE_REFRESH_HISTORY()": "dynamic_table_refresh_history",
    "ACCOUNT_USAGE.DYNAMIC_TABLE_REFRESH_HISTORY": "dynamic_table_refresh_history",
    "INFORMATION_SCHEMA.DYNAMIC_TABLES()": "dynamic_table_status",
    "INFORMATION_SCHEMA.DYNAMIC_TABLE_GRAPH_HISTORY()": "dynamic_table_graph_history",
    "INFORMATION_SCHEMA.COPY_HISTORY()": "copy_history",
    "ACCOUNT_USAGE.COPY_HISTORY": "copy_history",
    "INFORMATION_SCHEMA.PROCEDURES": "procedures",
    "ACCOUNT_USAGE.PROCEDURES": "procedures",
    "ACCOUNT_USAGE.ACCESS_HISTORY": "access_history",
    "ACCOUNT_USAGE.TABLE_DML_HISTORY": "table_dml_history",
    "INFORMATION_SCHEMA.QUERY_HISTORY()": "query_history",
    "ACCOUNT_USAGE.QUERY_HISTORY": "query_history",
    "INFORMATION_SCHEMA.TABLES": "table_details",
    "ACCOUNT_USAGE.COLUMNS": "columns",
    "SHOW GRANTS TO ROLE": "shown_grants",
    "ACCOUNT_USAGE.GRANTS_TO_ROLES": "grants",
    "ACCOUNT_USAGE.TASK_VERSIONS": "task_versions",
    "SHOW WAREHOUSES": "warehouses",
    "SHOW RESOURCE MONITORS": "resource_monitors",
    "ACCOUNT_USAGE.WAREHOUSE_EVENTS_HISTORY": "warehouse_events",
    "ACCOUNT_USAGE.LOCK_WAIT_HISTORY": "lock_waits",
    "LOCAL.DATA_QUALITY_MONITORING_RESULTS": "data_metrics",
}
_TYPES = {
    "TIMESTAMP_LTZ": "TIMESTAMPTZ",
    "TIMESTAMP_NTZ": "TIMESTAMP",
    "NUMBER": "BIGINT",
    "ARRAY": "JSON",
    "OBJECT": "JSON",
}


def moment(text):
    return datetime.fromisoformat(re.sub(r" (?=[Z+-]\S*$)", "", text))


def as_objects(rows):
    rows = rows if isinstance(rows, list) else [dict(zip(rows["columns"], row, strict=True)) for row in rows["rows"]]
    rows = [{key.lower(): value for key, value in row.items()} for row in rows]
    for row in rows:
        if "schema_name" not in row and "qualified_name" in row:
            row["database_name"], row["schema_name"], row["name"] = row["qualified_name"].split(".")
    return rows


def by_source(datasets):
    """A bundle may hold the rows of several sources under one name, and leave out what they all would have."""
    rows = defaultdict(list, {name: as_objects(given) for name, given in datasets.items()})
    rows["table_details"] += [row for row in rows["tables"] if "table_name" in row]
    rows["tables"] = [row for row in rows["tables"] if "table_name" not in row]
    rows["shown_grants"] = [row for row in rows["grants"] if "table_catalog" not in row]
    rows["grants"] = [row for row in rows["grants"] if "table_catalog" in row]
    for row in rows["alert_history"]:
        for column in ("error_code", "error_message"):
            row[column] = row[f"sql_{column}"] = row.get(column) or row.get(f"sql_{column}")
    for row in rows["table_dml_history"]:
        row.setdefault("end_time", (moment(row["start_time"]) + timedelta(hours=1)).isoformat())
    for row in rows["query_history"]:
        row.setdefault("end_time", row["start_time"])
        row.setdefault("query_type", row["query_text"].split()[0].upper())
    return rows


def _cell(value, kind):
    if value in (None, "") and kind != "TEXT":
        return None
    if kind == "TIMESTAMP_LTZ":
        return moment(value).isoformat()
    if kind == "OBJECT" and isinstance(value, str) and not value.startswith(("{", "[", '"')):
        return json.dumps(value)  # a log line, which Snowflake keeps as a string in a VARIANT
    return value if value is None or isinstance(value, str) else json.dumps(value)


def create_table(database, source, rows):
    columns = DOCUMENTED[source]["columns"]
    typed = ", ".join(f'CAST("{name}" AS {_TYPES.get(kind, "TEXT")}) AS "{name}"' for name, kind in columns.items())
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        for row in rows:
            file.write(
                json.dumps({key: _cell(value, columns[key]) for key, value in row.items() if key in columns}) + "\n"
            )
        file.flush()
        texts = dict.fromkeys(columns, "VARCHAR")
        reader = f"read_json('{file.name}', format = 'newline_delimited', columns = {texts})"
        database.execute(f'CREATE TABLE "{source}" AS SELECT {typed} FROM {reader}')
