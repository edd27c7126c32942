"""WINDOW_MISSED: its check, its recovery, and what must hold afterwards."""

from collections.abc import Iterator

from pipeline_guardian.flow.missed_window import MissedWindow
from pipeline_guardian.graph.links import EdgeRole
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.history import Outcome
from pipeline_guardian.model.objects import Stream, Task
from pipeline_guardian.model.times import iso
from pipeline_guardian.rules.advice.backfill_invariants import WINDOW_COVERED
from pipeline_guardian.rules.advice.missed_windows import of_a_recovered_task
from pipeline_guardian.rules.advice.steps import BACKFILL
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.needs import readable_sql
from pipeline_guardian.rules.engine.rule import Candidates, Rule, Stage
from pipeline_guardian.rules.signals.causal_links import found_on


def _may_have_a_gap(task: Task, facts: Facts) -> bool:
    """Spares every other task a second reading of its SQL."""
    members = [task, facts.pipeline.root_of(task), *facts.pipeline.parents(task)]
    cancelled = any(run.outcome is Outcome.CANCELLED for run in task.history.recent)
    return cancelled or any(member.history.failures.count or member.suspended_on for member in members)


def _window_missed(task: Task, facts: Facts) -> Signal | None:
    runs_again = task.history.last_success and not facts.stop_of(task) and not facts.found(task, Trait.FAILED)
    windows = list(of_a_recovered_task(task, facts)) if runs_again and _may_have_a_gap(task, facts) else []
    if not windows:
        return None
    first = windows[0]
    is_sure = any(window.feed and window.feed.clock and window.feed.clock.width is not None for window in windows)
    since = f"from {iso(first.start)}" if first.start else "from before its history begins"
    failure = next((run for run in task.history.failures.sample if run.at > (first.last_good or 0.0)), None)
    return Signal(
        Severity.HIGH if is_sure else Severity.MEDIUM,
        failure.failure.cause if failure and failure.failure else Cause.UNKNOWN,
        f"it runs again, but no run has loaded the rows {since} to {iso(first.end or 0.0)}. {first.why}",
        Confidence.DERIVED if is_sure else Confidence.SUSPECTED,
        unknowns=("Whether somebody has backfilled them by hand.",),
        onset=failure.began if failure else first.last_good,
        failure=failure.failure if failure else None,
        related=tuple(window.table.id for window in windows),
    )


def _if_it_failed_and_runs_again(task: Task, facts: Facts) -> list[Task]:
    """A stream keeps the rows for the next run."""
    has_recovered = task.history.failures.count and task.history.latest is task.history.last_success
    return [task] if has_recovered and not facts.pipeline.before(task, Stream, EdgeRole.GATES) else []


def _windows(finding: Finding, facts: Facts) -> Iterator[MissedWindow]:
    return of_a_recovered_task(finding.subject, facts) if isinstance(finding.subject, Task) else iter(())


def _explained_by(finding: Finding, facts: Facts) -> Candidates:
    """The tasks of one graph missed their runs together."""
    yield from found_on(facts.pipeline.parents(finding.subject), facts, Code.WINDOW_MISSED)


RULE = Rule(
    Code.WINDOW_MISSED,
    (Task,),
    _window_missed,
    stage=Stage.RISKS,
    needs=(
        readable_sql(
            "whether these have loaded the rows that their failed runs missed", of=_if_it_failed_and_runs_again
        ),
    ),
    source="task_history and its SQL",
    traits=Trait.NEEDS_A_COUNT,
    explained_by=_explained_by,
    windows=_windows,
    headline="runs again, but has skipped rows",
    meaning="The task takes only recent rows, such as the last hour's, and its runs failed or were held back for"
    " longer than that. Later successes do not lower it. A recorded backfill, or counts that agree, end it.",
    severity="high; medium if the SQL does not show how far back a run reads",
    steps=(BACKFILL,),
    invariants=(WINDOW_COVERED,),
)
