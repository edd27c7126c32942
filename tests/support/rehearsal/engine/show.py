"""SHOW, under the columns that Snowflake documents."""

import json
import re
from datetime import datetime
from zoneinfo import ZoneInfo

from tests.support.loopback.tables import DOCUMENTED

from .values import LTZ, Result

_DUCK_TYPES = {"TIMESTAMP_LTZ": LTZ, "NUMBER": "BIGINT"}


def listing(context, source, rows):
    """`source` is a key of DOCUMENTED, or the types of some of the columns of a source that is not there."""
    partial, zone = isinstance(source, dict), ZoneInfo(context.session.timezone)
    columns = source if partial else DOCUMENTED[source]["columns"]
    cased = str if not partial and source.startswith("SHOW") else str.upper
    cells = [tuple(c.astimezone(zone) if isinstance(c, datetime) else c for c in map(r.get, columns)) for r in rows]
    hollow = frozenset(cased(name) for name in columns if rows and name not in rows[0])
    types = [_DUCK_TYPES.get(kind, "VARCHAR") for kind in columns.values()]
    return Result(list(map(cased, columns)), cells, types, hollow=hollow, partial=partial)


def _task(_, task):
    parents = [str(parent) for parent in task.parents]
    return {
        **{name: task.parameters.get(name.upper()) for name in ("warehouse", "schedule", "comment")},
        "id": task.id,
        "predecessors": json.dumps(parents, indent=2),
        "task_relations": json.dumps({"Predecessors": parents}),
        "state": "started" if task.started else "suspended",
        "definition": task.definition,
        "condition": task.condition,
        "allow_overlapping_execution": None if parents else "false",
        "overlap_policy": None if parents else "NO_OVERLAP",
        "last_committed_on": task.committed,
        "last_suspended_on": task.suspended,
        "last_suspended_reason": task.suspended_reason,
    }


def _stream(context, stream):
    hidden = stream.table.dropped or not context.catalog.may(stream.table)
    return {
        **dict.fromkeys(
            ("table_name", "base_tables"), "No privilege or table dropped" if hidden else str(stream.table)
        ),
        "comment": stream.comment,
        "source_type": "Table",
        "type": "DELTA",
        "stale": str(stream.is_stale(context.now)).lower(),
        "mode": "APPEND_ONLY" if stream.append_only else "DEFAULT",
        "stale_after": stream.stale_after,
        "invalid_reason": "N/A",
    }


def _table(context, table):
    return {
        **{f"is_{kind}": "N" for kind in ("external", "event", "hybrid", "iceberg")},
        "kind": table.lifetime or "TABLE",
        "comment": table.parameters.get("COMMENT", ""),
        "rows": context.duck.rows(f"SELECT count(*) FROM {table.rows_at(context.now)}")[0][0],
        "retention_time": str(table.retention.days),
        "change_tracking": "ON" if table.tracked_since else "OFF",
    }


def _pipe(_, pipe):
    return {
        **{name: pipe.options.get(name.upper()) for name in ("integration", "comment")},
        "definition": pipe.definition,
        "notification_channel": pipe.channel,
        "pattern": pipe.copy.options.get("PATTERN"),
        "invalid_reason": None,
        "kind": "STAGE",
    }


def _stage(_, stage):
    return {"url": stage.url, "type": "EXTERNAL"}


DETAILS = {"TASK": _task, "STREAM": _stream, "TABLE": _table, "PIPE": _pipe, "STAGE": _stage}


def object_row(context, found):
    names = dict(zip(("database_name", "schema_name", "name"), found.name, strict=True))
    common = {"created_on": found.created, "owner": found.owner, "owner_role_type": "ROLE"}
    return names | common | DETAILS[found.kind](context, found)


def _is_like(pattern, name):
    pieces = re.findall(r"\\.|.", pattern, re.DOTALL)
    regex = "".join({"%": ".*", "_": "."}.get(piece) or re.escape(piece[-1]) for piece in pieces)
    return re.fullmatch(regex, name, re.IGNORECASE | re.DOTALL)


def _parameters(context, cursor, pattern):
    kind = cursor.expect("IN TASK", "IN TABLE").split()[1]
    found = context.catalog.find(kind, cursor.name())
    cursor.end()
    defaults = {"DATA_RETENTION_TIME_IN_DAYS": 1, "MAX_DATA_EXTENSION_TIME_IN_DAYS": 14}
    if kind == "TASK":
        defaults = {"SUSPEND_TASK_AFTER_NUM_FAILURES": 10, "TIMEZONE": "America/Los_Angeles"}
    rows = []
    for name, default in defaults.items():
        inherited = context.account.timezone if name == "TIMEZONE" else default
        level = kind if name in found.parameters else "ACCOUNT" if inherited != default else ""
        if _is_like(pattern, name):
            value, type_name = found.parameters.get(name, inherited), "STRING" if name == "TIMEZONE" else "NUMBER"
            rows.append((name, str(value), str(default), level, "", type_name))
    if not rows or "%" in pattern:
        raise NotImplementedError(f"SHOW PARAMETERS LIKE '{pattern}'")
    return Result(["key", "value", "default", "level", "description", "type"], rows, ["VARCHAR"] * 6)


def run(context, cursor):
    kind = cursor.expect("PARAMETERS", *(f"{kind}S" for kind in DETAILS))[:-1]
    pattern = cursor.string() if cursor.take("LIKE") else "%"
    if kind == "PARAMETER":
        return _parameters(context, cursor, pattern)
    length = ("IN ACCOUNT", "IN DATABASE", "IN SCHEMA").index(cursor.expect("IN ACCOUNT", "IN DATABASE", "IN SCHEMA"))
    within = context.catalog.container(cursor.name(), length) if length else ()
    cursor.end()
    found = [obj for obj in context.catalog.visible(kind, within) if _is_like(pattern, obj.name[-1])]
    return listing(context, f"SHOW {kind}S", [object_row(context, obj) for obj in found])
