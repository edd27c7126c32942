"""TASK_FAILED: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause, Sign
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.objects import Object, Stream, Table, Task
from pipeline_guardian.model.records import replace
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import TASK_SUCCEEDS
from pipeline_guardian.rules.advice.steps import FIND_BAD_ROWS, FIX_THE_CAUSE, lacks_its_error
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.needs import a_time_zone
from pipeline_guardian.rules.engine.rule import Candidates, Fix, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.causal_links import (
    found_on,
    in_time,
    stale_stream_above,
    stale_streams_of,
    stop_above,
)
from pipeline_guardian.rules.signals.current_failure import failure_signal

# No rerun can succeed while these hold, and the stream's or the input's own steps cover them.
_NOT_BY_RERUN = (Cause.STREAM_STALE, Cause.SOURCE_REPLACED, Cause.UPSTREAM)


def _failed(task: Task, facts: Facts) -> Signal | None:
    signal = failure_signal(task, facts, "run")
    if signal is None:
        return None
    run = task.history.latest
    if run and run.when and (task.created_on or 0.0) > run.finished:
        unknown = "The task was replaced after this failure, and has not run since."
        return replace(signal, severity=Severity.MEDIUM, unknowns=(*signal.unknowns, unknown))
    return signal


def _duplicates_above(finding: Finding, facts: Facts) -> Candidates:
    if finding.signal.failure and finding.signal.failure.sign is Sign.DUPLICATE_ROWS:
        read = facts.pipeline.inputs(finding.subject, Object)
        sources = [table for obj in read if isinstance(obj, Stream) for table in facts.pipeline.inputs(obj, Table)]
        duplicates = filter(None, found_on([*read, *sources], facts, Code.DUPLICATE_DELIVERY))
        yield from (above for above in duplicates if in_time(above, finding))


def task_error_explained_by(finding: Finding, facts: Facts) -> Candidates:
    yield from stale_stream_above(finding, facts)
    yield from _duplicates_above(finding, facts)
    yield from stop_above(finding, facts)


RULE = Rule(
    Code.TASK_FAILED,
    (Task,),
    _failed,
    stage=Stage.FAILURES,
    needs=(a_time_zone("task_history"),),
    source="task_history",
    traits=Trait.STOPS_DELIVERY | Trait.DOES_NOT_RUN | Trait.FAILED | Trait.CARRIES_AN_ERROR,
    explained_by=task_error_explained_by,
    headline="is failing",
    meaning="Of the task's runs that succeeded or failed, the latest failed. Later skips do not clear it.",
    severity="high; medium if the task has been replaced since; low if it is dormant",
    steps=(
        RecoveryStep(
            Phase.PRESERVE,
            "Save the failed runs of {name}, with their errors and query ids.",
            queries.task_runs,
            when=lacks_its_error,
        ),
        FIND_BAD_ROWS,
        FIX_THE_CAUSE,
        RecoveryStep(
            Phase.REPLAY,
            "Run the graph of {name} once, with RETRY LAST if it has not been altered since it failed.",
            queries.task_runs,
            risk="duplicates: a rerun repeats the statements that had committed",
            stop_if="The same error returns, or a run of the graph is still active.",
            fix=Fix.RUN_AGAIN,
            unless=_NOT_BY_RERUN,
            when=lambda finding, facts: not stale_streams_of(finding.subject, facts),  # no rerun cures a stale stream
        ),
    ),
    invariants=(TASK_SUCCEEDS,),
)
