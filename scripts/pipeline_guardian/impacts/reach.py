"""Which objects a change can reach, and what each of them uses."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pipeline_guardian.graph.links import EdgeRole
from pipeline_guardian.graph.uses import containers_of, direct_uses, domain_of, functions_in, uses_behind
from pipeline_guardian.impacts.object_sql import ObjectSql, Sql, models_in
from pipeline_guardian.impacts.transition import Transition
from pipeline_guardian.model.changes import Change, Domain
from pipeline_guardian.model.names import Name, qualify
from pipeline_guardian.model.objects import DynamicTable, Kind, Object, Pipe, Runner, Table, Task, View
from pipeline_guardian.model.statements import IS_DDL, Verb
from pipeline_guardian.model.uses import Relation, Use
from pipeline_guardian.projects.deployment.catalog import key_of
from pipeline_guardian.sql.tokens import Tokens, tokenize


class Route(NamedTuple):
    # Its own definition, or a procedure that it calls, names what it uses.
    is_direct: bool
    function: Name | None = None


class Uses:
    """Only the kinds of use that these changes could bear on are looked for."""

    def __init__(self, transition: Transition, changes: Sequence[Change], sql: ObjectSql) -> None:
        self._transition, self._pipeline, self._sql = transition, transition.after.pipeline, sql
        self._changes, self._domains = changes, {change.domain.namespace for change in changes}

    def within_reach(self) -> Iterator[Object]:
        """Upstream first. The graph holds every use of a table or a task, except in a function or a LIKE."""
        pipeline, gone = self._pipeline, self._transition.catalog.gone
        is_in_the_graph = self._domains <= {Domain.TABLE, Domain.TASK, Domain.PIPE} and not self._sql.has_functions
        reached = self._reached() if is_in_the_graph else pipeline.rank
        objects = (pipeline[node] for node in pipeline.rank if node in reached)
        return (obj for obj in objects if not (isinstance(obj, Table) or obj.replica or key_of(obj) in gone))

    def _reached(self) -> set[str]:
        pipeline = self._pipeline
        kinds = {Domain.TABLE: None, Domain.TASK: Kind.TASK, Domain.PIPE: Kind.PIPE}
        nodes = (pipeline.registry.find(change.name, kinds[change.domain.namespace]) for change in self._changes)
        changed = [pipeline[node] for node in nodes if node]
        neighbours = (node for obj in changed for node in (*pipeline.graph.pred[obj.id], *pipeline.graph.succ[obj.id]))
        starts = (*changed, *filter(self._models_of, pipeline.all(Task)))
        return {*pipeline.spread(((obj, None) for obj in starts), self._passes_columns_to), *neighbours}

    def _models_of(self, subject: Object) -> list[Name]:
        statements = self._transition.statements_of(subject)
        if not any(statement.verb in IS_DDL and "LIKE" in statement.source.upper() for statement in statements):
            return []
        ddl = (sql for sql in self._sql.after(subject) if sql.verb in IS_DDL)
        return [name for sql in ddl for name in models_in(sql.text, sql.scope)]

    def _passes_columns_to(self, subject: Object) -> list[Object]:
        """A task does, only to the tables that it creates."""
        if not isinstance(subject, Task | Pipe):
            return self._pipeline.after(subject, Object, ~EdgeRole.NOTHING)
        statements = self._transition.statements_of(subject)
        created = (name for statement in statements if statement.verb in IS_DDL for name in statement.writes)
        return list(filter(None, map(self._pipeline.find, created)))

    def of(self, subject: Object) -> dict[Use, Route]:
        direct = list(self._direct(subject))
        if not self._domains.isdisjoint((Domain.SCHEMA, Domain.DATABASE, Domain.ACCOUNT, Domain.ROLE)):
            direct += containers_of(direct[:])
        behind = [*uses_behind(direct, self._pipeline), *self._integrations(subject, direct)]
        return {
            **dict.fromkeys(behind, Route(is_direct=False)),
            **dict(self._in_functions(subject)),
            **dict.fromkeys(direct, Route(is_direct=True)),
        }

    def _direct(self, subject: Object) -> Iterator[Use]:
        with_functions = Domain.FUNCTION in self._domains
        yield Use(Relation.ITSELF, domain_of(subject.kind), subject.name)
        yield from direct_uses(subject, self._pipeline, with_functions=with_functions)
        yield from (Use(Relation.READS, Domain.TABLE, name) for name in self._models_of(subject))
        if with_functions and isinstance(subject, View | DynamicTable):
            yield from functions_in(subject.definition or "", subject.name[:-1])
        if isinstance(subject, Runner) and subject.warehouse:
            yield Use(Relation.RUNS_ON, Domain.WAREHOUSE, (subject.warehouse,))
        for statement in self._transition.statements_of(subject):
            if statement.verb is Verb.EXECUTE_TASK and statement.subject and not statement.in_handler:
                yield Use(Relation.CALLS, Domain.TASK, statement.subject)
        if Domain.SEQUENCE in self._domains:
            names = (name for sql in self._sql.after(subject) for name in _sequences_in(sql))
            yield from (Use(Relation.CALLS, Domain.SEQUENCE, name) for name in names)

    def _integrations(self, subject: Object, direct: list[Use]) -> Iterator[Use]:
        """A pipe goes on loading without its error integration."""
        of_stages = self._transition.catalog.stage_integrations
        names = [of_stages[use.name] for use in direct if use.domain is Domain.STAGE and use.name in of_stages]
        if isinstance(subject, Pipe):
            names += (name for option, name in subject.integrations if option == "INTEGRATION")
        return (Use(Relation.LOADS_WITH, Domain.INTEGRATION, (name,)) for name in names)

    def _in_functions(self, subject: Object) -> Iterator[tuple[Use, Route]]:
        for sql in self._sql.after(subject) if self._sql.has_functions else ():
            if sql.function:
                reads = [Use(Relation.READS, Domain.TABLE, name) for name in sql.reads]
                yield from ((use, Route(is_direct=False)) for use in uses_behind(reads, self._pipeline))
                route = Route(is_direct=False, function=sql.function)
                yield from ((use, route) for use in (*reads, *functions_in(sql.text, sql.scope)))


def _sequences_in(sql: Sql) -> Iterator[Name]:
    tokens = Tokens(tokenize(sql.text) if "NEXTVAL" in sql.text.upper() else [])
    for index, token in enumerate(tokens.items):
        if len(token.parts) > 1 and token.parts[-1] == "NEXTVAL":
            yield qualify(token.parts[:-1], sql.scope)
        elif token.word == "GETNEXTVAL" and tokens[index + 2].parts:
            yield qualify(tokens[index + 2].parts, sql.scope)
