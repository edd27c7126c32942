"""Chooses the best reason that the evidence gives for a finding, and the remedy that follows from it."""

from functools import cache

from pipeline_guardian.model.changes import Action, Domain
from pipeline_guardian.model.failures import Cause, Sign
from pipeline_guardian.model.objects import history_of
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.causes import BY_A_GRANT, Remedy, remedy_for
from pipeline_guardian.rules.changes.access import MissingPrivilege, missing_privilege
from pipeline_guardian.rules.changes.blame import Blame, DeployedFix, Suspect
from pipeline_guardian.rules.changes.sentences import sentence_about, with_who_and_when
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.finding import Finding, Trait
from pipeline_guardian.rules.pipes.pipe_paused import HOW_IT_WAS_PAUSED
from pipeline_guardian.rules.signals.current_failure import AMBIGUOUS

_A_NEW_RUN = "a run that succeeds"


class Reasons:
    def __init__(self, findings: list[Finding], facts: Facts) -> None:
        self._facts = facts
        self.blame = Blame(findings, facts)
        self.missing_privilege = cache(self._missing_privilege)
        self.remedy = cache(self._remedy)

    def _missing_privilege(self, finding: Finding) -> MissingPrivilege | None:
        fault = self.blame.faults.get(finding)
        return missing_privilege(fault) if fault and Trait.CARRIES_AN_ERROR in finding.traits else None

    def still_unknown(self, finding: Finding) -> list[str]:
        """What the rule could not tell, less what the grants and the changes have since settled."""
        return [each for each in finding.signal.unknowns if not self._is_settled(each, finding)]

    def _is_settled(self, unknown: str, finding: Finding) -> bool:
        if unknown == AMBIGUOUS:
            return self.missing_privilege(finding) is not None
        return unknown == HOW_IT_WAS_PAUSED and bool(self.blame.suspects(finding))

    def privilege_sentence(self, finding: Finding) -> str | None:
        lack = self.missing_privilege(finding)
        if lack is None:
            return None
        name, role, privileges = self._name(lack), self._facts.mention(lack.role), " and ".join(lack.privileges)
        if lack.is_shown:
            return f"{name} exists, and no grant in the evidence gives {role} {privileges} on it."
        return f"{name} exists, so {role} most likely lacks {privileges} on it, or USAGE on its schema."

    def _name(self, lack: MissingPrivilege) -> str:
        node = self._facts.pipeline.find(lack.on.name) if lack.on.domain.namespace is Domain.TABLE else None
        return node.id if node else self._facts.mention(lack.on.name)

    def _remedy(self, finding: Finding) -> Remedy:
        usual, suspects = remedy_for(finding), self.blame.suspects(finding)
        if fix := self.blame.deployed_fix(finding):
            advice = f"Run {finding.subject.id} once, or wait for its next run, before changing anything else."
            return Remedy(_A_NEW_RUN, f"{fix_sentence(fix)} {advice}")
        lack = self.missing_privilege(finding)
        if suspects and not _says_less(suspects[0], finding, lacks_a_privilege=lack is not None):
            top = suspects[0]
            return usual._replace(
                fixed_by=top.mechanism.fixed_by, change=sentence_about(top.mechanism.advice, top.lead)
            )
        if lack:
            grant = f"Grant {' and '.join(lack.privileges)} on {self._name(lack)} to {self._facts.mention(lack.role)}."
            return Remedy(
                BY_A_GRANT, f"{grant} The object is there, so nothing needs to be restored.", queries.owner_grants
            )
        return usual


def _says_less(suspect: Suspect, finding: Finding, *, lacks_a_privilege: bool) -> bool:
    """Whether the error, or the grants, point to the fix better than the change does."""
    failure, mechanism = finding.signal.failure, suspect.mechanism
    if failure and failure.sign is Sign.INTEGRATION_UNLINKED:
        return True
    is_new_code = Action.EDIT in mechanism.actions
    has_never_worked = history_of(finding.subject).last_success is None and Trait.FAILED in finding.traits
    if is_new_code and (
        finding.signal.cause is Cause.PRIVILEGE or (has_never_worked and suspect.event.statement is None)
    ):
        return True
    return lacks_a_privilege and mechanism.fixed_by != BY_A_GRANT and Action.DROP in mechanism.actions


def fix_sentence(fix: DeployedFix) -> str:
    opening = "The fix is already deployed" if fix.reverses else "A fix may already be deployed"
    return f"{opening}, and no run has tried it yet: {with_who_and_when(fix.lead, opens_a_sentence=False)}."
