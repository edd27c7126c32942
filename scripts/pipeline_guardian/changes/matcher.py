"""Lists the changes whose object and time fit a fault, those with a mechanism that fits it first."""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import filterfalse
from typing import NamedTuple

from pipeline_guardian.changes.candidates import CandidateChange
from pipeline_guardian.changes.faults import Fault, Shape
from pipeline_guardian.changes.harmless import is_a_new_version, is_harmless, out_of_the_ordinary, restates_the_code
from pipeline_guardian.changes.inventory import Inventory
from pipeline_guardian.changes.locks import lock_holders
from pipeline_guardian.changes.mechanisms import (
    HELD_A_LOCK,
    MECHANISMS,
    NOT_KNOWN,
    RAN_DURING_A_REBUILD,
    ROWS_WERE_CHANGED,
    Effect,
    Mechanism,
)
from pipeline_guardian.changes.silent_mechanisms import is_its_code, silent_mechanisms
from pipeline_guardian.changes.undoing import is_new_code, undoes
from pipeline_guardian.changes.windows import window_of
from pipeline_guardian.graph.change_log import ChangeLog, word_of
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.changes import UNFORESEEABLE, Action, Domain, Event
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Trait
from pipeline_guardian.model.objects import history_of
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.times import HOUR, Instant
from pipeline_guardian.model.uses import Relation, Use
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.sql.masking.display import dbt_model_in, displayed

_MOST_COMPARED = 200
_DIGITS = regex(r"\d+")
# An error with one of these causes rules no kind of change out.
_SAYS_LITTLE = (Cause.UNKNOWN, Cause.USER_CODE)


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
        return Action.EDIT in self.mechanism.actions and not self.is_a_guess

    @property
    def is_a_guess(self) -> bool:
        """No mechanism is known by which it gives this fault."""
        return self.mechanism is NOT_KNOWN

    @property
    def confidence(self) -> Confidence:
        """`derived` takes more than timing: the error names the object, or the change is the state that it is in."""
        candidate, change = self.candidate, self.event.change
        if candidate.fault.shape or self.mechanism in (NOT_KNOWN, ROWS_WERE_CHANGED):
            return Confidence.SUSPECTED
        if hint := candidate.fault.finding.signal.change_hint:
            return Confidence.DERIVED if hint.is_proof else Confidence.SUSPECTED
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
    """For an error that nobody knows, new code is the only mechanism that can be named."""
    traits = fault.finding.traits
    if fault.shape:
        return silent_mechanisms(fault.shape)
    if fault.finding.signal.change_hint:
        return [row for row in MECHANISMS if traits.value & row.traits.value]
    is_unexplained = fault.causes == {Cause.UNKNOWN} and Trait.FAILED in traits
    causes = {Cause.USER_CODE} if is_unexplained else fault.causes
    if Cause.UPSTREAM in causes:
        return []
    return [row for row in MECHANISMS if not causes.isdisjoint(row.causes) or traits.value & row.traits.value]


def faults_of(findings: Iterable[Finding], facts: Facts) -> Iterator[Fault]:
    """Those that have a time, and that some kind of change could explain."""
    for finding in findings:
        if finding.subject.deployed and not finding.signal.safe_form and (window := window_of(finding, facts)):
            fault = Fault(finding, window, facts)
            if mechanisms_for(fault) or Cause.LOCK in fault.causes:
                yield fault


class ChangeMatcher:
    def __init__(self, findings: Iterable[Finding], facts: Facts) -> None:
        self.faults = {fault.finding: fault for fault in faults_of(findings, facts)}
        self._facts = facts
        self.matched_changes = cache(self._matched_changes)

    @cached_property
    def _log(self) -> ChangeLog:
        activity, faults = self._facts.evidence.activity, self.faults.values()
        words = {word_of(use.name) for fault in faults for use in fault.uses} if activity.queries else set()
        lost_a_predecessor = any(Cause.GRAPH_CUT in fault.causes for fault in faults)
        return ChangeLog(activity, self._facts.pipeline, {*words, "TASK"} if lost_a_predecessor else words)

    @cached_property
    def inventory(self) -> Inventory:
        return Inventory(self._facts, self._log)

    def _matched_changes(self, finding: Finding) -> list[MatchedChange]:
        """The likeliest first."""
        fault = self.faults.get(finding)
        if fault and (self._log or Cause.LOCK in fault.causes or self._facts.evidence.activity.lock_waits):
            return _match(fault, self._log)
        return []

    def likeliest(self, finding: Finding) -> MatchedChange | None:
        return next(iter(self.matched_changes(finding)), None)

    def deployed_fix(self, finding: Finding) -> DeployedFix | None:
        """A change since the last failed run, which no run has tried yet."""
        fault = self.faults.get(finding)
        if fault is None or not self._log or not fault.runs or not fault.runs[-1].when:
            return None
        since, log, top = fault.runs[-1].finished, self._log, self.likeliest(finding)
        if top and (later := [event for event in _undoings(top) if event.at > since]):
            return DeployedFix(CandidateChange(later[-1], top.candidate.use, fault, log), reverses=True)
        rebuilt = {matched.candidate.use for matched in self.matched_changes(finding) if matched.is_a_rebuild}
        candidates = (
            CandidateChange(event, use, fault, log)
            for use in fault.uses
            for event in log.on(use.domain, use.name)
            if event.at > since and use not in rebuilt
        )
        newest = max(filter(is_new_code, candidates), key=lambda candidate: candidate.event.at, default=None)
        return DeployedFix(newest, reverses=False) if newest else None


