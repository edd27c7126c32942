"""The time from which a table lacks rows."""

from msgspec import Struct

from pipeline_guardian.flow.clock_gaps import ClockGap
from pipeline_guardian.flow.feeds import Feed
from pipeline_guardian.model.objects import Object
from pipeline_guardian.model.times import Instant


class MissedWindow(Struct, frozen=True):
    table: Object
    start: Instant | None
    catches_up: bool | None
    why: str
    # None while it lasts.
    end: Instant | None = None
    # What must load the rows. None for a table that only waits for one upstream.
    loader: Object | None = None
    feed: Feed | None = None
    # The start of the loader's last good run, and the time by which another still takes the rows.
    last_good: Instant | None = None
    must_deliver_by: Instant | None = None
    # The times between two good runs of the loader that no run has covered.
    gaps: tuple[ClockGap, ...] = ()
    # The loader ran, but the rows reached its source too late for it.
    is_fed_late: bool = False
    # It has an invariant of its own, for a stream or for named files.
    is_checked_elsewhere: bool = False
