"""Narrows a report to some of its incidents."""

from collections.abc import Collection

import networkx as nx
from msgspec import UNSET, structs

from pipeline_guardian.answers.typed_names import nodes_called, unknown
from pipeline_guardian.model.reports.diagnosis import Report


def focus(report: Report, *, incidents: Collection[str] = (), objects: Collection[str] = ()) -> Report:
    """`incidents` are ids or numbers, and `objects` names as typed. The verdict and the graph stay whole."""
    if not incidents and not objects:
        return report
    numbered = enumerate(report.incidents, 1)
    ids = {key: incident.id for number, incident in numbered for key in (incident.id, str(number))}
    if missing := next((key for key in incidents if key not in ids), None):
        raise unknown("incident", missing, set(ids.values()))
    every_node = dict.fromkeys(node.id for node in report.nodes)
    nodes = [node for name in objects for node in nodes_called(name, every_node)]
    above = _upstream_of(report, nodes)
    touching = {finding.incident for finding in report.findings if finding.node_id in above}
    owed = [debt for debt in report.owed_backfills or () if not above.isdisjoint(debt.tables)]
    return structs.replace(_only(report, {ids[key] for key in incidents} | touching), owed_backfills=owed or UNSET)


def _upstream_of(report: Report, nodes: list[str]) -> set[str]:
    upwards: nx.DiGraph[str] = nx.DiGraph()
    upwards.add_edges_from((edge.target, edge.source) for edge in report.edges)
    upwards.add_nodes_from(nodes)
    return {node for layer in nx.bfs_layers(upwards, nodes) for node in layer}


def _only(report: Report, ids: set[str]) -> Report:
    kept = [incident for incident in report.incidents if incident.id in ids]
    return structs.replace(
        report,
        incidents=kept,
        findings=[finding for finding in report.findings if finding.incident in ids],
        ordered_recovery=[step for step in report.ordered_recovery if step.incident in ids],
        post_fix_invariants=[invariant for invariant in report.post_fix_invariants if invariant.incident in ids],
        affected_tables=[table for table in report.affected_tables if table.incident in ids],
        causal_chains=[chain for chain in report.causal_chains if chain.incident is None or chain.incident in ids],
        incidents_left_out=len(report.incidents) - len(kept),
    )
