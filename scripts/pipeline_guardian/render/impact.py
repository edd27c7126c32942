"""The report of `impact` for a terminal: each statement that does harm, and its safe form."""

from collections import Counter

from rich.text import Text

from pipeline_guardian.model.reports.diagnosis import FindingEntry, IncidentEntry, Location, Report, StepEntry
from pipeline_guardian.model.reports.fields import SEVERITIES
from pipeline_guardian.model.wording import listed, quantity
from pipeline_guardian.render.index import Index
from pipeline_guardian.render.page import SEVERITY_STYLES, Page
from pipeline_guardian.render.why import watcher_sentences

_OF_ONE_STATEMENT = 5


def render_impact(report: Report, width: int = 80, *, with_sql: bool = False) -> Text:
    page, index = Page(width), Index(report)
    page.line(_headline(report), "bold")
    for incident in sorted(report.incidents, key=lambda incident: _worst_then_by_line(incident, index)):
        findings = index.findings_of(incident)
        for finding in findings[:_OF_ONE_STATEMENT]:
            page.blank()
            _finding(page, finding, index.safe_forms.get((finding.code, finding.node_id)), with_sql=with_sql)
        if rest := [finding.node_id for finding in findings[_OF_ONE_STATEMENT:]]:
            page.line(f"The same statement also affects {listed(list(dict.fromkeys(rest)))}.", first="  ")
        for sentence in watcher_sentences(incident):
            page.line(sentence, first="  ")
    page.bullets("Not checked", report.evidence_gaps, "  - ")
    page.blank()
    as_of = [f"{index.as_of()}."] if report.observed_at else []
    page.line(" ".join([*as_of, "Nothing was changed.", *index.asides()]), "dim")
    return page.text


def _worst_then_by_line(incident: IncidentEntry, index: Index) -> tuple[int, str, int]:
    location = index.findings[incident.findings[0]].location or Location("", 0)
    return -SEVERITIES.index(incident.severity), location.file, location.line


def _headline(report: Report) -> str:
    objects = quantity(report.node_count, "object")
    is_partial = report.collector_ingestion.partial
    doubt = " Part of the change or of the evidence was not read, so there may be more." if is_partial else ""
    if not report.findings:
        caveat = doubt or " That is not proof that the change is safe."
        if not report.nodes:
            return f"No rule found harm, but no object in the evidence is left after the change.{caveat}"
        return f"No rule found harm to the {objects} left after the change.{caveat}"
    counts = Counter(finding.severity for finding in report.findings)
    by_severity = listed([f"{counts[severity]} {severity}" for severity in reversed(SEVERITIES) if counts[severity]])
    return f"The change brings {quantity(len(report.findings), 'finding')}: {by_severity}.{doubt}"


def _finding(page: Page, finding: FindingEntry, fix: StepEntry | None, *, with_sql: bool) -> None:
    title = f"{finding.severity.upper()}  {finding.node_id} {finding.state} ({finding.code})"
    page.line(title, "bold", rest="  ", mark=SEVERITY_STYLES[finding.severity])
    page.line(finding.evidence, first="  ")
    if fix:
        page.line(f"Safe form: {fix.action}", "green", "  ")
    if fix and fix.runbook and with_sql:
        page.verbatim(fix.runbook, "    ", "magenta")
