"""Tells a line of data that no reader took from prose, SQL and prompts."""

import re

from pipeline_guardian.evidence.datasets.declaration import ALIASES
from pipeline_guardian.evidence.formats.pastes.columns import COMMON, EVERY_KNOWN, KNOWN
from pipeline_guardian.model.patterns import regex

_STATE = (
    r"FAILED(?:_AND_AUTO_SUSPENDED)?|UPSTREAM_FAILED|SUSPENDED|suspended|PAUSED|(?:STOPPED|STALLED)_\w++"
    r"|LOAD_FAILED|Load failed|PARTIALLY_LOADED|Partially loaded"
)
_FAULT = regex(rf"\b(?:{_STATE})\b")
_SQL = regex(r"(?:=>?|\bIN ?\(|\bI?LIKE)[\s',\w]{0,200}'|\b(?:SELECT|INSERT|(?:ORDER|GROUP) BY)\s", re.IGNORECASE)
_SENTENCE = regex(r"\s(?:the|is|was|it|and|has|my|says|shows)\s", re.IGNORECASE)
# A state that stands as a cell does: alone, or between separators, quotes or wide spaces.
_AS_A_CELL = regex(rf"""(?:^|[|\t,;:=(\["'>]|  ) ?(?:{_STATE}|SUCCEEDED)(?:\s*$|[\t,;)\]"'<]| \||\||  )""")
_TIME = regex(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d")
_TIME_AS_A_CELL = regex(rf"""(?:[\t,;|~]|\| |": ?"){_TIME.pattern}""")
_CELLS = regex(r"\S\t++\S[^\t]*+\t++\S|^\s*+\|(?!\|).*\w.*\|")
_BETWEEN_PIPES = regex(r"\w ?\|(?!\|)[^|]*+(?<!\|)\|(?!\|)")
# A signature under a mail has pipes too, and none of this.
_SNOWFLAKES_OWN = regex(rf"\w_\w|\w\|\w|\b(?:{_STATE}|SUCCEEDED|started|true|false|null|NULL)\b|\d:\d\d")
# Four cells or more, with one mark between them and no space after it.
_SEPARATED = regex(r"\w([,;~^])\w(?:(?:(?!\1).){0,200}+\1(?! )){2}")
_FIELDS = regex(r'^\s*+"\w++": ?\S.*, ?"\w++":|^\s*+\+-{3}[-+]*+ *+\|')
_STATUS_FIELD = regex(
    r"""executionState['"\\]*\s*[:=]|^[-\s]*+(?:is_)?stale(?::|\s\s)[\s'"]*+(?:false\s++)*+true\b""", re.IGNORECASE
)
_WORDS = regex(r"\w+")
_TELLING = EVERY_KNOWN - COMMON
_IDENTIFIES = frozenset(
    ["name", "pipe", "file_name", "procedure_name", "qualified_name", "query_id", "table_name", "record_type"]
)
_ENVELOPE = regex(
    r'"(?:datasets|collector_receipt|sql_files|receipt_sha256|executionState|dbt_schema_version|dbt_version'
    r'|terraform_version|resource_changes|format_version)"\s*:|"nodes"\s*:\s*\[\s*\{[^}]*"kind"'
)


def shows_a_fault(line: str) -> bool:
    return bool(_FAULT.search(line) or _STATUS_FIELD.search(line))


def has_snowflakes_columns(text: str, *, at_least: int = 2) -> bool:
    words = set(_WORDS.findall(text.lower()))
    telling = sum("_" in word for word in words & _TELLING)
    return not words.isdisjoint(_IDENTIFIES) and telling + (at_least == 1 and "state" in words) >= at_least


def looks_like_evidence(head: str) -> bool:
    """It has an envelope, or some of the columns of Snowflake's results. Beside a fault, one will do."""
    return bool(_ENVELOPE.search(head)) or has_snowflakes_columns(head, at_least=1 if shows_a_fault(head) else 2)


def looks_like_data(line: str) -> bool:
    if any(sign.search(line) for sign in (_STATUS_FIELD, _TIME_AS_A_CELL, _CELLS, _FIELDS)):
        return True
    if _BETWEEN_PIPES.search(line) and _SNOWFLAKES_OWN.search(line):
        return True
    if not line.lstrip("[ ").startswith("Row(") and (sql := _SQL.search(line)):
        return bool(_SEPARATED.search(line[: sql.start()]))  # SQL in a cell comes after other cells
    shows_a_state = _AS_A_CELL.search(line) or (_TIME.search(line) and _FAULT.search(line))
    return bool(_SEPARATED.search(line) or (shows_a_state and not _SENTENCE.search(line))) or _is_a_header(line)


def _is_a_header(line: str) -> bool:
    words = _WORDS.findall(line.lower())
    columns = [word for word in words if word in KNOWN or word in ALIASES]
    return len(columns) > max(1, len(words) * 2 / 3) and any("_" in word for word in columns) and "," not in line
