"""Walks a text, and accounts for every line: as JSON, as a table, as data that no reader took, or as prose."""

import json
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate

from msgspec import Struct

from pipeline_guardian.evidence.formats.pastes.aligned import read_aligned
from pipeline_guardian.evidence.formats.pastes.columns import is_header
from pipeline_guardian.evidence.formats.pastes.comments import (
    Comment,
    comment_at,
    is_a_row_with_a_fault,
    is_a_sentence,
    is_a_value,
    may_hold_a_result,
)
from pipeline_guardian.evidence.formats.pastes.decoding import SAVE_AGAIN, json_at, whole_json
from pipeline_guardian.evidence.formats.pastes.delimited import read_delimited
from pipeline_guardian.evidence.formats.pastes.leftovers import looks_like_data, shows_a_fault
from pipeline_guardian.evidence.formats.pastes.lines import Lines
from pipeline_guardian.evidence.formats.pastes.printed import read_drawn, read_records
from pipeline_guardian.evidence.formats.pastes.python_rows import python_at
from pipeline_guardian.evidence.formats.pastes.results import Result
from pipeline_guardian.evidence.formats.pastes.statements import end_of_select_list, holds_a_statement, is_a_refusal
from pipeline_guardian.model.evidence import EvidenceError
from pipeline_guardian.model.patterns import regex

_OPENS_JSON = regex(r'(?:\[\s*+)*+\{\s*+(?:"|\Z)|\[\s*+\[')
_JSON_IN_PROSE = regex(r'(?:\[ ?){0,2}\{ ?"')
_PASTED_INTO_SQL = regex(r'\s*+(?:\+---[-+]*+\s*+$|\| .*\|\s*+$|\{"executionState")')
_LONG_RULE = regex("-{4,}")
_ROW_COUNT = regex(r"\s*+(\d{1,12}) Row\(s\) produced")
_TABLE_READERS = (read_drawn, read_records, read_delimited, read_aligned)
_PREAMBLE, _LONGEST_PROSE = 40, 2000


class JsonValue(Struct):
    """JSON, or the same as Python prints it."""

    value: object
    place: str
    preamble: str = ""


class Leftover(Struct):
    """Lines that look like data, in no form that can be read."""

    place: str
    shows_a_fault: bool = False
    problem: str = "These lines look like a result, and could not be read"
    remedy: str = SAVE_AGAIN


Block = JsonValue | Result | Leftover


def find_blocks(text: str, *, is_sql: bool = False) -> Iterator[Block]:
    """In SQL, only a comment, a drawn table or a status can be a result. The rest is code, whatever it looks like."""
    if not is_sql and (whole := whole_json(text)) is not None:
        yield JsonValue(whole, "")
    else:
        yield from _TextReader().blocks(Lines(text), is_sql=is_sql)


class _TextReader:
    """Carries the text above each block, from the code into its comments and out again."""

    def __init__(self, prose: Sequence[str] = (), statement: str = "") -> None:
        self._prose, self._statement = list(prose), statement

    def blocks(self, lines: Lines, *, is_sql: bool = False, in_a_comment: bool = False) -> Iterator[Block]:
        parser, number = _BlockParser(lines), 0
        leftover: Leftover | None = None
        while number < len(lines):
            if not in_a_comment and (comment := comment_at(lines, number, after_code=False)):
                yield from self._in_comment(lines, number, comment)
                number += len(comment.lines)
            elif not is_sql and (end := end_of_select_list(lines, number)) > number:
                self._prose += lines[number:end]
                number = end
            elif (not is_sql or _PASTED_INTO_SQL.match(lines[number])) and (found := parser.block_at(number)):
                block, number = found
                yield self._with_its_surroundings(block, lines.at(number))
            elif not in_a_comment and (comment := comment_at(lines, number, after_code=True)):
                self._prose.append(comment.code)
                yield from self._in_comment(lines, number, comment)
                number += len(comment.lines)
            elif not is_sql and is_a_refusal(lines[number], self._prose):
                problem = "Snowflake refused a statement, so what it asks about was not seen, at"
                remedy = "Run it again with a role that may see this."
                yield Leftover(lines.place(number), problem=problem, remedy=remedy)
                self._prose, number = [], number + 1
            else:
                line = _LONG_RULE.sub("---", lines[number])[:_LONGEST_PROSE]
                if not is_sql and looks_like_data(line) and (not in_a_comment or is_a_row_with_a_fault(line)):
                    if leftover is None:
                        yield (leftover := Leftover(lines.place(number)))
                    leftover.shows_a_fault |= shows_a_fault(line)
                elif not line.strip():
                    leftover = None
                self._prose += [line] if line.strip() else []
                number += 1

    def _with_its_surroundings(self, block: JsonValue | Result, following: str) -> JsonValue | Result:
        above, self._prose = "\n".join([*self._prose[-_PREAMBLE:], block.preamble]), []
        # One statement that was run several times is often pasted once.
        self._statement = above if holds_a_statement(above) else self._statement
        block.preamble = above if holds_a_statement(above) else f"{self._statement}\n{above}"
        if isinstance(block, Result) and (footer := _ROW_COUNT.match(following)):
            block.rows_left_out = max(int(footer[1]) - block.size - len(block.unreadable), 0)
        return block

    def _in_comment(self, lines: Lines, start: int, comment: Comment) -> Iterator[Block]:
        above = self._prose[-_PREAMBLE:]
        if may_hold_a_result(comment.lines, "\n".join(above) or self._statement):
            inner = _TextReader(above, self._statement)
            results: list[Block] = []
            with suppress(EvidenceError):  # such as a sample of JSON with dots in it
                blocks = inner.blocks(lines.replaced(start, comment.lines), in_a_comment=True)
                results = list(filter(_is_no_remark, blocks))
            if results:
                self._prose, self._statement = inner._prose, inner._statement
                yield from results
                return
            if any(map(is_a_row_with_a_fault, comment.lines)):
                yield Leftover(lines.place(start), shows_a_fault=True)
        self._prose += [f"-- {line[:_LONGEST_PROSE]}" for line in comment.lines if line.strip()]


