"""Finds when a table lost rows that it does not usually lose, and has not got back."""

from collections.abc import Collection, Iterator, Sequence
from statistics import median
from typing import NamedTuple

from pipeline_guardian.model import thresholds
from pipeline_guardian.model.history import RowChanges
from pipeline_guardian.model.times import DAY, HOUR, Instant

_MOST_JUDGED = 5


class Removal(NamedTuple):
    # The first of the hours, and the end of the last.
    start: Instant
    end: Instant
    rows: int
    # Of the rows that it held. None when its row count is unknown.
    share: float | None = None
    # What it gets in an average day.
    daily: float = 0.0


def _growth(hour: RowChanges) -> int:
    return hour.added - (hour.removed or 0)


def _losses(hours: Sequence[RowChanges]) -> list[Removal]:
    """Each run of neighbouring hours in which it shrank."""
    losses: list[Removal] = []
    for hour in (hour for hour in hours if _growth(hour) < 0):
        earlier = losses.pop() if losses and losses[-1].end == hour.start else Removal(hour.start, hour.start, 0)
        losses.append(Removal(earlier.start, hour.start + HOUR, earlier.rows - _growth(hour)))
    return losses


def _is_routine(loss: Removal, losses: list[Removal]) -> bool:
    """A staging table is emptied, and a log is purged, again and again."""
    alike = [other for other in losses if other is not loss and 3 * other.rows >= loss.rows]
    return len(alike) > 1 or any(
        other.end <= loss.start - DAY / 2 and 1.25 * other.rows >= loss.rows for other in alike
    )


def _is_a_smaller_batch(loss: Removal, hours: Sequence[RowChanges]) -> bool:
    """A table that each load replaces shrinks whenever a load is smaller than the last. Only far fewer rows count."""
    loads = [hour for hour in hours if hour.start < loss.start and hour.added]
    sizes = [hour.added for hour in loads if 2 * (hour.removed or 0) >= hour.added]
    size = max(hour.added for hour in hours if loss.start <= hour.start < loss.end)
    return 2 * len(sizes) > len(loads) and size > thresholds.SHORT_SHARE * min(sizes)


def find_removals(
    hours: Sequence[RowChanges], row_count: int | None, watched_since: Instant | None, purged_at: Collection[Instant]
) -> Iterator[Removal]:
    """The largest first. `hours` are oldest first, `row_count` is today's, and `purged_at` has hours."""
    losses = _losses(hours)
    # A known purge does not make another kind of loss usual.
    others = [loss for loss in losses if loss.start not in purged_at]
    for loss in sorted(losses, key=lambda loss: -loss.rows)[:_MOST_JUDGED]:
        watched_for = loss.start - min(watched_since or hours[0].start, hours[0].start)
        if watched_for < DAY or _is_routine(loss, losses if loss.start in purged_at else others):
            continue
        if _is_a_smaller_batch(loss, hours):
            continue
        gains = [_growth(hour) for hour in hours if hour.start < loss.start and _growth(hour) > 0]
        usual = median(gains or [0])
        # Far more rows than usual, just before or since: the duplicates that it cleaned up, or a reload.
        around = (_growth(hour) for hour in hours if hour.start >= loss.start - 3 * DAY)
        if 2 * sum(rows - usual for rows in around if rows > 1.5 * usual) > loss.rows:
            continue
        since = sum(_growth(hour) for hour in hours if hour.start >= loss.end)
        share = None if row_count is None else loss.rows / (max(row_count - since, 0) + loss.rows)
        yield loss._replace(share=share, daily=sum(gains) * DAY / watched_for)
