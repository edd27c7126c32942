"""Decides whether a report passes a gate."""

from typing import Literal, NamedTuple

from pipeline_guardian.model.reports.diagnosis import Report
from pipeline_guardian.model.reports.fields import SeverityName, is_at_least


class GateResult(NamedTuple):
    outcome: Literal["passed", "failed", "not_established"]
    reason: str = ""


def judge(
    report: Report, fail_on: SeverityName, *, only_new: bool = False, allow_incomplete: bool = False
) -> GateResult:
    ongoing = (incident for incident in report.incidents if only_new and incident.status == "ongoing")
    excused = {incident.id for incident in ongoing if not incident.escalated}
    judged = (finding for finding in report.findings if finding.incident not in excused)
    if count := sum(is_at_least(finding.severity, fail_on) for finding in judged):
        return GateResult("failed", f"{count} of the findings are {fail_on} or worse.")
    if report.owed_backfills and not only_new and is_at_least("high", fail_on):
        return GateResult("failed", report.owed_backfills[0].summary)
    if report.collector_ingestion.partial and not allow_incomplete:
        return GateResult("not_established", next(iter(report.evidence_gaps), ""))
    return GateResult("passed")
