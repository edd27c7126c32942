"""Finds the stretch in which an object delivered far less than its rhythm predicts."""

from collections.abc import Mapping
from statistics import median
from typing import NamedTuple

from pipeline_guardian.flow.rhythm import HOURS_A_DAY, Rhythm, hour_of
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.times import HOUR, Instant


class Shortfall(NamedTuple):
    onset: Instant
    got: int
    expected: int
    sure: bool


class _BusyHour(NamedTuple):
    """An hour in which rows were expected."""

    hour: int
    expected: int
    is_short: bool


def find_shortfall(by_hour: Mapping[Instant, int], through: Instant, drop: float) -> Shortfall | None:
    """The stretch is unbroken, and ends with the last whole hour."""
    end, share = hour_of(through), 1 - drop
    earliest = end * HOUR - thresholds.VOLUME_LOOKS_BACK
    amounts = {hour_of(start): amount for start, amount in sorted(by_hour.items()) if amount > 0 and start >= earliest}
    if len(amounts) < thresholds.FEWEST_USUAL_HOURS:
        return None
    # From the older half, so that a long collapse does not become the norm.
    floor = share * median(list(amounts.values())[: len(amounts) // 2])
    rhythm, last_normal = Rhythm(amounts), max(hour for hour, amount in amounts.items() if amount > floor)
    if end - last_normal <= thresholds.FEWEST_SHORT_HOURS or last_normal - rhythm.first_hour < HOURS_A_DAY:
        return None

    def busy_hours(start: int, stop: int) -> list[_BusyHour]:
        expected = ((hour, rhythm.expected(hour, last_normal)) for hour in range(start, stop))
        return [_BusyHour(hour, rows, amounts.get(hour, 0) <= share * rows) for hour, rows in expected if rows > floor]

    since = busy_hours(last_normal + 1, end)
    if len(since) <= 1 or not all(busy.is_short for busy in since):
        return None
    return _judged(since, busy_hours(rhythm.first_hour, last_normal + 1), amounts, share)


def _judged(since: list[_BusyHour], before: list[_BusyHour], amounts: dict[int, int], share: float) -> Shortfall | None:
    if len(before) < thresholds.FEWEST_USUAL_HOURS:
        return None
    dips, onset = sum(busy.is_short for busy in before), since[0].hour
    # The half keeps a past with no dip from making the chance zero.
    chance = ((dips + 0.5) / (len(before) + 1)) ** len(since)
    daily_batches = not dips and since[-1].hour - onset >= (len(since) - 1) * HOURS_A_DAY
    if not daily_batches and (len(since) < thresholds.FEWEST_SHORT_HOURS or chance > thresholds.UNLIKELY_SHORTFALL):
        return None
    got = sum(amount for hour, amount in amounts.items() if hour >= onset)
    expected = sum(busy.expected for busy in since)
    if got > thresholds.MOVED_TO_OTHER_HOURS * share * expected:
        return None
    return Shortfall(onset * HOUR, got, expected, chance < thresholds.CERTAIN_SHORTFALL)
