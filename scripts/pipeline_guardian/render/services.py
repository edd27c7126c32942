"""A message as Slack's Block Kit and PagerDuty's Events API v2 take it, within their limits."""

import html
from typing import Any

from pipeline_guardian.model.notifications import Message, Service
from pipeline_guardian.render.index import plain

_SLACK_HEADER, _PAGERDUTY_SUMMARY, _PAGERDUTY_SOURCE = 150, 1024, 255
# Short enough to read on a phone, and within a Slack section's 3,000 characters even if each is escaped.
_LINE = 500
_PAGERDUTY_SEVERITIES = {"low": "info", "medium": "warning", "high": "error", "critical": "critical"}
_OPENINGS = {"new": "{severity}", "worse": "NOW {severity}", "due": "STILL OPEN", "resolved": "RESOLVED"}
# Slack reads <…> as a mention or a link, and PagerDuty passes its text on to Slack.
_WITHOUT_BRACKETS = str.maketrans("<>", "\u2039\u203a")


def payload_for(service: Service, message: Message) -> dict[str, Any]:
    return _slack(message) if service == "slack" else _pagerduty(message)


def _inert(text: str, most: int = _LINE) -> str:
    """Text from which no service makes a mention or a link."""
    text = plain(text).translate(_WITHOUT_BRACKETS).replace("://", "[:]//")
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _opening(message: Message) -> str:
    return _OPENINGS[message.news].format(severity=message.severity.upper())


def _plain_text(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": html.escape(_inert(text), quote=False), "emoji": False}


def _slack(message: Message) -> dict[str, Any]:
    title = _plain_text(f"{_opening(message)}: {message.title}")
    lines = [_plain_text(f"{label}: {text}") for label, text in message.lines.items()]
    return {
        # What a phone's notification shows.
        "text": title["text"],
        "mrkdwn": False,
        "unfurl_links": False,
        "blocks": [
            {"type": "header" if len(title["text"]) <= _SLACK_HEADER else "section", "text": title},
            *({"type": "section", "text": line} for line in lines),
            {"type": "context", "elements": [_plain_text(f"Id {message.key}")]},
        ],
    }


def _pagerduty(message: Message) -> dict[str, Any]:
    """Without the routing key, which is a secret and is added only to what is posted."""
    if message.news == "resolved":
        return {"event_action": "resolve", "dedup_key": message.key}
    payload = {
        "summary": _inert(message.title, _PAGERDUTY_SUMMARY),
        "source": _inert(message.source, _PAGERDUTY_SOURCE),
        "severity": _PAGERDUTY_SEVERITIES[message.severity],
        **({"timestamp": message.at} if message.at else {}),
        "custom_details": {label: _inert(text) for label, text in message.lines.items()},
    }
    return {"event_action": "trigger", "dedup_key": message.key, "client": "pipeline-guardian", "payload": payload}
