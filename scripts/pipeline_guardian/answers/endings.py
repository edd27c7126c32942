"""Decides whether an incident that was announced is over. One that only left the evidence is not."""

from itertools import groupby, pairwise
from statistics import median

from pipeline_guardian.answers.pseudonyms import safe_name
from pipeline_guardian.answers.verify.verification import Verifier
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.history import Load, Outcome, Run
from pipeline_guardian.model.notifications import Announced
from pipeline_guardian.model.objects import history_of
from pipeline_guardian.model.reports.diagnosis import Report
from pipeline_guardian.model.times import DAY, HOUR, Instant, Seconds
from pipeline_guardian.model.timestamps import parse_time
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
    def __init__(self, previous: Report, facts: Facts) -> None:
        self._facts, self._verifier = facts, Verifier(previous, facts)
        self._nodes = {safe_name(node): node for node in facts.pipeline.graph}

    def is_over(self, incident: Announced) -> bool:
        """Asked only once none of its findings is left."""
        if incident.origin not in self._nodes:
            return False
        if incident.invariant is None:  # a fault in the text of an SQL file, which has no run to show
            return self._facts.pipeline[self._nodes[incident.origin]].listed
        return self._verifier.test(incident.invariant).result == "pass" and not self._may_come_back(incident)

    def _may_come_back(self, incident: Announced) -> bool:
        now, history = self._facts.now or 0.0, history_of(self._facts.pipeline[self._nodes[incident.origin]])
        runs = [each for each in history.recent if each.outcome in (Outcome.SUCCEEDED, Outcome.FAILED)]
        streaks = [
            [each.at for each in alike]
            for outcome, alike in groupby((each for each in runs if each.at > now - DAY), lambda each: each.outcome)
            if outcome is Outcome.FAILED
        ]
        if not streaks:
            last_seen = parse_time(incident.last_seen)[0] if incident.last_seen else 0.0
            return incident.cause in _SLOWNESS and now - last_seen < _SHORTEST_QUIET
        was_a_blip = incident.cause in _PASSING_ERRORS and len(streaks[-1]) < _STEADY
        return (was_a_blip or len(streaks) > 1) and now - streaks[-1][-1] < _quiet_needed(runs, streaks)


def _quiet_needed(runs: list[Run | Load], streaks: list[list[Instant]]) -> Seconds:
    """Long enough for three runs, and for twice the longest pause that it has made between failures."""
    interval = median([later.at - earlier.at for earlier, later in pairwise(runs)] or [0.0])
    pauses = [later[0] - earlier[-1] for earlier, later in pairwise(streaks)]
    return min(max(_SHORTEST_QUIET, _STEADY * interval, 2 * max(pauses, default=0.0)), _LONGEST_QUIET)
