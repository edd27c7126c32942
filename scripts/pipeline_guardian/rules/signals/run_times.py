"""When runs were active, when they began to take several times as long, and what else changed then."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

from pipeline_guardian.model import thresholds
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.history import SAMPLE, Outcome, Run
from pipeline_guardian.model.objects import DynamicTable, Runner, Task
from pipeline_guardian.model.times import HOUR, Instant, Seconds, spoken
from pipeline_guardian.rules.engine.facts import Facts


class _Timed(NamedTuple):
    at: Instant
    took: Seconds


class Slowdown(NamedTuple):
    onset: Instant
    before: Seconds
    after: Seconds
    # The latest runs on each side of the onset. The earlier ones may be too old to be known.
    usual_runs: Sequence[Run]
    slow_runs: Sequence[Run]


class _Costs(NamedTuple):
    """Of a typical run. None where no run shows it."""

    size: str | None
    queued: float | None
    blocked: float | None
    spilled: float | None
    rows: float | None


def end_of(run: Run, task: Task) -> Instant:
    return max(task.history.through or 0.0, run.began) if run.outcome is Outcome.RUNNING else run.finished


def active_runs(task: Task) -> list[Run]:
    skipped = Outcome.SKIPPED
    return [run for run in task.history.recent if run.outcome is not skipped]


def _does_the_usual_work(run: Run) -> bool:
    is_timed = run.outcome is Outcome.SUCCEEDED and run.started is not None and run.ended is not None
    return is_timed and not run.failure and run.action not in ("NO_DATA", "REINITIALIZE") and run.trigger != "CREATION"


def _series(runner: Runner, runs: list[Run]) -> list[_Timed]:
    """Behind the latest runs, each hour stands for its longest."""
    first = runner.history.recent[0].at
    hours = (hour for hour in runner.history.hours if hour.longest_success and hour.start + HOUR <= first)
    with_work = (hour for hour in hours if hour.rows or not isinstance(runner, DynamicTable))
    return [
        *(_Timed(hour.start, hour.longest_success) for hour in with_work),
        *(_Timed(run.began, run.duration) for run in runs),
    ]


def find_slowdown(runner: Runner) -> Slowdown | None:
    history, last = runner.history, runner.history.last_success
    if last is None or last is not history.latest:
        return None
    if last.duration <= thresholds.SLOWDOWN_MARGIN and last.action != "NO_DATA":
        return None
    runs = list(filter(_does_the_usual_work, history.recent))
    if len(runs) < thresholds.SLOW_RUNS:
        return None
    last_runs = runs[-thresholds.SLOW_RUNS :]
    series, after = _series(runner, runs), median(run.duration for run in last_runs)
    # Long and short are told apart halfway, by ratio, between the latest runs and the most that a usual one can be.
    dividing = after / thresholds.SLOWDOWN_FACTOR**0.5
    spells = [(is_long, list(group)) for is_long, group in groupby(series, key=lambda timed: timed.took >= dividing)]
    is_long, slow = spells[-1]
    earlier = series[: -len(slow)]
    if not is_long or len(slow) < thresholds.SLOW_RUNS or len(earlier) < thresholds.FEWEST_USUAL_RUNS:
        return None
    before = median(timed.took for timed in earlier)
    if after < before * thresholds.SLOWDOWN_FACTOR or after - before < thresholds.SLOWDOWN_MARGIN or _recurs(spells):
        return None
    onset = slow[0].at
    usual = [run for run in runs if run.began < onset][-thresholds.SLOW_RUNS :]
    # A rollup keeps only a sample of the runs, and both must give the same onset.
    is_in_the_sample = max(len(history.recent), history.total) <= SAMPLE or onset > history.recent[-SAMPLE:][0].began
    return Slowdown(onset if is_in_the_sample else onset // HOUR * HOUR, before, after, usual, last_runs)


def _recurs(spells: list[tuple[bool, list[_Timed]]]) -> bool:
    """An earlier spell of long runs lasted nearly as long, or long runs are common enough for this one to be chance."""
    *earlier, (_, present) = spells
    lengths = [following[0].at - spell[0].at for (is_long, spell), (_, following) in pairwise(spells) if is_long]
    share = sum(len(spell) for is_long, spell in earlier if is_long) / sum(len(spell) for _, spell in earlier)
    outlasts = present[-1].at - present[0].at > thresholds.OUTLASTS_EARLIER_SPELLS * max(lengths, default=0.0)
    return not outlasts or share ** len(present) > thresholds.UNLIKELY_SHIFT


def _total(numbers: Sequence[int | None], unit: float = 1.0) -> float | None:
    given = [number for number in numbers if number is not None]
    return sum(given) / unit if given else None


def _costs_of(run: Run, facts: Facts) -> _Costs:
    """A procedure's statements do its work, and its CALL only waits for them."""
    log = facts.derived.queries
    queries = log.children(run) or list(filter(None, [log.find(run.query_id)]))
    queued, rows = _total([query.queued_ms for query in queries], 1000), _total([query.rows for query in queries])
    return _Costs(
        size=next(filter(None, (query.context.size for query in queries)), None),
        queued=run.queued if queued is None else queued,
        blocked=_total([query.blocked_ms for query in queries], 1000),
        spilled=_total([query.spilled_bytes for query in queries]),
        rows=run.rows or rows,
    )


def _typical(runs: Sequence[Run], facts: Facts) -> _Costs:
    costs = [_costs_of(run, facts) for run in runs]

    def middle(field: str) -> float | None:
        values = [value for cost in costs if (value := getattr(cost, field)) is not None]
        return median(values) if values else None

    size = next(filter(None, (cost.size for cost in reversed(costs))), None)
    return _Costs(size, middle("queued"), middle("blocked"), middle("spilled"), middle("rows"))


def _grew(before: float | None, after: float | None) -> bool:
    return before is not None and after is not None and after > before * thresholds.GROWTH_WITH_A_SLOWDOWN


def what_moved(slowdown: Slowdown, facts: Facts) -> Iterator[tuple[Cause | None, str]]:
    """Each with the cause that it points to, if any."""
    usual, slow = _typical(slowdown.usual_runs, facts), _typical(slowdown.slow_runs, facts)
    enough = (slowdown.after - slowdown.before) * thresholds.SHARE_OF_A_SLOWDOWN
    if usual.size and slow.size and usual.size != slow.size:
        yield None, f"its warehouse went from {usual.size} to {slow.size}"
    waits = (
        (Cause.LOCK, "waits for a lock", usual.blocked, slow.blocked),
        (Cause.QUEUED, "is queued", usual.queued, slow.queued),
    )
    for cause, verb, before, after in waits:
        if after is not None and after - (before or 0.0) >= enough:
            yield cause, f"a run now {verb} for {spoken(after)}"
    if _grew(usual.spilled, slow.spilled):
        slow_mb, usual_mb = (slow.spilled or 0) / 1e6, (usual.spilled or 0) / 1e6
        yield None, f"it spills {slow_mb:,.0f} MB to disk, against {usual_mb:,.0f} MB"
    if _grew(usual.rows, slow.rows):
        yield None, f"it produces {slow.rows:,.0f} rows, against {usual.rows:,.0f}"
