"""The package's public functions. Nothing here prints, exits or changes the state of the process."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from pipeline_guardian.answers.diagnose import check_the_fix, diagnose, incident_before
from pipeline_guardian.answers.saved_reports import read_report
from pipeline_guardian.model.evidence import EvidenceError
from pipeline_guardian.model.reports.fields import as_dict

__all__ = ["EvidenceError", "analyze", "impact", "verify"]


def analyze(
    document: object,
    *,
    as_of: str | datetime | None = None,
    settings: Mapping[str, Any] | None = None,
    previous: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Diagnose parsed JSON evidence, the text of a paste, or a list of either, and return the report.

    `as_of` is now, for evidence that has no observed_at. `previous` is an earlier report, against which incidents
    are marked new, ongoing or resolved. No file, clock or network is touched, and no argument is changed.
    Raises EvidenceError when the input cannot be read.
    """
    earlier = None if previous is None else read_report(previous, "previous")
    return as_dict(diagnose(document, as_of=as_of, settings=settings, previous=earlier))


def verify(
    before: object,
    after: object,
    *,
    as_of: str | datetime | None = None,
    settings: Mapping[str, Any] | None = None,
    incident: str | None = None,
) -> dict[str, Any]:
    """Test the invariants of `before`, which is evidence or a report, against the newer evidence `after`.

    `as_of` is now for `after`. `incident`, an id or a number, judges that one alone. It is as pure as analyze, and
    raises EvidenceError likewise.
    """
    earlier, incidents = incident_before(before, settings), [incident] if incident else []
    return as_dict(check_the_fix(earlier, after, as_of=as_of, settings=settings, incidents=incidents))


def impact(
    change: object, against: object, *, as_of: str | datetime | None = None, settings: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Apply `change` to what `against` shows to be deployed, and return a report of only what it brings.

    `change` is {"sql_files": {"path": "text"}}, or a parsed Terraform plan. `against` is anything that analyze takes.
    It is as pure as analyze, and raises EvidenceError likewise.
    """
    from pipeline_guardian.answers.impact import foresee

    return as_dict(foresee(change, against, as_of=as_of, settings=settings))
