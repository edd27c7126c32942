"""DYNAMIC_TABLE_NEVER_REFRESHES: its check, its recovery, and what must hold afterwards."""

from itertools import pairwise

from pipeline_guardian.evidence.datasets.catalog import supply
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import ChangeHint, Finding, Severity, Signal, Trait
from pipeline_guardian.model.objects import DynamicTable
from pipeline_guardian.model.times import Seconds, spoken
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import REFRESH_SUCCEEDS, shown_by_a_new_row
from pipeline_guardian.rules.advice.steps import lacks_its_history
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Candidates, Fix, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.causal_links import found_on
from pipeline_guardian.rules.signals.lag import lag_of


def _longest_usual_wait(table: DynamicTable) -> Seconds:
    """Past this, whatever scheduled its refreshes has stopped. A consumer that is out of sight would keep the pace."""
    times = [run.at for run in table.history.recent if run.trigger == "SCHEDULED"]
    gaps = [later - earlier for earlier, later in pairwise(times)]
    if len(gaps) < thresholds.FEWEST_GAPS:
        return thresholds.UNREFRESHED_FOR
    return min(max(thresholds.SILENCE_OVER_USUAL * max(gaps), thresholds.SHORTEST_SILENCE), thresholds.UNREFRESHED_FOR)


def _never_refreshes(table: DynamicTable, facts: Facts) -> Signal | None:
    if not table.downstream or table.id in facts.derived.lag_setters or table.id in facts.derived.refreshed_on_demand:
        return None
    lag, success = lag_of(table), table.history.last_success
    wait, since, runs = _longest_usual_wait(table), table.data_timestamp, table.history.recent
    # Refreshes that fail, or one that is still running, age the data too, and show that something schedules them.
    is_tried = bool(runs and since and runs[-1].at > since)
    is_old = lag is not None and lag >= (thresholds.UNREFRESHED_FOR if is_tried else wait)
    if table.suspended or (success and success.trigger == "SCHEDULED" and lag is not None and not is_old):
        return None  # a scheduled refresh shows a consumer that the evidence does not
    if facts.derived.has_unknown_dynamic_inputs:
        problem = "No consumer is seen for these DOWNSTREAM tables, but some tables' inputs are unknown"
        facts.remark(problem, supply("dynamic_table_graph_history"), table)
        return None
    age = f" Its data is {spoken(lag)} old." if lag else ""
    return Signal(
        Severity.HIGH if is_old else Severity.MEDIUM,
        Cause.SQL_ERROR,
        f"its target is DOWNSTREAM, no consumer has a lag, and no manual refresh is seen.{age}",
        unknowns=("Whether it has a consumer that this role cannot see.",),
        onset=table.data_timestamp,
        stopped=True,
        stopped_at=table.data_timestamp,
        change_hint=ChangeHint((), since, since + wait) if since else None,
    )


def _explained_by(finding: Finding, facts: Facts) -> Candidates:
    yield from found_on(facts.pipeline.after(finding.subject, DynamicTable), facts, Code.DYNAMIC_TABLE_NEVER_REFRESHES)


RULE = Rule(
    Code.DYNAMIC_TABLE_NEVER_REFRESHES,
    (DynamicTable,),
    _never_refreshes,
    stage=Stage.STATES,
    judges_design=True,
    source="dynamic_tables",
    traits=Trait.STOPS_DELIVERY | Trait.DOES_NOT_RUN | Trait.HAS_NO_SCHEDULE,
    explained_by=_explained_by,
    headline="never refreshes",
    meaning="The target is DOWNSTREAM, no consumer has a lag, and nothing refreshes it by hand. Snowflake raises no"
    " error for this.",
    severity="high once its data is a day old, or three times as old as the longest wait between its earlier scheduled"
    " refreshes; medium before",
    steps=(
        RecoveryStep(
            Phase.CHECK,
            "Confirm that {name} has not refreshed since it was created.",
            queries.refreshes,
            when=lacks_its_history,
        ),
        RecoveryStep(
            Phase.CHANGE,
            "Give {name} a target lag. The DOWNSTREAM tables above it follow.",
            queries.show,
            risk="cost: the whole chain starts to refresh on that lag",
            stop_if="Its source's change history has expired. Then recreate it.",
            fix=Fix.SET_A_TARGET_LAG,
            origin_only=True,
        ),
    ),
    invariants=(
        shown_by_a_new_row("has_target", "It or a consumer has a target lag.", Code.DYNAMIC_TABLE_NEVER_REFRESHES),
        REFRESH_SUCCEEDS,
    ),
)
