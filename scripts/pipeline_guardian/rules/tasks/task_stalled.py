"""TASK_STALLED: its check, its recovery, and what must hold afterwards."""

from itertools import pairwise, takewhile

from pipeline_guardian.evidence.datasets.catalog import supply
from pipeline_guardian.graph.links import EdgeRole
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.history import Outcome
from pipeline_guardian.model.objects import Pipe, Stream, Table, Task, history_of
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.schedules import Interval, tick_after
from pipeline_guardian.model.times import Instant, Seconds, iso, latest, spoken
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import TASK_ON_SCHEDULE, TASK_SUCCEEDS
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.needs import a_clock, the_dataset
from pipeline_guardian.rules.engine.rule import Fix, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.run_times import end_of


def _longest_success(task: Task) -> Seconds:
    return max((hour.longest_success for hour in task.history.hours), default=0.0)


def _stuck(task: Task, facts: Facts) -> Signal | None:
    run = next((run for run in task.history.recent if run.outcome is Outcome.RUNNING), None)
    if run is None or (elapsed := end_of(run, task) - run.began) <= thresholds.STUCK_MARGIN:
        return None
    usual = _longest_success(task)
    if not any(hour.succeeded for hour in task.history.hours):
        facts.remark("A long run has no earlier success to be compared with", supply("task_history"), task)
        return None
    if elapsed <= max(thresholds.STUCK_FACTOR * usual, usual + thresholds.STUCK_MARGIN):
        return None
    return Signal(
        Severity.HIGH,
        Cause.UNKNOWN,
        f"a run has been executing for {spoken(elapsed)}. The longest success took {spoken(usual)}.",
        unknowns=("Whether it is blocked by a lock, queued, or working.",),
        onset=run.began,
        query_id=run.query_id,
        stopped=True,
        stopped_at=run.began + usual,
    )


def _cancelled(task: Task) -> Signal | None:
    runs = list(takewhile(lambda run: run.outcome is Outcome.CANCELLED, reversed(task.history.recent)))
    if len(runs) < thresholds.CANCELLED_RUNS or task.suspended:
        return None
    evidence = f"its last {len(runs)} runs were cancelled, starting at {iso(runs[-1].at)}."
    signal = Signal(Severity.HIGH, Cause.OPERATOR, evidence, unknowns=("What cancels them.",), onset=runs[-1].at)
    return replace(signal, query_id=runs[0].query_id, stopped=True, stopped_at=runs[-1].finished)


def _gate_opened(task: Task, since: Instant, facts: Facts) -> Instant | None:
    """When a load first put rows behind a stream that is enough to start the task."""
    pipeline = facts.pipeline
    if not task.condition or not task.condition.any_stream_opens:
        return None
    gates = pipeline.before(task, Stream, EdgeRole.GATES)
    streams = [stream for stream in gates if not facts.derived.uses[stream.id].consumers[1:]]
    tables = [table for stream in streams for table in pipeline.before(stream, Table)]
    loaders = [*tables, *(pipe for table in tables for pipe in pipeline.before(table, Pipe))]
    loads = (load for loader in loaders for load in loader.loads.recent)
    return min((load.at for load in loads if load.added_rows and load.at > since), default=None)


def _trigger_interval(task: Task) -> Interval:
    """Its minimum interval is no longer than the shortest time between two of its runs."""
    starts = [run.at for run in task.history.recent if not run.manual and (run.attempt or 1) == 1]
    shortest = min((later - earlier for earlier, later in pairwise(starts)), default=thresholds.LONGEST_TRIGGER)
    return Interval(min(max(shortest, thresholds.SHORTEST_TRIGGER), thresholds.LONGEST_TRIGGER))


def _gated(task: Task) -> bool:
    return bool(task.condition.streams if task.condition else task.conditional)


_DueTimes = tuple[Instant | None, Instant | None]


def _root_due_times(root: Task, since: Instant, facts: Facts) -> _DueTimes:
    """The first two moments after `since` at which it should have started."""
    runs = [(run, member) for member in facts.pipeline.task_graph(root) for run in member.history.recent[-2:]]
    since = max([since, *(end_of(run, member) for run, member in runs)])
    schedule = root.schedule or _trigger_interval(root)
    if _gated(root) and (opened := _gate_opened(root, since, facts)):
        since = opened
    elif _gated(root):
        health_checks = Interval(thresholds.HEALTH_CHECK)
        due = [tick_after(timing, since, 2) or since for timing in (schedule, health_checks)]
        return tick_after(health_checks, since), max(due)
    return tick_after(schedule, since), tick_after(schedule, since, 2)


def _child_due_times(child: Task, since: Instant, facts: Facts) -> _DueTimes:
    """When its parents finished their last two runs, if both succeeded after `since`."""
    parents = [parent for parent in facts.pipeline.parents(child) if not parent.suspended]
    last_two = [parent.history.recent[-2:] for parent in parents]
    if not parents or facts.pipeline.root_of(child).suspended or any(len(runs) < 2 for runs in last_two):
        return None, None
    if any(run.outcome is not Outcome.SUCCEEDED or run.at <= since for runs in last_two for run in runs):
        return None, None
    return max(runs[0].finished for runs in last_two), max(runs[1].finished for runs in last_two)


