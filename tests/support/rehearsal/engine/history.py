"""INFORMATION_SCHEMA's views and table functions, and ACCOUNT_USAGE.COPY_HISTORY."""

from datetime import UTC, datetime, timedelta

from .errors import SqlError, compilation_error
from .lexer import name_in, shown
from .show import listing

_TABLE = ("table_catalog", "table_schema", "table_name")
_COLUMNS = dict.fromkeys((*_TABLE, "column_name", "data_type"), "TEXT") | {"ordinal_position": "NUMBER"}
_GRAPHS = {
    **dict.fromkeys(("root_task_name", "database_name", "schema_name", "state", "scheduled_from"), "TEXT"),
    **dict.fromkeys(("scheduled_time", "query_start_time", "next_scheduled_time"), "TIMESTAMP_LTZ"),
    **dict.fromkeys(("root_task_id", "graph_run_group_id"), "TEXT"),
    **dict.fromkeys(("graph_version", "run_id", "attempt_number"), "NUMBER"),
}


def run_row(task, scheduled, origin):
    """The row of a run that has not begun."""
    return {
        **dict(zip(("database_name", "schema_name", "name"), task.name, strict=True)),
        **dict.fromkeys(("query_id", "query_start_time", "completed_time", "next_scheduled_time", "return_value")),
        **dict.fromkeys(("error_code", "error_message", "graph_run_group_id")),
        "query_text": task.definition,
        "condition_text": task.condition,
        "state": "SCHEDULED",
        "scheduled_time": scheduled,
        "scheduled_from": origin,
        "root_task_id": task.id,
        "graph_version": task.version,
        "run_id": int(scheduled.timestamp() * 1000),
        "attempt_number": 1,
    }


def _upcoming(account):
    for task in account.every("TASK"):
        if task.request:
            yield task, run_row(task, task.request[0], "MANUAL RETRY" if task.request[1] else "EXECUTE_TASK")
        elif task.due and task.due <= account.now + timedelta(8):
            yield task, run_row(task, task.due, "SCHEDULE")


def task_runs(account):
    return [*account.task_history, *_upcoming(account)]


def _load_row(load):
    return {
        **dict(zip(("table_catalog_name", "table_schema_name", "table_name"), load.table.name, strict=True)),
        **dict(zip(("pipe_catalog_name", "pipe_schema_name", "pipe_name"), _pipe_name(load), strict=True)),
        "file_name": load.file.url.removeprefix(load.location),
        "stage_location": load.location,
        "last_load_time": load.time,
        "row_count": len(load.rows),
        "row_parsed": load.parsed,
        "file_size": load.file.size,
        "first_error_message": load.errors[0].message if load.errors else None,
        "error_count": len(load.errors),
        "status": load.status,
        "table_id": load.table.id,
        "pipe_received_time": load.received,
    }


def _pipe_name(load):
    return load.pipe.name if load.pipe else (None,) * 3


def usage_loads(account):
    ages = ((load, account.now - load.time) for load in account.loads)
    return [_load_row(load) for load, age in ages if account.usage_delay <= age <= timedelta(365)]


def _database(context, path):
    if path[-1:] != ("INFORMATION_SCHEMA",):
        raise compilation_error("An Information Schema function must be qualified.")
    return path[:1] if path[0] == "SNOWFLAKE" else context.catalog.container(path[:-1], 1)


def view(context, name):
    if name == ("SNOWFLAKE", "ACCOUNT_USAGE", "COPY_HISTORY"):
        return listing(context, "ACCOUNT_USAGE.COPY_HISTORY", usage_loads(context.account))
    if name[0] == "SNOWFLAKE" or name[-1] not in ("TABLES", "COLUMNS", "SCHEMATA"):
        raise NotImplementedError(f"the view {shown(*name)}")
    database = _database(context, name[:-1])
    if name[-1] == "SCHEMATA":
        schemas = [container for container in context.account.containers if container[:-1] == database]
        rows = [{"catalog_name": a, "schema_name": b} for a, b in [*schemas, (*database, "INFORMATION_SCHEMA")]]
        return listing(context, {"catalog_name": "TEXT", "schema_name": "TEXT"}, rows)
    tables = [
        (table, dict(zip(_TABLE, table.name, strict=True))) for table in context.catalog.visible("TABLE", database)
    ]
    if name[-1] == "COLUMNS":
        rows = [
            names | {"column_name": column.name, "ordinal_position": position, "data_type": column.type.name}
            for table, names in tables
            for position, column in enumerate(table.columns, 1)
        ]
        return listing(context, _COLUMNS, rows)
    rows = [
        names
        | {"created": table.created, "table_owner": table.owner, "retention_time": table.retention.days}
        | {"table_type": "TEMPORARY TABLE" if table.lifetime == "TEMPORARY" else "BASE TABLE"}
        for table, names in tables
    ]
    return listing(context, "INFORMATION_SCHEMA.TABLES", rows)


