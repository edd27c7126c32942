"""Narrows a report to some of its incidents."""

from collections.abc import Collection

from msgspec import structs

from pipeline_guardian.answers.typed_names import nodes_called, unknown
from pipeline_guardian.model.reports.diagnosis import Report


def focus(report: Report, *, incidents: Collection[str] = (), objects: Collection[str] = ()) -> Report:
    """`incidents` are ids or numbers, and `objects` names as typed. The verdict and the graph stay whole."""
    if not incidents and not objects:
        return report
    ids = {key: each.id for number, each in enumerate(report.incidents, 1) for key in (each.id, str(number))}
    if missing := next((key for key in incidents if key not in ids), None):
        raise unknown("incident", missing, set(ids.values()))
    known = dict.fromkeys(node.id for node in report.nodes)
    nodes = [node for name in objects for node in nodes_called(name, known)]
    return _only(report, {ids[key] for key in incidents} | _incidents_touching(report, nodes))


def _incidents_touching(report: Report, nodes: Collection[str]) -> set[str]:
    """Those with a finding on one of these objects, or upstream of it."""
    sources: dict[str, list[str]] = {}
    for edge in report.edges:
        sources.setdefault(edge.target, []).append(edge.source)
    above, pending = set(nodes), list(nodes)
    while pending:
        new = [node for node in sources.get(pending.pop(), ()) if node not in above]
        above.update(new)
        pending += new
    return {finding.incident for finding in report.findings if finding.node_id in above}


def _only(report: Report, ids: set[str]) -> Report:
    kept = [each for each in report.incidents if each.id in ids]
    return structs.replace(
        report,
        incidents=kept,
        findings=[each for each in report.findings if each.incident in ids],
        ordered_recovery=[each for each in report.ordered_recovery if each.incident in ids],
        post_fix_invariants=[each for each in report.post_fix_invariants if each.incident in ids],
        affected_tables=[each for each in report.affected_tables if each.incident in ids],
        causal_chains=[each for each in report.causal_chains if each.incident is None or each.incident in ids],
        incidents_left_out=len(report.incidents) - len(kept),
    )
