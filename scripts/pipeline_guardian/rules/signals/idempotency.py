"""Whether running something again is safe, and when a rerun is in view."""

from pipeline_guardian.graph.replay_safety import WriteStep
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause, Sign
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.objects import Object, Stream, Task
from pipeline_guardian.rules.engine.facts import Facts


def is_idempotent(subject: Object, facts: Facts) -> bool:
    """By the team's word, by a snapshot's, or by its SQL. A stream is replayed through its consumers."""
    stated = facts.settings.about(subject.id).idempotent
    if stated is not None:
        return stated
    if subject.replay and subject.replay.idempotent is not None:
        return subject.replay.idempotent
    if isinstance(subject, Stream):
        readers = facts.derived.uses[subject.id].readers
        return bool(readers) and all(is_idempotent(task, facts) for task in readers)
    return isinstance(subject, Task) and all(step.write.idempotent for step in facts.derived.writes_of(subject))


def backfill_in_view(task: Object, facts: Facts) -> Finding | None:
    streams = (facts.found(stream, Trait.LOSES_DATA) for stream in facts.pipeline.inputs(task, Stream))
    at_risk = facts.found(task, Code.STREAM_OFFSET_AT_RISK)
    return at_risk if at_risk and at_risk.signal.severity >= Severity.HIGH else next(filter(None, streams), None)


def retry_in_view(task: Object, facts: Facts) -> Finding | None:
    error = facts.found(task, Trait.FAILED)
    never_started = error and error.signal.failure and error.signal.failure.sign is Sign.NEVER_STARTED
    return error if error and error.signal.severity >= Severity.HIGH and not never_started else None


def unsafe_steps(subject: Object, facts: Facts) -> list[WriteStep]:
    """The steps that the retry or the backfill now in view could make write twice."""
    if not isinstance(subject, Task) or subject.id not in facts.pipeline.bodies or not subject.deployed:
        return []
    backfill = backfill_in_view(subject, facts)
    if not (backfill or retry_in_view(subject, facts)) or is_idempotent(subject, facts):
        return []
    steps = facts.derived.writes_of(subject)
    return [step for step in steps if not step.write.idempotent and (backfill or not step.from_stream)]


def stated_risk(evidence: str, *unknowns: str) -> Signal:
    return Signal(Severity.MEDIUM, Cause.UNKNOWN, evidence, Confidence.STATED, unknowns)
