"""ROWS_SET_ASIDE: its check, its recovery, and what must hold afterwards."""

from collections.abc import Iterator

from pipeline_guardian.flow.liveness import is_live
from pipeline_guardian.flow.missed_window import MissedWindow
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Severity, Signal
from pipeline_guardian.model.objects import Table, Task
from pipeline_guardian.model.wording import counted
from pipeline_guardian.rules.advice.backfill_invariants import is_covered
from pipeline_guardian.rules.advice.steps import ERROR_TABLE_COUNT
from pipeline_guardian.rules.engine.facts import Facts, listing
from pipeline_guardian.rules.engine.invariant_tests import Answer, InvariantContext
from pipeline_guardian.rules.engine.rule import Invariant, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.counts import is_backfilled


def _may_have_set_aside(table: Table, facts: Facts) -> Signal | None:
    writers = [task for task in facts.pipeline.before(table, Task) if is_live(task, facts.pipeline)]
    if not writers:
        return None
    return Signal(
        Severity.LOW,
        Cause.DATA_FORMAT,
        f"it has error logging on, so {listing(writers)} can succeed while bad rows are set aside.",
        Confidence.SUSPECTED,
        unknowns=("Whether any row has been set aside.",),
        related=tuple(task.id for task in writers),
        state="may have rows set aside",
    )


def _set_aside(table: Table, facts: Facts) -> Signal | None:
    errors = table.set_aside
    if errors is None:
        return _may_have_set_aside(table, facts) if table.logs_errors else None
    if not errors.rows or (errors.last and is_backfilled(table, [table.id], errors.first, errors.last, facts)):
        return None
    evidence = f"its error table holds {counted(errors.rows, 'row')} that never reached it."
    return Signal(
        Severity.HIGH, Cause.DATA_FORMAT, evidence, Confidence.OBSERVED, onset=errors.first, source="reconciliation"
    )


def _windows(finding: Finding, facts: Facts) -> Iterator[MissedWindow]:
    table, why = finding.subject, "They are in its error table, and no later run takes them from there."
    yield MissedWindow(table, finding.signal.onset, False, why, loader=table, is_checked_elsewhere=True)


def _none_is_left(context: InvariantContext) -> Answer:
    errors = context.subject.set_aside if isinstance(context.subject, Table) else None
    is_new = errors is not None and (errors.checked_at or 0.0) > context.since
    if errors is None or not is_new or not errors.rows:
        return "its error table is empty" if is_new else None
    return is_covered(context._replace(onset=errors.first), [context.subject.id], errors.last or context.since)


def _is_not_counted(finding: Finding, _: Facts) -> bool:
    return finding.signal.confidence is Confidence.SUSPECTED


RULE = Rule(
    Code.ROWS_SET_ASIDE,
    (Table,),
    _set_aside,
    stage=Stage.STATES,
    source="tables",
    windows=_windows,
    headline="has rows set aside in its error table",
    meaning="The table has error logging on, so an INSERT, UPDATE or MERGE sets bad rows aside and its task succeeds.",
    severity="low until the count query has been run; high if it finds rows",
    steps=(
        RecoveryStep(
            Phase.CHECK,
            "Count the rows in the error table of {name}, and give the result back as evidence. That takes SELECT"
            " ERROR TABLE.",
            ERROR_TABLE_COUNT,
            stop_if="It is refused. That shows a missing privilege, not an empty error table.",
            when=_is_not_counted,
        ),
        RecoveryStep(
            Phase.REPLAY,
            "Correct the rows in the error table of {name}, and insert them. Do not replace the table first: that"
            " drops them.",
            ERROR_TABLE_COUNT,
            risk="duplicates: a later run may have loaded a corrected row with the same key",
            stop_if="The source has sent the corrected rows again.",
        ),
    ),
    invariants=(
        Invariant(
            "none_set_aside",
            "No row is left in its error table.",
            ERROR_TABLE_COUNT,
            shown=_none_is_left,
            needs="a new count",
            fails_on=(Code.ROWS_SET_ASIDE,),
        ),
    ),
)
