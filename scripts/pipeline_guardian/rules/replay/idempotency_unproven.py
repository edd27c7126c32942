"""IDEMPOTENCY_UNPROVEN: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.graph.replay_safety import WriteKind
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Severity, Signal, Trait
from pipeline_guardian.model.objects import Object
from pipeline_guardian.rules.advice.invariants import IDEMPOTENT
from pipeline_guardian.rules.advice.steps import PROVE_IDEMPOTENCY
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Rule, Stage
from pipeline_guardian.rules.replay.replay_risk import reason_for_a_replay
from pipeline_guardian.rules.signals.idempotency import backfill_in_view, is_idempotent, stated_risk, unsafe_steps

_WORDS = {
    WriteKind.APPEND: "a plain append",
    WriteKind.FORCED_COPY: "a COPY with FORCE",
    WriteKind.UNKNOWN: "a write of unknown effect",
}


def _idempotency_unproven(subject: Object, facts: Facts) -> Signal | None:
    replay = subject.replay
    if replay and (replay.idempotent is False or replay.requested) and not is_idempotent(subject, facts):
        no_key = () if replay.has_key else ("Which key identifies a delivery.",)
        return stated_risk("nothing proves that running it twice is safe.", *no_key)
    if not (steps := unsafe_steps(subject, facts)):
        return None
    rolled_back = all(step.write is WriteKind.APPEND and not step.survives_failure for step in steps)
    if rolled_back and not backfill_in_view(subject, facts):
        evidence = "it appends. The failed write rolled back, so one retry is safe, and a replay is not."
        return Signal(Severity.LOW, Cause.UNKNOWN, evidence)
    return Signal(Severity.MEDIUM, Cause.UNKNOWN, f"a retry or a backfill would repeat {_WORDS[steps[0].write]}.")


RULE = Rule(
    Code.IDEMPOTENCY_UNPROVEN,
    (Object,),
    _idempotency_unproven,
    stage=Stage.RISKS,
    source="task SQL",
    traits=Trait.UNSAFE_TO_RERUN,
    explained_by=reason_for_a_replay,
    headline="may not be safe to run again",
    meaning="A retry or a backfill is in view, and the task has a step that is not a keyed MERGE, an overwrite or a"
    " tracked COPY. Or a snapshot says that idempotency is unproven, or asks for a replay without it.",
    severity="medium; low for an append that the failure rolled back",
    steps=(PROVE_IDEMPOTENCY,),
    invariants=(IDEMPOTENT,),
)
