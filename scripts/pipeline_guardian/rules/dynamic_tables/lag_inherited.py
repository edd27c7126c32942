"""LAG_INHERITED: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Severity, Signal, Trait
from pipeline_guardian.model.objects import DynamicTable
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import spoken
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import INPUTS_DELIVER
from pipeline_guardian.rules.engine.facts import Facts, listing
from pipeline_guardian.rules.engine.rule import Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.causal_links import related_stops
from pipeline_guardian.rules.signals.lag import lag_of, starved_by


def _lag_inherited(table: DynamicTable, facts: Facts) -> Signal | None:
    target, lag = facts.derived.target_of(table), lag_of(table) if table.deployed else 0.0
    is_behind = facts.found(table, Code.LAG_BREACH, Code.DYNAMIC_REFRESH_FAILED)
    if target is None or lag is None or table.suspended or is_behind:
        return None
    for stop in facts.stops_above(table):
        at = stop.signal.stopped_at
        if at is None or facts.now is None or facts.now - at > target:
            signal = starved_by(stop, f"it meets its target of {spoken(target)}", at + target if at else None)
            return replace(signal, state="refreshes, but gets no new data")
    alike, slowest = facts.findings.fed_too_seldom.get(table.id), facts.supply(table).slowest_feeder
    if alike is None or slowest is None:
        return None
    interval, feeder = slowest
    evidence = f"its target is {spoken(target)}, but {feeder} feeds it only every {spoken(interval)}."
    others = f" The same schedule holds back {listing(alike)}." if alike else ""
    return Signal(
        Severity.MEDIUM if interval >= thresholds.FAR_SLOWER_INPUT * target else Severity.LOW,
        Cause.UPSTREAM,
        evidence + others,
        unknowns=("Whether readers expect that input to be fresher.",),
        related=(feeder, *(other.id for other in alike)),
    )


RULE = Rule(
    Code.LAG_INHERITED,
    (DynamicTable,),
    _lag_inherited,
    stage=Stage.EFFECTS,
    judges_design=True,
    source="the graph",
    traits=Trait.DATA_IS_LATE,
    explained_by=related_stops,
    headline="refreshes, but has no new data",
    meaning="The table meets its own target while something that feeds it, however far up, has stopped or delivers"
    " ten times less often. Lag is measured from the base tables, so a dead loader causes none. In SQL files, any"
    " feed that is slower than the target counts. A slow schedule is reported once, on the table with the shortest"
    " target.",
    severity="high behind a stop; medium behind a suspected stop or a slow feed; low under ten times the target",
    steps=(
        RecoveryStep(
            Phase.CHECK,
            "Tell the readers of {name} that its data is old. The query shows whether new rows have come since.",
            queries.refreshes,
        ),
    ),
    invariants=(INPUTS_DELIVER,),
)
