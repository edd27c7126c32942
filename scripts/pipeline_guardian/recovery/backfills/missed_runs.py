"""Which runs of a task were missed, and where regular runs take over."""

from itertools import islice, pairwise, takewhile
from typing import NamedTuple

from pipeline_guardian.flow.missed_window import MissedWindow
from pipeline_guardian.model.history import Outcome, Run
from pipeline_guardian.model.objects import Task
from pipeline_guardian.model.schedules import Schedule, tick_after, usual_interval
from pipeline_guardian.model.times import DAY, HOUR, MINUTE, Instant, Seconds
from pipeline_guardian.recovery import lookups
from pipeline_guardian.recovery.backfills.loads import CannotBackfill
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.sql.quoting import timestamp

# The variable that holds the cut-over point of a fault that has not ended.
CUT_OVER = "first_good_run"
_MOST_LISTED = 200
# The history function reaches back no further, so a script is of no use for longer.
_SCRIPT_LIFE = 7 * DAY


class MissedSpan(NamedTuple):
    """Runs that were missed one after another, each at the time at which it would have read the clock."""

    last_good: Instant
    first: Instant
    # None while the fault lasts.
    next_good: Instant | None


class MissedRuns:
    def __init__(self, window: MissedWindow, task: Task, facts: Facts) -> None:
        self._task, self._root, self._now = task, facts.pipeline.root_of(task), facts.now or 0.0
        self._schedule: Schedule | None = self._root.schedule
        good = [run for run in task.history.recent if run.outcome is Outcome.SUCCEEDED and not run.failure]
        self._good = {run.began: run for run in (*good, task.history.last_success) if run}
        edges: list[tuple[Instant | None, Instant | None]] = [(gap.last_good, gap.next_good) for gap in window.gaps]
        if window.end is None or window.is_fed_late:
            last = task.history.last_success
            edges.append((window.last_good if window.is_fed_late else last.began if last else None, None))
        if not edges or not facts.now or not all(start for start, _ in edges):
            raise CannotBackfill(
                f"The evidence does not show the last good run of {task.id}. Collect a longer history."
            )
        # Behind the latest runs, only the hour is known, so a span may take in some good runs too.
        self.is_exact = not window.is_fed_late and all(at in self._good for edge in edges for at in edge if at)
        self.spans = [MissedSpan(start, self._run_after(start), end) for start, end in edges if start]
        self.step = usual_interval(self._schedule, self.spans[0].last_good) if self._schedule else None

    def _delay(self, run: Run | None) -> Seconds:
        """How long after its graph's tick it read the clock."""
        if run is None or run.manual:
            return 0.0
        delays = (run.began - tick.at for tick in reversed(self._root.history.recent))
        return next((delay for delay in delays if 0 <= delay < HOUR), 0.0)

    def _run_after(self, began: Instant) -> Instant:
        delay = self._delay(self._good.get(began))
        tick = tick_after(self._schedule, began - delay) if self._schedule and self.is_exact else None
        return tick + delay if tick else began

    @property
    def is_open(self) -> bool:
        return self.spans[-1].next_good is None

    def cut_over(self) -> str:
        """The first run since the evidence that succeeded, or else the one that is running or is scheduled."""
        last = self._task.history.last_success
        since = max((last.at if last else 0.0) + 1, self._now - DAY)
        delay = round(self._delay(last) * 1000)
        succeeded = f"SELECT MIN(query_start_time) FROM {lookups.successes(self._task, since)}"
        return f"COALESCE(({succeeded}), {self.next_run(delay)})"

    def next_run(self, delay: int = 0) -> str:
        scheduled = f"DATEADD(MILLISECOND, {delay}, scheduled_time)" if delay else "scheduled_time"
        return f"(SELECT MIN({scheduled}) FROM {lookups.current_runs(self._root)})"

    def end_of(self, span: MissedSpan, open_end: str) -> str:
        return timestamp(span.next_good) if span.next_good else open_end

    @property
    def slack(self) -> int:
        """Seconds by which a run may start later than the last one did, and still be that tick's."""
        return round(min((self.step or 0.0) / 2, 5 * MINUTE))

    def _ticks(self, span: MissedSpan) -> list[Instant]:
        """Up to one more than can be listed."""
        if self._schedule is None or not self.is_exact:
            raise CannotBackfill(
                f"The result of {self._task.id} depends on when it runs, and the evidence does not show each run that"
                " it missed. Run its statement as of each, oldest first."
            )
        delay = self._delay(self._good.get(span.last_good))
        ticks = (tick + delay for tick in self._schedule.ticks_after(span.last_good - delay))
        return list(islice(takewhile(lambda at: at < self._horizon(span) - self.slack, ticks), _MOST_LISTED + 1))

    def _horizon(self, span: MissedSpan) -> Instant:
        return span.next_good or self._now + _SCRIPT_LIFE + 2 * (self.step or 0.0)

    @property
    def is_regular(self) -> bool:
        """A daily run that a change of the clocks moves by an hour still is."""
        steps = (later - earlier for span in self.spans for earlier, later in pairwise(self._ticks(span)))
        return all(abs(step - (self.step or 0.0)) <= (self.step or 0.0) / 9 for step in steps)

    def listed(self) -> list[tuple[Instant, Instant]] | None:
        """Each missed run and the one after it, if they are all known, and few."""
        spans = [[*self._ticks(span), span.next_good] for span in self.spans if span.next_good]
        if self.is_open or any(len(ticks) > _MOST_LISTED for ticks in spans):
            return None
        return [pair for ticks in spans for pair in pairwise(ticks)]

    def each_run(self, span: MissedSpan) -> tuple[str, Instant | None]:
        """A query of `run_at` and `until_run`. And the time past which it lists none, if the cut-over can be later."""
        ticks, end = self._ticks(span), self.end_of(span, f":{CUT_OVER}")
        steps = {round(later - earlier) for earlier, later in pairwise(ticks)}
        reach = self._horizon(span)
        if len(steps) == 1:
            step = steps.pop()
            count = int((reach - span.first) // step) + 1
            number = "ROW_NUMBER() OVER (ORDER BY SEQ4()) - 1"
            run_at = f"DATEADD(SECOND, {step} * ({number}), {timestamp(span.first)})"
            times = f"SELECT {run_at} AS run_at FROM TABLE(GENERATOR(ROWCOUNT => {count}))"
        elif len(ticks) > _MOST_LISTED and ticks[-1] < (span.next_good or self._now):
            raise CannotBackfill(
                f"{self._task.id} missed too many runs to list. Run its statement as of each, oldest first."
            )
        else:
            reach = ticks[-1] if len(ticks) > _MOST_LISTED else reach
            times = " UNION ALL ".join(f"SELECT {timestamp(tick)} AS run_at" for tick in ticks or [span.first])
        until = f"COALESCE(LEAD(run_at) OVER (ORDER BY run_at), {end})"
        is_missed = f"run_at < DATEADD(SECOND, -{self.slack}, {end})"
        query = f"SELECT run_at, {until} AS until_run FROM ({times}) WHERE {is_missed}"
        return query, None if span.next_good else reach
