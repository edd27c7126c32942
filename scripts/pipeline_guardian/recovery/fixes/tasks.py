"""Resumes, edits and retries tasks, in the order that Snowflake accepts."""

from collections.abc import Iterator
from itertools import islice

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Severity, Trait
from pipeline_guardian.model.history import Outcome
from pipeline_guardian.model.objects import Stream, Task
from pipeline_guardian.model.times import DAY, latest, readable
from pipeline_guardian.model.uses import Relation
from pipeline_guardian.recovery import lookups
from pipeline_guardian.recovery.context import FixContext, StepText, owner_of
from pipeline_guardian.recovery.operations import If, Operation, Query, Stop
from pipeline_guardian.recovery.preparations import alter_task
from pipeline_guardian.rules.advice.causes import BY_CODE
from pipeline_guardian.rules.engine.facts import Facts, listing
from pipeline_guardian.sql.quoting import identifier, literal, timestamp

_RETRY_REACH = 14 * DAY
_MOST_RESUMED, _MOST_CHECKED = 50, 5


def _with_the_root_stopped(root: Task, statements: list[str]) -> list[str]:
    return statements if root.suspended else [alter_task(root, "SUSPEND"), *statements, alter_task(root, "RESUME")]


def edit_a_task(task: Task, clause: str, facts: Facts) -> StepText:
    statements = _with_the_root_stopped(facts.pipeline.root_of(task), [alter_task(task, clause)])
    return StepText(operations=statements, role=owner_of(task, "task"))


def suspend_the_root(context: FixContext) -> StepText | None:
    task = context.subject
    if not isinstance(task, Task) or task.suspended is not False:
        return None
    root = context.facts.pipeline.root_of(task)
    action = f"Suspend {root.id}, since each run of {'it' if root is task else task.id} can add the same rows again."
    return None if root.suspended else StepText(action, [alter_task(root, "SUSPEND")], owner_of(root, "task"))


def resume_tasks(context: FixContext) -> StepText | None:
    """One step for each graph: the children first, and only while their root is suspended."""
    facts, root = context.facts, context.facts.pipeline.root_of(context.subject_as(Task))
    if not context.is_first_for("resume", root.id):
        return None
    members = sorted(facts.pipeline.task_graph(root), key=lambda member: -facts.pipeline.rank[member.id])
    found = filter(None, (facts.found(member, Code.TASK_SUSPENDED) for member in members))
    serious = (finding for finding in found if finding.signal.severity > Severity.LOW)
    wanted = {finding.subject.id for finding in serious if finding in context.together_with}
    children = [member for member in members if member.id in wanted and member is not root]
    statements = [alter_task(child, "RESUME") for child in children[:_MOST_RESUMED]]
    if len(children) > _MOST_RESUMED:
        statements = [f"SELECT SYSTEM$TASK_DEPENDENTS_ENABLE({literal(identifier(root.name))})"]
    if root.id in wanted:
        action = f"Resume {listing(children)}, and then the root {root.id}." if children else f"Resume {root.id}."
        statements.append(alter_task(root, "RESUME"))
    elif root.suspended:
        action = f"Resume {listing(children)}. Nothing runs until the root {root.id} is resumed too."
    else:
        action = f"Suspend the root {root.id}, resume {listing(children)}, and resume the root."
        statements = _with_the_root_stopped(root, statements)
    checks = _unless_a_stream_is_stale(wanted, facts)
    return StepText(action, [*checks, *statements], owner_of(root, "task"), resumes=root)


def _unless_a_stream_is_stale(tasks: set[str], facts: Facts) -> Iterator[Operation]:
    """One that was stale in the evidence has a step of its own, which may find that it can still be read."""
    read = (stream for task in sorted(tasks) for stream in facts.pipeline.inputs(facts.pipeline[task], Stream))
    streams = {stream.id: stream for stream in read if not facts.found(stream, Trait.LOSES_DATA)}
    for stream in islice(streams.values(), _MOST_CHECKED):
        message = f"{stream.id} has gone stale since the evidence was taken. Analyze again."
        yield Stop("stream_is_stale", lookups.is_listed("STREAM", stream.name, lookups.IS_STALE), message)


