"""Reads tables as snow, SnowSQL, Snowpark or an IDE prints them, with borders or downwards, and those in Markdown."""

import re
from itertools import pairwise
from typing import NamedTuple, NoReturn
from unicodedata import combining, east_asian_width

from pipeline_guardian.evidence.datasets.declaration import ALIASES
from pipeline_guardian.evidence.formats.pastes.columns import ANCHORS, is_header
from pipeline_guardian.evidence.formats.pastes.decoding import SAVE_AGAIN
from pipeline_guardian.evidence.formats.pastes.lines import Lines
from pipeline_guardian.evidence.formats.pastes.results import Result
from pipeline_guardian.evidence.formats.pastes.totals import names_a_total
from pipeline_guardian.evidence.rows import column_key
from pipeline_guardian.model.evidence import EvidenceError
from pipeline_guardian.model.patterns import regex

_BORDER = regex(r"\s*+\+[-=]{3}[-=+]*+\s*+")
_RULE = regex(r"\s*+[|+][-=]{2}[-=+|]*+\s*+")
_MARKDOWN_RULE = regex(r"(?=.*\|)\s*+\|?\s*+:?-++:?\s*+(?:\|\s*+:?-++:?\s*+)*+\|?\s*+")
_CROSSED_RULE = regex(r"\s*+[|+]?[-=]++\+[-=+]*+\|?\s*+")
_DASHES = regex(r"\s*+-{5,}+\s*+")
_PIPE = regex(r"(?<!\\)\|")
_CONCATENATION = regex(r"(?<=[^|\\])\|\|(?=[^|])")
_BANNER = regex(r"\s*+[*-]++\[? ?(?:\d+\. row|RECORD \d+) ?\]?[*+-]*+\s*+")
_FIELD = regex(r"\s*+([A-Za-z_]\w{0,60}+)(?: *+[|:](?: |$)|\t)(.*)")


class _PrintedRow(NamedTuple):
    line: int
    # The cells on each of its lines.
    pieces: list[list[str]]


def read_drawn(lines: Lines, number: int) -> tuple[Result, int] | None:
    line, following = lines[number], lines.at(number + 1)
    opens_a_row = following.lstrip().startswith("|")
    if _BORDER.fullmatch(line) and (opens_a_row or following.startswith("--")):
        return _read_boxed(lines, number + 1)
    if _DASHES.fullmatch(line) and opens_a_row and _DASHES.fullmatch(lines.at(number + 2)):
        return _read_boxed(lines, number + 1)
    if "|" not in line:
        return None
    if line.lstrip().startswith("|") and any(rule.fullmatch(following) for rule in (_CROSSED_RULE, _DASHES)):
        return _read_boxed(lines, number)
    if _CROSSED_RULE.fullmatch(following):
        return _read_open_sided(lines, number)
    return _read_markdown(lines, number) if _MARKDOWN_RULE.fullmatch(following) else None


def _folded(lines: Lines, number: int) -> NoReturn:
    raise EvidenceError(
        f"{lines.place(number)}: the terminal folded this table, so it cannot be read back. {SAVE_AGAIN}"
    )


def _cells(line: str, cuts: list[int]) -> list[str] | None:
    """Cells can hold `|`, so cut where the rule does. The rule counts a wide character as two."""
    starts: dict[int, int] = {}
    if not line.isascii():
        column = 0
        for index, character in enumerate(line):
            starts[column] = index
            column += 0 if combining(character) else 2 if east_asian_width(character) in "WF" else 1
    for places in (cuts, [starts.get(cut, len(line)) for cut in cuts]):
        if places[-1] == len(line) - 1 and all(line[place : place + 1] == "|" for place in places):
            return [line[left + 1 : right].removeprefix(" ").rstrip() for left, right in pairwise(places)]
    loose = line.split("|")[1:-1]  # a chat window has squeezed the spaces
    return [cell.strip() for cell in loose] if line.endswith("|") and len(loose) == len(cuts) - 1 else None


def _read_boxed(lines: Lines, start: int) -> tuple[Result, int]:
    """`start` is the header's line."""
    rule = lines.at(start + 1).strip()
    if not _RULE.fullmatch(rule) and not _DASHES.fullmatch(rule):
        _folded(lines, start)
    # Snowpark's rule has no crossings.
    marked = rule if rule[0] in "|+" else lines[start].strip().replace("+", " ")
    cuts = [index for index, character in enumerate(marked) if character in "|+"]
    body: list[tuple[int, str]] = []
    number = start + 2
    while (line := lines.at(number).strip())[:1] in ("|", "+") or _DASHES.fullmatch(line):
        number += 1
        if not (_RULE.fullmatch(line) or _DASHES.fullmatch(line)):
            body.append((number - 1, line))
        elif not lines.at(number).lstrip().startswith("|") or _DASHES.fullmatch(line):
            break
    return _table(lines, start, lines[start].strip(), body, cuts), number


