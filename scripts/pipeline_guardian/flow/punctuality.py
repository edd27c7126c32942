"""Whether a table's own rows show that it got them when it usually does, and what is usual for it."""

from itertools import pairwise
from statistics import median, median_low
from typing import NamedTuple

from pipeline_guardian.flow.baseline import Baseline, Hours, Side
from pipeline_guardian.flow.derived import Derived
from pipeline_guardian.flow.meters import Meter, last_current
from pipeline_guardian.flow.rhythm import HOURS_A_DAY, hour_of
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.objects import DynamicTable, Object, Pipe, Table, Task
from pipeline_guardian.model.schedules import tick_after
from pipeline_guardian.model.times import DAY, HOUR, Instant, Seconds, latest

# The DML history is six hours behind at most, and its last hour is not whole.
_SLOWEST_COUNTS = 7 * HOUR


class Pace(NamedTuple):
    # In an hour that has any.
    rows: int
    interval: Seconds
    longest_rest: Seconds


def pace_of(meter: Meter | None) -> Pace | None:
    if meter is None or len(meter.rows) < thresholds.FEWEST_PAST_WRITES:
        return None
    interval = median(later - earlier for earlier, later in pairwise(meter.rows))
    return Pace(median_low(meter.rows.values()), interval, meter.longest_rest)


def last_delivery(subject: Object, derived: Derived) -> Instant | None:
    """For a task its last success, and for a table its last rows, as exactly as the evidence says."""
    if isinstance(subject, Task):
        return success.finished if (success := subject.history.last_success) and success.when else None
    meter = derived.meters.of(subject)
    if not isinstance(subject, Table) or meter is None:
        return last_current(subject)
    exact = (arrival.end for arrival in derived.meters.arrivals(subject) if arrival.end - arrival.start < HOUR)
    counted = latest(meter.last_hour, *exact)
    altered = subject.last_altered
    # Past the counts, or in their last hour, LAST_ALTERED is the best that there is. Otherwise it was DDL.
    is_a_write = altered and (counted is None or altered > meter.through or 0 <= altered - counted < HOUR)
    return latest(counted, altered if is_a_write else None)


def rows_against_usual(meter: Meter, since: Instant) -> tuple[int | None, int | None]:
    """In the whole hours that its counts cover."""
    start, end = hour_of(since), hour_of(meter.through)
    if end <= start or meter.since > since + HOUR:
        return None, None
    rows = sum(count for hour, count in meter.rows.items() if start <= hour_of(hour) < end)
    hours = Hours.of(meter.rows, meter.through)
    if hours is None or start - hours.first < HOURS_A_DAY:
        return rows, None
    return rows, Baseline(hours, start - hours.first, Side.FEWER).expected()


def last_day_if_thin(meter: Meter | None) -> tuple[int, int] | None:
    """Its rows and the usual, if its last day of counts brought under half."""
    if meter is None or meter.is_rebuilt:
        return None
    start = meter.through // HOUR * HOUR - DAY
    rows, usual = rows_against_usual(meter, start)
    if rows is None or usual is None or usual < thresholds.FEW_ROWS or 2 * rows >= usual:
        return None
    return rows, usual


def is_due(task: Task, derived: Derived) -> bool:
    """A run has been due since its last success, or nothing says when one is."""
    schedule, success = derived.pipeline.root_of(task).schedule, task.history.last_success
    due = tick_after(schedule, success.at) if schedule and success and success.when else None
    return due is None or success is None or due + success.duration + thresholds.LATE_RUN < (derived.now or 0.0)


def is_on_time(table: Object, derived: Derived) -> bool | None:
    """None when nothing shows it. A run that succeeded is no delivery."""
    now, last = derived.now or 0.0, last_delivery(table, derived)
    if isinstance(table, DynamicTable):
        target = derived.target_of(table)
        return None if last is None or target is None else now - last <= 2 * target
    if last is None:
        return None
    writers = [job for job in derived.pipeline.before(table, Object) if isinstance(job, Task | Pipe)]
    if any(isinstance(job, Task) and not is_due(job, derived) and _wrote(job, last) for job in writers):
        return True
    meter = derived.meters.of(table)
    if meter is None or (pace := pace_of(meter)) is None:
        return None
    known_through = now if isinstance(table, Table) and table.last_altered else min(meter.through, now)
    if known_through - last > thresholds.STEADY_WAIT_FACTOR * pace.longest_rest + thresholds.WAIT_MARGIN:
        return False
    return True if now - known_through <= _SLOWEST_COUNTS else None


def _wrote(task: Task, written_at: Instant) -> bool:
    run = task.history.last_success
    return run is not None and run.began // HOUR * HOUR <= written_at <= run.finished + thresholds.ONSET_SLACK
