"""How long a stopped dynamic table's sources keep their change history."""

from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Deadline, Severity, Signal
from pipeline_guardian.model.objects import DynamicTable, Table
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import DAY, latest
from pipeline_guardian.rules.engine.facts import Facts

_DEFAULT_RETENTION = DAY
_DEFAULT_EXTENSION = 14 * DAY
HISTORY_GONE = (Cause.CHANGE_TRACKING, Cause.RETENTION_EXPIRED)


def _history_deadline(table: DynamicTable, facts: Facts) -> Deadline | None:
    """Snowflake's pages disagree on whether retention or its extension counts, so this is the next of the two."""
    if table.data_timestamp is None or table.refresh_mode == "FULL" or facts.now is None:
        return None
    sources = facts.pipeline.inputs(table, Table)
    retention = min((each.retention for each in sources if each.retention is not None), default=_DEFAULT_RETENTION)
    if table.data_timestamp + retention > facts.now:
        return Deadline(table.data_timestamp + retention, "its source's change history may expire")
    reason = "its source's change history expires, with the default extension of 14 days"
    return Deadline(table.data_timestamp + max(retention, _DEFAULT_EXTENSION), reason)


def as_a_stop(signal: Signal, table: DynamicTable, facts: Facts) -> Signal:
    """Readers get what they were promised until the target lag has passed."""
    target = facts.derived.target_of(table)
    late_from = table.data_timestamp + target if table.data_timestamp and target else None
    own = signal.cause not in (Cause.UPSTREAM, Cause.CLONED, *HISTORY_GONE) and signal.severity >= Severity.HIGH
    deadline = _history_deadline(table, facts) if own else None
    return replace(signal, stopped=True, stopped_at=latest(signal.stopped_at, late_from), deadline=deadline)
