"""Writes the query that finds the rows on which a statement fails. The user runs it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from pipeline_guardian.model.failures import Failure, Sign
from pipeline_guardian.model.names import name_as_given, quoted
from pipeline_guardian.model.times import Instant
from pipeline_guardian.sql.masking.rewriting import Rewrite
from pipeline_guardian.sql.trees.clock_setting import reach_back
from pipeline_guardian.sql.trees.nodes import (
    aggregates,
    alias_of,
    column_name,
    column_names,
    folded,
    function_name,
    joined_by,
    output_name,
    qualifier,
    relations_of,
    sql_of,
    tree_within,
)

_TIMESTAMP_TYPES = ("timestamp", "timestampntz", "timestampltz", "timestamptz", "datetime")
# By the first word of Snowflake's error: the type to try when no cast is written, the types, and the functions.
_FAMILIES: dict[str, tuple[str, tuple[str | exp.DType, ...], tuple[type[exp.Expr], ...]]] = {
    "numeric": ("DOUBLE", tuple(exp.DataType.NUMERIC_TYPES), (exp.ToNumber, exp.ToDouble)),
    "date": ("DATE", ("date",), (exp.TsOrDsToDate, exp.StrToDate)),
    "timestamp": ("TIMESTAMP", _TIMESTAMP_TYPES, (exp.StrToTime,)),
    "time": ("TIME", ("time",), (exp.TsOrDsToTime,)),
    "boolean": ("BOOLEAN", ("boolean",), (exp.ToBoolean,)),
}
_MOST_TESTS = 12
_NOT_RECOGNISED = r"\b(numeric|date|timestamp|time|boolean)(?: value)? \S+ is (?:not recognized|out of range)"
_OTHER_CASTS = r"(?:cast variant value .{0,40}? to|parse .{0,40}? as) (fixed|real|date|timestamp|time|boolean)"


class _Test(NamedTuple):
    # The expression that fails, if it is known, and a condition that is true of the rows on which it does.
    node: exp.Expr | None
    condition: str


def query_for(sql: Rewrite, failure: Failure, first_failed_run: Instant | None) -> tuple[str, str] | None:
    """What it finds, in words, and the query. It reads back as far as the first failed run did."""
    message, said = failure.message.lower(), failure.named("target column", "column")
    column = name_as_given(said)[-1] if said else None
    if (tree := tree_within(sql.text())) is None:
        return None
    if first_failed_run:
        reach_back(tree, first_failed_run)
    if failure.sign is Sign.DUPLICATE_ROWS:
        what, query = "repeated keys", _repeated_keys(tree)
    elif "non-nullable" in message:
        what, query = "rows with a NULL", _nulls(tree, column)
    elif "division by zero" in message:
        what, query = "rows with a zero divisor", _zero_divisors(tree)
    elif found := re.search(_NOT_RECOGNISED, message) or re.search(_OTHER_CASTS, message):
        what, query = "values", _failed_casts(tree, found[1] if found[1] in _FAMILIES else "numeric", column)
    else:
        return None
    return (what, query) if query else None


def _failed_casts(tree: exp.Expr, family: str, column: str | None) -> str | None:
    """With no cast of that type, the value was converted on its way into the column."""
    filling = _expression_for(tree, column) if column else None
    tests = (list(_casts(filling, family)) if filling else []) or list(_casts(tree, family))
    if not tests and column:
        value = _bracketed(filling) if filling else quoted(column)
        attempt = f"TRY_CAST(CAST({value} AS VARCHAR) AS {_FAMILIES[family][0]})"
        tests = [_Test(filling, f"({value} IS NOT NULL AND {attempt} IS NULL)")]
    return _rows_where(tree, tests)


def _nulls(tree: exp.Expr, column: str | None) -> str | None:
    filling = _expression_for(tree, column) if column else None
    value = _bracketed(filling) if filling else quoted(column) if column else "<the NOT NULL column>"
    return _rows_where(tree, [_Test(filling, f"{value} IS NULL")])


def _zero_divisors(tree: exp.Expr) -> str | None:
    divisors = (division.expression for division in tree.find_all(exp.Div, exp.Mod, bfs=False))
    unguarded = (divisor for divisor in divisors if column_names(divisor) and not _is_guarded(divisor))
    return _rows_where(tree, [_Test(divisor, f"{_without_its_alias(divisor)} = 0") for divisor in unguarded])


def _repeated_keys(tree: exp.Expr) -> str | None:
    """The keys for which a MERGE's source has more than one row."""
    if not isinstance(tree, exp.Merge):
        return None

    def is_of_the_source(node: exp.Expr | None) -> bool:
        qualifiers = set(map(qualifier, node.find_all(exp.Column))) if node else set()
        return bool(qualifiers) and alias_of(tree.this) not in qualifiers

    pairs = (node for node in joined_by(tree.args.get("on"), exp.And) if isinstance(node, exp.EQ | exp.NullSafeEQ))
    sides = (list(filter(is_of_the_source, (pair.this, pair.expression))) for pair in pairs)
    joined = (sql_of(side[0]) for side in sides if len(side) == 1)
    keys = ", ".join(key for key in joined if "METADATA$" not in key.upper()) or "<key column>"
    # A row that no WHEN MATCHED takes, such as the first half of an update in a stream, repeats no key.
    tests = [when.args.get("condition") for when in tree.args["whens"].expressions if when.args["matched"]]
    where = f" WHERE {' OR '.join(map(_bracketed, tests))}" if tests and all(map(is_of_the_source, tests)) else ""
    source = sql_of(tree.args["using"]) + where
    return f"SELECT {keys}, COUNT(*) AS source_rows FROM {source} GROUP BY {keys} HAVING COUNT(*) > 1"


