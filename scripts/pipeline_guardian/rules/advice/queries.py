"""The read-only queries that steps and invariants carry. Names are always quoted."""

import math
from collections.abc import Sequence

from pipeline_guardian.model.findings import Finding
from pipeline_guardian.model.names import Name, quoted
from pipeline_guardian.model.objects import Kind, Object, Pipe, Runner, Table, Task
from pipeline_guardian.model.times import DAY, Instant, Seconds, iso
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import FindingQuery, ObjectQuery
from pipeline_guardian.sql.quoting import identifier, literal

# With these, a result can be pasted back as evidence.
_NAMES = "name, database_name, schema_name"
_FUNCTIONS, _VIEWS = "SNOWFLAKE.INFORMATION_SCHEMA", "SNOWFLAKE.ACCOUNT_USAGE"
# A day short of each function's reach. An earlier onset takes the view.
_FUNCTION_DAYS, _COPY_FUNCTION_DAYS = 6, 13


def _days_ago(days: int) -> str:
    return f"DATEADD('day', -{days}, CURRENT_TIMESTAMP())"


def _show_named(noun: str, name: Name) -> str:
    scope = f"SCHEMA {identifier(name[:-1])}" if len(name) == 3 else "ACCOUNT"
    return f"SHOW {noun}S LIKE {literal(name[-1])} IN {scope}"


def show(each: Object) -> str:
    if isinstance(each, Task) and each.graph_object:
        return _show_named("TASK GRAPH", each.graph_object)
    if isinstance(each, Table) and each.auto_refresh:
        return _show_named("ICEBERG TABLE" if each.auto_refresh.is_iceberg else "EXTERNAL TABLE", each.name)
    return _show_named(each.kind.noun.upper(), each.name)


def ddl(each: Object) -> str:
    return f"SELECT GET_DDL('{each.kind}', {literal(identifier(each.name))})"


def procedure_definition(name: Name) -> str:
    catalog = quoted(name[0]) if len(name) == 3 else "SNOWFLAKE"
    return (
        f"SELECT procedure_definition FROM {catalog}.INFORMATION_SCHEMA.PROCEDURES"
        f" WHERE procedure_name = {literal(name[-1])}"
    )


def for_all(query: ObjectQuery, objects: Sequence[Object], age: Seconds) -> str:
    """`age` is that of the onset. Only a history can serve several objects."""
    each, days = objects[0], math.ceil(age / DAY) + 1
    if query is history:
        query = _history_of(each.kind)
    if query is task_runs:
        return _task_runs(objects, max(days, _FUNCTION_DAYS))
    if query is refreshes:
        return _refreshes(objects, max(days, _FUNCTION_DAYS))
    return _loads(each, max(days, _COPY_FUNCTION_DAYS)) if query is loads else query(each)


def can_serve_several(query: object, each: Object) -> bool:
    return (_history_of(each.kind) if query is history else query) in (task_runs, refreshes)


def _one_of(objects: Sequence[Object]) -> str:
    def named(each: Object) -> str:
        columns = zip(("name", "schema_name", "database_name"), reversed(each.name), strict=False)
        return " AND ".join(f"{column} = {literal(part)}" for column, part in columns)

    return named(objects[0]) if len(objects) == 1 else f"({' OR '.join(f'({named(each)})' for each in objects)})"


def task_runs(task: Object) -> str:
    return _task_runs([task], _FUNCTION_DAYS)


def _task_runs(tasks: Sequence[Object], days: int) -> str:
    by_name = f"TASK_NAME => {literal(tasks[0].name[-1])}, " if len(tasks) == 1 else ""
    source = (
        f"TABLE({_FUNCTIONS}.TASK_HISTORY({by_name}SCHEDULED_TIME_RANGE_START => {_days_ago(days)},"
        " RESULT_LIMIT => 10000)) WHERE"
    )
    if days > _FUNCTION_DAYS:
        source = f"{_VIEWS}.TASK_HISTORY WHERE scheduled_time > {_days_ago(days)} AND"
    return (
        f"SELECT {_NAMES}, state, scheduled_time, query_start_time, completed_time, error_code, error_message,"
        f" return_value, query_id FROM {source} {_one_of(tasks)} ORDER BY scheduled_time DESC"
    )


