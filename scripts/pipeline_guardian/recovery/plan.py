"""Orders the recovery: preserve evidence, check, change upstream first, backfill, and resume what waited for that."""

from collections.abc import Iterator

from msgspec import Struct

from pipeline_guardian.incidents.grouping import Incident
from pipeline_guardian.incidents.why.reasons import ReasonFinder
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Severity, Trait
from pipeline_guardian.model.objects import Kind, Task
from pipeline_guardian.model.records import replace
from pipeline_guardian.recovery.context import FixContext, StepText, owner_of
from pipeline_guardian.recovery.fixes.catalog import write_fix
from pipeline_guardian.recovery.missed_windows import MissedWindows
from pipeline_guardian.recovery.preparations import alter_task
from pipeline_guardian.recovery.variables import Variables
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.queries import sql_of
from pipeline_guardian.rules.advice.steps import BACKFILL, CONFIRM_THE_STATE, PROVE_IDEMPOTENCY, RESUME_AFTER_A_BACKFILL
from pipeline_guardian.rules.catalog import RULE_BY_CODE
from pipeline_guardian.rules.engine.facts import Facts, listing
from pipeline_guardian.rules.engine.rule import Fix, Phase, RecoveryStep
from pipeline_guardian.rules.signals.idempotency import is_idempotent

# One query names at most this many objects.
_MOST_IN_A_QUERY = 25
_PROVE_IT_FIRST = "First make sure that this cannot load rows twice: match on a key, or clear that time from the table."


class PlannedStep(Struct):
    step: RecoveryStep
    text: StepText
    incident: Incident
    # Several, where one query serves them all.
    findings: list[Finding]
    variables: Variables
    # A replay waits until it is shown idempotent.
    held: bool = False

    @property
    def finding(self) -> Finding:
        return self.findings[0]

    def query(self, facts: Facts) -> str:
        """The read-only one that goes with it."""
        own = self.text.sql and self.variables.with_placeholders(self.text.sql)
        return own or sql_of(self.step.query, self.findings, facts)

    @property
    def action(self) -> str:
        names = listing(finding.subject for finding in self.findings)
        action = self.text.action or (self.step.action or "").replace("{name}", names)
        return f"{action} {_PROVE_IT_FIRST}" if self.held else action

    @property
    def is_essential(self) -> bool:
        """A short view leaves out the routine checks, and the steps of what is only worth knowing."""
        is_routine = self.step in (CONFIRM_THE_STATE, PROVE_IDEMPOTENCY)
        is_a_side_note = self.finding.signal.severity is Severity.LOW and self.incident.severity > Severity.LOW
        is_about_an_effect = self.step.phase <= Phase.CHECK and self.finding.signal.cause is Cause.UPSTREAM
        is_the_origin = self.finding is self.incident.origin
        return not is_routine and not is_a_side_note and (is_the_origin or not is_about_an_effect)


def plan_recovery(
    incidents: list[Incident], facts: Facts, finder: ReasonFinder, missed: MissedWindows
) -> list[PlannedStep]:
    plan = [planned for incident in incidents for planned in _plan_of(incident, facts, finder, missed)]
    return sorted(plan, key=lambda planned: (planned.step.phase, planned.step.resumes, not planned.step.urgent))


def _plan_of(incident: Incident, facts: Facts, finder: ReasonFinder, missed: MissedWindows) -> list[PlannedStep]:
    plan: dict[object, PlannedStep] = {}
    sharing: dict[tuple[int, Kind], PlannedStep] = {}
    findings, covered, variables = frozenset(incident.findings), set[object](), Variables()
    for finding in incident.findings:
        context = FixContext(
            finding,
            facts,
            findings,
            fault=finder.matcher.faults.get(finding),
            matched=next(iter(finder.matcher.matched_changes(finding)), None),
            missing_privilege=finder.missing_privilege(finding),
            remedy=finder.remedy(finding),
            fix_is_deployed=finder.matcher.deployed_fix(finding) is not None,
            windows=missed.of_finding.get(finding, ()),
            covered=covered,
            variables=variables,
        )
        for step, text in _steps(context, incident):
            held = step.phase is Phase.REPLAY and not text.is_safe_twice and not _may_replay(finding, facts)
            if held:
                proof = PlannedStep(PROVE_IDEMPOTENCY, StepText(), incident, [finding], variables)
                plan.setdefault((finding.subject.id, PROVE_IDEMPOTENCY.action), proof)
            planned = PlannedStep(step, text, incident, [finding], variables, held)
            if not _joins_an_earlier_query(planned, sharing):
                plan.setdefault((finding.subject.id, text.action or step.action), planned)
    if not any(planned.step.phase <= Phase.CHECK for planned in plan.values()):
        plan[None] = PlannedStep(CONFIRM_THE_STATE, StepText(), incident, [incident.origin], variables)
    return list(_resuming_last(list(plan.values()), facts))


