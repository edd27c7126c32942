"""Finds the stretch, up to now, in which an object delivered far less or far more than it used to.

The stretch is cut into the object's own days. Each part is compared with the same hours of the days before the stretch,
which say both what to expect and how far it strays. The chances of the parts are multiplied.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from math import prod, sqrt
from statistics import median_low
from typing import NamedTuple

from pipeline_guardian.flow.baseline import Baseline, Hours, Side
from pipeline_guardian.flow.rhythm import HOURS_A_DAY, HOURS_A_WEEK
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.times import HOUR, Instant

# The variance of the square root of a count of random events.
_COUNTING_NOISE = 0.25
# Of Student's t. Real traffic has heavy tails, however long its history.
_MOST_DEGREES_OF_FREEDOM = 8


class Shortfall(NamedTuple):
    # The first hour that should have delivered, and did not.
    onset: Instant
    got: int
    expected: int
    sure: bool


class Spike(NamedTuple):
    onset: Instant
    got: int
    expected: int


def find_shortfall(by_hour: Mapping[Instant, int], through: Instant, drop: float) -> Shortfall | None:
    """The stretch ends with the last whole hour."""
    if (rows := Hours.of(by_hour, through)) is None:
        return None
    # A silence is judged by the hours that had rows, which are steadier than the rows.
    if silence := _shortfall(rows, rows.silent_since, rows.active, 0.0):
        is_over = any(amount for start, amount in by_hour.items() if start >= silence.onset)  # in the unfinished hour
        return None if is_over else silence
    share = 1 - drop
    start = _turning_point(rows, sqrt(share), Side.FEWER)
    cliff = _shortfall(rows, start, rows, share) if rows.total(start, rows.end) else None
    return cliff if cliff and not _is_over(Baseline(rows, start, Side.FEWER), sqrt(share)) else None


def missed_delivery(by_hour: Mapping[Instant, int], through: Instant) -> Shortfall | None:
    """Half a usual day's rows have not come. By itself, that may be chance."""
    rows = Hours.of(by_hour, through)
    if rows is None or not HOURS_A_DAY <= (start := rows.silent_since) < rows.end - 1:
        return None
    baseline = Baseline(rows, start, Side.FEWER)
    is_missed = 2 * baseline.expected() >= rows.total(0, start) * HOURS_A_DAY / start
    return Shortfall((rows.first + baseline.first_due()) * HOUR, 0, baseline.expected(), False) if is_missed else None


def find_spike(by_hour: Mapping[Instant, int], through: Instant) -> Spike | None:
    """Only a sudden rise counts, so its first two days must be unlikely by themselves."""
    if (rows := Hours.of(by_hour, through)) is None or rows.end <= 2 * HOURS_A_WEEK:
        return None
    ratio = sqrt(thresholds.SPIKE_FACTOR)
    start = _turning_point(rows, ratio, Side.MORE)
    if not thresholds.SHORTEST_SPIKE <= (rows.end - start) * HOUR <= thresholds.SPIKE_BECOMES_USUAL:
        return None
    baseline = Baseline(rows, start, Side.MORE)
    got, expected = rows.total(start, rows.end), baseline.expected()
    if got < thresholds.SPIKE_FACTOR * expected or _is_over(baseline, ratio):
        return None
    chance = _chance(baseline, min(rows.end, start + 2 * HOURS_A_DAY))
    return Spike((rows.first + start) * HOUR, got, expected) if chance < thresholds.UNLIKELY_SHORTFALL else None


def _shortfall(rows: Hours, start: int, measure: Hours, share: float) -> Shortfall | None:
    if not HOURS_A_DAY <= start < rows.end:
        return None
    baseline = Baseline(rows, start, Side.FEWER)
    got, expected = rows.total(start, rows.end), baseline.expected()
    usual_day = rows.total(0, start) * HOURS_A_DAY / start
    if got > share * expected or expected < thresholds.SMALLEST_SHORTFALL * usual_day:
        return None
    # What was due in the last hour may only be late, as when the clocks change.
    chance = _chance(Baseline(measure, start, Side.FEWER, rows), rows.end - 1)
    onset = baseline.first_due()
    is_long = (rows.end - onset) * HOUR >= thresholds.LONG_SHORTFALL
    if got and not is_long and baseline.has_slumped():
        return None
    sure = chance < thresholds.CERTAIN_SHORTFALL
    unlikely = chance < (thresholds.UNLIKELY_LONG_SHORTFALL if is_long else thresholds.UNLIKELY_SHORTFALL)
    if sure or (unlikely and got <= thresholds.CLEARLY_SHORT * share * expected):
        return Shortfall((rows.first + onset) * HOUR, got, expected, sure)
    return None


