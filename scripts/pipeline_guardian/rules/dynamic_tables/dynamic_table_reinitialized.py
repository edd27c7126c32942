"""DYNAMIC_TABLE_REINITIALIZED: its check, its recovery, and what must hold afterwards."""

from itertools import pairwise

from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Severity, Signal, Trait
from pipeline_guardian.model.history import Run
from pipeline_guardian.model.objects import DynamicTable
from pipeline_guardian.model.times import iso
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import has_succeeded
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.invariant_tests import Answer, Broken, InvariantContext
from pipeline_guardian.rules.engine.rule import Fix, Invariant, Phase, RecoveryStep, Rule, Stage


def _reinitialized(table: DynamicTable, facts: Facts) -> Signal | None:
    tally = table.history.reinitializations
    runs = [run for run in tally.sample if run.forced or table.refresh_mode != "ADAPTIVE"]
    if len(runs) < thresholds.REBUILDS:
        return None
    longest_gap = max((later.at - earlier.at for earlier, later in pairwise(runs)), default=0.0)
    quiet_needed = max(thresholds.REBUILDS_OVER_FACTOR * longest_gap, thresholds.REBUILDS_OVER_AFTER)
    over = (table.history.through or 0.0) - runs[-1].at > quiet_needed
    count = tally.count if len(runs) == len(tally.sample) else len(runs)
    return Signal(
        Severity.LOW if over else Severity.MEDIUM,
        Cause.SOURCE_REPLACED if any(run.forced for run in runs) else Cause.UNKNOWN,
        f"it was rebuilt from scratch {count} times, last at {iso(runs[-1].at)}.",
        Confidence.OBSERVED,
        onset=runs[0].when,
    )


def _not_reinitialized(context: InvariantContext) -> Answer:
    again = [run for run in context.new[1:] if isinstance(run, Run) and run.action == "REINITIALIZE"]
    return Broken(f"it was rebuilt again at {iso(again[-1].at)}") if again else has_succeeded(context)


RULE = Rule(
    Code.DYNAMIC_TABLE_REINITIALIZED,
    (DynamicTable,),
    _reinitialized,
    stage=Stage.STATES,
    source="dynamic_table_refresh_history",
    traits=Trait.DOES_EXTRA_WORK,
    headline="keeps being rebuilt from scratch",
    meaning="The table was reinitialized twice or more, other than at creation or by ADAPTIVE's own choice. A stream"
    " on it sees every row again each time.",
    severity="medium; low once it has stopped for a day and for three times its usual gap",
    steps=(
        RecoveryStep(
            Phase.CHECK,
            "Find what is replaced upstream of {name} just before each rebuild.",
            queries.refreshes,
            fix=Fix.LOOK_FOR_A_CHANGE,
        ),
        RecoveryStep(
            Phase.CHANGE,
            "Stop replacing the inputs of {name}.",
            queries.ddl,
            risk="cost: the change can cause one more rebuild",
            stop_if="The rebuilds match deployments, not a scheduled job.",
            fix=Fix.KEEP_THE_INPUTS,
        ),
    ),
    invariants=(
        Invariant(
            "no_reinitialization",
            "Its next refreshes do not reinitialize.",
            queries.refreshes,
            shown=_not_reinitialized,
            needs="three new refreshes",
            params=lambda finding, facts: {"runs": 3},
        ),
    ),
)
