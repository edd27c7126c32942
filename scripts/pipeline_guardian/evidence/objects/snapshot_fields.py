"""Reads what a person asserts about a snapshot's node, in fields or in their own words."""

import re

from pipeline_guardian.evidence.intake import Intake
from pipeline_guardian.evidence.privacy.labels import LONGEST_READ
from pipeline_guardian.evidence.rows import Row
from pipeline_guardian.model.failures import Cause, Failure, Sign
from pipeline_guardian.model.objects import Object, Pipe, Replay
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import MINUTE, Seconds, parse_duration

_ERROR_FIELDS = ("last_error", "error", "error_message", "state_message", "stale_reason")
_KEY_FIELDS = ("delivery_key", "business_key", "dedupe_key", "event_id", "file_identity")
_FAILED = ("FAILED", "FAILURE", "ERROR", "FAILED_AND_AUTO_SUSPENDED", "UPSTREAM_FAILED", "LOAD_FAILED")
# Under one of these, any error text is about the past.
_WORKING = ("SUCCEEDED", "SUCCESS", "OK", "HEALTHY")
_PROVEN = ("PROVEN", "TRUE", "VERIFIED", "PASSED", "OK")

_EVENT = r"(?:notification|event|message)s?"
_DRIFT = (
    r"(?:schema|type|column count) (?:mismatch|drift|change)|incompatible (?:data )?type|missing column"
    r"|column (?:\S+ )?(?:is |was )?(?:missing|not found|dropped|renamed|removed|gone|no longer)"
    r"|(?:dropped|renamed|unknown) column"
    r"|(?:base|source) table (?:\S+ )?(?:was )?dropped|dropped (?:base|source) table"
)
_NOT_FORWARDED = (
    rf"not (?:being )?forwarded|no {_EVENT} (?:\w+ ){{0,2}}forwarded|none (?:\w+ )?forwarded|(?:path|prefix) mismatch"
)
_NOT_RECEIVED = (
    rf"no (?:\w+ )?{_EVENT} (?:\w+ ){{0,2}}(?:received|arriv)"
    rf"|{_EVENT} (?:\w+ ){{0,2}}(?:not|never) (?:\w+ )?(?:received|arriv)"
    rf"|none (?:\w+ )?received|(?:not receiving|missing|received no) (?:\w+ )?{_EVENT}|notification gap"
    rf"|(?:not|n't|never|stopped|no longer) (?:been )?(?:receiv|get|got)\w* (?:\w+ ){{0,3}}{_EVENT}"
    rf"|{_EVENT} (?:\w+ ){{0,2}}(?:missing|stopped)"
)
_UNTRACKED = (
    r"change[ _]tracking (?:\w+ ){0,4}(?:isn't enabled|is not on|off\b|disabled|missing|= ?false)"
    r"|(?:disabled|turned off|lost) change[ _]tracking"
)
_SUSPENDED_ITSELF = r"auto\w*[ -]?suspended|suspended (?:after|due to) (?:\w+ ){0,2}(?:fail|error)"
_LOAD_ERROR = r"(?:load|copy|file format) (?:\w+ )?(?:error|fail)|failed to (?:load|copy|parse)"
_NEGATED = r"\b(?:no|not|never|without|zero)\s+(?:(?:an?|any|sign of|evidence of)\s+)?$"
_DISMISSED = r"\w*\s*(?:count\s*)?[:=]?\s*(?:0\b|false\b|none\b|ruled out)"


def _says(pattern: str, text: str) -> bool:
    return any(
        not re.search(_NEGATED, text[max(0, found.start() - 30) : found.start()], re.I)
        and not re.match(_DISMISSED, text[found.end() :], re.I)
        for found in (re.finditer(pattern, text, re.I) if text.strip() else ())
    )


def status_of(node: Row) -> str | None:
    column = node.first_filled("status", "state", "scheduling_state", "executionstate")
    if isinstance(node.parsed(column), dict):
        return node.nested(column).word("state") or node.nested(column).word("executionstate")
    return node.word(column)


def minutes(node: Row, *columns: str) -> Seconds | None:
    """A number of minutes, or a duration as Snowflake prints it."""
    column = node.first_filled(*columns)
    duration = parse_duration(node.text(column) or "")
    if duration is None and (number := node.number(column)) is not None:
        return number * MINUTE
    return duration


def has_failed(node: Row) -> bool:
    return status_of(node) in _FAILED


def _error_text(node: Row) -> str:
    return "\n".join(filter(None, map(node.text, _ERROR_FIELDS)))[:LONGEST_READ]


