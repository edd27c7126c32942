"""PIPE_PAUSED: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Deadline, Severity, Signal, Trait
from pipeline_guardian.model.objects import Pipe
from pipeline_guardian.model.times import DAY, iso
from pipeline_guardian.model.wording import counted
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import NO_REPEATED_FILES, PIPE_LOADS, PIPE_RUNNING
from pipeline_guardian.rules.advice.steps import RELOAD_MISSED_FILES, SAVE_PIPE_STATUS
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Fix, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.loads import last_delivery

HOW_IT_WAS_PAUSED = "When it was paused, and whether on the pipe, its schema or the account."


def _paused(pipe: Pipe, facts: Facts) -> Signal | None:
    status = pipe.status
    if status is None or status.state != "PAUSED":
        return None
    last, now = last_delivery(pipe), status.checked_at or (facts.now if status.since else None)
    # Events older than the limit have dropped out of the queue, so its oldest file then understates the pause.
    limit = thresholds.PAUSED_PIPE_KEEPS_EVENTS
    overdue = last and now and now - last > limit and now - (status.oldest_pending or last) > limit - DAY
    since = status.since or (last if overdue else status.oldest_pending or last)
    deadline = Deadline(since + limit, "the pipe goes stale, and its oldest queued files drop") if since else None
    urgent = deadline is not None and now is not None and deadline.at - now < thresholds.URGENT
    waiting = "" if status.pending is None else f", with {counted(status.pending, 'file')} pending"
    return Signal(
        Severity.MEDIUM if status.pending == 0 else Severity.CRITICAL if urgent else Severity.HIGH,
        Cause.OPERATOR,
        f"it is PAUSED{f' since {iso(status.since)}' if status.since else ''}{waiting}."
        + (f" Its last load was at {iso(last)}." if last else ""),
        Confidence.OBSERVED,
        unknowns=() if status.since else (HOW_IT_WAS_PAUSED,),
        onset=since,
        state=f"is paused{waiting}",
        deadline=deadline,
        stopped=True,
        stopped_at=since,
        source=None if status.checked_at or not status.since else "events",
    )


RULE = Rule(
    Code.PIPE_PAUSED,
    (Pipe,),
    _paused,
    stage=Stage.STATES,
    source="pipe_status",
    traits=Trait.STOPS_DELIVERY | Trait.DOES_NOT_RUN | Trait.NEEDS_A_COUNT,
    headline="is paused",
    meaning="The pipe is paused. After 14 days it is stale, and its oldest queued files drop.",
    severity="high; critical within 48 hours of the 14 days, or past them; medium if no file is pending",
    steps=(
        SAVE_PIPE_STATUS,
        RecoveryStep(
            Phase.CHANGE,
            "Resume {name}. If its owner changed during the pause, that takes SYSTEM$PIPE_FORCE_RESUME.",
            queries.pipe_status,
            risk="duplicates: queued files that were loaded by hand meanwhile load again",
            stop_if="Whoever paused it still needs it paused, or the queued files were loaded another way.",
            fix=Fix.RESUME_THE_PIPE,
            resumes=True,
        ),
        RELOAD_MISSED_FILES,
    ),
    invariants=(PIPE_RUNNING, PIPE_LOADS, NO_REPEATED_FILES),
)
