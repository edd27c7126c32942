"""Which objects a change can reach, and what each of them uses."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pipeline_guardian.graph.links import Role
from pipeline_guardian.graph.uses import containers_of, direct_uses, domain_of, functions_in, uses_behind
from pipeline_guardian.impacts.object_sql import ObjectSql, Sql, models_in
from pipeline_guardian.impacts.states import Transition
from pipeline_guardian.model.changes import Change, Domain
from pipeline_guardian.model.names import Name, qualify
from pipeline_guardian.model.objects import DynamicTable, Kind, Object, Pipe, Runner, Table, Task, View
from pipeline_guardian.model.statements import IS_DDL, Verb
from pipeline_guardian.model.uses import Relation, Use
from pipeline_guardian.projects.catalog import key_of
from pipeline_guardian.sql.tokens import Tokens, tokenize


class Way(NamedTuple):
    # Its own definition, or a procedure that it calls, names what it uses.
    is_direct: bool
    function: Name | None = None


class Uses:
    """Only the kinds of use that these changes could bear on are looked for."""

    def __init__(self, transition: Transition, changes: Sequence[Change], sql: ObjectSql) -> None:
        self._transition, self._pipeline, self._sql = transition, transition.after.pipeline, sql
        self._changes, self._domains = changes, {each.domain.namespace for each in changes}

    def within_reach(self) -> Iterator[Object]:
        """Upstream first. The graph holds every use of a table or a task, except in a function or a LIKE."""
        pipeline, gone = self._pipeline, self._transition.catalog.gone
        is_in_the_graph = self._domains <= {Domain.TABLE, Domain.TASK, Domain.PIPE} and not self._sql.has_functions
        reached = self._reached() if is_in_the_graph else pipeline.rank
        objects = (pipeline[node] for node in pipeline.rank if node in reached)
        return (each for each in objects if not (isinstance(each, Table) or each.replica or key_of(each) in gone))

    def _reached(self) -> set[str]:
        pipeline = self._pipeline
        kinds = {Domain.TABLE: None, Domain.TASK: Kind.TASK, Domain.PIPE: Kind.PIPE}
        nodes = (pipeline.registry.find(each.name, kinds[each.domain.namespace]) for each in self._changes)
        changed = [pipeline[node] for node in nodes if node]
        neighbours = (
            node for each in changed for node in (*pipeline.graph.pred[each.id], *pipeline.graph.succ[each.id])
        )
        starts = (*changed, *filter(self._models_of, pipeline.all(Task)))
        return {*pipeline.spread(((each, None) for each in starts), self._passes_columns_to), *neighbours}

    def _models_of(self, each: Object) -> list[Name]:
        body = self._pipeline.bodies.get(each.id)
        if not any(one.verb in IS_DDL and "LIKE" in one.source.upper() for one in (body.statements if body else ())):
            return []
        return [name for sql in self._sql.after(each) if sql.verb in IS_DDL for name in models_in(sql.text, sql.scope)]

    def _passes_columns_to(self, each: Object) -> list[Object]:
        """A task does, only to the tables that it creates."""
        following = self._pipeline.after(each, Object, ~Role.NOTHING)
        if not isinstance(each, Task | Pipe):
            return following
        body = self._pipeline.bodies.get(each.id)
        created = (name for one in (body.statements if body else ()) if one.verb in IS_DDL for name in one.writes)
        return list(filter(None, map(self._pipeline.find, created)))

    def of(self, each: Object) -> dict[Use, Way]:
        direct = list(self._direct(each))
        if not self._domains.isdisjoint((Domain.SCHEMA, Domain.DATABASE, Domain.ACCOUNT, Domain.ROLE)):
            direct += containers_of(direct[:])
        behind = [*uses_behind(direct, self._pipeline), *self._integrations(each, direct)]
        return {
            **dict.fromkeys(behind, Way(is_direct=False)),
            **dict(self._in_functions(each)),
            **dict.fromkeys(direct, Way(is_direct=True)),
        }

    def _direct(self, each: Object) -> Iterator[Use]:
        with_functions, body = Domain.FUNCTION in self._domains, self._pipeline.bodies.get(each.id)
        yield Use(Relation.ITSELF, domain_of(each.kind), each.name)
        yield from direct_uses(each, self._pipeline, with_functions=with_functions)
        yield from (Use(Relation.READS, Domain.TABLE, name) for name in self._models_of(each))
        if with_functions and isinstance(each, View | DynamicTable):
            yield from functions_in(each.definition or "", each.name[:-1])
        if isinstance(each, Runner) and each.warehouse:
            yield Use(Relation.RUNS_ON, Domain.WAREHOUSE, (each.warehouse,))
        for one in body.statements if body else ():
            if one.verb is Verb.EXECUTE_TASK and one.subject and not one.in_handler:
                yield Use(Relation.CALLS, Domain.TASK, one.subject)
        if Domain.SEQUENCE in self._domains:
            names = (name for sql in self._sql.after(each) for name in _sequences_in(sql))
            yield from (Use(Relation.CALLS, Domain.SEQUENCE, name) for name in names)

    def _integrations(self, each: Object, direct: list[Use]) -> Iterator[Use]:
        """A pipe goes on loading without its error integration."""
        of_stages = self._transition.catalog.stage_integrations
        names = [of_stages[use.name] for use in direct if use.domain is Domain.STAGE and use.name in of_stages]
        names += (
            [name for option, name in each.integrations if option == "INTEGRATION"] if isinstance(each, Pipe) else []
        )
        return (Use(Relation.LOADS_WITH, Domain.INTEGRATION, (name,)) for name in names)

    def _in_functions(self, each: Object) -> Iterator[tuple[Use, Way]]:
        for sql in self._sql.after(each) if self._sql.has_functions else ():
            if sql.within and sql.within[0] is Domain.FUNCTION:
                reads = [Use(Relation.READS, Domain.TABLE, name) for name in sql.reads]
                yield from ((use, Way(is_direct=False)) for use in uses_behind(reads, self._pipeline))
                way = Way(is_direct=False, function=sql.within[1])
                yield from ((use, way) for use in (*reads, *functions_in(sql.text, sql.scope)))


def _sequences_in(sql: Sql) -> Iterator[Name]:
    tokens = Tokens(tokenize(sql.text) if "NEXTVAL" in sql.text.upper() else [])
    for index, token in enumerate(tokens.items):
        if len(token.parts) > 1 and token.parts[-1] == "NEXTVAL":
            yield qualify(token.parts[:-1], sql.scope)
        elif token.word == "GETNEXTVAL" and tokens[index + 2].parts:
            yield qualify(tokens[index + 2].parts, sql.scope)