def _turning_point(rows: Hours, ratio: float, side: Side) -> int:
    """The hour since which it has been furthest beyond this share of its usual rows."""

    def furthest(usual: Sequence[float]) -> int:
        latest_first = zip(reversed(rows.amounts), reversed(usual), strict=False)
        beyond = list(accumulate((side * (got - ratio * due) for got, due in latest_first), initial=0.0))
        return rows.end - beyond.index(max(beyond))

    # A rough answer comes first, so that a long fault is no part of what is usual.
    means = [sum(same) / len(same) for same in (rows.amounts[hour::HOURS_A_DAY] for hour in range(HOURS_A_DAY))]
    rough = furthest([means[hour % HOURS_A_DAY] for hour in range(HOURS_A_DAY, rows.end)])
    if rows.end > 2 * HOURS_A_WEEK:  # The means know no weekdays, and may miss a weekend's change.
        rough = min(rough, rows.end - 3 * HOURS_A_DAY)
    return furthest(Baseline(rows, rough, side).by_hour())


def _is_over(baseline: Baseline, ratio: float) -> bool:
    """Its latest delivery of some size was on the usual side of the ratio."""
    amounts, start = baseline.hours.amounts, baseline.start
    delivery = median_low([amount for amount in amounts[:start] if amount])
    got = due = 0.0
    for amount, usual in zip(reversed(amounts), reversed(baseline.by_hour()), strict=False):
        got, due = got + amount, due + usual
        if (got if baseline.side is Side.FEWER else due) > delivery / 2 + 1:
            return baseline.side * (got - ratio * due) < 0
    return False


def _chance(baseline: Baseline, stop: int) -> float:
    deliveries = Baseline(baseline.rows.active, baseline.start, baseline.side, baseline.rows)
    chances = []
    for begin, end in baseline.rows.days(baseline.start, stop):
        if (chance := _chance_of_a_day(baseline, begin, end)) < 1:
            # However even its past, one hiccup can cost two deliveries, and one day can be a holiday or a sale.
            is_one_event = baseline.side is Side.MORE or baseline.may_be_a_holiday(begin, end)
            events = 1 if is_one_event else max(deliveries.usual(begin, end) - 1, 1)
            events += _is_cut_short(baseline, begin, end)
            chances.append(max(chance, thresholds.ODD_EVENT**events))
    return prod(chances)


def _is_cut_short(baseline: Baseline, begin: int, end: int) -> bool:
    """A holiday leaves out a day's one batch, or thins it. It seldom leaves a sliver, where no day ever slumped."""
    rows = baseline.of_rows
    most = thresholds.SLIVER * rows.usual(begin, end)
    is_a_sliver = 0 < baseline.rows.total(begin, end) <= most and most >= thresholds.FEW_ROWS
    is_one_batch = baseline.rows.active.total(begin, end) == 1 and baseline.hours is baseline.rows
    return is_a_sliver and is_one_batch and not rows.has_slumped()


def _chance_of_a_day(baseline: Baseline, begin: int, end: int) -> float:
    """Square roots are compared, since they stray about as far on a thin day as on a busy one."""
    side, usual, days = baseline.side, baseline.usual(begin, end), baseline.earlier(begin, end)
    distance = side * (sqrt(baseline.hours.total(begin, end)) - sqrt(usual))
    if distance <= 0 or not days:
        return 1.0
    strays = (side * (sqrt(got) - sqrt(baseline.usual(past, past + end - begin))) for past, got in days.items())
    # Only strays to the same side count, and so they count twice.
    squares = sorted(2 * stray**2 for stray in strays if stray > 0)
    # One imagined day keeps a short or even past from making anything certain.
    spread = sum(squares) + _COUNTING_NOISE + thresholds.LEAST_SPREAD * usual
    # Past holidays and outages would hide this one. Where rows are few, though, an empty day is plain chance.
    if side is Side.FEWER and baseline.of_rows.usual(begin, end) >= thresholds.FEW_ROWS:
        for most in range(min(len(days) // 10, len(squares)), 0, -1):
            rest = spread - sum(squares[-most:])
            if squares[-most] > thresholds.FAR_OUT * rest / len(days):
                spread = rest
                break
    count = len(days) + 1
    freedom = min(count, _MOST_DEGREES_OF_FREEDOM)
    return float((1 + distance**2 * count / spread / freedom) ** (-freedom / 2))
