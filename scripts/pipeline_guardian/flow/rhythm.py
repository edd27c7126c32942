"""When a pipe usually delivers, from one delivery to the next, and which hours may be a weekend."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from statistics import median

from msgspec import Struct

from pipeline_guardian.model import thresholds
from pipeline_guardian.model.history import LoadHistory
from pipeline_guardian.model.times import DAY, HOUR, Instant, Seconds

HOURS_A_DAY, HOURS_A_WEEK = 24, 168
# Hours since Monday 00:00 UTC: when it is the weekend somewhere, and when it is the weekend everywhere.
_SOMEWHERE = (5 * HOURS_A_DAY - 10, 10)
_EVERYWHERE = (5 * HOURS_A_DAY + 10, 6 * HOURS_A_DAY + 14)
# 1970 began on a Thursday.
_EPOCH_WEEKDAY = 3 * HOURS_A_DAY
# From Saturday 00:00 UTC, until the weekend has ended everywhere.
_A_SATURDAY, _WEEKEND_ENDS = 2 * DAY, 58 * HOUR


def hour_of(moment: Instant) -> int:
    return int(moment // HOUR)


def may_be_weekend(hour: int) -> bool:
    return not _SOMEWHERE[1] <= (hour + _EPOCH_WEEKDAY) % HOURS_A_WEEK < _SOMEWHERE[0]


def is_weekend(hour: int) -> bool:
    return _EVERYWHERE[0] <= (hour + _EPOCH_WEEKDAY) % HOURS_A_WEEK < _EVERYWHERE[1]


def working_time(start: Instant, end: Instant) -> Seconds:
    """Without the weekends."""

    def weekends_until(moment: Instant) -> Seconds:
        weeks, rest = divmod(moment - _A_SATURDAY, HOURS_A_WEEK * HOUR)
        return weeks * _WEEKEND_ENDS + min(rest, _WEEKEND_ENDS)

    return end - start - (weekends_until(end) - weekends_until(start))


def weekend_rest(busy_hours: Iterable[int]) -> Seconds:
    """The longest part of what may be a weekend in which none of these hours falls, in any week."""
    begins, length = _SOMEWHERE[0], (_SOMEWHERE[1] - _SOMEWHERE[0]) % HOURS_A_WEEK
    within = {(hour + _EPOCH_WEEKDAY - begins) % HOURS_A_WEEK for hour in busy_hours if may_be_weekend(hour)}
    return max(later - earlier for earlier, later in pairwise([0, *sorted(within), length])) * HOUR


class Rhythm(Struct, frozen=True, dict=True):
    # What it delivered in each hour in which it was active, oldest first.
    amounts: Mapping[int, int]
    # The exact times of its latest deliveries, and whether they are all that there were.
    times: Sequence[Instant] = ()
    has_every_time: bool = False
    watched_since: Instant | None = None

    @classmethod
    def of_loads(cls, loads: LoadHistory) -> "Rhythm":
        amounts = {hour_of(hour.start): hour.rows for hour in loads.hours}
        return cls(amounts, [load.at for load in loads.recent], loads.total == len(loads.recent), loads.since)

    @cached_property
    def first_hour(self) -> int:
        return min(self.amounts)

    @cached_property
    def gaps(self) -> list[Seconds]:
        """The times between deliveries. Empty when there are too few to show a rhythm."""
        exact = [gap for first, second in pairwise(self.times) if (gap := second - first) > thresholds.SAME_DELIVERY]
        # The longest are enough. All of a month's nights would outnumber the recent gaps, and become the median.
        gaps = exact + sorted(self._old_pauses())[-thresholds.FEWEST_GAPS :]
        if len(gaps) >= thresholds.FEWEST_GAPS:
            return gaps
        always_busy = len(self.amounts) > thresholds.FEWEST_GAPS
        return [*gaps, thresholds.SAME_DELIVERY, thresholds.SAME_DELIVERY] if always_busy else []

    def _old_pauses(self) -> list[Seconds]:
        if not self.times:
            return []
        middles = [(hour + 0.5) * HOUR for hour in self.amounts if hour < hour_of(self.times[0])]
        gaps = (second - first for first, second in pairwise([*middles, self.times[0]]))
        return [gap for gap in gaps if gap > thresholds.SHORTEST_OLD_PAUSE]

    @property
    def usual_gap(self) -> Seconds | None:
        return median(self.gaps) if self.gaps else None

    @property
    def ordinary_silence(self) -> Seconds | None:
        if self.usual_gap is None:
            return None
        by_usual = thresholds.SILENCE_OVER_USUAL * self.usual_gap
        return max(by_usual, thresholds.SILENCE_OVER_LONGEST * max(self.gaps), thresholds.SHORTEST_SILENCE)

    @property
    def keeps_office_hours(self) -> bool:
        """It has delivered for a working day or more, only in some hours of the day, and was seen at rest."""
        starts = [self.watched_since or 0.0, *(hour * HOUR for hour in self.amounts)]
        rested = any(later - earlier >= thresholds.NIGHT for earlier, later in pairwise(starts))
        active = len({hour % HOURS_A_DAY for hour in self.amounts}) * HOUR
        return rested and thresholds.NIGHT <= active <= thresholds.WORKING_DAY

    def may_be_the_weekend(self, last: Instant, now: Instant) -> bool:
        """Apart from a weekend, the silence is an ordinary one, and it has never been seen to deliver in one."""
        silent_hours = range(max(hour_of(last), hour_of(now) - HOURS_A_WEEK), hour_of(now))
        working_hours = sum(not may_be_weekend(hour) for hour in silent_hours)
        ordinary = working_hours * HOUR <= (self.ordinary_silence or thresholds.SILENCE_WITH_NO_RHYTHM)
        return may_be_weekend(hour_of(now) - working_hours) and ordinary and not any(map(is_weekend, self.amounts))

    def seen_for(self, last: Instant) -> Seconds:
        """How long the history shows it at work, up to its last delivery."""
        if not self.amounts:
            return 0.0
        return last - (min(self.times) if self.has_every_time else self.first_hour * HOUR)

    def is_one_working_day(self, last: Instant) -> bool:
        return thresholds.NIGHT <= self.seen_for(last) <= thresholds.WORKING_DAY

    def may_be_the_night(self, last: Instant, now: Instant) -> bool:
        """One burst or one working day is all that the history shows, and its first hour has not come round again."""
        one_burst = self.seen_for(last) < thresholds.BURST_SHARE * (now - last)
        return now < self.first_hour * HOUR + DAY + HOUR and (one_burst or self.is_one_working_day(last))

    def may_be_chance(self, last: Instant, now: Instant) -> bool:
        """An uneven producer sets a new record for silence now and then."""
        longest = max(self.gaps)
        record = max(thresholds.CHANCE_OVER_LONGEST * longest, thresholds.CHANCE_OVER_USUAL * median(self.gaps))
        return longest > thresholds.UNEVEN * min(self.gaps) and now - last < record