def _time(moment):
    if not isinstance(moment, datetime) or not moment.tzinfo:
        raise compilation_error(f"The time range must be given as TIMESTAMP_LTZ, not {moment!r}.")
    return moment.astimezone(UTC)


def _start(context, moment, days):
    earliest = context.now - timedelta(days)
    if moment is not None and _time(moment) < earliest:
        raise SqlError(f"Cannot retrieve data from more than {days} days ago.")
    return earliest if moment is None else _time(moment)


def _newest(context, runs, name, limit):
    if not 1 <= limit <= 10000:
        raise compilation_error("RESULT_LIMIT must be between 1 and 10000.")
    names = {name, name[1:-1].replace('""', '"')} if name and name[0] == name[-1] == '"' else {name}
    named = [(task, row) for task, row in runs if name is None or task.name[-1].upper() in map(str.upper, names)]
    rows = [row for task, row in named if context.catalog.may(task)]
    return sorted(rows, key=lambda row: row["scheduled_time"], reverse=True)[:limit]


def _task_history(context, arguments):
    start = _start(context, arguments.pop("SCHEDULED_TIME_RANGE_START", None), 7)
    end = _time(arguments.pop("SCHEDULED_TIME_RANGE_END", context.now + timedelta(8)))
    if "SCHEMA_NAME" in arguments and "DATABASE_NAME" not in arguments:
        raise compilation_error("SCHEMA_NAME needs DATABASE_NAME.")
    within = tuple(
        name_in(arguments.pop(parameter))[0] for parameter in ("DATABASE_NAME", "SCHEMA_NAME") if parameter in arguments
    )
    runs = [(task, row) for task, row in task_runs(context.account) if start <= row["scheduled_time"] <= end]
    runs = [(task, row) for task, row in runs if task.name[: len(within)] == within]
    rows = _newest(context, runs, arguments.pop("TASK_NAME", None), arguments.pop("RESULT_LIMIT", 100))
    return listing(context, "INFORMATION_SCHEMA.TASK_HISTORY()", rows)


def _current_task_graphs(context, arguments):
    runs = [(run.root, run.rows[0] | {"state": "EXECUTING"}) for run in context.account.running if run.rows]
    runs = [(task, row | {"root_task_name": task.name[-1]}) for task, row in [*runs, *_upcoming(context.account)]]
    rows = _newest(context, runs, arguments.pop("ROOT_TASK_NAME", None), arguments.pop("RESULT_LIMIT", 1000))
    return listing(context, _GRAPHS, rows)


def _copy_history(context, arguments):
    if None in (arguments.get("TABLE_NAME"), arguments.get("START_TIME")):
        raise compilation_error("COPY_HISTORY needs TABLE_NAME and START_TIME.")
    table, rows = context.catalog.find("TABLE", name_in(arguments.pop("TABLE_NAME"))), []
    start = max(_start(context, arguments.pop("START_TIME"), 14), table.truncated)
    end = _time(arguments.pop("END_TIME", context.now))
    for load in context.account.loads:
        kept = not load.pipe.dropped and load.pipe.table is table if load.pipe else load.table is table
        if kept and start <= load.time <= end:
            masked = load.pipe and not context.catalog.may(load.pipe, "MONITOR")
            rows.append(_load_row(load._replace(pipe=None) if masked else load))
    return listing(context, "INFORMATION_SCHEMA.COPY_HISTORY()", rows)


def table_function(context, path, name, arguments):
    _database(context, path)
    functions = {"TASK_HISTORY": _task_history, "CURRENT_TASK_GRAPHS": _current_task_graphs}
    result = (functions | {"COPY_HISTORY": _copy_history})[name](context, arguments)
    if arguments:
        raise NotImplementedError(f"{', '.join(arguments)} of {name}")
    return result
