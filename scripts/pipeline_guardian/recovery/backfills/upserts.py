"""The backfill of a MERGE that keeps the latest row of each key: the task's own MERGE, on the rows that differ."""

from collections.abc import Iterator

from sqlglot import exp

from pipeline_guardian.model.objects import Object
from pipeline_guardian.model.wording import listed
from pipeline_guardian.recovery.backfills.loads import CannotBackfill, may_be_rounded
from pipeline_guardian.recovery.backfills.matching import (
    DUE,
    MISSING,
    GuardedWrite,
    Side,
    Sides,
    not_yet_loaded,
    repeats_a_key,
    temporary_table,
)
from pipeline_guardian.recovery.backfills.merges import Merge
from pipeline_guardian.recovery.lookups import count_into, has_rows
from pipeline_guardian.recovery.operations import Note, Operation, Stop
from pipeline_guardian.sql.trees.nodes import column_names, names_filled_by, sql_of

_UPDATES = "guardian_updates"


class Upsert:
    def __init__(self, merge: Merge, table: Object) -> None:
        if merge.revives_deleted_rows:
            raise CannotBackfill(
                "The task's MERGE deletes rows in a way that is not safe to repeat, so write it by hand."
            )
        if not merge.has_a_steady_key:
            raise CannotBackfill("The key of the task's MERGE depends on when it runs, so write it by hand.")
        self._merge, self._table = merge, table

    def _values(self) -> dict[str, exp.Expr]:
        """Those that show whether a row has been loaded."""
        merge = self._merge
        inserted = {column: value for column, value in merge.inserted.items() if merge.is_repeatable(value)}
        return merge.copied if merge.can_update else inserted

    def _sides(self, source: str, values: dict[str, exp.Expr], *, hashed: bool) -> tuple[Side, Side]:
        merge = self._merge

        def identity(keys: list[str], others: list[str], *, in_source: bool) -> list[str]:
            if others and not merge.can_update:  # the first row of a key stays, whatever comes later
                return [*keys, f"IFF({merge.never_matches(in_source=in_source)}, HASH({', '.join(others)}), 0)"]
            return [*keys, f"HASH({', '.join(others)})"] if others and hashed else [*keys, *others]

        return (
            Side(source, identity(merge.source_keys, list(map(sql_of, values.values())), in_source=True)),
            Side(merge.target, identity(merge.target_keys, list(map(merge.own, values)), in_source=False)),
        )

    def _differing(self, source: str, *, takes_every_null_key: bool = False) -> str:
        """A row that the table already has is left alone, so that streams on the table do not see it again."""
        merge, is_null = self._merge, self._merge.never_matches(in_source=True)
        always = [is_null] if takes_every_null_key else []
        always += [] if merge.copies_all_it_updates else [f"NOT ({is_null})"]
        always += [f"NOT ({inserts})"] if (inserts := merge.inserts_if(with_metadata=False)) else []
        return not_yet_loaded(*self._sides(source, self._values(), hashed=True), always=" OR ".join(always) or None)

    def write(
        self, *, as_updates: Merge | None = None, unless_in: Merge | None = None, takes_every_null_key: bool = False
    ) -> GuardedWrite:
        """`as_updates` reads the same rows, marked as updates. `unless_in` reads newer rows, whose keys are skipped."""
        merge, due = self._merge, f"{DUE} AS {self._merge.alias}"
        is_null, unless_in = merge.never_matches(in_source=True), None if merge.keeps_only_extremes else unless_in
        repeats = f"The source has several rows for one key of {self._table.id}, and the task's MERGE picks none."
        differing = self._differing(due, takes_every_null_key=takes_every_null_key)
        preparation: list[Operation] = [
            Note("The rows that the MERGE of the task would get, and those of them that the table lacks."),
            temporary_table(DUE, f"SELECT * FROM {sql_of(merge.using)}"),
            Stop("key_repeats", repeats_a_key(due, merge.source_keys, is_null), repeats),
            temporary_table(MISSING, differing),
            count_into("to_load", MISSING),
        ]
        if unless_in and (overtaken := self._overtaken(due, unless_in)):
            columns = listed(list(merge.depends_on_the_order))
            message = (
                f"Later runs wrote some of the missed keys of {self._table.id}, and {columns} depends on the order of"
                " the runs. Backfill it by hand."
            )
            preparation.append(Stop("order_matters", has_rows(overtaken), message))
        rows = (
            f"(SELECT * FROM {MISSING} AS {merge.alias} WHERE {self._is_not_in(unless_in)})" if unless_in else MISSING
        )
        statements: list[Operation] = [merge.with_source(rows)]
        if as_updates:
            is_there = f"EXISTS (SELECT 1 FROM {merge.target} WHERE {merge.on})"
            existing = f"(SELECT * FROM {sql_of(as_updates.using)} WHERE {is_there}) AS {merge.alias}"
            preparation.append(temporary_table(_UPDATES, self._differing(existing)))
            statements.append(merge.with_source(_UPDATES))
        if is_null != "FALSE" and merge.can_insert and not takes_every_null_key:
            is_inserted = merge.inserts_if(with_metadata=True) or "TRUE"
            left = f"({differing}) AS {merge.alias} WHERE ({is_null}) AND ({is_inserted})"
            message = f"{self._table.id} converts the rows that have a NULL key, so nothing shows which it has already."
            statements.append(Stop("key_is_null", has_rows(left), message))
        return GuardedWrite(preparation, statements, overwrites=merge.can_update)

    def _matched(self, source: str, *tests: str | None) -> str:
        where = " AND ".join(f"({test})" for test in tests if test)
        return f"{self._merge.target} JOIN {source} ON {self._merge.on} WHERE {where}"

    def _would_change(self, values: dict[str, exp.Expr]) -> str:
        return " OR ".join(
            f"{self._merge.own(column)} IS DISTINCT FROM ({sql_of(value)})" for column, value in values.items()
        )

    def _overtaken(self, source: str, later: Merge) -> str | None:
        """The rows that a later run wrote, and that might be different had the missed run come first."""
        differs = self._would_change(self._merge.depends_on_the_order)
        key = f"HASH({', '.join(self._merge.source_keys)})"
        was_written = f"{key} IN (SELECT {key} FROM {sql_of(later.using)})"
        return self._matched(source, differs, was_written) if differs else None

    def rows_that_it_would_overwrite_or_leave(self) -> str:
        """Once its preparation has run."""
        merge = self._merge
        overwritten = f"SELECT 1 FROM {self._matched(f'{MISSING} AS {merge.alias}', 'TRUE')}"
        left = f"SELECT 1 FROM {merge.target} WHERE NOT EXISTS (SELECT 1 FROM {DUE} AS {merge.alias} WHERE {merge.on})"
        return f"({overwritten} UNION ALL {left} AND NOT ({merge.never_matches(in_source=False)}))"

    def _is_not_in(self, later: Merge) -> str:
        keys = list(enumerate(self._merge.keys, 1))
        named = ", ".join(f"{sql_of(key.in_source)} AS part_{number}" for number, key in keys)
        same = " AND ".join(key.equating(f"later.part_{number}", sql_of(key.in_source)) for number, key in keys)
        return f"NOT EXISTS (SELECT 1 FROM (SELECT {named} FROM {sql_of(later.using)}) AS later WHERE {same})"

    def sides(self, *, unless_in: Merge | None = None) -> Sides:
        merge = self._merge
        tests = [merge.inserts_if(with_metadata=True), unless_in and self._is_not_in(unless_in)]
        tests += [] if merge.can_insert else [f"EXISTS (SELECT 1 FROM {merge.target} WHERE {merge.on})"]
        where = " AND ".join(f"({test})" for test in tests if test)
        source = sql_of(merge.using) + (f" WHERE {where}" if where else "")
        inexact = names_filled_by(merge.using, may_be_rounded)
        values = {
            column: value
            for column, value in self._values().items()
            if not may_be_rounded(value) and inexact.isdisjoint(column_names(value))
        }
        due, loaded = self._sides(source, values, hashed=False)
        return Sides([due], loaded, len(merge.keys), wrong=list(self._wrong_rows(unless_in)))

    def _wrong_rows(self, later: Merge | None) -> Iterator[str]:
        """Those that have every value that is compared, and that the MERGE would still change."""
        merge, using = self._merge, sql_of(self._merge.using)
        if merge.deletes_if:
            yield self._matched(using, merge.deletes_if, self._is_not_in(later) if later else None)
        if merge.keeps_only_extremes:
            yield self._matched(using, self._would_change(merge.extremes))
        elif later and (overtaken := self._overtaken(using, later)):
            yield overtaken
