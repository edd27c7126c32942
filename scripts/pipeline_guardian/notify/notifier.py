"""Sends each incident to its owner's receiver."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial

from pipeline_guardian.model.notifications import Announced, Ledger, Receiver, Service, State
from pipeline_guardian.model.records import short_hash
from pipeline_guardian.model.reports.diagnosis import IncidentEntry, Report
from pipeline_guardian.model.reports.fields import SEVERITIES, SeverityName
from pipeline_guardian.model.settings import Route
from pipeline_guardian.model.wording import quantity
from pipeline_guardian.notify.news import News, queue_health_of_the_check
from pipeline_guardian.notify.posting import DEFAULT_VARIABLES, Poster
from pipeline_guardian.render.index import Index
from pipeline_guardian.render.messages import failed_check_message


class Notifier:
    """Changes `state` in place. Raises NotSetUp if a receiver's variable is missing from the environment."""

    def __init__(
        self, state: State, services: Collection[Service], routes: Collection[Route], environment: Mapping[str, str]
    ) -> None:
        self._routes = [each for each in routes if each.service in services]
        self._defaults = {service: Receiver(service, DEFAULT_VARIABLES[service]) for service in services}
        receivers = [*self._defaults.values(), *(Receiver(each.service, each.variable) for each in self._routes)]
        self._posters = {each: Poster(each, environment) for each in receivers}
        known = {each.receiver for each in state.ledgers}
        state.ledgers += (Ledger(receiver=each) for each in self._posters if each not in known)
        self._ledgers = [each for each in state.ledgers if each.receiver in self._posters]

    def queue_incidents(self, report: Report, is_over: Callable[[Announced], bool], least: SeverityName) -> None:
        index, severe_enough = Index(report), SEVERITIES[SEVERITIES.index(least) :]
        incidents = [each for each in report.incidents if each.severity in severe_enough]
        for ledger in self._ledgers:
            News(ledger, index, incidents).queue(partial(self._goes_to, ledger.receiver), is_over)

    def _goes_to(self, receiver: Receiver, incident: IncidentEntry) -> bool:
        owner = (incident.owner or "").upper()
        variables = [
            each.variable for each in self._routes if each.service == receiver.service and each.owner.upper() == owner
        ]
        return receiver.variable in (variables or [DEFAULT_VARIABLES[receiver.service]])

    def queue_health(self, what: str, problem: str | None, *, in_part: bool = False) -> None:
        """`what` names the evidence, and keeps two checks that share a receiver apart."""
        failure = failed_check_message(f"c-{short_hash(what)}", what, problem, in_part=in_part) if problem else None
        for ledger in (each for each in self._ledgers if each.receiver in self._defaults.values()):
            queue_health_of_the_check(ledger, failure, what)

    def deliver(self) -> Iterator[str]:
        """Gives a sentence for each receiver that did not take all of its messages."""
        for ledger in self._ledgers:
            if problem := self._posters[ledger.receiver].deliver(ledger):
                left = quantity(len(ledger.undelivered), "message")
                yield f"The receiver in {ledger.receiver.variable} did not take {left}: {problem}."
