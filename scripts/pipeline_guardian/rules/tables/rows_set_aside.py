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
from pipeline_guardian.rules.advice import count_queries
from pipeline_guardian.rules.advice.backfill_invariants import is_covered
from pipeline_guardian.rules.engine.facts import Facts, listing
from pipeline_guardian.rules.engine.rule import (
    Answer,
    FindingQuery,
    Invariant,
    InvariantContext,
    Phase,
    RecoveryStep,
    Rule,
    Stage,
)
from pipeline_guardian.rules.signals.backfilled import is_backfilled

_COUNT = FindingQuery(lambda finding, facts: count_queries.set_aside(finding.subject))


def _set_aside(table: Table, facts: Facts) -> Signal | None:
    found = table.set_aside
    if found is None:
        writers = (
            [each for each in facts.pipeline.before(table, Task) if is_live(each, facts.pipeline)]
            if table.logs_errors
            else []
        )
        evidence = f"it has error logging on, so {listing(writers)} can succeed while bad rows are set aside."
        unknowns, related = ("Whether any row has been set aside.",), tuple(each.id for each in writers)
        doubt = Signal(
            Severity.LOW,
            Cause.DATA_FORMAT,
            evidence,
            Confidence.SUSPECTED,
            unknowns,
            related=related,
            state="may have rows set aside",
        )
        return doubt if writers else None
    if not found.rows or (found.last and is_backfilled(table, [table.id], found.first, found.last, facts)):
        return None
    evidence = f"its error table holds {counted(found.rows, 'row')} that never reached it."
    return Signal(
        Severity.HIGH, Cause.DATA_FORMAT, evidence, Confidence.OBSERVED, onset=found.first, source="reconciliation"
    )


def _windows(finding: Finding, facts: Facts) -> Iterator[MissedWindow]:
    why = "They are in its error table, and no later run takes them from there."
    yield MissedWindow(
        finding.subject, finding.signal.onset, False, why, None, finding.subject, is_checked_elsewhere=True
    )


def _none_is_left(context: InvariantContext) -> Answer:
    found = context.subject.set_aside if isinstance(context.subject, Table) else None
    is_new = found is not None and (found.checked_at or 0.0) > context.since
    if found is None or not is_new or not found.rows:
        return "its error table is empty" if is_new else None
    return is_covered(context._replace(onset=found.first), [context.subject.id], found.last or context.since)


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
            _COUNT,
            stop_if="It is refused. That shows a missing privilege, not an empty error table.",
            when=_is_not_counted,
        ),
        RecoveryStep(
            Phase.REPLAY,
            "Correct the rows in the error table of {name}, and insert them. Do not replace the table first: that"
            " drops them.",
            _COUNT,
            risk="duplicates: a later run may have loaded a corrected row with the same key",
            stop_if="The source has sent the corrected rows again.",
        ),
    ),
    invariants=(
        Invariant(
            "none_set_aside",
            "No row is left in its error table.",
            _COUNT,
            shown=_none_is_left,
            needs="a new count",
            fails_on=(Code.ROWS_SET_ASIDE,),
        ),
    ),
)
