"""How far behind an object is, and what starves it."""

from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Severity, Signal
from pipeline_guardian.model.objects import DynamicTable
from pipeline_guardian.model.times import Seconds, iso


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
