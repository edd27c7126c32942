"""When a stream was last read, which is where its unread changes begin."""

from pipeline_guardian.flow.derived import Derived
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.history import Outcome
from pipeline_guardian.model.objects import Stream, Table, Task
from pipeline_guardian.model.schedules import usual_interval
from pipeline_guardian.model.times import DAY, HOUR, Instant, Seconds, latest

DEFAULT_EXTENSION, LONGEST_EXTENSION = 14 * DAY, 90 * DAY


def last_read(stream: Stream, readers: list[Task], derived: Derived) -> Instant | None:
    """No later than the truth. None when nothing bounds it."""
    reads = [(run.began or None) if (run := task.history.last_success) else None for task in readers]
    if reads and all(reads):
        return latest(min(filter(None, reads)), stream.created_on)
    if stream.stale_after is None:
        return stream.created_on
    # stale_after is the last read plus the source's extension, which the evidence does not give.
    retention = max((table.retention or 0.0 for table in derived.pipeline.inputs(stream, Table)), default=0.0)
    by_default = stream.stale_after - max(retention, DEFAULT_EXTENSION)
    stops = [at for task in readers if (at := _stopped_at(task, derived))]
    if stops and 0 <= min(stops) - by_default <= thresholds.STOPPED_AT_ITS_LAST_READ + _interval(readers, derived):
        return latest(by_default, stream.created_on)
    return latest(stream.stale_after - LONGEST_EXTENSION, stream.created_on)


def _stopped_at(task: Task, derived: Derived) -> Instant | None:
    streak = task.history.streak.sample
    stops = (task.suspended_on, derived.pipeline.root_of(task).suspended_on, streak[0].when if streak else None)
    return min(filter(None, stops), default=None)


def _interval(readers: list[Task], derived: Derived) -> Seconds:
    schedules = filter(None, (derived.pipeline.root_of(task).schedule for task in readers))
    return max((usual_interval(schedule, derived.now or 0.0) for schedule in schedules), default=0.0)


def last_success_before(task: Task, moment: Instant) -> Instant | None:
    """No later than the truth. Behind the latest runs, only the hour is known."""
    history = task.history
    runs = (run for run in (*history.recent, history.last_success) if run and run.outcome is Outcome.SUCCEEDED)
    hours = (hour.start for hour in history.hours if hour.succeeded and hour.start + HOUR <= moment)
    return latest(*(run.began for run in runs if 0 < run.began < moment), *hours)
