"""DYNAMIC_TABLE_SUSPENDED: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.objects import DynamicTable
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import iso
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import LAG_WITHIN_TARGET, NOT_SUSPENDED, REFRESH_SUCCEEDS
from pipeline_guardian.rules.advice.steps import FIX_THE_CAUSE, lacks_its_row
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Candidates, Fix, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.causal_links import dynamic_inputs_with
from pipeline_guardian.rules.signals.current_failure import (
    failure_behind_a_suspension,
    has_its_own_error,
    suspended_state,
)
from pipeline_guardian.rules.signals.lag import as_a_stop

_REASONS = {
    "USER_SUSPENDED": Cause.OPERATOR,
    "SUSPENDED_DUE_TO_ERRORS": Cause.AUTO_SUSPENDED,
    "CLONED_AUTO_SUSPENDED": Cause.CLONED,
}


def _suspension_cause(table: DynamicTable, facts: Facts) -> Cause:
    if reason := table.suspended_reason:
        return Cause.UPSTREAM if reason.startswith("UPSTREAM") else _REASONS.get(reason, Cause.UNKNOWN)
    if (run := failure_behind_a_suspension(table, table.suspended_on)) and has_its_own_error(run):
        return Cause.AUTO_SUSPENDED
    inputs = facts.pipeline.inputs(table, DynamicTable)
    return Cause.UPSTREAM if any(source.suspended for source in inputs) else Cause.UNKNOWN


def _suspended(table: DynamicTable, facts: Facts) -> Signal | None:
    if not table.suspended:
        return None
    cause, since, reason = _suspension_cause(table, facts), table.suspended_on, table.suspended_reason or ""
    severity = Severity.LOW if table.scheduler_disabled else Severity.MEDIUM if "CLONED" in reason else Severity.HIGH
    evidence = "it is suspended" + (f", since {iso(since)}" if since else "")
    evidence += f" ({reason})." if reason.removeprefix("UPSTREAM_") in _REASONS else "."
    unknowns = ("Why it was suspended: DYNAMIC_TABLE_GRAPH_HISTORY() says.",) if cause is Cause.UNKNOWN else ()
    signal = Signal(severity, cause, evidence, Confidence.OBSERVED, unknowns, onset=since, stopped_at=since)
    return as_a_stop(replace(signal, state=suspended_state(cause, since)), table, facts)


def _explained_by(finding: Finding, facts: Facts) -> Candidates:
    yield from dynamic_inputs_with(finding, facts, Trait.SUSPENDED, Trait.FAILED)
    yield facts.found(finding.subject, Code.DYNAMIC_REFRESH_FAILED)


RULE = Rule(
    Code.DYNAMIC_TABLE_SUSPENDED,
    (DynamicTable,),
    _suspended,
    stage=Stage.STATES,
    source="dynamic_tables",
    traits=Trait.STOPS_DELIVERY | Trait.DOES_NOT_RUN | Trait.SUSPENDED,
    explained_by=_explained_by,
    headline="is suspended",
    meaning="The dynamic table is suspended. Suspension cascades, and resuming the first revives its followers.",
    severity="high; medium for a clone in use; low if it is dormant, or its scheduler is disabled",
    steps=(
        RecoveryStep(
            Phase.CHECK, "Read when {name} was suspended, and how old its data is.", queries.show, when=lacks_its_row
        ),
        FIX_THE_CAUSE,
        RecoveryStep(
            Phase.CHANGE,
            "Resume {name}. The tables that it suspended resume with it.",
            queries.show,
            risk="cost: the first refresh takes the whole backlog, and may reinitialize",
            stop_if="The error that suspended it is not fixed, or the source's change history has expired.",
            fix=Fix.RESUME_THE_TABLE,
            resumes=True,
            unless=(Cause.UPSTREAM, Cause.CLONED),
        ),
    ),
    invariants=(NOT_SUSPENDED, REFRESH_SUCCEEDS, LAG_WITHIN_TARGET),
)
