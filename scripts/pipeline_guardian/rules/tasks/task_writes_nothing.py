"""TASK_WRITES_NOTHING: its check, its recovery, and what must hold afterwards."""

from collections.abc import Iterator
from statistics import median_low
from typing import Any

from pipeline_guardian.flow.deliveries import EmptyRuns, empty_runs, got_rows, latest_queries
from pipeline_guardian.flow.feeds import feeds_of
from pipeline_guardian.flow.liveness import is_live
from pipeline_guardian.flow.missed_window import MissedWindow
from pipeline_guardian.graph.change_log import ChangeLog, word_of
from pipeline_guardian.graph.links import EdgeRole
from pipeline_guardian.graph.uses import uses_of
from pipeline_guardian.model.changes import GIVES_SQL, Domain
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import ChangeHint, Finding, Severity, Signal, Trait
from pipeline_guardian.model.objects import Object, Stream, Task
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import Instant, iso
from pipeline_guardian.model.timestamps import parse_time
from pipeline_guardian.model.uses import Relation, Use
from pipeline_guardian.model.wording import counted
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.backfill_invariants import COUNTS, is_covered
from pipeline_guardian.rules.advice.steps import BACKFILL, FIX_THE_CAUSE
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.invariant_tests import Answer, InvariantContext
from pipeline_guardian.rules.engine.rule import Invariant, Rule, Stage


def _had_input(task: Task, runs: EmptyRuns, facts: Facts) -> bool:
    """Otherwise the source went quiet, and writing nothing is right."""
    pipeline = facts.pipeline
    read = pipeline.behind_views(filter(None, map(pipeline.find, runs.empty[-1].statement.reads)), Object)
    streams = [source for source in read if isinstance(source, Stream)]
    if any(facts.found(stream, Trait.LOSES_DATA) for stream in streams):
        return False
    gates = pipeline.before(task, Stream, EdgeRole.GATES)
    sources = [table for stream in streams for table in pipeline.inputs(stream, Object)] if streams else read
    after, before = runs.usual[-1].at, runs.empty[-1].at
    is_gated_on_it = len(gates) == 1 and any(stream is gates[0] for stream in streams)
    others = (source for source in sources if source is not runs.table)
    return is_gated_on_it or any(got_rows(source, after, before, pipeline) for source in others)


def _new_code(task: Task, runs: EmptyRuns, facts: Facts) -> ChangeHint | None:
    activity, after, before = facts.evidence.activity, runs.usual[-1].at, runs.empty[0].at
    uses = uses_of(task, facts.pipeline, activity)
    code: list[Use] = [use for use in uses if use.relation is Relation.ITSELF or use.domain is Domain.PROCEDURE]
    log = ChangeLog(activity, facts.pipeline, {word_of(use.name) for use in code})
    events = (event for use in code for event in log.on(use.domain, use.name))
    is_new = any(event.change.action in GIVES_SQL and after < event.at < before for event in events)
    return ChangeHint(tuple(code), after, before, is_proof=False) if is_new else None


def _writes_nothing(task: Task, facts: Facts) -> Signal | None:
    pipeline = facts.pipeline
    if not is_live(task, pipeline) or facts.outages.own(task.id):
        return None
    for runs in empty_runs(task, facts.derived):
        if _had_input(task, runs, facts) and (change_hint := _new_code(task, runs, facts)):
            onset, usual = runs.empty[0].at, median_low(write.rows for write in runs.usual)
            others = (table for table in pipeline.after(task, Object) if table is not runs.table)
            return Signal(
                Severity.HIGH,
                Cause.USER_CODE,
                f"its last {counted(len(runs.empty), 'run')} succeeded and wrote no rows to {runs.table.id}, though"
                f" its input had new rows. Until its code changed, a run wrote about {usual:,}.",
                unknowns=("Whether the new code is meant to leave those rows out.",),
                onset=onset,
                # A stop starves the readers of every table that the task writes.
                stopped=not any(pipeline.readers(table) for table in others),
                stopped_at=onset,
                related=(runs.table.id,),
                state=f"wrote no rows in its last {counted(len(runs.empty), 'run')}, where about {usual:,} were usual",
                change_hint=change_hint,
            )
    return None


def _windows(finding: Finding, facts: Facts) -> Iterator[MissedWindow]:
    task, signal = finding.subject, finding.signal
    start = signal.change_hint.after if signal.change_hint else None
    for feed in feeds_of(task, facts.derived) if isinstance(task, Task) else ():
        if feed.table.id in signal.related:
            is_lost, why = bool(feed.streams or feed.clock), f"The runs of {task.id} have passed over them."
            why = f"{task.id} consumed them from {feed.streams[0].id} without writing them." if feed.streams else why
            window = MissedWindow(feed.table, start, False if is_lost else None, why, loader=task, feed=feed)
            yield replace(window, last_good=start, is_checked_elsewhere=True)


def _wrote_again_at(context: InvariantContext) -> Instant | None:
    log, task = context.facts.derived.writes, context.subject
    for query in latest_queries(task, context.facts.derived) if isinstance(task, Task) else ():
        writes = [write for write in log.like(query) if write.at > context.since and write.rows]
        table = context.facts.pipeline.find(writes[0].statement.writes[0]) if writes else None
        if table and table.id in context.params.get("tables", ()):
            return writes[0].at
    return None


def _writes_again(context: InvariantContext) -> Answer:
    return f"it wrote rows at {iso(at)}" if (at := _wrote_again_at(context)) else None


def _is_backfilled(context: InvariantContext) -> Answer:
    """Runs that succeed meanwhile still lose rows, so the gap lasts until one writes some."""
    end, start = _wrote_again_at(context), context.params.get("start")
    gap = context._replace(onset=parse_time(start)[0]) if start else context
    return is_covered(gap, context.params.get("tables", []), end) if end else None


def _params(finding: Finding, _: Facts) -> dict[str, Any]:
    start = finding.signal.change_hint.after if finding.signal.change_hint else None
    return {"tables": list(finding.signal.related), "start": iso(start) if start else None}


RULE = Rule(
    Code.TASK_WRITES_NOTHING,
    (Task,),
    _writes_nothing,
    stage=Stage.RISKS,
    source="query_history",
    traits=Trait.STOPS_DELIVERY | Trait.LOSES_DATA | Trait.WRITES_NOTHING,
    windows=_windows,
    headline="succeeds, but no longer writes any rows",
    meaning="Since the task or its procedure changed, an INSERT or MERGE that wrote rows on every run has written none,"
    " though its input had new rows. It needs the runs' own statements in `query_history`, with ROWS_INSERTED.",
    severity="high",
    steps=(
        replace(
            FIX_THE_CAUSE,
            risk="loss: each run until the correction passes over more rows, so suspend the task meanwhile",
            stop_if="The new code is meant to leave those rows out.",
        ),
        BACKFILL,
    ),
    invariants=(
        Invariant(
            "writes_rows",
            "Its runs write rows again.",
            queries.task_runs,
            shown=_writes_again,
            needs="a new run, and its statements in `query_history` with ROWS_INSERTED",
            fails_on=(Code.TASK_WRITES_NOTHING,),
            params=_params,
            settled_by_its_query=False,
        ),
        Invariant(
            "empty_runs_backfilled",
            "The rows that its empty runs passed over are backfilled.",
            queries.task_runs,
            shown=_is_backfilled,
            needs=COUNTS,
            is_about_rows=True,
            params=_params,
            settled_by_its_query=False,
        ),
    ),
)
