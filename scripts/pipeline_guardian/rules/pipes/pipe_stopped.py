"""PIPE_STOPPED: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Severity, Signal, Trait
from pipeline_guardian.model.objects import Pipe
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import iso
from pipeline_guardian.rules.advice.invariants import NO_REPEATED_FILES, PIPE_LOADS, PIPE_RUNNING
from pipeline_guardian.rules.advice.steps import FIX_THE_CAUSE, RELOAD_MISSED_FILES, SAVE_PIPE_STATUS
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.needs import the_dataset
from pipeline_guardian.rules.engine.rule import Rule, Stage
from pipeline_guardian.rules.signals.loads import last_delivery, refresh_deadline

_STOP_CAUSES = {
    "STOPPED_CLONED": Cause.CLONED,
    "STOPPED_STAGE_ALTERED": Cause.STAGE_CHANGED,
    "STOPPED_STAGE_DROPPED": Cause.STAGE_CHANGED,
    "STOPPED_NOTIFICATION_INTEGRATION_DROPPED": Cause.STAGE_CHANGED,
    "STOPPED_FILE_FORMAT_DROPPED": Cause.MISSING_OR_UNAUTHORIZED,
    "STOPPED_MISSING_TABLE": Cause.MISSING_OR_UNAUTHORIZED,
    "STOPPED_MISSING_PIPE": Cause.INTERNAL,
    "STOPPED_BY_SNOWFLAKE_ADMIN": Cause.INTERNAL,
    "STOPPED_FEATURE_DISABLED": Cause.INTERNAL,
    "STALLED_STAGE_PERMISSION_ERROR": Cause.STAGE_ACCESS,
    "STALLED_INTERNAL_ERROR": Cause.INTERNAL,
}


def _has_no_state(pipe: Pipe, facts: Facts) -> bool:
    is_asked_about = pipe.listed or "pipe_status" in facts.evidence.coverage
    return is_asked_about and not pipe.streaming and (pipe.status is None or pipe.status.state is None)


def _stopped(pipe: Pipe, facts: Facts) -> Signal | None:
    status = pipe.status
    if status is None:
        return None
    is_stopped = status.error is not None if status.state is None else status.state.startswith(("STOPPED", "STALLED"))
    if not is_stopped:
        return None
    cause = _STOP_CAUSES.get(status.state or "") or (status.error.cause if status.error else Cause.UNKNOWN)
    state = status.state if (status.state or "").replace("_", "").isalpha() else "stopped"
    evidence = f"it is {state}." if status.state else "it has an invalid_reason."
    signal = Signal(
        Severity.MEDIUM,
        cause,
        evidence,
        Confidence.OBSERVED,
        failure=status.error,
        state=f"is {state}" if status.state else None,
        source="events" if status.since and not status.checked_at else "pipe_status" if status.state else "pipes",
    )
    last = last_delivery(pipe)
    if cause is Cause.CLONED and last is None:  # a clone that has loaded is one that people rely on
        return signal
    since = status.since or status.oldest_pending or last
    evidence += f" It stopped at {iso(status.since)}." if status.since else ""
    evidence += f" Its last load was at {iso(last)}." if last else ""
    signal = replace(signal, severity=Severity.HIGH, evidence=evidence, onset=since, deadline=refresh_deadline(last))
    return replace(signal, stopped=True, stopped_at=since)


RULE = Rule(
    Code.PIPE_STOPPED,
    (Pipe,),
    _stopped,
    stage=Stage.STATES,
    needs=(the_dataset("pipe_status", "The state of these pipes is unknown", unmet=_has_no_state),),
    source="pipe_status",
    traits=Trait.STOPS_DELIVERY | Trait.DOES_NOT_RUN | Trait.CARRIES_AN_ERROR | Trait.NEEDS_A_COUNT,
    headline="has stopped loading",
    meaning="The pipe's state is STOPPED_* or STALLED_*, or SHOW PIPES calls it invalid.",
    severity="high; medium for a clone that has never loaded",
    steps=(SAVE_PIPE_STATUS, FIX_THE_CAUSE, RELOAD_MISSED_FILES),
    invariants=(PIPE_RUNNING, PIPE_LOADS, NO_REPEATED_FILES),
)
