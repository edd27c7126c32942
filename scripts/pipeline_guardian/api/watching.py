"""One run of a scheduled check."""

from collections.abc import Callable
from typing import NamedTuple

from pipeline_guardian.answers.diagnose import AsOf, GivenSettings, facts_of, readable_errors
from pipeline_guardian.answers.endings import Endings
from pipeline_guardian.answers.report import build_report
from pipeline_guardian.model.notifications import Announced
from pipeline_guardian.model.objects import Object
from pipeline_guardian.model.reports.diagnosis import Report
from pipeline_guardian.model.thresholds import OLDEST_EVIDENCE as OLDEST_EVIDENCE
from pipeline_guardian.model.times import Instant, iso
from pipeline_guardian.model.timestamps import parse_time


class Check(NamedTuple):
    report: Report
    is_over: Callable[[Announced], bool]
    # The sentence that says that the evidence is too old for a check of the present.
    too_old: str | None


def check(
    document: object, previous: Report | None, *, clock: Instant, as_of: AsOf = None, settings: GivenSettings = None
) -> Check:
    """`as_of` takes the place of the `clock`."""
    with readable_errors():
        facts = facts_of(document, as_of, settings, previous)
        now, too_old = parse_time(as_of, facts.settings.time_format)[0] if as_of else clock, None
        is_live = any(each.deployed for each in facts.pipeline.all(Object))
        if is_live and facts.now and now - facts.now > OLDEST_EVIDENCE:
            too_old = f"The evidence is from {iso(facts.now)}, so it says nothing about now. Collect it again."
        report = build_report(facts, previous)
    return Check(report, Endings(previous or report, facts).is_over, too_old)
