"""Task schedules: an interval, or a cron expression in its time zone."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import count, islice, pairwise
from statistics import median
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from msgspec import Struct

from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.times import HOUR, Instant, Seconds, as_datetime, parse_duration

_CRON = regex(r"USING\s+CRON\s+((?:\S+\s+){5})(\S+)", re.IGNORECASE)


class Interval(Struct, frozen=True):
    seconds: Seconds

    def ticks_after(self, start: Instant) -> Iterator[Instant]:
        return (start + self.seconds * number for number in count(1))


class Cron(Struct, frozen=True):
    expression: str
    zone: ZoneInfo

    def ticks_after(self, start: Instant) -> Iterator[Instant]:
        return (tick.timestamp() for tick in CronSim(self.expression, as_datetime(start).astimezone(self.zone)))


Schedule = Interval | Cron


def parse_schedule(text: str) -> Schedule | None:
    """None means that the text is no schedule that this parser understands."""
    cron = _CRON.fullmatch(text.strip().strip("'"))
    if not cron:
        seconds = parse_duration(text)
        return Interval(seconds) if seconds else None
    try:
        schedule = Cron(" ".join(cron[1].split()), ZoneInfo(cron[2]))
        return schedule if tick_after(schedule, 1e9) else None
    except (CronSimError, KeyError, ValueError, OSError, TypeError):
        return None


def tick_after(schedule: Schedule, start: Instant, nth: int = 1) -> Instant | None:
    return next(islice(schedule.ticks_after(start), nth - 1, None), None)


def usual_interval(schedule: Schedule, start: Instant) -> Seconds:
    """The median time between ticks, so that a night or a weekend off does not count."""
    ticks = islice(schedule.ticks_after(start), 8)
    return median([later - earlier for earlier, later in pairwise(ticks)] or [0.0])


@cache
def longest_wait(schedule: Schedule, start: Instant) -> Seconds:
    """For its next run, from any hour of a week."""
    hours = (start + hour * HOUR for hour in range(7 * 24))
    return max((tick_after(schedule, at) or at) - at for at in hours)
