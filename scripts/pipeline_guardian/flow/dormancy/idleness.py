"""Since when a job has done nothing, by its own rows."""

from typing import NamedTuple

from pipeline_guardian.graph.links import EdgeRole
from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.objects import DynamicTable, Object, Pipe, Runner, Stored, Table, Task, history_of
from pipeline_guardian.model.times import DAY, Instant, latest

IN_A_TASK_GRAPH = EdgeRole.ORDER | EdgeRole.FINALIZES
_BY_CHOICE = (None, "USER_SUSPENDED", "UPSTREAM_USER_SUSPENDED", "CLONED_AUTO_SUSPENDED")


class Stop(NamedTuple):
    """A job that has not delivered for a good while."""

    # The first half of the reason.
    words: str
    since: Instant
    # For longer than `retired_after`.
    is_long: bool = False
    # Somebody left it off, and it did not break.
    is_chosen: bool = False


def has_only_failed(job: Runner | Pipe) -> bool:
    """For days on end, with no success anywhere in the history."""
    history = history_of(job)
    failing = [hour for hour in history.hours if hour.failed]
    if history.last_success or sum(hour.failed for hour in failing) < thresholds.FAILURES_TO_BE_A_HABIT:
        return False
    return failing[-1].start - failing[0].start >= thresholds.SETTLED


def gave_up_at(job: Object, now: Instant) -> Instant | None:
    """For a task whose whole life is in the history, and which was left off after failing from its first run."""
    if not (isinstance(job, Task) and job.suspended and job.suspended_on and job.history.failures.count):
        return None
    is_all_seen = job.created_on is not None and (job.history.since or now) <= job.created_on
    is_left = job.suspended_reason not in _BY_CHOICE and now - job.suspended_on >= DAY
    return job.suspended_on if is_all_seen and is_left and not job.history.last_success else None


def is_manual(job: Object, pipeline: Pipeline) -> bool:
    if not isinstance(job, Task) or job.scheduled is not False or job.conditional is not False:
        return False
    is_cut_off = job.suspended_reason not in _BY_CHOICE
    return not is_cut_off and not pipeline.before(job, Task, IN_A_TASK_GRAPH | EdgeRole.EXECUTES)


def last_delivery(job: Runner | Pipe, pipeline: Pipeline) -> Instant | None:
    """No earlier than the truth, for a job whose history shows none."""
    if isinstance(job, DynamicTable):
        return job.data_timestamp or job.created_on
    if isinstance(job, Pipe) and job.status and job.status.last_ingested:
        return job.status.last_ingested
    altered = [table.last_altered for table in pipeline.after(job, Table, EdgeRole.DATA | EdgeRole.CLEANS)]
    return latest(*altered) if all(altered) else None


def off_since(job: Runner | Pipe, pipeline: Pipeline, *, has_task_history: bool) -> tuple[Instant | None, bool]:
    """When it last did anything, if it is off or idle, and whether somebody chose that."""
    recent = history_of(job).recent
    last_tried = recent[-1].at if recent else None
    if isinstance(job, Pipe):
        status = job.status
        is_paused = status is not None and status.state == "PAUSED"
        is_waited_on = status is None or (bool(status.pending) and not is_paused)
        last = status and latest(last_tried, status.last_ingested, status.since)
        never = job.created_on if status and status.state != "RUNNING" else None
        return None if is_waited_on else last or never, is_paused
    is_chosen = job.suspended_reason in _BY_CHOICE and not (recent and job.history.recent[-1].auto_suspended)
    if isinstance(job, DynamicTable):
        since = job.suspended_on or job.data_timestamp if job.suspended else job.data_timestamp
        return since, is_chosen and bool(job.suspended and job.suspended_on)
    if is_manual(job, pipeline):
        is_seen = last_tried or has_task_history or job.suspended_on
        return latest(last_tried, job.suspended_on, job.created_on) if is_seen else None, is_chosen
    never_ran = job.created_on if isinstance(job, Task) and job.never_committed else None
    dated = latest(job.suspended_on, last_tried) or never_ran or last_delivery(job, pipeline)
    return latest(dated, job.created_on) if job.suspended and dated else None, is_chosen


def sources_of(job: Object, pipeline: Pipeline) -> dict[str, Object]:
    """The tables that it reads, through streams and views."""
    read = pipeline.with_stream_sources(pipeline.inputs(job, Object))
    own = {table.id for table in pipeline.after(job, Object)}
    return {obj.id: obj for obj in read if isinstance(obj, Stored) and obj.id not in own}
