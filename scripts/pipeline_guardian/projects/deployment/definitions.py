"""Turns a CREATE or an ALTER into the object that it defines."""

from collections.abc import Callable
from typing import TypeVar

from pipeline_guardian.evidence.objects.pipes import with_definition
from pipeline_guardian.evidence.objects.task_graphs import with_graph_condition
from pipeline_guardian.model.changes import Domain
from pipeline_guardian.model.names import Name, parse_name, printed, qualify
from pipeline_guardian.model.objects import (
    Alert,
    DynamicTable,
    Kind,
    Object,
    Pipe,
    Procedure,
    Runner,
    Stream,
    Table,
    Task,
    View,
)
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.schedules import parse_schedule
from pipeline_guardian.model.times import parse_duration
from pipeline_guardian.sql.clauses import scan_condition, scan_query, scan_signature
from pipeline_guardian.sql.ddl.commands import Command
from pipeline_guardian.sql.procedures.languages import read_procedure
from pipeline_guardian.sql.scanner import scan
from pipeline_guardian.sql.statements.relations import name_at
from pipeline_guardian.sql.tokens import HOLE

R = TypeVar("R", bound=Runner)


def defined_object(domain: Domain, name: Name, command: Command) -> Object | None:
    """None for a kind that is no node."""
    return _BUILDERS[domain](name, command) if domain in _BUILDERS else None


def defined_procedure(name: Name, command: Command) -> Procedure:
    language = command.option("LANGUAGE")
    return read_procedure(name, signature_of(command), command.body, language.word if language else "SQL")


def signature_of(command: Command) -> str | None:
    return command.source(0, command.rest.after(0)).strip() if command.rest.word(0) == "(" else None


def argument_counts(command: Command) -> range | None:
    """How many arguments a call may pass, by the signature that the statement gives."""
    signature = signature_of(command)
    return scan_signature(signature) if signature else None


def under_a_graph(root: Task, graph: Name, command: Command) -> Task:
    """A TASK GRAPH's schedule and WHEN become its root's."""
    of_graph = _with_task_clauses(Task(id="", name=graph), command)
    root = replace(root, scheduled=True, schedule=of_graph.schedule) if of_graph.scheduled else root
    root = with_graph_condition(root, of_graph.condition) if of_graph.condition else root
    return replace(root, graph_object=graph)


def names_after(command: Command, word: str, scope: Name) -> tuple[Name, ...]:
    return tuple(qualify(name, scope) for name in command.names_after(word) if name)


def _task(name: Name, command: Command) -> Task:
    return _with_task_clauses(Task(id=printed(name), name=name, scheduled=False, conditional=False), command)


def _with_task_clauses(task: Task, command: Command) -> Task:
    scope, when = task.name[:-1], command.rest.find(0, "WHEN")
    if command.rest.word(0) == "UNSET":
        task = replace(task, scheduled=False, schedule=None) if command.option("SCHEDULE") else task
        return replace(task, finalized_root=None) if command.option("FINALIZE") else task
    if schedule := command.option("SCHEDULE"):
        task = replace(task, scheduled=True, schedule=parse_schedule(schedule.text))
    if when is not None and when < (command.body_at or len(command.rest)) and command.rest.word(0) != "REMOVE":
        condition = scan_condition(command.source(when + 1, command.body_at), scope)
        task = replace(task, conditional=True, condition=condition)
    if (command.rest.word(0), command.rest.word(1)) == ("REMOVE", "WHEN"):
        task = replace(task, conditional=False, condition=None)
    if body := command.body:
        task = replace(task, body=scan(body, scope))
    named, kept = set(names_after(command, "AFTER", scope)), set(task.predecessors)
    predecessors = kept - named if command.rest.word(0) == "REMOVE" else kept | named
    root = next(iter(names_after(command, "FINALIZE", scope)), task.finalized_root)
    return _with_warehouse(replace(task, predecessors=tuple(sorted(predecessors)), finalized_root=root), command)


def _with_warehouse(runner: R, command: Command) -> R:
    warehouse = command.option("WAREHOUSE")
    name = warehouse and (warehouse.parts or parse_name(warehouse.text))
    return replace(runner, warehouse=name[-1] if name and HOLE not in name[-1] else None) if warehouse else runner


