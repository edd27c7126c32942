"""Adds a project's files to the evidence."""

from collections import Counter
from collections.abc import Sequence

from pipeline_guardian.evidence.formats.documents import Document
from pipeline_guardian.evidence.formats.tool_outputs import Artifact, NotRead, Tool
from pipeline_guardian.evidence.intake import Intake
from pipeline_guardian.evidence.privacy.labels import by_safe_path
from pipeline_guardian.model.evidence import Evidence, Gap, remark
from pipeline_guardian.model.objects import Table, View
from pipeline_guardian.model.projects import SqlFile
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import latest
from pipeline_guardian.projects.dbt import read_dbt
from pipeline_guardian.projects.joining import joined, with_sql_files
from pipeline_guardian.projects.terraform import deployed_by, is_a_plan, planned_by

_DESIGN_ONLY = remark(
    "Only the project's files were read, so nothing is known about run-time state",
    "Add a receipt from: pipeline-guardian collect",
)


def with_project(evidence: Evidence, documents: Sequence[Document], intake: Intake) -> Evidence:
    if not intake.parts and not evidence.typed:
        evidence = replace(evidence, gaps=(_DESIGN_ONLY, *(gap for document in documents for gap in document.gaps)))
    artifacts = [each for document in documents for each in document.artifacts]
    texts = by_safe_path({path: text for document in documents for path, text in document.sql_files.items()})
    files, unseen = [SqlFile(path, text) for path, text in texts.items()], _still_hidden(documents, artifacts)
    for artifact in (each for each in artifacts if each.tool is Tool.TERRAFORM):
        for written in (deployed_by(artifact), *([planned_by(artifact)] if is_a_plan(artifact.value) else [])):
            files, unseen = files + written.files, unseen + written.gaps
    evidence = replace(evidence, unseen=tuple(unseen))
    evidence = with_sql_files(evidence, files) if files else evidence
    models, gaps = read_dbt(artifacts, intake)
    objects, left_out = joined(evidence, models)
    if all(isinstance(each, Table | View) and not each.model for each in objects) and not evidence.unseen:
        gaps.append(
            remark("The files create no task, stream, pipe or dynamic table", "Give the files that hold their DDL.")
        )
    # With no other evidence, now is when dbt last ran.
    now = evidence.now or latest(*(each.model.run.at for each in models if each.model and each.model.run))
    return replace(evidence, now=now, objects=objects, gaps=(*evidence.gaps, *gaps, *left_out))


def _still_hidden(documents: Sequence[Document], artifacts: list[Artifact]) -> list[Gap]:
    """Each dbt project has a manifest of its own. One Terraform state holds many files' resources."""
    hidden: list[NotRead] = [each for document in documents for each in document.hidden]
    given, wanted = Counter(each.tool for each in artifacts), Counter(each.answered_by for each in hidden)
    answered = {tool for tool in given if tool is Tool.TERRAFORM or given[tool] >= wanted[tool]}
    return [each.gap for each in hidden if each.answered_by not in answered]
