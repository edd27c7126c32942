"""Tests an earlier report's invariants against newer evidence."""

from collections import Counter

from msgspec import structs

from pipeline_guardian.answers.pseudonyms import pseudonyms_for, safe_name
from pipeline_guardian.answers.verify.doubts import Doubts
from pipeline_guardian.incidents.grouping import finding_id
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.findings import Severity
from pipeline_guardian.model.objects import Object, Stream, history_of
from pipeline_guardian.model.records import short_hash
from pipeline_guardian.model.reports.diagnosis import FindingEntry, InvariantEntry, MutedFinding, Report
from pipeline_guardian.model.reports.fields import SCHEMA_VERSION
from pipeline_guardian.model.reports.verification import (
    FROM_ITS_QUERY,
    CheckedInvariant,
    InvariantResult,
    NewFault,
    OverallResult,
    Verification,
)
from pipeline_guardian.model.times import DAY, LATEST, iso, iso_or_none
from pipeline_guardian.model.timestamps import instant_or_none
from pipeline_guardian.rules.advice.backfill_invariants import WINDOW_COVERED
from pipeline_guardian.rules.catalog import INVARIANT_BY_CHECK
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Accepted, Answer, Broken, Invariant, InvariantContext, Unproven

_TAMPERED = ("mismatch", "foreign")
_RESULTS: dict[type, InvariantResult] = {Broken: "fail", Unproven: "unknown"}
_COUNTED = {
    "both sides": "a comparison of the table with its source, taken as the loader's owner and in its time zone",
    "the table": "the source's row counts over that time, and the table's own",
}


def _answer(invariant: Invariant, context: InvariantContext) -> Answer:
    if invariant.overruled_by and isinstance(overruling := invariant.overruled_by(context), str | Accepted | Unproven):
        return overruling
    for finding in (each for wanted in invariant.fails_on for each in context.facts.all_found(context.subject, wanted)):
        if finding.signal.severity > Severity.LOW:
            suspected = finding.signal.confidence is Confidence.SUSPECTED
            return None if suspected else Broken(f"{finding.code}: {finding.evidence}")
    return invariant.shown(context)


def _settled_by(invariant: InvariantEntry, check: Invariant | None, obstacle: str | None) -> str:
    if obstacle or check is None:
        return obstacle or "a newer version"
    if measured := invariant.params.get("query_counts"):
        return _COUNTED[measured] + FROM_ITS_QUERY
    return check.needs + (FROM_ITS_QUERY if invariant.sql and check.settled_by_its_query else "")


