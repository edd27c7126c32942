"""Diagnoses evidence, and checks a fix."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from pipeline_guardian.answers.examination import examine, read_evidence
from pipeline_guardian.answers.focus import focus
from pipeline_guardian.answers.report import build_report, build_script
from pipeline_guardian.answers.saved_reports import read_report
from pipeline_guardian.evidence.formats.documents import NamedInput
from pipeline_guardian.evidence.formats.envelopes import is_report
from pipeline_guardian.evidence.formats.pastes.decoding import TOO_DEEP
from pipeline_guardian.evidence.formats.settings import read_settings
from pipeline_guardian.model.evidence import EvidenceError
from pipeline_guardian.model.memory import Memory
from pipeline_guardian.model.reports.diagnosis import Report, Status
from pipeline_guardian.model.reports.verification import Verification
from pipeline_guardian.rules.engine.facts import Facts

AsOf = str | datetime | None
GivenSettings = Mapping[str, Any] | None


def diagnose(
    document: object, *, as_of: AsOf = None, settings: GivenSettings = None, previous: Report | None = None
) -> Report:
    with readable_errors():
        return build_report(facts_of(document, as_of, settings, previous), previous)


def facts_of(
    document: object,
    as_of: AsOf,
    settings: GivenSettings,
    previous: Report | None = None,
    *,
    memory: Memory | None = None,
) -> Facts:
    chosen = read_settings(settings)
    if previous and chosen.pseudonym_key is not None:
        raise EvidenceError("previous: it cannot be matched with pseudonyms. Leave out one or the other.")
    evidence = read_evidence(document, as_of, chosen)
    if memory is None:
        return examine(evidence, chosen)
    from pipeline_guardian.answers.memory.recall import recalled, with_proven_backfills

    return examine(recalled(evidence, memory), with_proven_backfills(chosen, memory))


def report_of(
    documents: list[NamedInput], *, as_of: AsOf, settings: Mapping[str, Any], previous: Report | None = None
) -> Report:
    """A saved report is shown as it is, unless something was asked for that would change it."""
    changes_it = previous or settings.get("pseudonymize") or settings.get("runbook")
    saved = None if changes_it else _saved_report(documents)
    return saved or diagnose(documents, as_of=as_of, settings=settings, previous=previous)


def status_of(report: Report) -> Status:
    return Status(
        verdict=report.verdict,
        observed_at=report.observed_at,
        evidence_complete=report.evidence_complete,
        pipelines=report.pipelines,
    )


def incident_before(before: object, settings: GivenSettings, *, as_of: AsOf = None) -> Report:
    """What a fix is checked against. A mute, a pseudonym or a recorded backfill would hide some of what must hold."""
    unhidden = {**(settings or {}), "pseudonymize": False, "mutes": [], "backfills": []}
    return _saved_report(before) or diagnose(before, as_of=as_of, settings=unhidden)


def check_the_fix(
    before: Report,
    after: object,
    *,
    as_of: AsOf = None,
    settings: GivenSettings = None,
    incidents: Collection[str] = (),
) -> Verification:
    from pipeline_guardian.answers.verify.verification import build_verification

    judged = focus(before, incidents=incidents)
    with readable_errors():
        return build_verification(judged, before, facts_of(after, as_of, settings))


def script_for(
    documents: list[NamedInput],
    *,
    as_of: AsOf,
    settings: GivenSettings,
    incidents: Collection[str],
    objects: Collection[str],
) -> tuple[Report, str]:
    """The report, and the script of the first incident in it. The script holds values that no report may."""
    if _saved_report(documents):
        raise EvidenceError("--format sql needs the evidence, since a saved report does not hold the task's SQL.")
    if (settings or {}).get("pseudonymize"):
        raise EvidenceError("--format sql must name the real objects, so it cannot be used with pseudonyms.")
    with readable_errors():
        facts = facts_of(documents, as_of, settings)
        report = focus(build_report(facts, None), incidents=incidents, objects=objects)
        if len(incidents) > 1 and len(report.incidents) > 1:
            raise EvidenceError("--format sql prints the fix of one incident. Give one --incident.")
        return report, build_script(report, facts)


def _saved_report(given: object) -> Report | None:
    name, value = "before", given
    if isinstance(given, list) and len(given) == 1 and isinstance(given[0], NamedInput):
        name, value = given[0][:2]
    return read_report(value, name) if is_report(value) else None


@contextmanager
def readable_errors() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise EvidenceError(f"the document: {TOO_DEEP}") from None
