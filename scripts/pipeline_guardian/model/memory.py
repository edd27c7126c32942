"""What a scheduled check remembers of an account, beyond what one collection shows. All of it is redacted."""

from msgspec import Struct, field

from pipeline_guardian.model.changes import Domain
from pipeline_guardian.model.history import Totals
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.reports.diagnosis import InvariantEntry
from pipeline_guardian.model.reports.history import PastIncident
from pipeline_guardian.model.times import Instant


class Definition(Struct, frozen=True):
    domain: Domain
    name: Name
    # Without its literals and comments.
    text: str
    # When a check last saw it.
    seen_at: Instant


class Edit(Struct, frozen=True):
    """A definition that differed from one check to the next. It was changed between `after` and `before`."""

    domain: Domain
    name: Name
    was: str
    now: str
    after: Instant
    before: Instant


class Debt(Struct, kw_only=True):
    """Rows that an incident left out, and that will not arrive by themselves."""

    # What would show that they are there.
    invariant: InvariantEntry
    # When a check saw that, and its words.
    paid_at: str | None = None
    proof: str | None = None


class IncidentRecord(Struct, kw_only=True):
    incident: PastIncident
    # Every finding that it has had, since its id changes when its failing task is suspended.
    findings: list[str]
    # What shows that its origin works again.
    invariant: InvariantEntry | None
    # Something failed or did not run when it began.
    was_down: bool
    first_seen: str | None = None
    debts: list[Debt] = field(default_factory=list)


class Memory(Struct, kw_only=True):
    # Oldest first.
    incidents: list[IncidentRecord] = field(default_factory=list)
    # By node.
    totals: dict[str, Totals] = field(default_factory=dict)
    definitions: list[Definition] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