def _is_no_remark(block: Block) -> bool:
    """A list of columns in old code passes for a header, and its VALUES for rows."""
    if isinstance(block, Result):
        rows = (row for row in block.rows[:_PREAMBLE] if not is_a_sentence(str(row[0])))
        cells = (str(cell) for row in rows for cell in row)
        return is_header(block.columns) and any(map(is_a_value, cells))
    if isinstance(block, JsonValue):
        first = block.value
        while isinstance(first, list) and first:
            first = first[0]
        return isinstance(first, dict) or "executionState" in str(first)
    return block.shows_a_fault


class _BlockParser:
    def __init__(self, lines: Lines) -> None:
        self._lines = lines

    @cached_property
    def _text(self) -> str:
        return "\n".join(self._lines)

    @cached_property
    def _offsets(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self._lines)]

    def block_at(self, number: int) -> tuple[JsonValue | Result, int] | None:
        """The block that starts on this line, and the line after it."""
        if not self._lines[number].strip():
            return None
        tables = (read(self._lines, number) for read in _TABLE_READERS)
        return self._python(number) or self._json(number) or next(filter(None, tables), None)

    def _python(self, number: int) -> tuple[JsonValue, int] | None:
        found = python_at(self._lines, number)
        return (JsonValue(found[0], self._lines.place(number)), found[1]) if found else None

    def _json(self, number: int) -> tuple[JsonValue | Result, int] | None:
        line, place = self._lines[number], self._lines.place(number)
        indent = len(line) - len(line.lstrip())
        if not (line.startswith(("[", "{"), indent) and _OPENS_JSON.match(self._text, self._offsets[number] + indent)):
            found = None if line.lstrip().startswith(("|", '"')) else _JSON_IN_PROSE.search(line)
            if (
                found
                and not looks_like_data(line[: found.start()][-_LONGEST_PROSE:])
                and (inline := _json_or_none(line, found.start()))
                and len(line[inline[1] :]) < 200
            ):
                return JsonValue(inline[0], place, line[: found.start()][-_LONGEST_PROSE:]), number + 1
            return None
        if line.rstrip().endswith("}") and (own_line := _json_or_none(line, indent)):
            rest = line[own_line[1] :].strip()
            return JsonValue([own_line[0], rest] if rest else own_line[0], place), number + 1
        # In JSON Lines, one damaged line loses only itself.
        if line.lstrip().startswith('{"') and any(_is_json_line(self._lines.at(number + step)) for step in (-1, 1)):
            return Result([], place, unreadable=[place]), number + 1
        try:
            value, end = json_at(self._text, self._offsets[number] + indent)
        except json.JSONDecodeError as error:
            where = f"{self._lines.place(error.lineno - 1)}, column {error.colno}"
            raise EvidenceError(f"{where}: the JSON is cut off or invalid ({error.msg}). {SAVE_AGAIN}") from None
        following = bisect_right(self._offsets, end - 1)
        rest = self._text[end : self._offsets[following]][:_LONGEST_PROSE]
        if _JSON_IN_PROSE.search(rest) or looks_like_data(rest):
            value = [value, rest]  # text that is no row is reported as unread
        return JsonValue(value, place), following


def _json_or_none(text: str, start: int) -> tuple[object, int] | None:
    try:
        return json_at(text, start)
    except json.JSONDecodeError:
        return None


def _is_json_line(line: str) -> bool:
    found = _json_or_none(line, 0) if line.startswith('{"') else None
    return found is not None and not line[found[1] :].strip()