def _fitting(candidate: CandidateChange, mechanisms: list[Mechanism]) -> Iterator[MatchedChange]:
    action, relation = candidate.change.action, candidate.use.relation
    possible = (row for row in mechanisms if action in row.actions and relation & row.relations)
    return (MatchedChange(candidate, row) for row in possible if row.fits(candidate))


def _unusual(fault: Fault, log: ChangeLog) -> Iterator[CandidateChange]:
    """Every statement on what it uses, at the right time, that is neither harmless nor a job's usual work."""
    for use in fault.uses:
        events = [*log.on(use.domain, use.name), *log.writes.on(use.domain, use.name)]
        for event in out_of_the_ordinary(events, fault, log):
            if event.text and event.source == "query_history" and not event.statement:
                event = event._replace(statement=displayed(event.text), dbt_model=dbt_model_in(event.text))
            if not is_harmless(candidate := CandidateChange(event, use, fault, log)):
                yield _by_its_former_name(candidate)


def _by_its_former_name(candidate: CandidateChange) -> CandidateChange:
    """A stream follows its table to a new name. The name that it was meant to watch is the one that it had."""
    change, use = candidate.change, candidate.use
    has_moved = change.action in (Action.SWAP, Action.CREATE) and use.relation is Relation.STREAMS_FROM
    if not (has_moved and change.other):
        return candidate
    action = Action.SWAP if change.action is Action.SWAP else Action.RENAME
    event = candidate.event._replace(change=change._replace(action=action, name=change.other, other=change.name))
    return CandidateChange(event, use._replace(name=change.other), candidate.fault, candidate.log)


def _behind_an_error(fault: Fault, log: ChangeLog) -> list[MatchedChange]:
    mechanisms = mechanisms_for(fault)
    found = [MatchedChange(candidate, HELD_A_LOCK) for candidate in lock_holders(fault, log)]
    for candidate in _candidates(fault, log):
        best = next(filterfalse(_was_put_right, _fitting(candidate, mechanisms)), None)
        if best is None or (best.is_new_code and not fault.unreachable and restates_the_code(candidate)):
            continue
        if best.is_a_rebuild or not (_is_routine(candidate) or _is_a_beginning(best)):
            found.append(best)
    if fault.finding.traits & (Trait.FAILED | Trait.RUNS_LONG | Trait.DATA_IS_LATE) and fault.window.after:
        of_rows = [ROWS_WERE_CHANGED] if ROWS_WERE_CHANGED in mechanisms else []
        others = (next(_fitting(candidate, [*of_rows, NOT_KNOWN])) for candidate in _unusual(fault, log))
        found += (matched for matched in others if not matched.is_a_guess or _is_left_open(matched.candidate))
    return found


def _is_left_open(candidate: CandidateChange) -> bool:
    """An error that says what is wrong rules out the changes whose effects are known to be different."""
    fault = candidate.fault
    says_little = Trait.FAILED in fault.finding.traits and fault.causes.issubset(_SAYS_LITTLE)
    is_about_it = candidate.use.relation is Relation.ITSELF or candidate.is_not_ruled_out()
    return (says_little and candidate.is_a_statement()) or (candidate.change.action in UNFORESEEABLE and is_about_it)


def _match(fault: Fault, log: ChangeLog) -> list[MatchedChange]:
    if fault.shape:
        mechanisms = mechanisms_for(fault)
        found = [next(_fitting(candidate, mechanisms)) for candidate in _unusual(fault, log)]
    else:
        found = _behind_an_error(fault, log)
    if fault.subject.owner is None:  # so a revoke may have been from any other role
        found = [matched for matched in found if matched.event.change.action is not Action.REVOKE] or found
    # A listing adds nothing to a statement about the same object.
    known = (matched for matched in found if not matched.is_a_guess)
    stated = {matched.candidate.use.name for matched in known if _is_stated(matched.event)}
    kept = (matched for matched in found if _is_stated(matched.event) or matched.candidate.use.name not in stated)
    return first_of_each_statement(sorted(kept, key=_best_fit_first if fault.shape else _likeliest_first))


def _is_stated(event: Event) -> bool:
    return bool(event.query_id) or event.source == "query_history"


