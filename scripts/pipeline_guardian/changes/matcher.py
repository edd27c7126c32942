"""Lists a change for a fault only when its object, its mechanism and its time all fit."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from pipeline_guardian.changes.candidates import CandidateChange
from pipeline_guardian.changes.faults import Fault
from pipeline_guardian.changes.inventory import Inventory
from pipeline_guardian.changes.locks import lock_holders
from pipeline_guardian.changes.mechanisms import HELD_A_LOCK, MECHANISMS, RAN_DURING_A_REBUILD, Effect, Mechanism
from pipeline_guardian.changes.undoing import is_new_code, undoes
from pipeline_guardian.graph.change_log import ChangeLog, word_of
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.changes import Action, Domain, Event
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Trait
from pipeline_guardian.model.objects import history_of
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.times import HOUR, Instant
from pipeline_guardian.model.uses import Relation, Use
from pipeline_guardian.rules.engine.facts import Facts

_MOST_COMPARED = 200
_DIGITS = regex(r"\d+")


class MatchedChange(NamedTuple):
    candidate: CandidateChange
    mechanism: Mechanism

    @property
    def event(self) -> Event:
        return self.candidate.event

    @property
    def is_a_rebuild(self) -> bool:
        return self.mechanism is RAN_DURING_A_REBUILD

    @property
    def is_new_code(self) -> bool:
        return Action.EDIT in self.mechanism.actions

    @property
    def confidence(self) -> Confidence:
        """`derived` takes more than timing: the error names the object, or the change is the state that it is in."""
        candidate, change = self.candidate, self.event.change
        if change_hint := candidate.fault.finding.signal.change_hint:
            return Confidence.DERIVED if change_hint.is_proof else Confidence.SUSPECTED
        is_the_state = change.action in (Action.SUSPEND, Action.HOLD_LOCK) or (
            candidate.use.relation is Relation.STREAMS_FROM and Cause.SOURCE_REPLACED in candidate.fault.causes
        )
        is_certain = len(change.name) >= change.domain.name_length and change.action is not Action.UNSEEN_DDL
        is_pointed_at = candidate.is_named() or (bool(candidate.fault.kinds_gone) and candidate.is_not_ruled_out())
        return Confidence.DERIVED if is_certain and (is_the_state or is_pointed_at) else Confidence.SUSPECTED


class DeployedFix(NamedTuple):
    candidate: CandidateChange
    # It reverses the change that is blamed. Otherwise it is new code, which may or may not be a fix.
    reverses: bool


def mechanisms_for(fault: Fault) -> list[Mechanism]:
    """An error that nobody knows can come from new code, and from nothing else that can be named."""
    traits = fault.finding.traits
    if fault.finding.signal.change_hint:
        return [each for each in MECHANISMS if traits.value & each.traits.value]
    is_unexplained = fault.causes == {Cause.UNKNOWN} and Trait.FAILED in traits
    causes = {Cause.USER_CODE} if is_unexplained else fault.causes
    if Cause.UPSTREAM in causes:
        return []
    return [each for each in MECHANISMS if not causes.isdisjoint(each.causes) or traits.value & each.traits.value]


def faults_of(findings: Iterable[Finding], facts: Facts) -> Iterator[Fault]:
    """Those that have a time, and that some kind of change could explain."""
    faults = (
        Fault(finding, facts) for finding in findings if finding.subject.deployed and not finding.signal.safe_form
    )
    return (each for each in faults if (mechanisms_for(each) or Cause.LOCK in each.causes) and each.window)


class ChangeMatcher:
    def __init__(self, findings: Iterable[Finding], facts: Facts) -> None:
        self.faults = {each.finding: each for each in faults_of(findings, facts)}
        self._facts = facts
        self._matched_changes: dict[Finding, list[MatchedChange]] = {}
        activity = facts.evidence.activity
        words = {word_of(use.name) for each in self.faults.values() for use in each.uses} if activity.queries else set()
        self._log = (
            ChangeLog(activity, facts.pipeline, {*words, "TASK"} if self._lost_a_predecessor() else words)
            if self.faults
            else None
        )

    @cached_property
    def inventory(self) -> Inventory:
        facts = self._facts
        return Inventory(facts, self._log or ChangeLog(facts.evidence.activity, facts.pipeline, ()))

    def _lost_a_predecessor(self) -> bool:
        return any(Cause.GRAPH_CUT in fault.causes for fault in self.faults.values())

    def matched_changes(self, finding: Finding) -> list[MatchedChange]:
        """The likeliest first."""
        if finding not in self._matched_changes:
            fault, log = self.faults.get(finding), self._log
            may_have_any = fault is not None and (
                log or Cause.LOCK in fault.causes or fault.facts.evidence.activity.lock_waits
            )
            self._matched_changes[finding] = (
                _matched_changes(fault, log) if fault and log is not None and may_have_any else []
            )
        return self._matched_changes[finding]

    def deployed_fix(self, finding: Finding) -> DeployedFix | None:
        """A change since the last failed run, which no run has tried yet."""
        fault, log = self.faults.get(finding), self._log
        if fault is None or not log or not fault.runs or not fault.runs[-1].when:
            return None
        since = fault.runs[-1].finished
        for matched in self.matched_changes(finding)[:1]:
            if later := [each for each in _undoings(matched) if each.at > since]:
                return DeployedFix(CandidateChange(later[-1], matched.candidate.use, fault, log), reverses=True)
        rebuilt = {each.candidate.use for each in self.matched_changes(finding) if each.is_a_rebuild}
        candidates = (
            CandidateChange(event, use, fault, log)
            for use in fault.uses
            for event in log.on(use.domain, use.name)
            if event.at > since and use not in rebuilt
        )
        fixes = [candidate for candidate in candidates if is_new_code(candidate)]
        return DeployedFix(max(fixes, key=lambda candidate: candidate.event.at), reverses=False) if fixes else None


def _matched_changes(fault: Fault, log: ChangeLog) -> list[MatchedChange]:
    mechanisms = mechanisms_for(fault)
    found = [MatchedChange(candidate, HELD_A_LOCK) for candidate in lock_holders(fault, log)]
    for candidate in _candidates(fault, log):
        fitting = (
            MatchedChange(candidate, each)
            for each in mechanisms
            if candidate.change.action in each.actions
            and candidate.use.relation & each.relations
            and each.fits(candidate)
        )
        matched = next((each for each in fitting if not _was_put_right(each)), None)
        if matched and (matched.is_a_rebuild or not (_is_routine(candidate) or _is_a_beginning(matched))):
            found.append(matched)
    if fault.subject.owner is None:  # so a revoke may have been from any other role
        found = [each for each in found if each.event.change.action is not Action.REVOKE] or found
    # A listing adds nothing to a statement about the same object.
    stated = {each.candidate.use.name for each in found if each.event.query_id or each.event.source == "query_history"}
    kept = [
        each
        for each in found
        if each.event.query_id or each.event.source == "query_history" or each.candidate.use.name not in stated
    ]
    distinct: dict[object, MatchedChange] = {}
    for each in sorted(kept, key=_likeliest_first):
        distinct.setdefault(statement_of(each.event), each)
    return list(distinct.values())


def statement_of(event: Event) -> object:
    """The same for all the changes that one statement made."""
    return event.query_id or (event.at, event.statement or event.change.name)


def _likeliest_first(matched: MatchedChange) -> tuple[bool, int, bool, float]:
    """Of two alike, the later is the one in force. A stream is stale from the first."""
    order = -1 if matched.mechanism is HELD_A_LOCK else MECHANISMS.index(matched.mechanism)
    first_counts = (
        matched.candidate.use.relation & Relation.STREAMS_FROM and Cause.SOURCE_REPLACED in matched.mechanism.causes
    )
    at = matched.event.at
    return not matched.candidate.is_named(), order, matched.event.statement is None, at if first_counts else -at


def _candidates(fault: Fault, log: ChangeLog) -> Iterator[CandidateChange]:
    window = fault.window
    if window is None:
        return
    pairs = [(use, event) for use in fault.uses for event in log.on(use.domain, use.name)]
    if Cause.GRAPH_CUT in fault.causes:
        siblings = log.in_schema(Domain.TASK, fault.subject.name[:-1])
        pairs += ((Use(Relation.FOLLOWS, Domain.TASK, each.change.name), each) for each in siblings)
    for use, event in pairs:
        candidate = CandidateChange(event, use, fault, log)
        if event.at > window.before or log.ended(event) < (window.after or _earliest(candidate, window.before)):
            continue
        yield candidate


def _earliest(candidate: CandidateChange, before: Instant) -> Instant:
    """With no good run in view, a statement of any age fits if it took away what the error names."""
    takes_away = candidate.change.action not in (Action.CREATE, Action.UNSEEN_DDL) and candidate.is_named()
    return 0.0 if takes_away or candidate.change.action is Action.SUSPEND else before - thresholds.CHANGE_BEFORE


def _undoings(matched: MatchedChange) -> list[Event]:
    candidate = matched.candidate
    uses = [
        candidate.use,
        *(
            use
            for use in candidate.fault.uses
            if use.relation is Relation.LIVES_IN and use.name and use.name == candidate.use.name[: len(use.name)]
        ),
    ]
    later = (
        each
        for use in dict.fromkeys(uses)
        for each in candidate.log.on(use.domain, use.name)
        if each.at > candidate.event.at
    )
    return sorted(
        (each for each in later if each.change.action in matched.mechanism.undone_by and undoes(each, candidate)),
        key=lambda each: each.at,
    )


def _was_put_right(matched: MatchedChange) -> bool:
    fault = matched.candidate.fault
    first_bad = fault.runs[0].began if fault.runs else fault.window.before if fault.window else 0.0
    return any(each.at <= first_bad for each in _undoings(matched))


def _is_a_beginning(matched: MatchedChange) -> bool:
    """A first CREATE changes nothing that worked. Of OR REPLACE, that is assumed only if the error is about access."""
    candidate = matched.candidate
    needs_an_earlier_one = matched.is_new_code or matched.mechanism.effect is Effect.GRANTS_ARE_LOST
    may_be_new = candidate.change.action is Action.CREATE or bool(candidate.fault.unreachable)
    return needs_an_earlier_one and may_be_new and candidate.may_be_the_first()


def _is_routine(candidate: CandidateChange) -> bool:
    """The same statement ran before, and good runs followed it each time."""
    subject, window = candidate.fault.subject, candidate.fault.window
    if window is None or window.after is None or candidate.change.action is Action.SUSPEND:
        return False
    if candidate.is_an_unfinished_rebuild():
        return False

    def shape(event: Event) -> tuple[object, ...]:
        return event.change.action, event.role, _DIGITS.sub("", (event.statement or "").upper())

    earlier = [
        each.at
        for each in candidate.log.on(candidate.use.domain, candidate.use.name)
        if each.at < window.after
        and shape(each) == shape(candidate.event)
        and each.change.value == candidate.change.value
    ]
    good = [hour.start + HOUR for hour in history_of(subject).hours if hour.succeeded]
    # Each counts only if a good run came before the next.
    survived = {min((end for end in good if end > at), default=None) for at in earlier[-_MOST_COMPARED:]} - {None}
    return len(survived) >= thresholds.SURVIVED
