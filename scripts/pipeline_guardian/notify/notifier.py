"""Sends each incident to its owner's receiver."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial

from pipeline_guardian.model.notifications import Receiver, ReceiverState, Service, State
from pipeline_guardian.model.records import short_hash
from pipeline_guardian.model.reports.diagnosis import IncidentEntry, Report
from pipeline_guardian.model.reports.fields import SeverityName, is_at_least
from pipeline_guardian.model.settings import Route
from pipeline_guardian.model.wording import quantity
from pipeline_guardian.notify.posting import DEFAULT_VARIABLES, NotSetUp, Poster
from pipeline_guardian.notify.queueing import MessageQueue, Standing, queue_health_of_the_check
from pipeline_guardian.render.index import Index
from pipeline_guardian.render.messages import failed_check_message

# PagerDuty wakes somebody.
_LEAST_SEVERE: dict[Service, SeverityName] = {"slack": "medium", "pagerduty": "high"}


class Notifier:
    """Changes `state` in place. Raises NotSetUp if a receiver's variable is missing from the environment."""

    def __init__(
        self,
        state: State,
        services: Collection[Service],
        routes: Collection[Route],
        environment: Mapping[str, str],
        *,
        skip_the_unset: bool = False,
    ) -> None:
        self._routes = [route for route in routes if route.service in services]
        self._defaults = [Receiver(service, DEFAULT_VARIABLES[service]) for service in services]
        self._posters: dict[Receiver, Poster] = {}
        for receiver in (*self._defaults, *(Receiver(route.service, route.variable) for route in self._routes)):
            with suppress(*[NotSetUp] * skip_the_unset):
                self._posters[receiver] = Poster(receiver, environment)
        stored = {saved.receiver for saved in state.receivers}
        state.receivers += (ReceiverState(receiver=receiver) for receiver in self._posters if receiver not in stored)
        self._states = [saved for saved in state.receivers if saved.receiver in self._posters]

    def queue_incidents(
        self, report: Report, standing: Standing, least: SeverityName | None, reached: Mapping[str, Collection[str]]
    ) -> None:
        """`reached` has, by incident, the owners of the tables that it reaches."""
        index = Index(report)
        for state in self._states:
            wanted = least or _LEAST_SEVERE[state.receiver.service]
            incidents = [incident for incident in report.incidents if is_at_least(incident.severity, wanted)]
            MessageQueue(state, index, incidents, standing).update(partial(self._goes_to, state.receiver, reached))

    def _goes_to(self, receiver: Receiver, reached: Mapping[str, Collection[str]], incident: IncidentEntry) -> bool:
        routes = [route for route in self._routes if route.service == receiver.service]
        own = [route.variable for route in routes if route.owner.upper() == (incident.owner or "").upper()]
        others = (route.variable for route in routes if route.affected and route.owner.upper() in reached[incident.id])
        return receiver.variable in (*(own or [DEFAULT_VARIABLES[receiver.service]]), *others)

    def queue_health(self, what: str, problem: str | None, *, in_part: bool = False) -> None:
        """`what` names the evidence, and keeps two checks that share a receiver apart."""
        failure = failed_check_message(f"c-{short_hash(what)}", what, problem, in_part=in_part) if problem else None
        for state in self._states:
            if state.receiver in self._defaults:
                queue_health_of_the_check(state, failure, what)

    def deliver(self, save: Callable[[], None]) -> Iterator[str]:
        """Gives a sentence for each receiver that did not take all of its messages."""
        for state in self._states:
            if problem := self._posters[state.receiver].deliver(state, save):
                left = quantity(len(state.undelivered), "message")
                yield f"The receiver in {state.receiver.variable} did not take {left}: {problem}."