def task_parameters(task: Object) -> str:
    return f"SHOW PARAMETERS IN TASK {identifier(task.name)}"


def task_dependents(task: Object) -> str:
    return (
        f"SELECT name, state, predecessors, schedule FROM TABLE({_FUNCTIONS}.TASK_DEPENDENTS("
        f"TASK_NAME => {literal(identifier(task.name))}, RECURSIVE => TRUE))"
    )


def refreshes(table: Object) -> str:
    return _refreshes([table], _FUNCTION_DAYS)


def _refreshes(tables: Sequence[Object], days: int) -> str:
    by_name = f"NAME => {literal(identifier(tables[0].name))}, " if len(tables) == 1 else ""
    source = (
        f"TABLE({_FUNCTIONS}.DYNAMIC_TABLE_REFRESH_HISTORY({by_name}DATA_TIMESTAMP_START => {_days_ago(days)},"
        f" RESULT_LIMIT => 10000)){'' if by_name else f' WHERE {_one_of(tables)}'}"
    )
    if days > _FUNCTION_DAYS:
        source = (
            f"{_VIEWS}.DYNAMIC_TABLE_REFRESH_HISTORY WHERE data_timestamp > {_days_ago(days)} AND {_one_of(tables)}"
        )
    return (
        f"SELECT {_NAMES}, state, state_code, state_message, refresh_action, data_timestamp, refresh_start_time,"
        f" refresh_end_time, statistics FROM {source} ORDER BY data_timestamp DESC"
    )


def evaluations(alert: Object) -> str:
    return (
        f"SELECT {_NAMES}, state, scheduled_time, completed_time, sql_error_code, sql_error_message"
        f" FROM TABLE({_FUNCTIONS}.ALERT_HISTORY(SCHEDULED_TIME_RANGE_START => {_days_ago(_FUNCTION_DAYS)},"
        f" ALERT_NAME => {literal(alert.name[-1])}, RESULT_LIMIT => 10000))"
    )


def channel_errors(each: Object) -> str:
    column = "pipe_name" if isinstance(each, Pipe) else "table_name"
    return (
        f"SELECT * FROM {_VIEWS}.SNOWPIPE_STREAMING_CHANNEL_HISTORY"
        f" WHERE {column} = {literal(each.name[-1])} AND created_on > {_days_ago(_COPY_FUNCTION_DAYS)}"
    )


def pipe_status(pipe: Object) -> str:
    return f"SELECT SYSTEM$PIPE_STATUS({literal(identifier(pipe.name))})"


def _copy_history(each: Object, days: int = _COPY_FUNCTION_DAYS) -> str:
    table = (each.target or next(iter(each.loaded_tables), None)) if isinstance(each, Pipe) else each.name
    is_gone = isinstance(each, Pipe) and each.status is not None and each.status.state == "STOPPED_MISSING_TABLE"
    if table is None or is_gone or days > _COPY_FUNCTION_DAYS:
        named = f"{'pipe' if isinstance(each, Pipe) else 'table'}_name = {literal(each.name[-1])}"
        return f"{_VIEWS}.COPY_HISTORY WHERE {named} AND last_load_time > {_days_ago(days)}"
    return (
        f"TABLE({_FUNCTIONS}.COPY_HISTORY(TABLE_NAME => {literal(identifier(table))}, START_TIME => {_days_ago(days)}))"
    )


def loads(each: Object) -> str:
    return _loads(each, _COPY_FUNCTION_DAYS)


def _loads(each: Object, days: int) -> str:
    return (
        "SELECT table_catalog_name, table_schema_name, table_name, pipe_name, stage_location, file_name, status,"
        f" row_count, row_parsed, first_error_message, last_load_time FROM {_copy_history(each, days)}"
        " ORDER BY last_load_time DESC"
    )


def repeated_files(each: Object) -> str:
    if each.kind not in (Kind.TABLE, Kind.PIPE):
        return history(each)
    return (
        f"SELECT stage_location || file_name AS path, COUNT_IF(row_count > 0) AS loads FROM {_copy_history(each)}"
        " GROUP BY path HAVING loads > 1"
    )


