"""The statements that name a column that is gone, or leave out one that must be filled."""

import re
from collections.abc import Iterator

from pipeline_guardian.impacts.built_tables import VisibleTables
from pipeline_guardian.impacts.new_sql import mistakes_in_new_sql
from pipeline_guardian.impacts.object_sql import ObjectSql, Sql
from pipeline_guardian.impacts.readings import NAMES_NO_COLUMNS, ColumnsOf, blanked_words, is_complete, reading_of
from pipeline_guardian.impacts.rebuilds import gives_a_default
from pipeline_guardian.impacts.relations import Relations
from pipeline_guardian.impacts.states import Contact, Forecast, Transition, breaks
from pipeline_guardian.impacts.widths import wrong_width
from pipeline_guardian.model.changes import Action, Domain
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.names import Name, may_be_the_same
from pipeline_guardian.model.objects import Object
from pipeline_guardian.model.statements import Verb
from pipeline_guardian.sql.columns import Certainty, Reading
from pipeline_guardian.sql.literals import is_blanked
from pipeline_guardian.sql.tokens import tokenize

_HOLDS_ROWS = ("CURSOR", "FOR", "RESULTSET", ":=")


class ColumnUses:
    def __init__(self, transition: Transition, sql: ObjectSql) -> None:
        self._transition, self._sql, self.relations = transition, sql, Relations(transition, sql)
        self._is_masked = transition.before.evidence.is_masked

    def do_not_fit(self, each: Object) -> Forecast | None:
        """The surest thing that is wrong with any of its statements."""
        found = [
            one
            for sql, visible in self._statements(each)
            if any(map(visible.has_changed, (*sql.reads, *sql.writes)))
            for one in self._faults(each, sql, visible)
        ]
        found += mistakes_in_new_sql(each, self._sql, self.relations, self._transition)
        return max(found, key=lambda one: one.signal.severity, default=None)

    def value_is_required(self, contact: Contact) -> Forecast | None:
        each, applied = contact.subject, contact.applied
        column, table = applied.change.column, applied.change.name
        changes = self._transition.changes_to(Domain.TABLE, table)
        later = (one for one in changes if one.statement is not applied.statement and one.number > applied.number)
        later = (one for one in later if one.change.action is not Action.RETYPE_COLUMN)
        if column is None or any(one.change.column == column or one.statement.command.creates for one in later):
            return None
        # An old column may have a default that the evidence does not show.
        is_certain = applied.statement.command.creates or any(
            one.change.action is Action.ADD_COLUMN and one.change.column == column and not gives_a_default(one)
            for one in changes
        )
        for sql, visible in self._statements(each):
            writes_it = contact.use.name in sql.writes and contact.use.name not in visible.built
            reading = self._read(sql, visible.after) if writes_it else None
            if reading and reading.column_list and column not in reading.column_list:
                follows = self._transition.what_follows(each, is_certain=is_certain)
                said = f"{self._transition.does(applied)}, which {each.id} leaves out when it inserts. {follows}"
                form = f"Give the column a DEFAULT, or change {each.id} to fill it in the same deployment."
                return breaks(applied, Cause.CONSTRAINT, said, form, is_certain=is_certain)
        return None

    def reads_the_column(self, each: Object, table: Name, column: str) -> bool:
        readings = (self._read(sql, visible.after) for sql, visible in self._statements(each))
        return any(
            one and ((table, column) in one.named or any(column in result for result in one.results))
            for one in readings
        )

    def reshaped_by(self, each: Object) -> list[Name]:
        """The lasting tables that it creates as it runs, and will create with other columns."""
        built = self.relations.sights(each)[-1].built
        return [name for name, table in built.items() if not table.is_temporary and table.before != table.after]

    def _statements(self, each: Object) -> list[tuple[Sql, VisibleTables]]:
        pairs = zip(self._sql.after(each), self.relations.sights(each), strict=False)
        return [(sql, visible) for sql, visible in pairs if sql.verb not in NAMES_NO_COLUMNS]

    def _read(self, sql: Sql, columns_of: ColumnsOf) -> Reading | None:
        return reading_of(sql, columns_of, is_masked=self._is_masked)

    def _faults(self, each: Object, sql: Sql, visible: VisibleTables) -> Iterator[Forecast]:
        reading = self._read(sql, visible.with_the_lost)
        for table, column in self._may_be_used(each, sql, visible, reading):
            yield from self._lost_column(each, sql, visible, table, column, is_certain=False)
        if reading is None:
            return
        for (table, column), certainty in reading.named.items():
            has, had = visible.after(table), visible.before(table)
            is_missing = column not in has and is_complete(has) and visible.is_redefined(table)
            was_missing = is_complete(had) and column not in had
            if column in visible.lost(table) or (is_missing and not was_missing and not column.startswith("METADATA$")):
                is_certain = certainty >= (Certainty.IF_IT_COMPILED if sql.is_deployed else Certainty.CERTAIN)
                yield from self._lost_column(each, sql, visible, table, column, is_certain=is_certain)
        yield from wrong_width(each, sql, visible, reading.inserts_into, self._transition)

    def _may_be_used(
        self, each: Object, sql: Sql, visible: VisibleTables, reading: Reading | None
    ) -> Iterator[tuple[Name, str]]:
        """The lost columns that it spells where nothing could resolve them, or that it hands to code by a *."""
        tokens = tokenize(sql.text) if reading is None or sql.verb is Verb.SELECT else []
        words = {part for token in tokens for part in token.parts}
        hidden = blanked_words(sql, is_masked=self._is_masked)
        hands_rows_over = sql.verb is Verb.SELECT and any(token.word == "*" for token in tokens)
        for table in (*sql.reads, *sql.writes):
            for column in sorted(visible.lost(table)):
                if reading is None and (column in words or len(column) in map(len, hidden)):
                    yield table, column
                elif not sql.text:
                    code = self._code_of(each)
                    yield from [(table, column)] if not code or _spells(code, column) else ()
                elif hands_rows_over and (reading is None or any(column in result for result in reading.results)):
                    # The assignments in a task's own block are not kept, so any of them may hold the name.
                    is_in_a_block = any(token.word in _HOLDS_ROWS for token in tokens)
                    may_fetch_it = _spells(self._code_around(sql), column) if sql.within else is_in_a_block
                    yield from [(table, column)] if may_fetch_it else ()

    def _code_around(self, sql: Sql) -> str:
        overloads = self._transition.catalog.procedures.get(sql.within[1], []) if sql.within else []
        return "\n".join(one.code or "" for one in overloads)

    def _code_of(self, each: Object) -> str:
        body = self._transition.after.pipeline.bodies.get(each.id)
        procedures = (
            one for name in (body.calls if body else ()) for one in self._transition.catalog.procedures.get(name, ())
        )
        return "\n".join(one.code or "" for one in procedures if one.language == "PYTHON")

    def _lost_column(
        self, each: Object, sql: Sql, visible: VisibleTables, table: Name, column: str, *, is_certain: bool
    ) -> Iterator[Forecast]:
        transition = self._transition
        if (applied := visible.change_behind(table, column)) is None:
            return
        change, shown, does = applied.change, transition.after.mention(column), transition.does(applied)
        name = transition.name(Domain.TABLE, table)
        through = "" if may_be_the_same(change.name, table) else f" through {name}"
        form = (
            f"Change {each.id} to do without {shown} first, or in the same deployment, and drop the column after that."
        )
        if change.domain.namespace is not Domain.TABLE:
            does, through = f"{does}, so that {name} is created without the column {shown}", ""
            form = f"Keep {shown} in {name}, or change {each.id} to do without it in the same deployment."
        elif change.action is Action.RENAME_COLUMN:
            form = (
                f"Change {each.id} to the new name in the same deployment,"
                f" or add the new column beside {shown} and drop the old one later."
            )
        elif not change.column:
            does += f" without the column {shown}"
        if sql.within and sql.within[0] is Domain.FUNCTION:
            through += f" in the function {transition.after.mention(sql.within[1])}"
        verb = "write" if table in sql.writes and table not in sql.reads else "read"
        said = f"{does}, which {each.id} {f'{verb}s' if is_certain else f'may {verb}'}{through}."
        follows = transition.what_follows(each, is_certain=is_certain)
        yield breaks(applied, Cause.SCHEMA_CHANGE, f"{said} {follows}", form, is_certain=is_certain)


def _spells(code: str, column: str) -> bool:
    """Where a receipt has blanked a word, only its length is left."""
    words = re.findall(r"[\w$]+", code)
    return any(word.upper() == column.upper() or (is_blanked(word) and len(word) == len(column)) for word in words)
