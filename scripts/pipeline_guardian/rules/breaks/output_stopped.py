"""OUTPUT_STOPPED: its check, its recovery, and what must hold afterwards."""

from collections.abc import Iterator

from pipeline_guardian.flow.missed_window import MissedWindow
from pipeline_guardian.flow.steps import Break, BreakKind
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.findings import Finding, Signal, Trait
from pipeline_guardian.model.history import Outcome
from pipeline_guardian.model.objects import DynamicTable, Object, Table, Task
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import HOUR, Instant, iso, latest
from pipeline_guardian.rules.advice.missed_windows import of_a_stopped_task
from pipeline_guardian.rules.advice.steps import BACKFILL
from pipeline_guardian.rules.breaks.shared import (
    CORRECT_THE_JOB,
    FOLLOWS_ITS_INPUT,
    LOOK_AT_THE_JOB,
    break_behind,
    break_of,
    explained_on_its_way,
    passed_over,
    signal_of,
)
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Rule, Stage


def _has_run_since(task: Task, moment: Instant, outcome: Outcome) -> bool:
    """Behind the latest runs, only the hours with a success are known."""
    recent = (run.began for run in task.history.recent if run.outcome is outcome)
    older = (hour.start for hour in task.history.hours if outcome is Outcome.SUCCEEDED and hour.succeeded)
    return any(at >= moment for at in (*recent, *older))


def _was_not_due(task: Task, found: Break, facts: Facts) -> bool:
    """A schedule may leave out days that the history is too short to show. One that has changed is no excuse."""
    waiting_since, root = found.difference.onset + HOUR * bool(found.difference.sent), facts.pipeline.root_of(task)
    has_run = any(_has_run_since(root, waiting_since, outcome) for outcome in (Outcome.SUCCEEDED, Outcome.SKIPPED))
    return not has_run and (latest(root.committed_on, root.created_on) or 0.0) < found.difference.last_good


def _stopped(job: Object, facts: Facts) -> Signal | None:
    found = break_of(job, BreakKind.STOPPED, facts)
    if found is None or (isinstance(job, Task) and _was_not_due(job, found, facts)):
        return None
    difference, output = found.difference, found.output.id
    evidence = (
        f"{found.source.id} has had {difference.sent:,} new rows since {iso(difference.onset)}, and {output} none."
        f" They would usually have brought it about {difference.expected:,}."
    )
    if not difference.sent:
        evidence = (
            f"{output} has had no rows since {iso(difference.onset)}, where about {difference.expected:,} were usual."
            f" It reads {found.source.id}, which got none before that either, so it may have read another table then."
        )
    state = "has stopped getting rows" if job is found.output else "has stopped writing rows"
    before = max(difference.onset, difference.last_good + found.written.longest_rest) + 2 * HOUR
    signal = signal_of(
        found, evidence, f"{state}, though its input still gets them" if difference.sent else state, before, facts
    )
    # A stop starves the readers of every table that the job writes.
    others = [table for table in facts.pipeline.after(job, Object) if table is not found.output]
    stopped_tables = {stop.output.id for stop in facts.derived.steps.breaks[job.id]}
    is_whole = job is found.output or all(
        table.id in stopped_tables or not facts.pipeline.readers(table) for table in others
    )
    return replace(signal, stopped=is_whole, stopped_at=difference.last_good + HOUR)


def _windows(finding: Finding, facts: Facts) -> Iterator[MissedWindow]:
    found, task = break_behind(finding, facts), finding.subject
    if isinstance(task, Task) and not _has_run_since(task, found.difference.last_good + HOUR, Outcome.SUCCEEDED):
        yield from of_a_stopped_task(task, facts)
    else:
        yield from passed_over(found, facts)


RULE = Rule(
    Code.OUTPUT_STOPPED,
    (Task, DynamicTable, Table),
    _stopped,
    stage=Stage.BREAKS,
    source="row counts",
    traits=Trait.FLOW_BROKE | Trait.STOPS_DELIVERY,
    explained_by=explained_on_its_way,
    windows=_windows,
    headline="has stopped delivering rows, although nothing fails",
    meaning="Nothing fails, and its input gets rows as usual, but they have waited longer to reach its table than any"
    " did before. Rows are counted from TABLE_DML_HISTORY, loads, refresh statistics or statements' row counts.",
    severity="high",
    steps=(LOOK_AT_THE_JOB, CORRECT_THE_JOB, BACKFILL),
    invariants=(FOLLOWS_ITS_INPUT,),
)
