"""Compares a report with what one receiver has been told, and queues a message for each difference."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from pipeline_guardian.model.notifications import Announced, Message, ReceiverState
from pipeline_guardian.model.records import short_hash
from pipeline_guardian.model.reports.diagnosis import IncidentEntry
from pipeline_guardian.model.reports.fields import is_at_least
from pipeline_guardian.model.thresholds import URGENT
from pipeline_guardian.model.times import DAY, HOUR
from pipeline_guardian.render.index import Index
from pipeline_guardian.render.messages import (
    check_works_message,
    first_summary_message,
    incident_message,
    resolved_message,
    summary_message,
    summary_resolved_message,
)

# Beyond this many waiting messages, new incidents share one summary.
_MOST_WAITING = 10
_FORGOTTEN_AFTER = 30 * DAY
# An open incident is raised again when this much is left until its deadline.
_REMINDERS = (DAY, 4 * HOUR)


class Standing(NamedTuple):
    """What the evidence and the state say of incidents, beyond their report."""

    # The ids of those in which something fails or does not run.
    down: Collection[str]
    works_again: Callable[[Announced], bool]
    is_owed: Callable[[Announced], bool]
    is_the_first_check: bool


class MessageQueue:
    """`incidents` are all that are severe enough to tell anyone of, whoever owns them."""

    def __init__(
        self, state: ReceiverState, index: Index, incidents: Sequence[IncidentEntry], standing: Standing
    ) -> None:
        self._state, self._index, self._incidents, self._standing = state, index, incidents, standing
        self._open_keys = {announced.key for announced in state.incidents}
        self._by_mark = {mark: announced for announced in state.incidents for mark in _marks(announced)}

    def update(self, is_ours: Callable[[IncidentEntry], bool]) -> None:
        summaries = self._open_summaries()
        self._close_what_is_over()
        new = []
        for incident in self._incidents:
            if announced := self._announcement_of(incident):
                self._follow(announced, incident)
            elif is_ours(incident):
                new.append(incident)
        self._announce(new)
        ended = sorted(summaries - self._open_summaries())
        self._state.undelivered += (summary_resolved_message(key, self._index.report) for key in ended)

    def _open_summaries(self) -> set[str]:
        return {announced.summary for announced in self._state.incidents if announced.summary}

    def _close_what_is_over(self) -> None:
        standing, report = self._standing, self._index.report
        current = {mark for incident in self._incidents for mark in _marks(incident)}
        down = {mark for incident in self._incidents if incident.id in standing.down for mark in _marks(incident)}
        still_open = []
        for announced in self._state.incidents:
            marks, is_owed = _marks(announced), standing.is_owed(announced)
            works = down.isdisjoint(marks) and standing.works_again(announced)
            announced.is_down = announced.is_down and not (works and is_owed)
            if not current.isdisjoint(marks):
                announced.last_seen = report.observed_at
            elif works and not is_owed:
                self._state.undelivered += [] if announced.summary else [resolved_message(announced, report)]
                continue
            unseen_for = -(self._index.from_now(announced.last_seen) or 0.0) if announced.last_seen else 0.0
            still_open += [announced] if is_owed or unseen_for < _FORGOTTEN_AFTER else []
        self._state.incidents = still_open

    def _announcement_of(self, incident: IncidentEntry) -> Announced | None:
        """A new fault above a known one is a new incident, so only the findings that nothing explains count."""
        roots = (key for key in incident.findings if self._index.findings[key].explained_by is None)
        known = next((self._by_mark[mark] for mark in (incident.origin, *roots) if mark in self._by_mark), None)
        # So is a new failure of an object whose last one is open only for its backfill.
        fails_again = known and not known.is_down and incident.id in self._standing.down
        return None if known and fails_again and self._standing.is_owed(known) else known

    def _time_left(self, incident: IncidentEntry) -> float | None:
        return self._index.from_now(incident.deadline) if incident.deadline else None

    def _follow(self, announced: Announced, incident: IncidentEntry) -> None:
        announced.findings = list(dict.fromkeys([*announced.findings, *incident.findings]))
        announced.is_down |= incident.id in self._standing.down
        undelivered, left = self._state.undelivered, self._time_left(incident)
        waiting = [message for message in undelivered if message.key == announced.key][-1:]
        is_worse = not is_at_least(announced.severity, incident.severity)
        is_nearer = left is not None and any(
            0 < left <= mark < (announced.time_left or math.inf) for mark in _REMINDERS
        )
        if waiting and waiting[0].news != "resolved":  # nobody has read it, so it can say how things stand now
            fresh = incident_message(self._index, incident, announced.key, waiting[0].news)
            self._state.undelivered = [fresh if message is waiting[0] else message for message in undelivered]
            announced.time_left = left
        elif (is_worse or is_nearer) and (not announced.summary or self._room() > 0):
            announced.summary, announced.time_left = None, left
            undelivered.append(incident_message(self._index, incident, announced.key, "worse" if is_worse else "due"))
        announced.severity = incident.severity if is_worse else announced.severity

    def _room(self) -> int:
        return max(_MOST_WAITING - sum(message.news != "resolved" for message in self._state.undelivered), 0)

    def _is_losing_rows(self, incident: IncidentEntry) -> bool:
        """Rows are still being missed, or have gone wrong in the last day, or will be lost within two."""
        left, began = self._time_left(incident), self._index.from_now(incident.onset) if incident.onset else None
        goes_on = incident.id in self._standing.down or any(
            window.start and not window.end for window in incident.missed_windows
        )
        is_pressing = (left is not None and 0 < left < URGENT) or (began is not None and began > -DAY)
        return is_at_least(incident.severity, "high") and (goes_on or is_pressing)

    def _announce(self, incidents: list[IncidentEntry]) -> None:
        """The most urgent come first in a report, and get messages of their own."""
        can_wait = [
            incident
            for incident in incidents
            if self._standing.is_the_first_check and not self._is_losing_rows(incident)
        ]
        waiting = {incident.id for incident in can_wait}
        urgent, room = [incident for incident in incidents if incident.id not in waiting], self._room()
        for incident in urgent[:room]:
            self._state.incidents.append(announced := self._announced(incident, None))
            self._state.undelivered.append(incident_message(self._index, incident, announced.key))
        for together, message_of in ((urgent[room:], summary_message), (can_wait, first_summary_message)):
            summary = f"s-{short_hash(*(incident.id for incident in together))}"
            self._state.undelivered += [message_of(summary, together, self._index.report)] if together else []
            self._state.incidents += [self._announced(incident, summary) for incident in together]

    def _announced(self, incident: IncidentEntry, summary: str | None) -> Announced:
        invariants, now = self._index.invariants[incident.id], self._index.report.observed_at
        is_taken = incident.id in self._open_keys
        return Announced(
            key=f"{incident.id}-{short_hash(now or '')[:4]}" if is_taken else incident.id,
            origin=incident.origin,
            severity=incident.severity,
            cause=incident.cause,
            findings=list(incident.findings),
            invariant=next((invariant for invariant in invariants if invariant.node_id == incident.origin), None),
            last_seen=now,
            summary=summary,
            is_down=incident.id in self._standing.down,
            time_left=self._time_left(incident),
        )


def _marks(incident: IncidentEntry | Announced) -> list[str]:
    """An incident's id changes when its failing task is suspended, so it is known by its origin and its findings."""
    return [incident.origin, *incident.findings]


def queue_health_of_the_check(state: ReceiverState, failure: Message | None, what: str) -> None:
    """A check that goes on failing is announced once, and again only if it stops working altogether."""
    announced = state.failing_check
    if failure and (announced is None or not is_at_least(announced.severity, failure.severity)):
        state.undelivered.append(failure)
        state.failing_check = failure
    elif announced and failure is None:
        state.undelivered.append(check_works_message(announced, what))
        state.failing_check = None
