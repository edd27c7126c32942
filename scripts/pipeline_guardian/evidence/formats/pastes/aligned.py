"""Reads tables whose columns are only lined up with spaces, as pandas prints them."""

from itertools import pairwise

from pipeline_guardian.evidence.formats.pastes.columns import KNOWN, is_header
from pipeline_guardian.evidence.formats.pastes.lines import FENCE, Lines
from pipeline_guardian.evidence.formats.pastes.results import Result
from pipeline_guardian.model.patterns import regex

_WORD = regex(r"\S+")
_HEADER = regex(r"(?:\s*+(?:[\w\"$]++|\.\.\.)(?=\s|$)){2,}+\s*+\\?")
_UNDERLINE = regex(r"[-= ]*-[-= ]*")
_INDEX = regex(r"\d++(?= )")
# A footer, a prompt, another table's border or a sentence.
_ENDS_TABLE = regex(
    r"\[\d+ rows x \d+ columns\]|\d+ [Rr]ows?\b|>>>|In \[|\s*+(?:\||\+[-=]|-{5,}+$)"
    r"|[A-Za-z][a-z',]*+(?: [A-Za-z][a-z',]*+)*+[.?!:]*+$"
)
Span = tuple[int, int]


def read_aligned(lines: Lines, start: int) -> tuple[Result, int] | None:
    if not _HEADER.fullmatch(lines[start]) or not _reads_as_a_header(lines[start]):
        return None
    result, end = _part(lines, start)
    # pandas prints the columns that do not fit below, and marks the header with a backslash.
    while result and lines[start].rstrip().endswith("\\"):
        start = end + 1
        more, end = _part(lines, start)
        if more is None or len(more.rows) != len(result.rows):
            return None
        result.columns += more.columns
        result.rows = [[*left, *right] for left, right in zip(result.rows, more.rows, strict=True)]
        result.unreadable += more.unreadable
    return (result, end) if result and result.rows and is_header(result.columns) else None


def _reads_as_a_header(line: str) -> bool:
    """A sentence can hold the names of two columns as well."""
    words = line.replace('"', "").split()
    known_words = sum(word.lower() in KNOWN for word in words)
    return known_words > 0 and ("  " in line.strip() or line.isupper() or known_words == len(words))


def _part(lines: Lines, start: int) -> tuple[Result | None, int]:
    header = lines.at(start).rstrip("\\ ")
    first = start + 1 + bool(_UNDERLINE.fullmatch(lines.at(start + 1)))
    end = first
    while (line := lines.at(end)).strip() and line != FENCE and not _ENDS_TABLE.match(line):
        end += 1
        if end == first + 1 and _cells(_unindexed(line, header), _spans(header)) is None:
            return None, end
    spans = _spans(header)
    result = Result([header[left:right] for left, right in spans], lines.place(start))
    for number in range(first, end):
        cells = _cells(_unindexed(lines[number], header), spans)
        is_a_row = cells and set(cells) - {"...", ".."}
        # pandas prints a line break as a backslash and an n.
        result.add([cell.replace("\\n", "\n") for cell in cells] if cells and is_a_row else [], lines.place(number))
    result.hides_columns = "..." in result.columns
    return result, end


def _spans(header: str) -> list[Span]:
    return [word.span() for word in _WORD.finditer(header)]


def _unindexed(line: str, header: str) -> str:
    index = _INDEX.match(line) if header.startswith(" ") else None
    return " " * index.end() + line[index.end() :] if index else line


def _cells(line: str, spans: list[Span]) -> list[str] | None:
    """Each cell starts under the start of its column's name, or ends under its end."""
    padded = f"{line} ".ljust(spans[-1][1] + 1)
    if len(line.rstrip()) == spans[-1][1] and all(padded[end - 1] != " " and padded[end] == " " for _, end in spans):
        cuts = [end for _, end in spans[:-1]]
    else:
        found = [_gutter(padded, left, right) for (_, left), (right, _) in pairwise(spans)]
        cuts = [cut for cut in found if cut is not None]
    cells = [padded[left:right].strip() for left, right in pairwise([0, *cuts, len(padded)])]
    return cells if len(cells) == len(spans) and (len(cells) == 1 or sum(map(bool, cells)) > 1) else None


def _gutter(line: str, left: int, right: int) -> int | None:
    """Where to cut between two names: at two spaces, or else at the one space before the right-hand name."""
    wide = line.rfind("  ", left, right)
    return wide if wide >= 0 else right - 1 if line[right - 1] == " " else None
