"""The columns of the tables that a task creates as it runs, as each of its statements sees them."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct, field

from pipeline_guardian.impacts.object_sql import Sql
from pipeline_guardian.impacts.readings import ColumnsOf, columns_of_a_query, is_complete
from pipeline_guardian.model.changes import Domain
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.statements import IS_DDL
from pipeline_guardian.projects.catalog import Applied
from pipeline_guardian.projects.definitions import names_after
from pipeline_guardian.sql.columns import Columns, is_the_rest, the_rest_of
from pipeline_guardian.sql.commands import Command
from pipeline_guardian.sql.ddl import read_command

if TYPE_CHECKING:
    from pipeline_guardian.impacts.relations import Relations


class Built(NamedTuple):
    before: Columns
    after: Columns
    lost: Columns
    sources: tuple[Name, ...]
    # What the statement that creates it sees.
    visible: "VisibleTables"
    edit: Applied | None
    is_temporary: bool


class VisibleTables(Struct, frozen=True):
    """A table that an earlier statement created hides any other of its name."""

    relations: "Relations"
    built: Mapping[Name, Built] = field(default_factory=dict)

    def before(self, name: Name) -> Columns:
        return self.built[name].before if name in self.built else self.relations.before(name)

    def after(self, name: Name) -> Columns:
        return self.built[name].after if name in self.built else self.relations.after(name)

    def lost(self, name: Name) -> Columns:
        return self.built[name].lost if name in self.built else self.relations.lost(name)

    def with_the_lost(self, name: Name) -> Columns:
        """So that a name that no longer resolves still shows where it pointed."""
        return self.after(name) | self.lost(name)

    def has_changed(self, name: Name) -> bool:
        return self.before(name) != self.after(name)

    def is_redefined(self, name: Name) -> bool:
        return self.built[name].edit is not None if name in self.built else self.relations.is_redefined(name)

    def change_behind(self, name: Name, column: str | None) -> Applied | None:
        if name not in self.built:
            return self.relations.change_behind(name, column)
        table = self.built[name]
        for source in table.sources:
            passed_it_on = column in table.visible.lost(source) if column else table.visible.has_changed(source)
            if passed_it_on:
                return table.visible.change_behind(source, column) or table.edit
        return table.edit


def sights_of(statements: list[Sql], deployed: list[Sql], relations: "Relations") -> list[VisibleTables]:
    """One before each statement, and one after the last."""
    has_edits = any(each.edit for each in statements)
    today = sights_of(deployed, [], relations)[-1].built if has_edits and deployed else {}
    sights = [VisibleTables(relations)]
    for sql in statements:
        visible = sights[-1]
        built = dict(_tables_of(sql, visible, today))
        sights.append(replace(visible, built={**visible.built, **built}) if built else visible)
    return sights


def _tables_of(sql: Sql, visible: VisibleTables, today: Mapping[Name, Built]) -> Iterator[tuple[Name, Built]]:
    command = read_command(sql.text, sql.scope) if sql.verb in IS_DDL else None
    if command is None or command.domain not in (Domain.TABLE, Domain.VIEW) or command.name is None:
        return
    name = command.name
    if command.creates and (command.is_temporary or not command.says("EXISTS")):
        yield name, _created(sql, command, visible, today.get(name))
    elif command.verb == "ALTER" and any(each.column or each.other for each in command.changes):
        # It reshapes a table as it runs, so no list of that table's columns is whole.
        for each in (name, *(one.other for one in command.changes if one.other and not one.column)):
            rest = frozenset([the_rest_of(each)])
            before, after = visible.before(each) | rest, visible.after(each) | rest
            yield each, Built(before, after, visible.lost(each), (each,), visible, None, is_temporary=True)


def _created(sql: Sql, command: Command, visible: VisibleTables, today: Built | None) -> Built:
    name = command.name or ()
    models = (*names_after(command, "LIKE", sql.scope), *names_after(command, "CLONE", sql.scope))

    def columns(columns_of: ColumnsOf) -> Columns:
        if command.column_names:
            return frozenset(command.column_names)
        if models:
            return columns_of(models[0])
        return columns_of_a_query(command.body or "", name, columns_of, sql.scope)

    after, sources = columns(visible.after), models or sql.reads
    if sql.is_deployed:
        before = columns(visible.before) if any(map(visible.has_changed, sources)) else after
    else:
        before = today.before if today else after
    gone = frozenset(each for each in before - after if not is_the_rest(each))
    lost = gone if is_complete(after) else gone & frozenset[str]().union(*map(visible.lost, sources))
    return Built(before, after, lost, sources, visible, sql.edit, command.is_temporary)
