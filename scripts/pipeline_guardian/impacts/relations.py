"""The columns of each table, view, stream and dynamic table, before a change and after it."""

from collections.abc import Callable

from pipeline_guardian.graph.links import Role
from pipeline_guardian.impacts.built_tables import Built, VisibleTables, sights_of
from pipeline_guardian.impacts.object_sql import ObjectSql
from pipeline_guardian.impacts.readings import columns_of_a_query, is_complete
from pipeline_guardian.impacts.states import Transition
from pipeline_guardian.model.changes import Action, Domain
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import DynamicTable, Object, Pipe, Stream, Table, Task, View
from pipeline_guardian.model.statements import IS_DDL
from pipeline_guardian.projects.catalog import Applied
from pipeline_guardian.projects.shapes import Shape
from pipeline_guardian.sql.columns import Columns, is_the_rest, the_rest_of
from pipeline_guardian.sql.ddl import query_in

_OF_A_STREAM = frozenset(["METADATA$ACTION", "METADATA$ISUPDATE", "METADATA$ROW_ID"])
_DEEPEST = 40
_REDEFINES = (Action.CREATE, Action.REPLACE, Action.REDEFINE, Action.SWAP)


class Relations:
    def __init__(self, transition: Transition, sql: ObjectSql) -> None:
        self._transition, self._catalog, self._sql = transition, transition.catalog, sql
        self._sights: dict[str, list[VisibleTables]] = {}
        self._known: dict[tuple[str, Name], Columns] = {}
        self._depth = 0
        self._removed = {
            self._catalog.began_as.get((Domain.TABLE, name), name): shape.removed
            for name, shape in self._catalog.shapes.items()
            if shape.removed
        }

    def before(self, name: Name) -> Columns:
        return self._remembered("before", name, self._before)

    def after(self, name: Name) -> Columns:
        return self._remembered("after", name, self._after)

    def lost(self, name: Name) -> Columns:
        return self._remembered("lost", name, self._lost)

    def sights(self, each: Object) -> list[VisibleTables]:
        """One for each of its statements, and one for the end of its run."""
        if each.id not in self._sights:
            # This stands while they are worked out, for a task that reads a table which it also creates.
            self._sights[each.id] = [VisibleTables(self)]
            self._sights[each.id] = sights_of(self._sql.after(each), self._sql.before(each), self)
        return self._sights[each.id]

    def _rebuilt(self, name: Name) -> tuple[Built, VisibleTables] | None:
        """A table that a task creates anew at every run, and what that task sees at its end."""
        pipeline = self._transition.after.pipeline
        table = pipeline.find(name)
        for task in pipeline.before(table, Task, Role.DATA | Role.CLEANS) if isinstance(table, Table) else ():
            body = pipeline.bodies.get(task.id)
            creates = body and any(one.verb in IS_DDL and name in one.writes for one in body.statements)
            if creates and self._transition.will_run(task):
                visible = self.sights(task)[-1]
                if name in visible.built and not visible.built[name].is_temporary:
                    return visible.built[name], visible
        return None

    def is_redefined(self, name: Name) -> bool:
        """It, or the source of this stream. Its new definition gives its columns, whatever they were."""
        each = self._transition.after.pipeline.find(name)
        name = each.source if isinstance(each, Stream) and each.source else each.name if each else name
        if (rebuilt := self._rebuilt(name)) and rebuilt[0].edit:
            return True
        return any(
            one.change.action in _REDEFINES and not one.change.other
            for one in self._transition.changes_to(Domain.TABLE, name)
        )

    def change_behind(self, name: Name, column: str | None) -> Applied | None:
        """The latest change to this column, or with None to any. It may lie in a table that the column comes from."""
        pipeline = self._transition.after.pipeline
        start = pipeline.find(name)
        above = pipeline.spread(
            [(start, None)] if start else [],
            lambda each: pipeline.before(each, Object) if not isinstance(each, Table | Task | Pipe) else (),
        )
        changes = [
            one
            for each in [name, *(pipeline[node].name for node in above)]
            for one in reversed(self._transition.changes_to(Domain.TABLE, each))
        ]
        of_columns = (Action.DROP_COLUMN, Action.RENAME_COLUMN) if column else (Action.ADD_COLUMN, Action.DROP_COLUMN)
        fitting = (
            one
            for one in changes
            if (one.change.action in of_columns and column in (None, one.change.column))
            or (one.change.action in _REDEFINES and one.change.domain is not Domain.STREAM)
        )
        rebuilt = ((pipeline[node].name, self._rebuilt(pipeline[node].name)) for node in above)
        in_a_task = (found[1].change_behind(table, column) for table, found in rebuilt if found)
        return next(fitting, None) or next(filter(None, in_a_task), None)

    def _remembered(self, what: str, name: Name, find: Callable[[Name], Columns]) -> Columns:
        node = self._transition.after.pipeline.find(name) or self._transition.before.pipeline.find(name)
        key = what, node.name if node else name
        if key not in self._known:
            # This stands while it is worked out, which ends a cycle.
            self._known[key] = frozenset() if what == "lost" else frozenset([the_rest_of(key[1])])
            self._depth += 1
            self._known[key] = find(key[1]) if self._depth <= _DEEPEST else self._known[key]
            self._depth -= 1
        return self._known[key]

    def _before(self, name: Name) -> Columns:
        each = self._transition.before.pipeline.find(name)
        listed = self._transition.before.evidence.activity.columns.get(name)
        if listed is None and isinstance(each, Stream | View | DynamicTable):
            listed = _from_its_definition(each, self.before)
        elif rebuilt := self._rebuilt(name):
            listed = rebuilt[0].before | (listed or frozenset())
        return (listed or frozenset([the_rest_of(name)])) | self._removed.get(name, frozenset())

    def _after(self, name: Name) -> Columns:
        rebuilt = self._rebuilt(name)
        if rebuilt is None:
            return self._as_the_change_leaves_it(name)
        table = rebuilt[0]
        return table.after if table.before != table.after or table.edit else self.before(name)

    def _as_the_change_leaves_it(self, name: Name) -> Columns:
        each = self._transition.after.pipeline.find(name)
        began_as = self._catalog.began_as.get((Domain.TABLE, name), name)
        shape = self._catalog.shapes.get(name, Shape())
        if isinstance(each, Stream):
            return _from_its_definition(each, self.after)
        if isinstance(each, View | DynamicTable):
            if self.is_redefined(name):
                return _from_its_definition(each, self.after) - shape.removed | shape.added
            # A view keeps the columns that it was created with. A dynamic table's * follows its source.
            was, now = (
                (_from_its_definition(each, of) for of in (self.before, self.after))
                if isinstance(each, DynamicTable)
                else (frozenset(), frozenset())
            )
            return (self.before(began_as) - (was - now) | (now - was)) - shape.removed | shape.added
        if shape.complete:
            return shape.names
        began_with = self._of_its_query(name, shape.query) if shape.query else frozenset([the_rest_of(began_as)])
        return (began_with - shape.removed) | shape.names

    def _of_its_query(self, name: Name, query: str) -> Columns:
        """CREATE TABLE ... AS sees each source as the statements above it left that."""
        made_at = self._transition.made_at((Domain.TABLE, name))

        def columns_of(source: Name) -> Columns:
            changes = self._transition.changes_to(Domain.TABLE, source)
            is_done = source != name and all(one.number < made_at for one in changes)
            return self.after(source) if is_done else self.before(source)

        return columns_of_a_query(query, name, columns_of)

    def _lost(self, name: Name) -> Columns:
        gone = frozenset(each for each in self.before(name) - self.after(name) if not is_the_rest(each))
        pipeline = self._transition.after.pipeline
        each = pipeline.find(name)
        if not gone or is_complete(self.after(name)) or each is None:
            return gone
        if rebuilt := self._rebuilt(name):
            return gone & rebuilt[0].lost
        sources = pipeline.before(each, Object) if not isinstance(each, Table) else []
        return gone & self._catalog.shapes.get(name, Shape()).removed.union(*(self.lost(one.name) for one in sources))


def _from_its_definition(each: Stream | View | DynamicTable, columns_of: Callable[[Name], Columns]) -> Columns:
    if isinstance(each, Stream):
        return (columns_of(each.source) if each.source else frozenset([the_rest_of(each.name)])) | _OF_A_STREAM
    query, listed = query_in(each.definition or "")
    return frozenset(listed) if listed else columns_of_a_query(query, each.name, columns_of)
