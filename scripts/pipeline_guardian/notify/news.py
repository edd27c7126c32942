"""Compares a report with what one receiver has been told, and queues a message for each difference."""

from collections.abc import Callable, Sequence

from pipeline_guardian.model.notifications import Announced, Ledger, Message
from pipeline_guardian.model.records import short_hash
from pipeline_guardian.model.reports.diagnosis import IncidentEntry
from pipeline_guardian.model.reports.fields import SEVERITIES
from pipeline_guardian.model.times import DAY
from pipeline_guardian.render.index import Index
from pipeline_guardian.render.messages import (
    check_works_message,
    incident_message,
    resolved_message,
    summary_message,
    summary_resolved_message,
)

STORM = 10
_FORGOTTEN_AFTER = 30 * DAY


class News:
    """`incidents` are all that are severe enough to tell anyone of, whoever owns them."""

    def __init__(self, ledger: Ledger, index: Index, incidents: Sequence[IncidentEntry]) -> None:
        self._ledger, self._index, self._incidents = ledger, index, incidents
        # An incident's id changes when its failing task is suspended, so it is known by its origin and its findings.
        self._by_mark = {mark: each for each in ledger.incidents for mark in (each.origin, *each.findings)}

    def queue(self, is_ours: Callable[[IncidentEntry], bool], is_over: Callable[[Announced], bool]) -> None:
        summaries = self._open_summaries()
        self._close_what_is_over(is_over)
        new = []
        for incident in self._incidents:
            if known := self._known_as(incident):
                self._follow(known, incident)
            elif is_ours(incident):
                new.append(incident)
        self._announce(new)
        ended = sorted(summaries - self._open_summaries())
        self._ledger.undelivered += (summary_resolved_message(key, self._index.report) for key in ended)

    def _open_summaries(self) -> set[str]:
        return {each.summary for each in self._ledger.incidents if each.summary}

    def _close_what_is_over(self, is_over: Callable[[Announced], bool]) -> None:
        current = {mark for each in self._incidents for mark in (each.origin, *each.findings)}
        still_open = []
        for each in self._ledger.incidents:
            if each.origin in current or not current.isdisjoint(each.findings):
                each.last_seen = self._index.report.observed_at
                still_open.append(each)
            elif is_over(each):
                self._ledger.undelivered += [] if each.summary else [resolved_message(each, self._index.report)]
            elif not each.last_seen or (self._index.from_now(each.last_seen) or 0.0) > -_FORGOTTEN_AFTER:
                still_open.append(each)
        self._ledger.incidents = still_open

    def _known_as(self, incident: IncidentEntry) -> Announced | None:
        """A new fault above a known one is a new incident, so only the findings that nothing explains count."""
        roots = (key for key in incident.findings if self._index.findings[key].explained_by is None)
        return next((self._by_mark[mark] for mark in (incident.origin, *roots) if mark in self._by_mark), None)

    def _follow(self, known: Announced, incident: IncidentEntry) -> None:
        known.findings = list(dict.fromkeys([*known.findings, *incident.findings]))
        known.needs_a_backfill = _needs_a_backfill(incident)
        waiting = [each for each in self._ledger.undelivered if each.key == known.key][-1:]
        is_worse = SEVERITIES.index(incident.severity) > SEVERITIES.index(known.severity)
        if waiting and waiting[0].news != "resolved":  # nobody has read it, so it can say how things stand now
            fresh = incident_message(self._index, incident, known.key, is_worse=waiting[0].news == "worse")
            self._ledger.undelivered = [fresh if each is waiting[0] else each for each in self._ledger.undelivered]
        elif is_worse and (not known.summary or self._room() > 0):
            known.summary = None
            self._ledger.undelivered.append(incident_message(self._index, incident, known.key, is_worse=True))
        known.severity = incident.severity if is_worse else known.severity

    def _room(self) -> int:
        return max(STORM - sum(each.news != "resolved" for each in self._ledger.undelivered), 0)

    def _announce(self, incidents: list[IncidentEntry]) -> None:
        """The most urgent come first in a report, and get messages of their own."""
        report, room = self._index.report, self._room()
        alone, together = incidents[:room], incidents[room:]
        summary = f"s-{short_hash(*(each.id for each in together))}"
        self._ledger.undelivered += (incident_message(self._index, each, each.id) for each in alone)
        self._ledger.undelivered += [summary_message(summary, together, report)] if together else []
        self._ledger.incidents += [self._announced(each, None) for each in alone]
        self._ledger.incidents += [self._announced(each, summary) for each in together]

    def _announced(self, incident: IncidentEntry, summary: str | None) -> Announced:
        invariants = (each for each in self._index.invariants[incident.id] if each.node_id == incident.origin)
        return Announced(
            key=incident.id,
            origin=incident.origin,
            severity=incident.severity,
            cause=incident.cause,
            findings=list(incident.findings),
            invariant=next(invariants, None),
            last_seen=self._index.report.observed_at,
            needs_a_backfill=_needs_a_backfill(incident),
            summary=summary,
        )


def _needs_a_backfill(incident: IncidentEntry) -> bool:
    return any(window.catches_up is False for window in incident.missed_windows or ())


def queue_health_of_the_check(ledger: Ledger, failure: Message | None, what: str) -> None:
    """A check that goes on failing is announced once, and again only if it stops working altogether."""
    known = ledger.failing_check
    if failure and (known is None or SEVERITIES.index(failure.severity) > SEVERITIES.index(known.severity)):
        ledger.undelivered.append(failure)
        ledger.failing_check = failure
    elif known and failure is None:
        ledger.undelivered.append(check_works_message(known, what))
        ledger.failing_check = None
