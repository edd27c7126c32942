"""Sets aside a result's rows that have a bad cell. A bundle with one is refused, but a paste loses only that row."""

from collections.abc import Callable

import msgspec

from pipeline_guardian.evidence.batches import Batch, ColumnReader, cut_into_batches
from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.evidence.datasets.declaration import Holds
from pipeline_guardian.evidence.formats.pastes.results import Result
from pipeline_guardian.evidence.rows import NULLS, Origin, Row, column_index
from pipeline_guardian.model.evidence import EvidenceError
from pipeline_guardian.model.timestamps import AmbiguousDate

_CELL_READERS: dict[Holds, Callable[[Row, str], object]] = {
    Holds.TIME: Row.time,
    Holds.FLAG: Row.flag,
    Holds.NUMBER: Row.count,
    Holds.DECIMAL: Row.number,
    Holds.JSON: Row.parsed,
    Holds.SCHEDULING_STATE: Row.parsed,
    Holds.PIPE_STATUS: Row.nested,
    Holds.REFRESH_STATUS: Row.nested,
}
_ANY_JSON = msgspec.json.Decoder(msgspec.Raw)


def readable_batches(result: Result, dataset: str, origin: Origin) -> list[Batch]:
    """Raises the first error if no row is left."""
    index = column_index(result.columns, origin.place + result.place)
    given = [
        *cut_into_batches(result.rows, index, origin, result.row_places),
        *(Batch(rows, index, origin, places) for rows, places in result.packed),
    ]
    checker = _RowChecker(result, dataset)
    kept = [batch if checker.passes_whole(batch) else batch.only(checker.readable_rows(batch)) for batch in given]
    if checker.first_error and not any(kept):
        raise checker.first_error
    return [batch for batch in kept if batch]


class _RowChecker:
    def __init__(self, result: Result, dataset: str) -> None:
        holds = {"created_on": Holds.TIME, **DATASETS[dataset].columns}
        self._checks = [(name, kind) for kind in _CELL_READERS for name in result.columns if holds.get(name) is kind]
        self._keeps_deleted = DATASETS[dataset].explains
        needs = () if DATASETS[dataset].explains or dataset == "pipe_status" else DATASETS[dataset].needs
        self._needed = [column for column in result.columns if column in needs]
        self._unreadable = result.unreadable
        self.first_error: EvidenceError | None = None

    def passes_whole(self, batch: Batch) -> bool:
        """A quick check, a column at a time. If it fails, each row is looked at."""
        if self._needed and not any(all(batch.raw(column)) for column in self._needed):
            return False
        if not self._keeps_deleted and not set(map(str, batch.raw("deleted"))) <= NULLS:
            return False
        try:
            for column, kind in self._checks:
                _check_column(batch, column, kind)
        except (EvidenceError, msgspec.DecodeError, RecursionError, TypeError, ValueError):
            return False
        return True

    def readable_rows(self, batch: Batch) -> list[int]:
        kept: list[int] = []
        for number, row in enumerate(batch):
            try:
                if self._needed and all(row.raw(column) in (None, "") for column in self._needed):
                    row.refuse(self._needed[0], "it is empty. Copy the row again.")
                for column, kind in self._checks:
                    _CELL_READERS[kind](row, column)
            except EvidenceError as error:
                if isinstance(error.__context__, AmbiguousDate):
                    raise
                self.first_error = self.first_error or error
                self._unreadable.append(row.place.removeprefix(row.origin.place))
            else:
                kept += [number] if self._keeps_deleted or row.value("deleted") is None else []
        return kept


def _check_column(batch: Batch, column: str, kind: Holds) -> None:
    if kind is Holds.TIME:
        batch.times(column)
    elif kind is Holds.NUMBER:
        batch.counts(column)
    elif kind is Holds.JSON:
        list(map(_ANY_JSON.decode, filter(None, batch.texts(column))))
    else:
        ColumnReader(lambda row: _CELL_READERS[kind](row, column), column)(batch)
