"""The incidents' graphs as a Mermaid flowchart, for a ticket."""

import re
from collections.abc import Iterator

from pipeline_guardian.model.reports.diagnosis import Report
from pipeline_guardian.model.wording import quantity
from pipeline_guardian.render.index import Index, plain
from pipeline_guardian.render.neighbourhood import Neighbourhoods

_INCIDENTS = 3
_SIGNS = {"origin": ["START HERE"], "unknown": ["PARTLY HIDDEN"]}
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
        neighbourhood = neighbourhoods.of(incident)
        ids = {node: f"i{number}n{place}" for place, node in enumerate(neighbourhood.roles)}
        left_out = neighbourhood.left_out
        more = f", {quantity(left_out, 'more object')} not drawn" if left_out > 0 else ""
        yield f'  subgraph i{number}["{incident.severity}: {_label(incident.title)}{more}"]'
        for node, role in neighbourhood.roles.items():
            words = [*_SIGNS.get(role, []), node, *index.nodes[node].findings]
            opening, closing = _SHAPES[role]
            style = f":::{role}" if role in _STYLES else ""
            yield f"    {ids[node]}{opening}{'<br/>'.join(map(_label, words))}{closing}{style}"
        yield from (f"    {ids[source]} --> {ids[target]}" for source, target in neighbourhood.edges)
        yield "  end"
    if len(incidents) > _INCIDENTS:
        yield f'  more["{quantity(len(incidents) - _INCIDENTS, "more incident")}: see --incident ID"]'
    yield from (f"  classDef {role} {style}" for role, style in _STYLES.items())


def render_mermaid(report: Report) -> str:
    return "\n".join(_lines(Index(report))) + "\n"
