"""One object in detail: its neighbours, its runs and their timings, and one run of its graph step by step."""

import math
from collections.abc import Mapping
from typing import Any, assert_never

from msgspec import structs

from pipeline_guardian.answers.diagnose import AsOf, GivenSettings, readable_errors
from pipeline_guardian.answers.examination import examine, read_evidence
from pipeline_guardian.answers.nodes import state_of
from pipeline_guardian.answers.pseudonyms import pseudonyms_for
from pipeline_guardian.answers.report import findings_on
from pipeline_guardian.answers.typed_names import nodes_called
from pipeline_guardian.evidence.formats.settings import read_settings
from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.model.evidence import EvidenceError
from pipeline_guardian.model.history import Load, Outcome, Run
from pipeline_guardian.model.objects import (
    Alert,
    DynamicTable,
    Object,
    Pipe,
    Runner,
    Stream,
    Table,
    Task,
    View,
    history_of,
    of_its_kind,
)
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.reports.diagnosis import FindingEntry
from pipeline_guardian.model.reports.inspection import Inspection, Neighbour, PendingWork, RunEntry, Spread
from pipeline_guardian.model.times import iso_or_none

_SHOWN_RUNS = 10


def _queued(one: Run | Load) -> float | None:
    if isinstance(one, Load):
        return one.at - one.received if one.received else None
    return one.queued if one.queued is not None else one.started - one.at if one.started else None


def _duration(one: Run | Load) -> float | None:
    return one.duration if isinstance(one, Run) and one.ended and one.outcome is not Outcome.SKIPPED else None


def _spread(values: list[float | None]) -> Spread | None:
    known = sorted(max(value, 0.0) for value in values if value is not None)

    def percentile(share: float) -> float:
        return round(known[math.ceil(share * len(known)) - 1], 1)

    return Spread(count=len(known), p50=percentile(0.5), p95=percentile(0.95), max=percentile(1)) if known else None


def _run_entry(one: Run | Load) -> RunEntry:
    queued, duration = _queued(one), _duration(one)
    return RunEntry(
        at=iso_or_none(one.when),
        outcome=one.outcome.value,
        queued_seconds=None if queued is None else round(queued, 1),
        duration_seconds=None if duration is None else round(duration, 1),
        query_id=one.query_id if isinstance(one, Run) else None,
        file=one.path if isinstance(one, Load) else None,
        error_message=one.failure.message if one.failure else None,
    )


def _oldest_pending(each: Object, pipeline: Pipeline) -> PendingWork | None:
    match known := of_its_kind(each):
        case Pipe():
            if not known.status or not known.status.pending:
                return None
            what = f"the oldest of {known.status.pending:,} pending files"
            return PendingWork(what, iso_or_none(known.status.oldest_pending))
        case Stream():
            reads = [run.began for task in pipeline.after(known, Task) if (run := task.history.last_success)]
            return (
                PendingWork("any change after its consumer's last success", iso_or_none(max(reads))) if reads else None
            )
        case Task() | DynamicTable():
            return _unfinished_run(known)
        case Table() | View() | Alert():
            return None
        case _:
            assert_never(known)


def _unfinished_run(runner: Runner) -> PendingWork | None:
    if running := next((run for run in runner.history.every_run if run.outcome is Outcome.RUNNING), None):
        return PendingWork("a run that is still executing", iso_or_none(running.when and running.began))
    if runner.history.streak.count:
        return PendingWork("the work of its first failed run", iso_or_none(runner.history.streak.sample[0].when))
    return None


def find_run(pipeline: Pipeline, key: str) -> tuple[Runner, Run] | None:
    """By query id, run id or graph run group id."""
    runs = (
        (each, run)
        for each in sorted(pipeline.all(Runner), key=lambda one: pipeline.rank[one.id])
        for run in each.history.every_run
    )
    return next(((each, run) for each, run in runs if key.lower() in ((run.query_id or "").lower(), *run.group)), None)


def trace(pipeline: Pipeline, each: Runner, run: Run) -> list[RunEntry]:
    """Every task of the graph, with its attempts in that run. A refresh is traced by its data timestamp."""
    if isinstance(each, Task):
        root = pipeline.root_of(each)
        members: list[Runner] = list(pipeline.task_graph(root))
        starts = [one.at for one in root.history.every_run if (one.attempt or 1) == 1]
        start = max((at for at in starts if at <= run.at), default=run.at)
        end = min((at for at in starts if at > run.at), default=math.inf)
    else:
        above = pipeline.spread([(each, None)], lambda one: pipeline.inputs(one, type(each)))
        members, start, end = [one for node in above if isinstance(one := pipeline[node], Runner)], run.at, run.at + 1

    def belongs(other: Run) -> bool:
        return other.group[0] == run.group[0] if other.group and run.group else start <= other.at < end

    no_run = structs.replace(_run_entry(Run(Outcome.UNKNOWN)), outcome="no_run")
    steps: list[RunEntry] = []
    for member in sorted(members, key=lambda one: pipeline.rank[one.id]):
        entries = [_run_entry(other) for other in member.history.every_run if belongs(other)]
        steps += (structs.replace(entry, node_id=member.id) for entry in entries or [no_run])
    return steps


def inspection(
    each: Object, pipeline: Pipeline, findings: list[FindingEntry], steps: list[RunEntry] | None
) -> Inspection:
    runs: tuple[Run | Load, ...] = history_of(each).every_run

    def neighbours(edges: Mapping[str, Mapping[str, Any]]) -> list[Neighbour]:
        return [Neighbour(node, pipeline[node].kind, sorted(edge["via"])) for node, edge in edges.items()]

    return Inspection(
        node_id=each.id,
        kind=each.kind,
        owner=each.owner,
        inputs=neighbours(pipeline.graph.pred[each.id]),
        outputs=neighbours(pipeline.graph.succ[each.id]),
        run_count=len(runs),
        recent=[_run_entry(one) for one in reversed(runs[-_SHOWN_RUNS:])],
        duration_seconds=_spread(list(map(_duration, runs))),
        queued_seconds=_spread(list(map(_queued, runs))),
        oldest_pending=_oldest_pending(each, pipeline),
        state=state_of(each),
        findings=findings,
        trace=steps,
    )


_RUN_KEY = regex(r"[0-9a-fA-F]{4,8}(?:-[0-9a-fA-F]+)+|\d{10,}")


def names_a_run(name: str) -> bool:
    """Whether it is a query id, a RUN_ID or a GRAPH_RUN_GROUP_ID."""
    return bool(_RUN_KEY.fullmatch(name))


def inspect(
    document: object, name: str, *, run: str | None = None, as_of: AsOf = None, settings: GivenSettings = None
) -> Inspection:
    with readable_errors():
        chosen = replace(read_settings(settings), keep_every_run=True)
        facts = examine(read_evidence(document, as_of, chosen), chosen)
    pipeline, key = facts.pipeline, run or (name if names_a_run(name) else None)
    found = find_run(pipeline, key) if key else None
    if key and found is None:
        raise EvidenceError(f"no run in the evidence has the id {key!r}. Include QUERY_ID and RUN_ID in the history.")
    nodes = [found[0].id] if found and names_a_run(name) else nodes_called(name, pipeline.rank)
    if len(nodes) > 1:
        raise EvidenceError(f"{name!r} fits {len(nodes)} objects, such as {', '.join(nodes[:3])}. Name one.")
    subject = pipeline[nodes[0]]
    view = inspection(subject, pipeline, findings_on(subject, facts), trace(pipeline, *found) if found else None)
    return pseudonyms_for(facts).apply(view)
