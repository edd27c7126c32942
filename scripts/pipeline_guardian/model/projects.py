"""What a team's own files say, beyond the objects that they define."""

from enum import Enum, auto
from typing import NamedTuple

from pipeline_guardian.model.changes import Domain
from pipeline_guardian.model.failures import Failure
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.times import Instant


class Place(NamedTuple):
    file: str
    line: int
    # A Terraform resource's address. Its JSON is one long line.
    resource: str = ""

    def __str__(self) -> str:
        return self.resource or f"{self.file}:{self.line}"


class Cadence(Enum):
    """How often a script runs."""

    # A versioned migration. Such files run in a known order.
    VERSIONED = auto()
    # A set-up script, a demo or a worksheet.
    ONE_OFF = auto()
    UNKNOWN = auto()
    # On every deployment, or whenever its file changes.
    REPEATED = auto()
    # A Terraform plan is about to run it.
    PLANNED = auto()


class SqlFile(NamedTuple):
    path: str
    text: str
    # For SQL that was written from a Terraform resource.
    resource: str = ""
    cadence: Cadence | None = None


class Obstacle(Enum):
    """Why Snowflake would reject a statement."""

    ROOT_IS_STARTED = auto()
    ALREADY_EXISTS = auto()
    IS_GONE = auto()
    COLUMN_EXISTS = auto()
    COLUMN_IS_MISSING = auto()
    # Its owner can change only while it is suspended or paused.
    IS_RUNNING = auto()
    # CREATE OR ALTER cannot change a stream's source or mode, or a pipe's COPY.
    CANNOT_BE_ALTERED = auto()
    CANNOT_BE_RENAMED = auto()
    # A table cannot get a CHECK constraint while it has a pipe, even a paused one.
    HAS_A_PIPE = auto()


class Refusal(NamedTuple):
    place: Place
    domain: Domain
    name: Name
    obstacle: Obstacle
    # The started root, or the column.
    other: Name = ()
    # The statement that resumed the root or dropped the object, if the files did that.
    after: Place | None = None


class Ignore(NamedTuple):
    """A comment that sets aside some findings of the statement below it."""

    codes: frozenset[str]
    reason: str


class ModelRun(NamedTuple):
    """From dbt's run_results.json."""

    failure: Failure | None
    at: Instant | None


class DbtModel(NamedTuple):
    unique_id: str
    # None for a source.
    file: str | None = None
    inputs: tuple[Name, ...] = ()
    owner: str | None = None
    # The dashboards and applications that read it, each after its type.
    exposures: tuple[str, ...] = ()
    run: ModelRun | None = None
