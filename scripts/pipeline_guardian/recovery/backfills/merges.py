"""Reads what a MERGE does: its key, the values that it copies or adds up, and whether it passes deletes on."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

from sqlglot import exp

from pipeline_guardian.model.names import quoted
from pipeline_guardian.recovery.backfills.loads import CannotBackfill
from pipeline_guardian.recovery.backfills.matching import any_is_null
from pipeline_guardian.sql.trees.nodes import (
    alias_of,
    column_name,
    column_names,
    is_volatile,
    joined_by,
    names_filled_by,
    qualifier,
    sql_of,
)

ACTION, IS_UPDATE, ROW_ID = "METADATA$ACTION", "METADATA$ISUPDATE", "METADATA$ROW_ID"

# A value that these pick from the old one and the new is the same however often it is applied.
_CHOOSES = (exp.Coalesce, exp.Greatest, exp.Least, exp.If, exp.Case, exp.Paren, exp.Connector, exp.Not)


class Key(NamedTuple):
    in_target: exp.Expr
    in_source: exp.Expr
    matches_null: bool

    def equating(self, left: str, right: str) -> str:
        return f"{left} {'IS NOT DISTINCT FROM' if self.matches_null else '='} {right}"


class Merge:
    def __init__(self, tree: exp.Merge) -> None:
        self.tree, self.using = tree, tree.args["using"]
        self.target, self.alias = sql_of(tree.this), quoted(alias_of(self.using))
        self._metadata = {ACTION, IS_UPDATE, ROW_ID, *names_filled_by(self.using, _reads_metadata)}
        whens = tree.args["whens"].expressions
        self._inserts = [when for when in whens if not when.args["matched"]]
        self._matches = [when for when in whens if when.args["matched"]]
        self.on_a_delete = next(filter(self._takes_deleted_rows, self._matches), None)
        assigned = (assignments(when) for when in self._matches if when is not self.on_a_delete)
        self._updates = list(filter(None, assigned))
        updates = (when for when in self._matches if isinstance(when.args["then"], exp.Update))
        self.by_name = not all(map(assignments, updates))
        self.inserted = assignments(self._inserts[0]) if self._inserts else {}
        conditions = [node for node in joined_by(tree.args.get("on"), exp.And) if not self._is_metadata(node)]
        self.keys = [key for node in conditions if (key := self._key_in(node))]
        if not conditions or len(self.keys) < len(conditions) or not alias_of(self.using):
            raise CannotBackfill("The task's MERGE matches on more than a key, so write it by hand.")

    def _is_metadata(self, node: exp.Expr) -> bool:
        return bool(column_names(node)) and column_names(node) <= self._metadata

    def _is_of_the_target(self, column: exp.Column) -> bool:
        """A bare name that both sides had would be refused as ambiguous."""
        if qualifier(column):
            return qualifier(column) == alias_of(self.tree.this)
        return any(column_name(column) in assigned for assigned in (*self._updates, self.inserted))

    def _reads_the_target(self, node: exp.Expr) -> bool:
        return any(map(self._is_of_the_target, node.find_all(exp.Column)))

    def reads_the_source(self, node: exp.Expr) -> bool:
        return not all(map(self._is_of_the_target, node.find_all(exp.Column)))

    def _key_in(self, node: exp.Expr) -> Key | None:
        sides = (node.this, node.expression) if isinstance(node, exp.EQ | exp.NullSafeEQ | exp.EqualNull) else ()
        for own, other in zip(sides, reversed(sides), strict=True):
            is_own = self._reads_the_target(own) and not self.reads_the_source(own)
            if is_own and self.reads_the_source(other) and not self._reads_the_target(other):
                return Key(own, other, not isinstance(node, exp.EQ))
        return None

    def _takes_deleted_rows(self, when: exp.Expr) -> bool:
        """It tests the stream's own mark, and no column of the user's, such as a change log's."""
        condition = when.args.get("condition")
        is_on_the_mark = condition is not None and self._is_metadata(condition)
        return is_on_the_mark and any(_tests_for("DELETE", node) for node in joined_by(condition, exp.And))

    @property
    def _gets_deletes(self) -> bool:
        return not leaves_deletes_out(self.using.find_all(exp.Where), self._is_metadata)

    @property
    def passes_deletes_on(self) -> bool:
        return self.on_a_delete is not None and self._gets_deletes

    @property
    def acts_on_deletes(self) -> bool:
        """In any way, such as by a flag that it works out from the stream's mark."""
        marks = {ACTION, *names_filled_by(self.using, lambda output: ACTION in column_names(output))}
        conditions = (when.args.get("condition") for when in self._matches if marks & column_names(when))
        return self._gets_deletes and not all(leaves_deletes_out([test], self._is_metadata) for test in conditions)

    @property
    def can_insert(self) -> bool:
        return bool(self._inserts)

    @property
    def can_update(self) -> bool:
        return any(when is not self.on_a_delete for when in self._matches)

    @property
    def revives_deleted_rows(self) -> bool:
        """It would insert a row that marks a delete, if that row's key were gone already."""
        return self.deletes_if is not None and self.can_insert and self.inserts_if(with_metadata=False) is None

    @property
    def deletes_if(self) -> str | None:
        """Of a matched row. The first clause that holds is the one that applies."""
        tests: list[str] = []
        passed_over: list[str] = []
        for when in self._matches:
            holds = sql_of(when.args.get("condition") or exp.true()).strip()
            if when is not self.on_a_delete and not isinstance(when.args["then"], exp.Update):
                tests.append(" AND ".join([*passed_over, f"({holds})"]))
            passed_over.append(f"NOT COALESCE({holds}, FALSE)")
        return " OR ".join(tests) or None

    def inserts_if(self, *, with_metadata: bool) -> str | None:
        """None if it takes every row."""
        clauses = (joined_by(when.args.get("condition"), exp.And) for when in self._inserts)
        tests = [
            [f"({sql_of(node)})" for node in nodes if with_metadata or not self._is_metadata(node)] for nodes in clauses
        ]
        return " OR ".join(map(" AND ".join, tests)) if tests and all(tests) else None

    def own(self, column: str) -> str:
        return f"{quoted(alias_of(self.tree.this))}.{quoted(column)}"

    @property
    def source_keys(self) -> list[str]:
        return [sql_of(key.in_source) for key in self.keys]

    @property
    def target_keys(self) -> list[str]:
        return [sql_of(key.in_target) for key in self.keys]

    def never_matches(self, *, in_source: bool) -> str:
        """True of a row with a NULL key, which the MERGE inserts each time that it sees it."""
        sides = (key.in_source if in_source else key.in_target for key in self.keys if not key.matches_null)
        return any_is_null(list(map(sql_of, sides)))

    @property
    def on(self) -> str:
        return " AND ".join(key.equating(sql_of(key.in_target), sql_of(key.in_source)) for key in self.keys)

    @cached_property
    def updated(self) -> list[tuple[str, exp.Expr]]:
        return [pair for assigned in self._updates for pair in assigned.items()]

    @cached_property
    def copied(self) -> dict[str, exp.Expr]:
        """The columns that hold the same value of the source's after any update or insert."""
        from_the_source = [assigned for assigned in self._updates if any(map(self.reads_the_source, assigned.values()))]
        clauses = [*from_the_source, *filter(None, [self.inserted])]
        return {
            column: value
            for column, value in (from_the_source[0].items() if from_the_source else ())
            if self.is_repeatable(value)
            and not self._reads_the_target(value)
            and all(clause.get(column) == value for clause in clauses)
        }

    def is_repeatable(self, value: exp.Expr) -> bool:
        """It comes from the source's own columns, and gives the same each time."""
        changing = names_filled_by(self.using, is_volatile) | self._metadata
        return bool(column_names(value)) and not is_volatile(value) and changing.isdisjoint(column_names(value))

    @property
    def copies_all_it_updates(self) -> bool:
        taken = (column for column, value in self.updated if self.reads_the_source(value) and self.is_repeatable(value))
        return not self.by_name and all(column in self.copied for column in taken)

    @property
    def has_a_steady_key(self) -> bool:
        return all(self.is_repeatable(key.in_source) for key in self.keys)

    @cached_property
    def extremes(self) -> dict[str, exp.Expr]:
        """The columns that keep the greatest or the least of their old value and the new."""
        picks = ((column, value) for column, value in self.updated if isinstance(value, exp.Greatest | exp.Least))
        return {column: value for column, value in picks if self._reads_the_target(value) and self.is_repeatable(value)}

    @property
    def depends_on_the_order(self) -> dict[str, exp.Expr]:
        """The inserted values that a later row of the same key does not simply overwrite."""
        keys = {name for key in self.keys for name in column_names(key.in_target)}
        return {
            column: value
            for column, value in self.inserted.items()
            if column not in keys and column not in self.copied and self.is_repeatable(value) and not self.by_name
        }

    @property
    def keeps_only_extremes(self) -> bool:
        """So the order of its runs cannot matter."""
        is_plain = len(self._matches) == 1 and not self._matches[0].args.get("condition") and not self.copied
        return is_plain and bool(self.extremes) and self.depends_on_the_order.keys() <= self.extremes.keys()

    @property
    def accumulates(self) -> bool:
        """Some column changes again each time that the same row is applied."""
        return any(self._feeds_back(column, value) for column, value in self.updated)

    def _feeds_back(self, column: str, value: exp.Expr) -> bool:
        """As in `n = t.n + 1`, or `previous = t.status` beside a new status."""
        if isinstance(value, exp.Column):
            return self._is_of_the_target(value) and column_name(value) in dict(self.updated).keys() - {column}
        if isinstance(value, exp.Predicate) or not self._reads_the_target(value):
            return False
        parts = value.iter_expressions()
        return not isinstance(value, _CHOOSES) or any(self._feeds_back(column, part) for part in parts)

    def sums(self) -> dict[str, exp.Expr] | None:
        """What it adds to each column, if the order of its batches cannot matter. Otherwise None."""
        if len(self._matches) != 1 or len(self._inserts) != 1 or self.using.find(exp.Window, exp.Limit):
            return None
        condition = self._matches[0].args.get("condition")
        if condition and condition != self._inserts[0].args.get("condition"):
            return None
        added = {
            column: self._added_to(column, value)
            for column, value in self.updated
            if column_names(value) and not isinstance(value, exp.Greatest | exp.Least)
        }
        sums = {
            column: value for column, value in added.items() if value is not None and value == self.inserted.get(column)
        }
        return sums if len(sums) == len(added) else None

    def _added_to(self, column: str, value: exp.Expr) -> exp.Expr | None:
        def is_the_old_value(node: exp.Expr) -> bool:
            node = node.this if isinstance(node, exp.Coalesce) else node
            return isinstance(node, exp.Column) and self._is_of_the_target(node) and column_name(node) == column

        sides = (value.this, value.expression) if isinstance(value, exp.Add) else ()
        pairs = zip(sides, reversed(sides), strict=True)
        return next((new for old, new in pairs if is_the_old_value(old) and not self._reads_the_target(new)), None)

    def with_source(self, rows: str) -> str:
        tree = self.tree.copy()
        tree.set("using", exp.Var(this=f"{rows} AS {self.alias}"))
        return sql_of(tree)


