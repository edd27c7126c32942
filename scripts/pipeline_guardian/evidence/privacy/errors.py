"""Classifies and redacts one error, and reads the place in the code at which it was raised."""

import re
from collections.abc import Container, Iterable

from pipeline_guardian.evidence.privacy.error_forms import FORMS, GENERAL_WORDING, PROCEDURE_WRAPPERS, WRAPPERS, Form
from pipeline_guardian.evidence.privacy.known_phrases import AFTER_A_NOUN, NOUN
from pipeline_guardian.evidence.privacy.labels import LONGEST_QUOTE, LONGEST_READ, safe_label, shortened
from pipeline_guardian.evidence.privacy.plain_text import plain_text
from pipeline_guardian.evidence.privacy.value_slots import without_known_values
from pipeline_guardian.model.failures import Cause, Failure, Frame, Sign
from pipeline_guardian.model.patterns import regex

_CODE_IN_MESSAGE = regex(r"\b(\d{6})(?: \([0-9A-Z]{5}\))?:")
_EXCEPTION = regex(r"\w(?:Error|Exception): ")
_QUOTED_NAME = regex(rf"""({NOUN}){AFTER_A_NOUN}(?:'([@%:]{{0,2}}(?:"[^"\n]++"|[\w$.-])++)'|"([\w$.-]++)")""")
_UNQUOTED_COLUMN = regex(r'(?:failed on column |column "[^"\n]{1,255}"\[)([A-Z_"][\w$"]*)')
_UNQUOTED_NAME = regex(r"\b(?:to|for|[Bb]ase) (?:table|TABLE) ([A-Z_\"][\w$.\"]*[\w$\"])")
# The line of source under each frame of a traceback can hold anything, and says less than the line number does.
_SOURCE_LINE = regex(r'^( *+)(File "[^\n]*, line \d++[^\n]*+)(?:\n\1 ++\S[^\n]*+)++', re.MULTILINE)
# With this code, a cancellation may come from an auto-suspend or a shortage of resources as well as from a person.
_CANCELLED_BY_SNOWFLAKE, _CANCELLED = 603, regex("SQL execution cancell?ed")
_CANCELLED_FORM = Form(Cause.WAREHOUSE, (), "", Sign.CANCELLED)
_CONSTRUCT = regex(r"'\[?([A-Z][A-Z0-9_]{1,40})\]?'")
_ESCAPED_LINE_BREAK = regex(r"(?<!['\"])(?:\\r)?\\n|\\n(?!['\"])")
_SCRIPTING = r"Uncaught exception of type '\w+' on line (\d{1,9}) at position (\d{1,9})"
_JAVASCRIPT = r"At (?:Snowflake|Statement)\.\w+, line (\d{1,9}) position"
# Snowflake saves a Python procedure's own code under this name.
_PYTHON = r'File "[^"\n]{0,300}?_udf_code\.py", line (\d{1,9})'


def _read_code(code: str | None) -> str | None:
    """Snowflake prints one code as 2003, '002003' or, through a spreadsheet, 2003.0."""
    digits = re.fullmatch(r"0*(\d{1,9})(?:\.0+)?", code or "")
    return digits[1].zfill(6) if digits else code and safe_label(code)


def read_failure(code: str | None, message: str | None, object_names: Container[str] = ()) -> Failure:
    code = _read_code(code)
    form, text = _read(code, message or "", object_names)
    trace = _trace_in(text)
    if form is None or form.cause is Cause.UNKNOWN:
        return Failure(Cause.UNKNOWN, code, shortened(text, _point(text)), trace=trace)
    quoted = _QUOTED_NAME.findall(text)
    names = tuple(dict.fromkeys((noun.lower(), single or double) for noun, single, double in quoted))
    names += tuple(("table", name) for name in _UNQUOTED_NAME.findall(text))
    names += tuple(("target column", name) for name in _UNQUOTED_COLUMN.findall(text))
    return Failure(form.cause, code, shortened(text, _point(text)), form.sign, names, trace)


