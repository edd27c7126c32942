"""Reads the results of the count-only queries, a source's own counts, data metrics, and rows changed by the hour."""

from collections import defaultdict
from collections.abc import Iterator

from pipeline_guardian.evidence.history.raw_history import span
from pipeline_guardian.evidence.rows import Row
from pipeline_guardian.model.counts import Comparison, Counts, Duplicates
from pipeline_guardian.model.feeds import SetAside
from pipeline_guardian.model.history import Hour, Volume
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import HOUR, Instant, latest

_COUNTS, _TOTALS = ("target_count", "source_count", "differing_rows"), ("target_total", "source_total")
_NO_TABLE = "the row names no table. Include TABLE_NAME."


def counted_table(row: Row) -> Name:
    return row.reference("table_name") or row.refuse("table_name", _NO_TABLE)


def measured_table(row: Row) -> Name:
    return row.exact_name("table_database", "table_schema", "table_name") or row.refuse("table_name", _NO_TABLE)


def changed_table(row: Row) -> Name:
    return row.exact_name("database_name", "schema_name", "table_name") or row.refuse("table_name", _NO_TABLE)


def _checked_at(row: Row) -> Instant | None:
    return row.time(row.first_filled("checked_at", "measurement_time")) or row.origin.at


def _oldest_first(rows: list[Row]) -> Iterator[Row]:
    return iter(sorted(rows, key=lambda row: (_checked_at(row) or 0.0, row.fingerprint())))


def read_counts(results: list[Row], metrics: list[Row]) -> Counts:
    """A later result replaces an earlier one. The two sides of a comparison may come in separate rows."""
    windows: dict[tuple[Instant | None, Instant | None], Comparison] = {}
    duplicates: dict[tuple[str, ...] | None, Duplicates] = {}
    counts = Counts()

    def compare(row: Row, start: Instant | None, end: Instant | None, measures: dict[str, float | None]) -> None:
        if known := {key: float(value) for key, value in measures.items() if value is not None}:
            earlier = windows.get((start, end), Comparison(start, end))
            checked_at = _checked_at(row) if known.keys() & {"target_count", "target_total"} else earlier.checked_at
            windows[start, end] = replace(earlier, checked_at=checked_at, **known)

    for row in _oldest_first(metrics):
        metric = row.word("metric_name")
        value = row.count("value") if metric in ("DUPLICATE_COUNT", "ROW_COUNT", "FRESHNESS") else None
        if metric == "DUPLICATE_COUNT" and value is not None:
            columns = tuple(sorted(name[-1] for name in row.names("argument_names")))
            duplicates[columns] = Duplicates(value, _checked_at(row), columns)
        elif metric == "ROW_COUNT":
            compare(row, None, None, {"target_count": value})
        elif value is not None and (at := _checked_at(row)):
            counts = replace(counts, newest=at - value)
    for row in _oldest_first(results):
        measures = {key: row.count(key) if key in _COUNTS else row.number(key) for key in (*_COUNTS, *_TOTALS)}
        compare(row, row.time("window_start"), row.time("window_end"), measures)
        for column, grouping in (("duplicate_keys", None), ("duplicate_rows", ())):
            if (count := row.count(column)) is not None:
                duplicates[grouping] = Duplicates(count, _checked_at(row), grouping)
        if (failed := row.count("failed_assertions")) is not None:
            counts = replace(counts, failed_assertions=failed)
        if row.value("window_end") is None:
            counts = replace(counts, newest=latest(counts.newest, row.time("last_row_at")))
    return replace(counts, comparisons=tuple(windows.values()), duplicates=tuple(duplicates.values()))


def read_set_aside(results: list[Row]) -> SetAside | None:
    counted = [row for row in _oldest_first(results) if row.count("rows_set_aside") is not None]
    if not counted:
        return None
    row = counted[-1]
    return SetAside(
        row.count("rows_set_aside") or 0, row.time("first_error_at"), row.time("last_error_at"), _checked_at(row)
    )


def read_volume(rows: list[Row]) -> Volume:
    by_hour: dict[Instant, dict[Instant, int]] = defaultdict(dict)
    for row in rows:
        start = row.time("start_time") or row.refuse("start_time", "the row has no time. Include START_TIME.")
        changed = (row.count("rows_added") or 0) + (row.count("rows_updated") or 0)
        seen = by_hour[start // HOUR * HOUR]
        seen[start] = max(seen.get(start, 0), changed)
    hours = tuple(Hour(start, 1, 1, 0, sum(seen.values()), 0.0) for start, seen in sorted(by_hour.items()))
    since, through = span(row.origin for row in rows)
    return Volume(hours, since or (hours[0].start if hours else None), through)
