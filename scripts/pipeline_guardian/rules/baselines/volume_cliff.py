"""VOLUME_CLIFF: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.findings import Signal, Trait
from pipeline_guardian.model.objects import DynamicTable, Object, Pipe, Table
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import DELIVERS_AS_BEFORE
from pipeline_guardian.rules.advice.steps import ASK_THE_PRODUCER
from pipeline_guardian.rules.baselines.starved import shortfall_explained_by
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.volumes import shortfall_of, shortfall_signal


def _cliff(subject: Object, facts: Facts) -> Signal | None:
    shortfall = shortfall_of(subject, facts)
    return shortfall_signal(subject, shortfall, facts) if shortfall and shortfall.got else None


RULE = Rule(
    Code.VOLUME_CLIFF,
    (DynamicTable, Pipe, Table),
    _cliff,
    stage=Stage.VOLUMES,
    source="its history",
    traits=Trait.SOURCE_WENT_QUIET | Trait.NEEDS_A_COUNT,
    explained_by=shortfall_explained_by,
    headline="gets far fewer rows than usual",
    meaning="Rows still arrive, but a fifth or less of what the same hours used to bring, for three deliveries or on "
    "two"
    " days. They are counted from copy history, refresh statistics or TABLE_DML_HISTORY.",
    severity="high; medium when the past is short or uneven",
    steps=(
        ASK_THE_PRODUCER,
        RecoveryStep(
            Phase.CHECK, "Check whether a filter, a join or a PATTERN changed in {name}.", queries.ddl, origin_only=True
        ),
    ),
    invariants=(DELIVERS_AS_BEFORE,),
)
