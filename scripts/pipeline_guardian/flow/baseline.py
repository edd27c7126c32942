"""What an object's earlier days predict for some hours of a later one."""

from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from functools import cached_property
from itertools import accumulate, pairwise
from statistics import median_high, median_low

from pipeline_guardian.flow.rhythm import HOURS_A_DAY, HOURS_A_WEEK, hour_of, is_weekend, may_be_weekend, weekend_rest
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.times import HOUR, Instant


class Side(IntEnum):
    """What is being looked for. Where the past leaves doubt, the prediction leans that way, so that less is found."""

    FEWER = -1
    MORE = 1


class Hours:
    """An amount for each whole hour up to now. Hours are counted from `first`."""

    def __init__(self, first: int, amounts: Sequence[int]) -> None:
        self.first, self.amounts, self.end = first, amounts, len(amounts)
        self._sums = list(accumulate(amounts, initial=0))

    @classmethod
    def of(cls, by_hour: Mapping[Instant, int], through: Instant) -> "Hours | None":
        """None if they are too few to show anything."""
        end = hour_of(through)
        earliest = end * HOUR - thresholds.VOLUME_LOOKS_BACK
        amounts = {hour_of(start): amount for start, amount in by_hour.items() if amount > 0 and start >= earliest}
        busy = sorted(hour for hour in amounts if hour < end)
        if len(busy) < thresholds.FEWEST_USUAL_HOURS or end - busy[0] <= HOURS_A_DAY:
            return None
        # It always rests this long after a delivery, so it did before its first. That makes a batch's first day whole.
        rest = min(HOURS_A_DAY, *(later - earlier for earlier, later in pairwise(busy))) - 1
        first = busy[0] - rest
        # One backfill would become what its weekday is expected to bring.
        most = thresholds.ONE_OFF_MULTIPLE * sorted(amounts.values())[-3]
        return cls(first, [min(amounts.get(hour, 0), most) for hour in range(first, end)])

    def total(self, start: int, stop: int) -> int:
        return self._sums[stop] - self._sums[start]

    @cached_property
    def active(self) -> "Hours":
        return Hours(self.first, [amount > 0 for amount in self.amounts])

    @cached_property
    def _midnight(self) -> int:
        """Its own day begins when it is quietest, so neither its time zone nor daylight saving need be known."""
        by_clock = [sum(self.amounts[hour::HOURS_A_DAY]) for hour in range(HOURS_A_DAY)] * 2
        night = int(thresholds.NIGHT // HOUR)
        return min(range(HOURS_A_DAY), key=lambda hour: sum(by_clock[hour : hour + night])) + night // 2

    def day_of(self, hour: int) -> int:
        return hour - (hour - self._midnight) % HOURS_A_DAY

    def days(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """The part of these hours that falls in each of its days."""
        for day in range(self.day_of(start), stop, HOURS_A_DAY) if start < stop else ():
            yield max(day, start), min(day + HOURS_A_DAY, stop)

    @property
    def silent_since(self) -> int:
        """The hour after its last delivery, or the next day's first if the rest that it always takes lasts so long."""
        after, rest = self._sums.index(self._sums[-1]), self._sums.count(0) - 1
        next_day = self.day_of(after) + HOURS_A_DAY
        return min(next_day if next_day <= after + rest else after, self.end)


class Baseline:
    """Learns from the hours before `start`. `rows` says how the days fall, where `hours` counts something else."""

    def __init__(self, hours: Hours, start: int, side: Side, rows: Hours | None = None) -> None:
        self.hours, self.start, self.side, self.rows = hours, start, side, rows or hours
        self._earlier: dict[tuple[int, int], dict[int, int]] = {}

    @cached_property
    def of_rows(self) -> "Baseline":
        return Baseline(self.rows, self.start, self.side)

    def earlier(self, begin: int, end: int) -> dict[int, int]:
        """What the same hours brought on each earlier day, by the first of them."""
        clock, length = key = begin % HOURS_A_DAY, end - begin
        if key not in self._earlier:
            starts = range(clock, self.start - length + 1, HOURS_A_DAY)
            self._earlier[key] = {past: self.hours.total(past, past + length) for past in starts}
        return self._earlier[key]

    def usual(self, begin: int, end: int) -> int:
        """What the other days predict for these hours, which are of one day."""
        middle, extreme = (median_low, min) if self.side is Side.FEWER else (median_high, max)
        days, first = self.earlier(begin, end), self.hours.first
        same_weekday = range(begin % HOURS_A_WEEK, self.start, HOURS_A_WEEK)
        weeks = [days[past] for past in same_weekday if past in days and past != begin]
        if len(weeks) >= thresholds.FEWEST_WEEKS:
            return middle(weeks)
        others = {first + past + (end - begin) // 2: total for past, total in days.items() if past != begin}
        if not others:
            return 0
        working_days = [total for hour, total in others.items() if not may_be_weekend(hour)]
        working_day = middle(working_days) if working_days else extreme(others.values())
        if weeks:
            return extreme(middle(weeks), working_day)
        if not (may_be_weekend(first + begin) or may_be_weekend(first + end - 1)):
            return working_day
        # It may be a weekend, and this weekday has not been seen. Only a quiet day or a busy weekend says how they go.
        is_known = self.side is Side.MORE or min(others.values()) < working_day / 2 or self._works_at_weekends
        return extreme(others.values()) if is_known else 0

    @cached_property
    def _works_at_weekends(self) -> bool:
        amounts = self.rows.amounts[: self.start]
        # One that never had an empty hour, weekends included, may run thin then, but does not fall silent.
        is_silent = not self.rows.total(self.start, self.rows.end)
        if is_silent and all(amounts) and any(is_weekend(self.rows.first + hour) for hour in range(len(amounts))):
            return True
        half = median_low([amount for amount in amounts if amount] or [0]) / 2
        busy = (self.rows.first + hour for hour, amount in enumerate(amounts) if amount > half)
        return weekend_rest(busy) < thresholds.CLOSED_DAY

    def expected(self) -> int:
        return sum(self.usual(begin, end) for begin, end in self.rows.days(self.start, self.hours.end))

    def by_hour(self) -> list[float]:
        """What is expected of each day, spread over its hours as on the same weekday, or else on any day."""
        amounts, spread = self.hours.amounts, list[float]()
        step = HOURS_A_WEEK if self.start >= HOURS_A_WEEK else HOURS_A_DAY
        for begin, end in self.rows.days(self.start, self.hours.end):
            shape = [sum(amounts[hour % step : self.start : step]) for hour in range(begin, end)]
            scale = self.usual(begin, end) / (sum(shape) or 1)
            spread += [scale * amount for amount in shape]
        return spread

    def first_due(self) -> int:
        """The hour by which it has usually delivered something."""
        days = self.rows.days(self.start, self.hours.end)
        due = (hour for begin, end in days for hour in range(begin, end) if self.usual(begin, hour + 1))
        return next(due, self.start)

    def has_slumped(self) -> bool:
        """Some earlier day brought rows, but under half of what was usual for it, as in bad weather."""
        day = self.rows.day_of(self.start)
        days = self.earlier(day, day + HOURS_A_DAY)
        return any(0 < total < self.usual(past, past + HOURS_A_DAY) / 2 for past, total in days.items())

    def may_be_a_holiday(self, begin: int, end: int) -> bool:
        """It has a quiet day in each week, and this day's work had hardly begun."""
        day = max(self.rows.day_of(begin), 0)
        days, usual = self.of_rows.earlier(day, end), self.of_rows.usual(day, end)
        quiet_days = sum(total < usual / 2 for total in days.values())
        had_begun = self.rows.total(day, begin) > thresholds.SMALLEST_SHORTFALL * usual
        return quiet_days >= max(len(days) // 7, 1) and not had_begun
