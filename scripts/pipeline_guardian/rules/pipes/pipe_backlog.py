"""PIPE_BACKLOG: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Severity, Signal, Trait
from pipeline_guardian.model.objects import Pipe
from pipeline_guardian.model.times import spoken
from pipeline_guardian.model.wording import counted
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import PIPE_LOADS, PIPE_RUNNING
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.needs import a_clock, a_time_zone, the_dataset
from pipeline_guardian.rules.engine.rule import Phase, RecoveryStep, Rule, Stage


def _has_a_queue(pipe: Pipe, _: Facts) -> bool:
    return pipe.status is not None and pipe.status.state == "RUNNING" and bool(pipe.status.pending)


def _backlog(pipe: Pipe, facts: Facts) -> Signal | None:
    status = pipe.status
    if not (status and status.pending and status.checked_at and status.oldest_pending and status.state == "RUNNING"):
        return None
    waited = status.checked_at - status.oldest_pending
    if waited <= facts.settings.thresholds.pending_for:
        return None
    return Signal(
        Severity.HIGH,
        Cause.QUEUED,
        f"{counted(status.pending, 'file')} pending, the oldest for {spoken(waited)}.",
        unknowns=("Whether the queue is draining or growing.",),
        onset=status.oldest_pending,
        stopped=True,
        stopped_at=status.oldest_pending + facts.settings.thresholds.pending_for,
    )


RULE = Rule(
    Code.PIPE_BACKLOG,
    (Pipe,),
    _backlog,
    stage=Stage.STATES,
    needs=(
        the_dataset(
            "pipe_status",
            "How long files have been pending is unknown",
            unmet=lambda pipe, facts: _has_a_queue(pipe, facts) and pipe.status.oldest_pending is None,
        ),
        a_clock(_has_a_queue),
        a_time_zone("pipe_status"),
    ),
    source="pipe_status",
    traits=Trait.STOPS_DELIVERY,
    headline="has files waiting to load",
    meaning="A running pipe has had a file pending for over 15 minutes. A load takes about one.",
    severity="high",
    steps=(
        RecoveryStep(
            Phase.CHECK,
            "Read the status of {name} again. If oldestFileTimestamp has not moved, it is stuck and not just busy.",
            queries.pipe_status,
        ),
        RecoveryStep(
            Phase.CHANGE,
            "Keep the pending files on the stage. If {name} is stuck, open a support case. If it is busy, send files of"
            " 100 to 250 MB.",
            queries.loads,
            risk="loss: files that are moved or deleted while queued never load",
            stop_if="The plan is to recreate the pipe, which drops its queue and its load memory.",
        ),
    ),
    invariants=(PIPE_RUNNING, PIPE_LOADS),
)
