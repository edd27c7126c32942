"""OUTPUT_SHORT: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.flow.steps import BreakKind
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.findings import Signal, Trait
from pipeline_guardian.model.objects import DynamicTable, Object, Table, Task
from pipeline_guardian.model.times import HOUR
from pipeline_guardian.rules.advice.steps import BACKFILL
from pipeline_guardian.rules.breaks.shared import (
    CORRECT_THE_JOB,
    FOLLOWS_ITS_INPUT,
    LOOK_AT_THE_JOB,
    break_behind,
    break_of,
    compared,
    explained_on_its_way,
    passed_over,
    signal_of,
)
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Rule, Stage


def _short(job: Object, facts: Facts) -> Signal | None:
    if (found := break_of(job, BreakKind.SHORT, facts)) is None:
        return None
    difference = found.difference
    share = f"{difference.got / (difference.expected or 1):.0%} of the usual rows"
    state = f"got {share} for its input" if job is found.output else f"wrote {share} for its input"
    return signal_of(found, compared(found), state, difference.onset + HOUR, facts)


RULE = Rule(
    Code.OUTPUT_SHORT,
    (Task, DynamicTable, Table),
    _short,
    stage=Stage.BREAKS,
    source="row counts",
    traits=Trait.FLOW_BROKE | Trait.LOSES_DATA | Trait.NEEDS_A_COUNT,
    explained_by=explained_on_its_way,
    windows=lambda finding, facts: passed_over(break_behind(finding, facts), facts),
    headline="delivers fewer rows than its input should bring",
    meaning="Its table got 70% or less of the rows that the same input used to bring, and has not made them up. A job"
    " that has always left out most rows is healthy.",
    severity="high; medium for a lasting shortage of a tenth or more",
    steps=(LOOK_AT_THE_JOB, CORRECT_THE_JOB, BACKFILL),
    invariants=(FOLLOWS_ITS_INPUT,),
)
