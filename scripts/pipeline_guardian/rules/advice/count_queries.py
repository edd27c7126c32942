"""Count-only queries on a table. They return no row's values, and their results are evidence as they stand."""

from pipeline_guardian.model.findings import Finding
from pipeline_guardian.model.names import quoted
from pipeline_guardian.model.objects import Object, Stored
from pipeline_guardian.model.times import DAY, HOUR, iso
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.sql.quoting import identifier, literal


def tables_of(subject: Object, facts: Facts) -> list[Stored]:
    """Itself if it holds rows, else the tables that it writes."""
    return [subject] if isinstance(subject, Stored) else facts.pipeline.after(subject, Stored)


def key_of(table: Object, facts: Facts) -> tuple[str, ...]:
    """From the settings, else from a MERGE into it."""
    return facts.settings.about(table.id).key or facts.derived.merge_keys.get(table.id, ())


def _labelled(table: Object) -> str:
    return f"SELECT {literal(identifier(table.name))} AS table_name, CURRENT_TIMESTAMP() AS checked_at"


def duplicates(finding: Finding, facts: Facts) -> str:
    table = next(iter(tables_of(finding.subject, facts)), None)
    if table is None:
        return queries.history(finding.subject)
    name = identifier(table.name)
    if key := ", ".join(map(quoted, key_of(table, facts))):
        repeated = f"SELECT 1 FROM {name} GROUP BY {key} HAVING COUNT(*) > 1"
        return f"{_labelled(table)}, COUNT(*) AS duplicate_keys FROM ({repeated})"
    distinct = f"SELECT COUNT(*) FROM (SELECT DISTINCT * FROM {name})"
    return f"{_labelled(table)}, COUNT(*) - ({distinct}) AS duplicate_rows FROM {name}"


def window_counts(finding: Finding, facts: Facts) -> str:
    """Rows, a control total and the boundaries, for each day since the onset. The settings name the columns."""
    table, settings = finding.subject, facts.settings.about(finding.subject.id)
    measures = "COUNT(*) AS target_count"
    measures += f", SUM({quoted(settings.control_column)}) AS target_total" if settings.control_column else ""
    if settings.time_column is None:
        return f"{_labelled(table)}, {measures} FROM {identifier(table.name)}"
    time, start = quoted(settings.time_column), ((finding.signal.onset or facts.now or 0.0) - HOUR) // DAY * DAY
    return (
        f"{_labelled(table)}, DATE_TRUNC('day', {time}) AS window_start, DATEADD('day', 1, window_start) AS window_end,"
        f" {measures}, MIN({time}) AS first_row_at, MAX({time}) AS last_row_at FROM {identifier(table.name)}"
        f" WHERE {time} >= CAST({literal(iso(max(start, 0.0))[:10])} AS DATE) GROUP BY window_start"
    )


def set_aside(finding: Finding, facts: Facts) -> str:
    table = next(iter(tables_of(finding.subject, facts)), finding.subject)
    return (
        f"{_labelled(table)}, COUNT(*) AS rows_set_aside, MIN(timestamp) AS first_error_at,"
        f" MAX(timestamp) AS last_error_at FROM ERROR_TABLE({identifier(table.name)})"
    )
