"""TASK_OVERRUN: its check, its recovery, and what must hold afterwards."""

from bisect import bisect_right

from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.history import Outcome
from pipeline_guardian.model.objects import Task
from pipeline_guardian.model.schedules import tick_after
from pipeline_guardian.model.times import Instant, spoken
from pipeline_guardian.model.wording import counted
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import TASK_ON_SCHEDULE
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Candidates, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.causal_links import found_on
from pipeline_guardian.rules.signals.run_times import active_runs, end_of


def _graph_runs(root: Task, facts: Facts) -> list[tuple[Instant, Instant]]:
    """When each of the latest scheduled runs was due, and when the last task that holds the next one back ended."""
    runs = root.history.recent
    starts = sorted({run.at for run in runs})
    ends = {run.at: run.at for run in runs if not run.manual and run.outcome is not Outcome.SKIPPED}
    oldest = min(sorted(ends)[-thresholds.RUNS_JUDGED_FOR_OVERRUN :], default=0.0)
    for task in [root] if root.overlap_policy == "ALLOW_CHILD_OVERLAP" else facts.pipeline.task_graph(root):
        for run in (run for run in active_runs(task) if run.at >= oldest):
            place = bisect_right(starts, run.at)
            if place and not run.manual and (start := starts[place - 1]) in ends:
                ends[start] = max(ends[start], end_of(run, task))
    return sorted(ends.items())[-thresholds.RUNS_JUDGED_FOR_OVERRUN :]


def _slowest(root: Task, facts: Facts) -> str:
    """A sentence to follow the evidence, for a graph of several tasks."""
    members = facts.pipeline.task_graph(root)
    took = [(run.duration, task.id) for task in members if (run := task.history.latest)]
    return f" Its slowest task is {max(took)[1]}, at {spoken(max(took)[0])}." if members[1:] and took else ""


def _overrun(root: Task, facts: Facts) -> Signal | None:
    if not root.schedule or root.suspended or root.overlap_policy == "ALLOW_ALL_OVERLAP":
        return None
    runs, starts = _graph_runs(root, facts), [run.at for run in root.history.recent]
    late = [
        (start, end)
        for start, end in runs
        if end > (tick_after(root.schedule, start + thresholds.CLOCK_SLACK) or end)
        # A run that started meanwhile shows that no tick was dropped.
        and not any(start < other < end for other in starts)
    ]
    if not late or late[-1] not in runs[-2:] or (len(late) == 1 and late[0] != runs[-1]):
        return None
    return Signal(
        Severity.HIGH if len(late) > 1 else Severity.MEDIUM,
        Cause.UNKNOWN,
        f"{len(late)} of the graph's last {counted(len(runs), 'run')} lasted past the next tick, the"
        f" longest for {spoken(max(end - start for start, end in late))}.{_slowest(root, facts)}",
        onset=late[0][0],
    )


def _explained_by(finding: Finding, facts: Facts) -> Candidates:
    if isinstance(finding.subject, Task):
        members = facts.pipeline.task_graph(finding.subject)
        yield from found_on(members, facts, Code.TASK_STALLED)
        failures = filter(None, found_on(members, facts, Code.TASK_FAILED))
        yield from (failure for failure in failures if failure.signal.cause is Cause.TIMEOUT)


RULE = Rule(
    Code.TASK_OVERRUN,
    (Task,),
    _overrun,
    stage=Stage.STATES,
    source="task_history",
    traits=Trait.RUNS_LONG,
    explained_by=_explained_by,
    headline="takes longer than its schedule allows",
    meaning="The whole graph's runs outlast the root's schedule, so ticks are dropped.",
    severity="high if two of the last five runs did; medium if only the latest",
    steps=(
        RecoveryStep(Phase.CHECK, "Check whether the warehouse of {name} is queueing queries.", queries.warehouse),
        RecoveryStep(
            Phase.CHANGE,
            "Shorten the slowest task, or lengthen the schedule of {name} to what its graph can meet.",
            queries.task_dependents,
            risk="cost: a larger warehouse bills more",
            stop_if="The plan is to allow overlap, and the writes are not safe to run twice at once.",
        ),
    ),
    invariants=(TASK_ON_SCHEDULE,),
)
