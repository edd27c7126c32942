"""Joins what a project's files declare to what Snowflake's rows show. What is deployed wins."""

from collections.abc import Iterable, Iterator, Sequence
from typing import assert_never

from pipeline_guardian.model.changes import Action, Domain
from pipeline_guardian.model.combining import with_sql_file
from pipeline_guardian.model.evidence import Evidence, Gap, remark
from pipeline_guardian.model.names import Name, free_id
from pipeline_guardian.model.objects import (
    Alert,
    DynamicTable,
    Kind,
    Object,
    Pipe,
    Procedure,
    Stream,
    Table,
    Task,
    View,
    of_its_kind,
)
from pipeline_guardian.model.projects import Cadence, SqlFile
from pipeline_guardian.model.records import replace
from pipeline_guardian.projects.catalog import Catalog, key_of
from pipeline_guardian.projects.deployment import Deployment
from pipeline_guardian.projects.ignores import read_ignores
from pipeline_guardian.projects.order import only_undoes
from pipeline_guardian.projects.running import Run, Unknown
from pipeline_guardian.projects.scripts import DeployedNames, Placed, statements_of
from pipeline_guardian.projects.unevaluated import not_evaluated, unknown_statements
from pipeline_guardian.sql.templates import MARK

RENDER = "Render the templates first, or qualify the names."
_NODES = (Domain.TASK, Domain.TASK_GRAPH, Domain.STREAM, Domain.PIPE, Domain.DYNAMIC_TABLE, Domain.VIEW, Domain.TABLE)
_NOT_EVALUATED = remark(
    "These statements change deployed objects, and `analyze` does not work out what that would break",
    "Run: pipeline-guardian impact FILE... --against EVIDENCE",
)
_NOT_DEPLOYED = remark(
    "These are declared in the project's files and not seen deployed, so they were left out",
    "Deploy them, widen the scope, or leave their files out.",
)


def with_sql_files(evidence: Evidence, files: Sequence[SqlFile]) -> Evidence:
    names = DeployedNames(evidence.objects, evidence.procedures, evidence.stage_urls)
    statements, undoing = statements_of(files, names), {each.path for each in files if only_undoes(each)}
    deployment = Deployment(Catalog(), names, is_live=False)
    run = Run(deployment, names).of(
        each for each in statements if each.place.file not in undoing or each.command.creates
    )
    run.uncalled_set_up_procedures()
    deployment.finish()
    catalog = deployment.catalog
    objects, gaps = joined(evidence, catalog.objects.values())
    ignores, ignore_gaps = read_ignores(files, statements)
    columns = {name: shape.names for name, shape in catalog.shapes.items() if shape.complete and not evidence.objects}
    return replace(
        evidence,
        objects=objects,
        procedures=_procedures(evidence.procedures, list(catalog.all_procedures())),
        stage_urls={**catalog.stage_urls, **evidence.stage_urls},
        gaps=(*_not_evaluated(catalog, evidence), *evidence.gaps, *gaps, *ignore_gaps),
        unseen=(*evidence.unseen, *_unseen(run, statements, files)),
        functions=(*evidence.functions, *catalog.all_functions()),
        activity=replace(
            evidence.activity,
            columns={**columns, **evidence.activity.columns},
            stage_integrations={**catalog.stage_integrations, **evidence.activity.stage_integrations},
        ),
        refusals=tuple(catalog.refusals),
        ignores=ignores,
        resumed_in_files=frozenset(name for name, is_started in catalog.tasks.started.items() if is_started),
    )


def _not_evaluated(catalog: Catalog, evidence: Evidence) -> Iterator[Gap]:
    """A plan's replace counts even with no rows beside it, since the plan itself shows that the object is there."""
    deployed = {key_of(each) for each in evidence.objects}
    if deployed:
        deployed |= {(Domain.STAGE, name) for name in evidence.stage_urls}
        deployed |= {(Domain.TABLE, name) for each in evidence.objects for name in _tables_named_by(each)}
    for each in catalog.log:
        is_a_change = each.change.action not in (Action.CREATE, Action.HARMLESS, Action.GRANT, Action.RESUME)
        if is_a_change and (each.key in deployed or each.statement.cadence is Cadence.PLANNED):
            yield _NOT_EVALUATED._replace(subject=str(each.place))


def _tables_named_by(each: Object) -> Iterator[Name]:
    match known := of_its_kind(each):
        case Task() | Alert():
            yield from (name for statement in known.body or () for name in (*statement.reads, *statement.writes))
        case Stream():
            yield from filter(None, [known.source])
        case Pipe():
            yield from filter(None, [known.target])
        case DynamicTable() | View():
            yield from (source.name for source in known.query_inputs or ())
        case Table():
            pass
        case _:
            assert_never(known)


def _unseen(run: Run, statements: list[Placed], files: Sequence[SqlFile]) -> Iterator[Gap]:
    """A review is about pipelines, so a templated grant, or a procedure that a script calls, hides nothing from it."""
    for why, each in unknown_statements(run, files):
        is_of_a_pipeline = why is not Unknown.TEMPLATED or each.command.domain in (*_NODES, Domain.PROCEDURE)
        if is_of_a_pipeline and why not in (Unknown.HIDDEN_PROCEDURE, Unknown.BUILT_AT_RUN_TIME):
            yield not_evaluated(why, each)
    named = (each.command.name or () for each in statements if each.command.domain in (*_NODES, Domain.PROCEDURE))
    for part in sorted({part for name in named for part in name if MARK in part}):
        yield remark("These templated databases and schemas could not be resolved", RENDER, part)


def joined(evidence: Evidence, declared: Iterable[Object]) -> tuple[tuple[Object, ...], list[Gap]]:
    objects, gaps = {each.id: each for each in evidence.objects}, []
    by_name = {key_of(each): each for each in evidence.objects}
    for each in sorted(declared, key=lambda one: (list(Kind).index(one.kind), one.name)):
        seen, inventory = by_name.get(key_of(each)), evidence.coverage.get(f"{each.kind.lower()}s")
        is_left_out = inventory and inventory.status not in ("denied", "skipped") and each.kind is not Kind.VIEW
        if seen:
            filled = with_sql_file(seen, each) if seen.kind is each.kind and seen.deployed else seen
            objects[seen.id] = replace(filled, model=each.model or seen.model)
        elif is_left_out and not (isinstance(each, Table) and each.model):
            gaps += [] if isinstance(each, Table) else [_NOT_DEPLOYED._replace(subject=each.id)]
        else:
            key = free_id(each.name, each.kind, objects)
            objects[key] = replace(each, id=key)
    return tuple(objects.values()), gaps


def _procedures(deployed: Iterable[Procedure], declared: list[Procedure]) -> tuple[Procedure, ...]:
    def signature(procedure: Procedure) -> tuple[Name, int | None]:
        return procedure.name, (procedure.arguments and procedure.arguments.stop) or None

    visible = {signature(each) for each in deployed if each.body is not None}
    supplied = [each for each in declared if visible.isdisjoint([signature(each), (each.name, None)])]
    shadowed = {key for each in supplied for key in (signature(each), (each.name, None))}
    return (*(each for each in deployed if signature(each) not in shadowed), *supplied)
