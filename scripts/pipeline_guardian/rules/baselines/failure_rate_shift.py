"""FAILURE_RATE_SHIFT: its check, its recovery, and what must hold afterwards."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Failure
from pipeline_guardian.model.findings import Finding, Severity, Signal
from pipeline_guardian.model.history import Hour, Load, Outcome, Run
from pipeline_guardian.model.objects import DynamicTable, Pipe, Runner, Task, history_of
from pipeline_guardian.model.times import HOUR, iso
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import has_not_failed
from pipeline_guardian.rules.advice.steps import FIX_THE_CAUSE
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Candidates, Invariant, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.causal_links import dynamic_inputs_with, own_error
from pipeline_guardian.rules.signals.current_failure import failures_of


class _Shift(NamedTuple):
    at: int
    failed_before: int
    runs_before: int
    failed: int
    runs: int

    @property
    def rate(self) -> float:
        return self.failed / self.runs

    @property
    def old_rate(self) -> float:
        return self.failed_before / self.runs_before

    @property
    def chance(self) -> float:
        """Chernoff's bound on this many failures at the old rate."""
        old, new = (self.failed_before + 1) / (self.runs_before + 2), min(self.rate, 0.999)  # log(0) has no value
        if new <= old:
            return 1.0
        return math.exp(-self.runs * (new * math.log(new / old) + (1 - new) * math.log((1 - new) / (1 - old))))


def _likeliest_shift(hours: Sequence[Hour]) -> _Shift | None:
    failed, runs = sum(hour.failed for hour in hours), sum(hour.failed + hour.succeeded for hour in hours)
    shifts: list[_Shift] = []
    failed_before = runs_before = 0
    for index, hour in enumerate(hours if failed >= thresholds.FEWEST_FAILURES_FOR_A_RATE else ()):
        if hour.failed and min(runs_before, runs - runs_before) >= thresholds.FEWEST_RUNS_FOR_A_RATE:
            shifts.append(_Shift(index, failed_before, runs_before, failed - failed_before, runs - runs_before))
        failed_before, runs_before = failed_before + hour.failed, runs_before + hour.failed + hour.succeeded
    # The earliest of the likeliest, since the bound reaches zero.
    return min(shifts, key=lambda shift: shift.chance, default=None)


def _episodes(hours: Sequence[Hour], recent: Sequence[Run | Load]) -> int:
    """Separate spells of failure. One outage, however long, touches at most two hours that also had a success."""
    active = (hour for hour in hours if hour.failed or hour.succeeded)
    states = ["mixed" if hour.failed and hour.succeeded else bool(hour.failed) for hour in active]
    by_hour = states.count("mixed") + sum(state is True for state, _ in groupby(states))
    outcomes = (run.outcome for run in recent if run.at >= hours[0].start and run.outcome is not Outcome.SKIPPED)
    return max(by_hour, sum(outcome is Outcome.FAILED for outcome, _ in groupby(outcomes)))


def _is_steep(shift: _Shift, least_rate: float) -> bool:
    is_no_chance = shift.failed >= thresholds.FEWEST_FAILURES_FOR_A_RATE and shift.chance <= thresholds.UNLIKELY_SHIFT
    return is_no_chance and shift.rate >= max(least_rate, thresholds.RATE_FACTOR * shift.old_rate)


def _is_over(hours: Sequence[Hour], rate: float) -> bool:
    last_bad = max(index for index, hour in enumerate(hours) if hour.failed)
    return sum(hour.succeeded for hour in hours[last_bad + 1 :]) * rate > thresholds.MISSING_FAILURES


def _rate_shift(subject: Runner | Pipe, facts: Facts) -> Signal | None:
    history = history_of(subject)
    shift = _likeliest_shift(history.hours)
    if shift is None or not _is_steep(shift, facts.settings.thresholds.failure_rate):
        return None
    hours, rate, old_rate = history.hours[shift.at :], shift.rate, shift.old_rate
    if _is_over(hours, rate) or _episodes(hours, history.recent) < thresholds.FEWEST_SPELLS:
        return None
    failures = [event for event in failures_of(subject) if event.at >= hours[0].start]
    errors = [event.failure for event in failures if event.failure] or [Failure()]
    cause = Counter(error.cause for error in errors).most_common(1)[0][0]
    onset = min([event.at for event in failures if event.at < hours[0].start + HOUR], default=hours[0].start)
    return Signal(
        Severity.HIGH if rate >= thresholds.OFTEN and shift.chance < thresholds.CERTAIN_SHIFT else Severity.MEDIUM,
        cause,
        f"{shift.failed} of {shift.runs} ({rate:.0%}) have failed since {iso(onset)}, against"
        f" {shift.failed_before} of {shift.runs_before} ({old_rate:.0%}) before.",
        onset=onset,
        state=f"failed {shift.failed} of its last {shift.runs} times",
        failure=next(error for error in reversed(errors) if error.cause is cause),
    )


def _explained_by(finding: Finding, facts: Facts) -> Candidates:
    yield from own_error(finding, facts)
    yield from dynamic_inputs_with(finding, facts, Code.FAILURE_RATE_SHIFT)


RULE = Rule(
    Code.FAILURE_RATE_SHIFT,
    (Task, DynamicTable, Pipe),
    _rate_shift,
    stage=Stage.STATES,
    source="its history",
    explained_by=_explained_by,
    headline="fails more often than it used to",
    meaning="At least 9% (`failure_rate`) of 20 or more runs or loads have failed, in four or more separate"
    " spells, at four times the rate of at least 20 before them, and it has not stopped. At the earlier rate, so many"
    " failures must have had a chance of under one in 10,000.",
    severity="medium; high from a quarter of the runs, when that chance is under one in 100 million",
    steps=(
        RecoveryStep(
            Phase.CHECK,
            "Compare the failed runs of {name} with the good ones, by time of day and by input.",
            queries.history,
        ),
        FIX_THE_CAUSE,
    ),
    invariants=(
        Invariant(
            "failure_rate_normal",
            "Its next 20 runs or loads include no failure.",
            queries.history,
            shown=has_not_failed,
            needs="20 new runs",
            params=lambda finding, facts: {"runs": 20},
        ),
    ),
)