def run_again(context: FixContext) -> StepText | None:
    """None where a run would bring nothing that the backfill does not."""
    task, facts = context.subject_as(Task), context.facts
    own = [window for window in context.windows if window.loader is task]
    limit = min((at for window in own if (at := window.must_deliver_by) and context.is_ahead(at)), default=None)
    root, before = facts.pipeline.root_of(task), f" before {readable(limit)}" if limit else ""
    only_a_backfill_helps = own and not limit and all(window.catches_up is False for window in own)
    if only_a_backfill_helps or not context.is_first_for("run", root.id):
        return None
    name, role = identifier(root.name), owner_of(root, "task")
    if _can_retry(task, root, context):
        start = "" if root is task else f", which starts again at {task.id}"
        may_be_edited = context.finding.signal.cause in (Cause.DATA_FORMAT, Cause.CONSTRAINT)
        unless = " If you edit the task, Snowflake refuses a retry, so leave out RETRY LAST." if may_be_edited else ""
        action = f"Retry the last run of {root.id}{before}{start}.{unless}"
        return StepText(action, _unless_it_has_run(f"EXECUTE TASK {name} RETRY LAST", task, facts), role)
    wait = "" if limit else ", or wait for its next run"
    started = f"TASK GRAPH {identifier(root.graph_object)}" if root.graph_object else f"TASK {name}"
    whole = " That repeats the tasks that had succeeded." if root is not task else ""
    action = f"Run {root.id} once{before}{wait}.{whole}"
    return StepText(action, _unless_it_has_run(f"EXECUTE {started}", task, facts), role)


def _unless_it_has_run(statement: str, task: Task, facts: Facts) -> list[Operation]:
    if facts.now is None:
        return [statement]
    # A run that was started by hand shows as scheduled until it begins.
    runs = f"{lookups.current_runs(facts.pipeline.root_of(task))} AND scheduled_time <= CURRENT_TIMESTAMP()"
    counts = f"(SELECT COUNT(*) FROM {lookups.successes(task, facts.now)}) + (SELECT COUNT(*) FROM {runs})"
    return [If(Query(f"SELECT {counts} = 0"), [statement])]


def _can_retry(task: Task, root: Task, context: FixContext) -> bool:
    """Snowflake retries only the last run, within 14 days, and only if the graph has not been altered since."""
    facts, run = context.facts, task.history.latest
    if run is None or run.outcome is not Outcome.FAILED or not run.when or root.graph_object or root.suspended:
        return False
    members = facts.pipeline.task_graph(root)
    edits = (at for member in members for at in (member.created_on, member.committed_on, member.suspended_on))
    has_run_since = bool(root.history.recent) and root.history.recent[-1].at > run.at
    is_recent = (facts.now or run.at) - run.at < _RETRY_REACH
    return is_recent and not has_run_since and (latest(*edits) or 0.0) <= run.began and not _fix_edits_it(task, context)


def _fix_edits_it(task: Task, context: FixContext) -> bool:
    body, matched = context.facts.pipeline.bodies.get(task.id), context.matched
    if matched and matched.candidate.use.relation is Relation.ITSELF:
        return True
    needs_new_sql = context.remedy.fixed_by == BY_CODE and not (body and body.calls)
    return needs_new_sql or (context.finding.signal.cause is Cause.TIMEOUT and matched is None)


def cancel_the_run(context: FixContext) -> StepText:
    task = context.subject_as(Task)
    cancel = f"SELECT SYSTEM$USER_TASK_CANCEL_ONGOING_EXECUTIONS({literal(identifier(task.name))})"
    if (now := context.facts.now) is None:
        return StepText(operations=[cancel], role=owner_of(task, "task"))
    is_the_same_run = lookups.is_running(context.facts.pipeline.root_of(task), f"scheduled_time <= {timestamp(now)}")
    return StepText(operations=[If(is_the_same_run, [cancel])], role=owner_of(task, "task"))


def restart_the_graph(context: FixContext) -> StepText:
    root = context.facts.pipeline.root_of(context.subject_as(Task))
    return StepText(operations=_with_the_root_stopped(root, []), role=owner_of(root, "task"))
