"""The answer of `inspect`."""

from msgspec import UNSET, Struct, UnsetType

from pipeline_guardian.model.objects import Kind
from pipeline_guardian.model.reports.diagnosis import FindingEntry
from pipeline_guardian.model.reports.fields import Count, ErrorMessage, NodeId, Private, Text, Time
from pipeline_guardian.model.reports.trace import Timeliness


class Neighbour(Struct):
    node_id: NodeId
    kind: Kind
    via: list[Text]


class RunEntry(Struct, kw_only=True):
    # Only in a trace, which has the runs of several objects.
    node_id: NodeId | UnsetType = UNSET
    at: Time | None
    outcome: str
    queued_seconds: float | None
    duration_seconds: float | None
    query_id: Private | None
    file: Private | None
    error_message: ErrorMessage | None


class Percentiles(Struct, kw_only=True):
    count: Count
    p50: float
    p95: float
    max: float


class PendingWork(Struct):
    what: Text
    since: Time | None


class Inspection(Struct, kw_only=True):
    node_id: NodeId
    kind: Kind
    owner: Private | None
    inputs: list[Neighbour]
    outputs: list[Neighbour]
    run_count: Count
    recent: list[RunEntry]
    duration_seconds: Percentiles | None
    queued_seconds: Percentiles | None
    oldest_pending: PendingWork | None
    state: str | None
    findings: list[FindingEntry]
    # For a table or a view, as `trace` gives it.
    timeliness: Timeliness | None
    trace: list[RunEntry] | None
