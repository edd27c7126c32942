"""Finds the conditions that pick a statement's rows, and the table that each one looks at."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from sqlglot import exp

from pipeline_guardian.model.names import Name
from pipeline_guardian.sql.trees.nodes import alias_of, joined_by, name_of, qualifier, relations_of, tables_in


class RowCondition(NamedTuple):
    node: exp.Expr
    # The query or the statement whose tables it sees.
    scope: exp.Expr


def row_conditions(tree: exp.Expr, targets: Collection[Name]) -> list[RowCondition]:
    """A filter on a target alone, or on rows to leave out, keeps no row from being loaded."""
    scopes: list[exp.Expr] = [scope for scope in tree.find_all(exp.Select) if not _only_looks_up(scope, targets)]
    if isinstance(tree, exp.Update | exp.Delete):
        scopes.append(tree)
    found = [RowCondition(node, scope) for scope in scopes for node in _conditions_of(scope)]
    if isinstance(tree, exp.Merge):
        clauses = (when.args.get("condition") for when in tree.args["whens"].expressions)
        for node in (node for clause in clauses for node in joined_by(clause, exp.And, exp.Or)):
            if alias_of(tree.this) not in map(qualifier, node.find_all(exp.Column)):
                found.append(RowCondition(node, tree))
    return found


def _conditions_of(scope: exp.Expr) -> Iterator[exp.Expr]:
    inner_joins = (join for join in scope.args.get("joins") or () if join.side not in ("LEFT", "FULL"))
    clauses = [*map(scope.args.get, ("where", "having", "qualify")), *(join.args.get("on") for join in inner_joins)]
    return (node for clause in clauses for node in joined_by(clause, exp.And, exp.Or))


def _only_looks_up(select: exp.Select, targets: Collection[Name]) -> bool:
    read = set(map(name_of, tables_in(relations_of(select))))
    test = select.parent.parent if isinstance(select.parent, exp.Subquery) else select.parent
    is_negated = isinstance(test, exp.Exists | exp.In) and isinstance(test.parent, exp.Not)
    return is_negated or isinstance(test, exp.All) or bool(read and read.issubset(targets))


def table_of(row: exp.Expr, scope: exp.Expr) -> Name | None:
    """None unless its alias, or there being only one table, settles it."""
    tables, qualifiers = tables_in(relations_of(scope)), set(map(qualifier, row.find_all(exp.Column)))
    fitting = {name_of(table) for table in tables if alias_of(table) in qualifiers} or set(map(name_of, tables))
    return fitting.pop() if len(fitting) == 1 else None
