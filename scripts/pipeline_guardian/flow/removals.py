"""Finds the hour in which a table lost rows that it does not usually lose, and has not got back."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from pipeline_guardian.model.history import RowChanges
from pipeline_guardian.model.times import DAY, Instant


class Removal(NamedTuple):
    hour: Instant
    rows: int
    # Of the rows that it held. None when its row count is unknown.
    share: float | None
    # What it gets in an average day.
    daily: float


def find_removal(hours: Sequence[RowChanges], row_count: int | None, watched_since: Instant | None) -> Removal | None:
    """`hours` are oldest first, and `row_count` is today's."""
    worst = max(hours, key=lambda hour: (hour.removed or 0) - hour.added, default=None)
    if worst is None or (lost := (worst.removed or 0) - worst.added) <= 0:
        return None
    before, after = [hour for hour in hours if hour < worst], [hour for hour in hours if hour > worst]
    watched_for = worst.start - min(watched_since or hours[0].start, hours[0].start)
    # A staging table is emptied, and a log is purged, again and again.
    is_routine = sum(3 * ((hour.removed or 0) - hour.added) >= lost for hour in hours) > 2
    is_routine |= any(
        3 * ((hour.removed or 0) - hour.added) >= lost for hour in before if hour.start <= worst.start - DAY / 2
    )
    if is_routine or watched_for < DAY:
        return None
    # Far more rows than usual, before or after: a reload, or the duplicates that were then cleaned up.
    growth = [hour.added - (hour.removed or 0) for hour in (*before, *after)]
    usual = median([rows for rows in growth[: len(before)] if rows > 0] or [0])
    if 2 * sum(rows - usual for rows in growth if rows > 1.5 * usual) > lost:
        return None
    held = None if row_count is None else max(row_count - sum(growth[len(before) :]), 0) + lost
    daily = max(sum(growth[: len(before)]), 0) * DAY / watched_for
    return Removal(worst.start, lost, lost / held if held else None, daily)
