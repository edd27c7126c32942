"""Turns parsed JSON into Evidence, once."""

from pipeline_guardian.evidence.activity.reader import read_activity
from pipeline_guardian.evidence.coverage import coverage_gaps, coverage_of
from pipeline_guardian.evidence.formats.documents import Document, open_documents
from pipeline_guardian.evidence.history.loads import Files
from pipeline_guardian.evidence.intake import Intake
from pipeline_guardian.evidence.objects.alerts import read_alerts
from pipeline_guardian.evidence.objects.channels import with_channels
from pipeline_guardian.evidence.objects.dynamic_tables import read_dynamic_tables
from pipeline_guardian.evidence.objects.exposed_secrets import datasets_with_secrets
from pipeline_guardian.evidence.objects.inventories import read_procedures, read_stage_urls, read_streams, read_views
from pipeline_guardian.evidence.objects.pipes import read_pipes
from pipeline_guardian.evidence.objects.snapshot import read_snapshots
from pipeline_guardian.evidence.objects.tables import read_tables
from pipeline_guardian.evidence.objects.tasks import read_tasks
from pipeline_guardian.evidence.timing import settle_times
from pipeline_guardian.model.evidence import Evidence, EvidenceError, Gap
from pipeline_guardian.model.names import free_id
from pipeline_guardian.model.objects import Object
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.settings import Settings
from pipeline_guardian.model.times import Instant
from pipeline_guardian.model.timestamps import parse_time

_NO_OBJECTS = Gap(
    "The evidence shows no task, stream, pipe, table or view",
    "Snowflake leaves out what a role cannot see. Run: pipeline-guardian doctor -c NAME",
)
_WORST_INTEGRITY = ("mismatch", "foreign", "verified", "not_used")


def read_bundle(bundle: object) -> Evidence:
    """For the collector, whose rows come with no settings and no project."""
    return read_documents(open_documents(bundle, Settings()), None, Settings())[0]


def read_documents(documents: list[Document], as_of: object, settings: Settings) -> tuple[Evidence, Intake]:
    """A project's files are left for `projects/`, which redacts dbt's errors with the same intake."""
    now, time_gaps = settle_times(documents, _instant(as_of, settings))
    intake = Intake([part for document in documents for part in document.parts], keep_every_run=settings.keep_every_run)
    objects = _objects(intake)
    typed, typed_edges = read_snapshots(documents, intake)
    procedures, stage_urls = tuple(read_procedures(intake)), read_stage_urls(intake)
    coverage, activity = coverage_of(intake.parts), read_activity(intake)
    evidence = Evidence(
        now=now,
        source=", ".join(sorted({each.head.label("evidence_source") or each.form for each in documents} - {""})),
        integrity=min((document.integrity for document in documents), key=_WORST_INTEGRITY.index),
        coverage=coverage,
        objects=objects,
        procedures=procedures,
        stage_urls=stage_urls,
        typed=tuple(typed),
        typed_edges=tuple(typed_edges),
        gaps=(
            *sorted((gap for document in documents for gap in document.gaps), key=_wording),
            *time_gaps,
            *sorted(intake.gaps, key=_wording),
            *coverage_gaps(documents, coverage),
        ),
        activity=activity,
        is_dated=not time_gaps,
        secrets_in=datasets_with_secrets(intake),
    )
    if not (objects or typed or any(document.is_of_a_project for document in documents)):
        evidence = replace(evidence, gaps=(*evidence.gaps, _NO_OBJECTS))
    return evidence, intake


def _wording(gap: Gap) -> tuple[str, str]:
    return gap.problem, gap.remedy


def _instant(as_of: object, settings: Settings) -> Instant | None:
    try:
        return None if as_of is None else parse_time(as_of, settings.time_format)[0]
    except ValueError:
        raise EvidenceError("--as-of: not a time. Write it as 2026-03-10T09:00:00Z.") from None


def _objects(intake: Intake) -> tuple[Object, ...]:
    files = Files(intake)  # the tables fill it, and the pipes read from it
    tables, pipes = list(read_tables(intake, files)), list(read_pipes(intake, files))
    pipes, tables = with_channels(pipes, tables, intake)
    by_name = {table.name: table for table in tables}
    # SHOW TABLES lists dynamic tables too.
    dynamic = [
        replace(table, retention=listed.retention, counts=listed.counts)
        if (listed := by_name.pop(table.name, None))
        else table
        for table in read_dynamic_tables(intake)
    ]
    # A replica of a dynamic table shows that its whole database is one.
    replicas = {table.name[:-2] for table in dynamic if table.replica and len(table.name) == 3}
    replicas |= {(row.text("name") or "",) for row in intake.rows("replica_databases")}
    objects: dict[str, Object] = {}
    readable = (*read_streams(intake), *dynamic, *read_views(intake), *by_name.values())
    for each in (*read_tasks(intake), *pipes, *readable, *read_alerts(intake)):
        each = replace(each, replica=True) if each.name[:-2] in replicas else each
        key = free_id(each.name, each.kind, objects)
        objects[key] = each if key == each.id else replace(each, id=key)
    return tuple(objects.values())
