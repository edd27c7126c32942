"""Reads values that commas, semicolons, tabs or pipes separate, as snow, Snowsight and spreadsheets write them."""

import csv
import re
from itertools import accumulate

from pipeline_guardian.evidence.datasets.declaration import ALIASES
from pipeline_guardian.evidence.formats.pastes.columns import ANCHORS, KNOWN, TIMES, is_header
from pipeline_guardian.evidence.formats.pastes.lines import FENCE, Lines
from pipeline_guardian.evidence.formats.pastes.long_tables import LongTable
from pipeline_guardian.evidence.formats.pastes.results import Result
from pipeline_guardian.evidence.formats.pastes.statements import opens_a_statement
from pipeline_guardian.evidence.formats.pastes.totals import names_a_total
from pipeline_guardian.evidence.rows import column_key
from pipeline_guardian.model.patterns import regex

_DELIMITERS = ("\t", ",", ";", "|")
_LONGEST_HEADER = 20_000
_PLAIN_NAME = regex(r"[A-Za-z_][\w$]*")
_STATE = regex(r"succe|fail|skip|cancel|sched|exec|queue|upstream|start|suspend|load|partial|true|false", re.I)
_A_SELECT = regex(r"\bSELECT\s.{1,2000}?\sFROM\b", re.IGNORECASE)
_TIME = regex(r"\d{4}-\d\d-\d\d[T ]\d\d:")
_A_CELL_WITH_A_TIME = regex(r'[\t,;|]"?\d{4}-\d\d-\d\d[T ]\d\d:')
_WORDS = regex(r" [A-Za-z][A-Za-z .?!']*+")
_ENDS_TABLE = regex(r"\s*(?:```|~~~|\+---|\d+ Row\(s\) produced)")


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != "\t"), [])


def _header_delimiter(line: str) -> str | None:
    """The delimiter by which this line is the header of a result that we know."""
    if len(line) > _LONGEST_HEADER or _A_CELL_WITH_A_TIME.search(line):
        return None
    if _A_SELECT.search(line) or opens_a_statement(line):
        return None
    fitting = [(len(cells), mark) for mark in _DELIMITERS if (cells := _split(line, mark)) and is_header(cells)]
    return max(fitting, key=lambda entry: entry[0])[1] if fitting else None


def _other_header_delimiter(lines: Lines, number: int) -> str | None:
    """The same for any result: plain names, over a line with as many cells."""
    pair = [line for line in lines[number : number + 2] if len(line) <= _LONGEST_HEADER]
    for delimiter in _DELIMITERS if len(pair) == 2 else ():
        names = pair[0].split(delimiter)
        if len(names) > 1 and all(map(_PLAIN_NAME.fullmatch, names)) and len(_split(pair[1], delimiter)) > 1:
            return delimiter
    return None


