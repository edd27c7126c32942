"""TASK_WRITES_NOTHING: its check, its recovery, and what must hold afterwards."""

from collections.abc import Iterator
from functools import cache
from statistics import median_low
from typing import Any, NamedTuple

from pipeline_guardian.flow.feeds import feeds_of
from pipeline_guardian.flow.liveness import is_live
from pipeline_guardian.flow.missed_window import MissedWindow
from pipeline_guardian.graph.change_log import ChangeLog, word_of
from pipeline_guardian.graph.links import EdgeRole
from pipeline_guardian.graph.statement_log import WRITES, Logged
from pipeline_guardian.graph.uses import uses_of
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.activity import Query
from pipeline_guardian.model.changes import GIVES_SQL, Domain
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import ChangeHint, Finding, Severity, Signal, Trait
from pipeline_guardian.model.history import Outcome
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import Object, Stream, Table, Task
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
from pipeline_guardian.sql.scanner import scan


class _Writes(NamedTuple):
    """The runs of one of a task's statements, oldest first."""

    table: Object
    reads: set[Name]
    runs: list[Logged]


class _EmptyRuns(NamedTuple):
    """Of a statement that used to write rows on every run, and now writes none."""

    table: Object
    reads: set[Name]
    usual: list[Logged]
    empty: list[Logged]


def _latest_queries(task: Task, facts: Facts) -> list[Query]:
    """Those of its newest successful run that the query history has, which may be behind the task's."""
    log = facts.derived.queries
    for run in reversed(task.history.recent):
        if run.outcome is Outcome.SUCCEEDED and (own := log.find(run.query_id)):
            return [own, *log.children(run)]
    return []


def _changed(entry: Logged) -> int:
    return (entry.rows or 0) + (entry.query.deleted or 0)


def _is_counted(entry: Logged) -> bool:
    """A MERGE may have only updated rows."""
    return entry.rows is not None and (entry.verb != "MERGE" or _changed(entry) > 0 or entry.query.updated is not None)


def _statements_of(task: Task, facts: Facts, *, only_empty: bool = False) -> Iterator[_Writes]:
    """For each write of its latest run: those by the same role, into the same table, from one of the same sources."""
    latest = [query for query in _latest_queries(task, facts) if not only_empty or query.inserted == 0]
    reads_of = cache(lambda text, scope: {name for step in scan(text or "", scope) for name in step.reads})
    for table in facts.pipeline.after(task, Table) if latest else ():
        counted_runs = list(filter(_is_counted, facts.derived.statements.on(table, *WRITES, "OVERWRITE")))
        for query in (entry.query for entry in counted_runs if entry.query in latest):
            reads = reads_of(query.source, query.context.scope)
            alike = (entry for entry in counted_runs if entry.query.context.role == query.context.role)
            yield _Writes(
                table, reads, [run for run in alike if reads & reads_of(run.query.source, run.query.context.scope)]
            )


def _empty_runs(task: Task, facts: Facts) -> Iterator[_EmptyRuns]:
    for table, reads, runs in _statements_of(task, facts, only_empty=True):
        first_empty = max((index + 1 for index, run in enumerate(runs) if _changed(run)), default=0)
        usual, empty = runs[:first_empty], runs[first_empty:]
        # A statement that often found nothing to write may just be having a longer rest.
        is_steady = len(usual) >= thresholds.FEWEST_USUAL_RUNS and all(map(_changed, usual[-2 * len(empty) :]))
        if is_steady and len(empty) >= thresholds.EMPTY_RUNS:
            yield _EmptyRuns(table, reads, usual, empty)


def _had_input(task: Task, runs: _EmptyRuns, facts: Facts) -> bool:
    """Otherwise the source went quiet, and writing nothing is right."""
    pipeline = facts.pipeline
    read = pipeline.behind_views(filter(None, map(pipeline.find, sorted(runs.reads))), Object)
    streams = [source for source in read if isinstance(source, Stream)]
    if any(facts.found(stream, Trait.LOSES_DATA) for stream in streams):
        return False
    gates = pipeline.before(task, Stream, EdgeRole.GATES)
    sources = [table for stream in streams for table in pipeline.inputs(stream, Object)] if streams else read
    after, before = runs.usual[-1].at, runs.empty[-1].at
    is_gated_on_it = len(gates) == 1 and any(stream is gates[0] for stream in streams)
    others = (source for source in sources if source is not runs.table)
    return is_gated_on_it or any(facts.derived.meters.got_rows(source, after, before) for source in others)


def _new_code(task: Task, runs: _EmptyRuns, facts: Facts) -> ChangeHint | None:
    activity, after, before = facts.evidence.activity, runs.usual[-1].at, runs.empty[0].at
    uses = uses_of(task, facts.pipeline, activity)
    code: list[Use] = [use for use in uses if use.relation is Relation.ITSELF or use.domain is Domain.PROCEDURE]
    log = ChangeLog(activity, facts.pipeline, {word_of(use.name) for use in code})
    events = (event for use in code for event in log.on(use.domain, use.name))
    is_new = any(event.change.action in GIVES_SQL and after < event.at < before for event in events)
    return ChangeHint(tuple(code), after, before, is_proof=False) if is_new else None


def _writes_nothing(task: Task, facts: Facts) -> Signal | None:
    pipeline = facts.pipeline
    if not is_live(task, pipeline) or facts.stop_of(task):
        return None
    for runs in _empty_runs(task, facts):
        if _had_input(task, runs, facts) and (change_hint := _new_code(task, runs, facts)):
            onset, usual = runs.empty[0].at, median_low(map(_changed, runs.usual))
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
    task, tables = context.subject, context.params.get("tables", ())
    found = _statements_of(task, context.facts) if isinstance(task, Task) else ()
    runs = (run for writes in found if writes.table.id in tables for run in writes.runs)
    return next((run.at for run in runs if run.at > context.since and _changed(run)), None)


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
