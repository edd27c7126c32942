"""RECONCILIATION_VARIANCE: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Severity, Signal
from pipeline_guardian.model.objects import Stored
from pipeline_guardian.model.times import iso
from pipeline_guardian.model.wording import counted
from pipeline_guardian.rules.advice.steps import COUNT_ROWS, WINDOW_COUNTS
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.invariant_tests import Answer, InvariantContext
from pipeline_guardian.rules.engine.rule import Invariant, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.counts import compared, counts_explained_by, disagreements


def _variance(table: Stored, facts: Facts) -> Signal | None:
    if not (wrong := disagreements(table, facts)):
        return None
    first = min(wrong, key=lambda window: window.start or 0.0)
    # A control total may be a customer's figure, so only the size of the difference is shown.
    what = f"its control total differs from the source's by {first.total_variance or 0:.2%}"
    if first.differing_rows:
        what = f"it differs from its source in {counted(round(first.differing_rows), 'row')}"
    elif first.count_variance:
        what = f"it has {first.target_count:,.0f} rows, and the source has {first.source_count:,.0f}"
    window = f" from {iso(first.start)}" if first.start else ""
    others = f" {len(wrong)} of {len(compared(table))} windows disagree." if len(compared(table)) > 1 else ""
    unknowns = ("Whether rows were still on their way when it was counted.",)
    return Signal(Severity.HIGH, Cause.UNKNOWN, f"{what}{window}.{others}", Confidence.OBSERVED, unknowns, first.start)


def _reconciled(context: InvariantContext) -> Answer:
    windows = compared(context.subject) if isinstance(context.subject, Stored) else []
    new = [window for window in windows if (window.checked_at or 0.0) > context.since]
    covers = any((window.start or 0.0) <= (context.onset or 0.0) for window in new)
    return f"{counted(len(new), 'window')} counted anew, all in agreement" if covers else None


RULE = Rule(
    Code.RECONCILIATION_VARIANCE,
    (Stored,),
    _variance,
    stage=Stage.STATES,
    source="reconciliation",
    explained_by=counts_explained_by,
    headline="does not match its source",
    meaning="The table's count or control total differs from its source's by more than its tolerance, which is zero"
    " unless the settings give one.",
    severity="high",
    steps=(
        COUNT_ROWS,
        RecoveryStep(
            Phase.REPLAY,
            "Reload only the windows of {name} that disagree.",
            WINDOW_COUNTS,
            risk="duplicates: each window already holds some of its rows",
            stop_if="The table has more rows than the source. Then look for duplicates first.",
        ),
    ),
    invariants=(
        Invariant(
            "reconciled",
            "New counts agree with the source's.",
            WINDOW_COUNTS,
            shown=_reconciled,
            needs="new counts from the table and its source",
            fails_on=(Code.RECONCILIATION_VARIANCE,),
        ),
    ),
)
