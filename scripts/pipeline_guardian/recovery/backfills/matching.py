"""Holds the rows that are due against those that a table has: which are missing, and whether the two agree.

Rows are matched by count as well as by value, since equal rows can be real, and NULL matches NULL.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pipeline_guardian.recovery.lookups import has_rows
from pipeline_guardian.recovery.operations import Operation, Query, Set

# Temporary tables, which end with the session.
DUE, MISSING = "guardian_due", "guardian_missing"
ADD_TO_THE_COUNT = Set("backfilled", "INTEGER", "backfilled + to_load")


class Side(NamedTuple):
    """Rows, and the expressions that tell one of them from another."""

    source: str
    identity: Sequence[str]


class GuardedWrite(NamedTuple):
    """Its preparation holds DDL, and sets `to_load`. Its statements can share one transaction."""

    preparation: list[Operation]
    statements: list[Operation]
    overwrites: bool


def temporary_table(name: str, query: str) -> str:
    return f"CREATE OR REPLACE TEMPORARY TABLE {name} AS {query}"


def any_is_null(keys: Sequence[str]) -> str:
    return " OR ".join(f"{key} IS NULL" for key in keys) or "FALSE"


def repeats_a_key(source: str, keys: Sequence[str], is_null: str) -> Query:
    repeated = f"SELECT 1 FROM {source} WHERE NOT ({is_null}) GROUP BY {', '.join(keys)} HAVING COUNT(*) > 1"
    return has_rows(f"({repeated})")


def _parts(side: Side) -> list[str]:
    return [f"part_{number}" for number in range(1, len(side.identity) + 1)]


def _named(side: Side) -> str:
    return ", ".join(f"{value} AS {part}" for value, part in zip(side.identity, _parts(side), strict=True))


def not_yet_loaded(due: Side, loaded: Side, *, always: str | None = None, apart_from: str | None = None) -> str:
    """`always` is true of the rows to take in any case. `apart_from` is the table as it was before these were due."""
    parts = _parts(due)
    copies = f"SELECT {_named(loaded)}, COUNT(*) AS copies FROM {loaded.source} GROUP BY ALL"
    if apart_from:
        both = f"SELECT {_named(loaded)}, 1 AS copy FROM {loaded.source}"
        both += f" UNION ALL SELECT {_named(loaded)}, -1 FROM {apart_from}"
        copies = f"SELECT {', '.join(parts)}, SUM(copy) AS copies FROM ({both}) GROUP BY ALL"
    extra, is_wanted = (f", COALESCE({always}, TRUE) AS is_wanted", "due.is_wanted OR ") if always else ("", "")
    same = " AND ".join(f"due.{part} IS NOT DISTINCT FROM loaded.{part}" for part in parts)
    number = f"ROW_NUMBER() OVER (PARTITION BY {', '.join(f'due.{part}' for part in parts)} ORDER BY NULL)"
    return (
        f"SELECT due.* EXCLUDE ({', '.join([*parts, *(['is_wanted'] if always else [])])})"
        f" FROM (SELECT *, {_named(due)}{extra} FROM {due.source}) AS due LEFT JOIN ({copies}) AS loaded ON {same}"
        f" QUALIFY {is_wanted}{number} > COALESCE(loaded.copies, 0)"
    )


class Sides(NamedTuple):
    due: list[Side]
    loaded: Side
    # How many of the identity's first parts make a row unique, unless one is NULL. A surplus of it is then a fault.
    unique_parts: int | None
    apart_from: str | None = None
    # The table should have no other rows.
    is_exhaustive: bool = False
    # Each is a FROM, of further rows of the table that are wrong.
    wrong: Sequence[str] = ()


def compared(sides: Sides) -> str:
    """The select list and the FROM of a comparison."""
    parts = _parts(sides.loaded)
    branches = [f"SELECT {_named(sides.loaded)}, 0 AS in_source, 1 AS in_target FROM {sides.loaded.source}"]
    branches += (f"SELECT {', '.join(side.identity)}, 1, 0 FROM {side.source}" for side in sides.due)
    branches += [f"SELECT {', '.join(sides.loaded.identity)}, 0, -1 FROM {sides.apart_from}"] * bool(sides.apart_from)
    may_repeat = "TRUE" if sides.unique_parts is None else any_is_null(parts[: sides.unique_parts])
    held = f"GREATEST(IFF({may_repeat}, LEAST(SUM(in_target), SUM(in_source)), SUM(in_target)), 0)"
    rows = " UNION ALL ".join(branches)
    counts = f"SELECT SUM(in_source) AS due, {held} AS held FROM ({rows}) GROUP BY {', '.join(parts)}"
    surplus = "".join(f" UNION ALL SELECT 0, 1 FROM {wrong}" for wrong in sides.wrong)
    judged = f"SELECT due, held FROM ({counts})" + ("" if sides.is_exhaustive else " WHERE due > 0")
    return (
        "COALESCE(SUM(due), 0) AS source_count, COALESCE(SUM(held), 0) AS target_count,"
        f" COALESCE(SUM(ABS(due - held)), 0) AS differing_rows FROM ({judged}{surplus})"
    )
