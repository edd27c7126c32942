"""Reads tables: their inventory rows, loads, volumes and counts."""

from collections.abc import Iterator

from pipeline_guardian.evidence.activity.definitions import described_table
from pipeline_guardian.evidence.history.loads import Files
from pipeline_guardian.evidence.history.raw_history import RawHistory, joined
from pipeline_guardian.evidence.history.summaries import summarize_loads, tally
from pipeline_guardian.evidence.intake import Intake, listing_fields, own_name
from pipeline_guardian.evidence.objects.auto_refresh import of_an_external_table, of_an_iceberg_table
from pipeline_guardian.evidence.objects.counts import (
    changed_table,
    counted_table,
    measured_table,
    read_counts,
    read_set_aside,
    read_volume,
)
from pipeline_guardian.evidence.rows import Row
from pipeline_guardian.model.history import Load, LoadHistory, Outcome
from pipeline_guardian.model.names import Name, printed
from pipeline_guardian.model.objects import Table
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import DAY, latest


def read_tables(intake: Intake, files: Files) -> Iterator[Table]:
    for name, rows in intake.gather(_TABLE_NAMERS, files.tables).items():
        table = Table(
            id=printed(name),
            name=name,
            loads=_load_history(joined(files.tables, rows.spellings), files, intake),
            counts=read_counts(rows["reconciliation"], rows["data_metrics"]),
            volume=read_volume(rows["table_dml_history"]),
            set_aside=read_set_aside(rows["reconciliation"]),
        )
        # The views serve where SHOW TABLES, which says more, is absent.
        shown = [row for row in rows["tables"] if row.value("table_name") is None]
        if row := intake.newest(shown, name) or max(rows["tables"] + rows["table_details"], key=_created, default=None):
            days = row.number("retention_time")
            table = replace(
                table,
                **listing_fields(row),
                change_tracking=row.flag("change_tracking"),
                retention=None if days is None else days * DAY,
                logs_errors=bool(row.flag("error_logging")),
            )
        described = rows["tables"] + rows["table_details"]
        table = replace(table, last_altered=latest(*(row.time("last_altered") for row in described)))
        for dataset, read in (("iceberg_tables", of_an_iceberg_table), ("external_tables", of_an_external_table)):
            if row := intake.newest(rows[dataset], name):
                table = replace(table, **listing_fields(row), auto_refresh=read(row, name, intake))
        yield table


def _load_history(raw_history: RawHistory[Load], files: Files, intake: Intake) -> LoadHistory:
    loads, repeats = files.share_out(raw_history.items)
    own = replace(raw_history, items=[load for load in loads if not load.pipe])
    whole = Outcome.SUCCEEDED
    paths = frozenset([load.path for load in loads if load.outcome is whole])
    return replace(
        summarize_loads(own, files.mended, keep_every_run=intake.keep_every_run), repeats=tally(repeats), paths=paths
    )


def _created(row: Row) -> tuple[float, str]:
    return row.time("created") or 0.0, row.fingerprint()


def _standing_table(row: Row) -> Name | None:
    is_gone = row.time("dropped_on") or row.time("deleted")
    return None if is_gone or "VIEW" in (row.word("table_type") or "") else described_table(row)


_TABLE_NAMERS = {
    "tables": _standing_table,
    "table_details": lambda row: _standing_table(row) if row.value("table_name") else None,
    "iceberg_tables": own_name,
    "external_tables": own_name,
    "table_dml_history": changed_table,
    "reconciliation": counted_table,
    "data_metrics": measured_table,
}
