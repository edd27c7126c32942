"""How a statement that takes only recent rows picks them."""

from typing import NamedTuple

from msgspec import Struct, field

from pipeline_guardian.model.names import Name
from pipeline_guardian.model.times import Seconds


class Limit(NamedTuple):
    """One side of the time that a run takes rows from."""

    # How long before the run it lies, at least. None when the SQL does not show it.
    back: Seconds | None
    # The clock is first cut to a whole day, hour or other unit. Zero if it is not.
    unit: Seconds


class ClockFilter(Struct, frozen=True):
    lower: Limit
    upper: Limit | None
    table: Name | None = None
    # Each run writes totals under its own date, as a rolling count does, so no later run makes up for it.
    dates_its_totals: bool = False
    # The time between two runs, where the schedule shows it.
    interval: Seconds = 0.0

    @property
    def reach(self) -> Seconds:
        """How much of the time before it one run stands for."""
        return self.interval if self.dates_its_totals else self.lower.back or 0.0

    @property
    def width(self) -> Seconds | None:
        """How much time one run covers."""
        if self.lower.back is None or (self.upper and self.upper.back is None):
            return None
        return self.lower.back - self.lag

    @property
    def lag(self) -> Seconds:
        """How long before the run the upper limit lies, apart from the cut to a whole unit."""
        return (self.upper.back or 0.0) if self.upper else 0.0


class Filters(Struct):
    # The one that reaches back least comes first.
    clocks: list[ClockFilter] = field(default_factory=list)
    # The tables whose columns it compares with a subquery, as a high-water mark does. None for one that is unknown.
    by_a_subquery: set[Name | None] = field(default_factory=set)
    # It compares a column with a value that its text does not show, such as a variable.
    by_something_hidden: bool = False
    # It takes what has come since its own last success.
    by_its_last_success: bool = False
    # It writes the time of the run into its rows.
    stamps_its_rows: bool = False
