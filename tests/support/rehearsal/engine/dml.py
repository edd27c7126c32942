"""INSERT, UPDATE, DELETE, MERGE and TRUNCATE. Each works out all its rows first, so a failure writes none."""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from sqlglot import exp

from .errors import SqlError, compilation_error, invalid_identifier, syntax_error
from .grammar import name_of, parse
from .translate import Translator, fill, table_name
from .values import Result, decode, identifier, status


class Clause(NamedTuple):
    verb: str
    condition: str = "true"
    names: list | None = None
    values: list | None = None  # None for ALL BY NAME


class Dml(NamedTuple):
    verb: str
    target: tuple
    alias: str
    clauses: list
    source: str
    on: str
    translator: Translator


def _target_column(node, alias):
    if isinstance(node, exp.Column) and node.table and name_of(node.args["table"]) != alias:
        raise invalid_identifier(node.sql("snowflake").upper())
    return name_of(node.this if isinstance(node, exp.Column) else node)


def _clause(action, condition, alias, sql):
    condition = sql(condition) if condition else "true"
    if isinstance(action, exp.Update):
        if action.expressions[0].is_star:
            return Clause("UPDATE", condition)
        names = [_target_column(assignment.this, alias) for assignment in action.expressions]
        return Clause("UPDATE", condition, names, [sql(assignment.expression) for assignment in action.expressions])
    if isinstance(action, exp.Insert):
        if isinstance(action.this, exp.Star):
            return Clause("INSERT", condition)
        names = action.this and [_target_column(column, alias) for column in action.this.expressions]
        return Clause("INSERT", condition, names, [sql(value) for value in action.expression.expressions])
    if isinstance(action, exp.Var) and action.name.upper() != "DELETE":
        raise syntax_error(action.name)
    return Clause("DELETE", condition)


@lru_cache(4096)
def dml_plan(text):
    tree = parse(text)
    translator, target = Translator(tree), tree.this.this if isinstance(tree.this, exp.Schema) else tree.this
    sql, name = translator.sql, table_name(target)
    alias = name_of(target.args["alias"].this) if target.alias else name[-1]
    if isinstance(tree, exp.Insert):
        names = [name_of(column) for column in tree.this.expressions] or None
        verb = "OVERWRITE" if tree.args.get("overwrite") else "INSERT"
        return Dml(verb, name, alias, [Clause("INSERT", names=names)], sql(tree.expression), "", translator)
    if isinstance(tree, exp.Merge):
        whens = tree.args["whens"].expressions
        for index, when in enumerate(whens):
            if when.args["matched"] == isinstance(when.args["then"], exp.Insert):
                raise syntax_error(when.sql("snowflake"))
            if any(e.args["matched"] == when.args["matched"] and not e.args.get("condition") for e in whens[:index]):
                raise compilation_error("Unreachable merge case.")
        clauses = [_clause(when.args["then"], when.args.get("condition"), alias, sql) for when in whens]
        return Dml("MERGE", name, alias, clauses, sql(tree.args["using"]), sql(tree.args["on"]), translator)
    others = [tree.args["from_"].this] if tree.args.get("from_") else tree.args.get("using") or []
    where = sql(tree.args["where"].this) if tree.args.get("where") else "true"
    source = "".join(f", {sql(other)}" for other in others)
    return Dml(tree.key.upper(), name, alias, [_clause(tree, None, alias, sql)], source, where, translator)


def wait_to_write(context, table, locks):
    # An INSERT only sometimes runs beside a lock. A client cannot wait here, so its INSERT does.
    context.transaction.wait_for(*context.streams_read, *([table] if locks or context.session.task else []))


def _stored(context, table, names, values, alias=None):
    """A value for each column: the one given, else what the row `alias` has, else the default."""
    known = [column.name for column in table.columns]
    names = names or known
    if unknown := [name for name in names if name not in known]:
        raise invalid_identifier(unknown[0])
    if len(set(names)) < len(names):
        raise compilation_error("duplicate column name", 2025)
    if len(names) != len(values):
        counts = f"expecting {len(names)} but got {len(values)}"
        raise compilation_error(f"Insert value list does not match column list {counts}", 2020)
    given = dict(zip(names, values, strict=True))
    return [
        f"{alias}.{identifier(column.name)}"
        if alias and column.name not in given
        else column.stored(given.get(column.name) or (context.sql(column.default) if column.default else "NULL"))
        for column in table.columns
    ]


def selection(context, table, names, query):
    """The values and the source with which a query's rows go into the table."""
    cells = [f'"#{index}"' for index in range(len(context.duck.describe(query)))]
    return ", ".join(_stored(context, table, names, cells)), f"({query}) AS given({', '.join(cells)})"


def _counts(affected, **counts):
    columns = [f"number of {name.replace('_', ' ').replace('multi ', 'multi-')}" for name in counts]
    return Result(columns, [tuple(counts.values())], ["BIGINT"] * len(counts), affected)


def _insert(context, table, plan, query):
    transaction, overwrites, ended = context.transaction, plan.verb == "OVERWRITE", 0
    values, source = selection(context, table, plan.clauses[0].names, query)
    if overwrites:
        context.duck.rows(f"CREATE OR REPLACE TABLE work AS SELECT {values} FROM {source}")
        values, source, ended = "*", "work", table.end(transaction)
    inserted = table.add(transaction, values, source)
    transaction.record(table, inserted, ended, overwrites, context.streams_read)
    return _counts(inserted, rows_inserted=inserted)