class Verifier:
    def __init__(self, before: Report, facts: Facts) -> None:
        self._before, self._facts = before, facts
        self._since = instant_or_none(before.observed_at)
        self._nodes = {safe_name(node): node for node in facts.pipeline.graph}
        self._doubts = Doubts(facts)

    def obstacle(self) -> tuple[str, str] | None:
        """Why nothing can pass, and what would settle it."""
        if self._facts.evidence.integrity in _TAMPERED or self._before.collector_ingestion.integrity in _TAMPERED:
            return "a receipt is tampered with or foreign", "an intact receipt, from pipeline-guardian collect"
        if self._since is None or self._facts.now is None or self._facts.now < self._since + 1:
            return "the evidence is not newer than the incident's", "evidence with a later observed_at"
        return None

    def test(self, invariant: InvariantEntry, *, fills_the_holes: bool = False) -> CheckedInvariant:
        """With `fills_the_holes`, the newer evidence must make up for what the earlier one lacked."""
        check, obstacle = INVARIANT_BY_CHECK.get(invariant.check), self.obstacle()
        found = Unproven(obstacle[0]) if obstacle else self._answer_to(invariant, check)
        found = found or Unproven("the evidence does not show it either way")
        if isinstance(found, str | Accepted):
            subject = self._facts.pipeline[self._nodes[invariant.node_id]]
            obstacle = self._doubts.about(subject) or (self._hole(invariant, subject) if fills_the_holes else None)
            found = Unproven(obstacle[0]) if obstacle else found
        return CheckedInvariant(
            id=invariant.id,
            node_id=invariant.node_id,
            statement=invariant.statement,
            check=invariant.check,
            incident=invariant.incident,
            sql=invariant.sql or None,
            result=_RESULTS.get(type(found), "pass"),
            evidence=found if isinstance(found, str) else found.evidence,
            settled_by=_settled_by(invariant, check, obstacle and obstacle[1]) if isinstance(found, Unproven) else None,
            accepted=isinstance(found, Accepted),
        )

    def _hole(self, invariant: InvariantEntry, subject: Object) -> tuple[str, str] | None:
        start = max(instant_or_none(invariant.onset) or LATEST, (self._since or 0.0) - DAY)
        start, reaches = min(start, self._since or 0.0), history_of(subject).since
        if self._before.collector_ingestion.partial and reaches is not None and reaches > start:
            why = "the earlier evidence was not whole, and the newer history does not reach back over it"
            return why, f"a history that begins by {iso(start)}"
        return None

    def _answer_to(self, invariant: InvariantEntry, check: Invariant | None) -> Answer:
        node = self._nodes.get(invariant.node_id)
        if check is None:
            return Unproven("this version does not know the check")
        if node is None:
            return Unproven("the object is not in the evidence")
        since = instant_or_none(invariant.since) or self._since or 0.0
        return _answer(
            check,
            InvariantContext(
                self._facts.pipeline[node], self._facts, since, instant_or_none(invariant.onset), invariant.params
            ),
        )

    def recreated_streams(self) -> list[InvariantEntry]:
        """A fix that recreated a stream dropped its unread changes, whatever the fault was."""
        pipeline, earlier = self._facts.pipeline, self._before.post_fix_invariants
        asked = {each.node_id for each in earlier if each.check == "backfill_recorded"}
        added: dict[str, InvariantEntry] = {}
        starts = {
            each.id: min(window.start or "" for window in each.missed_windows) or None
            for each in self._before.incidents
            if each.missed_windows
        }
        for invariant in (each for each in earlier if each.node_id in self._nodes):
            subject = pipeline[self._nodes[invariant.node_id]]
            for each in (subject, *pipeline.inputs(subject, Stream)):
                new = isinstance(each, Stream) and (each.created_on or 0.0) > (self._since or LATEST)
                if new and (node := safe_name(each.id)) not in asked:
                    backfilled = structs.replace(
                        invariant,
                        id=f"v-{short_hash('backfill_recorded', each.id)}",
                        node_id=node,
                        sql="",
                        check="backfill_recorded",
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
        known = {(each.code, each.node_id): Severity[each.severity.upper()] for each in earlier}
        judged = earlier if whole is self._before else self._before.findings
        below = pipeline.downstream(self._nodes[each.node_id] for each in judged if each.node_id in self._nodes)
        # Rows that were already known to be missing are no new fault, and their invariant fails.
        missed = (each.node_id for each in self._before.post_fix_invariants if each.check == WINDOW_COVERED.check)
        known |= {(Code.WINDOW_MISSED, node): Severity.CRITICAL for node in missed}
        lacking = (
            table
            for each in self._before.post_fix_invariants
            for table in each.params.get("tables", ())
            if "query_counts" in each.params
        )
        known |= {(Code.RECONCILIATION_VARIANCE, table): Severity.CRITICAL for table in lacking}
        return [
            NewFault(
                id=finding_id(each),
                code=each.code,
                node_id=each.subject.id,
                severity=each.signal.severity.word,
                evidence=each.evidence,
            )
            for each in sorted(self._facts.findings.all, key=lambda each: pipeline.rank[each.subject.id])
            if each.subject.id in below
            and each.signal.severity > known.get((each.code, safe_name(each.subject.id)), Severity.LOW)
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
    seen = {each.result for each in results}
    if "fail" in seen:
        return "worse" if has_new_faults else "still_broken"
    return "mended" if seen == {"pass"} else "not_shown"


def build_verification(before: Report, whole: Report, facts: Facts) -> Verification:
    """`before` is the part of the `whole` report that is judged. A fault that the rest had is not new."""
    verifier = Verifier(before, facts)
    invariants = before.post_fix_invariants + verifier.recreated_streams()
    results = [verifier.test(invariant, fills_the_holes=True) for invariant in invariants]
    faults = [] if verifier.obstacle() else verifier.new_faults(whole)
    serious = [each for each in faults if each.severity in ("high", "critical")]
    results += map(_no_new_fault, serious)
    counts = Counter(each.result for each in results)
    judged = {table for each in invariants for table in each.params.get("tables", ())}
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
            for each in before.incidents
            for window in each.missed_windows or ()
            if window.catches_up is None and window.node_id not in judged
        ],
    )
    pseudonyms = pseudonyms_for(facts)
    return pseudonyms.apply(verification) if pseudonyms.changes_an_object else verification
