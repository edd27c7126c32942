"""Says what the collector should look for, given a first diagnosis."""

from itertools import islice

from pipeline_guardian.changes.faults import Fault
from pipeline_guardian.changes.locks import holder_named_in
from pipeline_guardian.changes.windows import window_of
from pipeline_guardian.graph.outside_jobs import with_its_staging_name
from pipeline_guardian.graph.past_runs import good_runs, untraced
from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.graph.uses import containers_of, uses_of
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.changes import Domain
from pipeline_guardian.model.failures import Cause, Sign
from pipeline_guardian.model.findings import Finding, Severity, Trait
from pipeline_guardian.model.follow_ups import FollowUpRequest
from pipeline_guardian.model.history import Run
from pipeline_guardian.model.objects import Object, Runner, Table, Task
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.signals.run_times import find_slowdown

# An outage of hundreds of objects has few causes, and the most severe and most upstream objects show them.
_MOST = 200
_OF_COMPUTE = {Cause.QUOTA, Cause.WAREHOUSE, Cause.TIMEOUT, Cause.QUEUED, Cause.SLOW_REFRESH}
_EXPLAINED_BY = {
    "columns": {Cause.SCHEMA_CHANGE},
    "grants": {Cause.MISSING_OR_UNAUTHORIZED, Cause.PRIVILEGE, Cause.WAREHOUSE},
    "lock_waits": {Cause.LOCK, Cause.TIMEOUT},
    "warehouses": _OF_COMPUTE,
    "resource_monitors": {Cause.QUOTA},
    "warehouse_events": _OF_COMPUTE,
}
# As many as the collector asks about in one statement.
_MOST_UNTRACED = 50
_OF_A_SLOWDOWN = ("lock_waits", "warehouses", "warehouse_events")


def follow_ups_for(facts: Facts) -> list[FollowUpRequest]:
    serious = list(filter(_is_a_break, facts.findings.all))
    serious.sort(key=lambda finding: (-finding.signal.severity, facts.pipeline.rank[finding.subject.id]))
    faults = (Fault(finding, window, facts) for finding in serious if (window := window_of(finding, facts)))
    untraced_runs = _untraced_runs(facts)
    return [_request(fault, untraced_runs) for fault in islice(faults, _MOST)]


def _is_a_break(finding: Finding) -> bool:
    signal = finding.signal
    matters = signal.severity > Severity.LOW or signal.change_hint is not None
    return matters and finding.subject.deployed and not signal.safe_form


def _untraced_runs(facts: Facts) -> tuple[Run, ...]:
    """One for each task, starting with those that are known to have stopped."""
    tasks = untraced(facts.pipeline.all(Task), facts.pipeline.bodies)
    stopped_first = sorted(tasks, key=lambda task: not facts.supply(task).stops)
    return tuple(islice((run for task in stopped_first for run in good_runs(task)[:1]), _MOST_UNTRACED))


def _request(fault: Fault, untraced_runs: tuple[Run, ...]) -> FollowUpRequest:
    subject, window, is_slow = fault.subject, fault.window, Trait.RUNS_LONG in fault.finding.traits
    datasets = {name for name, causes in _EXPLAINED_BY.items() if causes & fault.causes}
    datasets |= {"table_details", *(_OF_A_SLOWDOWN if is_slow else ())}
    datasets |= {"task_versions"} if isinstance(subject, Task) and (fault.runs or is_slow) else set()
    slowdown = find_slowdown(subject) if is_slow and isinstance(subject, Runner) else None
    # A fault's uses narrow once its failing statement is known, and which that is may change with its queries.
    everything = uses_of(subject, fault.facts.pipeline, fault.facts.evidence.activity)
    uses = [*fault.uses, *everything, *containers_of(everything)]
    is_filled_outside = isinstance(subject, Table) and not fault.writers
    staged_in = ((Domain.TABLE, name) for name in with_its_staging_name(subject.name) if is_filled_outside)
    started_by = ((Domain.TASK, task.name) for task in _tasks_behind(subject, fault.facts.pipeline))
    return FollowUpRequest(
        after=window.after or window.before - thresholds.CHANGE_BEFORE,
        before=window.before,
        last_seen=fault.runs[-1].finished if fault.runs else window.before,
        uses=tuple(dict.fromkeys([*((use.domain, use.name) for use in uses), *started_by, *staged_in])),
        owner=subject.owner,
        datasets=frozenset(datasets),
        lost_a_predecessor_in=subject.name[:-1] if Cause.GRAPH_CUT in fault.causes else None,
        failed_runs=tuple(dict.fromkeys(fault.runs[:1] + fault.runs[-1:])) if _has_child_queries(fault) else (),
        timed_runs=(*slowdown.usual_runs, *slowdown.slow_runs) if slowdown else (),
        lock_holder=holder_named_in(fault.failure),
        untraced_runs=untraced_runs if Trait.SOURCE_WENT_QUIET in fault.finding.traits else (),
        with_writes=True,
    )


def _tasks_behind(subject: Object, pipeline: Pipeline) -> list[Task]:
    """An EXECUTE TASK names a graph's root, and neither the child that it runs nor the table that they write."""
    tasks = [subject] if isinstance(subject, Task) else []
    tasks += pipeline.before(subject, Task) if isinstance(subject, Table) else ()
    return [*tasks, *map(pipeline.root_of, tasks)]


def _has_child_queries(fault: Fault) -> bool:
    body = fault.facts.pipeline.bodies.get(fault.subject.id)
    has_several = body is None or not body.visible or len(body.steps) > 1
    return isinstance(fault.subject, Task) and has_several and fault.failure.sign is not Sign.NEVER_STARTED
