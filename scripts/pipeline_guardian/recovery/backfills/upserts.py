"""The backfill of a MERGE that keeps the latest row of each key: the task's own MERGE, on the rows that differ."""

from sqlglot import exp

from pipeline_guardian.model.objects import Object
from pipeline_guardian.recovery.backfills.loads import NoStatement
from pipeline_guardian.recovery.backfills.matching import (
    DUE,
    MISSING,
    Side,
    Sides,
    Write,
    not_yet_loaded,
    repeats_a_key,
    temporary_table,
)
from pipeline_guardian.recovery.backfills.merges import Merge
from pipeline_guardian.recovery.lookups import count_into, has_rows
from pipeline_guardian.recovery.operations import Note, Operation, Stop
from pipeline_guardian.sql.trees import column_names, output_name, sql_of

_UPDATES = "guardian_updates"


class Upsert:
    def __init__(self, merge: Merge, table: Object) -> None:
        if merge.revives_deleted_rows:
            raise NoStatement("The task's MERGE would insert the rows that mark a delete, so write it by hand.")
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
    ) -> Write:
        """`as_updates` reads the same rows, marked as updates. `unless_in` reads newer rows, whose keys are skipped."""
        merge, due = self._merge, f"{DUE} AS {self._merge.alias}"
        is_null = merge.never_matches(in_source=True)
        repeats = f"The source has several rows for one key of {self._table.id}, and the task's MERGE picks none."
        differing = self._differing(due, takes_every_null_key=takes_every_null_key)
        preparation: list[Operation] = [
            Note("The rows that the MERGE of the task would get, and those of them that the table lacks."),
            temporary_table(DUE, f"SELECT * FROM {sql_of(merge.using)}"),
            Stop("key_repeats", repeats_a_key(due, merge.source_keys, is_null), repeats),
            temporary_table(MISSING, differing),
            count_into("to_load", MISSING),
        ]
        rows = (
            f"(SELECT * FROM {MISSING} AS {merge.alias} WHERE {self._is_not_in(unless_in)})" if unless_in else MISSING
        )
        statements: list[Operation] = [merge.with_source(rows)]
        if as_updates:
            known = (
                f"(SELECT * FROM {sql_of(as_updates.using)} WHERE EXISTS (SELECT 1 FROM {merge.target} WHERE "
                f"{merge.on}))"
            )
            preparation.append(temporary_table(_UPDATES, self._differing(f"{known} AS {merge.alias}")))
            statements.append(merge.with_source(_UPDATES))
        if is_null != "FALSE" and merge.can_insert and not takes_every_null_key:
            left = (
                f"({differing}) AS {merge.alias} WHERE ({is_null}) AND "
                f"({merge.inserts_if(with_metadata=True) or 'TRUE'})"
            )
            message = f"{self._table.id} converts the rows that have a NULL key, so nothing shows which it has already."
            statements.append(Stop("key_is_null", has_rows(left), message))
        return Write(preparation, statements, overwrites=merge.can_update)

    def _is_not_in(self, later: Merge) -> str:
        keys = self._merge.source_keys
        named = ", ".join(f"{key} AS part_{number}" for number, key in enumerate(keys, 1))
        tests = (
            f"later.part_{number} {'IS NOT DISTINCT FROM' if key.matches_null else '='} {sql_of(key.in_source)}"
            for number, key in enumerate(self._merge.keys, 1)
        )
        return (
            f"NOT EXISTS (SELECT 1 FROM (SELECT {named} FROM {sql_of(later.using)}) AS later WHERE "
            f"{' AND '.join(tests)})"
        )

    def sides(self, *, unless_in: Merge | None = None) -> Sides:
        merge = self._merge
        tests = [merge.inserts_if(with_metadata=True), unless_in and self._is_not_in(unless_in)]
        tests += [] if merge.can_insert else [f"EXISTS (SELECT 1 FROM {merge.target} WHERE {merge.on})"]
        where = " AND ".join(f"({test})" for test in tests if test)
        source = sql_of(merge.using) + (f" WHERE {where}" if where else "")
        # The table may round a quotient.
        items = (item for select in merge.using.find_all(exp.Select) for item in select.selects)
        quotients = {output_name(item) for item in items if item.find(exp.Div, exp.Avg)}
        values = {
            column: value
            for column, value in self._values().items()
            if not value.find(exp.Div) and quotients.isdisjoint(column_names(value))
        }
        due, loaded = self._sides(source, values, hashed=False)
        is_the_newest = f" AND {self._is_not_in(unless_in)}" if unless_in else ""
        undeleted = f"{merge.target} JOIN {sql_of(merge.using)} ON {merge.on} WHERE ({merge.deletes_if}){is_the_newest}"
        return Sides([due], loaded, len(merge.keys), undeleted=[undeleted] if merge.deletes_if else [])
