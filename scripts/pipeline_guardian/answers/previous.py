"""Marks incidents against an earlier report, so that a scheduled run alerts once."""

from typing import Literal

from msgspec import structs

from pipeline_guardian.incidents.grouping import Incident, finding_id
from pipeline_guardian.model.findings import Severity
from pipeline_guardian.model.reports.diagnosis import EarlierIncident, IncidentEntry, Report
from pipeline_guardian.rules.engine.facts import Facts


class PreviousReport:
    def __init__(self, report: Report, facts: Facts) -> None:
        self._report, self._facts = report, facts
        # One that dropped out of view is carried along, so that it is not new when it comes back.
        unshown = [earlier for earlier in report.earlier_incidents if earlier.status == "not_shown"]
        invariants = reversed(report.post_fix_invariants)
        self._first_invariant = {(invariant.incident, invariant.node_id): invariant for invariant in invariants}
        self._incidents = [*map(self._remembered, report.incidents), *unshown]
        self._severities = {key: earlier.severity for earlier in self._incidents for key in earlier.findings}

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
        were_known = (
            finding_id(finding) in self._severities
            for finding in incident.findings
            if finding.subject is origin or finding not in incident.explained_by
        )
        return "ongoing" if any(were_known) else "new"

    def escalated(self, incident: Incident) -> bool:
        before = [word for key in map(finding_id, incident.findings) if (word := self._severities.get(key))]
        return bool(before) and all(Severity[word.upper()] < incident.severity for word in before)

    def ended(self) -> list[EarlierIncident]:
        """Those with no finding left. Resolved takes evidence that the origin works, not only its absence."""
        from pipeline_guardian.answers.verify.tester import InvariantTester

        verifier = InvariantTester(self._facts, self._report.collector_ingestion)

        def works(earlier: EarlierIncident) -> bool:
            return earlier.invariant is not None and verifier.test(earlier.invariant).result == "pass"

        current = set(map(finding_id, self._facts.findings.all))
        gone = [earlier for earlier in self._incidents if earlier.findings[0] not in current]
        return [structs.replace(earlier, status="resolved") if works(earlier) else earlier for earlier in gone]
