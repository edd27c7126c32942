"""The time from which a table lacks rows, and the times that no run of a task with a clock filter has covered."""

import math
from collections.abc import Iterator
from datetime import UTC, timedelta, tzinfo
from itertools import pairwise, zip_longest
from typing import NamedTuple

from msgspec import Struct

from pipeline_guardian.flow.derived import Derived
from pipeline_guardian.flow.feeds import Feed
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.clock_filters import ClockFilter
from pipeline_guardian.model.history import Outcome
from pipeline_guardian.model.objects import Object, Task
from pipeline_guardian.model.schedules import Cron, Schedule, tick_after, usual_interval
from pipeline_guardian.model.times import DAY, HOUR, Instant, Seconds, as_datetime
from pipeline_guardian.sql.literals import TIME_UNITS


class ClockGap(NamedTuple):
    """Between two successes. The first is None when the history does not reach it."""

    last_good: Instant | None
    next_good: Instant


class MissedWindow(Struct, frozen=True):
    table: Object
    start: Instant | None
    catches_up: bool | None
    why: str
    # None while it lasts.
    end: Instant | None = None
    # What must load the rows. None for a table that only waits for one upstream.
    loader: Object | None = None
    feed: Feed | None = None
    # The start of the loader's last good run, and the time by which another still takes the rows.
    last_good: Instant | None = None
    must_deliver_by: Instant | None = None
    # The times between two good runs of the loader that no run has covered.
    gaps: tuple[ClockGap, ...] = ()
    # The loader ran, but the rows reached its source too late for it.
    is_fed_late: bool = False
    # It has an invariant of its own, for a stream or for named files.
    is_checked_elsewhere: bool = False


def _cut(instant: Instant, unit: Seconds, zone: tzinfo) -> Instant:
    """As DATE_TRUNC does."""
    if unit < DAY:
        return instant - instant % unit if unit else instant
    day = as_datetime(instant).astimezone(zone).replace(hour=0, minute=0, second=0, microsecond=0)
    if months := round(unit / TIME_UNITS["MONTH"]):
        return day.replace(month=day.month - (day.month - 1) % months, day=1).timestamp()
    return (day - timedelta(days=day.weekday() if unit > DAY else 0)).timestamp()


def must_succeed_by(clock: ClockFilter, last_good: Instant, schedule: Schedule | None) -> Instant | None:
    """The latest run that still reaches back to where the last good one stopped. Days begin as its schedule's do."""
    if clock.dates_its_totals:  # a retry stands for the run that failed, until the next is nearly due
        first, second = (tick_after(schedule, last_good, number) if schedule else None for number in (1, 2))
        return second - min(thresholds.LATE_RUN, (second - first) / 2) if first and second else None
    if clock.width is None:
        return None
    zone = schedule.zone if isinstance(schedule, Cron) else UTC
    loaded_until = min(last_good, _cut(last_good, clock.upper.unit, zone) - clock.lag) if clock.upper else last_good
    latest_run, unit = loaded_until + (clock.lower.back or 0.0), clock.lower.unit
    # Half a unit more passes a long month or a change of the clocks.
    return _cut(_cut(latest_run, unit, zone) + 1.5 * unit, unit, zone) - 1 if unit else latest_run + thresholds.LATE_RUN


def first_missed_row(clock: ClockFilter, last_good: Instant) -> Instant:
    """Early enough in any time zone."""
    return min(last_good, last_good - clock.lag - clock.upper.unit) if clock.upper else last_good


def clock_gaps(task: Task, clock: ClockFilter, derived: Derived) -> list[ClockGap]:
    """Oldest first. A gap needs a sign that runs failed or were held back, since a paste may leave good ones out."""
    root = derived.pipeline.root_of(task)
    gaps = []
    for gap in _between_successes(task, root):
        limit = gap.last_good and must_succeed_by(clock, gap.last_good, root.schedule)
        due = tick_after(root.schedule, gap.last_good) if root.schedule and gap.last_good else None
        missed_a_tick = due is None or due + thresholds.LATE_RUN < gap.next_good
        is_too_late = missed_a_tick and (not limit or gap.next_good > limit)
        if gap.last_good is None and clock.width is not None:
            first = task.history.failures.sample[0].began
            is_too_late = gap.next_good > (must_succeed_by(clock, first, root.schedule) or 0.0) - _interval(root, first)
        if is_too_late and _was_held_up(task, root, gap, derived):
            gaps.append(gap)
    return gaps


def _interval(root: Task, at: Instant) -> Seconds:
    return usual_interval(root.schedule, at) if root.schedule else 0.0


def _between_successes(task: Task, root: Task) -> Iterator[ClockGap]:
    """Behind the latest runs, only the hour of a success is known."""
    history = task.history
    times = [run.began for run in history.recent if run.outcome is Outcome.SUCCEEDED and not run.failure]
    old = [hour for hour in history.hours if hour.succeeded and hour.start + HOUR <= (times[0] if times else math.inf)]
    first = old[0].start if old else times[0] if times else None
    if first and history.failures.count and 0 < history.failures.sample[0].at < first:
        yield ClockGap(None, first)
    interval = _interval(root, first or 0.0) if old else 0.0
    for hour, following in zip_longest(old, old[1:]):
        after = following.start if following else times[0] if times else None
        if interval >= HOUR and after:
            yield ClockGap(hour.start, after if following else after - after % HOUR)
        elif hour.failed and interval and hour.succeeded < HOUR // interval:
            yield ClockGap(hour.start - interval, hour.start + hour.failed * interval)
        if interval < HOUR and after and after > hour.start + 2 * HOUR:
            yield ClockGap(hour.start + HOUR - interval, after)
    yield from (ClockGap(*pair) for pair in pairwise(times))


def _was_held_up(task: Task, root: Task, gap: ClockGap, derived: Derived) -> bool:
    members = [task, root, *derived.pipeline.parents(task)]
    after, before = gap.last_good or 0.0, gap.next_good
    stops = [member.suspended_on for member in members]
    for history in (member.history for member in members):
        stops += (run.began for run in history.failures.sample)
        stops += (run.began for run in history.recent if run.outcome in (Outcome.CANCELLED, Outcome.FAILED))
        stops += (hour.start + 1 for hour in history.hours if hour.failed)
    return any(at and after < at < before for at in stops)
