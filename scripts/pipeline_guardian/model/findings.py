"""What a rule reports."""

from enum import Flag, IntEnum, auto

from msgspec import Struct

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause, Failure, LoadFault
from pipeline_guardian.model.objects import Object
from pipeline_guardian.model.projects import Place
from pipeline_guardian.model.reports.fields import SEVERITIES, SeverityName
from pipeline_guardian.model.times import Instant
from pipeline_guardian.model.uses import Use


class Severity(IntEnum):
    LOW = auto()
    MEDIUM = auto()
    HIGH = auto()
    CRITICAL = auto()

    @property
    def word(self) -> SeverityName:
        return SEVERITIES[self - 1]


class Deadline(Struct, frozen=True, order=True):
    at: Instant
    reason: str


class SafeForm(Struct, frozen=True):
    """How to make a change without the harm."""

    action: str
    statements: tuple[str, ...] = ()


class ChangeHint(Struct, frozen=True):
    """Where and when the change behind a finding was made, if the rule can tell. No other change is considered."""

    uses: tuple[Use, ...]
    after: Instant | None
    before: Instant
    # The change is the state that was found, and did not merely come before it.
    is_proof: bool = True


class Signal(Struct, frozen=True):
    """What a rule saw on one object."""

    severity: Severity
    cause: Cause
    # What was seen, without saying where.
    evidence: str
    confidence: Confidence = Confidence.DERIVED
    unknowns: tuple[str, ...] = ()
    onset: Instant | None = None
    deadline: Deadline | None = None
    failure: Failure | None = None
    query_id: str | None = None
    file: str | None = None
    load_fault: LoadFault | None = None
    place: Place | None = None
    # The object has stopped delivering, and what reads from it has been stale since `stopped_at`, if that is known.
    stopped: bool = False
    stopped_at: Instant | None = None
    # It would be high, if anybody read its rows.
    is_unread: bool = False
    # The other objects that the evidence is about.
    related: tuple[str, ...] = ()
    # A few words for a list of broken objects, if they can say more than its rule's headline.
    state: str | None = None
    refresh_mode_reason: str | None = None
    # Where it was seen, if not in its rule's usual source.
    source: str | None = None
    # For what a statement will do. Its evidence then follows the statement's place, as a verb its subject.
    safe_form: SafeForm | None = None
    change_hint: ChangeHint | None = None

    @property
    def is_grave(self) -> bool:
        """For the data, whoever reads it."""
        return self.severity >= Severity.HIGH or self.is_unread


class Trait(Flag):
    """What a finding does to the pipeline. Code asks for these, and keeps no list of codes."""

    NONE = 0
    # Nothing, or not everything, gets past the object.
    STOPS_DELIVERY = auto()
    # The object's own runs, refreshes or loads do not happen, or do not succeed.
    DOES_NOT_RUN = auto()
    # Its latest run, refresh or load went wrong.
    FAILED = auto()
    SUSPENDED = auto()
    # It quotes the object's own error.
    CARRIES_AN_ERROR = auto()
    # Rows are left behind, and will not arrive by themselves.
    LOSES_DATA = auto()
    MAY_DUPLICATE = auto()
    # Afterwards, a green run does not show that the table has each row once.
    NEEDS_A_COUNT = auto()
    DATA_IS_LATE = auto()
    # The object works, and gets less than it used to.
    SOURCE_WENT_QUIET = auto()
    # It costs time and credits, and breaks nothing by itself.
    DOES_EXTRA_WORK = auto()
    # Its runs take longer than they did, or than they may.
    RUNS_LONG = auto()
    UNSAFE_TO_RERUN = auto()
    # It is one fault with the same finding on the objects that it is related to.
    SHARES_A_PATH = auto()
    # The rows now go to the table that it is related to.
    ON_AN_OLD_TABLE = auto()
    # A statement on the object itself discarded what it held.
    EMPTIED_BY_DDL = auto()
    HAS_RIVAL_CONSUMERS = auto()
    # It warns of what a dormant object could do to live ones, so it keeps its severity.
    IS_ABOUT_THE_DORMANT = auto()
    # Nothing tells it when to refresh.
    HAS_NO_SCHEDULE = auto()
    WRITES_NOTHING = auto()
    # Nothing failed, and yet a table did not get, or did not keep, what its input sent.
    FLOW_BROKE = auto()


class Finding(Struct, frozen=True, eq=False):
    code: Code
    subject: Object
    signal: Signal
    traits: Trait
    # Where it was seen: a dataset, a snapshot, or a file and line.
    source: str

    @property
    def evidence(self) -> str:
        return f"{self.source}{'' if self.signal.safe_form else ':'} {self.signal.evidence}"
