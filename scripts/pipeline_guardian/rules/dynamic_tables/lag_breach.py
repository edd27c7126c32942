"""LAG_BREACH: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.graph.links import EdgeRole
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.history import Outcome
from pipeline_guardian.model.objects import DynamicTable, Object
from pipeline_guardian.model.times import Seconds, spoken
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import LAG_WITHIN_TARGET
from pipeline_guardian.rules.advice.steps import lacks_its_history
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.needs import a_clock, a_time_zone, the_dataset
from pipeline_guardian.rules.engine.rule import Candidates, Fix, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.causal_links import dynamic_inputs_with, stop_above
from pipeline_guardian.rules.signals.lag import lag_of


def _lag_cause(table: DynamicTable, target: Seconds, facts: Facts) -> Cause:
    if own := facts.found(table, Trait.DOES_NOT_RUN):
        return own.signal.cause
    history = table.history
    runs = [run for run in history.recent if run.outcome in (Outcome.SUCCEEDED, Outcome.RUNNING)]
    for run in reversed(runs[-thresholds.REFRESHES_JUDGED_FOR_LAG :]):
        took = (history.through or run.began) - run.began if run.outcome is Outcome.RUNNING else run.duration
        if max(took, run.queued or 0.0) > target * thresholds.SLOW_REFRESH_SHARE:
            return Cause.QUEUED if (run.queued or 0.0) > took * thresholds.QUEUED_SHARE else Cause.SLOW_REFRESH
    for source in facts.pipeline.inputs(table, DynamicTable, EdgeRole.REFRESHES):
        stopped = facts.found(source, Trait.DOES_NOT_RUN)
        if stopped or (lag_of(source) or 0.0) > target:
            return Cause.UPSTREAM
    if any(run.crowded_out for run in history.recent[-thresholds.REFRESHES_JUDGED_FOR_LAG :]):
        return Cause.SLOW_REFRESH
    # A typed lag may be measured from the source system, past the loaders.
    inputs = facts.pipeline.inputs(table, Object) if table.summarized else []
    loaders = [*inputs, *(writer for obj in inputs for writer in facts.pipeline.before(obj, Object))]
    return Cause.UPSTREAM if any(facts.found(loader, Trait.STOPS_DELIVERY) for loader in loaders) else Cause.UNKNOWN


def _has_a_target(table: DynamicTable, _: Facts) -> bool:
    return table.listed and not (table.downstream or table.scheduler_disabled or table.suspended)


def _has_no_known_lag(table: DynamicTable, facts: Facts) -> bool:
    is_unknown = facts.derived.target_of(table) is None or lag_of(table) is None
    return _has_a_target(table, facts) and is_unknown and facts.now is not None


def _lag_breach(table: DynamicTable, facts: Facts) -> Signal | None:
    setter, lag = facts.derived.lag_setters.get(table.id), lag_of(table)
    suspension = facts.found(table, Code.DYNAMIC_TABLE_SUSPENDED)
    if setter is None or setter.target_lag is None or lag is None:
        return None
    if (setter is not table and setter.suspended) or (suspension and suspension.signal.severity < Severity.HIGH):
        return None
    target, measured = setter.target_lag, bool(table.data_timestamp and table.data_checked_at)
    if lag <= target * (1 + facts.settings.thresholds.lag_tolerance if measured else 1):
        return None
    whose = "" if setter is table else f", set by {setter.id}"
    onset = table.data_timestamp + target if table.data_timestamp else None
    return Signal(
        Severity.HIGH,
        _lag_cause(table, target, facts),
        f"its data is {spoken(lag)} old, against a target of {spoken(target)}{whose}.",
        Confidence.DERIVED if measured else Confidence.STATED,
        onset=onset,
        state=f"is {spoken(lag)} behind, with a target of {spoken(target)}",
        stopped=True,
        stopped_at=onset,
    )


def _explained_by(finding: Finding, facts: Facts) -> Candidates:
    table, cause = finding.subject, finding.signal.cause
    yield facts.found(table, Trait.DOES_NOT_RUN, Code.CHANGE_TRACKING_MISSING)
    if cause is Cause.SLOW_REFRESH:
        yield facts.found(table, Trait.DOES_EXTRA_WORK)
    yield from dynamic_inputs_with(finding, facts, Trait.FAILED, Trait.SUSPENDED, Trait.STOPS_DELIVERY)
    # A DOWNSTREAM table refreshes only as often as its slow consumer asks.
    consumer = facts.found(facts.derived.lag_setters[table.id], Code.LAG_BREACH)
    if cause in (Cause.UNKNOWN, Cause.UPSTREAM) and consumer and consumer.signal.cause is not Cause.UPSTREAM:
        yield consumer
    if table.summarized:
        yield from stop_above(finding, facts)


RULE = Rule(
    Code.LAG_BREACH,
    (DynamicTable,),
    _lag_breach,
    stage=Stage.RISKS,
    needs=(
        the_dataset(
            "dynamic_tables", "Lag was not checked, for want of a target or a data timestamp", unmet=_has_no_known_lag
        ),
        a_clock(_has_a_target),
        a_time_zone("dynamic_tables"),
    ),
    source="dynamic_tables",
    traits=Trait.STOPS_DELIVERY | Trait.DATA_IS_LATE,
    explained_by=_explained_by,
    headline="is behind its target lag",
    meaning="The last successful data timestamp is older than the target by over 20%. DOWNSTREAM takes its tightest"
    " consumer's target. A lag that a snapshot states gets no tolerance.",
    severity="high",
    steps=(
        RecoveryStep(
            Phase.CHECK,
            "Look for slow, queued or skipped refreshes of {name}.",
            queries.refreshes,
            when=lacks_its_history,
            origin_only=True,
        ),
        RecoveryStep(
            Phase.CHANGE,
            None,
            queries.warehouse,
            risk="cost: more compute, or freshness: a looser target",
            stop_if="The latest refreshes are quick again. One bulk change can explain one slow refresh.",
            fix=Fix.REMOVE_THE_CAUSE,
            only=(Cause.SLOW_REFRESH, Cause.QUEUED),
        ),
    ),
    invariants=(LAG_WITHIN_TARGET,),
)
