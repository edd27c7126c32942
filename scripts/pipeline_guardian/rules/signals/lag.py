"""How far behind an object is, what starves it, and how long the change history that it needs will last."""

from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Deadline, Finding, Severity, Signal
from pipeline_guardian.model.objects import DynamicTable, Table
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import DAY, Seconds, iso, latest
from pipeline_guardian.rules.engine.facts import Facts

_DEFAULT_RETENTION = DAY
_DEFAULT_EXTENSION = 14 * DAY
HISTORY_GONE = (Cause.CHANGE_TRACKING, Cause.RETENTION_EXPIRED)


def lag_of(table: DynamicTable) -> Seconds | None:
    if table.data_timestamp and table.data_checked_at:
        return max(table.data_checked_at - table.data_timestamp, 0.0)
    return table.lag


def starved_by(stop: Finding, opening: str, onset: float | None) -> Signal:
    at, sure = stop.signal.stopped_at, stop.signal.severity >= Severity.HIGH
    state = f"has been stopped since {iso(at)}" if at else "is not delivering"
    return Signal(
        Severity.HIGH if sure else Severity.MEDIUM,
        Cause.UPSTREAM,
        f"{opening}, but {stop.subject.id}, upstream of it, {state if sure else 'may have stopped'}.",
        Confidence.DERIVED if sure else Confidence.SUSPECTED,
        unknowns=("Whether the missing rows would have changed its output.",),
        onset=onset,
        related=(stop.subject.id,),
    )


def _history_deadline(table: DynamicTable, facts: Facts) -> Deadline | None:
    """Snowflake's pages disagree on whether retention or its extension counts, so this is the next of the two."""
    if table.data_timestamp is None or table.refresh_mode == "FULL" or facts.now is None:
        return None
    retentions = (source.retention for source in facts.pipeline.inputs(table, Table) if source.retention is not None)
    retention = min(retentions, default=_DEFAULT_RETENTION)
    if table.data_timestamp + retention > facts.now:
        return Deadline(table.data_timestamp + retention, "its source's change history may expire")
    reason = "its source's change history expires, with the default extension of 14 days"
    return Deadline(table.data_timestamp + max(retention, _DEFAULT_EXTENSION), reason)


def as_a_stop(signal: Signal, table: DynamicTable, facts: Facts) -> Signal:
    """Readers get what they were promised until the target lag has passed."""
    target = facts.derived.target_of(table)
    late_from = table.data_timestamp + target if table.data_timestamp and target else None
    can_expire = signal.cause not in (Cause.UPSTREAM, Cause.CLONED, *HISTORY_GONE) and signal.severity >= Severity.HIGH
    deadline = _history_deadline(table, facts) if can_expire else None
    return replace(signal, stopped=True, stopped_at=latest(signal.stopped_at, late_from), deadline=deadline)
