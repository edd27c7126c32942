"""The incidents' graphs as a Mermaid flowchart, for a ticket."""

import re
from collections.abc import Iterator

from pipeline_guardian.model.reports.diagnosis import Report
from pipeline_guardian.model.wording import quantity
from pipeline_guardian.render.incident_view import IncidentView
from pipeline_guardian.render.index import Index, plain
from pipeline_guardian.render.neighbourhood import Neighbourhoods

_INCIDENTS = 3
_SHAPES = {"origin": ('{{"', '"}}'), "consequence": ('["', '"]'), "unknown": ('>"', '"]'), "context": ('("', '")')}
_STYLES = {
    "origin": "stroke:#c22,stroke-width:4px",
    "consequence": "stroke:#c70,stroke-width:2px",
    "unknown": "stroke-dasharray:4 3",
}


def _label(text: str) -> str:
    return re.sub(r"[^\w .,:()-]", lambda found: f"#{ord(found[0])};", plain(text))


def _lines(index: Index) -> Iterator[str]:
    yield "flowchart LR"
    yield "  %% Dependency order does not prove cause."
    incidents, neighbourhoods = index.report.incidents, Neighbourhoods(index)
    if not incidents:
        yield f'  none["{_label(index.headline())}"]'
    for number, incident in enumerate(incidents[:_INCIDENTS], 1):
        view = neighbourhoods.of(incident)
        ids = {node: f"i{number}n{place}" for place, node in enumerate(view.roles)}
        more = f", {quantity(view.left_out, 'more object')} not drawn" if view.left_out > 0 else ""
        yield f'  subgraph i{number}["{incident.severity}: {_label(IncidentView(index, incident).title)}{more}"]'
        for node, role in view.roles.items():
            words = [
                *(["START HERE"] if role == "origin" else ["PARTLY HIDDEN"] if role == "unknown" else []),
                node,
                *index.nodes[node].findings,
            ]
            opening, closing = _SHAPES[role]
            yield f"    {ids[node]}{opening}{'<br/>'.join(map(_label, words))}{closing}" + (
                f":::{role}" if role in _STYLES else ""
            )
        yield from (f"    {ids[source]} --> {ids[target]}" for source, target in view.edges)
        yield "  end"
    if len(incidents) > _INCIDENTS:
        yield f'  more["{quantity(len(incidents) - _INCIDENTS, "more incident")}: see --incident ID"]'
    yield from (f"  classDef {role} {style}" for role, style in _STYLES.items())


def render_mermaid(report: Report) -> str:
    return "\n".join(_lines(Index(report))) + "\n"