def _should_run(task: Task, facts: Facts) -> bool:
    if task.suspended is not False or task.summarized:
        return False
    if facts.pipeline.is_root(task):
        return bool(task.schedule or (task.scheduled is False and _gated(task)))
    return bool(facts.pipeline.parents(task)) and not _gated(task)


def _silent(task: Task, facts: Facts) -> Signal | None:
    if not _should_run(task, facts):
        return None
    span, history = facts.derived.task_coverage.span(task), task.history
    if span is None:
        return None
    if history.next_due and history.next_due > span.through and not task.committed_on:
        return None  # the scheduler has it, and it may have been resumed a moment ago
    last_run = history.recent[-1] if history.recent else None
    last_changes = (task.committed_on, task.created_on, task.suspended_on, facts.pipeline.root_of(task).committed_on)
    since = latest(end_of(last_run, task) if last_run else span.since, *last_changes) or span.since
    due_times = _root_due_times if facts.pipeline.is_root(task) else _child_due_times
    first, second = due_times(task, since, facts)
    if not first or not second or second + thresholds.START_GRACE + _longest_success(task) > span.through:
        return None
    resumed_unseen = since == task.suspended_on and not task.committed_on
    sure = span.witnessed >= second and task.conditional is not None and not resumed_unseen
    sure &= not _gated(task) or _gate_opened(task, since, facts) is not None
    return Signal(
        Severity.HIGH if sure else Severity.MEDIUM,
        Cause.UNKNOWN,
        f"it was due at {iso(first)} and at {iso(second)}, and has no run up to {iso(span.through)}.",
        Confidence.DERIVED if sure else Confidence.SUSPECTED,
        unknowns=() if sure else ("Whether a filter, a WHEN condition or a late resume explains the silence.",),
        onset=first,
        stopped=True,
        stopped_at=first,
    )


def _is_unaccounted_for(task: Task, facts: Facts) -> bool:
    """It was due at a time that the history does not cover. Its children follow from it."""
    if task.schedule is None or not _should_run(task, facts):
        return False
    span, coverage = facts.derived.task_coverage.span(task), facts.evidence.coverage.get("task_history")
    if facts.now is None:
        return span is None
    if span and facts.now - span.through <= thresholds.OLDEST_EVIDENCE:
        return False
    last_run = task.history.recent[-1].at if task.history.recent else None
    since = latest(span.through if span else coverage and coverage.since, last_run, task.created_on, task.committed_on)
    return since is None or (tick_after(task.schedule, since) or facts.now) + thresholds.START_GRACE < facts.now


def _is_executing(finding: Finding, _: Facts) -> bool:
    return any(run.outcome is Outcome.RUNNING for run in history_of(finding.subject).recent)


RULE = Rule(
    Code.TASK_STALLED,
    (Task,),
    lambda task, facts: _stuck(task, facts) or _cancelled(task) or _silent(task, facts),
    stage=Stage.STATES,
    needs=(
        the_dataset(
            "task_history",
            "These tasks were due, and the history does not show whether they ran",
            unmet=_is_unaccounted_for,
        ),
        a_clock(lambda task, facts: task.schedule and _should_run(task, facts)),
    ),
    source="task_history",
    traits=Trait.STOPS_DELIVERY | Trait.DOES_NOT_RUN,
    headline="has stopped running, or is stuck in a run",
    meaning="Two due ticks passed with no run and no reason, or a run has lasted over three times its longest success"
    " and over 15 minutes more. A running graph, a stopped ancestor and, for 26 hours, an idle gating stream are"
    " reasons. A triggered task is due as often as its two closest runs show, and at least every 12 hours."
    " Three cancelled runs in a row count too.",
    severity="high; medium if nothing else bears out that the history is whole",
    steps=(
        RecoveryStep(Phase.CHECK, "Confirm that {name} has no newer run.", queries.task_runs),
        RecoveryStep(
            Phase.CHECK, "Look for a lock that the run of {name} waits on.", queries.locks, when=_is_executing
        ),
        RecoveryStep(
            Phase.CHANGE,
            "End what blocks the run of {name}, or cancel it.",
            queries.task_parameters,
            risk="loss: cancelling keeps the statements that had committed, and ending a blocker undoes its work",
            stop_if="The run is making progress, or the blocking transaction's owner has not agreed.",
            fix=Fix.CANCEL_THE_RUN,
            when=_is_executing,
        ),
        RecoveryStep(
            Phase.CHANGE,
            "Check that the owner of {name} has EXECUTE TASK, then suspend and resume its root.",
            queries.owner_grants,
            risk="freshness: suspending the root cancels a run that is about to start",
            stop_if="A newer run exists, or somebody is cancelling its runs on purpose.",
            fix=Fix.RESTART_THE_GRAPH,
            when=lambda finding, facts: not _is_executing(finding, facts),
        ),
    ),
    invariants=(TASK_ON_SCHEDULE, TASK_SUCCEEDS),
)
