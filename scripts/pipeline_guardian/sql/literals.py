"""Tells the literals that shape a statement from those that may be a customer's value."""

from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.times import DAY, HOUR, MINUTE, Seconds
from pipeline_guardian.sql.tokens import Tokens, Type

_SPELLINGS = {
    1.0: "SECOND S SEC SECONDS SECS",
    MINUTE: "MINUTE M MI MIN MINUTES MINS",
    HOUR: "HOUR H HH HR HOURS HRS",
    DAY: "DAY D DD DAYS DAYOFMONTH",
    7 * DAY: "WEEK W WK WEEKS",
    30 * DAY: "MONTH MM MON MONS MONTHS",
    91 * DAY: "QUARTER Q QTR QTRS QUARTERS",
    365 * DAY: "YEAR Y YY YYYY YR YEARS YRS",
}
TIME_UNITS: dict[str, Seconds] = {word: length for length, words in _SPELLINGS.items() for word in words.split()}
_ADDS_TIME = ("DATEADD", "TIMESTAMPADD", "TIMEADD")
_COUNTS_TIME = ("DATEDIFF", "TIMESTAMPDIFF", "TIMEDIFF")
SIZED_TYPES = ("NUMBER", "NUMERIC", "DECIMAL", "DEC", "VARCHAR", "CHAR", "STRING", "TEXT", "BINARY")
CLOCKS = ("CURRENT_TIMESTAMP", "CURRENT_DATE", "LOCALTIMESTAMP", "SYSTIMESTAMP", "GETDATE", "SYSDATE")

_TAKES_A_UNIT = (*_ADDS_TIME, *_COUNTS_TIME, "DATE_TRUNC", "DATE_PART", "TRUNC", "TIME_SLICE", "LAST_DAY")
_LOAD_OPTION = regex(r"(?i)TYPE|ON_ERROR|COMPRESSION|ENCODING|MATCH_BY_COLUMN_NAME|SKIP_HEADER|\w+_DELIMITER")
_BLANKED = regex(r"(?<![\w$])x[x0-9a-f]*+(?![\w$])")
_INTERVAL_PART = regex(r"(?i)\s*(-?\d{1,6})\s*([a-z]+)\s*")
_STRUCTURAL_TEXT = regex(
    r"(?i)(?:YYYY|YY|MM|MON|DD|HH24|HH12|HH|MI|SS|FF\d?|TZH|TZM|AM|\"T\"|[-/:. ])+|AUTO|UTC"
    r"|\$?9+(?:[,.]9+)+"
    r"|(?:America|Europe|Asia|Africa|Australia|Pacific)/[A-Z_]+"
    r"|(?:CURRENT|LAST_SUCCESSFUL)_TASK_GRAPH_ORIGINAL_SCHEDULED_TIMESTAMP|19[07]0-01-01(?: 00:00:00)?"
)


def is_blanked(text: str) -> bool:
    """It holds a word that a receipt has blanked."""
    return bool(_BLANKED.search(text))


def interval_length(text: str) -> Seconds | None:
    """Of INTERVAL '1 hour, 30 minutes'."""
    parts = [_INTERVAL_PART.fullmatch(part) for part in text.split(",")]
    lengths = [int(part[1]) * TIME_UNITS[part[2].upper()] for part in parts if part and part[2].upper() in TIME_UNITS]
    return sum(lengths) if len(lengths) == len(parts) else None


def shapes_the_statement(tokens: Tokens, index: int) -> bool:
    """A unit or an amount of time, a format, a position, a size or a load option. Never a value from a table."""
    token = tokens[index]
    if tokens.word(index - 1) == "=" and _LOAD_OPTION.fullmatch(tokens.word(index - 2)):
        return len(token.text) <= 20
    return _is_structural_text(tokens, index) if token.type is Type.STRING else _is_structural_number(tokens, index)


def _is_structural_text(tokens: Tokens, index: int) -> bool:
    text, before = tokens[index].text, tokens.word(index - 1)
    if before == "INTERVAL":
        return interval_length(text) is not None or (text.isdecimal() and len(text) < 5)
    if text.upper() in ("INSERT", "DELETE"):  # a stream's mark is often tested under another name
        return True
    if text.upper() in ("TRUE", "FALSE"):
        return any("METADATA$" in tokens[index - back].text.upper() for back in range(2, 6))
    is_a_unit = before == "(" and tokens.word(index - 2) in _TAKES_A_UNIT and text.upper() in TIME_UNITS
    return is_a_unit or (len(text) < 60 and bool(_STRUCTURAL_TEXT.fullmatch(text)))


def _is_structural_number(tokens: Tokens, index: int) -> bool:
    if not tokens[index].text.isdecimal():
        return False
    start = index - 1 if tokens.word(index - 1) == "-" else index
    if tokens.word(start - 4) in _ADDS_TIME and tokens.word(start - 1) == ",":
        return True
    called = tokens.before(start - 1) if tokens.word(start - 1) == ")" else start - 1
    is_compared = tokens.word(index - 1) in ("<", "=", ">")
    counted = tokens.before(index - (3 if tokens.word(index - 2) in ("<", ">") else 2))
    if (start < index and tokens.word(called) in CLOCKS) or (is_compared and tokens.word(counted) in _COUNTS_TIME):
        return True
    if is_compared and tokens[index].text == "1" and tokens.word(counted) == "OVER":  # the first row of each key
        return True
    # The positions of a GROUP BY, or a precision and a scale.
    while tokens.word(start - 1) == "," and tokens[start - 2].text.isdecimal() and index - start < 100:
        start -= 2
    return tokens.word(start - 1) == "BY" or (tokens.word(start - 1) == "(" and tokens.word(start - 2) in SIZED_TYPES)