def _stream(name: Name, command: Command) -> Stream:
    rest, on, scope = command.rest, command.rest.find(0, "ON") or 0, name[:-1]
    kind = rest.skip(on + 1, "DYNAMIC", "EXTERNAL", "EVENT")
    source = name_at(rest, kind + 1, lambda _: HOLE)[0] if rest.word(on) == "ON" else None
    if source and len(source) == 1 and "." in source[0]:  # GET_DDL puts one pair of quotes round the whole name
        source = tuple(source[0].split(".", 2))
    at = rest.find(0, "AT", "BEFORE")
    at_a_stream = parse_name(rest[at + 4].text) if at is not None and rest.word(at + 2) == "STREAM" else None
    offset_from = at_a_stream or next(iter(command.names_after("CLONE")), None)
    return Stream(
        id=printed(name),
        name=name,
        source=source and qualify(source, scope),
        source_kind={"VIEW": Kind.VIEW, "DYNAMIC": Kind.DYNAMIC_TABLE}.get(rest.word(on + 1)),
        source_type=" ".join(map(rest.word, range(on + 1, kind + 1))) if source else None,
        mode=next((mode for mode in ("APPEND_ONLY", "INSERT_ONLY") if command.is_on(mode)), None),
        on_stage=rest.word(kind) == "STAGE",
        offset_from=offset_from and qualify(offset_from, scope),
    )


def _dynamic_table(name: Name, command: Command) -> DynamicTable:
    mode = command.option("REFRESH_MODE")
    inputs = scan_query(command.body or "", name[:-1])
    table = DynamicTable(
        id=printed(name),
        name=name,
        query_inputs=inputs,
        configured_mode=mode and mode.text.upper(),
        definition=command.whole,
    )
    return _with_lag(_with_warehouse(table, command), command)


def _with_lag(table: DynamicTable, command: Command) -> DynamicTable:
    lag, scheduler = command.option("TARGET_LAG", "LAG"), command.option("SCHEDULER")
    if lag:
        table = replace(table, downstream=lag.text.upper() == "DOWNSTREAM", target_lag=parse_duration(lag.text))
    return replace(table, scheduler_disabled=scheduler.text.upper() == "DISABLE") if scheduler else table


def _pipe(name: Name, command: Command) -> Pipe:
    channel = "declared" if command.is_on("AUTO_INGEST") else None
    integrations = tuple(("INTEGRATION", named[-1]) for named in command.names_after("INTEGRATION") if named)
    pipe = Pipe(id=printed(name), name=name, channel=channel, integrations=integrations)
    return with_definition(pipe, command.body or "", None)


def _alert(name: Name, command: Command) -> Alert:
    rest, scope = command.rest, name[:-1]
    condition, action = rest.find(0, "IF"), rest.find(0, "THEN")
    if condition is None or action is None:
        return Alert(id=printed(name), name=name)
    # IF (EXISTS (query))
    query = command.source(condition + 4, rest.after(condition + 3) - 1)
    alert = Alert(
        id=printed(name), name=name, condition=scan(query, scope), action=scan(command.source(action + 1), scope)
    )
    return _with_warehouse(alert, command)


def _with_alert_clauses(alert: Alert, command: Command) -> Alert:
    rest, scope = command.rest, alert.name[:-1]
    if (rest.word(0), rest.word(1)) == ("MODIFY", "CONDITION"):
        return replace(alert, condition=scan(command.source(4, rest.after(3) - 1), scope))
    if (rest.word(0), rest.word(1)) == ("MODIFY", "ACTION"):
        return replace(alert, action=scan(command.source(2), scope))
    return _with_warehouse(alert, command)


def _view(name: Name, command: Command) -> View:
    inputs = scan_query(command.body or "", name[:-1])
    return View(id=printed(name), name=name, query_inputs=inputs, definition=command.whole)


def _table(name: Name, command: Command) -> Table:
    return Table(id=printed(name), name=name, change_tracking=command.is_on("CHANGE_TRACKING") or None)


def altered(subject: Object, command: Command) -> Object:
    if isinstance(subject, Task):
        return _with_task_clauses(subject, command)
    if isinstance(subject, Alert):
        return _with_alert_clauses(subject, command)
    return _with_lag(_with_warehouse(subject, command), command) if isinstance(subject, DynamicTable) else subject


_BUILDERS: dict[Domain, Callable[[Name, Command], Object]] = {
    Domain.TASK: _task,
    Domain.STREAM: _stream,
    Domain.DYNAMIC_TABLE: _dynamic_table,
    Domain.PIPE: _pipe,
    Domain.VIEW: _view,
    Domain.ALERT: _alert,
    Domain.TABLE: _table,
}
