"""Tells whether a refused file shows a fault in the loader's settings. It needs the value, so it precedes redaction."""

import re

from pipeline_guardian.evidence.privacy.labels import LONGEST_READ
from pipeline_guardian.evidence.rows import Row
from pipeline_guardian.model.failures import LoadFault
from pipeline_guardian.model.patterns import regex

_VALUE = (
    r"(?:value|Date|Time|Timestamp|String|Boolean|Binary|parse|by string) ['\"](.*)['\"]"
    r"(?: (?:is|to|as|would)\b|\s*$|\s+File)"
)
_COLUMN = r'\["([^"]+)"(?::(\d+))?\]'
_ONE_COLUMN = r"columns in file \(1\) does not match|end of record reached while expected to parse column .*\":2\]"
_EXTENSION = regex(
    r"\.(csv|tsv|psv|json|ndjson|jsonl|parquet|avro|orc|xml|xlsx?|zip|pdf)(?:\.\w{2,7})?$", re.IGNORECASE
)
# What an error shows that the loader expects, and the endings of such files.
_PARSERS = (
    (
        r"(?:field|record) delimiter|number of columns in file|end of record reached|enclosing character|UTF8 detected",
        ("csv", "tsv", "psv"),
    ),
    (r"error parsing JSON", ("json", "ndjson", "jsonl")),
    (r"parquet", ("parquet",)),
    (r"avro", ("avro",)),
)
_REFUSED_BY = r"\b(?:(?P<not_a_time>Numeric|Boolean) value|Date|Time|Timestamp) '.*' is not recognized"
_KINDS_OF_VALUE = {
    LoadFault.MISPLACED_EMAIL: r"[\w.+-]++@[\w-]++(?:\.[\w-]++)++",
    LoadFault.MISPLACED_URL: r"https?://\S++",
    LoadFault.MISPLACED_UUID: r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    LoadFault.MISPLACED_DATE: r"\d{4}-\d\d-\d\d(?:[ T]\d\d:[\d:.+ Z-]++)?",
}
# A first column that holds this many of one delimiter holds the whole line.
_DELIMITERS, _IN_A_WHOLE_LINE = ";|\t,", 2
# One or two bad rows may be all that a small file has.
_FEWEST_ROWS = 3


def load_fault(row: Row) -> LoadFault | None:
    """A receipt holds what the collector concluded."""
    if row.value("load_fault"):
        return next((fault for fault in LoadFault if fault == row.text("load_fault")), None)
    message = (row.text("first_error_message") or "")[:LONGEST_READ]
    value = found[1] if (found := re.search(_VALUE, message, re.IGNORECASE | re.DOTALL)) else ""
    column = re.search(_COLUMN, f"{row.text('first_error_column_name') or ''} {message}")
    in_the_line = re.search(r"', line (\d{1,9}),", message)
    line = row.count("first_error_line_number") or (int(in_the_line[1]) if in_the_line else None)
    if _is_of_another_kind(row.text("file_name") or "", message, value):
        return LoadFault.OTHER_KIND_OF_FILE
    if line in (None, 1, 2) and (re.search(_ONE_COLUMN, message, re.IGNORECASE) or _is_a_whole_line(value, column)):
        return LoadFault.WRONG_DELIMITER
    if column and line in (None, 1) and value and _letters(value) == _letters(column[1]):
        return LoadFault.HEADER_READ_AS_DATA
    parsed, errors = row.count("row_parsed") or 0, row.count("error_count") or 0
    if 0 < errors * _FEWEST_ROWS <= parsed and line != 1:
        return LoadFault.A_FEW_BAD_ROWS
    is_every_row = errors >= parsed >= _FEWEST_ROWS and not row.count("row_count")
    return _misplaced(value, message) or (LoadFault.EVERY_ROW_REJECTED if is_every_row else None)


def _misplaced(value: str, message: str) -> LoadFault | None:
    """Only the kind of value is kept. A date that a date column refuses has the wrong format, and the right place."""
    refused_by = re.search(_REFUSED_BY, message, re.IGNORECASE)
    if refused_by is None:
        return None
    fitting = (kind for kind, form in _KINDS_OF_VALUE.items() if re.fullmatch(form, value.strip(), re.IGNORECASE))
    kind = next(fitting, None)
    return None if kind is LoadFault.MISPLACED_DATE and not refused_by["not_a_time"] else kind


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).upper()


def _is_of_another_kind(file: str, message: str, value: str) -> bool:
    if (extension := _EXTENSION.search(file)) is None:
        return False
    said = message.replace(file, "").replace(value, "")
    expected = next((endings for pattern, endings in _PARSERS if re.search(pattern, said, re.IGNORECASE)), None)
    if expected is None:  # only a CSV load cuts a JSON document at its first comma
        return value.startswith(('{"', "[{")) and not value.endswith(("}", "]")) and "json" in extension[1].lower()
    return extension[1].lower() not in expected


def _is_a_whole_line(value: str, column: re.Match[str] | None) -> bool:
    is_first = column is None or column[2] in (None, "1")
    without_amounts = re.sub(r"(?<=\d),(?=\d{3}\b)", "", value)
    return is_first and max(map(without_amounts.count, _DELIMITERS)) >= _IN_A_WHOLE_LINE
