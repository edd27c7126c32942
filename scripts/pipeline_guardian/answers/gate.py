"""Decides whether a report passes a gate."""

from typing import Literal, NamedTuple

from pipeline_guardian.model.reports.diagnosis import Report
from pipeline_guardian.model.reports.fields import SEVERITIES, SeverityName


class GateResult(NamedTuple):
    outcome: Literal["passed", "failed", "not_established"]
    reason: str = ""


def judge(
    report: Report, fail_on: SeverityName, *, only_new: bool = False, allow_incomplete: bool = False
) -> GateResult:
    known = {each.id for each in report.incidents if only_new and each.status == "ongoing" and not each.escalated}
    failing = SEVERITIES[SEVERITIES.index(fail_on) :]
    if count := sum(each.severity in failing and each.incident not in known for each in report.findings):
        return GateResult("failed", f"{count} of the findings are {fail_on} or worse.")
    if report.collector_ingestion.partial and not allow_incomplete:
        return GateResult("not_established", next(iter(report.evidence_gaps), ""))
    return GateResult("passed")
