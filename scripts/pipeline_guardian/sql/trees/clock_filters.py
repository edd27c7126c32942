"""Finds the conditions by which a statement takes only recent rows, and how far back they reach."""

import math
import re
from collections.abc import Collection
from typing import NamedTuple

from sqlglot import exp

from pipeline_guardian.model.clock_filters import ClockFilter, Filters, Limit
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.statements import Statement
from pipeline_guardian.sql.masking.rewriting import Rewrite
from pipeline_guardian.sql.trees.clock_limits import UNKNOWN, limit_of, unit_of, whole_number
from pipeline_guardian.sql.trees.nodes import (
    aggregates,
    clocks_in,
    column_name,
    column_names,
    function_name,
    is_the_time_of_the_load,
    output_name,
    tables_in,
    tree_within,
)
from pipeline_guardian.sql.trees.row_conditions import RowCondition, row_conditions, table_of

# A column of this kind that is compared with today says whether a row is still valid, and not when it came.
_AN_EXPIRY = r"(?:^|_)(?:END|ENDS|TO|UNTIL|THRU|DUE)(?:_|$)|EXPIR"
_OPERATORS: dict[type[exp.Expr], str] = {exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">=", exp.EQ: "="}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "="}
_NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


class Bound(NamedTuple):
    """One condition that sets a lower or an upper limit on the clock."""

    condition: RowCondition
    is_lower: bool
    limit: Limit
    table: Name | None
    # The row's time, and what it is compared with. None where the condition is no plain comparison of the two.
    row: exp.Expr | None = None
    edge: exp.Expr | None = None


def filters_of(statement: Statement, *, is_masked: bool) -> Filters:
    """Of a statement that sqlglot cannot parse, nothing is known."""
    text = Rewrite(statement, lambda hidden: f"${hidden.kind}_0", is_masked=is_masked).text()
    tree = tree_within(text)
    return FilterReader(tree, statement.writes).filters if tree else Filters(by_something_hidden=True)


