"""A planned step as the report holds it. What changes things is commented out, and never run."""

from msgspec import UNSET

from pipeline_guardian.model.reports.diagnosis import StepEntry
from pipeline_guardian.recovery.plan import Planned
from pipeline_guardian.rules.advice.queries import role_of
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Phase


def step_entry(planned: Planned, order: int, facts: Facts) -> StepEntry:
    step, written, finding = planned.step, planned.written, planned.finding
    has_a_runbook = bool(written.operations) and facts.settings.runbook
    role = written.role if isinstance(written.role, str) else written.role and facts.mention(written.role)
    return StepEntry(
        order=order,
        code=finding.code,
        node_id=finding.subject.id,
        tier=step.phase.tier,
        action=planned.action,
        sql=planned.query(facts),
        requires_approval=step.phase >= Phase.CHANGE,
        risk=step.risk,
        stop_if=step.stop_if,
        incident=planned.incident.id,
        held=planned.held,
        sql_role=written.sql_role or role_of(step.query, finding),
        runbook=_runbook(planned) if has_a_runbook else UNSET,
        runbook_role=role if has_a_runbook and role else UNSET,
        essential=planned.is_essential,
    )


def _runbook(planned: Planned) -> str:
    """Every line is commented out, so that not even a name with a line break in it can run."""
    from pipeline_guardian.recovery.script import statements_of

    return "\n".join(f"-- {line}" for line in statements_of(planned).splitlines())
