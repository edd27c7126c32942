"""What a scheduled check remembers between runs: who has been told what, and what is still to be delivered."""

from typing import Literal

from msgspec import Struct, field

from pipeline_guardian.model.reports.diagnosis import InvariantEntry, Report
from pipeline_guardian.model.reports.fields import SeverityName

Service = Literal["slack", "pagerduty"]
News = Literal["new", "worse", "due", "resolved"]


class Receiver(Struct, frozen=True):
    service: Service
    # The name of the environment variable that holds its URL or routing key. The secret itself is never stored.
    variable: str


class Message(Struct, kw_only=True):
    """The same for every service."""

    key: str
    news: News
    severity: SeverityName
    title: str
    # Each follows its label, such as "Change" or "First step".
    lines: dict[str, str] = field(default_factory=dict)
    source: str = "pipeline-guardian"
    at: str | None = None


class Announced(Struct, kw_only=True):
    """An incident that a receiver has been told of, or will be."""

    key: str
    origin: str
    severity: SeverityName
    cause: str
    findings: list[str]
    # What shows that the origin works again.
    invariant: InvariantEntry | None
    last_seen: str | None
    # The key of the summary that stood in for its own message.
    summary: str | None = None
    # False once its origin works, while it stays open for its backfill.
    is_down: bool = True
    # The seconds that were left until its deadline, when its last message was written.
    time_left: float | None = None


class ReceiverState(Struct, kw_only=True):
    receiver: Receiver
    incidents: list[Announced] = field(default_factory=list)
    # The message that said that the check itself fails, until it works again.
    failing_check: Message | None = None
    undelivered: list[Message] = field(default_factory=list)


class State(Struct, kw_only=True):
    """It was the whole file in version 1, which was JSON."""

    state_version: Literal["1"] = "1"
    report: Report | None = None
    # When a check first got evidence of that report's time, in seconds since 1970.
    first_seen: float | None = None
    receivers: list[ReceiverState] = field(default_factory=list, name="ledgers")
