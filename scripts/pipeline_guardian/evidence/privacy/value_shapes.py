"""Recognises a token, a card number or a phone number by its shape, in text that is otherwise printed.

Dates, epochs, UUIDs and padded sequence numbers have shapes of their own, and are none of these.
"""

import re
from itertools import groupby

from pipeline_guardian.model.patterns import regex

MASK = "[redacted]"
SHORTEST_TOKEN = 16

_DAY = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_TIME = rf"{_DAY}(?:[01]\d|2[0-3])|(?:[0-3]\d[0-3]\d20[1-3]\d|[23]\d[01]\d[0-3]\d)[0-2]\d[0-5]\d[0-5]\d(?!\d)"
_UUID = r"[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|(?<![^\W_])[0-9a-f]{12}4[0-9a-f]{3}[89ab][0-9a-f]{15}"
_BUCKET_OR_UUID = regex(rf"(://[\w.-]++|(?:{_UUID})(?![^\W_])|AWSLogs/\d{{12}}/)", re.IGNORECASE)
_NUMBER = regex(
    rf"""(?<![^\W_])(?:\+|%2B)[1-9](?:[ ._()-]{{0,2}}\d){{7,14}}+             # a phone number with its country
    |(?:(?<=phone=)|(?<=mobile=)|(?<=msisdn=)|(?<=ssn=))\d(?:[ ._-]?\d){{6,14}}+
    |(?<!\d)(?:
        (?:[3-6]\d{{3}}|2[2-7]\d\d)(?P<gap>[ ._-])(?:\d{{4}}(?P=gap)\d{{4}}(?P=gap)\d{{3,7}}|\d{{6}}(?P=gap)\d{{4,5}})
        |(?:1[ .-])?(?:\([2-9]\d\d\)[ _-]?|[2-9]\d\d[ ._-])\d{{3}}[ ._-]\d{{4}}
        |0[1-9]\d{{1,3}}[ -](?:\d{{3,4}}[ -]\d{{3,4}}|[2-9]\d{{5}}(?<=\d{{5}}[ -]\d{{6}}))
        |\d{{3}}-\d\d-\d{{4}}                                                 # a social security number
        |(?!000|1\d{{9}}(?:\d{{3}}){{0,3}}(?!\d)|{_TIME})\d{{10,19}}
    )(?!\d)""",
    re.VERBOSE | re.IGNORECASE,
)
_RUN = regex(r"[A-Za-z0-9]++")
_JOINED_RUNS = regex(rf"(?<![\w+/.-])[\w+/.-]{{{SHORTEST_TOKEN},}}+", re.ASCII)
_PIECE = regex(r"[A-Z]?[a-z]++|[A-Z]+(?![a-z])|\d++")
_READABLE = regex(
    rf"(?![a-f]++$)(?=[a-z]*[aeiouy])(?![a-z]*(?:[^aeiouy]{{5}}|q[^ul]|[jxz][^aeiouyptc]))[a-z]{{3,}}"
    rf"|(?:19|20)\d\d|{_DAY}\d*+|1\d{{9}}(?:\d{{3}})*+|0\d{{3,}}|(?:[01]\d|2[0-3])[0-5]\d[0-5]\d",
    re.IGNORECASE,
)
# Words, dates and times make up most of a name, and less than this share of random text.
_MOSTLY_READABLE = 0.6
_FEWEST_PIECES, _LEAST_UNREADABLE = 3, 11
_UUID_OR_TIME = regex(
    rf"[/_-](?:[0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}|1\d{{9}}(?:\d{{3}})?|{_DAY}[01]\d{{5}})(?=[/_.-])"
)
# With these digits nothing reads as a date or an epoch, and whatever can read as a card or a phone number does.
_WORST_DIGITS = str.maketrans("123456789", "5" * 9)


def _is_unreadable(run: str) -> bool:
    pieces = _PIECE.findall(run)
    if len(pieces) < _FEWEST_PIECES and (len(run) < SHORTEST_TOKEN or run.isdigit()):
        return False
    return sum(len(piece) for piece in pieces if _READABLE.fullmatch(piece)) < _MOSTLY_READABLE * len(run)


def _is_a_word_or_number(run: str) -> bool:
    is_of_one_kind = run.isdigit() or (run.isalpha() and (run.islower() or run.isupper() or run.istitle()))
    return (is_of_one_kind or len(run) >= _LEAST_UNREADABLE) and not _is_unreadable(run)


def is_token(run: str) -> bool:
    """For a run of letters and digits."""
    return len(run) >= SHORTEST_TOKEN and _is_unreadable(run)


def _without_tokens(found: re.Match[str]) -> str:
    """A token may hold punctuation, so whatever stands between two words or numbers counts as one."""
    text, position = found[0], 0
    kept: list[str] = []
    for _, neighbours in groupby(_RUN.finditer(text), lambda run: _is_a_word_or_number(run[0])):
        runs = list(neighbours)
        unreadable = sum(len(run[0]) for run in runs if _is_unreadable(run[0]))
        if unreadable >= _LEAST_UNREADABLE and runs[-1].end() - runs[0].start() >= SHORTEST_TOKEN:
            kept += text[position : runs[0].start()], MASK
            position = runs[-1].end()
    return "".join(kept) + text[position:]


def holds_a_token(text: str) -> bool:
    return any(_without_tokens(found) != found[0] for found in _JOINED_RUNS.finditer(text))


def without_shaped_values(text: str) -> str:
    pieces = _BUCKET_OR_UUID.split(text)
    pieces[::2] = [_NUMBER.sub(MASK, _JOINED_RUNS.sub(_without_tokens, piece)) for piece in pieces[::2]]
    return "".join(pieces)


def holds_a_shaped_value(text: str) -> bool:
    return without_shaped_values(text) != text


def may_hold_shaped_values(paths: list[str]) -> bool:
    """A quick test of a whole column. Its paths differ mostly in their digits, so few are left to read."""
    outlines = _UUID_OR_TIME.sub("\n", "\n".join(paths)).translate(_WORST_DIGITS).split("\n")
    return any(map(holds_a_shaped_value, set(outlines)))
