"""The ways in which rows reach a table, or fail to, with no run and no file to show for it."""

from typing import NamedTuple

from pipeline_guardian.model.failures import Failure
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.times import Instant


class Rejections(NamedTuple):
    """The rows that streaming channels parsed and dropped."""

    first: Instant
    last: Instant
    # Of the commits that had any. None when only single errors were logged.
    rejected: int | None
    parsed: int | None
    channels: tuple[str, ...]
    failure: Failure | None
    # The last commit with no error before them.
    clean_before: Instant | None
    source: str


class Channels(NamedTuple):
    """The Snowpipe Streaming channels of one pipe, or of one table."""

    # A classic channel keeps its errors in the client.
    are_classic: bool = False
    last_clean_commit: Instant | None = None
    rejections: Rejections | None = None
    # Two listings between which no offset token moved.
    unmoved: tuple[Instant, Instant] | None = None


class AutoRefresh(NamedTuple):
    """Of an Iceberg table or an external table."""

    is_iceberg: bool
    # RUNNING, STALLED, STOPPED and so on. An external table is VALID or INVALID.
    state: str
    failure: Failure | None = None
    last_refreshed: Instant | None = None
    oldest_pending: Instant | None = None
    stage: Name | None = None


class SetAside(NamedTuple):
    """The result of the count query on a table's error table."""

    rows: int
    first: Instant | None
    last: Instant | None
    checked_at: Instant | None
