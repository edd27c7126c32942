"""Finds the results in JSON that has no envelope, in any of the shapes that clients and pandas write."""

from collections.abc import Iterable, Iterator
from typing import Any

from pipeline_guardian.evidence.formats.envelopes import Envelope, is_envelope
from pipeline_guardian.evidence.formats.pastes import columns
from pipeline_guardian.evidence.formats.pastes.blocks import Block, JsonValue, Leftover
from pipeline_guardian.evidence.formats.pastes.results import Places, Result
from pipeline_guardian.evidence.formats.pastes.statements import selected_columns
from pipeline_guardian.evidence.packed import PackedArray
from pipeline_guardian.evidence.rows import column_key

# COPY INTO always gives these columns, so its rows can be read without their names.
_COPY_RESULT = (
    *("file", "status", "rows_parsed", "rows_loaded", "error_limit", "errors_seen", "first_error", "first_error_line"),
    *("first_error_character", "first_error_column_name"),
)


def results_in(blocks: Iterable[Block]) -> Iterator[Result | Leftover | Envelope]:
    """Consecutive rows that were printed one to a line are one result."""
    pending: list[JsonValue] = []
    for block in blocks:
        if isinstance(block, JsonValue) and (_is_row(block.value) or _is_bare_row(block.value)):
            pending.append(block)
            continue
        yield from _from_lines(pending)
        pending = []
        yield from _from_value(block) if isinstance(block, JsonValue) else [block]
    yield from _from_lines(pending)


def _from_lines(lines: list[JsonValue]) -> Iterator[Result]:
    preamble = lines[0].preamble if lines else ""
    yield from _from_rows([(line.value, line.place) for line in lines if isinstance(line.value, dict)], preamble)
    if bare := [line for line in lines if isinstance(line.value, list)]:
        yield _from_bare_rows([line.value for line in bare], bare[0].place, preamble)


def _is_status(value: dict[str, Any]) -> bool:
    return any(str(key).lower() == "executionstate" for key in value)


def _is_row(value: object) -> bool:
    if not isinstance(value, dict) or is_envelope(value) or _is_status(value) or "columns" in value:
        return False
    wraps = any(isinstance(cell, list) and cell and isinstance(cell[0], dict) for cell in value.values())
    named = any(column_key(key) in columns.KNOWN for key in value)
    return (named or not wraps) and not _data_frame_rows(value)


def _is_bare_row(value: object) -> bool:
    return isinstance(value, list) and bool(value) and not any(isinstance(cell, list | dict) for cell in value)


def _data_frame_rows(value: dict[str, Any]) -> list[dict[str, Any]]:
    """pandas writes a frame as its columns by row number, its rows by number, or its columns as lists."""
    parts = list(value.values())
    if not parts or len({type(part) for part in parts}) > 1 or not isinstance(parts[0], dict | list):
        return []
    if any(len(part) != len(parts[0]) for part in parts):
        return []
    if isinstance(parts[0], list):
        is_a_frame = columns.is_header(list(value)) and all(map(_is_bare_row, parts))
        return [dict(zip(value, cells, strict=True)) for cells in zip(*parts, strict=True)] if is_a_frame else []
    if any(part.keys() != parts[0].keys() for part in parts):
        return []
    if columns.is_header(list(value)):
        return [{column: cells[number] for column, cells in value.items()} for number in parts[0]]
    return parts if columns.is_header(list(parts[0])) else []


def _from_value(block: JsonValue) -> Iterator[Result | Envelope]:
    value, place = block.value, block.place
    if isinstance(value, PackedArray):
        yield from _from_packed(value, place, block.preamble)
    elif isinstance(value, list):
        yield from _from_list(value, place, block.preamble)
    elif not isinstance(value, dict):
        yield Result([], place, unreadable=[] if value is None else [place or "the value"])
    elif is_envelope(value):
        yield value
    elif _is_status(value):
        yield Result(["pipe", "status"], place, [[value.get("pipe"), value]], [place], preamble=block.preamble)
    elif isinstance(value.get("columns"), list) and isinstance(rows := value.get("rows", value.get("data")), list):
        result = Result([str(column) for column in value["columns"]], place, preamble=block.preamble)
        for number, cells in enumerate(rows):
            result.add(cells if isinstance(cells, list) else [], f"{place}.rows[{number}]")
        yield result
    elif frame := _data_frame_rows(value):
        yield from _from_list(list(frame), place, block.preamble)
    else:
        yield from _from_wrapper(value, place, block.preamble)


