"""TASK_SKIPPED: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Severity, Signal
from pipeline_guardian.model.history import Outcome
from pipeline_guardian.model.objects import Task
from pipeline_guardian.model.times import iso
from pipeline_guardian.model.wording import counted
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import shown_by_a_new_run
from pipeline_guardian.rules.advice.steps import lacks_its_error
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.needs import the_dataset
from pipeline_guardian.rules.engine.rule import Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.causal_links import stop_above


def _held_back(parent: Task) -> bool:
    runs = parent.history.recent
    return bool(parent.suspended) or not runs or runs[-1].outcome is not Outcome.SUCCEEDED


def _skipped(task: Task, facts: Facts) -> Signal | None:
    if task.skipped_runs and not task.conditional:
        evidence = f"{counted(task.skipped_runs, 'run')} skipped, with no sign of a WHEN condition."
        return Signal(Severity.MEDIUM, Cause.UNKNOWN, evidence, Confidence.STATED)
    run = task.history.recent[-1] if task.history.recent else None
    if run is None or run.outcome is not Outcome.SKIPPED or run.condition_false:
        return None
    if (task.conditional is not False and not run.failure) or any(map(_held_back, facts.pipeline.parents(task))):
        return None
    evidence = f"the run of {iso(run.at)} was skipped, and no WHEN or predecessor explains it."
    cause = run.failure.cause if run.failure else Cause.UNKNOWN
    return Signal(Severity.MEDIUM, cause, evidence, onset=run.at, failure=run.failure)


def _may_have_a_condition(task: Task, _: Facts) -> bool:
    run = task.history.recent[-1] if task.history.recent else None
    is_unexplained = run is not None and run.outcome is Outcome.SKIPPED and not (run.condition_false or run.failure)
    return is_unexplained and task.conditional is None


RULE = Rule(
    Code.TASK_SKIPPED,
    (Task,),
    _skipped,
    stage=Stage.STATES,
    needs=(
        the_dataset(
            "tasks", "Skips were not judged, as a WHEN condition may explain them", unmet=_may_have_a_condition
        ),
    ),
    source="task_history",
    explained_by=stop_above,
    headline="was skipped for no known reason",
    meaning="The latest run was skipped, and neither a WHEN condition nor a predecessor explains it.",
    severity="medium",
    steps=(
        RecoveryStep(
            Phase.CHECK, "Read the messages of the runs that {name} skipped.", queries.task_runs, when=lacks_its_error
        ),
        RecoveryStep(Phase.CHECK, "Check the WHEN condition and the predecessors of {name}.", queries.show),
    ),
    invariants=(
        shown_by_a_new_run(
            "no_unexplained_skips",
            "It is skipped only when its condition is false.",
            queries.task_runs,
            Code.TASK_SKIPPED,
        ),
    ),
)