def _record(lines: Lines, number: int, delimiter: str) -> tuple[list[str] | None, int]:
    """One record, whose quoted cells may span lines. None if its quotes do not close."""
    if '"' not in lines[number]:
        return lines[number].split(delimiter), number + 1
    following = (lines[index] + "\n" for index in range(number, len(lines)))
    reader = csv.reader(following, delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t")
    try:
        return next(reader), number + reader.line_num
    except csv.Error as error:
        if "field limit" in str(error) and (record := _long_record(lines, number, delimiter)):
            return record
        # Snowsight's clipboard quotes nothing, so a quote there is just a character.
        return lines[number].split(delimiter) if delimiter == "\t" else None, number + 1


def _long_record(lines: Lines, start: int, delimiter: str) -> tuple[list[str], int] | None:
    """The csv module takes a cell past 128 KiB only after a change to the whole process, and a body can be longer."""
    quotes = accumulate(lines[number].count('"') for number in range(start, len(lines)))
    end = next((number + 1 for number, count in enumerate(quotes, start) if count % 2 == 0), None)
    if end is None:
        return None
    mark = re.escape(delimiter)
    cells = re.findall(rf'(?: *+"((?:[^"]++|"")*+)"|([^{mark}]*+)){mark}', "\n".join(lines[start:end]) + delimiter)
    return [quoted.replace('""', '"') or bare for quoted, bare in cells], end


def read_delimited(lines: Lines, start: int) -> tuple[Result, int] | None:
    after_a_break = lines.at(start - 1).strip() in ("", FENCE)
    delimiter = _header_delimiter(lines[start]) or (_other_header_delimiter(lines, start) if after_a_break else None)
    if not delimiter:
        return None
    header = [name.strip() for name in _split(lines[start], delimiter)]
    result, number, after_blank = Result(header, lines.place(start)), start + 1, False
    keys = [ALIASES.get(key, key) for key in map(column_key, header)]
    result.has_semicolons = delimiter == ";"
    long_table = LongTable(lines, delimiter, keys, result)
    while number < len(lines) and not _ENDS_TABLE.match(line := lines[number]):
        if not line.strip(f' "{delimiter}-'):
            number, after_blank = number + 1, after_blank or not line.strip()
            continue
        if (after_blank or line[:1].isalpha()) and _header_delimiter(line):
            break
        if delimiter == "\t" and not after_blank and _continues_the_last_cell(line, result):
            *others, last = result.rows[-1]
            result.rows[-1], number = [*others, f"{last}\n{line}"], number + 1
            continue
        cells, end = _cells_at(lines, number, delimiter, keys)
        if _is_no_row_of(result, cells, keys, lines, number, delimiter, after_blank=after_blank):
            break
        result.add([cell.strip() for cell in cells], lines.place(number))
        number, after_blank = long_table.take_plain_rows(end), False
    return result, number


def _continues_the_last_cell(line: str, result: Result) -> bool:
    has_one_cell = "\t" not in line and len(result.columns) > 1
    return has_one_cell and bool(result.rows) and _runs_on(result.columns[-1], str(result.rows[-1][-1]))


def _cells_at(lines: Lines, number: int, delimiter: str, keys: list[str]) -> tuple[list[str], int]:
    """The row that starts on this line, and the line after it. It has no cells if its quotes do not close."""
    cells, end = _record(lines, number, delimiter)
    if cells is None:
        return [], end
    if 1 < len(cells) < len(keys) and names_a_total(cells[0]):
        cells += [""] * (len(keys) - len(cells))
    if delimiter == "\t" and 1 < len(cells) < len(keys):
        cells, end = _completed(lines, cells, end, keys)
    return cells if any(cells[len(keys) :]) else cells[: len(keys)], end


def _is_no_row_of(
    result: Result, cells: list[str], keys: list[str], lines: Lines, number: int, delimiter: str, *, after_blank: bool
) -> bool:
    """Whether the table has ended. Any other line that does not fit is a damaged row."""
    if len(keys) == 1 and result.rows:  # a pipe's status is one row
        return True
    if len(cells) != len(keys):
        return after_blank or delimiter not in lines[number]
    if after_blank and (opens_a_statement(lines[number]) or _has_words_for_a_time(cells, keys)):
        return True
    near_a_blank = not (lines[number - 1] and lines[number - 2])
    return near_a_blank and _belongs_elsewhere(cells, keys)


def _has_words_for_a_time(cells: list[str], keys: list[str]) -> bool:
    return any(key in TIMES and _WORDS.fullmatch(cell) for key, cell in zip(keys, cells, strict=True))


def _belongs_elsewhere(cells: list[str], keys: list[str]) -> bool:
    """A row of another result can have as many cells by chance. Its times then stand in the wrong columns."""
    return any(_TIME.match(cell) and key in KNOWN - TIMES for key, cell in zip(keys, cells, strict=True))


def _runs_on(column: str, cell: str) -> bool:
    """Whether the last cell of a row can continue on a line that has no tab."""
    free_text = re.search("message|text|definition|condition|comment|value|reason", column.lower())
    if cell[:1] in ("[", "{"):
        return not cell.endswith(("\n]", "\n}")) and (len(cell) == 1 or "\n" in cell)
    return bool(cell and free_text)


def _completed(lines: Lines, cells: list[str], number: int, keys: list[str]) -> tuple[list[str], int]:
    """A short row of a grid runs on past a bare line break inside a cell, or has lost its empty cells at the end."""
    joined, end, width = [[cell] for cell in cells], number, len(keys)
    while len(joined) < width and end < len(lines) and not _ENDS_TABLE.match(lines[end]):
        first, *rest = following = lines[end].split("\t")
        # Values such as ROLE and STAGE can make the end of a row look like a header.
        may_be_a_header = bool(rest) and (len(joined) + len(rest) != width or _PLAIN_NAME.fullmatch(first))
        if _starts_a_row(following, keys) or (may_be_a_header and _header_delimiter(lines[end])):
            break
        joined[-1].append(first)
        joined += ([cell] for cell in rest)
        end += 1
    if len(joined) == width:
        return ["\n".join(pieces) for pieces in joined], end
    if len(joined) > len(cells) or _runs_on(keys[len(cells) - 1], cells[-1]):
        cells, number = ["\n".join(pieces).rstrip() for pieces in joined], end
    if ANCHORS.isdisjoint(keys[len(cells) :]):
        cells = cells + [""] * (width - len(cells))
    return cells, number


def _starts_a_row(cells: list[str], keys: list[str]) -> bool:
    """Its times and states stand where the header has them."""
    checks = [
        bool(re.match(r"\d", cell) if key in TIMES else _STATE.match(cell))
        for key, cell in zip(keys, cells, strict=False)
        if key in ANCHORS & (TIMES | {"state", "status", "stale"})
    ]
    has_every_anchor = ANCHORS.isdisjoint(keys[len(cells) :])
    return len(cells) == len(keys) or (1 < len(cells) < len(keys) and has_every_anchor and bool(checks) and all(checks))
