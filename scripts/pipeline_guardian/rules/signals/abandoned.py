"""Streams that everybody stopped using long ago."""

from pipeline_guardian.flow.liveness import is_live
from pipeline_guardian.model.objects import Stream, Task
from pipeline_guardian.model.times import Instant, latest
from pipeline_guardian.rules.engine.facts import Facts


def is_long_ago(moment: Instant | None, facts: Facts) -> bool:
    return bool(moment and facts.now and facts.now - moment > facts.settings.thresholds.retired_after)


def _has_long_been_idle(task: Task, facts: Facts) -> bool:
    root, runs = facts.pipeline.root_of(task), task.history.recent
    last_active = latest(task.suspended_on, root.suspended_on, task.created_on, runs[-1].at if runs else None)
    return not is_live(task, facts.pipeline) and is_long_ago(last_active, facts)


def is_abandoned(stream: Stream, facts: Facts) -> bool:
    """Stale for long, and nothing that runs depends on it. Without the tasks' SQL, that cannot be known."""
    derived, readers = facts.derived, facts.derived.uses[stream.id].readers
    may_have_unseen_readers = not facts.pipeline.bodies or stream.name[:-2] in derived.databases_with_hidden_sql
    return (
        is_long_ago(stream.stale_after, facts)
        and stream.id not in derived.feeds_live
        and all(_has_long_been_idle(task, facts) for task in readers)
        and (bool(readers) or not may_have_unseen_readers)
    )
