"""Marks incidents against an earlier report, so that a scheduled run alerts once."""

from typing import Literal

from msgspec import structs

from pipeline_guardian.incidents.grouping import Incident, finding_id
from pipeline_guardian.model.findings import Severity
from pipeline_guardian.model.reports.diagnosis import EarlierIncident, IncidentEntry, Report
from pipeline_guardian.rules.engine.facts import Facts


class Previous:
    def __init__(self, report: Report, facts: Facts) -> None:
        self._report, self._facts = report, facts
        # One that dropped out of view is carried along, so that it is not new when it comes back.
        unshown = [each for each in report.earlier_incidents if each.status == "not_shown"]
        self._first_invariant = {(each.incident, each.node_id): each for each in reversed(report.post_fix_invariants)}
        self._incidents = [*map(self._remembered, report.incidents), *unshown]
        self._severities = {key: each.severity for each in self._incidents for key in each.findings}

    def _remembered(self, incident: IncidentEntry) -> EarlierIncident:
        return EarlierIncident(
            id=incident.id,
            origin=incident.origin,
            severity=incident.severity,
            findings=incident.findings,
            invariant=self._first_invariant.get((incident.id, incident.origin)),
            status="not_shown",
        )

    def status(self, incident: Incident) -> Literal["new", "ongoing"]:
        """Ongoing while the fault that it starts from was known, whichever finding was the origin then."""
        origin = incident.origin.subject
        known = (
            finding_id(each) in self._severities
            for each in incident.findings
            if each.subject is origin or each not in incident.explained_by
        )
        return "ongoing" if any(known) else "new"

    def escalated(self, incident: Incident) -> bool:
        before = [word for each in incident.findings if (word := self._severities.get(finding_id(each)))]
        return bool(before) and all(Severity[word.upper()] < incident.severity for word in before)

    def ended(self) -> list[EarlierIncident]:
        """Those with no finding left. Resolved takes evidence that the origin works, not only its absence."""
        from pipeline_guardian.answers.verify.verification import Verifier

        current = set(map(finding_id, self._facts.findings.all))
        verifier = Verifier(self._report, self._facts)
        gone = [each for each in self._incidents if each.findings[0] not in current]
        return [
            structs.replace(each, status="resolved")
            if each.invariant and verifier.test(each.invariant).result == "pass"
            else each
            for each in gone
        ]
