"""TASK_RAN_ON_STALE_INPUT: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.flow.feeds import feeds_of
from pipeline_guardian.graph.links import EdgeRole
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.findings import Finding, Signal, Trait
from pipeline_guardian.model.history import SAMPLE, Outcome, Run
from pipeline_guardian.model.objects import Task
from pipeline_guardian.model.times import HOUR, Instant, iso
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import INPUTS_DELIVER
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.causal_links import related_stops
from pipeline_guardian.rules.signals.lag import starved_by


def _first_stale_run(task: Task, first_seen: Run, stop: Instant) -> Instant:
    """Behind its latest runs, only the hour is known for sure: rollups keep no more."""
    latest_few = task.history.recent[-SAMPLE:]
    if task.history.total <= len(latest_few) or latest_few[0].began <= stop:
        return first_seen.began
    hours = (hour.start for hour in task.history.hours if hour.succeeded and hour.start + HOUR > stop)
    return max(stop, next(hours, stop))


def _ran_on_stale_input(task: Task, facts: Facts) -> Signal | None:
    if (own := facts.stop_of(task)) and Trait.SOURCE_WENT_QUIET not in own.traits:
        return None
    successes = [run for run in task.history.recent if run.outcome is Outcome.SUCCEEDED]
    for arrival in facts.supply(task).stops_above:
        at = arrival.stop.signal.stopped_at
        after = [run for run in successes if at is not None and run.began > at]
        # A gated task's first run after the stop takes what had arrived before it.
        needed = 2 if arrival.role & EdgeRole.GATES else 1
        if arrival.role & EdgeRole.DATA and len(after) >= needed:
            opening = f"it succeeded at {iso(after[-1].began)}"
            return starved_by(arrival.stop, opening, _first_stale_run(task, after[needed - 1], at or 0.0))
    return None


def _does_not_repair_itself(finding: Finding, facts: Facts) -> bool:
    """One that filters on the clock gets a backfill."""
    feeds = feeds_of(finding.subject, facts.derived) if isinstance(finding.subject, Task) else []
    return not feeds or any(feed.catches_up is None and feed.clock is None for feed in feeds)


RULE = Rule(
    Code.TASK_RAN_ON_STALE_INPUT,
    (Task,),
    _ran_on_stale_input,
    stage=Stage.EFFECTS,
    source="task_history and the graph",
    explained_by=related_stops,
    headline="ran on stale input",
    meaning="The task succeeded after something whose data it reads, however far up, stopped or never began"
    " delivering. A predecessor or finalizer link alone is not data.",
    severity="high; medium behind a suspected stop",
    steps=(
        RecoveryStep(
            Phase.CHECK, "Tell the readers of {name} that its runs since the stop used old data.", queries.task_runs
        ),
        RecoveryStep(
            Phase.REPLAY,
            "Once its input has caught up, redo what {name} wrote or exported meanwhile.",
            queries.task_runs,
            risk="duplicates: a rerun of an append or an export adds to the stale output",
            stop_if="The input has not caught up.",
            when=_does_not_repair_itself,
        ),
    ),
    invariants=(INPUTS_DELIVER,),
)
