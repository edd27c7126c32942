"""The backfill of a MERGE that adds a stream's rows to totals: work each total out again, and add what it lacks."""

from typing import NamedTuple

from sqlglot import exp

from pipeline_guardian.model.names import quoted
from pipeline_guardian.recovery.backfills.loads import drops_repeats
from pipeline_guardian.recovery.backfills.matching import MISSING, GuardedWrite, temporary_table
from pipeline_guardian.recovery.backfills.merges import ACTION, Merge
from pipeline_guardian.recovery.lookups import count_into
from pipeline_guardian.recovery.operations import Note
from pipeline_guardian.sql.trees.nodes import column_name, column_names, output_name, sql_of

# Floating-point totals depend on the order in which they were added.
_DIGITS = 6


class Totals(NamedTuple):
    """The totals are due to be: `before`, plus what `since` adds, less what `unread` still will."""

    since: Merge
    unread: Merge | None = None
    before: str | None = None


def can_be_worked_out(merge: Merge) -> bool:
    """Every column is a key, a constant or a total that one large batch gives as well as many small ones."""
    sums, keys = merge.sums(), [key.in_target for key in merge.keys]
    has_a_plain_key = merge.has_a_steady_key and all(isinstance(key, exp.Column) for key in keys)
    if not sums or not has_a_plain_key or merge.using.find(exp.Having):
        return False
    accounted_for = {*sums, *(name for key in keys for name in column_names(key))}
    others = (value for column, value in (*merge.updated, *merge.inserted.items()) if column not in accounted_for)
    added = [_computed_as(value, merge.using) for value in sums.values()]
    is_grouped_once = len(list(merge.using.find_all(exp.Group))) == 1 and not drops_repeats(merge.using)
    adds_up = all(
        isinstance(value, exp.Sum | exp.Count | exp.CountIf) and not value.find(exp.Distinct) for value in added
    )
    return is_grouped_once and adds_up and not any(map(column_names, others))


def _computed_as(value: exp.Expr, query: exp.Expr) -> exp.Expr:
    """Follows a column inwards, to the first expression that is more than a name."""
    for select in query.find_all(exp.Select):
        if isinstance(value, exp.Column):
            name = column_name(value)
            value = next((output.unalias() for output in select.selects if output_name(output) == name), value)
    return value


def takes_deletes_away(merge: Merge) -> bool:
    """As in SUM(IFF(METADATA$ACTION = 'INSERT', amount, -amount))."""
    return any(
        ACTION in column_names(total) and total.find(exp.Neg, exp.Sub) for total in merge.using.find_all(exp.Sum)
    )


def _lacking(totals: Totals, table: str) -> tuple[str, str]:
    """For each key, what each total lacks. And the test for a key that lacks anything."""
    merge, sums = totals.since, totals.since.sums() or {}
    keys = [quoted(column_name(key.in_target)) for key in merge.keys if isinstance(key.in_target, exp.Column)]
    columns = list(map(quoted, sums))

    def added(source: Merge, sign: str) -> str:
        amounts = ", ".join(f"{sign}({sql_of(value)})" for value in sums.values())
        where = f" WHERE {test}" if (test := source.inserts_if(with_metadata=True)) else ""
        return f"SELECT {', '.join(source.source_keys)}, {amounts}, 0, {sign}1 FROM {sql_of(source.using)}{where}"

    negated = ", ".join(f"-{column} AS {column}" for column in columns)
    branches = [f"SELECT {', '.join(keys)}, {negated}, 1 AS in_target, 0 AS in_source FROM {table}"]
    branches += added(totals.since, ""), *([added(totals.unread, "-")] if totals.unread else [])
    branches += [f"SELECT {', '.join([*keys, *columns])}, 0, 1 FROM {totals.before}"] if totals.before else []
    differences = ", ".join(f"SUM({column}) AS {column}" for column in columns)
    query = (
        f"SELECT {', '.join(keys)}, {differences}, SUM(in_target) > 0 AS is_there, SUM(in_source) > 0 AS is_due"
        f" FROM ({' UNION ALL '.join(branches)}) GROUP BY {', '.join(keys)}"
    )
    differs = " OR ".join(f"ROUND({column}, {_DIGITS}) <> 0" for column in columns)
    return f"({query})", f"{differs} OR (is_due AND NOT is_there)"


def add_what_is_lacking(totals: Totals, table: str) -> GuardedWrite:
    merge, sums = totals.since, totals.since.sums() or {}
    lacking, differs = _lacking(totals, table)
    keys = {column_name(key.in_target): key for key in merge.keys if isinstance(key.in_target, exp.Column)}
    on = (key.equating(merge.own(name), f"lacking.{quoted(name)}") for name, key in keys.items())
    updates = (
        f"{quoted(name)} = "
        + (f"COALESCE({merge.own(name)}, 0) + lacking.{quoted(name)}" if name in sums else sql_of(value))
        for name, value in merge.updated
    )
    values = (
        f"lacking.{quoted(name)}" if name in sums or name in keys else sql_of(value)
        for name, value in merge.inserted.items()
    )
    statement = (
        f"MERGE INTO {merge.target} USING {MISSING} AS lacking ON {' AND '.join(on)}"
        f" WHEN MATCHED THEN UPDATE SET {', '.join(updates)}"
        f" WHEN NOT MATCHED THEN INSERT ({', '.join(map(quoted, merge.inserted))}) VALUES ({', '.join(values)})"
    )
    missing = temporary_table(MISSING, f"SELECT * FROM {lacking} WHERE {differs}")
    note = Note("What each total lacks, up to the offset of the stream.")
    return GuardedWrite([note, missing, count_into("to_load", MISSING)], [statement], overwrites=True)


def compared_totals(totals: Totals, table: str) -> str:
    lacking, differs = _lacking(totals, table)
    return (
        f"COUNT(*) AS source_count, COUNT(*) - COALESCE(COUNT_IF({differs}), 0) AS target_count,"
        f" COALESCE(COUNT_IF({differs}), 0) AS differing_rows FROM {lacking}"
    )
