"""Passes on the deletes that a mirror missed: the keys that its source no longer has."""

from typing import NamedTuple

from sqlglot import exp

from pipeline_guardian.model.names import quoted
from pipeline_guardian.recovery.backfills.merges import Merge, assignments
from pipeline_guardian.sql.trees.nodes import is_volatile, sql_of


class MissedDeletes(NamedTuple):
    # A FROM and its WHERE.
    rows: str
    statement: str
    # True of a row that a mirror which only marks its deletes has not marked.
    is_live: str | None


def missed_deletes(merge: Merge) -> MissedDeletes | None:
    """`merge` must read the whole source. None where a missing key need not mean a delete."""
    using = merge.using.copy()
    if merge.on_a_delete is None or using.find(exp.Join, exp.Having, exp.SetOperation):
        return None
    # A row that a filter leaves out is still in the source.
    for where in list(using.find_all(exp.Where, exp.Qualify)):
        where.pop()
    is_gone = (
        f"NOT ({merge.never_matches(in_source=False)}) AND NOT EXISTS (SELECT 1 FROM {sql_of(using)} WHERE {merge.on})"
    )
    if not isinstance(merge.on_a_delete.args["then"], exp.Update):
        return MissedDeletes(f"{merge.target} WHERE {is_gone}", f"DELETE FROM {merge.target} WHERE {is_gone}", None)
    marks = assignments(merge.on_a_delete)
    if not marks or any(map(merge.reads_the_source, marks.values())):
        return None
    is_live = " OR ".join(
        f"{merge.own(column)} IS NULL"
        if is_volatile(value)
        else f"{merge.own(column)} IS DISTINCT FROM {sql_of(value)}"
        for column, value in marks.items()
        if not is_volatile(value) or all(map(is_volatile, marks.values()))
    )
    settings = ", ".join(f"{quoted(column)} = {sql_of(value)}" for column, value in marks.items())
    where = f"WHERE ({is_live}) AND {is_gone}"
    return MissedDeletes(f"{merge.target} {where}", f"UPDATE {merge.target} SET {settings} {where}", is_live)
