"""AUTO_REFRESH_STOPPED: its check, its recovery, and what must hold afterwards."""

from collections.abc import Iterator

from pipeline_guardian.flow.missed_window import MissedWindow
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.objects import Table
from pipeline_guardian.model.times import iso
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import NEW_ROW
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.invariant_tests import Answer, InvariantContext
from pipeline_guardian.rules.engine.rule import Fix, Invariant, Phase, RecoveryStep, Rule, Stage

_IN_WORDS = {
    "STOPPED": "its auto-refresh is STOPPED.",
    "STALLED": "its auto-refresh is STALLED, and Snowflake is trying to recover it.",
    "ICEBERG_TABLE_NOT_INITIALIZED": "its auto-refresh never started, because the table could not be created.",
    "INVALID": "it is invalid, because its stage or its file format was dropped.",
}


def _stopped(table: Table, facts: Facts) -> Signal | None:
    refresh = table.auto_refresh
    if refresh is None or refresh.state not in _IN_WORDS:
        return None
    is_stalled, failure, last = refresh.state == "STALLED", refresh.failure, refresh.last_refreshed
    cause = failure.cause if failure else Cause.UNKNOWN
    return Signal(
        Severity.MEDIUM if is_stalled else Severity.HIGH,
        cause if refresh.is_iceberg else Cause.STAGE_CHANGED,
        _IN_WORDS[refresh.state] + (f" Its data is as of {iso(last)}." if last else ""),
        Confidence.OBSERVED,
        onset=refresh.oldest_pending or last,
        failure=failure,
        stopped=not is_stalled,
        stopped_at=refresh.oldest_pending or last,
        state="has a stalled auto-refresh" if is_stalled else None,
        source="iceberg_tables" if refresh.is_iceberg else "external_tables",
    )


def _windows(finding: Finding, facts: Facts) -> Iterator[MissedWindow]:
    table = finding.subject
    if isinstance(table, Table) and table.auto_refresh:
        why = "They are in the source, and its next refresh brings them in."
        yield MissedWindow(table, table.auto_refresh.last_refreshed, True, why)


def _follows_again(context: InvariantContext) -> Answer:
    refresh = context.subject.auto_refresh if isinstance(context.subject, Table) else None
    if refresh is None or not context.listed_anew or (refresh.oldest_pending or context.since) < context.since:
        return None
    is_following = refresh.state in ("RUNNING", "VALID")
    return f"it is {refresh.state}, with nothing old left in its queue" if is_following else None


RULE = Rule(
    Code.AUTO_REFRESH_STOPPED,
    (Table,),
    _stopped,
    stage=Stage.STATES,
    source="iceberg_tables",
    traits=Trait.STOPS_DELIVERY | Trait.CARRIES_AN_ERROR,
    windows=_windows,
    headline="no longer follows its source",
    meaning="An Iceberg table's auto-refresh is stopped, stalled or never began, or an external table is invalid. An"
    " old last_refreshed_on alone is no finding, since the source may be quiet.",
    severity="high; medium when stalled",
    steps=(
        RecoveryStep(
            Phase.CHANGE,
            "Correct what the error of {name} names. Then turn its auto-refresh off, refresh it by hand, and turn it"
            " on again.",
            queries.show,
            risk="cost: the refresh takes in all that it has missed, and whatever reads the table follows",
            stop_if="The refresh by hand fails too. Then the table must be created again from its catalog.",
            fix=Fix.RESTART_AUTO_REFRESH,
        ),
    ),
    invariants=(
        Invariant(
            "follows_its_source",
            "It follows its source again, and has caught up.",
            queries.show,
            shown=_follows_again,
            needs=NEW_ROW,
            fails_on=(Code.AUTO_REFRESH_STOPPED,),
        ),
    ),
)
