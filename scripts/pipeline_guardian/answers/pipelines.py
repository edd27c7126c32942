"""One summary for each pipeline: a set of objects that data or order connects."""

from typing import assert_never

import networkx as nx

from pipeline_guardian.flow.data_age import last_current
from pipeline_guardian.graph.links import Role
from pipeline_guardian.incidents.grouping import Incident
from pipeline_guardian.model.objects import (
    Alert,
    DynamicTable,
    Object,
    Pipe,
    Runner,
    Stored,
    Stream,
    Table,
    Task,
    View,
    of_its_kind,
)
from pipeline_guardian.model.reports.diagnosis import PipelineEntry
from pipeline_guardian.model.times import Instant, iso_or_none, latest
from pipeline_guardian.rules.engine.facts import Facts


def _last_delivery(each: Object) -> Instant | None:
    if isinstance(each, Runner) and (run := each.history.last_success) and run.when:
        return run.finished
    return last_current(each)


def _failures(each: Object) -> int:
    match known := of_its_kind(each):
        case Task() | DynamicTable() | Alert():
            return known.history.failures.count
        case Pipe() | Table():
            return sum(hour.failed for hour in known.loads.hours)
        case Stream() | View():
            return 0
        case _:
            assert_never(known)


def pipeline_entries(incidents: list[Incident], facts: Facts) -> list[PipelineEntry]:
    pipeline = facts.pipeline
    # A shared log table does not make one pipeline of two.
    links: nx.Graph[str] = nx.Graph()
    links.add_edges_from((a, b) for a, b, edge in pipeline.graph.edges(data=True) if edge["role"] & ~Role.CLEANS)
    first_incident = {
        each.subject.id: number for number, one in reversed(list(enumerate(incidents))) for each in one.findings
    }
    groups = [*nx.connected_components(links), *({node} for node in pipeline.graph if node not in links)]
    entries = []
    for group in groups:
        members = [pipeline[node] for node in sorted(group, key=pipeline.rank.__getitem__)]
        number = min((first_incident[node] for node in group if node in first_incident), default=len(incidents))
        if number < len(incidents) or any(isinstance(each, Runner | Pipe) for each in members) or len(members) > 1:
            entries.append((number, _entry(members, incidents[number] if number < len(incidents) else None, facts)))
    return [entry for _, entry in sorted(entries, key=lambda each: (each[0], each[1].node_id))]


def _entry(members: list[Object], incident: Incident | None, facts: Facts) -> PipelineEntry:
    end = next((each for each in reversed(members) if isinstance(each, Stored)), members[-1])
    movers = [each for each in members if isinstance(each, Runner | Pipe)]
    delivered = latest(*map(_last_delivery, movers))
    age = facts.data_ages.get(end.id)
    pending = [each.status.pending for each in movers if isinstance(each, Pipe) and each.status]
    ids = {each.id for each in members}
    stuck = next(each for each in incident.findings if each.subject.id in ids) if incident else None
    return PipelineEntry(
        node_id=end.id,
        state=incident.severity.word if incident else "no_signal" if delivered else "unknown",
        object_count=len(members),
        last_delivery=iso_or_none(delivered),
        lag_seconds=round(max(facts.now - age.as_of, 0)) if age and facts.now else None,
        pending_files=sum(filter(None, pending)) if pending else None,
        failures=sum(map(_failures, members)),
        stuck_at=stuck.subject.id if stuck else None,
        code=stuck.code if stuck else None,
        incident=incident.id if incident else None,
    )
