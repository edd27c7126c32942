"""Compares what a table got with what one of its inputs got, now against their own past."""

import heapq
import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from statistics import median
from typing import NamedTuple, TypeVar

from pipeline_guardian.flow.meters import Meter
from pipeline_guardian.flow.rhythm import hour_of, is_weekend, working_time
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.times import DAY, HOUR, Instant, Seconds

T = TypeVar("T")

# A filter can let a few rows more or fewer through by chance.
_FEWEST_ROWS = 10


class Difference(NamedTuple):
    """A stretch in which the output did not follow the input."""

    # The hour of the last write that was as usual, and the first hour that was not.
    last_good: Instant
    onset: Instant
    # None while it lasts.
    end: Instant | None
    sent: int
    got: int
    expected: int
    is_slight: bool = False


class _Totals:
    """The rows between any two hours, in logarithmic time."""

    def __init__(self, rows: Mapping[Instant, int]) -> None:
        self.hours = sorted(rows)
        self._before = [0, *accumulate(rows[hour] for hour in self.hours)]

    def within(self, after: Instant, through: Instant) -> int:
        return self._before[bisect_right(self.hours, through)] - self._before[bisect_right(self.hours, after)]


class Comparison:
    def __init__(self, source: Meter, output: Meter) -> None:
        self._source, self._output, self._sent = source, output, _Totals(source.rows)
        self._writes = [hour for hour in output.rows if hour >= source.since]

    def drives_the_output(self) -> bool:
        """Nearly every write came after new rows in it, which is not so for a table that is only looked up in."""
        if len(self._writes) < thresholds.FEWEST_PAST_WRITES:
            return False
        fed = [self._sent.within(earlier - HOUR, later) > 0 for earlier, later in pairwise(self._writes)]
        return 4 * sum(fed) >= 3 * len(fed)

    @cached_property
    def _rests_at_weekends(self) -> bool:
        return not any(is_weekend(hour_of(hour)) for hour in self._writes)

    def _wait(self, start: Instant, end: Instant) -> Seconds:
        """Weekends do not count for a job that has never been seen to write in one."""
        return working_time(start, end) if self._rests_at_weekends else end - start

    @cached_property
    def _longest_wait(self) -> Seconds:
        writes, hours = self._writes, self._sent.hours
        past = hours[bisect_left(hours, writes[0]) : bisect_right(hours, writes[-1])]
        return max((self._wait(hour, writes[bisect_left(writes, hour)]) for hour in past), default=0.0)

    @cached_property
    def _is_steady(self) -> bool:
        """Nearly every run with something to read wrote something."""
        writes, hours = self._writes, self._sent.hours
        gaps = sorted(later - earlier for earlier, later in pairwise(writes))
        first_rows = (hours[at] for hour in writes[:-1] if (at := bisect_right(hours, hour)) < len(hours))
        waits = (self._wait(hour, write) for hour, write in zip(first_rows, writes[1:], strict=False))
        return sum(wait > gaps[len(gaps) // 10] for wait in waits) <= len(gaps) // 10

    def stop(self) -> Difference | None:
        """The input has gone on at its usual size, and its rows have waited longer than any did before."""
        writes, last = self._writes, self._writes[-1]
        waiting = self._sent.hours[bisect_right(self._sent.hours, last) :]
        # An input that stopped within hours of the output is the likelier to have stopped first.
        if not waiting or waiting[-1] - last <= thresholds.SAME_ONSET + HOUR:
            return None
        factor = thresholds.STEADY_WAIT_FACTOR if self._is_steady else thresholds.UNEVEN_WAIT_FACTOR
        allowed = factor * (self._longest_wait + HOUR) + thresholds.WAIT_MARGIN
        usual = median(self._sent.within(earlier, later) for earlier, later in pairwise(writes))
        sent = self._sent.within(last, waiting[-1])
        if self._wait(waiting[0], self._output.through) < allowed or sent < thresholds.SHORT_SHARE * usual:
            return None
        written = [self._output.rows[hour] for hour in writes[1:]]
        expected = round(sent * sum(written) / (self._sent.within(writes[0], last) or 1))
        is_chance = expected < _FEWEST_ROWS * (1 if self._is_steady else median(written))
        return None if is_chance else Difference(last, waiting[0], None, sent, 0, expected)

    @cached_property
    def _growth(self) -> dict[Instant, int]:
        """What each write left, for a job that deletes its latest rows and loads them again. Empty for any other."""
        added, removed = self._output.added, self._output.removed
        growth = {hour: added.get(hour, 0) - removed.get(hour, 0) for hour in self._writes}
        reloads = [
            hour for hour in self._writes if 0 < added.get(hour, 0) <= 10 * min(removed.get(hour, 0), growth[hour])
        ]
        return growth if 2 * len(reloads) > len(self._writes) else {}

    def shortage(self) -> Difference | None:
        """A rebuilt table that shrinks has had rows removed, which is judged apart."""
        amounts = self._growth or ({} if self._output.is_rebuilt else self._output.rows)
        return self._departure(amounts, thresholds.SHORT_SHARE) or self._slight(amounts, 1 - thresholds.SLIGHT_SHARE)

    def excess(self, *, must_last: bool = False) -> Difference | None:
        """An UPDATE doubles nothing, so only added rows count."""
        if self._growth:
            return self._departure(self._growth, thresholds.DOUBLED_MULTIPLE)
        if self._output.is_rebuilt:
            return self._leap_in_size()
        found = self._departure(self._output.added, thresholds.DOUBLED_MULTIPLE)
        if found and must_last:
            writes = [hour for hour in self._writes if hour >= found.last_good]
            high = sum(
                self._output.added[later] * found.sent
                > found.expected * self._sent.within(earlier, later) * thresholds.DOUBLED_MULTIPLE
                for earlier, later in pairwise(writes)
            )
            return found if high >= max(len(writes) / 2, thresholds.FEWEST_PAST_WRITES) else None
        return found or (None if must_last else self._slight(self._output.added, 1 + thresholds.SLIGHT_SHARE))

    def _slight(self, amounts: Mapping[Instant, int], limit: float) -> Difference | None:
        """One odd write is not enough here, so it must last."""
        found = self._departure(amounts, limit)
        writes = sum(hour >= found.onset for hour in self._writes) if found and found.end is None else 0
        return found._replace(is_slight=True) if found and writes >= thresholds.FEWEST_PAST_WRITES else None

    def _leap_in_size(self) -> Difference | None:
        """A rebuild that left the table far larger than any before it did, on its usual input."""
        output = self._output
        builds = [hour for hour in self._writes if output.added.get(hour)]
        growth = [output.added[hour] - output.removed.get(hour, 0) for hour in builds]
        sent = [self._sent.within(earlier, later) for earlier, later in pairwise(builds)]
        largest = 0
        for index, grown in enumerate(growth):
            size = output.added[builds[index - 1]]
            is_a_leap = grown >= max(
                (thresholds.DOUBLED_MULTIPLE - 1) * size, thresholds.OVER_PAST_DIFFERENCES * largest
            )
            if index >= thresholds.FEWEST_PAST_WRITES and is_a_leap:
                kept, has_its_usual_input = (
                    sum(growth[index:]),
                    sent[index - 1] < thresholds.DOUBLED_MULTIPLE * max(sent[: index - 1]),
                )
                is_extra = has_its_usual_input and 2 * kept > grown > _FEWEST_ROWS
                return (
                    Difference(builds[index - 1], builds[index], None, sum(sent[index - 1 :]), size + kept, size)
                    if is_extra
                    else None
                )
            largest = max(largest, abs(grown))
        return None

    @cached_property
    def _sent_without_a_reload(self) -> _Totals:
        """A source that is loaded again from its start has no more new rows in that hour than usual."""
        rows = self._source.rows
        most, usual = max(_without_a_one_off(list(rows.values()), float)), round(median(rows.values()))
        return _Totals({hour: count if count <= most else usual for hour, count in rows.items()})

    def _departure(self, amounts: Mapping[Instant, int], limit: float) -> Difference | None:
        """The stretch of writes that lies furthest beyond `limit` times the usual output for its input."""
        settled = min(self._source.through, self._output.through) - HOUR
        writes, totals = [hour for hour in self._writes if hour <= settled], _Totals(amounts)
        source = self._sent_without_a_reload if limit < 1 else self._sent
        sent = [source.within(earlier, later) for earlier, later in pairwise(writes)]
        got = [amounts.get(hour, 0) for hour in writes[1:]]
        usual_share = _usual_share(sent, got)
        if not usual_share or not self._is_steady:
            return None
        sign, due = (1 if limit > 1 else -1), [usual_share * rows for rows in sent]
        first, stop, _ = _largest_stretch([sign * (rows - limit * usual) for rows, usual in zip(got, due, strict=True)])
        if first < thresholds.FEWEST_PAST_WRITES - 1 or writes[first] - writes[0] < 2 * DAY:
            return None
        differences = [sign * (rows - usual) for rows, usual in zip(got, due, strict=True)]
        size, before = sum(differences[first:stop]), differences[:first]
        # What came just before may be the same rows, counted an hour earlier on the other side.
        before = [*_without_a_one_off(before[:-3], abs), *before[-3:]]
        noise = max(_largest_stretch(before)[2], _largest_stretch([-rows for rows in before])[2])
        is_made_up = sum(differences[first:]) < size / 2
        by_chance = _FEWEST_ROWS + 4 * math.sqrt(sum(due[first:stop]))
        if size < max(thresholds.OVER_PAST_DIFFERENCES * noise, median(got[:first]) / 4, by_chance) or is_made_up:
            return None
        # A job that sums or samples writes as much as ever while its input rises or falls.
        last_good, end, total = writes[first], writes[stop], sum(got[first:stop])
        days = range(
            int((end - last_good) // DAY) + bool((end - last_good) % DAY), int((last_good - writes[0]) // DAY) + 1
        )
        at_these_hours = [totals.within(last_good - day * DAY, end - day * DAY) for day in days]
        if not at_these_hours or sign * (total - (1 + limit) / 2 * median(at_these_hours)) <= 0:
            return None
        is_over = len(got) - stop > 2
        return Difference(
            last_good,
            writes[first + 1],
            end + HOUR if is_over else None,
            sum(sent[first:stop]),
            total,
            round(sum(due[first:stop])),
        )


def _usual_share(sent: Sequence[int], got: Sequence[int]) -> float:
    """Rows written for each row read, from the older half, so that a long fault does not become the norm."""
    older = max(len(got) // 2, thresholds.FEWEST_PAST_WRITES - 1)
    pairs = _without_a_one_off(list(zip(got[:older], sent, strict=False)), lambda pair: pair[0])
    return sum(rows for rows, _ in pairs) / total if (total := sum(rows for _, rows in pairs)) else 0.0


def _without_a_one_off(writes: list[T], size: Callable[[T], float]) -> list[T]:
    """One backfill in the past would hide every fault after it."""
    largest, second = [*heapq.nlargest(2, map(size, writes)), 0, 0][:2]
    is_a_one_off = len(writes) > 2 * thresholds.FEWEST_PAST_WRITES and largest > thresholds.ONE_OFF_MULTIPLE * second
    return [write for write in writes if size(write) < largest] if is_a_one_off else writes


def _largest_stretch(values: Sequence[float]) -> tuple[int, int, float]:
    """The start, the end and the sum of the neighbouring values with the largest sum."""
    best, start, total = (0, 0, 0.0), 0, 0.0
    for index, value in enumerate(values):
        start, total = (start, total + value) if total > 0 else (index, value)
        best = (start, index + 1, total) if total > best[2] else best
    return best
