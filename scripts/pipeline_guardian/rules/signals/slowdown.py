"""Finds the point at which an object's runs began to take several times as long."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

from pipeline_guardian.model import thresholds
from pipeline_guardian.model.history import SAMPLE, Outcome, Run
from pipeline_guardian.model.objects import DynamicTable, Runner
from pipeline_guardian.model.times import HOUR, Instant, Seconds


class Timed(NamedTuple):
    at: Instant
    took: Seconds


class Slowdown(NamedTuple):
    onset: Instant
    before: Seconds
    after: Seconds
    # The latest runs on each side of the onset. The earlier ones may be too old to be known.
    usual_runs: Sequence[Run]
    slow_runs: Sequence[Run]


def _does_the_usual_work(run: Run) -> bool:
    is_timed = run.outcome is Outcome.SUCCEEDED and run.started is not None and run.ended is not None
    return is_timed and not run.failure and run.action not in ("NO_DATA", "REINITIALIZE") and run.trigger != "CREATION"


def _series(each: Runner, runs: list[Run]) -> list[Timed]:
    """Behind the latest runs, each hour stands for its longest."""
    first = each.history.recent[0].at
    hours = (hour for hour in each.history.hours if hour.longest_success and hour.start + HOUR <= first)
    with_work = (hour for hour in hours if hour.rows or not isinstance(each, DynamicTable))
    return [
        *(Timed(hour.start, hour.longest_success) for hour in with_work),
        *(Timed(run.began, run.duration) for run in runs),
    ]


def find_slowdown(each: Runner) -> Slowdown | None:
    last = each.history.last_success
    if (
        last is None
        or last is not each.history.latest
        or (last.duration <= thresholds.SLOWDOWN_MARGIN and last.action != "NO_DATA")
    ):
        return None
    runs = list(filter(_does_the_usual_work, each.history.recent))
    if len(runs) < thresholds.SLOW_RUNS:
        return None
    series, after = _series(each, runs), median(run.duration for run in runs[-thresholds.SLOW_RUNS :])
    # Long and short are told apart halfway, by ratio, between the latest runs and the most that a usual one can be.
    dividing = after / thresholds.SLOWDOWN_FACTOR**0.5
    spells = [(is_long, list(group)) for is_long, group in groupby(series, key=lambda each: each.took >= dividing)]
    is_long, slow = spells[-1]
    earlier = series[: -len(slow)]
    if not is_long or len(slow) < thresholds.SLOW_RUNS or len(earlier) < thresholds.FEWEST_USUAL_RUNS:
        return None
    before = median(each.took for each in earlier)
    if after < before * thresholds.SLOWDOWN_FACTOR or after - before < thresholds.SLOWDOWN_MARGIN or _recurs(spells):
        return None
    onset = slow[0].at
    usual = [run for run in runs if run.began < onset][-thresholds.SLOW_RUNS :]
    # A rollup keeps only a sample of the runs, and both must give the same onset.
    is_in_the_sample = (
        len(each.history.recent) <= SAMPLE and each.history.total <= SAMPLE
    ) or onset > each.history.recent[-SAMPLE:][0].began
    return Slowdown(
        onset if is_in_the_sample else onset // HOUR * HOUR, before, after, usual, runs[-thresholds.SLOW_RUNS :]
    )


def _recurs(spells: list[tuple[bool, list[Timed]]]) -> bool:
    """An earlier spell of long runs lasted nearly as long, or long runs are common enough for this one to be chance."""
    *earlier, (_, present) = spells
    lengths = [following[0].at - spell[0].at for (is_long, spell), (_, following) in pairwise(spells) if is_long]
    share = sum(len(spell) for is_long, spell in earlier if is_long) / sum(len(spell) for _, spell in earlier)
    outlasts = present[-1].at - present[0].at > thresholds.OUTLASTS_EARLIER_SPELLS * max(lengths, default=0.0)
    return not outlasts or share ** len(present) > thresholds.UNLIKELY_SHIFT
