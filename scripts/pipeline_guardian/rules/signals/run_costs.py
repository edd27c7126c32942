"""What else differs between an object's usual runs and its slow ones."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from pipeline_guardian.model import thresholds
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.history import Run
from pipeline_guardian.model.times import spoken
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.signals.slowdown import Slowdown


class Costs(NamedTuple):
    """Of a typical run. None where no run shows it."""

    size: str | None
    queued: float | None
    blocked: float | None
    spilled: float | None
    rows: float | None


def _total(numbers: Sequence[int | None], unit: float = 1.0) -> float | None:
    known = [each for each in numbers if each is not None]
    return sum(known) / unit if known else None


def _costs_of(run: Run, facts: Facts) -> Costs:
    """A procedure's statements do its work, and its CALL only waits for them."""
    log = facts.derived.queries
    queries = log.children(run) or list(filter(None, [log.find(run.query_id)]))
    queued, rows = _total([each.queued_ms for each in queries], 1000), _total([each.rows for each in queries])
    return Costs(
        size=next(filter(None, (each.context.size for each in queries)), None),
        queued=run.queued if queued is None else queued,
        blocked=_total([each.blocked_ms for each in queries], 1000),
        spilled=_total([each.spilled_bytes for each in queries]),
        rows=run.rows or rows,
    )


def _typical(runs: Sequence[Run], facts: Facts) -> Costs:
    costs = [_costs_of(run, facts) for run in runs]

    def middle(field: str) -> float | None:
        known = [value for each in costs if (value := getattr(each, field)) is not None]
        return median(known) if known else None

    size = next(filter(None, (each.size for each in reversed(costs))), None)
    return Costs(size, middle("queued"), middle("blocked"), middle("spilled"), middle("rows"))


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
        yield (
            None,
            f"it spills {(slow.spilled or 0) / 1e6:,.0f} MB to disk, against {(usual.spilled or 0) / 1e6:,.0f} MB",
        )
    if _grew(usual.rows, slow.rows):
        yield None, f"it produces {slow.rows:,.0f} rows, against {usual.rows:,.0f}"
