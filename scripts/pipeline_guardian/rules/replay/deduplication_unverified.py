"""DEDUPLICATION_UNVERIFIED: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.findings import Signal
from pipeline_guardian.model.objects import Object
from pipeline_guardian.rules.advice.invariants import NO_DUPLICATES
from pipeline_guardian.rules.advice.steps import DUPLICATES
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.replay.replay_risk import reason_for_a_replay
from pipeline_guardian.rules.signals.idempotency import stated_risk


def _deduplication_unverified(subject: Object, facts: Facts) -> Signal | None:
    unverified = subject.replay and subject.replay.deduplicated is False
    return stated_risk("its deduplication is unchecked, or failed.") if unverified else None


RULE = Rule(
    Code.DEDUPLICATION_UNVERIFIED,
    (Object,),
    _deduplication_unverified,
    stage=Stage.STATES,
    source="snapshot",
    explained_by=reason_for_a_replay,
    headline="has not been checked for duplicates",
    meaning="A snapshot says that deduplication was not checked, or failed.",
    severity="medium",
    steps=(
        RecoveryStep(
            Phase.CHECK, "Count the rows for each key that {name} delivers, before and after any replay.", DUPLICATES
        ),
    ),
    invariants=(NO_DUPLICATES,),
)
