"""The backfill of an INSERT: the task's own statement fills a temporary table, which shows what is missing."""

from collections.abc import Callable, Iterator, Sequence

from sqlglot import exp

from pipeline_guardian.model.names import quoted
from pipeline_guardian.model.objects import Object
from pipeline_guardian.recovery.backfills.loads import CannotBackfill, may_be_rounded
from pipeline_guardian.recovery.backfills.matching import (
    DUE,
    MISSING,
    GuardedWrite,
    Side,
    Sides,
    any_is_null,
    not_yet_loaded,
    repeats_a_key,
    temporary_table,
)
from pipeline_guardian.recovery.lookups import count_into, has_rows
from pipeline_guardian.recovery.operations import Note, Operation, Stop
from pipeline_guardian.sql.quoting import identifier
from pipeline_guardian.sql.trees.nodes import (
    clocks_in,
    column_names,
    folded,
    function_name,
    is_the_time_of_the_load,
    is_volatile,
    names_filled_by,
    sql_of,
)

_AGAIN = "guardian_due_again"


def ask_for_the_key(table: Object) -> str:
    return f"In the settings, give {table.id} a key that comes from the source, and analyze again."


class Append:
    def __init__(self, tree: exp.Insert, table: Object, key: Sequence[str]) -> None:
        if not isinstance(tree.expression, exp.Query):
            raise CannotBackfill("The task inserts values that it reads elsewhere, so write it by hand.")
        self._table, self._name, self._query = table, identifier(table.name), tree.expression
        listed = [folded(column) for column in tree.this.expressions] if isinstance(tree.this, exp.Schema) else []
        self._columns = list(map(quoted, listed))
        self._column_list = f" ({', '.join(self._columns)})" if self._columns else ""
        volatile, inexact = self._filled_by(is_volatile), self._filled_by(may_be_rounded)
        # A column such as the time of the load differs on every run, and tells no row from another.
        self._stable = [column for column in self._columns if volatile is not None and column not in volatile]
        # The table may round a quotient, so only a temporary table like it can be compared on one.
        self._exact = [column for column in self._stable if column not in (inexact or ())]
        self._has_a_whole_row = bool(self._stable) or volatile == []
        self.key = list(map(quoted, key)) if not listed or set(key) <= set(listed) else []
        # A key that each run makes anew, such as a UUID or today's date, matches no row that is already there.
        may_hold_a_date = volatile is None and not all(map(is_the_time_of_the_load, self._clocks_in_its_rows()))
        if may_hold_a_date or not set(self.key).isdisjoint(volatile or ()):
            self.key = []
        self._may_vary = volatile is None or any(map(function_name, self._query.walk()))

    def _clocks_in_its_rows(self) -> Iterator[exp.Expr]:
        selects = (select for select in self._query.find_all(exp.Select) if select.args.get("from_"))
        return (clock for select in selects for output in select.selects for clock in clocks_in(output))

    def _filled_by(self, test: Callable[[exp.Expr], bool]) -> list[str] | None:
        """The columns that such an expression fills. None if one fills a column that cannot be named."""
        is_used = any(test(output) for select in self._query.find_all(exp.Select) for output in select.selects)
        aliases, outer = names_filled_by(self._query, test), self._query.selects
        if is_used and (len(outer) != len(self._columns) or any(output.is_star for output in outer)):
            return None
        pairs = zip(self._columns, outer, strict=False)
        return [column for column, output in pairs if test(output) or not aliases.isdisjoint(column_names(output))]

    def carries(self, row_time: exp.Expr) -> bool:
        """Its rows hold the time that the task filters on, so rows of different runs cannot be equal."""
        outer, wanted = self._query.selects, column_names(row_time)
        if all(any(output.is_star for output in select.selects) for select in self._query.find_all(exp.Select)):
            return self._has_a_whole_row
        plain = {name for output in outer if isinstance(output.unalias(), exp.Column) for name in column_names(output)}
        return self._has_a_whole_row and wanted <= plain

    def _identity(self, columns: Sequence[str]) -> list[str]:
        whole = f"HASH({', '.join(columns) or '*'})"
        if not self.key:
            if not self._has_a_whole_row:
                why = "Its rows hold a value that differs on every run, such as the time of the load."
                raise CannotBackfill(f"{why} {ask_for_the_key(self._table)}")
            return [whole]
        return [*self.key, *([f"IFF({any_is_null(self.key)}, {whole}, 0)"] if self._has_a_whole_row else [])]

    def write(self, *, apart_from: str | None = None, trusts_only_its_key: bool = False) -> GuardedWrite:
        """With `trusts_only_its_key`, something else must keep a row that has no key from being loaded twice."""
        preparation = self._filling(DUE, "The rows that the task would insert, and those of them that the table lacks.")
        if self.key:
            message = f"The source has several rows for one key of {self._table.id}. Correct the key in the settings."
            preparation.append(Stop("key_repeats", repeats_a_key(DUE, self.key, any_is_null(self.key)), message))
        if self.key and not self._has_a_whole_row and not trusts_only_its_key:
            message = f"Some rows for {self._table.id} have a NULL key, and nothing else tells them apart."
            preparation.append(Stop("key_is_null", has_rows(f"{DUE} WHERE {any_is_null(self.key)}"), message))
        if self._may_vary and (self.key or not trusts_only_its_key):
            preparation += self._checking_that_it_repeats()
        missing = f"SELECT * FROM {DUE}"
        if self.key or not trusts_only_its_key:
            always = any_is_null(self.key) if trusts_only_its_key else None
            missing = not_yet_loaded(*self._due_and_loaded(), always=always, apart_from=apart_from)
        preparation += temporary_table(MISSING, missing), count_into("to_load", MISSING)
        insert = f"INSERT INTO {self._name}{self._column_list} SELECT {', '.join(self._columns) or '*'} FROM {MISSING}"
        return GuardedWrite(preparation, [insert], overwrites=False)

    def _filling(self, temporary: str, note: str) -> list[Operation]:
        create = f"CREATE OR REPLACE TEMPORARY TABLE {temporary} LIKE {self._name}"
        return [Note(note), create, f"INSERT INTO {temporary}{self._column_list} {sql_of(self._query)}"]

    def _checking_that_it_repeats(self) -> list[Operation]:
        due, again = (Side(name, self._identity(self._stable)) for name in (DUE, _AGAIN))
        message = (
            f"The task gives other values each time that it runs, so nothing shows which rows {self._table.id} has."
            f" {ask_for_the_key(self._table)}"
        )
        filling = self._filling(_AGAIN, "Work the rows out again, since a function may give another value each time.")
        return [*filling, Stop("rows_vary", has_rows(f"({not_yet_loaded(due, again)})"), message)]

    def _due_and_loaded(self) -> tuple[Side, Side]:
        identity = self._identity(self._stable)
        return Side(DUE, identity), Side(self._name, identity)

    def rows_not_in_the_source(self) -> str:
        due, loaded = self._due_and_loaded()
        return f"({not_yet_loaded(loaded, due)})"

    def rows_not_in_the_table(self) -> str | None:
        """By all their values, whatever their key. None if they cannot be told."""
        whole = [f"HASH({', '.join(self._stable) or '*'})"]
        return f"({not_yet_loaded(Side(DUE, whole), Side(self._name, whole))})" if self._has_a_whole_row else None

    def sides(self, *, apart_from: str | None = None, may_repeat: bool = False) -> Sides:
        query = sql_of(self._query)
        due = f"({query}) AS due ({', '.join(self._columns)})"
        if not self._columns:
            due = f"(SELECT * FROM {self._name} WHERE FALSE UNION ALL ({query}))"
        identity = self._exact if self._exact and not self.key else self._identity(self._exact or self._stable)
        unique_parts = len(self.key) if self.key else None if may_repeat or apart_from else 0
        return Sides([Side(due, identity)], Side(self._name, identity), unique_parts, apart_from)
