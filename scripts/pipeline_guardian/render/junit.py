"""The report as JUnit XML: a case for each finding, failed from a severity up."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from pipeline_guardian.model.reports.diagnosis import Report
from pipeline_guardian.model.reports.fields import SeverityName, is_at_least
from pipeline_guardian.render.index import Index, plain


def render_junit(report: Report, fail_on: SeverityName = "high", *, allow_incomplete: bool = False) -> str:
    suite = Element("testsuite", name="pipeline-guardian")

    def case(group: str, name: str, outcome: str | None, message: str, **attributes: str) -> None:
        element = SubElement(suite, "testcase", attributes, classname=plain(group), name=plain(name))
        detail = SubElement(element, outcome, message=plain(message)) if outcome else SubElement(element, "system-out")
        detail.text = plain(message)

    warning = Index(report).warning()
    outcome = "error" if warning and not allow_incomplete else None
    case("evidence", "integrity", outcome, warning or report.collector_ingestion.integrity)
    for finding in report.findings:
        fails = is_at_least(finding.severity, fail_on)
        message = f"{finding.severity.capitalize()}. {finding.evidence} Next: {finding.read_only_action}"
        place = {"file": plain(finding.location.file), "line": str(finding.location.line)} if finding.location else {}
        case(finding.node_id, finding.code, "failure" if fails else None, message, **place)
    for muted in report.muted:
        until = f" until {muted.expires}" if muted.expires else ""
        case(muted.node_id, muted.code, "skipped", f"Muted{until}: {muted.reason}")
    for number, gap in enumerate(report.evidence_gaps, 1):
        case("evidence", f"gap {number}", "skipped", gap)
    suite.set("tests", str(len(suite)))
    for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    suites = Element("testsuites", suite.attrib)
    suites.append(suite)
    indent(suites)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(suites, "us-ascii").decode()}\n'
