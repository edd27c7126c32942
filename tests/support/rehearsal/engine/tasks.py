"""Tasks: their definitions, graphs and schedules."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from .catalog import Securable
from .errors import SqlError, compilation_error
from .lexer import Cursor
from .script_parser import is_block, parse_block
from .translate import expression_plan
from .values import checked_zone


@dataclass(eq=False, kw_only=True)
class Task(Securable):
    id: str
    definition: str
    condition: str | None
    parents: list
    parameters: dict
    started: bool = False
    due: datetime | None = None
    committed: datetime | None = None
    suspended: datetime | None = None
    suspended_reason: str | None = None
    version: int = 0
    edited: bool = True  # since the graph's version was last cut
    failures: int = 0
    request: tuple | None = None  # when EXECUTE TASK was given, and the run that it retries
    runs: list = field(default_factory=list)  # of its graph

    @property
    def root(self):
        return self.parents[0].root if self.parents else self


def tick_after(schedule, moment):
    if match := re.fullmatch(r"\s*(\d+)\s*(S|SECONDS?|M|MINUTES?|H|HOURS?)\s*", schedule, re.IGNORECASE):
        seconds = int(match[1]) * {"S": 1, "M": 60, "H": 3600}[match[2][0].upper()]
        if 10 <= seconds <= 8 * 86400:
            return moment + timedelta(seconds=seconds)
    elif match := re.fullmatch(r"\s*USING\s+CRON\s+((?:\S+\s+){5})(\S+)\s*", schedule, re.IGNORECASE):
        try:
            return next(CronSim(match[1], moment.astimezone(ZoneInfo(checked_zone(match[2]))))).astimezone(UTC)
        except CronSimError:
            pass
    raise SqlError(f"Invalid schedule was specified: {schedule}")


def graph_of(account, root):
    """Its tasks, parents first: a task is always created after its parents."""
    return sorted((task for task in account.every("TASK") if task.root is root), key=lambda task: task.created)


def suspend(task, now, reason):
    if task.started:
        task.started, task.due, task.suspended, task.suspended_reason = False, None, now, reason


def _check_root_suspended(task):
    if task.root.started:
        raise SqlError(
            f"Unable to update graph with root task {task.root} since that root task is not suspended.", 91421
        )


def _cut_version(context, root):
    root.version, root.edited = root.version + root.edited, False
    for task in graph_of(context.account, root):
        task.committed = context.now


def _options(context, cursor):
    def schedule():
        tick_after(text := cursor.string(), context.now)
        return text

    return cursor.options(
        WAREHOUSE=lambda: context.account.warehouse(cursor.next("word", "quoted")),
        SCHEDULE=schedule,
        TIMEZONE=lambda: checked_zone(cursor.string()),
        SUSPEND_TASK_AFTER_NUM_FAILURES=cursor.integer,
        COMMENT=cursor.string,
    )


def _body(cursor):
    if is_block(cursor):
        parse_block(text := cursor.rest())
        return text
    return Cursor(cursor.rest()).statement()


def _condition(text):
    if any(slot[:2] != ("call", "SYSTEM$STREAM_HAS_DATA") for slot in expression_plan(text).slots):
        raise NotImplementedError(f"the task condition {text}")
    return text


def _check_shape(parents, parameters):
    if parents and "SCHEDULE" in parameters:
        raise compilation_error("Task cannot have both a schedule and a predecessor.")


def unlink(context, task):
    """Before a task is dropped or replaced."""
    if len(graph := graph_of(context.account, task.root)) > 1:
        _check_root_suspended(task)
    task.root.edited = True
    for child in [member for member in graph if task in member.parents]:
        child.parents.remove(task)
        if not child.parents:
            suspend(child, context.now, "CHILD_BECAME_ROOT")


def create(context, cursor, creation):
    parameters = _options(context, cursor)
    names = cursor.listed(cursor.name) if cursor.take("AFTER") else []
    condition = cursor.take("WHEN") and _condition(cursor.until("AS"))
    cursor.expect("AS")
    definition = _body(cursor)
    if (old := context.catalog.in_the_way("TASK", creation)) and creation.if_missing:
        return
    parents = [context.catalog.owned("TASK", name) for name in names]
    _check_shape(parents, parameters)
    for parent in parents:
        _check_root_suspended(parent)
        if (parent.owner, parent.name[:2], parent.root) != (context.session.role, creation.name[:2], parents[0].root):
            raise compilation_error("The tasks of a graph must share one owner, one schema and one root.")
    if old:
        unlink(context, old)
    fields = {"definition": definition, "condition": condition, "parents": parents, "parameters": parameters}
    task = Task(**context.catalog.stamp(creation), id=context.account.next_uuid(), **fields)
    task.root.edited = True
    context.catalog.add(task, old)


def _resume(context, task):
    if not task.parents:
        if "SCHEDULE" not in task.parameters:
            if task.condition:
                raise NotImplementedError("a triggered task")
            raise SqlError("Task should have a SCHEDULE, AFTER, FINALIZE or WHEN to be resumed.")
        task.due, task.failures = tick_after(task.parameters["SCHEDULE"], context.now), 0
        _cut_version(context, task)
    task.started = True


def alter(context, cursor, name):
    action = cursor.expect("RESUME", "SUSPEND", "MODIFY AS", "MODIFY WHEN", "REMOVE WHEN", "SET")
    switches = action in ("RESUME", "SUSPEND")
    task = context.catalog.owned("TASK", name, "OPERATE" if switches else "OWNERSHIP")
    changes = {}
    if action == "SET":
        changes["parameters"] = task.parameters | _options(context, cursor)
        _check_shape(task.parents, changes["parameters"])
    elif action == "MODIFY AS":
        changes["definition"] = _body(cursor)
    elif not switches:
        changes["condition"] = _condition(cursor.rest()) if action == "MODIFY WHEN" else None
    cursor.end()
    if task.parents or not switches:
        _check_root_suspended(task)
        task.root.edited |= not switches or task.started != (action == "RESUME")
    vars(task).update(changes)
    if action == "SUSPEND":
        suspend(task, context.now, "USER_SUSPENDED")
    elif action == "RESUME" and not task.started:
        _resume(context, task)


def execute(context, cursor):
    name, retries = cursor.name(), cursor.take("RETRY LAST")
    cursor.end()
    task = context.catalog.owned("TASK", name, "OPERATE")
    if task.parents:
        raise SqlError(f"Execute task cannot be called on non-root task {task}.")
    last = task.runs[-1] if retries and task.runs else None
    if retries:
        if not last or not last.failed or last.steps or context.now - last.first_scheduled > timedelta(14):
            raise SqlError(f"Cannot perform retry: the last run of graph {task} did not fail in the last 14 days.")
        if task.edited or task.version != last.version:
            raise SqlError(f"Cannot perform retry: graph {task} has been modified since its last run.")
    _cut_version(context, task)
    task.request = context.now, last
