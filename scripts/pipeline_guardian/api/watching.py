"""One run of a scheduled check."""

from collections.abc import Callable
from typing import NamedTuple

from pipeline_guardian.api.diagnosing import AsOf, GivenSettings, facts_of, readable_errors
from pipeline_guardian.diagnosis.endings import Endings
from pipeline_guardian.diagnosis.report import build_report
from pipeline_guardian.model.notifications import Announced
from pipeline_guardian.model.reports.diagnosis import Report


class Check(NamedTuple):
    report: Report
    is_over: Callable[[Announced], bool]


def check(document: object, previous: Report | None, *, as_of: AsOf = None, settings: GivenSettings = None) -> Check:
    with readable_errors():
        facts = facts_of(document, as_of, settings, previous)
        report = build_report(facts, previous)
    return Check(report, Endings(previous or report, facts).is_over)