def redacted_error(message: str, object_names: Container[str] = ()) -> str:
    """The message without its secrets and values, at full length, so that it reads the same later."""
    return _read(None, message, object_names)[1]


def redacted_reason(reason: str) -> str:
    """A refresh_mode_reason quotes the construct at fault, in capitals, and that is its whole point."""
    pieces = _CONSTRUCT.split(reason[:LONGEST_READ])
    constructs = pieces[1::2]
    text = "".join(f"'{piece}'" if piece in constructs else piece for piece in pieces)
    return shortened(redacted_error(text, constructs))


def is_snowflakes_own(message: str) -> bool:
    """Whether it holds one of Snowflake's messages, and not only words that an error might use."""
    form, _ = _read(None, message, ())
    return form is not None and form.cause is not Cause.UNKNOWN and form not in GENERAL_WORDING


def _read(code: str | None, message: str, object_names: Container[str]) -> tuple[Form | None, str]:
    """The cause is read from the redacted text, so that no value can choose it, and a receipt gives the same."""
    if not message and not code:  # spares compiling every pattern
        return None, ""
    message = _SOURCE_LINE.sub(r"\1\2", _ESCAPED_LINE_BREAK.sub("\n", _head_and_tail(message)).replace("\r\n", "\n"))
    redacted = plain_text(without_known_values(message), object_names)
    return _form_of(code, redacted), redacted


def _point(text: str) -> int | None:
    """Where a long message says what went wrong: at the innermost known error, else at the last exception."""
    if len(text) <= LONGEST_QUOTE:
        return None
    starts = [found.start() for form in FORMS for found in re.finditer(form.pattern, text, re.I)]
    return max(starts or [found.end() for found in _EXCEPTION.finditer(text)], default=None)


def _head_and_tail(message: str) -> str:
    """A long traceback's point is in its last lines. Any other message may be cut inside a value, so its end goes."""
    if len(message) <= LONGEST_READ:
        return message
    half = LONGEST_READ // 2
    last_frame = message.rfind('\n  File "', half)
    return message[:half] + message[last_frame : last_frame + half] if last_frame > 0 else message[:LONGEST_READ]


def _form_of(code: str | None, text: str) -> Form | None:
    """The most exact reading wins: a known message, a known code, whose code raised it, and then general wording."""
    codes = [int(cited) for cited in (*reversed(_CODE_IN_MESSAGE.findall(text)), code) if cited and _is_code(cited)]
    if _CANCELLED_BY_SNOWFLAKE in codes and _CANCELLED.search(text):
        return _CANCELLED_FORM
    for forms in (FORMS, PROCEDURE_WRAPPERS, GENERAL_WORDING, WRAPPERS):
        by_code = (form for number in codes for form in forms if number in form.codes)
        if form := _innermost(forms, text) or next(by_code, None):
            return form
    return None


def _is_code(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 10


def _innermost(forms: Iterable[Form], text: str) -> Form | None:
    """A wrapped error comes last in its message. Of two that end together, the longer match is the more exact."""
    matches = [(found.end(), -found.start(), form) for form in forms for found in re.finditer(form.pattern, text, re.I)]
    return max(matches, key=lambda match: match[:2])[2] if matches else None


def _trace_in(text: str) -> tuple[Frame, ...]:
    """A Scripting block wraps an error from the front, and JavaScript from behind."""
    if "line " not in text:
        return ()
    frames = [Frame((int(line),), int(column)) for line, column in re.findall(_SCRIPTING, text)]
    frames += (Frame((int(line),)) for line in reversed(re.findall(_JAVASCRIPT, text)))
    # A traceback may be followed by that of the handler which raised it again.
    first_traceback = "".join(text.split("Traceback (most recent call last)")[:2])
    if lines := re.findall(_PYTHON, first_traceback):
        frames.append(Frame(tuple(map(int, lines))))
    return tuple(frames)
