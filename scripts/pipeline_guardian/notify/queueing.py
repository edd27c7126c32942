"""Compares a report with what one receiver has been told, and queues a message for each difference."""

from collections.abc import Callable, Sequence

from pipeline_guardian.model.notifications import Announced, Message, ReceiverState
from pipeline_guardian.model.records import short_hash
from pipeline_guardian.model.reports.diagnosis import IncidentEntry
from pipeline_guardian.model.reports.fields import is_at_least
from pipeline_guardian.model.times import DAY
from pipeline_guardian.render.index import Index
from pipeline_guardian.render.messages import (
    check_works_message,
    incident_message,
    resolved_message,
    summary_message,
    summary_resolved_message,
)

# Beyond this many waiting messages, new incidents share one summary.
_MOST_WAITING = 10
_FORGOTTEN_AFTER = 30 * DAY


class MessageQueue:
    """`incidents` are all that are severe enough to tell anyone of, whoever owns them."""

    def __init__(self, state: ReceiverState, index: Index, incidents: Sequence[IncidentEntry]) -> None:
        self._state, self._index, self._incidents = state, index, incidents
        self._by_mark = {mark: announced for announced in state.incidents for mark in _marks(announced)}

    def update(self, is_ours: Callable[[IncidentEntry], bool], is_over: Callable[[Announced], bool]) -> None:
        summaries = self._open_summaries()
        self._close_what_is_over(is_over)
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

    def _close_what_is_over(self, is_over: Callable[[Announced], bool]) -> None:
        current = {mark for incident in self._incidents for mark in _marks(incident)}
        still_open = []
        for announced in self._state.incidents:
            if not current.isdisjoint(_marks(announced)):
                announced.last_seen = self._index.report.observed_at
                still_open.append(announced)
            elif is_over(announced):
                self._state.undelivered += (
                    [] if announced.summary else [resolved_message(announced, self._index.report)]
                )
            elif not announced.last_seen or (self._index.from_now(announced.last_seen) or 0.0) > -_FORGOTTEN_AFTER:
                still_open.append(announced)
        self._state.incidents = still_open

    def _announcement_of(self, incident: IncidentEntry) -> Announced | None:
        """A new fault above a known one is a new incident, so only the findings that nothing explains count."""
        roots = (key for key in incident.findings if self._index.findings[key].explained_by is None)
        return next((self._by_mark[mark] for mark in (incident.origin, *roots) if mark in self._by_mark), None)

    def _follow(self, announced: Announced, incident: IncidentEntry) -> None:
        announced.findings = list(dict.fromkeys([*announced.findings, *incident.findings]))
        announced.needs_a_backfill = _needs_a_backfill(incident)
        undelivered = self._state.undelivered
        waiting = [message for message in undelivered if message.key == announced.key][-1:]
        is_worse = not is_at_least(announced.severity, incident.severity)
        if waiting and waiting[0].news != "resolved":  # nobody has read it, so it can say how things stand now
            fresh = incident_message(self._index, incident, announced.key, is_worse=waiting[0].news == "worse")
            self._state.undelivered = [fresh if message is waiting[0] else message for message in undelivered]
        elif is_worse and (not announced.summary or self._room() > 0):
            announced.summary = None
            undelivered.append(incident_message(self._index, incident, announced.key, is_worse=True))
        announced.severity = incident.severity if is_worse else announced.severity

    def _room(self) -> int:
        return max(_MOST_WAITING - sum(message.news != "resolved" for message in self._state.undelivered), 0)

    def _announce(self, incidents: list[IncidentEntry]) -> None:
        """The most urgent come first in a report, and get messages of their own."""
        report, room = self._index.report, self._room()
        alone, together = incidents[:room], incidents[room:]
        summary = f"s-{short_hash(*(incident.id for incident in together))}"
        self._state.undelivered += (incident_message(self._index, incident, incident.id) for incident in alone)
        self._state.undelivered += [summary_message(summary, together, report)] if together else []
        self._state.incidents += [self._announced(incident, None) for incident in alone]
        self._state.incidents += [self._announced(incident, summary) for incident in together]

    def _announced(self, incident: IncidentEntry, summary: str | None) -> Announced:
        invariants = self._index.invariants[incident.id]
        return Announced(
            key=incident.id,
            origin=incident.origin,
            severity=incident.severity,
            cause=incident.cause,
            findings=list(incident.findings),
            invariant=next((invariant for invariant in invariants if invariant.node_id == incident.origin), None),
            last_seen=self._index.report.observed_at,
            needs_a_backfill=_needs_a_backfill(incident),
            summary=summary,
        )


def _marks(incident: IncidentEntry | Announced) -> list[str]:
    """An incident's id changes when its failing task is suspended, so it is known by its origin and its findings."""
    return [incident.origin, *incident.findings]


def _needs_a_backfill(incident: IncidentEntry) -> bool:
    return any(window.catches_up is False for window in incident.missed_windows)


def queue_health_of_the_check(state: ReceiverState, failure: Message | None, what: str) -> None:
    """A check that goes on failing is announced once, and again only if it stops working altogether."""
    announced = state.failing_check
    if failure and (announced is None or not is_at_least(announced.severity, failure.severity)):
        state.undelivered.append(failure)
        state.failing_check = failure
    elif announced and failure is None:
        state.undelivered.append(check_works_message(announced, what))
        state.failing_check = None
