"""What a fix asks Snowflake while it runs, since the account may have moved on since the evidence was taken."""

from collections.abc import Collection

from pipeline_guardian.model.names import Name, printed, quoted
from pipeline_guardian.model.objects import Task
from pipeline_guardian.model.times import Instant
from pipeline_guardian.recovery.operations import LAST_RESULT, Query, Set
from pipeline_guardian.sql.quoting import identifier, literal, timestamp

IS_STALE = "\"stale\" = 'true'"


def is_listed(kind: str, name: Name, condition: str = "", *, expected: bool = True) -> Query:
    """Whether SHOW has a row for it that meets the condition."""
    container = "DATABASE" if kind == "SCHEMA" else "SCHEMA"
    show = f"SHOW {kind}S" + (f" IN {container} {identifier(name[:-1])}" if name[:-1] else "")
    where = f'"name" = {literal(name[-1])}' + (f" AND {condition}" if condition else "")
    return Query(f"SELECT COUNT(*) {'>' if expected else '='} 0 FROM {LAST_RESULT} WHERE {where}", show)


def created_after(moment: Instant) -> str:
    return f'"created_on" > {timestamp(moment)}'


def created_by(moment: Instant) -> str:
    return f'"created_on" <= {timestamp(moment)}'


def has_rows(source: str) -> Query:
    return Query(f"SELECT COUNT(*) > 0 FROM {source}")


def count_into(variable: str, source: str) -> Set:
    return Set(variable, "INTEGER", Query(f"SELECT COUNT(*) FROM {source}"))


def parameter(name: str, kind: str, of: Name) -> Query:
    return Query(f'SELECT "value" FROM {LAST_RESULT}', f"SHOW PARAMETERS LIKE '{name}' IN {kind} {identifier(of)}")


def information_schema(name: Name) -> str:
    return f"{quoted(name[0]) if len(name) == 3 else 'SNOWFLAKE'}.INFORMATION_SCHEMA"


def has_the_columns(table: Name, columns: Collection[str]) -> Query:
    in_its_schema = f" AND table_schema = {literal(table[-2])}" if len(table) > 1 else ""
    where = f"table_name = {literal(table[-1])}{in_its_schema} AND column_name IN ({', '.join(map(literal, columns))})"
    return Query(f"SELECT COUNT(*) >= {len(columns)} FROM {information_schema(table)}.COLUMNS WHERE {where}")


def _is_named(column: str, name: Name) -> str:
    columns = ("database_name", "schema_name", column)[-len(name) :]
    return " AND ".join(f"{column} = {literal(part)}" for column, part in zip(columns, name, strict=True))


def _by_name(argument: str, name: Name) -> list[str]:
    """These functions ignore case, and take no quotes."""
    return [f"{argument} => {literal(name[-1])}"] if printed(name[-1:]) == name[-1] else []


def successes(task: Task, since: Instant) -> str:
    """A FROM and its WHERE. Snowflake refuses it once `since` is 7 days old."""
    arguments = [*_by_name("TASK_NAME", task.name), f"SCHEDULED_TIME_RANGE_START => {timestamp(since)}"]
    history = f"{information_schema(task.name)}.TASK_HISTORY({', '.join(arguments)}, RESULT_LIMIT => 10000)"
    return f"TABLE({history}) WHERE {_is_named('name', task.name)} AND state = 'SUCCEEDED'"


def current_runs(root: Task) -> str:
    """A FROM and its WHERE, for the graph's run that is executing and the one that is scheduled."""
    argument, name = ("GRAPH_NAME", root.graph_object) if root.graph_object else ("ROOT_TASK_NAME", root.name)
    graphs = f"{information_schema(name)}.CURRENT_TASK_GRAPHS({''.join(_by_name(argument, name))})"
    return f"TABLE({graphs}) WHERE {_is_named(argument.lower(), name)}"


def is_running(root: Task, condition: str = "") -> Query:
    return has_rows(f"{current_runs(root)} AND state = 'EXECUTING'{condition and ' AND '}{condition}")


def beside(name: Name, suffix: str) -> Name:
    return (*name[:-1], f"{name[-1]}_{suffix}")