def first_of_each_statement(matched_changes: Iterable[MatchedChange]) -> list[MatchedChange]:
    distinct: dict[object, MatchedChange] = {}
    for matched in matched_changes:
        distinct.setdefault(statement_of(matched.event), matched)
    return list(distinct.values())


def statement_of(event: Event) -> object:
    """The same for all the changes that one statement made."""
    return event.query_id or (event.at, event.statement or event.change.name)


def _best_fit_first(matched: MatchedChange) -> tuple[float, ...]:
    """By its mechanism, then the job's own code, then the latest. Of two DELETEs, the larger lost the rows."""
    (candidate, mechanism), event, fault = matched, matched.event, matched.candidate.fault
    size = (event.rows or float("inf")) if fault.shape is Shape.EMPTIED else 0
    return matched.is_a_guess, not fault.shape & mechanism.gives, not is_its_code(candidate), -size, -event.at


def _likeliest_first(matched: MatchedChange) -> tuple[float, ...]:
    """Of two alike, the later is the one in force. A stream is stale from the first."""
    (candidate, mechanism), event = matched, matched.event
    order = -1 if mechanism in (HELD_A_LOCK, NOT_KNOWN) else MECHANISMS.index(mechanism)
    first_counts = candidate.use.relation & Relation.STREAMS_FROM and Cause.SOURCE_REPLACED in mechanism.causes
    is_named = candidate.is_named() and mechanism is not ROWS_WERE_CHANGED
    return matched.is_a_guess, not is_named, order, event.statement is None, event.at if first_counts else -event.at


def _candidates(fault: Fault, log: ChangeLog) -> Iterator[CandidateChange]:
    window = fault.window
    pairs = [(use, event) for use in fault.uses for event in log.on(use.domain, use.name)]
    if Cause.GRAPH_CUT in fault.causes:
        siblings = log.in_schema(Domain.TASK, fault.subject.name[:-1])
        pairs += ((Use(Relation.FOLLOWS, Domain.TASK, sibling.change.name), sibling) for sibling in siblings)
    for use, event in pairs:
        candidate = CandidateChange(event, use, fault, log)
        if event.at <= window.before and log.ended(event) >= (window.after or _earliest(candidate, window.before)):
            yield candidate


def _earliest(candidate: CandidateChange, before: Instant) -> Instant:
    """With no good run in view, a statement of any age fits if it took away what the error names."""
    takes_away = candidate.change.action not in (Action.CREATE, Action.UNSEEN_DDL) and candidate.is_named()
    return 0.0 if takes_away or candidate.change.action is Action.SUSPEND else before - thresholds.CHANGE_BEFORE


def _undoings(matched: MatchedChange) -> list[Event]:
    candidate, mechanism = matched
    containers = (use for use in candidate.fault.uses if use.relation is Relation.LIVES_IN and use.name)
    uses = [candidate.use, *(use for use in containers if use.name == candidate.use.name[: len(use.name)])]
    events = (event for use in dict.fromkeys(uses) for event in candidate.log.on(use.domain, use.name))
    later = (event for event in events if event.at > candidate.event.at and event.change.action in mechanism.undone_by)
    return sorted((event for event in later if undoes(event, candidate)), key=lambda event: event.at)


def _was_put_right(matched: MatchedChange) -> bool:
    fault = matched.candidate.fault
    first_bad = fault.runs[0].began if fault.runs else fault.window.before
    return any(event.at <= first_bad for event in _undoings(matched))


def _is_a_beginning(matched: MatchedChange) -> bool:
    """A first CREATE changes nothing that worked. Of OR REPLACE, that is assumed only if the error is about access."""
    candidate = matched.candidate
    needs_an_earlier_one = matched.is_new_code or matched.mechanism.effect is Effect.GRANTS_ARE_LOST
    may_be_new = candidate.change.action is Action.CREATE or bool(candidate.fault.unreachable)
    return needs_an_earlier_one and may_be_new and candidate.may_be_the_first()


def _is_routine(candidate: CandidateChange) -> bool:
    """The same statement ran before, and good runs followed it each time."""
    subject, window = candidate.fault.subject, candidate.fault.window
    if window.after is None or candidate.change.action is Action.SUSPEND or candidate.is_an_unfinished_rebuild():
        return False
    if is_a_new_version(candidate.event, candidate.log):
        return False

    def shape(event: Event) -> tuple[object, ...]:
        return event.change.action, event.change.value, event.role, _DIGITS.sub("", (event.statement or "").upper())

    events = candidate.log.on(candidate.use.domain, candidate.use.name)
    earlier = [event.at for event in events if event.at < window.after and shape(event) == shape(candidate.event)]
    good = [hour.start + HOUR for hour in history_of(subject).hours if hour.succeeded]
    # Each counts only if a good run came before the next.
    survived = {min((end for end in good if end > at), default=None) for at in earlier[-_MOST_COMPARED:]} - {None}
    return len(survived) >= thresholds.SURVIVED
