"""TASK_OVERLAP: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Severity, Signal, Trait
from pipeline_guardian.model.objects import Task
from pipeline_guardian.model.times import iso
from pipeline_guardian.model.wording import counted
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import shown_by_a_new_run
from pipeline_guardian.rules.advice.steps import DUPLICATES
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.run_times import active_runs, end_of


def _overlap(task: Task, facts: Facts) -> Signal | None:
    if task.overlapping_runs:
        evidence = f"{counted(task.overlapping_runs, 'overlapping run')}."
        return Signal(Severity.MEDIUM, Cause.UNKNOWN, evidence, Confidence.STATED)
    runs = sorted(active_runs(task), key=lambda run: run.began)
    overlapping: list[int] = []
    busy_until = tick = 0.0
    for index, run in enumerate(runs):
        # One tick listed twice, or retried, is not two runs at once.
        if tick != run.at and run.began + thresholds.CLOCK_SLACK < busy_until:
            overlapping.append(index)
        if (end := end_of(run, task)) > busy_until:
            busy_until, tick = end, run.at
    if not overlapping:
        return None
    recovered = len(runs) - 1 - overlapping[-1] >= thresholds.CLEAN_RUNS_AFTER_OVERLAP and not task.summarized
    return Signal(
        Severity.LOW if recovered else Severity.MEDIUM,
        Cause.UNKNOWN,
        f"{counted(len(overlapping), 'run')} started while an earlier one was active, the last at"
        f" {iso(runs[overlapping[-1]].began)}.",
        unknowns=("Whether the runs wrote the same rows.",),
        onset=runs[overlapping[0]].began,
    )


RULE = Rule(
    Code.TASK_OVERLAP,
    (Task,),
    _overlap,
    stage=Stage.STATES,
    source="task_history",
    traits=Trait.MAY_DUPLICATE,
    headline="had two runs active at once",
    meaning="Two runs of the task were active at once, so they can write the same rows.",
    severity="medium; low after three runs that did not overlap",
    steps=(
        RecoveryStep(
            Phase.CHECK, "Count the duplicates that the overlapping runs of {name} may have left.", DUPLICATES
        ),
        RecoveryStep(
            Phase.CHANGE,
            "Set OVERLAP_POLICY = NO_OVERLAP on the root of {name}, or make its write safe to run twice at once.",
            queries.show,
            risk="freshness: ticks are dropped while a run lasts",
            stop_if="The graph takes longer than its readers can wait. Shorten it first.",
        ),
    ),
    invariants=(
        shown_by_a_new_run(
            "no_overlap", "No two of its new runs are active at once.", queries.task_runs, Code.TASK_OVERLAP
        ),
    ),
)
