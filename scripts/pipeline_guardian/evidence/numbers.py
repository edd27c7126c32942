"""Reads a number as Snowflake prints it, or as a spreadsheet does in any country."""

import re
from collections.abc import Iterable
from typing import Literal
from unicodedata import normalize

from pipeline_guardian.model.patterns import regex

DecimalMark = Literal[".", ","]

_MARKS: tuple[DecimalMark, ...] = (".", ",")
_SPACERS = " '\u2019"
# The groups before the last have two digits in India.
_WRITTEN_WITH = {
    mark: regex(
        rf"(?P<whole>[-+]?(?:\d*+|[1-9]\d{{0,2}}+(?P<group>[{other}{_SPACERS}])(?:\d{{2,3}}(?P=group))*\d{{3}}))"
        rf"(?P<fraction>(?:[{mark}]\d*+)?(?:[eE][-+]?\d++)?)\s?(?P<percent>%)?"
    )
    for mark, other in (".,", ",.")
}


def readings(text: str) -> dict[DecimalMark, float]:
    """What the text means under each decimal mark that it fits. 1.250 has two meanings."""
    plain = normalize("NFKC", text).strip()  # wide digits, and spaces that do not break
    matches = {mark: _WRITTEN_WITH[mark].fullmatch(plain) for mark in _MARKS}
    return {mark: _value(match) for mark, match in matches.items() if match and _is_a_number(match)}


def _is_a_number(found: re.Match[str]) -> bool:
    if found["group"] and "E" in found["fraction"].upper():  # before an exponent, a mark groups no thousands
        return False
    return found["whole"][-1:].isdigit() or (found["fraction"][1:2].isdigit() and found["fraction"][0] in _MARKS)


def _value(found: re.Match[str]) -> float:
    whole = found["whole"].replace(found["group"], "") if found["group"] else found["whole"]
    return float(whole + found["fraction"].replace(",", ".")) / (100 if found["percent"] else 1)


def whole_reading(text: str) -> float | None:
    """A count has no fraction, so a mark before its last three digits groups thousands."""
    return max(readings(text).values(), key=abs, default=None)


def marks_shown(counts: Iterable[str], decimals: Iterable[str]) -> set[DecimalMark]:
    """The decimal marks that these cells give away."""
    shown: set[DecimalMark] = set()
    for cells, is_whole in ((counts, True), (decimals, False)):
        for found in map(readings, cells):
            if len(found) == 1 or (is_whole and len(set(found.values())) > 1):
                shown.add(max(found, key=lambda mark: abs(found[mark])))
    return shown
