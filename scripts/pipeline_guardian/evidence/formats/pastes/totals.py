"""Finds the rows that a person or a spreadsheet added to a result: totals, and notes such as "Exported on Monday"."""

from collections.abc import Sequence

from pipeline_guardian.evidence.formats.pastes.leftovers import shows_a_fault
from pipeline_guardian.evidence.formats.pastes.results import Result
from pipeline_guardian.evidence.numbers import whole_reading
from pipeline_guardian.evidence.rows import NULLS
from pipeline_guardian.model.patterns import regex

_TOTAL = regex(
    r"(?i)\W*+(?:[\w.$]++ )?(?:(?:sub-?)?total[es]?|totaal|sum(?:me|a|ma)?|gesamt[a-z]*+|count|average)\b(?!\.\w).*"
)
# As Snowflake prints a name, or as people type one. "Yhteensä" and "3 rows" are neither.
_A_NAME = regex(r"[A-Z_][A-Z0-9_$]*+|[a-z_][a-z0-9_$]*+|\S*[_./$]\S++")
# Snowflake fills these in every row that has them.
_ALWAYS_FILLED = (
    *("database_name", "schema_name", "state", "status", "stale"),
    *("created_on", "scheduled_time", "last_load_time", "data_timestamp"),
)


def names_a_total(cell: str) -> bool:
    return len(cell) < 100 and bool(_TOTAL.fullmatch(cell))


def take_out_totals(result: Result) -> list[str]:
    """Gives their places. A long result packs only rows that have a time, which these lack."""
    filled = [place for place, column in enumerate(result.columns) if column in _ALWAYS_FILLED]
    sparse = (number for number, row in enumerate(result.rows) if not any(_is_filled(row[at]) for at in filled))
    added = {number for number in sparse if _was_added(result, number, lacks_columns=bool(filled))}
    places = [result.row_places[number] for number in sorted(added)]
    if added:
        result.rows = [row for number, row in enumerate(result.rows) if number not in added]
        result.row_places = [place for number, place in enumerate(result.row_places) if number not in added]
    return places


def _is_filled(cell: object) -> bool:
    """A total may stand under any column, and so may its label."""
    return (
        cell is not None
        and (text := str(cell).strip()) not in NULLS
        and not (text.isdecimal() and len(text) < 5)
        and not names_a_total(text)
    )


def _was_added(result: Result, number: int, *, lacks_columns: bool) -> bool:
    cells = [text for cell in result.rows[number] if cell is not None and (text := str(cell).strip()) not in NULLS]
    is_last = number == len(result.rows) - 1
    if not (lacks_columns or len(cells) < len(result.columns) or (is_last and number)):
        return False
    match [cell for cell in cells if cell != "-" and whole_reading(cell) is None]:
        case []:
            return is_last and _adds_up(result, result.rows[number])
        case [label]:
            return not shows_a_fault(label) and (
                names_a_total(label) or (lacks_columns and not _A_NAME.fullmatch(label))
            )
    return False


def _adds_up(result: Result, last: Sequence[object]) -> bool:
    """With no label, only its sums tell a total from a row that lost its name."""
    cells = zip(result.columns, last, strict=True)
    sums = [(column, total) for column, cell in cells if (total := whole_reading(str(cell)))]
    return 0 < len(sums) < len(last) and all(
        sum(whole_reading(str(cell)) or 0 for cell in result.cells(column)) == 2 * total for column, total in sums
    )
