"""Reads a report that an earlier analysis wrote."""

from typing import Any

import msgspec

from pipeline_guardian.evidence.formats.envelopes import is_report
from pipeline_guardian.evidence.formats.schemas import check_against
from pipeline_guardian.evidence.formats.well_formed import check_well_formed
from pipeline_guardian.model.evidence import EvidenceError
from pipeline_guardian.model.reports.diagnosis import Report


def read_report(value: Any, name: str) -> Report:
    not_a_report = EvidenceError(f"{name}: this is not a report. Give the JSON that an earlier analysis wrote.")
    if not is_report(value):
        raise not_a_report
    check_well_formed(value, f"{name}: ")
    try:
        return msgspec.convert(value, Report)
    except msgspec.ValidationError:
        # msgspec's message may quote the value. The slower schema says what is wrong without it.
        check_against("report", dict(value), f"{name}: ")
        raise not_a_report from None
