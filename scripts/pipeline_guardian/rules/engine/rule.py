"""What a rule declares: its check, its texts, its recovery steps and its invariants."""

from collections.abc import Callable, Collection, Iterator
from enum import Enum, IntEnum, auto
from typing import Any, NamedTuple

from msgspec import Struct

from pipeline_guardian.flow.missed_window import MissedWindow
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Signal, Trait
from pipeline_guardian.model.objects import Object
from pipeline_guardian.model.reports.fields import Tier
from pipeline_guardian.model.times import Instant
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.invariant_tests import Answer, InvariantContext
from pipeline_guardian.rules.engine.needs import EvidenceNeed

ObjectQuery = Callable[[Object], str]


class FindingQuery(NamedTuple):
    """A query that needs more than the object's name."""

    build: Callable[[Finding, Facts], str]


class Phase(IntEnum):
    """The order of recovery."""

    PRESERVE = auto()
    CHECK = auto()
    CHANGE = auto()
    REPLAY = auto()

    @property
    def tier(self) -> Tier:
        if self <= Phase.CHECK:
            return "read_only"
        return "change" if self is Phase.CHANGE else "replay"


class Fix(Enum):
    """What `recovery/` writes for a step: its statements, and its words for one incident."""

    REMOVE_THE_CAUSE = auto()
    FIND_BAD_ROWS = auto()
    VALIDATE_THE_LOAD = auto()
    LOOK_FOR_A_CHANGE = auto()
    BACKFILL = auto()
    BACKFILL_AFTER_A_LOSS = auto()
    RUN_AGAIN = auto()
    RESUME_TASKS = auto()
    SUSPEND_THE_ROOT = auto()
    CANCEL_THE_RUN = auto()
    RESTART_THE_GRAPH = auto()
    UNDROP = auto()
    KEEP_THE_SOURCE = auto()
    KEEP_HISTORY_LONGER = auto()
    RECREATE_THE_STREAM = auto()
    MOVE_THE_STREAM = auto()
    SPLIT_THE_STREAM = auto()
    RESUME_THE_PIPE = auto()
    LOAD_MISSED_FILES = auto()
    COPY_REFUSED_FILES = auto()
    RESUME_THE_TABLE = auto()
    SET_A_TARGET_LAG = auto()
    KEEP_THE_INPUTS = auto()
    RESTART_AUTO_REFRESH = auto()
    RESUME_THE_ALERT = auto()
    USE_THE_SAFE_FORM = auto()


class RecoveryStep(Struct, frozen=True):
    """One recovery step. Its wording may hold names and times, and never a message or a value from the evidence.

    In `action`, {name} stands for the object.
    """

    phase: Phase
    # None takes the remedy of the finding's cause.
    action: str | None
    query: ObjectQuery | FindingQuery
    risk: str = "cost: one read-only query"
    stop_if: str = "The query returns nothing or is refused. That shows a missing privilege, not health."
    # The step is left out where its fix cannot apply.
    fix: Fix | None = None
    # It buys time, so it goes before the changes that would otherwise precede it.
    urgent: bool = False
    # It starts something again, so it waits for every other change.
    resumes: bool = False
    # One change fixes the whole incident, so the findings that follow from the first need none.
    origin_only: bool = False
    when: Callable[[Finding, Facts], bool] | None = None
    only: Collection[Cause] = ()
    unless: Collection[Cause] = ()

    def applies_to(self, cause: Cause) -> bool:
        return cause not in self.unless and (not self.only or cause in self.only)


class Invariant(Struct, frozen=True):
    """What must hold after the fix. Saved reports cite it by `check`, so that name never changes."""

    check: str
    statement: str
    query: ObjectQuery | FindingQuery
    # The absence of a finding is never enough to pass: this must find newer evidence that it holds.
    shown: Callable[[InvariantContext], Answer]
    needs: str
    # Any such finding on the object, unless it is low, fails the invariant.
    fails_on: tuple[Code | Trait, ...] = ()
    # What the test needs to remember of the incident.
    params: Callable[[Finding, Facts], dict[str, Any]] = lambda finding, facts: {}
    # Evidence that outweighs `fails_on`.
    overruled_by: Callable[[InvariantContext], Answer] | None = None
    applies: Callable[[Finding], bool] = lambda finding: True
    # False when only the team's word, in the settings, can settle it.
    settled_by_its_query: bool = True
    # It is about the rows of a missed window, so the comparison of their backfill is its query.
    is_about_rows: bool = False
    # It is about rows that were lost, though no such comparison is written for them.
    restores_rows: bool = False


class Stage(IntEnum):
    """Rules run a stage at a time, and each sees the findings of earlier stages and no others."""

    # What an object's own rows show.
    STATES = auto()
    # The failures of tasks, which may follow from those states.
    FAILURES = auto()
    # What those errors reveal.
    REVEALED = auto()
    # What is late or unsafe because of any of those.
    RISKS = auto()
    # A table that parts from its input, where no fault of its job explains it.
    BREAKS = auto()
    # Less data than usual, where no stop of the object's own explains it.
    VOLUMES = auto()
    # What every stop does to the objects below it.
    EFFECTS = auto()


Candidates = Iterator[Finding | None]


class Rule(NamedTuple):
    code: Code
    on: tuple[type[Object], ...]
    check: Callable[[Any, Facts], Signal | None]
    stage: Stage
    # Where its evidence is usually seen.
    source: str
    # What is wrong, in the words that follow the object's name.
    headline: str
    meaning: str
    severity: str
    # The first check comes first.
    steps: tuple[RecoveryStep, ...]
    invariants: tuple[Invariant, ...]
    traits: Trait = Trait.NONE
    # Definitions alone can show it, so `impact` runs it on what a change would leave.
    judges_design: bool = False
    # Where it finds nothing on a deployed object and one of these is unmet, no gate passes.
    needs: tuple[EvidenceNeed, ...] = ()
    # The findings that could account for one of this code, the best first. Mechanism and timing must both fit.
    explained_by: Callable[[Finding, Facts], Candidates] | None = None
    # The findings that one of this code accounts for, ahead of their own candidates.
    explains: Callable[[Finding, Facts], Candidates] | None = None
    # Since when rows may be missing, if that is before the finding's onset.
    missing_since: Callable[[Finding, Facts], Instant | None] | None = None
    # The rows that it keeps from tables, if its traits do not say.
    windows: Callable[[Finding, Facts], Iterator[MissedWindow]] | None = None
