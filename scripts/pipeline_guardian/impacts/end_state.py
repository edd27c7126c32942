"""Applies a change to what is deployed, and finds only what it brings."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import starmap

from pipeline_guardian.flow.derived import Derived
from pipeline_guardian.graph.build import build_pipeline
from pipeline_guardian.impacts.forecasts import findings_of
from pipeline_guardian.impacts.gaps import hidden_readers, of_the_evidence, out_of_sight
from pipeline_guardian.impacts.states import Transition
from pipeline_guardian.model.activity import Activity
from pipeline_guardian.model.changes import Action, Domain
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Evidence
from pipeline_guardian.model.findings import Finding, Trait
from pipeline_guardian.model.objects import Object, Pipe, PipeStatus, Runner, Task
from pipeline_guardian.model.projects import Place
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.settings import Settings
from pipeline_guardian.projects.catalog import Catalog, key_of, with_free_ids
from pipeline_guardian.projects.containers import not_created_again
from pipeline_guardian.projects.deployment import Deployment
from pipeline_guardian.projects.ignores import read_ignores
from pipeline_guardian.projects.proposals import Proposal
from pipeline_guardian.projects.running import Run
from pipeline_guardian.projects.scripts import DeployedNames
from pipeline_guardian.projects.unevaluated import not_evaluated, unknown_statements
from pipeline_guardian.rules.catalog import RULE_BY_CODE
from pipeline_guardian.rules.engine.facts import Facts, Findings
from pipeline_guardian.rules.engine.stages import run_rules

_DESIGN = (
    Code.STREAM_SHARED,
    Code.STREAM_NOT_CONSUMED,
    Code.STREAM_CONSUMED_OUTSIDE_TRANSACTION,
    Code.DYNAMIC_TABLE_NEVER_REFRESHES,
    Code.PIPE_PATH_OVERLAP,
    Code.TABLE_REPLACED_UNDER_READER,
    Code.LAG_INHERITED,
)


def examine_change(proposal: Proposal, evidence: Evidence, settings: Settings) -> Facts:
    before = Derived(evidence, build_pipeline(evidence, settings.edges))
    deployed = [each for each in before.pipeline.all(Object) if not each.only_typed]
    names = DeployedNames(deployed, evidence.procedures, evidence.stage_urls)
    statements = proposal.statements(names)
    deployment = Deployment(Catalog.of(evidence, deployed), names, is_live=True)
    run = Run(deployment, names).of(statements)
    deployment.finish()
    ignores, ignore_gaps = read_ignores(proposal.files, statements)
    gaps = [*proposal.gaps, *starmap(not_evaluated, unknown_statements(run, proposal.files)), *ignore_gaps]
    gaps += *out_of_sight(deployment.catalog, before), *hidden_readers(deployment.catalog, before)
    gaps += of_the_evidence(evidence, has_objects=bool(deployed))
    ended = replace(_end_state(evidence, deployment.catalog), gaps=tuple(gaps), ignores=ignores)
    after = _design_review(Derived(ended, build_pipeline(ended, settings.edges)), settings)
    transition = Transition(before, after, deployment.catalog, run.queries)
    by_code: dict[Code, list[Finding]] = defaultdict(list)
    for finding in (*findings_of(transition), *_new_design_findings(transition, settings)):
        by_code[finding.code].append(finding)
    found = Findings(after.derived, {code: by_code[code] for code in Code})
    return Facts(after.derived, settings, found)


def _design_review(derived: Derived, settings: Settings) -> Facts:
    return run_rules(derived, settings, [RULE_BY_CODE[code] for code in _DESIGN])


def _end_state(evidence: Evidence, catalog: Catalog) -> Evidence:
    needed = [(each.domain.namespace, each.name) for each in catalog.refusals]
    needed += (each.key for _, drops in not_created_again(catalog) for each in drops)
    # A finding needs a node to stand on.
    gone = {key: catalog.former[key] for key in needed if key not in catalog.objects and key in catalog.former}
    return replace(
        evidence,
        objects=with_free_ids(_with_its_state(each, catalog) for each in (catalog.objects | gone).values()),
        procedures=tuple(catalog.all_procedures()),
        stage_urls=catalog.stage_urls,
        coverage={
            name: each._replace(status=None) if each.status == "collected" else each
            for name, each in evidence.coverage.items()
        },
        activity=Activity(grants=evidence.activity.grants),
        refusals=tuple(catalog.refusals),
        unseen=tuple(gap._replace(fails_gate=False) for gap in evidence.unseen),  # `hidden_readers` says when they do
    )


def _with_its_state(each: Object, catalog: Catalog) -> Object:
    switched = catalog.switched.get(key_of(each))
    if isinstance(each, Task):
        is_started = catalog.tasks.started.get(each.name)
        return (
            each
            if is_started is None or each.suspended is (not is_started)
            else replace(each, suspended=not is_started)
        )
    if switched is None:
        return each
    is_stopped = switched.change.action is Action.SUSPEND
    if isinstance(each, Pipe):
        return replace(each, status=PipeStatus("PAUSED" if is_stopped else "RUNNING"))
    return replace(each, suspended=is_stopped) if isinstance(each, Runner) else each


def _new_design_findings(transition: Transition, settings: Settings) -> Iterator[Finding]:
    """Each stands at the last statement that touched its objects."""
    placed = [(each, place) for each in transition.after.findings.all if (place := _last_touch(each, transition))]
    if not placed:
        return
    today = {(each.code, each.subject.name) for each in _design_review(transition.before, settings).findings.all}
    for finding, place in placed:
        # What replacing a table does to its readers is already said of each of them.
        is_said = finding.code is Code.TABLE_REPLACED_UNDER_READER and finding.subject.replaced
        involved = (finding.subject, *(transition.after.pipeline[node] for node in finding.signal.related))
        is_moot = any(key_of(each) in transition.catalog.gone and isinstance(each, Runner) for each in involved)
        if (finding.code, finding.subject.name) not in today and not is_said and not is_moot:
            yield replace(
                finding,
                signal=replace(finding.signal, place=place, stopped=False, onset=None, deadline=None),
                source=str(place),
                traits=Trait.NONE,
            )


def _last_touch(finding: Finding, transition: Transition) -> Place | None:
    pipeline = transition.after.pipeline
    involved = [finding.subject, *(pipeline[node] for node in finding.signal.related)]
    deployed = transition.deployed_under(key_of(finding.subject))
    was_read_by = transition.before.pipeline.after(deployed, Object) if deployed else []
    keys = [key_of(each) for each in (*involved, *was_read_by)]
    keys += (
        (Domain.PROCEDURE, name) for each in involved if (body := pipeline.bodies.get(each.id)) for name in body.calls
    )
    changes = [one for key in keys for one in transition.changes_to(*key)]
    last = max(
        changes,
        key=lambda one: (one.change.action not in (Action.SUSPEND, Action.RESUME, Action.GRANT), one.number),
        default=None,
    )
    return last.place if last else None
