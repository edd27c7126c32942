"""TASK_ERROR_SWALLOWED: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Severity, Signal, Trait
from pipeline_guardian.model.history import Outcome
from pipeline_guardian.model.objects import Task
from pipeline_guardian.model.wording import counted
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import TASK_SUCCEEDS
from pipeline_guardian.rules.advice.steps import FIND_BAD_ROWS, FIX_THE_CAUSE, lacks_its_error
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.current_failure import with_failure
from pipeline_guardian.rules.tasks.task_failed import task_error_explained_by


def _error_swallowed(task: Task, facts: Facts) -> Signal | None:
    run, streak = task.history.latest, task.history.streak
    if run is None or run.outcome is not Outcome.SUCCEEDED or run.failure is None:
        return None
    first, doubtful = streak.sample[0], run.failure.from_prose
    what = "words in RETURN_VALUE that may report an error" if doubtful else "an error in RETURN_VALUE"
    signal = Signal(
        Severity.MEDIUM if doubtful else Severity.HIGH,
        Cause.UNKNOWN,
        f"the last {counted(streak.count, 'run')} succeeded with {what}.",
        Confidence.SUSPECTED if doubtful else Confidence.DERIVED,
        onset=first.when,
        query_id=run.query_id,
        stopped=not doubtful,
        stopped_at=first.when and first.finished,
    )
    return with_failure(signal, task, run.failure, facts)


RULE = Rule(
    Code.TASK_ERROR_SWALLOWED,
    (Task,),
    _error_swallowed,
    stage=Stage.STATES,
    source="task_history",
    traits=Trait.STOPS_DELIVERY | Trait.DOES_NOT_RUN | Trait.FAILED | Trait.CARRIES_AN_ERROR | Trait.NEEDS_A_COUNT,
    explained_by=task_error_explained_by,
    headline="reports success, but returns an error",
    meaning="The task succeeds while its return value reports an error, so nothing alerts and nothing is retried."
    " Snowflake records a return value only when the body calls SYSTEM$SET_RETURN_VALUE, so an error that a procedure"
    " merely returns is not seen.",
    severity="high; medium and suspected when the value is the procedure's own prose",
    steps=(
        RecoveryStep(
            Phase.PRESERVE,
            "Save the RETURN_VALUE of {name}, back to its first error.",
            queries.task_runs,
            when=lacks_its_error,
        ),
        FIND_BAD_ROWS,
        FIX_THE_CAUSE,
        RecoveryStep(
            Phase.CHANGE,
            "Make the handler in {name} raise the error again after it has logged it.",
            queries.ddl,
            risk="freshness: a real failure stops the task's children",
            stop_if="Children rely on running after this task has gone wrong.",
        ),
    ),
    invariants=(TASK_SUCCEEDS,),
)
