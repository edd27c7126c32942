"""Reads what pipes and tasks depend on: stages, procedures, and the objects that runs were seen to use."""

from collections import defaultdict
from collections.abc import Iterator

from pipeline_guardian.evidence.intake import Intake
from pipeline_guardian.evidence.rows import Row, own_name
from pipeline_guardian.model.names import Name, NameIndex, name_as_given
from pipeline_guardian.model.objects import Access, Kind, Procedure
from pipeline_guardian.sql.procedures.languages import read_procedure

_KINDS = {"VIEW": Kind.VIEW, "MATERIALIZED_VIEW": Kind.VIEW, "STREAM": Kind.STREAM, "DYNAMIC_TABLE": Kind.DYNAMIC_TABLE}


def _access(row: Row, name: str, domain: str, *, writes: bool) -> Iterator[Access]:
    text, kind = row.text(name), row.word(domain) or "TABLE"
    is_relation = kind in _KINDS or kind.endswith("TABLE")
    if text and is_relation and text != "TRUNCATED" and "SNOWPARK_TEMP_" not in text:
        yield Access(name_as_given(text), writes, _KINDS.get(kind))


def read_accesses(intake: Intake) -> NameIndex[tuple[Access, ...]]:
    """From ACCESS_HISTORY's own rows, or the collector's summary of them."""
    rows = list(intake.rows("access_history"))
    runs = intake.rows("task_history") if any(row.has("query_id", "root_query_id") for row in rows) else ()
    task_of = {query: own_name(run) for run in runs if (query := run.text("query_id"))}
    seen: dict[Name, set[Access]] = defaultdict(set)
    for row in rows:
        if task := row.exact_name("task_database", "task_schema", "task_name"):
            seen[task].update(_access(row, "object_name", "object_domain", writes=row.word("access") == "WRITE"))
        elif task := task_of.get(row.text("root_query_id") or row.text("query_id") or ""):
            for column in ("direct_objects_accessed", "objects_modified"):
                for used in (row.nested(column, entry) for entry in row.items(column) if isinstance(entry, dict)):
                    seen[task].update(_access(used, "objectname", "objectdomain", writes=column == "objects_modified"))
    index: NameIndex[tuple[Access, ...]] = NameIndex()
    for task, accesses in sorted(seen.items(), key=lambda entry: entry[0]):
        # Snowflake lists the target of a MERGE or an UPDATE as read too.
        written = {access.name for access in accesses if access.writes}
        kept = (access for access in accesses if access.writes or access.name not in written)
        index.add(task, tuple(sorted(kept, key=repr)))
    return index


def read_stage_urls(intake: Intake) -> dict[Name, str]:
    stages = intake.gather({"stages": own_name})
    return {name: url for name, rows in stages.items() if (url := intake.newest(rows["stages"], name).label("url"))}


def _procedure_name(row: Row) -> Name | None:
    name = row.exact_name("procedure_catalog", "procedure_schema", "procedure_name")
    if name is None:
        row.refuse("procedure_name", "the row names no procedure. Include the PROCEDURE_NAME column.")
    return None if row.time("deleted") else name


def read_procedures(intake: Intake) -> Iterator[Procedure]:
    for name, rows in intake.gather({"procedures": _procedure_name}).items():
        overloads: dict[str, list[Row]] = defaultdict(list)
        for version in rows["procedures"]:
            overloads[version.text("argument_signature") or ""].append(version)
        for signature, versions in sorted(overloads.items()):
            visible = [version for version in versions if version.text("procedure_definition")]
            row = intake.newest_if_any(visible, name)
            text = row.text("procedure_definition") if row else None
            language = row.word("procedure_language") if row else None
            yield read_procedure(name, signature, text, language, versions[0].object_name("procedure_owner"))
