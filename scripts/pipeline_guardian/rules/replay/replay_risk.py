"""REPLAY_RISK: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.graph.replay_safety import WriteKind
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.objects import Object
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import IDEMPOTENT, NO_DUPLICATES
from pipeline_guardian.rules.advice.steps import DUPLICATES, PROVE_IDEMPOTENCY, lacks_its_history
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Candidates, Fix, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.idempotency import (
    backfill_in_view,
    is_idempotent,
    retry_in_view,
    stated_risk,
    unsafe_steps,
)


def _replay_risk(subject: Object, facts: Facts) -> Signal | None:
    if replay := subject.replay:
        in_view = replay.requested or replay.bounded is not None
        if replay.risky or (in_view and not (replay.bounded and is_idempotent(subject, facts))):
            return stated_risk("a replay is in view, and is not shown to be both bounded and idempotent.")
    for step in unsafe_steps(subject, facts):
        if step.write is WriteKind.FORCED_COPY:
            return Signal(Severity.MEDIUM, Cause.UNKNOWN, "its COPY has FORCE, so a rerun loads every file again.")
        if step.write is WriteKind.APPEND and step.survives_failure and not step.from_stream:
            evidence = "an append commits before a step that can fail, so each rerun may add its rows again."
            return Signal(Severity.MEDIUM, Cause.UNKNOWN, evidence, unknowns=("Whether the failed runs got that far.",))
    return None


def reason_for_a_replay(finding: Finding, facts: Facts) -> Candidates:
    """A replay is planned because of whatever else is wrong there."""
    subject = finding.subject
    yield retry_in_view(subject, facts) or backfill_in_view(subject, facts)
    yield facts.stop_of(subject) or facts.found(subject, Code.DUPLICATE_DELIVERY, Code.TASK_OVERLAP)
    yield from facts.stops_above(subject)
    yield facts.found(subject, Code.IDEMPOTENCY_UNPROVEN, Code.DEDUPLICATION_UNVERIFIED)


RULE = Rule(
    Code.REPLAY_RISK,
    (Object,),
    _replay_risk,
    stage=Stage.RISKS,
    source="task SQL",
    traits=Trait.UNSAFE_TO_RERUN | Trait.MAY_DUPLICATE,
    explained_by=reason_for_a_replay,
    headline="would add rows twice if it ran again",
    meaning="A rerun would duplicate rows: a COPY with FORCE, or an append that commits before the step that fails. Or"
    " a snapshot plans a replay that is not both bounded and proven idempotent.",
    severity="medium",
    steps=(
        RecoveryStep(
            Phase.CHECK,
            "Find the last good run of {name}, which is where a replay starts.",
            queries.history,
            when=lacks_its_history,
        ),
        RecoveryStep(Phase.CHECK, "Count the duplicates that earlier runs of {name} left in its target.", DUPLICATES),
        PROVE_IDEMPOTENCY,
        RecoveryStep(
            Phase.CHANGE,
            "Suspend the root of {name}, since each scheduled run can add the same rows again.",
            queries.show,
            risk="freshness: nothing in the graph runs until the write is keyed and the root is resumed",
            stop_if="The count finds no duplicate, or a stream that it reads would go stale meanwhile.",
            fix=Fix.SUSPEND_THE_ROOT,
            urgent=True,
        ),
    ),
    invariants=(IDEMPOTENT, NO_DUPLICATES),
)
