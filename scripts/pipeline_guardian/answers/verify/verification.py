"""Checks a fix: an earlier report's invariants against newer evidence, and any new fault."""

from collections import Counter

from msgspec import structs

from pipeline_guardian.answers.pseudonyms import Pseudonyms, safe_name
from pipeline_guardian.answers.verify.tester import InvariantTester
from pipeline_guardian.incidents.grouping import finding_id
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.findings import Severity
from pipeline_guardian.model.objects import Stream
from pipeline_guardian.model.records import short_hash
from pipeline_guardian.model.reports.diagnosis import FindingEntry, InvariantEntry, MutedFinding, Report
from pipeline_guardian.model.reports.fields import SCHEMA_VERSION
from pipeline_guardian.model.reports.verification import (
    CheckedInvariant,
    NewFault,
    OverallResult,
    Verification,
)
from pipeline_guardian.model.times import LATEST, iso_or_none
from pipeline_guardian.model.timestamps import instant_or_none
from pipeline_guardian.rules.advice.backfill_invariants import BACKFILL_RECORDED, WINDOW_COVERED
from pipeline_guardian.rules.engine.facts import Facts


class Verifier(InvariantTester):
    def __init__(self, before: Report, facts: Facts) -> None:
        super().__init__(facts, before.collector_ingestion)
        self._before, self._since = before, instant_or_none(before.observed_at)

    def recreated_streams(self) -> list[InvariantEntry]:
        """A fix that recreated a stream dropped its unread changes, whatever the fault was."""
        pipeline, earlier = self._facts.pipeline, self._before.post_fix_invariants
        asked = {invariant.node_id for invariant in earlier if invariant.check == BACKFILL_RECORDED.check}
        added: dict[str, InvariantEntry] = {}
        starts = {
            incident.id: min(window.start or "" for window in incident.missed_windows) or None
            for incident in self._before.incidents
            if incident.missed_windows
        }
        for invariant in (invariant for invariant in earlier if invariant.node_id in self.objects):
            subject = self.objects[invariant.node_id]
            for stream in (subject, *pipeline.inputs(subject, Stream)):
                is_new = isinstance(stream, Stream) and (stream.created_on or 0.0) > (self._since or LATEST)
                if is_new and (node := safe_name(stream.id)) not in asked:
                    backfilled = structs.replace(
                        invariant,
                        id=f"v-{short_hash(BACKFILL_RECORDED.check, stream.id)}",
                        node_id=node,
                        sql="",
                        check=BACKFILL_RECORDED.check,
                        params={},
                        onset=starts.get(invariant.incident, invariant.onset),
                        statement="What it held before it was recreated is backfilled.",
                    )
                    added.setdefault(node, backfilled)
        return list(added.values())

    def new_faults(self, whole: Report) -> list[NewFault]:
        """Findings at or below the incidents' objects that the earlier report did not have, or had as less severe."""
        pipeline = self._facts.pipeline
        earlier: list[FindingEntry | MutedFinding] = [*whole.findings, *whole.muted]
        severities = {(finding.code, finding.node_id): Severity[finding.severity.upper()] for finding in earlier}
        judged = earlier if whole is self._before else self._before.findings
        below = pipeline.downstream(subject.id for finding in judged if (subject := self.objects.get(finding.node_id)))
        # Rows that were already known to be missing are no new fault, and their invariant fails.
        for invariant in self._before.post_fix_invariants:
            if invariant.check == WINDOW_COVERED.check:
                severities[Code.WINDOW_MISSED, invariant.node_id] = Severity.CRITICAL
            if "query_counts" in invariant.params:
                for table in invariant.params.get("tables", ()):
                    severities[Code.RECONCILIATION_VARIANCE, table] = Severity.CRITICAL
        return [
            NewFault(
                id=finding_id(finding),
                code=finding.code,
                node_id=finding.subject.id,
                severity=finding.signal.severity.word,
                evidence=finding.evidence,
            )
            for finding in sorted(self._facts.findings.all, key=lambda finding: pipeline.rank[finding.subject.id])
            if finding.subject.id in below
            and finding.signal.severity > severities.get((finding.code, safe_name(finding.subject.id)), Severity.LOW)
        ]


def _no_new_fault(fault: NewFault) -> CheckedInvariant:
    return CheckedInvariant(
        id=f"v-{short_hash('no_new_fault', fault.id)}",
        node_id=fault.node_id,
        statement="The fix leaves no new fault downstream.",
        check="no_new_fault",
        incident=None,
        sql=None,
        result="fail",
        evidence=f"{fault.code}: {fault.evidence}",
        settled_by=None,
    )


def _overall(results: list[CheckedInvariant], *, has_new_faults: bool) -> OverallResult:
    seen = {check.result for check in results}
    if "fail" in seen:
        return "worse" if has_new_faults else "still_broken"
    return "mended" if seen == {"pass"} else "not_shown"


def build_verification(before: Report, whole: Report, facts: Facts) -> Verification:
    """`before` is the part of the `whole` report that is judged. A fault that the rest had is not new."""
    verifier = Verifier(before, facts)
    invariants = before.post_fix_invariants + verifier.recreated_streams()
    results = [verifier.test(invariant, must_reach_back=True) for invariant in invariants]
    faults = [] if verifier.obstacle(instant_or_none(before.observed_at)) else verifier.new_faults(whole)
    serious = [fault for fault in faults if fault.severity in ("high", "critical")]
    results += map(_no_new_fault, serious)
    counts = Counter(check.result for check in results)
    judged = {table for invariant in invariants for table in invariant.params.get("tables", ())}
    verification = Verification(
        schema_version=SCHEMA_VERSION,
        result=_overall(results, has_new_faults=bool(serious)),
        before=before.observed_at,
        after=iso_or_none(facts.now),
        counts={"pass": counts["pass"], "fail": counts["fail"], "unknown": counts["unknown"]},
        invariants=results,
        new_faults=faults,
        may_lack_rows=[
            window.node_id
            for incident in before.incidents
            for window in incident.missed_windows
            if window.catches_up is None and window.node_id not in judged
        ],
    )
    pseudonyms = Pseudonyms(facts)
    return pseudonyms.apply(verification) if pseudonyms.changes_an_object else verification
