"""All of the report for a terminal: each incident as a tree from origin to symptom, with every step and check."""

import json
from itertools import pairwise

from rich.text import Text

from pipeline_guardian.model.reports.diagnosis import IncidentEntry, Report
from pipeline_guardian.render.incident_view import IncidentView, labelled_quotes, what_is_known, window_sentence
from pipeline_guardian.render.index import Index
from pipeline_guardian.render.page import SEVERITY_STYLES, Page
from pipeline_guardian.render.text import add_sql_of
from pipeline_guardian.render.why import why_lines

_DEEPEST = 5
_TIERS = {"read_only": "Check", "change": "CHANGE", "replay": "REPLAY"}


def render_details(report: Report, width: int = 80) -> Text:
    page, index = Page(width), Index(report)
    if warning := index.warning():
        page.line(warning, "bold yellow")
    page.line(index.headline(), "bold")
    page.line(" ".join([f"{index.as_of()}.", *index.asides()]), "dim")
    for number, incident in enumerate(report.incidents, 1):
        _incident(page, index, incident, number)
    page.bullets("Not checked", report.evidence_gaps)
    page.blank()
    page.line("Nothing was changed. Order in a graph does not prove cause.", "dim")
    return page.text


def _incident(page: Page, index: Index, incident: IncidentEntry, number: int) -> None:
    view, severity = IncidentView(index, incident), incident.severity
    page.blank()
    page.line(f"{severity.upper()}  {incident.title}", "bold", f"{number}. ", mark=SEVERITY_STYLES[severity])
    page.line(view.reason, first="   ")
    if deadline := index.deadline(incident):
        page.line(deadline, "bold red" if severity == "critical" else "yellow", "   ")
    page.line(" ".join(filter(None, [f"{index.facts(incident)}.", index.readers(incident, 20)])), "dim", "   ")
    for why in why_lines(incident):
        page.line(why.sentence, first="   ")
        if why.statement:
            page.line(why.statement, "cyan", "     ")
    page.heading("Findings")
    _tree(page, index, incident)
    page.bullets("Missing rows", [window_sentence(window) for window in incident.missed_windows])
    page.heading("Fix, in order (CHANGE and REPLAY need approval)")
    for place, step in enumerate(index.steps[incident.id], 1):
        style = "bold red" if step.requires_approval else "green"
        page.line(f"{_TIERS[step.tier]}: {step.action}", first=f"{place:>3}. ", mark=style)
        add_sql_of(page, step)
    tables = [f"{table.node_id}: {what_is_known(table)}" for table in index.tables_of[incident.id]]
    page.bullets("Affected tables", tables)
    invariants = [f"{invariant.node_id}: {invariant.statement}" for invariant in index.invariants[incident.id]]
    page.bullets("Afterwards, `verify BEFORE AFTER` tests these", invariants)


def _tree(page: Page, index: Index, incident: IncidentEntry) -> None:
    rows = list(index.tree(incident, _DEEPEST))
    parents = {finding.id for (finding, _), (below, _) in pairwise(rows) if below.explained_by == finding.id}
    quoted_before: set[str] = set()
    for finding, lasts in rows:
        trunk = "   " + "".join("   " if last else "│  " for last in lasts)
        branch = trunk[:-3] + ("└─ " if lasts[-1] else "├─ ") if lasts else trunk
        inner = trunk + ("│ " if finding.id in parents else "  ")
        title = f"{finding.code} {finding.node_id}"
        page.line(title, first=branch, rest=inner, mark=SEVERITY_STYLES[finding.severity].replace("white on ", ""))
        doubt = " (suspected)" if finding.confidence == "suspected" else ""
        page.line(finding.evidence + doubt, first=inner, rest=inner)
        for label, text in labelled_quotes(finding.quoted):
            if text not in quoted_before:
                quoted_before.add(text)
                page.line(f"{label}: {json.dumps(text, ensure_ascii=False)}", "italic", inner, inner)