def _resuming_last(plan: list[PlannedStep], facts: Facts) -> Iterator[PlannedStep]:
    """A graph that a step holds stays suspended until every backfill is done, and needs no run by hand."""
    holders = {root.id: (root, planned) for planned in plan for root in planned.text.holds}
    suspended = {root.id for planned in plan if planned.text.operations for root in planned.text.holds}
    for planned in plan:
        subject, resumes = planned.finding.subject, planned.text.resumes
        is_a_run = planned.step.fix is Fix.RUN_AGAIN
        if resumes and resumes.id in holders:
            suspended.discard(resumes.id)
            yield replace(planned, step=replace(planned.step, phase=Phase.REPLAY))
        elif not (is_a_run and isinstance(subject, Task) and facts.pipeline.root_of(subject).id in holders):
            yield planned
    for root, holder in holders.values():
        if root.id in suspended and not root.suspended:
            action = f"Resume {root.id}, which was suspended for the backfill."
            resume = StepText(action, [alter_task(root, "RESUME")], owner_of(root, "task"), resumes=root)
            yield replace(holder, step=RESUME_AFTER_A_BACKFILL, text=resume, held=False)


def _joins_an_earlier_query(planned: PlannedStep, sharing: dict[tuple[int, Kind], PlannedStep]) -> bool:
    subject, step = planned.finding.subject, planned.step
    if step.phase > Phase.CHECK or step.fix or not queries.can_serve_several(step.query, subject):
        return False
    earlier = sharing.get((id(step), subject.kind))
    if earlier and len(earlier.findings) < _MOST_IN_A_QUERY:
        if not any(finding.subject is subject for finding in earlier.findings):
            earlier.findings += planned.findings
        return True
    sharing[id(step), subject.kind] = planned
    return False


def _may_replay(finding: Finding, facts: Facts) -> bool:
    return is_idempotent(finding.subject, facts) and not facts.found(finding.subject, Code.REPLAY_RISK)


def _steps(context: FixContext, incident: Incident) -> Iterator[tuple[RecoveryStep, StepText]]:
    finding, facts = context.finding, context.facts
    cause, explainer = finding.signal.cause, incident.explained_by.get(finding)
    # Any fault can keep rows from a task downstream that filters on the clock.
    for step in (*RULE_BY_CODE[finding.code].steps, BACKFILL):
        if finding.signal.severity is Severity.LOW and step.phase > Phase.CHECK:
            continue
        if not step.applies_to(cause) or (step.origin_only and finding is not incident.origin):
            continue
        if step.when and not step.when(finding, facts):
            continue
        if step.action is None and _is_fixed_elsewhere(finding, explainer):
            continue
        text = write_fix(step.fix, context) if step.fix else StepText()
        if text is None or (step.action is None and _repeats_a_shared_fix(text, context, incident)):
            continue
        yield (step if step.action else replace(step, query=context.remedy.query)), text


def _is_fixed_elsewhere(finding: Finding, explainer: Finding | None) -> bool:
    cause = finding.signal.cause
    return explainer is not None and (
        cause in (Cause.UNKNOWN, Cause.AUTO_SUSPENDED)
        or (cause is explainer.signal.cause and Trait.DOES_EXTRA_WORK not in explainer.traits)
    )


def _repeats_a_shared_fix(text: StepText, context: FixContext, incident: Incident) -> bool:
    """A shared cause is fixed for every object that shares it, and no statement is given twice."""
    if text.operations:
        spell = context.variables.with_placeholders  # since a value that is asked for gets a new name each time
        statements = (spell(part) if isinstance(part, str) else repr(part) for part in text.operations)
        return not context.is_first_for("fix", *statements)
    is_shared = incident.shared is not None and context.finding.signal.cause in (Cause.QUOTA, Cause.WAREHOUSE)
    return is_shared and context.finding is not incident.origin
