"""Decides whether a task's RETURN_VALUE reports an error. Any other return value is never kept."""

import json
import re
from collections.abc import Container

from pipeline_guardian.evidence.privacy.errors import is_snowflakes_own, read_failure
from pipeline_guardian.evidence.privacy.labels import LONGEST_READ
from pipeline_guardian.model.failures import Failure
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.records import replace

_BAD = r"(?:errors?|err|failed|failures?|exceptions?|fatal)"
_HARMLESS = regex(
    rf"\b(?:no|none|nothing|never|0|zero|without|not)\s(?:\w+\s){{0,2}}{_BAD}\b"
    rf"|\b{_BAD}(?:[ _]?(?:count|rows|records|files|code|message))?"
    r"\s*[:=]?\s*(?:0+(?![\w.])|none\b|null\b|false\b)",
    re.IGNORECASE,
)
_ANNOUNCES = regex(
    r"^\W*(?:error|err|failed|failure|exception|fatal)\b(?![_.-]\w)"
    r"(?=\s*(?:[^\w\s]|$|\d|(?:to|in|at|on|with|while|when|during|code|occurred|raised|caught|\w+ing)\b))"
    r"|\b(?:error|exception|failed|failure)\s*(?::(?!\s*\d{1,3}\b)|occurred\b)"
    r"|(?<!\d )(?<!rows )(?<!files )(?<!records )\bfailed(?: with\b| to\b| due\b| because\b| at\b|\W*$)",
    re.IGNORECASE,
)
# A procedure's own prose can use an error's words. Snowflake's messages also have one of these shapes.
_LOOKS_LIKE_SNOWFLAKE = regex(
    r"SQL [a-z ]{1,30} error|\d{6} \(\w{5}\)|Uncaught exception|Traceback|[Ee]xecution error|'|\[redacted\]"
    r"|^(?:Duplicate row|NULL result|Division by zero|Statement reached|No active warehouse|Insufficient privileges)"
)
# Whatever is read as a failure here holds one of these, as a pattern for ILIKE. Rollups send such runs whole.
SIGNS_OF_FAILURE = (
    *("err", "fail", "exception", "fatal", "false", "traceback", "'", "(_____)", "redacted", "duplicate row"),
    *("null result", "division by", "statement reached", "no active", "insufficient"),
)
_LABELLED = regex(r"\W*(?:error|failed|failure|fatal|exception)\s*(?:[.!]?$|:(?!\s*\d{1,3}\b))", re.IGNORECASE)
_CARRIED_ON = regex(r"\b(?:skip(?:ped|ping)|created|creating|ignored|ignoring|continuing|statement succeeded)\b")
_STATUS_KEYS = ("status", "result", "state", "outcome")
_MESSAGE_KEYS = ("sqlerrm", "error_message", "errormessage", "error", "exception", "errors")


def returned_failure(value: str, object_names: Container[str] = ()) -> Failure | None:
    try:
        parsed = json.loads(value[:LONGEST_READ])
    except (ValueError, RecursionError):
        parsed = value
    if isinstance(parsed, dict):
        return _from_object({key.lower().replace(" ", "_"): cell for key, cell in parsed.items()}, object_names)
    return _from_text(parsed, object_names) if isinstance(parsed, str) else None


def _from_text(text: str, object_names: Container[str] = ()) -> Failure | None:
    text = text[:LONGEST_READ]
    failure = read_failure(None, text, object_names)
    announced = _ANNOUNCES.search(_HARMLESS.sub("", text))
    quoted = is_snowflakes_own(text) and _LOOKS_LIKE_SNOWFLAKE.search(text) and not _CARRIED_ON.search(text)
    if quoted or (announced and _LABELLED.match(text)):
        return failure
    return replace(failure, from_prose=True) if announced else None


def _from_object(fields: dict[str, object], object_names: Container[str]) -> Failure | None:
    def texts(*keys: str) -> list[str]:
        values = [fields.get(key) for key in keys]
        values = [value.get("message") if isinstance(value, dict) else value for value in values]
        values = [value[0] if isinstance(value, list) and value else value for value in values]
        return [value for value in values if isinstance(value, str) and value.lower() not in ("", "0", "none", "null")]

    flagged = fields.get("success") is False or fields.get("ok") is False or fields.get("error") is True
    in_status = list(filter(None, map(_from_text, texts(*_STATUS_KEYS))))
    certain = flagged or bool(texts(*_MESSAGE_KEYS)) or any(not failure.from_prose for failure in in_status)
    if not certain and not in_status:
        return None
    message = next(iter(texts(*_MESSAGE_KEYS, "message", "msg", *_STATUS_KEYS)), None)
    return replace(read_failure(None, message, object_names), from_prose=not certain)
