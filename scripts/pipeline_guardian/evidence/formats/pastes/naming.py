"""Gives a result's columns their usual names, and its rows the object that they are about."""

import re
from collections import Counter

from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.evidence.datasets.declaration import ALIASES
from pipeline_guardian.evidence.formats.pastes.columns import LOAD_ALIASES
from pipeline_guardian.evidence.formats.pastes.results import Result
from pipeline_guardian.evidence.formats.pastes.statements import PIPE_STATUS_CALL, objects_named_in
from pipeline_guardian.evidence.rows import column_key
from pipeline_guardian.model.evidence import Gap
from pipeline_guardian.model.names import Name, printed
from pipeline_guardian.model.patterns import regex

_STAND_INS = {"copy_history": "TABLE", "task_history": "TASK", "dynamic_table_refresh_history": "DYNAMIC_TABLE"}
# Snowpark and pandas end a long cell with dots.
_CUT_SHORT = ("...", "\u2026")
_STATE_OF_A_PIPE = regex(r'"executionState":\s*"(\w+)"')
# An Iceberg table's status has an executionState too.
_OF_A_TABLE = regex("auto.?refresh.?status", re.IGNORECASE)
_REFRESH_STATUS_CALL = regex(r"SYSTEM\$AUTO_REFRESH_STATUS\s*\(\s*'([^']+)'", re.IGNORECASE)
_TABLE_IN_AN_ERROR = regex(r'"([^"]+)"\["')


def with_usual_columns(result: Result) -> Result:
    if statuses := _refresh_status(result) or _pipe_statuses(result):
        return statuses
    keys = [column_key(name) or f"_{place}" for place, name in enumerate(result.columns)]
    is_about_files = "status" in keys and not {"file", "file_name"}.isdisjoint(keys)
    # Access history has a TASK_NAME of its own.
    aliases = LOAD_ALIASES if is_about_files else {} if "access" in keys else ALIASES
    result.columns = [aliases[key] if key in aliases and aliases[key] not in keys else key for key in keys]
    return result


def _refresh_status(result: Result) -> Result | None:
    """SYSTEM$AUTO_REFRESH_STATUS gives what SHOW ICEBERG TABLES holds for one table."""
    asked = " ".join([result.preamble, *map(str, result.columns)])
    names = set(_REFRESH_STATUS_CALL.findall(asked))
    if len(names) != 1 or len(result.rows) != 1 or PIPE_STATUS_CALL.search(asked):
        return None
    cells = [cell for cell in result.rows[0] if "executionState" in str(cell)]
    status = cells[0] if cells else dict(zip(result.columns, result.rows[0], strict=True))
    table = Result(["qualified_name", "auto_refresh_status"], result.place, unreadable=result.unreadable)
    table.add([names.pop(), status], result.row_places[0])
    return table if "executionState" in str(status) else None


def _pipe_statuses(result: Result) -> Result | None:
    """A status is named by its column's header, by a cell beside it, or by the statement above it."""
    keys = list(map(column_key, result.columns))
    calls = [PIPE_STATUS_CALL.search(str(heading)) for heading in result.columns]
    places = [
        place
        for place, call in enumerate(calls)
        if result.rows
        and (call or "executionState" in str(result.rows[0][place])[:200])
        and not _OF_A_TABLE.search(str(result.columns[place]))
    ]
    if not places:
        return None
    asked_about = list(map(printed, objects_named_in(result.preamble, "pipe_status")))
    in_statement = dict(zip(places, asked_about, strict=True)) if len(asked_about) == len(places) else {}
    beside = next((place for place, key in enumerate(keys) if key in ("pipe", "pipe_name", "name")), None)
    statuses = Result(
        ["pipe", "status"], result.place, unreadable=result.unreadable, rows_left_out=result.rows_left_out
    )
    for place in places:
        in_header = call[1].replace("''", "'") if (call := calls[place]) else None
        for row, row_place in result.every_row():
            name = in_header or (None if beside is None else row[beside]) or in_statement.get(place)
            status = row[place]
            if isinstance(status, str) and status.endswith(_CUT_SHORT) and (state := _STATE_OF_A_PIPE.search(status)):
                status, statuses.hides_columns = {"executionState": state[1]}, True
            statuses.add([name, status], row_place if len(places) == 1 else f"{row_place}, column {place + 1}")
    return statuses


def _has_dots(cells: str) -> bool:
    return any(dots in cells for dots in _CUT_SHORT)


def names_cut_short(result: Result, place: str) -> list[Gap]:
    """Two names that were cut to the same text pass for one, whose success would hide the other's failure."""
    for column in ("name", "qualified_name", "file_name", "table_name", "pipe_name", "pipe"):
        counts = Counter(map(str, result.cells(column, may_matter=_has_dots)))
        if any(count > 1 and cell.endswith(_CUT_SHORT) for cell, count in counts.items()):
            problem = f"The values of {column.upper()} were cut short, so rows could not be told apart, at"
            return [Gap(problem, "Print them whole, as show(max_width=1000) does.", place)]
    return []


def name_the_object(result: Result, dataset: str, place: str) -> list[Gap]:
    """A history of one object often leaves its name to the statement."""
    name_columns = DATASETS[dataset].subject
    if dataset not in _STAND_INS or not {name_columns[-1], "qualified_name"}.isdisjoint(result.columns):
        return []
    # Below several statements, nothing says which of them a result answers.
    asked_about = objects_named_in(result.preamble, dataset)
    name = asked_about[0] if len(asked_about) == 1 else _table_in_errors(result)
    if name is None and dataset == "copy_history" and result.values("pipe_name") - {"null", "none"}:
        return []
    taken_for = name or (f"UNNAMED_{_STAND_INS[dataset]}",)
    for column, part in zip(reversed(name_columns), reversed(taken_for), strict=False):
        if column not in result.columns:
            result.add_column(column, part)
    if name:
        return []
    # Were the runs several objects', one's success would hide another's failure. Each file stands alone.
    problem = f"These rows name no object, and were taken for {taken_for[0]}"
    return [Gap(problem, f"Include {name_columns[-1].upper()}.", place, fails_gate=dataset != "copy_history")]


def _table_in_errors(result: Result) -> Name | None:
    columns = result.distinct("first_error_column_name")
    tables = {found[1] for column in columns if (found := _TABLE_IN_AN_ERROR.match(column))}
    return (tables.pop(),) if len(tables) == 1 else None
