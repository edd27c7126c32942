"""Notices a credential in the evidence, so that its owner can be told to rotate it.

Redaction masks whatever might be a secret. This asks for much more, since a false alarm costs somebody a rotation.
"""

import re
from collections.abc import Iterable

from pipeline_guardian.evidence.intake import Intake
from pipeline_guardian.evidence.privacy.labels import SECRET_WORD, holds_a_credential
from pipeline_guardian.model.patterns import regex

_COLUMNS = (
    *("query_text", "definition", "procedure_definition", "text", "condition", "action", "comment", "url"),
    *("error_message", "first_error_message", "state_message", "return_value", "stage_location"),
)
_OPTIONS = (
    *("password", "passphrase", "aws_secret_key", "aws_token", "azure_sas_token", "master_key"),
    *("secret_string", "client_secret"),
)
# Snowflake's own mask and a placeholder are no secrets.
_SET_TO_A_LITERAL = (
    rf"\b(?:{'|'.join(_OPTIONS)})" + r"\s{0,9}=>?\s{0,9}'(?![^']{0,99}(?:redacted|[<{☺]|\*\*\*|xxx))[^'\s]{6,200}'"
)
_WORDS = ("key", "secret", "token", "pass", "pwd", "bearer", "salt", "pepper", "sig=", "ghp_", "xox", "_live_")
_LONG_RUN = regex(r"[A-Za-z0-9+/]{16,}")
# What stands just before a secret. A bare "key" may be a row's or a file's, so it needs more.
_ANNOUNCES = regex(
    r"(?:(?:(?:api|access|private|secret|account)[ _-]?key|secret|token|password|pwd|bearer|[?&]sig)"
    r"[\s'\"=:>-]{1,9}[\w.-]{0,20}|\b(?:key|secret|token|salt|pepper|ghp|sk_live)_|\bxox[abprs]-[\d-]*"
    r"|private key-----\s*)$"
)
_ANNOUNCED_WITHIN = 60
# Words make up most of a name, and less than this share of random text.
_WORD, _MOSTLY_WORDS = regex(r"[A-Z]?[a-z]{3,}"), 0.7


def _is_random(run: str) -> bool:
    has_both_cases = run.lower() != run != run.upper()
    return has_both_cases and sum(map(len, _WORD.findall(run))) < _MOSTLY_WORDS * len(run)


def _has_a_word(folded: str) -> bool:
    return any(word in folded for word in _WORDS)


def _holds_a_secret(text: str) -> bool:
    folded = text.lower()
    if not _has_a_word(folded):
        return False
    if any(option in folded for option in _OPTIONS) and re.search(_SET_TO_A_LITERAL, folded):
        return True
    return any(
        _ANNOUNCES.search(text[max(run.start() - _ANNOUNCED_WITHIN, 0) : run.start()].lower()) and _is_random(run[0])
        for run in _LONG_RUN.finditer(text)
    )


def may_be_a_credential(literal: str, follows: str) -> bool:
    """For a literal of SQL that is otherwise printed. A false alarm here costs only the filling in of a variable."""
    is_announced = re.search(rf"{SECRET_WORD}|salt|pepper", follows, re.IGNORECASE)
    looks_random = any(_is_random(run) or re.fullmatch("[0-9a-f]{32,}", run) for run in _LONG_RUN.findall(literal))
    return bool(is_announced) or looks_random or holds_a_credential(literal)


def _any_holds_a_secret(cells: Iterable[object]) -> bool:
    texts = [each for each in cells if isinstance(each, str)]
    return _has_a_word(" ".join(texts).lower()) and any(map(_holds_a_secret, texts))


def datasets_with_secrets(intake: Intake) -> tuple[str, ...]:
    found = {
        part.dataset
        for part in intake.parts
        for batch in part.batches
        if any(_any_holds_a_secret(batch.distinct(column)) for column in _COLUMNS if batch.has(column))
    }
    return tuple(sorted(found))
