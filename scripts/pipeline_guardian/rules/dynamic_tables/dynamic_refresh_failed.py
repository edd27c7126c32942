"""DYNAMIC_REFRESH_FAILED: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.findings import Finding, Signal, Trait
from pipeline_guardian.model.objects import DynamicTable
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import LAG_WITHIN_TARGET, REFRESH_SUCCEEDS
from pipeline_guardian.rules.advice.steps import FIND_BAD_ROWS, FIX_THE_CAUSE, lacks_its_error
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.needs import a_time_zone
from pipeline_guardian.rules.engine.rule import Candidates, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.causal_links import dynamic_inputs_with, stop_above
from pipeline_guardian.rules.signals.current_failure import failure_signal
from pipeline_guardian.rules.signals.lag import as_a_stop


def _refresh_failed(table: DynamicTable, facts: Facts) -> Signal | None:
    signal = failure_signal(table, facts, "refresh")
    return signal and as_a_stop(signal, table, facts)


def _explained_by(finding: Finding, facts: Facts) -> Candidates:
    yield from dynamic_inputs_with(finding, facts, Trait.FAILED, Trait.SUSPENDED, Trait.STOPS_DELIVERY)
    yield from stop_above(finding, facts)


RULE = Rule(
    Code.DYNAMIC_REFRESH_FAILED,
    (DynamicTable,),
    _refresh_failed,
    stage=Stage.STATES,
    needs=(a_time_zone("dynamic_table_refresh_history"),),
    source="dynamic_table_refresh_history",
    traits=Trait.STOPS_DELIVERY | Trait.DOES_NOT_RUN | Trait.FAILED | Trait.CARRIES_AN_ERROR,
    explained_by=_explained_by,
    headline="is failing to refresh",
    meaning="The latest finished refresh failed. Each spelling of an upstream failure has the cause `upstream`. Other"
    " skips neither raise nor clear it.",
    severity="high",
    steps=(
        RecoveryStep(
            Phase.PRESERVE,
            "Save the failed refreshes of {name}, with their errors.",
            queries.refreshes,
            when=lacks_its_error,
        ),
        FIND_BAD_ROWS,
        FIX_THE_CAUSE,
    ),
    invariants=(REFRESH_SUCCEEDS, LAG_WITHIN_TARGET),
)
