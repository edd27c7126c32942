"""One query's result, whatever form it was found in."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

from msgspec import Struct, field

from pipeline_guardian.evidence.packed import PackedRows


class Places(Sequence[str]):
    """The places of a batch's rows, written out only when one is asked for."""

    def __init__(self, before: str, numbers: Sequence[int], after: str = "") -> None:
        self._before, self._numbers, self._after = before, numbers, after

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, number: Any) -> Any:
        return f"{self._before}{self._numbers[number]}{self._after}"


class Result(Struct):
    columns: list[str]
    place: str
    rows: list[Sequence[object]] = field(default_factory=list)
    # For each row, its line, or its position in a JSON array.
    row_places: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    # The text just before it, which may be the statement that it answers.
    preamble: str = ""
    # The printer left out some of its columns.
    hides_columns: bool = False
    # Semicolons separate its cells, as where the comma is the decimal mark.
    has_semicolons: bool = False
    # Its footer counts this many more rows than there are.
    rows_left_out: int = 0
    # Most rows of a long result are here instead. Its first row is always among `rows`.
    packed: list[tuple[PackedRows, Places]] = field(default_factory=list)

    @property
    def size(self) -> int:
        return len(self.rows) + sum(len(rows) for rows, _ in self.packed)

    def every_row(self) -> Iterator[tuple[Sequence[object], str]]:
        """With its place."""
        yield from zip(self.rows, self.row_places, strict=True)
        for rows, places in self.packed:
            yield from zip(rows, places, strict=True)

    def distinct(self, column: str) -> set[str]:
        """The distinct cells of a column that are not empty, as text."""
        return set(map(str, filter(None, self.cells(column))))

    def cells(self, column: str, *, may_matter: Callable[[str], object] = bool) -> Iterator[object]:
        """A packed batch is passed over if `may_matter` rules out its column, which it is given as JSON."""
        if column not in self.columns:
            return iter(())
        place = self.columns.index(column)
        packed = (rows.column(place) for rows, _ in self.packed if may_matter(rows.column_as_json(place).decode()))
        return chain(map(itemgetter(place), self.rows), chain.from_iterable(packed))

    def values(self, column: str) -> set[str]:
        """The same, in lower case."""
        return {cell.strip().lower() for cell in self.distinct(column)}

    def add_column(self, column: str, value: object) -> None:
        self.columns.append(column)
        self.rows = [[*row, value] for row in self.rows]
        self.packed = [(rows.with_column(value), places) for rows, places in self.packed]

    def add(self, cells: Sequence[object], place: str) -> None:
        if len(cells) == len(self.columns):
            self.rows.append(cells)
            self.row_places.append(place)
        else:
            self.unreadable.append(place)
