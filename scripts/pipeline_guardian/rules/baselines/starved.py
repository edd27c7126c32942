"""STARVED: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.findings import Signal, Trait
from pipeline_guardian.model.objects import DynamicTable, Object, Pipe, Table, Task
from pipeline_guardian.rules.advice.invariants import DELIVERS_AS_BEFORE
from pipeline_guardian.rules.advice.steps import ASK_THE_PRODUCER
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Rule, Stage
from pipeline_guardian.rules.signals.causal_links import shortfall_explained_by
from pipeline_guardian.rules.signals.volumes import shortfall_of, shortfall_signal


def _starved(each: Object, facts: Facts) -> Signal | None:
    shortfall = shortfall_of(each, facts)
    return shortfall_signal(each, shortfall, facts) if shortfall and not shortfall.got else None


RULE = Rule(
    Code.STARVED,
    (Task, DynamicTable, Pipe, Table),
    _starved,
    stage=Stage.VOLUMES,
    source="its history",
    traits=Trait.SOURCE_WENT_QUIET,
    explained_by=shortfall_explained_by,
    headline="has stopped getting rows",
    meaning="It is not suspended or paused, but has had nothing in three or more hours, or two daily batches, in which"
    " it used to deliver.",
    severity="high; medium when the past is short or uneven",
    steps=(ASK_THE_PRODUCER,),
    invariants=(DELIVERS_AS_BEFORE,),
)