class FilterReader:
    """It first spells the tree's filters one way, with the same meaning: one comparison for each limit."""

    def __init__(self, tree: exp.Expr, targets: Collection[Name]) -> None:
        self.bounds: list[Bound] = []
        self.filters = Filters()
        _inline_the_cutoffs(tree, targets)
        for condition in row_conditions(tree, targets):
            _split_into_limits(condition.node)
        conditions = row_conditions(tree, targets)
        for condition in conditions:
            self._read(condition)
        for changes in tree.find_all(exp.Changes):
            self._read_changes(changes)
        filtering = {id(clock) for condition in conditions for clock in clocks_in(condition.node)}
        filtering |= {id(clock) for bound in self.bounds for clock in clocks_in(bound.condition.node)}
        # The clocks that it reads for another purpose, such as a column of the rows that it writes.
        self.stamps = [clock for clock in clocks_in(tree) if id(clock) not in filtering and not _is_a_cutoff(clock)]
        self.filters.stamps_its_rows = any(isinstance(clock.parent_select, exp.Select) for clock in self.stamps)
        if tree.find(exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between):
            self.filters.by_something_hidden |= any(map(_is_shifted, self.stamps))
        uppers = {id(bound.condition.scope): bound.limit for bound in reversed(self.bounds) if not bound.is_lower}
        for bound in self.bounds:
            if bound.is_lower:
                upper, is_dated = uppers.get(id(bound.condition.scope)), _dates_its_totals(tree, bound, self.stamps)
                self.filters.clocks.append(ClockFilter(bound.limit, upper, bound.table, is_dated))
        self.filters.clocks.sort(key=lambda clock: -math.inf if clock.lower.back is None else clock.lower.back)

    def _read(self, condition: RowCondition) -> None:
        node, filters = condition.node, self.filters
        if any(text.name.upper().startswith("LAST_SUCCESSFUL_TASK_GRAPH") for text in node.find_all(exp.Literal)):
            filters.by_its_last_success = True
        elif tables_in([node]):
            self._with_a_subquery(condition)
        elif clocks_in(node):
            self._with_the_clock(condition)
        elif node.find(exp.Select) or (node.find(*_OPERATORS, exp.Between) and any(map(_is_hidden, node.walk()))):
            filters.by_something_hidden = True

    def _add(self, condition: RowCondition, limit: Limit, row: exp.Expr, *, is_lower: bool = True) -> None:
        self.bounds.append(Bound(condition, is_lower, limit, table_of(row, condition.scope)))

    def _with_a_subquery(self, condition: RowCondition) -> None:
        if (comparison := _comparison(condition.node)) is None:
            return
        row, operator, edge = comparison
        self.filters.by_a_subquery.add(table_of(row, condition.scope))
        # A mark that is never older than an hour ago is a filter on the clock.
        if isinstance(edge, exp.Greatest) and operator in (">", ">="):
            for floor in (edge.this, *edge.expressions):
                if clocks_in(floor) and not floor.find(exp.Select):
                    self._add(condition, limit_of(floor), row)

    def _with_the_clock(self, condition: RowCondition) -> None:
        node = condition.node
        if (comparison := _comparison(node)) is None:
            if not node.find(exp.Not, exp.NEQ, exp.Is):
                self._add(condition, UNKNOWN, node)
                self._add(condition, UNKNOWN, node, is_lower=False)
            return
        left, operator, right = comparison
        if isinstance(left, exp.DateDiff):
            self._age(condition, left, operator, right)
        elif clocks_in(right):
            self._compared(condition, left, operator, right)
        else:
            self._compared(condition, right, _MIRRORED[operator], left)

    def _compared(self, condition: RowCondition, row: exp.Expr, operator: str, edge: exp.Expr) -> None:
        (back, unit), shift = limit_of(edge), _shift_of(row)
        if back is not None and shift is not None:
            back -= shift + (unit if operator == "<=" else 0.0)
        limit = Limit(None if shift is None else back, unit)
        is_an_expiry = any(re.search(_AN_EXPIRY, name) for name in column_names(row))
        is_lower = operator not in ("<", "<=")
        if is_lower and limit.back is not None and limit.back <= 0 and (not unit or is_an_expiry):
            return
        is_plain = limit.back is not None and operator != "="
        sides = (row if shift == 0 else None, edge) if is_plain else (None, None)
        self.bounds.append(Bound(condition, is_lower, limit, table_of(row, condition.scope), *sides))
        if operator == "=":
            self._add(condition, Limit(None if limit.back is None else limit.back - unit, unit), row, is_lower=False)

    def _age(self, condition: RowCondition, age: exp.DateDiff, operator: str, amount: exp.Expr) -> None:
        """DATEDIFF(unit, the row's time, now) counts the unit's boundaries between the two."""
        if not clocks_in(age.this):
            self.filters.by_something_hidden = True
            return
        unit, count = unit_of(age) or 0.0, whole_number(amount)
        back = (count - (operator in ("<", ">="))) * unit if count is not None and unit else None
        table, is_lower = table_of(age.expression, condition.scope), operator not in (">", ">=")
        edge = exp.TimestampTrunc(this=age.this.copy(), unit=age.args["unit"].copy())
        sides = (age.expression, edge) if back is not None and operator != "=" else (None, None)
        self.bounds.append(Bound(condition, is_lower, Limit(back, unit), table, *sides))

    def _read_changes(self, changes: exp.Changes) -> None:
        """CHANGES(...) AT(OFFSET => -3600), or AT a time on the clock."""
        point = changes.args.get("at_before")
        if point and clocks_in(point):
            limit = limit_of(point.expression)
        elif point and point.args["kind"] == "OFFSET":
            seconds = whole_number(point.expression)
            limit = Limit(-seconds if seconds else None, 0.0)
        else:
            self.filters.by_something_hidden = True
            return
        self.bounds.append(Bound(RowCondition(changes, changes), True, limit, None))