def _bracketed(node: exp.Expr) -> str:
    return sql_of(node) if isinstance(node, exp.Column | exp.Paren) else f"({sql_of(node)})"


def _expression_for(tree: exp.Expr, column: str) -> exp.Expr | None:
    """What an INSERT, an UPDATE, a MERGE or a query puts into this column."""
    for write in tree.find_all(exp.Insert, exp.Update):
        if isinstance(write, exp.Update):
            pairs = [(pair.this, pair.expression) for pair in write.expressions if isinstance(pair, exp.EQ)]
        else:
            names, values = write.this.expressions if write.this else [], write.expression
            given = values.selects if isinstance(values, exp.Query) else values.expressions if values else []
            pairs = list(zip(names or given, given, strict=False)) if len(names) in (0, len(given)) else []
        for name, value in pairs:
            if column in (folded(name), output_name(name)):
                filling: exp.Expr = value.unalias()
                return filling
    outputs = (output for select in tree.find_all(exp.Select) for output in select.selects)
    return next((output.unalias() for output in outputs if output_name(output) == column), None)


def _casts(tree: exp.Expr, family: str) -> Iterator[_Test]:
    _, types, functions = _FAMILIES[family]
    for node in tree.find_all(exp.Func, bfs=False):
        is_a_cast = type(node) is exp.Cast and node.is_type(*types)
        is_named = family == "timestamp" and function_name(node).startswith("TO_TIMESTAMP")
        if not (is_a_cast or is_named or (isinstance(node, functions) and not node.args.get("safe"))):
            continue
        attempt = node.copy()
        value = attempt.expressions[0] if is_named else attempt.this
        if value.find(exp.Column, exp.Parameter):
            # The TRY_ functions take only text.
            shown = _bracketed(value)
            value.replace(exp.Var(this=f"CAST({shown} AS VARCHAR)"))
            yield _Test(node, f"({shown} IS NOT NULL AND TRY_{sql_of(attempt)} IS NULL)")


def _is_guarded(divisor: exp.Expr) -> bool:
    """By NULLIF, or as in CASE WHEN c = 0 THEN 0 ELSE a / c END."""
    inner = divisor.unnest()
    if isinstance(inner, exp.Nullif) or (isinstance(inner, exp.If) and isinstance(inner.args["true"], exp.Null)):
        return True
    choice = divisor.find_ancestor(exp.Case) or divisor.find_ancestor(exp.If)
    tests = choice.find_all(exp.EQ, exp.NEQ, exp.GT, exp.LT, exp.LTE) if choice else ()
    return any(test.this.unnest() == inner and test.expression.name == "0" for test in tests)


def _without_its_alias(node: exp.Expr) -> str:
    """A select list may use a name that it has just given, which the rewritten query does not have."""
    select, name = node.parent_select, column_name(node) if isinstance(node, exp.Column) else None
    aliases = (alias for alias in (select.selects if select else ()) if isinstance(alias, exp.Alias))
    given = (alias.this for alias in aliases if output_name(alias) == name and name not in column_names(alias))
    return _bracketed(next(given, node))


def _rows_where(tree: exp.Expr, tests: list[_Test]) -> str | None:
    """Of the query in which the first test stands, since the others may see other columns."""
    outermost = tree if isinstance(tree, exp.Merge | exp.Update) else tree.find(exp.Select)

    def scope_of(test: _Test) -> exp.Expr | None:
        return (test.node and test.node.parent_select) or outermost

    scope = scope_of(tests[0]) if tests else None
    if scope is None or (isinstance(scope, exp.Select) and not relations_of(scope)):
        return None
    tests = [test for test in tests[:_MOST_TESTS] if scope_of(test) is scope]
    is_bad = " OR ".join(dict.fromkeys(test.condition for test in tests))

    def fails(node: exp.Expr) -> bool:
        return any(part is test.node for part in node.walk() for test in tests)

    kept = [_bracketed(node) for node in joined_by(scope.args.get("where"), exp.And) if not fails(node)]
    source = " ".join(map(sql_of, [*relations_of(scope)[:1], *(scope.args.get("joins") or ())]))
    if isinstance(scope, exp.Update):
        source = ", ".join(filter(None, (sql_of(scope.this), source)))
    shown, last = "*", ""
    if isinstance(scope, exp.Select) and any(test.node and aggregates(test.node) for test in tests):
        shown = ", ".join("NULL" if fails(output) else sql_of(output) for output in scope.selects)
        last = f" {sql_of(scope.args['group']).strip() if scope.args.get('group') else ''} HAVING {is_bad}"
    elif any(test.node and test.node.find(exp.Window) for test in tests):
        last = f" QUALIFY {is_bad}"
    else:
        kept.append(f"({is_bad})")
    query = f"SELECT {shown} FROM {source}{' WHERE ' if kept else ''}{' AND '.join(kept)}{last}"
    ctes = _ctes_seen_from(scope)
    return f"SELECT * FROM (WITH {', '.join(map(sql_of, ctes))} {query})" if ctes else query


def _ctes_seen_from(node: exp.Expr | None) -> list[exp.Expr]:
    """All of those around it, or those before its own."""
    ctes: list[exp.Expr] = []
    came_from = None
    while node:
        if isinstance(node, exp.With) and came_from:
            ctes = node.expressions[: came_from.index] + ctes
        elif (clause := node.args.get("with_")) and clause is not came_from:
            ctes = clause.expressions + ctes
        came_from, node = node, node.parent
    return ctes
