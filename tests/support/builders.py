"""Rows as Snowflake prints them, all in the schema D.S. Times are minutes before NOW, a Wednesday noon."""

import json
import zlib
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from pipeline_guardian import analyze, impact

ROOT = Path(__file__).parents[2]
NOW = datetime(2026, 3, 11, 12, tzinfo=UTC)
HOUR, DAY = 60, 1440
_ADVICE = ("IDEMPOTENCY_UNPROVEN", "RECONCILIATION_MISSING")
BAD_NUMBER = "Numeric value 'abc' is not recognized"
BAD_COLUMN = "SQL compilation error: error line 1 at position 7 invalid identifier 'PRICE'"
NO_QUOTA = "Warehouse 'WH' cannot be resumed because resource monitor 'CAP' has exceeded its quota."
MISSING = "SQL compilation error: Object 'SRC' does not exist or not authorized."
TIMEOUT = "Statement reached its statement or warehouse timeout of 600 second(s) and was canceled."
WHEN_FALSE = "Conditional expression for task evaluated to false."


def fixture_files(pattern):
    paths = sorted((ROOT / "fixtures").glob(pattern))
    assert paths, f"no fixture matches {pattern}"
    return paths


INCIDENTS = fixture_files("incidents/*.json")
LINEAGE = fixture_files("lineage/*.json")
WHY = fixture_files("why/*.json")
COVERAGE = fixture_files("coverage/*.json")
FIELD = fixture_files("field/*.json")
IMPACT = fixture_files("impact/*.json")
PROJECTS = fixture_files("projects/*.json")


def load_case(path):
    return json.loads(path.read_text(encoding="utf-8"))


def ago(minutes):
    return (NOW - timedelta(minutes=minutes)).strftime("%Y-%m-%dT%H:%M:%SZ")


def _row(dataset, name, **columns):
    return dataset, {"name": name, "database_name": "D", "schema_name": "S", **columns}


def task(name, sql="SELECT 1", after=(), gate=None, **columns):
    defaults = {
        "state": "started",
        "owner": "ETL",
        "warehouse": "WH",
        "schedule": None if after else "60 MINUTE",
        "predecessors": json.dumps([f"D.S.{parent}" for parent in after]),
        "condition": f"SYSTEM$STREAM_HAS_DATA('{gate}')" if gate else None,
    }
    return _row("tasks", name, definition=sql, **defaults | columns)


def suspended(name, since, reason="USER_SUSPENDED", sql="SELECT 1", **columns):
    return task(name, sql, state="suspended", last_suspended_on=ago(since), last_suspended_reason=reason, **columns)


def run(name, at, error=None, took=1, **columns):
    times = {"scheduled_time": ago(at), "query_start_time": ago(at), "completed_time": ago(at - took)}
    if columns.get("state") == "EXECUTING":
        times["completed_time"] = None
    defaults = {"state": "FAILED" if error else "SUCCEEDED", "error_message": error, "next_scheduled_time": None}
    return _row("task_history", name, **times | defaults | columns)


def runs(name, *times, **columns):
    return [run(name, at, **columns) for at in times]


def stream(name, source="SRC", left=13 * DAY, **columns):
    defaults = {"table_name": f"D.S.{source}", "stale": "false", "stale_after": ago(-left)}
    return _row("streams", name, **defaults | columns)


def table(name, **columns):
    return _row("tables", name, **columns)


def view(name, query):
    return _row("views", name, text=f"CREATE VIEW {name} AS {query}")


def dynamic(name, source="SRC", lag="10 minutes", age=5, **columns):
    defaults = {
        "text": f"CREATE DYNAMIC TABLE {name} AS SELECT * FROM {source}",
        "target_lag": lag,
        "refresh_mode": "INCREMENTAL",
        "scheduling_state": "ACTIVE",
        "warehouse": "WH",
        "data_timestamp": ago(age),
    }
    return _row("dynamic_tables", name, **defaults | columns)


def refresh(name, at, error=None, took=1, **columns):
    times = {"data_timestamp": ago(at), "refresh_start_time": ago(at), "refresh_end_time": ago(at - took)}
    defaults = {"state": "FAILED" if error else "SUCCEEDED", "state_message": error}
    return _row("dynamic_table_refresh_history", name, **times | defaults | columns)


def pipe(name, target="SRC", path="in/", **columns):
    defaults = {"definition": f"COPY INTO {target} FROM @files/{path}", "notification_channel": "queue"}
    return _row("pipes", name, **defaults | columns)


def status(name, state="RUNNING", pending=0, oldest=None, ingested=None, received=None, forwarded=None, **fields):
    times = {
        "oldestFileTimestamp": oldest,
        "lastIngestedTimestamp": ingested,
        "lastReceivedMessageTimestamp": received,
        "lastForwardedMessageTimestamp": forwarded,
    }
    fields |= {key: ago(minutes) for key, minutes in times.items() if minutes is not None}
    text = json.dumps({"executionState": state, "pendingFileCount": pending, **fields})
    return "pipe_status", {"pipe": f"D.S.{name}", "status": text}


def copy(pipe_name, at, file=None, error=None, target="SRC", **columns):
    row = {
        "file_name": file or f"f{at}.csv",
        "stage_location": "s3://bucket/in/",
        "last_load_time": ago(at),
        "status": "Load failed" if error else "Loaded",
        "row_count": 0 if error else 100,
        "first_error_message": error,
        "table_catalog_name": "D",
        "table_schema_name": "S",
        "table_name": target,
        "pipe_catalog_name": pipe_name and "D",
        "pipe_schema_name": pipe_name and "S",
        "pipe_name": pipe_name,
    }
    return "copy_history", row | columns


