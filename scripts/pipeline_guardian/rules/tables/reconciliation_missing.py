"""RECONCILIATION_MISSING: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Severity, Signal
from pipeline_guardian.model.objects import Stored
from pipeline_guardian.rules.advice.steps import COUNT_DUPLICATES, COUNT_ROWS
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Rule, Stage
from pipeline_guardian.rules.signals.counts import compared, counts_explained_by, rows_at_stake


def _missing(table: Stored, facts: Facts) -> Signal | None:
    fault = None if compared(table) or table.summarized else next(rows_at_stake(table, facts), None)
    if fault is None:
        return None
    evidence = "rows may be missing or doubled, and there is no source count to tell."
    return Signal(Severity.LOW, Cause.UNKNOWN, evidence, onset=fault.signal.onset)


RULE = Rule(
    Code.RECONCILIATION_MISSING,
    (Stored,),
    _missing,
    stage=Stage.EFFECTS,
    source="reconciliation",
    explained_by=counts_explained_by,
    headline="has not been compared with its source",
    meaning="An incident may have lost or doubled rows of this table, and no source count is in the evidence. It never"
    " stands alone.",
    severity="low",
    steps=(COUNT_ROWS, COUNT_DUPLICATES),
    invariants=(),
)
