"""Applies a change to what is deployed, and finds only what it brings."""

from collections.abc import Iterator
from itertools import starmap

from pipeline_guardian.flow.derived import Derived
from pipeline_guardian.graph.build import build_pipeline
from pipeline_guardian.impacts.forecasts import findings_of
from pipeline_guardian.impacts.gaps import hidden_readers, of_the_evidence, out_of_sight
from pipeline_guardian.impacts.transition import Transition
from pipeline_guardian.model.activity import Activity
from pipeline_guardian.model.changes import Action, Domain
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Evidence
from pipeline_guardian.model.findings import Finding, Trait
from pipeline_guardian.model.objects import Object, Pipe, PipeStatus, Runner, Task
from pipeline_guardian.model.projects import Place
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.settings import Settings
from pipeline_guardian.projects.deployment.catalog import Catalog, key_of, with_free_ids
from pipeline_guardian.projects.deployment.containers import not_created_again
from pipeline_guardian.projects.deployment.ddl import Deployment
from pipeline_guardian.projects.deployment.executor import ScriptExecutor, not_evaluated
from pipeline_guardian.projects.ignores import read_ignores
from pipeline_guardian.projects.proposals import Proposal
from pipeline_guardian.projects.scripts import DeployedNames
from pipeline_guardian.rules.catalog import RULES
from pipeline_guardian.rules.engine.facts import Facts, Findings
from pipeline_guardian.rules.engine.stages import run_rules


def examine_change(proposal: Proposal, evidence: Evidence, settings: Settings) -> Facts:
    before = Derived(evidence, build_pipeline(evidence, settings.edges))
    deployed = [obj for obj in before.pipeline.all(Object) if not obj.only_typed]
    names = DeployedNames(deployed, evidence.procedures, evidence.stage_urls)
    statements = proposal.statements(names)
    catalog = Catalog.of(evidence, deployed)
    deployment = Deployment(catalog, names, is_live=True)
    executor = ScriptExecutor(deployment)
    executor.run(statements)
    deployment.finish()
    ignores, ignore_gaps = read_ignores(proposal.files, statements)
    gaps = [*proposal.gaps, *starmap(not_evaluated, executor.unknown_statements(proposal.files)), *ignore_gaps]
    gaps += *out_of_sight(catalog, before), *hidden_readers(catalog, before)
    gaps += of_the_evidence(evidence, has_objects=bool(deployed))
    ended = replace(_end_state(evidence, catalog), gaps=tuple(gaps), ignores=ignores)
    after = _design_review(Derived(ended, build_pipeline(ended, settings.edges)), settings)
    transition = Transition(before, after, catalog, executor.queries)
    by_code: dict[Code, list[Finding]] = {code: [] for code in Code}
    for finding in (*findings_of(transition), *_new_design_findings(transition, settings)):
        by_code[finding.code].append(finding)
    return Facts(after.derived, settings, Findings(after.derived, by_code))


def _design_review(derived: Derived, settings: Settings) -> Facts:
    return run_rules(derived, settings, [rule for rule in RULES if rule.judges_design])


def _end_state(evidence: Evidence, catalog: Catalog) -> Evidence:
    needed = [(refusal.domain.namespace, refusal.name) for refusal in catalog.refusals]
    needed += (drop.key for _, drops in not_created_again(catalog) for drop in drops)
    # A finding needs a node to stand on.
    gone = {key: catalog.former[key] for key in needed if key not in catalog.objects and key in catalog.former}
    return replace(
        evidence,
        objects=with_free_ids(_with_its_state(obj, catalog) for obj in (catalog.objects | gone).values()),
        procedures=tuple(catalog.all_procedures()),
        stage_urls=catalog.stage_urls,
        coverage={
            name: coverage._replace(status=None) if coverage.status == "collected" else coverage
            for name, coverage in evidence.coverage.items()
        },
        activity=Activity(grants=evidence.activity.grants),
        refusals=tuple(catalog.refusals),
        unseen=tuple(gap._replace(fails_gate=False) for gap in evidence.unseen),  # `hidden_readers` says when they do
    )


def _with_its_state(subject: Object, catalog: Catalog) -> Object:
    if isinstance(subject, Task):
        is_started = catalog.tasks.started.get(subject.name)
        is_unchanged = is_started is None or subject.suspended is (not is_started)
        return subject if is_unchanged else replace(subject, suspended=not is_started)
    if (switched := catalog.switched.get(key_of(subject))) is None:
        return subject
    is_stopped = switched.change.action in (Action.SUSPEND, Action.TRANSFER_OWNERSHIP)
    if isinstance(subject, Pipe):
        return replace(subject, status=PipeStatus("PAUSED" if is_stopped else "RUNNING"))
    return replace(subject, suspended=is_stopped) if isinstance(subject, Runner) else subject


def _new_design_findings(transition: Transition, settings: Settings) -> Iterator[Finding]:
    """Each stands at the last statement that touched its objects."""
    findings = transition.after.findings.all
    placed = [(finding, place) for finding in findings if (place := _last_touch(finding, transition))]
    if not placed:
        return
    today = {(old.code, old.subject.name) for old in _design_review(transition.before, settings).findings.all}
    for finding, place in placed:
        # What replacing a table does to its readers is already said of each of them.
        is_said = finding.code is Code.TABLE_REPLACED_UNDER_READER and finding.subject.replaced
        is_moot = any(
            isinstance(obj, Runner) and key_of(obj) in transition.catalog.gone for obj in _involved(finding, transition)
        )
        if (finding.code, finding.subject.name) not in today and not is_said and not is_moot:
            yield replace(
                finding,
                signal=replace(finding.signal, place=place, stopped=False, onset=None, deadline=None),
                source=str(place),
                traits=Trait.NONE,
            )


def _involved(finding: Finding, transition: Transition) -> list[Object]:
    return [finding.subject, *(transition.after.pipeline[node] for node in finding.signal.related)]


def _last_touch(finding: Finding, transition: Transition) -> Place | None:
    involved, deployed = _involved(finding, transition), transition.as_deployed(finding.subject)
    was_read_by = transition.before.pipeline.after(deployed, Object) if deployed else []
    keys = [key_of(obj) for obj in (*involved, *was_read_by)]
    keys += ((Domain.PROCEDURE, name) for obj in involved for name in transition.calls_of(obj))
    changes = [applied for key in keys for applied in transition.changes_to(*key)]
    minor = (Action.SUSPEND, Action.RESUME, Action.GRANT)
    last = max(changes, key=lambda applied: (applied.change.action not in minor, applied.number), default=None)
    return last.place if last else None