def _from_list(values: list[Any], place: str, preamble: str) -> Iterator[Result | Envelope]:
    if not values:
        yield Result([], place)
    elif all(map(_is_bare_row, values)):
        yield _from_bare_rows(values, place, preamble)
    else:
        is_row = list(map(_is_row, values))
        rows = [(row, f"{place}[{number}]") for number, row in enumerate(values) if is_row[number]]
        yield from _from_rows(rows, preamble)
        for number, value in enumerate(values):
            yield from () if is_row[number] else _from_value(JsonValue(value, f"{place}[{number}]", preamble))


def _from_packed(array: PackedArray, place: str, preamble: str) -> Iterator[Result | Envelope]:
    """Rows that all have the same keys stay packed."""
    (keys, first), *others = array.batches()
    if not keys or any(theirs != keys for theirs, _ in others) or not _is_row(dict(zip(keys, first[0], strict=True))):
        yield from _from_list(array.unpacked(), place, preamble)
        return
    row_places = [f"{place}[{position}]" for position in first.positions]
    result = Result(list(keys), f"{place}[0]", list(first), row_places, preamble=preamble)
    result.packed = [(rows, Places(f"{place}[", rows.positions, "]")) for _, rows in others]
    yield result


def _from_wrapper(value: dict[str, Any], place: str, preamble: str) -> Iterator[Result | Envelope]:
    """Such as {"tasks": [...]} or {"data": [...]}."""
    for key, wrapped in value.items():
        if isinstance(wrapped, list) or (isinstance(wrapped, dict) and "fields" not in wrapped):
            said = f"{preamble} SHOW {key.replace('_', ' ')} {key}"
            inner = JsonValue(wrapped, f"{place}.{column_key(key)[:40]}", said)
            yield from _from_lines([inner]) if _is_row(wrapped) else _from_value(inner)
        elif key == "observed_at":
            yield Result(["now"], place, [[wrapped]], [place])


def _from_bare_rows(rows: list[Any], place: str, preamble: str) -> Result:
    """Rows with no names take them from their first row, or from the SELECT above them."""
    if columns.is_header(list(map(str, rows[0]))):
        header, rows = list(map(str, rows[0])), rows[1:]
    elif len(rows[0]) == len(_COPY_RESULT) and "LOAD" in str(rows[0][1]):
        header = list(_COPY_RESULT)
    elif len(header := selected_columns(preamble)) != len(rows[0]):
        header = ["status"] if len(rows[0]) == 1 else [f"_{number}" for number in range(len(rows[0]))]
    result = Result(header, place, preamble=preamble)
    for number, cells in enumerate(rows):
        result.add(cells, f"{place}[{number}]")
    return result


def _from_rows(rows: list[tuple[dict[str, Any], str]], preamble: str) -> Iterator[Result]:
    """Rows may leave out their empty columns, so those whose keys nest within another's join it."""
    shapes = sorted({frozenset(row) for row, _ in rows if row}, key=lambda keys: (-len(keys), sorted(map(str, keys))))
    results: dict[frozenset[str], Result] = {}
    widest: list[frozenset[str]] = []
    for shape in shapes:
        holder = next((wide for wide in widest[:50] if shape <= wide), None)
        results[shape] = results[holder] if holder else Result(sorted(shape, key=str), "", preamble=preamble)
        widest += [] if holder else [shape]
    for row, place in rows:
        if row:
            result = results[frozenset(row)]
            result.place = result.place or place
            result.add([row.get(column) for column in result.columns], place)
    return (results[shape] for shape in widest)
