"""The statements that an object runs: its own, and those of the procedures and SQL functions that it calls."""

from collections.abc import Iterator
from typing import NamedTuple

from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.impacts.states import Transition
from pipeline_guardian.model.changes import Domain
from pipeline_guardian.model.names import Name, NameIndex, qualify
from pipeline_guardian.model.objects import DynamicTable, Object, Pipe, Procedure, Task, View
from pipeline_guardian.model.statements import Statement, Verb
from pipeline_guardian.projects.catalog import Applied, key_of
from pipeline_guardian.projects.definitions import names_after
from pipeline_guardian.sql.ddl import query_in, read_command
from pipeline_guardian.sql.tokens import Tokens, tokenize


class Sql(NamedTuple):
    # Empty where only the tables that a hidden body was seen to use are known.
    text: str
    scope: Name
    reads: tuple[Name, ...]
    writes: tuple[Name, ...] = ()
    verb: Verb = Verb.OTHER
    # The procedure or the function that holds it.
    within: tuple[Domain, Name] | None = None
    # The statement of the change that brings it. None if it is deployed, and so compiles today.
    edit: Applied | None = None

    @property
    def is_deployed(self) -> bool:
        return self.edit is None


class ObjectSql:
    def __init__(self, transition: Transition) -> None:
        self._transition = transition
        self._after: dict[str, list[Sql]] = {}
        self._functions: NameIndex[Procedure] = NameIndex()
        functions = list(transition.catalog.all_functions())
        self.has_functions = any(each.body for each in functions)
        for each in functions:
            self._functions.add(each.name, each)

    def before(self, each: Object) -> list[Sql]:
        deployed = self._transition.deployed_under(key_of(each))
        return _statements(deployed, self._transition.before.pipeline) if deployed else []

    def after(self, each: Object) -> list[Sql]:
        if each.id not in self._after:
            own = _statements(each, self._transition.after.pipeline)
            statements = [*own, *self._of_functions(own)]
            edits = [self._transition.last_edit(*sql.within or key_of(each)) for sql in statements]
            deployed = {sql.text for sql in self.before(each)} if any(edits) else set()
            self._after[each.id] = [
                sql._replace(edit=None if sql.text in deployed else edit)
                for sql, edit in zip(statements, edits, strict=True)
            ]
        return self._after[each.id]

    def _of_functions(self, callers: list[Sql]) -> Iterator[Sql]:
        pending, followed = list(callers) if self.has_functions else [], set[Procedure]()
        for caller in pending:
            for name, count in calls_in(caller.text):
                for function in self._functions.matches(qualify(name, caller.scope)):
                    if function not in followed and count in (function.arguments or [count]):
                        followed.add(function)
                        statements = _of_a_function(function)
                        pending += statements
                        yield from statements


def models_in(text: str, scope: Name) -> list[Name]:
    """The table whose columns a CREATE TABLE ... LIKE takes. No rows flow from it, so the graph has no edge."""
    command = read_command(text, scope) if "LIKE" in text.upper() else None
    return list(names_after(command, "LIKE", scope)) if command and command.creates else []


def calls_in(text: str) -> Iterator[tuple[Name, int]]:
    """Each name before a bracket, and how many arguments that holds."""
    tokens = Tokens(tokenize(text))
    for index, token in enumerate(tokens.items):
        if token.parts and tokens.word(index + 1) == "(":
            yield token.parts, sum(map(bool, tokens.split(index + 2, tokens.after(index + 1) - 1, ",")))


def _of_a_function(function: Procedure) -> list[Sql]:
    """Its body is one expression or query, which may call others and read nothing."""
    if function.language != "SQL" or not function.code:
        return []
    reads = tuple(name for each in function.body or () for name in each.reads)
    is_a_query = function.code.lstrip().upper().startswith(("SELECT", "WITH"))
    text = function.code if is_a_query else f"SELECT {function.code}"
    return [Sql(text, function.name[:-1], reads, within=(Domain.FUNCTION, function.name))]


def _statements(each: Object, pipeline: Pipeline) -> list[Sql]:
    scope = each.name[:-1]
    if isinstance(each, View | DynamicTable):
        sources = tuple(one.name for one in pipeline.before(each, Object))
        return [Sql(query_in(each.definition or "")[0], scope, sources)]
    if isinstance(each, Pipe):
        return [Sql(each.copy.source, scope, (), each.copy.writes, Verb.LOAD)] if each.copy else []
    body = pipeline.bodies.get(each.id)
    statements = [
        Sql(
            one.source,
            _scope_of(one) or (step.within[-1][:-1] if step.within else scope),
            one.reads,
            one.writes,
            one.verb,
            (Domain.PROCEDURE, step.within[-1]) if step.within else None,
        )
        for step in (body.steps if body else ())
        if not (one := step.statement).in_handler
    ]
    if isinstance(each, Task) and each.accesses and not (body and body.visible):
        reads, writes = (tuple(one.name for one in each.accesses if one.writes is flag) for flag in (False, True))
        statements.append(Sql("", scope, reads, writes))
    return statements


def _scope_of(statement: Statement) -> Name | None:
    """The schema that its short names were completed with, since a USE may have changed it."""
    short = {token.parts for token in tokenize(statement.source) if 0 < len(token.parts) < 3}
    names = [name for name in (*statement.writes, *statement.reads) if len(name) == 3]
    return next((name[:2] for size in (1, 2) for name in names if name[-size:] in short), None)
