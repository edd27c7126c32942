"""Sends each incident to its owner's receiver."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial

from pipeline_guardian.model.notifications import Announced, Receiver, ReceiverState, Service, State
from pipeline_guardian.model.records import short_hash
from pipeline_guardian.model.reports.diagnosis import IncidentEntry, Report
from pipeline_guardian.model.reports.fields import SeverityName, is_at_least
from pipeline_guardian.model.settings import Route
from pipeline_guardian.model.wording import quantity
from pipeline_guardian.notify.posting import DEFAULT_VARIABLES, Poster
from pipeline_guardian.notify.queueing import MessageQueue, queue_health_of_the_check
from pipeline_guardian.render.index import Index
from pipeline_guardian.render.messages import failed_check_message


class Notifier:
    """Changes `state` in place. Raises NotSetUp if a receiver's variable is missing from the environment."""

    def __init__(
        self, state: State, services: Collection[Service], routes: Collection[Route], environment: Mapping[str, str]
    ) -> None:
        self._routes = [route for route in routes if route.service in services]
        self._defaults = [Receiver(service, DEFAULT_VARIABLES[service]) for service in services]
        receivers = [*self._defaults, *(Receiver(route.service, route.variable) for route in self._routes)]
        self._posters = {receiver: Poster(receiver, environment) for receiver in receivers}
        stored = {saved.receiver for saved in state.receivers}
        state.receivers += (ReceiverState(receiver=receiver) for receiver in self._posters if receiver not in stored)
        self._states = [saved for saved in state.receivers if saved.receiver in self._posters]

    def queue_incidents(self, report: Report, is_over: Callable[[Announced], bool], least: SeverityName) -> None:
        index = Index(report)
        incidents = [incident for incident in report.incidents if is_at_least(incident.severity, least)]
        for state in self._states:
            MessageQueue(state, index, incidents).update(partial(self._goes_to, state.receiver), is_over)

    def _goes_to(self, receiver: Receiver, incident: IncidentEntry) -> bool:
        owner = (incident.owner or "").upper()
        routes = (route for route in self._routes if route.service == receiver.service)
        variables = [route.variable for route in routes if route.owner.upper() == owner]
        return receiver.variable in (variables or [DEFAULT_VARIABLES[receiver.service]])

    def queue_health(self, what: str, problem: str | None, *, in_part: bool = False) -> None:
        """`what` names the evidence, and keeps two checks that share a receiver apart."""
        failure = failed_check_message(f"c-{short_hash(what)}", what, problem, in_part=in_part) if problem else None
        for state in self._states:
            if state.receiver in self._defaults:
                queue_health_of_the_check(state, failure, what)

    def deliver(self) -> Iterator[str]:
        """Gives a sentence for each receiver that did not take all of its messages."""
        for state in self._states:
            if problem := self._posters[state.receiver].deliver(state):
                left = quantity(len(state.undelivered), "message")
                yield f"The receiver in {state.receiver.variable} did not take {left}: {problem}."
