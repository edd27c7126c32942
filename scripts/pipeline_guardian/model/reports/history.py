"""The answer of `history`."""

from msgspec import Struct, field

from pipeline_guardian.model.reports.diagnosis import ChangeEntry, OwedBackfill
from pipeline_guardian.model.reports.fields import CauseName, Id, NodeId, Sentence, SeverityName, Time


class PastIncident(Struct, kw_only=True):
    id: Id
    origin: NodeId
    # The highest that it reached.
    severity: SeverityName
    cause: CauseName
    title: Sentence
    reason: Sentence
    began: Time | None
    # When a check last found it.
    last_seen: Time | None
    # When a check first saw its origin work again. Null while it lasts, or if it only left the evidence.
    ended: Time | None = None
    change: ChangeEntry | None
    # The other objects that it reached.
    affected: list[NodeId]
    owed: list[OwedBackfill] = field(default_factory=list)


class IncidentHistory(Struct, kw_only=True):
    # Of the latest check.
    observed_at: Time | None
    # The latest first.
    incidents: list[PastIncident]
