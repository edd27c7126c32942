"""Posts messages. A URL or a routing key is a secret, so no error here quotes one, or what a server answered."""

import json
import re
import time
from collections.abc import Callable, Mapping
from http import HTTPStatus
from http.client import HTTPException
from urllib.error import HTTPError, URLError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from pipeline_guardian.model.notifications import Message, Receiver, ReceiverState, Service
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.render.services import payload_for

DEFAULT_VARIABLES: dict[Service, str] = {"slack": "SLACK_WEBHOOK_URL", "pagerduty": "PAGERDUTY_ROUTING_KEY"}
_PAGERDUTY_URL_VARIABLE, _PAGERDUTY_URL = "PAGERDUTY_EVENTS_URL", "https://events.pagerduty.com/v2/enqueue"
_HEARTBEAT_VARIABLE = "PIPELINE_GUARDIAN_HEARTBEAT_URL"
_SAFE_URL = regex(r"(?:https://[\w.-]+|http://(?:127\.0\.0\.1|localhost))(?::\d+)?(?:/[!-~]*)?", re.ASCII)

TIMEOUT = 10.0
# Seconds before each retry, unless the service says how long. A longer wait than the last is left to the next run.
_BACKOFF, _LONGEST_WAIT = (1, 2, 4), 60
# Slack takes one message a second.
_PAUSES: dict[Service, int] = {"slack": 1, "pagerduty": 0}


class NotSetUp(Exception):
    pass


class _NotDelivered(Exception):
    def __init__(self, problem: str, *, only_this_message: bool = False) -> None:
        super().__init__(problem)
        self.only_this_message = only_this_message


class _NoRedirects(HTTPRedirectHandler):
    """urllib would follow one with a GET, and a login page's 200 would then pass for a delivery."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class Poster:
    def __init__(self, receiver: Receiver, environment: Mapping[str, str]) -> None:
        self._service, secret = receiver.service, environment.get(receiver.variable, "").strip()
        if not secret:
            what = "the URL of a Slack webhook" if receiver.service == "slack" else "a PagerDuty routing key"
            raise NotSetUp(f"{receiver.variable} is not set. Put {what} in that environment variable.")
        if receiver.service == "slack":
            holder, self._url, self._credentials = receiver.variable, secret, {}
        else:
            holder, self._credentials = _PAGERDUTY_URL_VARIABLE, {"routing_key": secret}
            self._url = environment.get(holder, "").strip() or _PAGERDUTY_URL
        if not _SAFE_URL.fullmatch(self._url):
            raise NotSetUp(f"{holder} does not hold a URL that starts with https://.")

    def deliver(self, state: ReceiverState, save: Callable[[], None]) -> str | None:
        """Takes each message out of the queue once it is accepted. Says why any are left."""
        problem, refused = None, set()
        for number, message in enumerate(list(state.undelivered)):
            if message.key in refused:  # an incident's end must not arrive before its start
                continue
            time.sleep(_PAUSES[self._service] if number else 0)
            try:
                self._post_with_retries(message)
            except _NotDelivered as error:
                if not error.only_this_message:
                    return str(error)
                problem = str(error)
                refused.add(message.key)
            else:
                state.undelivered.remove(message)
                save()
        return problem

    def _post_with_retries(self, message: Message) -> None:
        body = json.dumps(payload_for(self._service, message) | self._credentials).encode()
        request = Request(self._url, body, {"Content-Type": "application/json", "User-Agent": "pipeline-guardian"})
        _send(request)


class Heartbeat:
    """A URL that a monitoring service expects to be called, so that it notices a check that never starts."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._url = environment.get(_HEARTBEAT_VARIABLE, "").strip()
        if self._url and not _SAFE_URL.fullmatch(self._url):
            raise NotSetUp(f"{_HEARTBEAT_VARIABLE} does not hold a URL that starts with https://.")

    def call(self) -> str | None:
        """Says why it failed."""
        try:
            if self._url:
                _send(Request(self._url, headers={"User-Agent": "pipeline-guardian"}))
        except _NotDelivered as error:
            return f"The heartbeat in {_HEARTBEAT_VARIABLE} was not taken: {error}."
        return None


def _send(request: Request) -> None:
    for backoff in (*_BACKOFF, None):
        try:
            with build_opener(_NoRedirects).open(request, timeout=TIMEOUT):
                return
        except HTTPError as error:
            error.close()
            problem, asked = f"it answered with HTTP {error.code}", error.headers.get("Retry-After", "")
            if error.code != HTTPStatus.TOO_MANY_REQUESTS and error.code < HTTPStatus.INTERNAL_SERVER_ERROR:
                raise _NotDelivered(problem, only_this_message=error.code == HTTPStatus.BAD_REQUEST) from None
            wait = int(asked) if asked.isdecimal() else backoff
        except URLError as error:
            problem, wait = f"it could not be reached ({type(error.reason).__name__})", backoff
        except (OSError, HTTPException):  # it may have taken the message, so a retry now could repeat it
            raise _NotDelivered(f"it gave no answer, or none within {TIMEOUT:g} s") from None
        if backoff is None or wait is None or wait > _LONGEST_WAIT:
            raise _NotDelivered(problem)
        time.sleep(wait)
