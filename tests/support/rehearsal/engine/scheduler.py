"""Runs task graphs. A run is a generator, so that it can stay EXECUTING while it sleeps or waits for a lock."""

from copy import copy

from .context import Context
from .errors import SqlError
from .history import run_row
from .session import Session
from .tasks import graph_of, suspend, tick_after


class GraphRun:
    def __init__(self, account, root):
        self.account, self.root, self.version = account, root, root.version
        requested, retried = root.request or (None, None)
        self.scheduled, root.request = requested or root.due, None
        self.origin = "MANUAL RETRY" if retried else "EXECUTE_TASK" if requested else "SCHEDULE"
        self.group = retried.group if retried else account.next_uuid()
        self.attempt = retried.attempt + 1 if retried else 1
        self.first_scheduled = retried.first_scheduled if retried else self.scheduled
        self.succeeded = set(retried.succeeded) if retried else set()
        self.failed, self.wake, self.rows = False, account.now, []
        _pass_ticks(root, account.now)
        # The run keeps the definitions that it began with.
        self.steps = self._graph({task: copy(task) for task in graph_of(account, root)})
        root.runs.append(self)

    def proceed(self):
        """Goes on until it ends, sleeps until `wake`, or meets a lock, which `wake` then is."""
        self.wake = None
        try:
            self.wake = next(self.steps)
        except StopIteration:
            self.steps = None
            self.account.running.remove(self)
            _pass_ticks(self.root, self.account.now)

    def _graph(self, frozen):
        root = self.root
        for task, version in frozen.items():
            parents = [parent for parent in version.parents if parent is root or frozen[parent].started]
            ready = task is root or (version.started and parents and self.succeeded.issuperset(parents))
            if ready and task not in self.succeeded:
                yield from self._task(task, version)
        if self.failed:
            root.failures += 1
            if root.started and 0 < root.parameters.get("SUSPEND_TASK_AFTER_NUM_FAILURES", 10) <= root.failures:
                suspend(root, self.account.now, "SUSPENDED_DUE_TO_ERRORS")
                next(row for row in self.rows if row["state"] == "FAILED")["state"] = "FAILED_AND_AUTO_SUSPENDED"
        elif self.succeeded:
            root.failures = 0

    def _task(self, task, version):
        account = self.account
        row = run_row(version, self.scheduled if task is self.root else account.now, self.origin)
        row |= {"root_task_id": self.root.id, "graph_version": self.version, "next_scheduled_time": self.root.due}
        row |= {"graph_run_group_id": self.group, "attempt_number": self.attempt, "state": "EXECUTING"}
        row["run_id"] = int(self.first_scheduled.timestamp() * 1000)
        self.rows.append(row)
        account.task_history.append((task, row))
        session = Session(account, version.owner, "SYSTEM", version.parameters.get("TIMEZONE"), task)
        try:
            if version.condition and not Context(session).evaluate(version.condition).data:
                message = "Conditional expression for task evaluated to false."
                row |= {"state": "SKIPPED", "error_code": 40003, "error_message": message}
            else:
                row |= {"query_id": account.next_uuid(), "query_start_time": account.now}
                yield from session.steps(version.definition)
                row["state"] = "SUCCEEDED"
                self.succeeded.add(task)
        except SqlError as error:
            row |= {"state": "FAILED", "error_code": error.code, "error_message": error.message}
            self.failed = True
        row["completed_time"] = account.now
        session.close()


def _pass_ticks(root, now):
    """Runs do not overlap: the ticks that come during one are dropped."""
    while root.due and root.due <= now:
        root.due = tick_after(root.parameters["SCHEDULE"], root.due)


def events(account):
    """Everything that tasks are waiting to do, as (when, what)."""
    for run in account.running:
        if not hasattr(run.wake, "locked_by"):
            yield run.wake, run.proceed
        elif not run.wake.locked_by:
            yield account.now, run.proceed
    busy = [run.root for run in account.running]
    for task in account.every("TASK"):
        if task not in busy and (task.request or task.due):
            due = task.request[0] if task.request else task.due
            yield due, lambda task=task: account.running.append(GraphRun(account, task))
