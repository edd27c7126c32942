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
from pipeline_guardian.recovery.operations import If, Note, Operation, Query, Stop
from pipeline_guardian.rules.advice.causes import BY_CODE
from pipeline_guardian.rules.engine.facts import Facts, listing
from pipeline_guardian.sql.quoting import identifier, literal, timestamp

_RETRY_REACH = 14 * DAY
_MOST_RESUMED, _MOST_CHECKED = 50, 5


def _alter(task: Task, clause: str) -> str:
    starts_or_stops = task.graph_object is not None and clause in ("RESUME", "SUSPEND")
    what = f"TASK GRAPH {identifier(task.graph_object or ())}" if starts_or_stops else f"TASK {identifier(task.name)}"
    return f"ALTER {what} {clause}"


def _with_the_root_stopped(root: Task, statements: list[str]) -> list[str]:
    return statements if root.suspended else [_alter(root, "SUSPEND"), *statements, _alter(root, "RESUME")]


def edit_a_task(task: Task, clause: str, facts: Facts) -> list[str]:
    return _with_the_root_stopped(facts.pipeline.root_of(task), [_alter(task, clause)])


def suspend_and_wait(root: Task) -> list[Operation]:
    """A run that has begun goes on to its end."""
    return [
        Note("Suspend the task, and wait for any run that has begun."),
        _alter(root, "SUSPEND"),
        *lookups.wait_for_its_run(root),
    ]


def resume_the_root(root: Task) -> StepText:
    return StepText(
        f"Resume {root.id}, which was suspended for the backfill.",
        [_alter(root, "RESUME")],
        owner_of(root, "task"),
        resumes=root,
    )


def suspend_the_root(context: FixContext) -> StepText | None:
    task = context.subject
    if not isinstance(task, Task) or task.suspended is not False:
        return None
    root = context.facts.pipeline.root_of(task)
    action = f"Suspend {root.id}, since each run of {'it' if root is task else task.id} can add the same rows again."
    return None if root.suspended else StepText(action, [_alter(root, "SUSPEND")], owner_of(root, "task"))


def resume_tasks(context: FixContext) -> StepText | None:
    """One step for each graph: the children first, and only while their root is suspended."""
    facts, task = context.facts, context.subject
    if not isinstance(task, Task) or not context.is_first_for("resume", (root := facts.pipeline.root_of(task)).id):
        return None
    found = (facts.found(each, Code.TASK_SUSPENDED) for each in facts.pipeline.task_graph(root))
    wanted = {
        each.subject.id
        for each in found
        if each in context.together_with and each and each.signal.severity > Severity.LOW
    }
    members = sorted(facts.pipeline.task_graph(root), key=lambda each: -facts.pipeline.rank[each.id])
    children = [each for each in members if each.id in wanted and each is not root]
    statements = [_alter(each, "RESUME") for each in children[:_MOST_RESUMED]]
    if len(children) > _MOST_RESUMED:
        statements = [f"SELECT SYSTEM$TASK_DEPENDENTS_ENABLE({literal(identifier(root.name))})"]
    if root.id in wanted:
        action = f"Resume {listing(children)}, and then the root {root.id}." if children else f"Resume {root.id}."
        statements.append(_alter(root, "RESUME"))
    elif root.suspended:
        action = f"Resume {listing(children)}. Nothing runs until the root {root.id} is resumed too."
    else:
        action = f"Suspend the root {root.id}, resume {listing(children)}, and resume the root."
        statements = _with_the_root_stopped(root, statements)
    return StepText(
        action, [*_unless_a_stream_is_stale(wanted, facts), *statements], owner_of(root, "task"), resumes=root
    )


def _unless_a_stream_is_stale(tasks: set[str], facts: Facts) -> Iterator[Operation]:
    """One that was stale in the evidence has a step of its own, which may find that it can still be read."""
    streams = {
        stream.id: stream for task in sorted(tasks) for stream in facts.pipeline.inputs(facts.pipeline[task], Stream)
    }
    for stream in islice(
        (stream for stream in streams.values() if not facts.found(stream, Trait.LOSES_DATA)), _MOST_CHECKED
    ):
        message = f"{stream.id} has gone stale since the evidence was taken. Analyze again."
        yield Stop("stream_is_stale", lookups.is_listed("STREAM", stream.name, lookups.IS_STALE), message)


def run_again(context: FixContext) -> StepText | None:
    """None where a run would bring nothing that the backfill does not."""
    task, facts = context.subject, context.facts
    if not isinstance(task, Task):
        return None
    own = [each for each in context.windows if each.loader is task]
    limit = min((at for each in own if (at := each.must_deliver_by) and at > (facts.now or 0.0)), default=None)
    root, before = facts.pipeline.root_of(task), f" before {readable(limit)}" if limit else ""
    only_a_backfill_helps = own and not limit and all(each.catches_up is False for each in own)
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
    return StepText(
        f"Run {root.id} once{before}{wait}.{whole}", _unless_it_has_run(f"EXECUTE {started}", task, facts), role
    )


def _unless_it_has_run(statement: str, task: Task, facts: Facts) -> list[Operation]:
    if facts.now is None:
        return [statement]
    # A run that was started by hand shows as scheduled until it begins.
    runs = f"{lookups.current_runs(facts.pipeline.root_of(task))} AND scheduled_time <= CURRENT_TIMESTAMP()"
    is_needed = Query(
        f"SELECT (SELECT COUNT(*) FROM {lookups.successes(task, facts.now)}) + (SELECT COUNT(*) FROM {runs}) = 0"
    )
    return [If(is_needed, [statement])]


def _can_retry(task: Task, root: Task, context: FixContext) -> bool:
    """Snowflake retries only the last run, within 14 days, and only if the graph has not been altered since."""
    facts, run = context.facts, task.history.latest
    if run is None or run.outcome is not Outcome.FAILED or not run.when or root.graph_object or root.suspended:
        return False
    members = facts.pipeline.task_graph(root)
    altered = latest(*(at for each in members for at in (each.created_on, each.committed_on, each.suspended_on)))
    has_run_since = bool(root.history.recent) and root.history.recent[-1].at > run.at
    is_recent = (facts.now or run.at) - run.at < _RETRY_REACH
    return is_recent and not has_run_since and (altered or 0.0) <= run.began and not _fix_edits_it(task, context)


def _fix_edits_it(task: Task, context: FixContext) -> bool:
    body, matched = context.facts.pipeline.bodies.get(task.id), context.matched
    if matched and matched.candidate.use.relation is Relation.ITSELF:
        return True
    needs_new_sql = context.remedy.fixed_by == BY_CODE and not (body and body.calls)
    return needs_new_sql or (context.finding.signal.cause is Cause.TIMEOUT and matched is None)


def cancel_the_run(context: FixContext) -> StepText:
    task = context.subject
    cancel = f"SELECT SYSTEM$USER_TASK_CANCEL_ONGOING_EXECUTIONS({literal(identifier(task.name))})"
    if not isinstance(task, Task) or (now := context.facts.now) is None:
        return StepText(operations=[cancel], role=owner_of(task, "task"))
    is_the_same_run = lookups.is_running(context.facts.pipeline.root_of(task), f"scheduled_time <= {timestamp(now)}")
    return StepText(operations=[If(is_the_same_run, [cancel])], role=owner_of(task, "task"))


def restart_the_graph(context: FixContext) -> StepText | None:
    if not isinstance(task := context.subject, Task):
        return None
    root = context.facts.pipeline.root_of(task)
    return StepText(operations=_with_the_root_stopped(root, []), role=owner_of(root, "task"))
