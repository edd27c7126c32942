"""Finds the results that a worksheet keeps in its comments, and tells them from remarks and from old code."""

from textwrap import dedent
from typing import NamedTuple

from pipeline_guardian.evidence.formats.pastes.leftovers import looks_like_data, looks_like_evidence, shows_a_fault
from pipeline_guardian.evidence.formats.pastes.lines import Lines
from pipeline_guardian.evidence.formats.pastes.statements import asks_for_evidence
from pipeline_guardian.model.patterns import regex

# A comment starts a line, or follows the end of a statement. A longer run of dashes is a table's rule.
_OPENS = regex(r"(?:^|(?<=[;)]))[ \t]*+(?P<mark>--(?!--)|//|/\*+|#(?=[ \t]))")
_STARS = regex(r"^[ \t]*+\*(?= |$)")
_STATE = (
    r"succeeded|failed\w*+|upstream_failed|skipped|cancelled|scheduled|executing|started|suspended|running|active"
    r"|paused|loaded|load[ _]failed|partially[ _]loaded|true|false"
)
_A_VALUE = regex(
    rf"""(?im)executionState['"\\]*+ ?:|(?:^|[|\t,;]|  |[:=] ?['"]?)[ "]?"""
    rf"""(?:\d{{4}}-\d\d-\d\d[T ]\d|(?:{_STATE}|\d++)['"]?[ ]*?(?:$|[|\t,;}})]|  ))"""
)
_PLAINLY_A_ROW = regex(r'"executionState\\?" ?:|[|\t,;] *+"?\d{4}-\d\d-\d\d[T ]\d|^ *+\|.*\|.*\||\S\t\S.*\t\S')
_SENTENCE = regex(r"[A-Za-z]++ [A-Za-z]++ [A-Za-z]")
# Enough to hold a header and its first rows.
_HEAD = 16_000


class Comment(NamedTuple):
    # The code before it on its first line.
    code: str
    # Its lines, without their marks.
    lines: list[str]


def comment_at(lines: Lines, start: int, *, after_code: bool) -> Comment | None:
    line = lines[start]
    if (opening := _OPENS.search(line, 0, _HEAD)) is None:
        return None
    mark, code, texts = opening["mark"], line[: opening.start()], [line[opening.end() :]]
    if bool(code) != after_code or code.count("'") % 2 or code.count('"') % 2:
        return None
    if code and (mark == "#" or looks_like_data(code)):
        return None
    end = start + 1
    if mark.startswith("/*"):
        while "*/" not in texts[-1] and end < len(lines):
            texts.append(lines[end] if lines[end].lstrip().startswith("*/") else _STARS.sub("", lines[end]))
            end += 1
        texts[-1] = texts[-1].replace("*/", "", 1)
        texts[0] = texts[0].lstrip()
        return Comment(code, texts[:1] + _dedented(texts[1:]))
    while lines.at(end).lstrip().startswith(mark):
        texts.append(lines[end].lstrip()[len(mark) :])
        end += 1
    # On a line alone, # is a heading, or the name of a column of row numbers.
    return None if mark == "#" and len(texts) == 1 else Comment(code, _dedented(texts))


def _dedented(texts: list[str]) -> list[str]:
    """Tabs stay, since they separate cells."""
    if any("\t" in text for text in texts):
        return [text.lstrip(" ") for text in texts]
    return dedent("\n".join(texts)).split("\n") if texts else []


def may_hold_a_result(lines: list[str], above: str) -> bool:
    """It has a value where a cell would stand, and it follows a request for evidence or has Snowflake's columns."""
    head = "\n".join(lines)[:_HEAD]
    return bool(_A_VALUE.search(head)) and (looks_like_evidence(head) or asks_for_evidence(f"{above}\n{head}"))


def is_a_sentence(cell: str) -> bool:
    return bool(_SENTENCE.match(cell))


def is_a_value(cell: str) -> bool:
    return bool(_A_VALUE.search(cell[:_HEAD]))


def is_a_row_with_a_fault(line: str) -> bool:
    """A remark may name a state too. A row has a time or borders beside it."""
    return shows_a_fault(line) and bool(_PLAINLY_A_ROW.search(line))
