"""STREAM_STALE_SOON: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Deadline, Finding, Severity, Signal, Trait
from pipeline_guardian.model.objects import Stream, Task
from pipeline_guardian.model.schedules import tick_after
from pipeline_guardian.model.times import Instant, iso, roughly, spoken
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import STREAM_FRESH
from pipeline_guardian.rules.advice.steps import lacks_its_row
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.needs import a_clock, need
from pipeline_guardian.rules.engine.rule import Candidates, Fix, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.streams import possible_consumers


def _why_not_running(task: Task, facts: Facts) -> Finding | None:
    """The stop that keeps a task from running: its own, or that of a task in its graph."""
    root, success = facts.pipeline.root_of(task), task.history.last_success
    above = (
        stop
        for stop in facts.stops_above(task)
        if isinstance(stop.subject, Task)
        and facts.pipeline.root_of(stop.subject) is root
        and (not success or success.began <= (stop.signal.stopped_at or success.began))
    )
    own = facts.found(task, Trait.DOES_NOT_RUN)
    return own or next(above, None) or facts.found(root, Code.TASK_SUSPENDED)


def _next_run(task: Task, now: Instant, facts: Facts) -> Instant | None:
    """A schedule of minutes counts from its last run."""
    root = facts.pipeline.root_of(task)
    last = root.history.latest.at if root.history.latest and root.history.latest.when else now
    tick = tick_after(root.schedule, last) if root.schedule else None
    return tick_after(root.schedule, now) if root.schedule and tick and tick < now else tick


def _is_sure(consumers: list[Task], facts: Facts) -> bool:
    """They run, so their schedule is the only reason. One that has stopped is its own finding."""
    return not any(_why_not_running(task, facts) for task in consumers)


def _will_consume(task: Task, deadline: float, now: float, facts: Facts) -> bool:
    in_time = deadline <= now or (_next_run(task, now, facts) or now) < deadline
    stop = _why_not_running(task, facts)
    run_by_hand = stop and stop.signal.severity is Severity.LOW and task.history.last_success
    return in_time and (not stop or bool(run_by_hand))


def _stale_soon(stream: Stream, facts: Facts) -> Signal | None:
    deadline, now = stream.stale_after, facts.now
    if facts.found(stream, Code.STREAM_STALE) or now is None or deadline is None:
        return None
    consumers = list(possible_consumers(stream, facts))
    runs = [_next_run(task, now, facts) for task in consumers]
    next_run = min(filter(None, runs)) if runs and all(run and run >= deadline > now for run in runs) else None
    if deadline - now >= facts.settings.thresholds.stale_warning and not (next_run and _is_sure(consumers, facts)):
        return None
    working = any(_will_consume(task, deadline, now, facts) for task in consumers)
    if working and deadline > now:
        return None
    # A stream that never had more than two days says nothing by having less.
    short_lived = deadline > now and stream.created_on is not None and deadline - stream.created_on <= thresholds.URGENT
    when = f"in {spoken(deadline - now)}" if deadline > now else f"{spoken(now - deadline)} ago"
    why = f", and its consumer next runs at {iso(next_run)}" if next_run else ", and no working consumer is seen"
    return Signal(
        Severity.MEDIUM if working or short_lived or deadline - now >= thresholds.URGENT else Severity.CRITICAL,
        Cause.STREAM_STALE,
        f"stale_after is {iso(deadline)}, {when}{'' if working else why}.",
        unknowns=("stale_after is a forecast: reads may work for a while past it.",),
        deadline=Deadline(deadline, f"{stream.id} may go stale and lose its unread changes"),
        state=f"goes stale in {roughly(deadline - now)}" if deadline > now else f"was due to go stale {when}",
    )


def _explained_by(finding: Finding, facts: Facts) -> Candidates:
    if isinstance(finding.subject, Stream):
        yield from (_why_not_running(task, facts) for task in possible_consumers(finding.subject, facts))


RULE = Rule(
    Code.STREAM_STALE_SOON,
    (Stream,),
    _stale_soon,
    stage=Stage.EFFECTS,
    needs=(
        need(
            "When these streams go stale is unknown",
            "Run SHOW STREAMS with a role that can see the source's retention setting.",
            unmet=lambda stream, _: stream.stale is False and stream.stale_after is None,
        ),
        a_clock(lambda stream, _: stream.stale is False),
    ),
    source="streams",
    explained_by=_explained_by,
    headline="is about to go stale",
    meaning="The stream is not reported stale, but stale_after is past, under 48 hours away with no working"
    " consumer, or before its consumer's next scheduled run.",
    severity="critical; medium if a consumer works, 48 hours are left, or the stream never had more",
    steps=(
        RecoveryStep(
            Phase.CHECK,
            "Confirm the stale_after of {name}. Do not probe with SYSTEM$STREAM_HAS_DATA, which moves it.",
            queries.show,
            when=lacks_its_row,
        ),
        RecoveryStep(
            Phase.CHANGE,
            "Buy time: raise MAX_DATA_EXTENSION_TIME_IN_DAYS on the source of {name}.",
            queries.show,
            risk="cost: the source keeps more history",
            stop_if="The stream is already stale. More retention revives nothing.",
            fix=Fix.KEEP_HISTORY_LONGER,
            urgent=True,
        ),
    ),
    invariants=(STREAM_FRESH,),
)