def _dates_its_totals(tree: exp.Expr, bound: Bound, stamps: list[exp.Expr]) -> bool:
    """Totals that are grouped by the rows' own time are worked out again by any run that reaches them."""
    selects, filtered = list(tree.find_all(exp.Select)), column_names(bound.condition.node)
    totals = [select for select in selects if any(map(aggregates, select.selects))]
    groupings = (output for select in totals for output in select.selects if not aggregates(output))
    if not totals or any(filtered & column_names(grouping) for grouping in groupings):
        return False
    is_grouped = any(select.args.get("group") for select in totals)
    dating = {id(clock) for clock in stamps if not (is_grouped and is_the_time_of_the_load(clock))}
    constants = (output for select in selects for output in select.selects if not column_names(output))
    dates = [constant for constant in constants if dating.intersection(map(id, clocks_in(constant)))]
    if isinstance(tree, exp.Merge):
        return any(output_name(date) in column_names(tree.args["on"]) for date in dates if tree.args.get("on"))
    return bool(dates)


def _is_shifted(clock: exp.Expr) -> bool:
    return isinstance(clock.parent, exp.Sub | exp.DateAdd | exp.TimeAdd) and clock.arg_key == "this"


def _shift_of(row: exp.Expr) -> float | None:
    """How far the condition moves the row's time back before it compares it."""
    return limit_of(row).back if row.find(exp.DateAdd, exp.TimeAdd, exp.Add, exp.Sub, exp.AddMonths) else 0.0


def _is_hidden(node: exp.Expr) -> bool:
    """A variable, or a function of the user's. Snowflake's own have no schema, and take arguments."""
    is_a_udf = bool(function_name(node)) and (isinstance(node.parent, exp.Dot) or not node.expressions)
    return is_a_udf or (isinstance(node, exp.Parameter) and node.name.startswith("value_"))


def _comparison(node: exp.Expr) -> tuple[exp.Expr, str, exp.Expr] | None:
    is_negated = isinstance(node, exp.Not)
    node = node.this.unnest() if is_negated else node
    operator = _OPERATORS.get(type(node), "")
    operator = _NEGATED.get(operator, "") if is_negated else operator
    return (node.this, operator, node.expression) if operator else None


def _is_a_cutoff(clock: exp.Expr) -> bool:
    select = clock.parent_select
    return select is not None and not select.args.get("from_") and isinstance(select.parent, exp.CTE | exp.Subquery)


def _inline_the_cutoffs(tree: exp.Expr, targets: Collection[Name]) -> None:
    """A time that is worked out in a CTE, and compared by its name."""
    outputs = (output for select in tree.find_all(exp.Select) for output in select.selects)
    cutoffs = {output_name(output): output.unalias() for output in outputs if any(map(_is_a_cutoff, clocks_in(output)))}
    for condition in row_conditions(tree, targets) if cutoffs else ():
        for column in list(condition.node.find_all(exp.Column)):
            if cutoff := cutoffs.get(column_name(column)):
                lookup = column.parent.parent if column.arg_key == "expressions" and column.parent else None
                (lookup if isinstance(lookup, exp.Subquery) else column).replace(exp.paren(cutoff))


def _split_into_limits(node: exp.Expr) -> None:
    if isinstance(node, exp.Between):
        row, low, high = node.this, node.args["low"], node.args["high"]
    elif isinstance(node, exp.EQ):
        is_mirrored = bool(clocks_in(node.this)) and not isinstance(node.this, exp.DateDiff)
        row, low = (node.expression, node.this) if is_mirrored else (node.this, node.expression)
        # Text, or a month's number, does not grow with the time.
        is_unordered = low.find(exp.TimeToStr, exp.ToChar, exp.Month, exp.Week, exp.Quarter)
        if is_unordered or (limit_of(low).back is None and clocks_in(low)):
            return
        high = low
    else:
        return
    if clocks_in(node) and not tables_in([node]):
        limits = exp.GTE(this=row.copy(), expression=low.copy()), exp.LTE(this=row.copy(), expression=high.copy())
        node.replace(exp.paren(exp.and_(*limits)))
