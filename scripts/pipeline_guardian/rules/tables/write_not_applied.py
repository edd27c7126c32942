"""WRITE_NOT_APPLIED: its check, its recovery, and what must hold afterwards."""

from collections.abc import Iterator

from pipeline_guardian.flow.missed_window import MissedWindow
from pipeline_guardian.graph.statement_log import WRITES
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.objects import Object, Table
from pipeline_guardian.model.times import Instant, iso
from pipeline_guardian.model.wording import counted
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import NEW_ROW
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.invariant_tests import Answer, InvariantContext
from pipeline_guardian.rules.engine.rule import Invariant, Phase, RecoveryStep, Rule, Stage


def _is_external(table: Object) -> bool:
    return isinstance(table, Table) and table.auto_refresh is not None and not table.auto_refresh.is_iceberg


def _last_changed(table: Object) -> Instant | None:
    """An Iceberg table dates its source's snapshot, which a refresh need not move."""
    if not isinstance(table, Table):
        return None
    if table.auto_refresh:
        return table.auto_refresh.last_refreshed if _is_external(table) else None
    return table.last_altered


def _not_applied(table: Table, facts: Facts) -> Signal | None:
    changed, seen_at, is_external = _last_changed(table), table.seen_at or facts.now, _is_external(table)
    if changed is None or seen_at is None or facts.found(table, Code.AUTO_REFRESH_STOPPED):
        return None
    log = facts.derived.statements
    if is_external:
        entries = [entry for entry in log.on(table, "REFRESH") if entry.query.rows != 0]
    else:
        entries = [entry for entry in log.on(table, *WRITES, "OVERWRITE") if entry.rows]
    # A transaction may still be open, and LAST_ALTERED may come from a view that runs late.
    settled = seen_at - (thresholds.ONE_DEPLOYMENT if is_external else thresholds.OLDEST_EVIDENCE)
    lost = [entry for entry in entries if changed + thresholds.ONSET_SLACK < entry.at and entry.ended < settled]
    if not lost:
        return None
    rolled_back = log.was_rolled_back(lost[-1])
    if len(lost) == 1 and not is_external:  # a job that fails rolls back, and says so itself
        return None
    is_certain = rolled_back or (len(lost) > 1 and all(entry.query.rows or entry.rows for entry in lost))
    what = "to refresh it" if is_external else "that wrote rows to it"
    column = "last_refreshed_on" if is_external else "LAST_ALTERED"
    return Signal(
        Severity.HIGH if is_certain else Severity.MEDIUM,
        Cause.USER_CODE if rolled_back else Cause.UNKNOWN,
        f"{counted(len(lost), 'statement')} {what} succeeded, from {iso(lost[0].at)} on, but its {column} is still"
        f" {iso(changed)}.{' A ROLLBACK followed the last one in its session.' if rolled_back else ''}",
        unknowns=() if rolled_back else ("Whether each ran in a transaction that was never committed.",),
        onset=lost[0].at,
        query_id=lost[-1].query.id,
        stopped=is_certain,
        stopped_at=changed,
    )


def _windows(finding: Finding, _: Facts) -> Iterator[MissedWindow]:
    table = finding.subject
    if _is_external(table):
        yield MissedWindow(table, _last_changed(table), True, "A refresh that is committed brings in every file.")
    else:
        yield MissedWindow(table, _last_changed(table), None, "Only its job knows whether it will send them again.")


def _has_moved(context: InvariantContext) -> Answer:
    changed = _last_changed(context.subject)
    return f"it changed at {iso(changed)}" if changed and changed > context.since else None


RULE = Rule(
    Code.WRITE_NOT_APPLIED,
    (Table,),
    _not_applied,
    stage=Stage.FAILURES,
    source="query_history",
    traits=Trait.STOPS_DELIVERY,
    windows=_windows,
    headline="is unchanged by statements that succeeded",
    meaning="Refreshes of an external table succeeded and its last_refreshed_on did not move, or statements wrote rows"
    " to a table and its LAST_ALTERED did not.",
    severity="high; medium unless a ROLLBACK followed, or several statements reported rows",
    steps=(
        RecoveryStep(
            Phase.CHECK,
            "Read the session of the last statement on {name}. Look for a BEGIN, or AUTOCOMMIT turned off, and no"
            " COMMIT.",
            queries.show,
        ),
        RecoveryStep(
            Phase.CHANGE,
            "Have the job COMMIT after its statement on {name}, or run that statement outside a transaction.",
            queries.show,
            risk="cost: whatever reads the table takes in all that it has missed",
            stop_if="The job rolls back on purpose, as a test does, or because a later statement fails.",
        ),
    ),
    invariants=(
        Invariant(
            "writes_are_applied",
            "Its statements change it again.",
            queries.show,
            shown=_has_moved,
            needs=NEW_ROW,
            fails_on=(Code.WRITE_NOT_APPLIED,),
        ),
    ),
)