def with_common_fields(base: Object, node: Row, intake: Intake) -> Object:
    """The object, with what a node of any kind may say where Snowflake's rows would give times and counts."""
    failure = _failure(node, intake)
    duplicates = count_of(node, "duplicate_rows", "duplicate_count")
    return replace(
        base,
        summarized=True,
        error=None if status_of(node) in _WORKING else failure,
        has_duplicates=bool(duplicates) or (node.number("duplicate_rate") or 0) > 0,
        replay=_replay(node),
    )


def with_load_faults(pipe: Pipe, node: Row, intake: Intake) -> Pipe:
    text, failure, failed = _error_text(node), _failure(node, intake), has_failed(node)
    gap = _notification_gap(node, text)
    about_a_file = failure is not None and failure.cause in (Cause.DATA_FORMAT, Cause.FILE_MISSING, Cause.SCHEMA_CHANGE)
    load_failed = bool(node.flag("load_failed")) or (failed and not gap) or _says(_LOAD_ERROR, text) or about_a_file
    return replace(
        pipe,
        error=failure if gap or load_failed else pipe.error,
        notification_gap=gap,
        load_failed=load_failed,
        duplicate_notifications=count_of(node, "duplicate_notifications", "notification_duplicates"),
    )


def _replay(node: Row) -> Replay:
    holders = [node, node.nested("idempotency")] if isinstance(node.parsed("idempotency"), dict) else [node]
    return Replay(
        *_proofs(node),
        requested=bool(node.flag("replay_requested")),
        bounded=_bounded(node),
        risky=bool(node.flag("replay_risk")),
        # The key's value is left out: an event id or a file may be a customer's.
        has_key=any(holder.value(column) for holder in holders for column in _KEY_FIELDS),
    )


def count_of(node: Row, *columns: str) -> int:
    counts = (int(value) if isinstance(value := node.value(column), bool) else node.count(column) for column in columns)
    return max(0, *(count or 0 for count in counts))


def _failure(node: Row, intake: Intake) -> Failure | None:
    text, status = _error_text(node), status_of(node)
    if not text and status not in _FAILED:
        return None
    failure = intake.failure(node.text(node.first_filled("error_code", "state_code")), text)
    if status == "UPSTREAM_FAILED":
        return replace(failure, cause=Cause.UPSTREAM)
    if failure.cause in (Cause.SCHEMA_CHANGE, Cause.SOURCE_REPLACED):
        return replace(failure, sign=Sign.DRIFT_STATED)
    if failure.cause in (Cause.UNKNOWN, Cause.SQL_ERROR) and _says(_DRIFT, text):
        return replace(failure, cause=Cause.SCHEMA_CHANGE, sign=Sign.DRIFT_STATED)
    if failure.cause is Cause.UNKNOWN and _says(_UNTRACKED, text):
        return replace(failure, cause=Cause.CHANGE_TRACKING)
    if failure.cause is Cause.UNKNOWN and status == "SUSPENDED" and _says(_SUSPENDED_ITSELF, text):
        return replace(failure, cause=Cause.AUTO_SUSPENDED)
    return failure


def _notification_gap(node: Row, text: str) -> Cause | None:
    if _says(_NOT_RECEIVED, text):
        return Cause.NOT_RECEIVED
    if _says(_NOT_FORWARDED, text):
        return Cause.PATH_MISMATCH
    return Cause.UNKNOWN if node.flag("notification_gap") else None


def _proofs(node: Row) -> tuple[bool | None, bool | None]:
    """Whether idempotency and deduplication are proven, unproven, or not mentioned."""
    detail = node.nested("idempotency") if isinstance(node.parsed("idempotency"), dict) else None
    status = (detail.word("status") if detail else node.word("idempotency")) or node.word("idempotency_status")
    checks = [node.flag("dedup_checked"), detail.flag("dedup_checked") if detail else None]
    if dedup := node.word("deduplication_status"):
        checks.append(dedup not in ("FAILED", "UNKNOWN", "FALSE", "UNVERIFIED", "UNPROVEN"))
    stated = [check for check in checks if check is not None]
    return (status in _PROVEN if status else None), (all(stated) if stated else None)


def _bounded(node: Row) -> bool | None:
    window = node.parsed("replay_window")
    if not window:
        return node.flag("replay_bounded") if node.flag("replay_requested") else None
    if isinstance(window, dict):
        fields = node.nested("replay_window")
        ends = (("start", "from", "start_time", "since"), ("end", "to", "end_time", "until"))
        if (stated := fields.flag("bounded")) is not None:
            return stated
        return all(fields.value(fields.first_filled(*end)) is not None for end in ends)
    if isinstance(window, list):
        return len(window) == 2 and all(window)
    return bool(node.flag("replay_bounded") or re.fullmatch(r"\d.{3,60}(?:/|\.\.| to )\s*\d.{3,60}", str(window)))
