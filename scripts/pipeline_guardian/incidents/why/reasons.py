"""Chooses the best reason that the evidence gives for a finding, and the remedy that follows from it."""

from functools import cache

from pipeline_guardian.changes.access import MissingPrivilege, created_since, missing_privilege
from pipeline_guardian.changes.faults import Fault
from pipeline_guardian.changes.inventory import InventoryEntry
from pipeline_guardian.changes.matcher import ChangeMatcher, DeployedFix, MatchedChange
from pipeline_guardian.changes.namesakes import Misnamed, misnamed
from pipeline_guardian.changes.sentences import sentence_about, with_who_and_when
from pipeline_guardian.incidents.why import access_words as words
from pipeline_guardian.model.changes import UNFORESEEABLE, Action
from pipeline_guardian.model.failures import Cause, Sign
from pipeline_guardian.model.findings import Finding, Trait
from pipeline_guardian.model.objects import history_of
from pipeline_guardian.model.uses import Relation
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.causes import BY_A_GRANT, BY_CODE, Remedy, how_to_rebuild, remedy_for
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.pipes.pipe_paused import HOW_IT_WAS_PAUSED
from pipeline_guardian.rules.signals.current_failure import AMBIGUOUS

_A_NEW_RUN = "a run that succeeds"


class ReasonFinder:
    def __init__(self, findings: list[Finding], facts: Facts) -> None:
        self._facts = facts
        self.matcher = ChangeMatcher(findings, facts)
        self.missing_privilege = cache(self._missing_privilege)
        self.remedy = cache(self._remedy)

    def _fault(self, finding: Finding) -> Fault | None:
        """One that is about access. A pipe that has lost its stage needs more than that."""
        fault = self.matcher.faults.get(finding)
        is_its_error = Trait.CARRIES_AN_ERROR in finding.traits and finding.signal.cause is not Cause.STAGE_CHANGED
        return fault if fault and is_its_error and fault.unreachable else None

    def _known_changes(self, finding: Finding) -> list[MatchedChange]:
        return [matched for matched in self.matcher.matched_changes(finding) if not matched.is_a_guess]

    def _missing_privilege(self, finding: Finding) -> MissingPrivilege | None:
        fault = self._fault(finding)
        lack = missing_privilege(fault, self.matcher.inventory) if fault else None
        # A rebuild explains the error by itself, so it takes rows of grants to add to that.
        return None if lack and not lack.is_shown and self._is_a_rebuild(finding) else lack

    def _is_a_rebuild(self, finding: Finding) -> bool:
        return (top := self.matcher.likeliest(finding)) is not None and top.is_a_rebuild

    def _misnamed(self, finding: Finding) -> Misnamed | None:
        """A change to the object itself shows that the name was right, unless its successor differs only in case."""
        if (fault := self._fault(finding)) is None:
            return None
        matches = self._known_changes(finding)
        candidates = (matched.candidate for matched in matches)
        others = [other.change for other in candidates if other.is_named() or other.use.relation is Relation.RUNS_AS]
        is_edited = any(match.is_new_code or match.event.change.action is Action.SET_WAREHOUSE for match in matches)
        wrong = misnamed(fault, self.matcher.inventory, has_new_code=is_edited)
        is_succeeded = wrong and wrong.differs_in_case and all(change.action is Action.DROP for change in others)
        return wrong if not others or (is_succeeded and not self._is_a_rebuild(finding)) else None

    def _created_since(self, finding: Finding) -> InventoryEntry | None:
        fault = self._fault(finding)
        is_explained = any(not matched.is_new_code for matched in self._known_changes(finding))
        return created_since(fault, self.matcher.inventory) if fault and not is_explained else None

    def still_unknown(self, finding: Finding) -> list[str]:
        """What the rule could not tell, less what the grants and the changes have since settled."""
        return [unknown for unknown in finding.signal.unknowns if not self._is_settled(unknown, finding)]

    def _is_settled(self, unknown: str, finding: Finding) -> bool:
        if unknown == AMBIGUOUS:
            return self.missing_privilege(finding) is not None or self._is_a_rebuild(finding)
        return unknown == HOW_IT_WAS_PAUSED and bool(self._known_changes(finding))

    def access_sentence(self, finding: Finding) -> str | None:
        if lack := self.missing_privilege(finding):
            return words.lack_sentence(lack, self._facts)
        if wrong := self._misnamed(finding):
            return words.misnamed_sentence(wrong, self._facts)
        created = self._created_since(finding)
        return words.created_sentence(created, self._facts) if created else None

    def _remedy(self, finding: Finding) -> Remedy:
        usual, facts, subject = remedy_for(finding), self._facts, finding.subject.id
        run_it = f"Run {subject} once, or wait for its next run, before changing anything else."
        if fix := self.matcher.deployed_fix(finding):
            return Remedy(_A_NEW_RUN, f"{fix_sentence(fix)} {run_it}")
        if wrong := self._misnamed(finding):
            return Remedy(BY_CODE, words.misnamed_advice(wrong, subject, facts), queries.ddl, is_only_words=True)
        top, lack = self.matcher.likeliest(finding), self.missing_privilege(finding)
        grant = words.grant_advice(lack.needs, lack.role, facts) if lack else ""
        if top and top.is_a_rebuild:
            advice = f"{sentence_about(top.mechanism.advice, top.candidate)} {grant}".rstrip()
            return Remedy(BY_CODE, advice, is_only_words=lack is None)
        if not lack and (created := self._created_since(finding)):
            again = f"If a job drops it and creates it again, {how_to_rebuild(created.domain)}."
            return Remedy(_A_NEW_RUN, f"{words.created_sentence(created, facts)} {run_it} {again}", is_only_words=True)
        if top and (top.candidate.fault.shape or (top.is_a_guess and top.event.change.action not in UNFORESEEABLE)):
            # Its timing is too little to print a statement that reverses it.
            advice = sentence_about(top.mechanism.advice, top.candidate)
            return usual._replace(fixed_by=top.mechanism.fixed_by, change=advice, is_only_words=True)
        if top and not top.is_a_guess and not _says_less(top, finding, lacks_a_privilege=lack is not None):
            advice = sentence_about(top.mechanism.advice, top.candidate)
            if top.is_new_code and usual.is_exact:
                advice += f" If the new code is to stay, mend the error itself. {usual.change}"
            if lack and lack.is_shown and len(lack.needs) > 1:
                advice += f" More than one privilege is missing. {grant}"
            return usual._replace(fixed_by=top.mechanism.fixed_by, change=advice)
        if lack:
            advice = f"{grant} The object is there, so nothing needs to be restored."
            return Remedy(BY_A_GRANT, advice, queries.owner_grants)
        return usual


def _says_less(matched: MatchedChange, finding: Finding, *, lacks_a_privilege: bool) -> bool:
    """Whether the error, or the grants, point to the fix better than the change does."""
    failure, mechanism = finding.signal.failure, matched.mechanism
    if failure and failure.sign is Sign.INTEGRATION_UNLINKED:
        return True
    has_never_worked = history_of(finding.subject).last_success is None and Trait.FAILED in finding.traits
    may_be_its_first_code = has_never_worked and matched.event.statement is None
    if matched.is_new_code and (finding.signal.cause is Cause.PRIVILEGE or may_be_its_first_code):
        return True
    return lacks_a_privilege and mechanism.fixed_by != BY_A_GRANT


def fix_sentence(fix: DeployedFix) -> str:
    opening = "The fix is already deployed" if fix.reverses else "A fix may already be deployed"
    return f"{opening}, and no run has tried it yet: {with_who_and_when(fix.candidate)}."