def _read_open_sided(lines: Lines, start: int) -> tuple[Result, int]:
    """DBeaver and psql draw no border on the left, and psql none on the right."""
    rule, end = lines[start + 1].rstrip(), start + 2
    while "|" in lines.at(end):
        end += 1
    is_closed = rule.endswith("+")

    def boxed(line: str) -> str:
        return "|" + (line.rstrip() if is_closed else line.rstrip().ljust(len(rule)) + "|").replace("\u00b6", " ")

    cuts = [0, *(index + 1 for index, mark in enumerate(rule if is_closed else f"{rule}+") if mark == "+")]
    body = [(number, boxed(lines[number])) for number in range(start + 2, end)]
    return _table(lines, start, boxed(lines[start]), body, cuts), end


def _table(lines: Lines, start: int, heading: str, body: list[tuple[int, str]], cuts: list[int]) -> Result:
    header = _cells(heading, cuts) if len(cuts) > 1 else None
    # Only a first column, of row numbers, may have no name.
    if not header or not all(header[1:] or header) or any(name.endswith("…") for name in header):
        _folded(lines, start)
    result, anchors = Result([name.strip() for name in header], lines.place(start)), _anchors(header)
    rows: list[_PrintedRow] = []
    for number, line in body:
        if (cells := _cells(line, cuts)) is None:
            if len(line) < cuts[-1] and lines.at(number + 1).rstrip().endswith("|"):
                _folded(lines, number)
            result.unreadable.append(lines.place(number))
        elif names_a_total(cells[0]) and not _continues_a_row(cells, anchors):
            rows.append(_PrintedRow(number, [cells]))
        elif rows and _continues_a_row(cells, anchors):
            rows[-1].pieces.append(cells)
        elif rows and _lacks_an_anchor(cells, rows[0].pieces[0], anchors):
            _folded(lines, number)
        else:
            rows.append(_PrintedRow(number, [cells]))
    return _with_rows(result, rows, lines)


def _anchors(header: list[str]) -> dict[int, str]:
    """The columns that show where a row starts, by their places."""
    keys = [ALIASES.get(key, key) for key in map(column_key, header)]
    return {place: key for place, key in enumerate(keys) if key in ANCHORS and (key != "status" or "pipe" not in keys)}


def _continues_a_row(cells: list[str], anchors: dict[int, str]) -> bool:
    if anchors:
        return not any(cells[place] for place in anchors)
    return len(cells) == 1 or not cells[0]


def _lacks_an_anchor(cells: list[str], first_row: list[str], anchors: dict[int, str]) -> bool:
    return any(first_row[place] and not cells[place] for place, key in anchors.items() if key != "file_name")


def _with_rows(result: Result, rows: list[_PrintedRow], lines: Lines) -> Result:
    for row in rows:
        cells = row.pieces[0] if len(row.pieces) == 1 else list(map(_joined, zip(*row.pieces, strict=True)))
        result.add([cell.strip() for cell in cells], lines.place(row.line))
    return result


def _joined(pieces: tuple[str, ...]) -> str:
    one_line_json = pieces[0].startswith('{"')
    return ("" if one_line_json else "\n").join(pieces).strip()


def _markdown_cells(line: str) -> list[str]:
    cells = _PIPE.split(re.sub(r"^\||(?<!\\)\|$", "", line.strip()))
    return [
        re.sub(r"<br ?/?>", "\n", _unmarked(cell.strip())).replace("\\|", "|").replace("\\_", "_") for cell in cells
    ]


def _unmarked(cell: str) -> str:
    for mark in ("**", "`"):
        if len(cell) > 2 * len(mark) and cell.startswith(mark) and cell.endswith(mark):
            cell = cell[len(mark) : -len(mark)]
    return cell


def _read_markdown(lines: Lines, start: int) -> tuple[Result, int]:
    header = _markdown_cells(lines[start])
    number, width, anchors = start + 2, len(header), _anchors(header)
    rows: list[_PrintedRow] = []
    while "|" in lines.at(number) and not _MARKDOWN_RULE.fullmatch(lines.at(number + 1)):
        if len(cells := _markdown_cells(lines[number])) > width:
            cells = _markdown_cells(_CONCATENATION.sub(r"\\|\\|", lines[number]))
        # to_markdown() gives each line of a cell a line of the table.
        if rows and anchors and len(cells) == width == len(rows[-1].pieces[0]) and _continues_a_row(cells, anchors):
            rows[-1].pieces.append(cells)
        elif any(cells):
            rows.append(_PrintedRow(number, [cells]))
        number += 1
    return _with_rows(Result(header, lines.place(start)), rows, lines), number


def read_records(lines: Lines, start: int) -> tuple[Result, int] | None:
    """Rows that are printed a column to a line, as in SnowSQL's expanded format."""
    if not _BANNER.fullmatch(lines[start]):
        return None
    records: list[tuple[int, dict[str, str]]] = []
    number, column = start, ""
    while (line := lines.at(number)).strip() and not line.startswith("```") and "Row(s) produced" not in line:
        if _BANNER.fullmatch(line):
            records.append((number, {}))
        elif (field := _FIELD.fullmatch(line)) and (len(records) == 1 or field[1] in records[0][1]):
            column = field[1]
            records[-1][1][column] = field[2].strip()
        elif column in records[-1][1]:
            records[-1][1][column] += "\n" + line.strip().removeprefix("| ")
        number += 1
    result = Result(list(records[0][1]), lines.place(start))
    for first, record in records:
        result.add([record.get(name) for name in result.columns], lines.place(first))
    return (result, number) if is_header(result.columns) else None
