"""One row of a dataset, read by column name in either case. The only code that says what a raw cell means."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

from msgspec import Struct

from pipeline_guardian.evidence.numbers import DecimalMark, readings, whole_reading
from pipeline_guardian.evidence.privacy.labels import safe_label, shortened
from pipeline_guardian.model.evidence import EvidenceError
from pipeline_guardian.model.names import Name, name_as_given, parse_name, qualify, split_list
from pipeline_guardian.model.times import Instant, latest
from pipeline_guardian.model.timestamps import DEFAULT_TIME_FORMAT, AmbiguousDate, TimeFormat, parse_time

LONGEST_CELL, LONGEST_NULL, LARGEST_NUMBER = 1 << 24, 7, 1e19
_NULL_WORDS = r"null NULL Null None N/A n/a \N NaN nan NaT #N/A <NA> [NULL] <null> (null) <NULL>"
NULLS = frozenset(["", *_NULL_WORDS.split()])
# A spreadsheet saves true and false in its own language.
_TRUE = "true t y yes on 1 wahr vrai verdadero vero verdadeiro waar sant sand sann tosi prawda pravda igaz doğru истина"
_FALSE = "false f n no off 0 falsch faux falso onwaar falskt falsk usann epätosi fałsz nepravda hamis yanliş ложь"
_FLAGS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)


class Origin(Struct):
    """Where rows came from, and when they were true."""

    place: str
    time_format: TimeFormat = DEFAULT_TIME_FORMAT
    at: Instant | None = None
    since: Instant | None = None
    through: Instant | None = None
    saw_zoneless_time: bool = False
    # Its place among the results of one paste, in which a later one is newer.
    sequence: int = 0
    # None when its cells leave open what 1.250 means.
    decimal_mark: DecimalMark | None = "."


def column_key(name: object) -> str:
    return "_".join(str(name).lower().replace('"', " ").split())


def column_index(names: Sequence[object], place: str) -> dict[str, Any]:
    """Map each lower-case column name to its position."""
    index: dict[str, Any] = {}
    for position, name in enumerate(names):
        key = column_key(name)
        if index.setdefault(key, position) != position:
            raise EvidenceError(f"{place}: the column {safe_label(key)!r} appears twice. Keep one of them.")
    return index


def keyed_index(cells: Mapping[Any, object], place: str) -> dict[str, Any]:
    keys = list(cells)
    return {name: keys[position] for name, position in column_index(keys, place).items()}


class Row:
    __slots__ = ("given", "index", "origin", "position")

    def __init__(self, cells: Any, index: Mapping[str, Any], origin: Origin, position: int | str) -> None:
        self.given = cells
        self.index = index
        self.position = position
        self.origin = origin

    @property
    def place(self) -> str:
        return self.origin.place + (f"[{self.position}]" if isinstance(self.position, int) else self.position)

    def refuse(self, column: str, problem: str) -> NoReturn:
        # The cell itself is never echoed: it could be anything.
        place = self.place
        if place and not place.endswith(" "):
            place += ", " if place[-1].isdigit() else "."
        raise EvidenceError(f"{place}{column}: {problem}".removeprefix("."))

    def has(self, *columns: str) -> bool:
        return not self.index.keys().isdisjoint(columns)

    def first_filled(self, *columns: str) -> str:
        """Of several names for one column, the first that has a value."""
        return next((column for column in columns if self.value(column) is not None), columns[0])

    def raw(self, column: str) -> object:
        key = self.index.get(column)
        return None if key is None else self.given[key]

    def value(self, column: str) -> object:
        value = self.raw(column)
        if isinstance(value, str):
            if len(value) > LONGEST_CELL:
                self.refuse(column, "the cell is longer than 16 MiB. Shorten it, or leave the column out.")
            return None if len(value) <= LONGEST_NULL and value.strip() in NULLS else value
        return None if isinstance(value, float) and math.isnan(value) else value

    def with_cells(self, cells: Mapping[str, object]) -> "Row":
        return Row(cells, {column: column for column in cells}, self.origin, self.position)

    def cells(self, but: tuple[str, ...] = ()) -> list[tuple[str, object]]:
        return [(column, self.raw(column)) for column in sorted(self.index) if column not in but]

    def fingerprint(self) -> str:
        """Breaks ties between rows in a way that does not depend on their order."""
        return repr(self.cells())

    def text(self, column: str) -> str | None:
        value = self.value(column)
        if value is None or isinstance(value, str):
            return value
        if isinstance(value, dict | list):
            self.refuse(column, "expected text, but found an object or a list. Give the value as Snowflake prints it.")
        return str(value)

    def word(self, column: str) -> str | None:
        """A state or another enumerated value, as UPPER_CASE."""
        text = self.text(column)
        return "_".join(safe_label(text).upper().replace("-", " ").split()) or None if text else None

    def label(self, column: str) -> str | None:
        text = self.text(column)
        return safe_label(text) if text else None

    def object_name(self, column: str) -> str | None:
        """A role or a warehouse. A name is never a secret."""
        text = self.text(column)
        return shortened(text) if text else None

    def flag(self, column: str) -> bool | None:
        text = self.text(column)
        if text is not None and text.strip().lower() not in _FLAGS:
            self.refuse(column, "expected true or false. Correct the value, or set it to null.")
        return None if text is None else _FLAGS[text.strip().lower()]

    def number(self, column: str) -> float | None:
        text, mark = self.text(column), self.origin.decimal_mark
        if text is None:
            return None
        found = readings(text)
        if len(set(found.values())) < 2:
            return self._in_range(column, next(iter(found.values()), None))
        if mark is None:
            self.refuse(column, f"{text.strip()} could be a fraction or thousands. Write it as 1.25 or as 1250.")
        return found[mark]

    def count(self, column: str) -> int | None:
        text = self.text(column)
        if text is None:
            return None
        is_grouped = isinstance(self.raw(column), str)
        number = self._in_range(column, whole_reading(text) if is_grouped else readings(text).get("."))
        if not number.is_integer():
            self.refuse(column, "expected a whole number. Write it with no separator, such as 1250.")
        return int(number)

    def _in_range(self, column: str, number: float | None) -> float:
        if number is None or not abs(number) < LARGEST_NUMBER:
            self.refuse(column, "expected a number such as 1200. Correct the value, or set it to null.")
        return number

    def time(self, column: str) -> Instant | None:
        value = self.value(column)
        if value is None:
            return None
        try:
            instant, zoned = parse_time(value, self.origin.time_format)
        except AmbiguousDate:
            date = str(value).split()[0][:10]
            self.refuse(column, f"{date} could be day-first or month-first. Pass --date-order dmy or mdy.")
        except ValueError:
            self.refuse(column, "not a time. Write it as 2026-03-10T09:00:00Z or 2026-03-10 02:00:00.123 -0700.")
        self.origin.saw_zoneless_time |= not zoned
        return instant or None  # Snowflake prints 1970 for a time that has not come yet

    def parsed(self, column: str) -> object:
        """A VARIANT, whether it arrived parsed or as JSON text. Other text comes back as it is."""
        value = self.value(column)
        if not isinstance(value, str) or value.lstrip()[:1] not in ("[", "{"):
            return value
        try:
            return json.loads(value, strict=False)
        except (ValueError, RecursionError):
            self.refuse(column, "its JSON is cut off or invalid. Copy the whole cell again.")

    def nested(self, column: str, value: object = None) -> "Row":
        """An OBJECT column, or `value` found inside it, as a row of its own. Null gives an empty row."""
        cells = self.parsed(column) if value is None else value
        if cells is not None and not isinstance(cells, dict):
            self.refuse(column, "expected a JSON object. Give the value as Snowflake prints it.")
        position = f"{self.place.removeprefix(self.origin.place)}.{column}"
        return Row(cells, keyed_index(cells or {}, f"{self.place}.{column}"), self.origin, position)

    def items(self, column: str) -> list[object]:
        """An ARRAY, or comma-separated text."""
        value = self.parsed(column)
        if isinstance(value, str):
            return list(split_list(value))
        if value is not None and not isinstance(value, list):
            self.refuse(column, "expected a list. Give the value as Snowflake prints it.")
        return value or []

    def names(self, column: str) -> tuple[Name, ...]:
        names = self.items(column)
        if not all(isinstance(name, str) and name for name in names):
            self.refuse(column, 'expected a list of names, such as ["DB.SCHEMA.NAME"].')
        return tuple(name_as_given(str(name)) for name in names)

    def reference(self, column: str) -> Name | None:
        """A qualified name in text, which folds unless quoted."""
        text = self.text(column)
        return name_as_given(text) if text else None

    def exact_name(self, database: str, schema: str, name: str) -> Name | None:
        """A name spread over columns, which are exact. With no schema beside it, a name with dots is a whole one."""
        last = self.text(name) or (self.raw(name) if name == "name" else None)  # an object may be called NULL
        if not last or not isinstance(last, str):
            return None
        middle, first = self.text(schema), self.text(database)
        whole = parse_name(last) if "." in last else None
        if whole and len(whole) > 1 and (not middle or whole[:-1] == (first, middle)):
            return qualify(whole, (first, whole[0]) if first else ())
        return (first, middle, last) if first and middle else (middle, last) if middle else (last,)


def own_name(row: Row) -> Name:
    exact, qualified = row.exact_name("database_name", "schema_name", "name"), None
    if exact is None or len(exact) < 3:
        qualified = row.reference("qualified_name")
    return qualified or exact or row.refuse("name", "the row names no object. Include the NAME column.")


def listing_fields(row: Row) -> dict[str, Any]:
    """What an inventory row says of any kind of object."""
    return {
        "listed": True,
        "seen_at": row.origin.at,
        "owner": row.object_name("owner") or row.object_name("table_owner"),
        "created_on": row.time("created_on") or row.time("created"),
    }


def span(origins: Iterable[Origin]) -> tuple[Instant | None, Instant | None]:
    distinct = {id(origin): origin for origin in origins}.values()
    since = min((origin.since for origin in distinct if origin.since), default=None)
    return since, latest(*(origin.through for origin in distinct))
