"""Tests one invariant against evidence that is newer than it."""

from pipeline_guardian.answers.pseudonyms import safe_name
from pipeline_guardian.answers.verify.obstacles import Obstacle, Obstacles
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.findings import Severity
from pipeline_guardian.model.objects import Object, history_of
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.reports.diagnosis import Ingestion, InvariantEntry
from pipeline_guardian.model.reports.verification import (
    FROM_ITS_QUERY,
    CheckedInvariant,
    InvariantResult,
)
from pipeline_guardian.model.times import DAY, LATEST, Instant, iso
from pipeline_guardian.model.timestamps import instant_or_none
from pipeline_guardian.rules.catalog import INVARIANT_BY_CHECK
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.invariant_tests import Accepted, Answer, Broken, InvariantContext, Unproven
from pipeline_guardian.rules.engine.rule import Invariant

_TAMPERED = ("mismatch", "foreign")
_RESULTS: dict[type, InvariantResult] = {Broken: "fail", Unproven: "unknown"}
_COUNTED = {
    "both sides": "a comparison of the table with its source, taken as the loader's owner and in its time zone",
    "the table": "the source's row counts over that time, and the table's own",
}


def _answer(invariant: Invariant, context: InvariantContext) -> Answer:
    if invariant.overruled_by and isinstance(overruling := invariant.overruled_by(context), str | Accepted | Unproven):
        return overruling
    for wanted in invariant.fails_on:
        for finding in context.facts.all_found(context.subject, wanted):
            if finding.signal.severity > Severity.LOW:
                suspected = finding.signal.confidence is Confidence.SUSPECTED
                return None if suspected else Broken(f"{finding.code}: {finding.evidence}")
    return invariant.shown(context)


def _settled_by(invariant: InvariantEntry, check: Invariant | None, obstacle: Obstacle | None) -> str:
    if obstacle or check is None:
        return obstacle.settled_by if obstacle else "a newer version"
    if measured := invariant.params.get("query_counts"):
        return _COUNTED[measured] + FROM_ITS_QUERY
    return check.needs + (FROM_ITS_QUERY if invariant.sql and check.settled_by_its_query else "")


class InvariantTester:
    def __init__(self, facts: Facts, earlier: Ingestion | None = None) -> None:
        """`earlier` says how whole the evidence was that the invariants came from."""
        self._facts, self._earlier = facts, earlier
        # By the names that a report has for them.
        self.objects = {safe_name(node): facts.pipeline[node] for node in facts.pipeline.graph}
        self._obstacles = Obstacles(facts)

    def obstacle(self, since: Instant | None) -> Obstacle | None:
        """Why nothing can pass."""
        if self._facts.evidence.integrity in _TAMPERED or (self._earlier and self._earlier.integrity in _TAMPERED):
            why = "a receipt is tampered with or foreign"
            return Obstacle(why, "an intact receipt, from pipeline-guardian collect")
        if since is None or self._facts.now is None or self._facts.now < since + 1:
            return Obstacle("the evidence is not newer than the incident's", "evidence with a later observed_at")
        return None

    def test(self, invariant: InvariantEntry, *, must_reach_back: bool = False) -> CheckedInvariant:
        """With `must_reach_back`, the newer evidence must make up for what the earlier one lacked."""
        return self._checked(invariant, INVARIANT_BY_CHECK.get(invariant.check), must_reach_back=must_reach_back)

    def _checked(
        self, invariant: InvariantEntry, check: Invariant | None, *, must_reach_back: bool = False
    ) -> CheckedInvariant:
        obstacle = self.obstacle(instant_or_none(invariant.since))
        found = Unproven(obstacle.problem) if obstacle else self._answer_to(invariant, check)
        found = found or Unproven("the evidence does not show it either way")
        if isinstance(found, str | Accepted):
            subject = self.objects[invariant.node_id]
            obstacle = self._obstacles.about(subject)
            if must_reach_back and not obstacle:
                obstacle = self._too_short(invariant, subject)
            found = Unproven(obstacle.problem) if obstacle else found
        return CheckedInvariant(
            id=invariant.id,
            node_id=invariant.node_id,
            statement=invariant.statement,
            check=invariant.check,
            incident=invariant.incident,
            sql=invariant.sql or None,
            result=_RESULTS.get(type(found), "pass"),
            evidence=found if isinstance(found, str) else found.evidence,
            settled_by=_settled_by(invariant, check, obstacle) if isinstance(found, Unproven) else None,
            accepted=isinstance(found, Accepted),
        )

    def test_its_window(self, invariant: InvariantEntry) -> CheckedInvariant:
        """Once its window has ended, a finding on the same object may be about other rows, and is no answer."""
        check = INVARIANT_BY_CHECK.get(invariant.check)
        is_bounded = check and check.is_about_rows and invariant.params.get("end")
        return self._checked(invariant, replace(check, fails_on=()) if check and is_bounded else check)

    def _too_short(self, invariant: InvariantEntry, subject: Object) -> Obstacle | None:
        since = instant_or_none(invariant.since) or 0.0
        start = max(instant_or_none(invariant.onset) or LATEST, since - DAY)
        start, reaches = min(start, since), history_of(subject).since
        if self._earlier and self._earlier.partial and reaches is not None and reaches > start:
            why = "the earlier evidence was not whole, and the newer history does not reach back over it"
            return Obstacle(why, f"a history that begins by {iso(start)}")
        return None

    def context_of(self, invariant: InvariantEntry) -> InvariantContext | None:
        """None if its object is not in the evidence."""
        since, onset = instant_or_none(invariant.since) or 0.0, instant_or_none(invariant.onset)
        subject = self.objects.get(invariant.node_id)
        return InvariantContext(subject, self._facts, since, onset, invariant.params) if subject else None

    def _answer_to(self, invariant: InvariantEntry, check: Invariant | None) -> Answer:
        if check is None:
            return Unproven("this version does not know the check")
        context = self.context_of(invariant)
        return _answer(check, context) if context else Unproven("the object is not in the evidence")