def history(each: Object) -> str:
    """Whichever history this kind of object has."""
    return _history_of(each.kind)(each)


def _history_of(kind: Kind) -> ObjectQuery:
    match kind:
        case Kind.TASK:
            return task_runs
        case Kind.DYNAMIC_TABLE:
            return refreshes
        case Kind.PIPE | Kind.TABLE:
            return loads
        case Kind.ALERT:
            return evaluations
        case Kind.STREAM | Kind.VIEW:
            return show


def state(each: Object) -> str:
    return pipe_status(each) if isinstance(each, Pipe) and not each.streaming else show(each)


def statements_since(start: Instant) -> str:
    return (
        f"SELECT * FROM {_VIEWS}.QUERY_HISTORY WHERE end_time > '{iso(start)}'"
        " AND query_type NOT IN ('SELECT', 'INSERT', 'MERGE', 'SHOW')"
    )


def owner_grants(each: Object) -> str:
    if each.owner:
        return f"SHOW GRANTS TO ROLE {quoted(each.owner)}"
    return grants_on(each)


def grants_on(each: Object) -> str:
    return f"SHOW GRANTS ON {each.kind.noun.upper()} {identifier(each.name)}"


def count_rows(each: Object) -> str:
    return f"SELECT COUNT(*) FROM {identifier(each.name)}"


def warehouse(each: Object) -> str:
    name = each.warehouse if isinstance(each, Runner) else None
    return f"SHOW WAREHOUSES LIKE {literal(name)}" if name else "SHOW WAREHOUSES"


def stage(each: Object) -> str:
    if isinstance(each, Pipe) and each.location:
        return _show_named("STAGE", each.location.stage)
    return f"SHOW STAGES IN DATABASE {quoted(each.name[0])}" if len(each.name) == 3 else "SHOW STAGES IN ACCOUNT"


def resource_monitors(_: Object) -> str:
    return "SHOW RESOURCE MONITORS"


def locks(_: Object) -> str:
    return "SHOW LOCKS IN ACCOUNT"


def _privilege_to_see(kind: Kind) -> str:
    match kind:
        case Kind.TASK | Kind.PIPE | Kind.DYNAMIC_TABLE | Kind.ALERT:
            return "MONITOR"
        case Kind.STREAM:
            return "SELECT"
        case Kind.VIEW | Kind.TABLE:
            return "REFERENCES"


_TO_SEE_LOADS = "a role with any privilege on the table, and MONITOR on the pipes that load it"
_ROLES: dict[ObjectQuery, str] = {
    ddl: "the object's owner",
    task_dependents: "the task's owner",
    evaluations: "the alert's owner",
    channel_errors: "a role with the database role SNOWFLAKE.USAGE_VIEWER",
    owner_grants: "the owner role, or a role with MANAGE GRANTS",
    count_rows: "a role with SELECT on the stream and on its source",
    loads: _TO_SEE_LOADS,
    warehouse: "a role with any privilege on the warehouse",
    stage: "a role with any privilege on the stage",
    resource_monitors: "ACCOUNTADMIN, or a role with MONITOR on the resource monitor",
    locks: "ACCOUNTADMIN, because any other role sees only its own user's locks",
}


def role_for(query: ObjectQuery, each: Object) -> str:
    """Who can run it. For any other role, most of these return nothing and no error."""
    if query in (history, repeated_files):
        query = loads if each.kind in (Kind.PIPE, Kind.TABLE) else show
    return _ROLES.get(query, f"a role with {_privilege_to_see(each.kind)} on the {each.kind.noun}")


def sql_of(query: ObjectQuery | FindingQuery, findings: Sequence[Finding], facts: Facts) -> str:
    """A history serves all these findings at once, and reaches back to the first onset."""
    if isinstance(query, FindingQuery):
        return query.build(findings[0], facts)
    onset = min(filter(None, (each.signal.onset for each in findings)), default=None)
    age = facts.now - onset if onset and facts.now else 0.0
    return for_all(query, [each.subject for each in findings], age)


def role_of(query: ObjectQuery | FindingQuery, finding: Finding) -> str:
    return "a role with SELECT on the table" if isinstance(query, FindingQuery) else role_for(query, finding.subject)
