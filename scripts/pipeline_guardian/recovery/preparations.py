"""What a fix does before it changes anything: it sets up the session, suspends tasks and keeps a copy."""

from pipeline_guardian.model.names import Name, printed, quoted
from pipeline_guardian.model.objects import Object, Runner, Task
from pipeline_guardian.model.times import Instant, as_datetime
from pipeline_guardian.recovery.lookups import beside, is_running, parameter
from pipeline_guardian.recovery.operations import DynamicSql, Note, Operation, Set, Tell, wait_or_stop
from pipeline_guardian.sql.quoting import identifier


def use_role(owner: str | None) -> list[Operation]:
    return [f"USE ROLE {quoted(owner)}"] if owner else []


def use_warehouse(user: Object) -> list[Operation]:
    return [f"USE WAREHOUSE {quoted(user.warehouse)}"] if isinstance(user, Runner) and user.warehouse else []


def session_of(loader: Object) -> list[Operation]:
    """Sets what its SQL depends on."""
    operations = [*use_role(loader.owner), *use_warehouse(loader)]
    operations += [f"USE SCHEMA {identifier(loader.name[:-1])}"] if loader.name[:-1] else []
    if isinstance(loader, Task):
        zone = Set("task_zone", "VARCHAR", parameter("TIMEZONE", "TASK", loader.name))
        operations += zone, DynamicSql("ALTER SESSION SET TIMEZONE = '", "task_zone", "'")
    return operations


def keep_a_copy(table: Name, now: Instant | None) -> list[Operation]:
    """The way back. A second run leaves the first one's copy alone."""
    copy = beside(table, as_datetime(now).strftime("BEFORE_FIX_%Y%m%d_%H%M") if now else "BEFORE_FIX")
    return [
        f"CREATE TRANSIENT TABLE IF NOT EXISTS {identifier(copy)} CLONE {identifier(table)}",
        Tell(f"The earlier rows are kept in {printed(copy)}."),
    ]


def alter_task(task: Task, clause: str) -> str:
    if task.graph_object is not None and clause in ("RESUME", "SUSPEND"):
        return f"ALTER TASK GRAPH {identifier(task.graph_object)} {clause}"
    return f"ALTER TASK {identifier(task.name)} {clause}"


def suspend_and_wait(root: Task) -> list[Operation]:
    """A run that has begun goes on to its end."""
    message = f"{root.id} is still running. Run this again when that run has ended."
    wait = wait_or_stop("task_is_running", is_running(root), message)
    return [Note("Suspend the task, and wait for any run that has begun."), alter_task(root, "SUSPEND"), *wait]
