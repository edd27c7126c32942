"""Reads tables: their inventory rows, loads, data metrics, and the results of the count-only queries."""

from collections.abc import Iterator

from pipeline_guardian.evidence.activity.definitions import described_table
from pipeline_guardian.evidence.history.loads import FileLoads
from pipeline_guardian.evidence.history.raw_history import RawHistory, joined
from pipeline_guardian.evidence.history.summaries import summarize_loads, tally
from pipeline_guardian.evidence.intake import Intake
from pipeline_guardian.evidence.rows import Row, listing_fields, own_name
from pipeline_guardian.model.counts import Comparison, Counts, Duplicates
from pipeline_guardian.model.history import Load, LoadHistory, Outcome
from pipeline_guardian.model.ingestion import SetAside
from pipeline_guardian.model.names import Name, printed
from pipeline_guardian.model.objects import Table
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import DAY, Instant, latest

_COUNTS, _TOTALS = ("target_count", "source_count", "differing_rows"), ("target_total", "source_total")
_NO_TABLE = "the row names no table. Include TABLE_NAME."


def read_tables(intake: Intake, files: FileLoads) -> Iterator[Table]:
    for name, rows in intake.gather_objects(Table, _TABLE_NAMERS, files.tables).items():
        table = Table(
            id=printed(name),
            name=name,
            loads=_load_history(joined(files.tables, rows.spellings), files, intake),
            counts=_counts(rows["reconciliation"], rows["data_metrics"]),
            set_aside=_set_aside(rows["reconciliation"]),
        )
        described = rows["tables"] + rows["table_details"]
        # The views serve where SHOW TABLES, which says more, is absent.
        shown = [row for row in rows["tables"] if row.value("table_name") is None]
        if row := intake.newest_if_any(shown, name) or max(described, key=_created, default=None):
            days = row.number("retention_time")
            table = replace(
                table,
                **listing_fields(row),
                change_tracking=row.flag("change_tracking"),
                retention=None if days is None else days * DAY,
                row_count=row.count(row.first_filled("rows", "row_count")),
                logs_errors=bool(row.flag("error_logging")),
            )
        yield replace(table, last_altered=latest(*(row.time("last_altered") for row in described)))


def read_last_reads(intake: Intake) -> dict[Name, Instant]:
    """By a table's, a view's or a dynamic table's whole name. These rows make no object known."""
    reads = ((own_name(row), at) for row in intake.rows("last_reads") if (at := row.time("last_read")))
    return dict(sorted(reads))


def _load_history(raw_history: RawHistory[Load], files: FileLoads, intake: Intake) -> LoadHistory:
    loads, repeats = files.assign_to_pipes(raw_history.items)
    own = replace(raw_history, items=[load for load in loads if not load.pipe])
    paths = frozenset([load.path for load in loads if load.outcome is Outcome.SUCCEEDED])
    if files.mended:  # a file that was sent again under another name has loaded too
        refused = {load.path for load in loads if load.failure and load not in files.mended}
        paths |= {load.path for load in loads if load in files.mended} - refused
    history = summarize_loads(own, files.mended, keep_every_run=intake.keep_every_run)
    return replace(history, repeats=tally(repeats), paths=paths)


def _created(row: Row) -> tuple[float, str]:
    return row.time("created") or 0.0, row.fingerprint()


def _standing_table(row: Row) -> Name | None:
    is_gone = row.time("dropped_on") or row.time("deleted")
    return None if is_gone or "VIEW" in (row.word("table_type") or "") else described_table(row)


def _counted_table(row: Row) -> Name:
    return row.reference("table_name") or row.refuse("table_name", _NO_TABLE)


def _measured_table(row: Row) -> Name:
    return row.exact_name("table_database", "table_schema", "table_name") or row.refuse("table_name", _NO_TABLE)


def _checked_at(row: Row) -> Instant | None:
    return row.time(row.first_filled("checked_at", "measurement_time")) or row.origin.at


def _oldest_first(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (_checked_at(row) or 0.0, row.fingerprint()))


def _counts(results: list[Row], metrics: list[Row]) -> Counts:
    """A later result replaces an earlier one. The two sides of a comparison may come in separate rows."""
    windows: dict[tuple[Instant | None, Instant | None], Comparison] = {}
    duplicates: dict[tuple[str, ...] | None, Duplicates] = {}
    counts = Counts()

    def compare(row: Row, start: Instant | None, end: Instant | None, measures: dict[str, float | None]) -> None:
        if given := {key: float(value) for key, value in measures.items() if value is not None}:
            earlier = windows.get((start, end), Comparison(start, end))
            checked_at = _checked_at(row) if given.keys() & {"target_count", "target_total"} else earlier.checked_at
            windows[start, end] = replace(earlier, checked_at=checked_at, **given)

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


def _set_aside(results: list[Row]) -> SetAside | None:
    counted = [(row, count) for row in _oldest_first(results) if (count := row.count("rows_set_aside")) is not None]
    if not counted:
        return None
    row, count = counted[-1]
    return SetAside(count, row.time("first_error_at"), row.time("last_error_at"), _checked_at(row))


_TABLE_NAMERS = {
    "tables": _standing_table,
    "table_details": lambda row: _standing_table(row) if row.value("table_name") else None,
    "reconciliation": _counted_table,
    "data_metrics": _measured_table,
}