def _by_name(context, table, clause, source):
    names = [decode(name) for name, _ in context.duck.describe(f"SELECT * FROM {source}")]
    if sorted(names) != sorted(column.name for column in table.columns):
        raise compilation_error("ALL BY NAME needs the same columns in the source and the target.")
    # The source comes first in every join, so its columns can be named by position.
    return clause._replace(names=names, values=[f"#{index + 1}" for index in range(len(names))])


def _outcomes(context, table, clauses, alias, rows):
    """A query for what becomes of each of `rows`: its id, its verb and its new values."""
    selects, earlier = [], "false"
    for clause in clauses:
        names, values = (clause.names, clause.values) if clause.values else ([], [])
        if clause.verb == "DELETE":
            cells = [f"{alias}.{identifier(column.name)}" for column in table.columns]
        else:
            cells = _stored(context, table, names, values, alias if clause.verb == "UPDATE" else None)
        cells = ", ".join(f'{cell} AS "#{index}"' for index, cell in enumerate(cells))
        row = "NULL::BIGINT" if clause.verb == "INSERT" else f'{alias}."#row"'
        applies = f"({clause.condition}) AND ({earlier}) IS NOT TRUE"
        selects.append(f"SELECT {row} AS id, '{clause.verb}' AS verb, {cells} FROM {rows} AND {applies}")
        earlier += f" OR ({clause.condition})"
    return selects


def _change(context, table, plan, filled):
    transaction, alias = context.transaction, identifier(plan.alias)
    source, on, target = fill(plan.source, filled), fill(plan.on, filled), table.rows(transaction, with_ids=True)
    clauses = [
        _by_name(context, table, clause, source) if clause.verb != "DELETE" and clause.values is None else clause
        for clause in plan.clauses
    ]
    clauses = [
        clause._replace(condition=fill(clause.condition, filled), values=[fill(v, filled) for v in clause.values or []])
        for clause in clauses
    ]
    join = f"JOIN {target} AS {alias} ON {on} WHERE true"
    matched = f"{source} {join}" if plan.verb == "MERGE" else f"{target} AS {alias}{source} WHERE ({on})"
    selects = _outcomes(context, table, [clause for clause in clauses if clause.verb != "INSERT"], alias, matched)
    inserts = [clause for clause in clauses if clause.verb == "INSERT"]
    selects += _outcomes(context, table, inserts, alias, f"{source} ANTI {join}")
    context.duck.rows(f"CREATE OR REPLACE TABLE work AS {' UNION ALL '.join(selects)}")
    outcomes = context.duck.rows("SELECT id, verb FROM work")
    joined = Counter(row for row, _ in outcomes if row)
    ambiguous = {row for row, verb in outcomes if verb == "UPDATE" and joined[row] > 1}
    if ambiguous and plan.verb == "MERGE":
        (values,) = context.duck.rows(f'SELECT * EXCLUDE "#row" FROM {target} WHERE "#row" = {min(ambiguous)}')
        raise SqlError(f"Duplicate row detected during DML action\nRow Values: [{', '.join(map(str, values))}]", 100090)
    inserted = sum(verb == "INSERT" for _, verb in outcomes)
    updated = len({row for row, verb in outcomes if verb == "UPDATE"})
    if joined:
        table.end(transaction, '"#row" IN (SELECT id FROM work)')
    if inserted or updated:
        once = " QUALIFY row_number() OVER (PARTITION BY id) = 1" if ambiguous else ""
        table.add(transaction, "* EXCLUDE (id, verb)", f"work WHERE verb <> 'DELETE'{once}", "id")
    transaction.record(table, inserted, len(joined), True, context.streams_read)
    counts = {"INSERT": inserted, "UPDATE": updated, "DELETE": len(joined) - updated}
    verbs = {clause.verb for clause in clauses}
    named = {f"rows_{verb.lower().rstrip('e')}ed": count for verb, count in counts.items() if verb in verbs}
    extra = {"multi_joined_rows_updated": len(ambiguous)} if plan.verb == "UPDATE" else {}
    return _counts(inserted + len(joined), **named, **extra)


def run(context, text):
    plan = dml_plan(text)
    for privilege in [clause.verb for clause in plan.clauses] + (["DELETE"] if plan.verb == "OVERWRITE" else []):
        table = context.catalog.find("TABLE", plan.target, privilege)
    filled = context.filled(plan.translator.slots, plan.translator.columns)
    wait_to_write(context, table, locks=plan.verb != "INSERT")
    if plan.verb in ("INSERT", "OVERWRITE"):
        return _insert(context, table, plan, fill(plan.source, filled))
    return _change(context, table, plan, filled)


def truncate(context, cursor):
    cursor.take("TABLE")
    optional, name = cursor.take("IF EXISTS"), cursor.name()
    cursor.end()
    if not optional or context.catalog.lookup("TABLE", name):
        table, transaction = context.catalog.find("TABLE", name, "TRUNCATE"), context.transaction
        wait_to_write(context, table, locks=True)
        transaction.on_commit.append(lambda: setattr(table, "truncated", context.now))
        transaction.record(table, 0, table.end(transaction), locks=True)
    return status()
