"""Decides whether an incident that was announced is over. One that only left the evidence is not."""

from itertools import groupby, pairwise
from statistics import median

from pipeline_guardian.answers.verify.tester import InvariantTester
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.history import Load, Outcome, Run
from pipeline_guardian.model.notifications import Announced
from pipeline_guardian.model.objects import Object, history_of
from pipeline_guardian.model.reports.diagnosis import InvariantEntry
from pipeline_guardian.model.times import DAY, HOUR, Instant, Seconds
from pipeline_guardian.model.timestamps import instant_or_none
from pipeline_guardian.rules.engine.facts import Facts

# These pass with nobody fixing anything, so one good run does not show that they are over.
_SLOWNESS = (Cause.SLOW_REFRESH, Cause.QUEUED)
_PASSING_ERRORS = (
    *_SLOWNESS,
    Cause.TIMEOUT,
    Cause.LOCK,
    Cause.DATA_FORMAT,
    Cause.CONSTRAINT,
    Cause.USER_CODE,
    Cause.INTERNAL,
    Cause.UNKNOWN,
)
# After this many failures in a row, a success is taken for a fix.
_STEADY = 3
_SHORTEST_QUIET, _LONGEST_QUIET = 2 * HOUR, 6 * HOUR


class Endings:
    def __init__(self, facts: Facts) -> None:
        self._now, self.tester = facts.now or 0.0, InvariantTester(facts)

    def is_over(self, incident: Announced) -> bool:
        return self.works_again(incident.origin, incident.cause, incident.invariant, incident.last_seen)

    def works_again(self, node: str, cause: str, invariant: InvariantEntry | None, last_seen: str | None) -> bool:
        """Asked only once its origin's own findings are gone."""
        origin = self.tester.objects.get(node)
        if origin is None:
            return False
        if invariant is None:  # a fault in the text of an SQL file, which has no run to show
            return origin.listed
        return self.tester.test(invariant).result == "pass" and not self._may_come_back(origin, cause, last_seen)

    def _may_come_back(self, origin: Object, cause: str, last_seen: str | None) -> bool:
        now, history = self._now, history_of(origin)
        runs = [run for run in history.recent if run.outcome in (Outcome.SUCCEEDED, Outcome.FAILED)]
        streaks = [
            [run.at for run in alike]
            for outcome, alike in groupby((run for run in runs if run.at > now - DAY), lambda run: run.outcome)
            if outcome is Outcome.FAILED
        ]
        if not streaks:
            return cause in _SLOWNESS and now - (instant_or_none(last_seen) or 0.0) < _SHORTEST_QUIET
        was_a_blip = cause in _PASSING_ERRORS and len(streaks[-1]) < _STEADY
        return (was_a_blip or len(streaks) > 1) and now - streaks[-1][-1] < _quiet_needed(runs, streaks)


def _quiet_needed(runs: list[Run | Load], streaks: list[list[Instant]]) -> Seconds:
    """Long enough for three runs, and for twice the longest pause that it has made between failures."""
    interval = median([later.at - earlier.at for earlier, later in pairwise(runs)] or [0.0])
    pauses = [later[0] - earlier[-1] for earlier, later in pairwise(streaks)]
    return min(max(_SHORTEST_QUIET, _STEADY * interval, 2 * max(pauses, default=0.0)), _LONGEST_QUIET)