def _reads_metadata(node: exp.Expr) -> bool:
    return any(name.startswith("METADATA$") for name in column_names(node))


def assignments(when: exp.Expr) -> dict[str, exp.Expr]:
    """Empty for a DELETE, and where the columns are not named."""
    action = when.args["then"]
    if isinstance(action, exp.Update):
        return {column_name(pair.this): pair.expression for pair in action.expressions if isinstance(pair, exp.EQ)}
    if isinstance(action, exp.Insert) and isinstance(action.this, exp.Tuple):
        return dict(zip(map(column_name, action.this.expressions), action.expression.expressions, strict=False))
    return {}


def leaves_deletes_out(conditions: Iterable[exp.Expr | None], is_on_the_mark: Callable[[exp.Expr], bool]) -> bool:
    """One of them lets only a stream's inserts pass."""
    tests = (node for condition in conditions for node in joined_by(condition, exp.And))
    return any(is_on_the_mark(node) and _tests_for("INSERT", node) for node in tests)


def _tests_for(action: str, node: exp.Expr) -> bool:
    texts = [text.name.upper() for text in node.find_all(exp.Literal) if text.name.upper() in ("INSERT", "DELETE")]
    return len(texts) == 1 and isinstance(node, exp.EQ | exp.NEQ) and (texts[0] == action) == isinstance(node, exp.EQ)
