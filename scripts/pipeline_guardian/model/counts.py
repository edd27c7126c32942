"""What count-only queries and data metrics say about a table."""

from msgspec import Struct

from pipeline_guardian.model.times import Instant


class Comparison(Struct, frozen=True):
    """A table against its source, over one window. With no bounds, it is the whole table."""

    start: Instant | None = None
    end: Instant | None = None
    checked_at: Instant | None = None
    target_count: float | None = None
    source_count: float | None = None
    target_total: float | None = None
    source_total: float | None = None
    # Rows that only one side has, which equal counts would hide.
    differing_rows: float | None = None

    @property
    def count_variance(self) -> float | None:
        if self.differing_rows:
            return self.differing_rows / (self.source_count or self.differing_rows)
        return _variance(self.target_count, self.source_count)

    @property
    def total_variance(self) -> float | None:
        return _variance(self.target_total, self.source_total)


def _variance(target: float | None, source: float | None) -> float | None:
    if target is None or source is None:
        return None
    return round(abs(target - source) / (abs(source) or abs(target) or 1), 12)


class Duplicates(Struct, frozen=True):
    count: int
    checked_at: Instant | None
    # None when the query grouped by the table's key. Else a metric's columns, or none for whole rows.
    columns: tuple[str, ...] | None = None


class Counts(Struct, frozen=True):
    comparisons: tuple[Comparison, ...] = ()
    duplicates: tuple[Duplicates, ...] = ()
    failed_assertions: int | None = None
    # The time of its newest row, or of its last change.
    newest: Instant | None = None
