"""TASK_SUSPENDED: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.flow.liveness import is_live
from pipeline_guardian.graph.links import EdgeRole
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.objects import Object, Task
from pipeline_guardian.model.schedules import tick_after
from pipeline_guardian.model.times import Instant, iso, latest
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import NOT_SUSPENDED, TASK_SUCCEEDS
from pipeline_guardian.rules.advice.steps import FIX_THE_CAUSE, lacks_a_reason
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.needs import a_clock
from pipeline_guardian.rules.engine.rule import Candidates, Fix, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.causal_links import found_on, stale_stream_above
from pipeline_guardian.rules.signals.current_failure import failure_behind_a_suspension, suspended_state

_REASONS = {
    "USER_SUSPENDED": Cause.OPERATOR,
    "SUSPENDED_DUE_TO_ERRORS": Cause.AUTO_SUSPENDED,
    "SUSPENDED_DUE_TO_OVERRUNS": Cause.AUTO_SUSPENDED,
    "GRANT_OWNERSHIP": Cause.OWNERSHIP_CHANGED,
    "MATCHING_OWNER_NOT_FOUND": Cause.OWNERSHIP_CHANGED,
    "CHILD_BECAME_ROOT": Cause.GRAPH_CUT,
    "FINALIZER_BECAME_ROOT": Cause.GRAPH_CUT,
    "REPLICATED_WITHOUT_GRANT": Cause.PRIVILEGE,
}
_BY_CHOICE = (Cause.OPERATOR, Cause.NEVER_RESUMED, Cause.UNKNOWN)


def _failed_just_before_suspension(root: Task, facts: Facts) -> list[Task]:
    """A failure anywhere in a graph counts towards suspending its root."""
    members = facts.pipeline.task_graph(root)
    return [task for task in members if task.failed or failure_behind_a_suspension(task, root.suspended_on)]


def _suspension_cause(task: Task, facts: Facts) -> Cause:
    if task.suspended_reason:
        return _REASONS.get(task.suspended_reason, Cause.UNKNOWN)
    # A replaced task keeps the name, and so the history, of the one before it.
    ran = any(run.at >= (task.created_on or 0.0) for run in task.history.recent)
    if task.never_committed and not task.suspended_on and not ran:
        return Cause.NEVER_RESUMED
    failed = facts.pipeline.is_root(task) and _failed_just_before_suspension(task, facts)
    return Cause.AUTO_SUSPENDED if failed else Cause.UNKNOWN


def _run_by_hand(task: Task, facts: Facts) -> bool:
    """EXECUTE TASK runs a suspended root, so the state means nothing."""
    runs = task.history.recent
    manual = bool(runs) and runs[-1].trigger == "EXECUTE_TASK" and runs[-1].at >= (task.suspended_on or 0.0)
    return facts.pipeline.is_root(task) and (manual or bool(facts.pipeline.before(task, Task, EdgeRole.EXECUTES)))


def _is_cut_over(task: Task, facts: Facts) -> bool:
    """A live task reads what this one read, and writes what it wrote."""
    pipeline = facts.pipeline

    def ids(objects: list[Object]) -> set[str]:
        return {obj.id for obj in objects}

    reads, writes = ids(pipeline.before(task, Object)), pipeline.after(task, Object)
    others = (other for table in writes[:1] for other in pipeline.before(table, Task) if is_live(other, pipeline))
    return bool(reads) and any(
        reads <= ids(pipeline.before(other, Object)) and ids(writes) <= ids(pipeline.after(other, Object))
        for other in others
    )


def _first_missed(task: Task, cause: Cause, facts: Facts) -> Instant | None:
    if cause is Cause.NEVER_RESUMED:
        return task.created_on or 0.0
    last_run = task.history.recent[-1].at if task.history.recent else None
    since, schedule = task.suspended_on or last_run, facts.pipeline.root_of(task).schedule
    return tick_after(schedule, since) if schedule and since else since


def _suspension_severity(task: Task, cause: Cause, missed: Instant | None, facts: Facts) -> Severity:
    root, needed = facts.pipeline.root_of(task), task.id in facts.derived.feeds_live
    never_starts_itself = root is task and task.scheduled is False and task.conditional is False
    if cause in _BY_CHOICE and (_run_by_hand(task, facts) or never_starts_itself):
        return Severity.LOW
    undeployed = cause is Cause.NEVER_RESUMED and root.suspended and not task.history.total
    is_cut_over = cause is Cause.OPERATOR and _is_cut_over(task, facts)
    unused = is_cut_over or (undeployed and not needed)
    not_yet_late = cause is Cause.OPERATOR and missed and facts.now and missed > facts.now
    return Severity.MEDIUM if unused or not_yet_late else Severity.HIGH


def _suspended(task: Task, facts: Facts) -> Signal | None:
    runs = task.history.recent
    by_history = task.suspended is None and bool(runs) and runs[-1].auto_suspended and facts.pipeline.is_root(task)
    if not task.suspended and not by_history:
        return None
    cause = _suspension_cause(task, facts)
    missed = _first_missed(task, cause, facts)
    evidence = "its last run suspended it" if by_history else "it is suspended"
    if task.graph_object and not by_history:
        evidence = "the TASK GRAPH object that it is the root of is suspended"
    evidence += f", since {iso(task.suspended_on)}" if task.suspended_on else ""
    evidence += f" ({task.suspended_reason})" if task.suspended_reason in _REASONS else ""
    evidence += ", and has never been resumed" if cause is Cause.NEVER_RESUMED else ""
    return Signal(
        _suspension_severity(task, cause, missed, facts),
        cause,
        f"{evidence}.",
        Confidence.OBSERVED,
        unknowns=("Why it was suspended.",) if cause is Cause.UNKNOWN else (),
        onset=latest(task.suspended_on, task.created_on),
        state=suspended_state(cause, task.suspended_on),
        stopped=True,
        stopped_at=missed,
        source="task_history" if by_history else "task_graphs" if task.graph_object else "tasks",
    )


def _explained_by(finding: Finding, facts: Facts) -> Candidates:
    task = finding.subject
    if isinstance(task, Task) and finding.signal.cause is Cause.AUTO_SUSPENDED:
        yield from found_on([task, *_failed_just_before_suspension(task, facts)], facts, Code.TASK_FAILED)
    yield facts.found(task, Code.TASK_FAILED)
    yield from stale_stream_above(finding, facts)
    for above in found_on(
        facts.pipeline.before(task, Task, EdgeRole.ORDER | EdgeRole.FINALIZES), facts, Code.TASK_SUSPENDED
    ):
        if above and above.signal.cause is finding.signal.cause:
            yield above


RULE = Rule(
    Code.TASK_SUSPENDED,
    (Task,),
    _suspended,
    stage=Stage.STATES,
    needs=(a_clock(lambda task, _: task.suspended and task.suspended_on),),
    source="tasks",
    traits=Trait.STOPS_DELIVERY | Trait.DOES_NOT_RUN | Trait.SUSPENDED,
    explained_by=_explained_by,
    headline="is suspended",
    meaning="The task is suspended. A failing child suspends its root, and a graph carries on past a suspended child.",
    severity="high; medium if no tick is missed yet, a live task does the same work, or it is undeployed and feeds"
    " nothing live; low if it is dormant, or only ever run by EXECUTE TASK",
    steps=(
        RecoveryStep(Phase.CHECK, "Read the last_suspended_reason of {name}.", queries.show, when=lacks_a_reason),
        FIX_THE_CAUSE,
        RecoveryStep(
            Phase.CHANGE,
            "Resume {name}. A child can be resumed only while its root is suspended.",
            queries.task_dependents,
            risk="cost: the first run takes the whole backlog",
            stop_if="The failure that suspended it is not fixed, or a stream that it reads is stale.",
            fix=Fix.RESUME_TASKS,
            resumes=True,
        ),
    ),
    invariants=(NOT_SUSPENDED, TASK_SUCCEEDS),
)
