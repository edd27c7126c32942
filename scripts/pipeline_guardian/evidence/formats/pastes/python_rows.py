"""Reads rows as Python prints them: lists of dicts, tuples or Snowpark Rows. Nothing is run."""

import ast
import re
import warnings
from datetime import datetime, timedelta, timezone

from pipeline_guardian.evidence.formats.pastes.lines import FENCE, Lines
from pipeline_guardian.model.evidence import EvidenceError
from pipeline_guardian.model.patterns import regex

_OPENS = regex(
    r"\s*+(?=(?:\[\s*+)?(?:\{'|\(['\d]|\(datetime|Row\(|\[')|\[$)"
    r"|[^\t|,'\"]{1,200}? (?=\[(?:\{'|\('|Row\())"  # after a prompt, or a log line's opening words
)
_STRING = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_BRACKET = regex(rf"{_STRING}|([\[({{])|([\])}}])")
# pytz prints a zone in a form that is not Python.
_PYTZ_ZONE = regex(
    rf"{_STRING}|(?P<zone><(?:UTC|StaticTzInfo '(?:UTC|GMT|Etc/UTC)'"
    r"|DstTzInfo '[^']++' [^<>]*?(?P<sign>-1 day, |\+)(?P<hours>\d++):(?P<minutes>\d\d):00 \w++)>)"
)
# In lines. pprint gives each cell a line, and the widest result that is read has about thirty.
_LONGEST_TUPLE = 50
_NAMES = {"nan": None, "NaT": None, "UTC": 0, "utc": 0}


def python_at(lines: Lines, start: int) -> tuple[object, int] | None:
    """The value that opens on this line, and the line after it."""
    opening = _OPENS.match(lines[start])
    if not opening or (lines[start].strip() == "[" and not re.match(r"\s*(?:\{'|\(|Row\()", lines.at(start + 1))):
        return None
    depth, end = 0, start
    # Any other bracket that never closes ends the reading with an error, so it is searched for only once.
    is_a_tuple = lines[start].startswith("(", opening.end())
    limit = min(start + _LONGEST_TUPLE, len(lines)) if is_a_tuple else len(lines)
    while end < limit and lines[end] != FENCE and (depth > 0 or end == start):
        depth += sum(bool(found[1]) - bool(found[2]) for found in _BRACKET.finditer(lines[end]))
        end += 1
    if depth > 0 and is_a_tuple:
        return None
    source = "\n".join(lines[start:end])[opening.end() :].rstrip(", ")
    try:
        with warnings.catch_warnings(action="ignore"):
            return _value(ast.parse(_PYTZ_ZONE.sub(_offset_in_minutes, source), mode="eval").body), end
    except (SyntaxError, ValueError, TypeError, IndexError, OverflowError, MemoryError):
        if end > start + 1 and source.startswith(("[", "{", "Row(")):
            problem = "these Python rows are cut off, or hold more than plain values. Print them with json.dumps."
            raise EvidenceError(f"{lines.place(start)}: {problem}") from None
        return None


def _offset_in_minutes(found: re.Match[str]) -> str:
    if not found["zone"]:
        return found[0]
    minutes = int(found["hours"] or 0) * 60 + int(found["minutes"] or 0)
    return str(minutes - 24 * 60 if found["sign"] == "-1 day, " else minutes)


def _value(node: ast.expr) -> object:
    match node:
        case ast.List(items) | ast.Tuple(items):
            return list(map(_value, items))
        case ast.Dict(keys, values):
            return {str(_value(key)): _value(value) for key, value in zip(keys, values, strict=True) if key}
        case ast.Name(name) | ast.Attribute(attr=name) if name in _NAMES:
            return _NAMES[name]
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name), arguments, keywords):
            positional = list(map(_value, arguments))
            return _called(name, positional, {keyword.arg: _value(keyword.value) for keyword in keywords})
        case ast.Constant(str() | int() | float() | None as constant):
            return constant
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
    raise ValueError("not a plain value")


def _called(name: str, arguments: list[object], keywords: dict[str | None, object]) -> object:
    """A zone becomes its name, or its offset in minutes."""
    numbers = [argument for argument in arguments if isinstance(argument, int)]
    match name:
        case "Row":
            return keywords or arguments
        case "datetime" | "date":
            moment, zone = datetime(*numbers[:7]), keywords.get("tzinfo")  # type: ignore[arg-type]
            if isinstance(zone, int):
                return moment.replace(tzinfo=timezone(timedelta(minutes=zone))).isoformat()
            return f"{moment.isoformat(' ')} {zone or ''}".strip()
        case "timedelta":
            days, seconds = (int(str(keywords.get(unit, 0))) for unit in ("days", "seconds"))
            return days * 24 * 60 + seconds // 60
        case "Decimal" | "Timestamp" | "ZoneInfo" | "FixedOffset" | "timezone":
            return [*arguments, *keywords.values()][0]
    raise ValueError("not a plain value")
