"""Sets the clock of a task's statement, so that it takes the rows of another time."""

from collections.abc import Collection

from sqlglot import exp

from pipeline_guardian.model.names import Name
from pipeline_guardian.model.times import Instant
from pipeline_guardian.sql.quoting import timestamp
from pipeline_guardian.sql.trees.clock_filters import Bound, FilterReader
from pipeline_guardian.sql.trees.nodes import Node, clocks_in, column_names, name_of, qualifier, sql_of


def targets_of(tree: exp.Expr) -> Collection[Name]:
    table = tree.this.this if isinstance(tree.this, exp.Schema) else tree.this
    return [name_of(table)] if isinstance(table, exp.Table) else []


def bounds_of(tree: exp.Expr, lookups: Collection[Name]) -> list[Bound]:
    """A filter on a table that it only looks things up in picks none of its rows."""
    return [bound for bound in FilterReader(tree, targets_of(tree)).bounds if bound.table not in lookups]


def _set(clock: exp.Expr, moment: str) -> None:
    """The user's own expression around it stays, so that its types and its time zone do."""
    if isinstance(clock, exp.CurrentDate):
        moment = f"CAST({moment} AS DATE)"
    elif clock.args.get("sysdate"):
        moment = f"CAST(CONVERT_TIMEZONE('UTC', {moment}) AS TIMESTAMP_NTZ)"
    clock.replace(exp.Var(this=moment))


def at(node: exp.Expr, moment: str) -> exp.Paren:
    """A copy, as it reads at that moment."""
    copy = exp.Paren(this=node.copy())
    for clock in clocks_in(copy):
        _set(clock, moment)
    return copy


def reach_back(tree: exp.Expr, first_run: Instant, lookups: Collection[Name] = ()) -> None:
    """Makes one run take all that the runs since then would have."""
    for bound in bounds_of(tree, lookups):
        for clock in clocks_in(bound.condition.node) if bound.is_lower else ():
            _set(clock, timestamp(first_run))


def _conjunction_of(bound: Bound) -> exp.Expr:
    node = bound.condition.node
    while isinstance(node.parent, exp.And | exp.Paren):
        node = node.parent
    return node


def can_be_bounded(bounds: list[Bound]) -> bool:
    """Each is a plain comparison that every row must pass, and each row meets only one lower limit."""
    lowers = [bound for bound in bounds if bound.is_lower]
    kinds = {(bound.limit, frozenset(column_names(bound.row)) if bound.row else None) for bound in lowers}
    is_plain = all(
        isinstance(bound.condition.node, exp.Changes)
        or (bound.edge is not None and isinstance(_conjunction_of(bound).parent, exp.Where | exp.Join))
        for bound in bounds
    )
    return is_plain and len(kinds) == 1 and len({id(bound.condition.scope) for bound in lowers}) == len(lowers)


def between(
    tree: Node, lookups: Collection[Name], run: str, next_run: str | None, *, as_of_the_run: bool = False
) -> Node:
    """Takes the rows from where one run begins up to where another does, so that the two meet exactly."""
    copy = tree.copy()
    for bound in bounds_of(copy, lookups):
        node = bound.condition.node
        if isinstance(node, exp.Changes):
            _between_two_points(node, run, next_run)
        elif bound.is_lower and next_run:
            node.replace(exp.paren(exp.and_(at(node, run), exp.not_(at(node, next_run)))))
        elif bound.is_lower:
            node.replace(at(node, run))
        elif next_run:
            node.replace(at(node, next_run))
        elif bound.edge is not None:
            node.replace(exp.true())
    for clock in clocks_in(copy) if as_of_the_run else ():
        _set(clock, run)
    return copy


def _between_two_points(changes: exp.Changes, run: str, next_run: str | None) -> None:
    point = changes.args["at_before"]

    def point_of(moment: str, word: str) -> exp.HistoricalData:
        if point.args["kind"] == "OFFSET":
            time = f"DATEADD(SECOND, {sql_of(point.expression)}, {moment})"
        else:
            time = sql_of(at(point.expression, moment))
        return exp.HistoricalData(this=word, kind="TIMESTAMP", expression=exp.Var(this=time))

    changes.set("end", point_of(next_run, "END") if next_run else None)
    changes.set("at_before", point_of(run, "AT"))


def _without_an_upper_limit(bounds: list[Bound]) -> list[Bound]:
    """Of the lower limits that a table's rows must all pass, the narrowest is taken for the time at which they came."""

    def tables_of(bound: Bound) -> set[str]:
        return set(map(qualifier, bound.condition.node.find_all(exp.Column)))

    def outranks(rival: Bound, bound: Bound) -> bool:
        is_on_its_table = rival.condition.scope is bound.condition.scope and tables_of(rival) == tables_of(bound)
        holds_with_it = is_on_its_table and any(node is bound.condition.node for node in _conjunction_of(rival).walk())
        is_narrower = rival.limit.back is not None and rival.limit.back < (bound.limit.back or 0.0)
        return holds_with_it and (not rival.is_lower or is_narrower)

    return [bound for bound in bounds if bound.is_lower and not any(outranks(rival, bound) for rival in bounds)]


def can_run_as_of_a_time(bounds: list[Bound]) -> bool:
    return all(bound.row for bound in _without_an_upper_limit(bounds))


def as_run_at(tree: Node, lookups: Collection[Name], run: str) -> Node:
    """With no upper limit, that run saw nothing later than itself."""
    copy = tree.copy()
    for bound in _without_an_upper_limit(bounds_of(copy, lookups)):
        node = bound.condition.node
        had_come = exp.LTE(this=bound.row and bound.row.copy(), expression=exp.Var(this=run))
        node.replace(exp.paren(exp.and_(node.copy(), had_come)))
    for clock in clocks_in(copy):
        _set(clock, run)
    return copy