def procedure(name, body, language="SQL", signature="()"):
    row = {"procedure_catalog": "D", "procedure_schema": "S", "procedure_name": name, "argument_signature": signature}
    return "procedures", row | {"procedure_language": language, "procedure_definition": body}


def bundle(*rows, at=0):
    datasets = defaultdict(list)
    pending = list(reversed(rows))
    while pending:
        entry = pending.pop()
        if isinstance(entry, list):
            pending += reversed(entry)
        else:
            datasets[entry[0]].append(entry[1])
    return {"observed_at": ago(at), "datasets": dict(datasets)}


def snapshot(*nodes, edges=()):
    return {"observed_at": ago(0), "nodes": list(nodes), "edges": [{"from": a, "to": b} for a, b in edges]}


def report_of(*rows, **options):
    return analyze(bundle(*rows), **options)


def short(node_id):
    return node_id.removeprefix("D.S.")


def faults(report):
    """Its findings, without the advice that follows any fault of a loader."""
    return [
        finding for finding in report["findings"] if finding["confidence"] == "stated" or finding["code"] not in _ADVICE
    ]


def seen(report, code=None):
    """Each finding as 'CODE NAME severity cause'."""
    findings = [finding for finding in report["findings"] if finding["code"] == code] if code else faults(report)
    return sorted(
        f"{finding['code']} {short(finding['node_id'])} {finding['severity']} {finding['cause']}"
        for finding in findings
    )


def edges(report):
    return {(short(edge["from"]), short(edge["to"])) for edge in report["edges"]}


def origins(report):
    return [short(incident["origin"]) for incident in report["incidents"]]


def typed(kind, **fields):
    return snapshot({"id": "x", "kind": kind, **fields})


LOADER = task("LOAD", "INSERT INTO src SELECT * FROM ext")
READER = task("READ", "INSERT INTO out SELECT * FROM src")


def sql(*lines):
    return {"sql_files": {"p.sql": "\n".join(["USE SCHEMA d.s;", *lines])}}


def access(task_name, verb, name):
    row = {"task_database": "D", "task_schema": "S", "task_name": task_name, "access": verb}
    return "access_history", row | {"object_name": f"D.S.{name}", "object_domain": "Table"}


def count(name="SRC", at=0, **measures):
    return "reconciliation", {"table_name": f"D.S.{name}", "checked_at": ago(at), **measures}


def changed(at, rows, name="SRC", **columns):
    row = {"database_name": "D", "schema_name": "S", "table_name": name}
    return "table_dml_history", row | {"start_time": ago(at), "rows_added": rows, **columns}


def query(text, at, took=0.02, **columns):
    row = {
        "query_id": f"q-{zlib.crc32(f'{text}{at}'.encode())}",
        "query_text": text,
        "start_time": ago(at),
        "end_time": ago(at - took),
        "execution_status": "SUCCESS",
        "database_name": "D",
        "schema_name": "S",
        "user_name": "DEPLOYER",
        "role_name": "SYSADMIN",
    }
    return "query_history", row | columns


def grant(privilege, kind, name, role="ETL", **columns):
    return "grants", {"privilege": privilege, "granted_on": kind, "name": name, "grantee_name": role, **columns}


def broken(error, body="INSERT INTO out SELECT * FROM src", name="T", **columns):
    """An hourly task that last succeeded 185 minutes ago, and has failed three times since."""
    failures = [run(name, at, error, query_id=f"{name}-{at}") for at in (125, 65, 5)]
    return [task(name, body, **columns), runs(name, 305, 245, 185), failures]


LAST_HOUR = "INSERT INTO out SELECT id FROM src WHERE loaded_at > DATEADD(hour, -1, CURRENT_TIMESTAMP())"
FROM_A_STREAM = "INSERT INTO out SELECT id FROM st"


class Deployed(NamedTuple):
    """A change, and the rows of what it is applied to."""

    change: str
    rows: list

    def report(self, **options):
        return impact(sql(self.change), bundle(*self.rows), **options)


def columns(name, *names):
    row = {"table_catalog": "D", "table_schema": "S", "table_name": name}
    return [("columns", row | {"column_name": column}) for column in names]


def alert(name, reads="SRC", **columns):
    listed = {"state": "started", "owner": "ETL", "condition": f"SELECT 1 FROM {reads}", "action": "CALL tell()"}
    return _row("alerts", name, **listed | {"was_auto_suspended": "false", "created_on": ago(30 * DAY)} | columns)


def evaluation(name, at, state="CONDITION_FALSE", error=None):
    return _row(
        "alert_history",
        name,
        state=state,
        scheduled_time=ago(at),
        completed_time=ago(at - 0.1),
        sql_error_message=error,
    )


def event(name, at, values, **about):
    """A row of the event table, about a table or a pipe."""
    names = {"database": "D", "schema": "S", **about}
    return "events", {
        "timestamp": ago(at).replace("T", " ").rstrip("Z"),
        "resource_attributes": {f"snow.{kind}.name": named for kind, named in names.items()},
        "scope": None if name == "pipe_lifecycle" else {"name": "snow.snowpipe.streaming"},
        "record_type": "EVENT",
        "record": {"name": name},
        "value": json.dumps(values),
    }


def commit(at, rejected=0, parsed=1000, table="SRC"):
    return event("commit", at, {"channel_name": "C", "rows_parsed": parsed, "error_count": rejected}, table=table)


def iceberg(name, state, since=200):
    status = {"executionState": state, "pendingSnapshotCount": 0, "lastSnapshotTime": ago(since)}
    return _row("iceberg_tables", name, owner="LAKE", auto_refresh_status=json.dumps(status))


def external(name, reason=None):
    invalid = str(bool(reason)).lower()
    return _row("external_tables", name, invalid=invalid, invalid_reason=reason, last_refreshed_on=ago(9 * DAY))
