"""How far the task history can be believed when it shows no run."""

from collections import defaultdict

from msgspec import Struct

from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.model.evidence import Coverage
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import Task
from pipeline_guardian.model.times import Instant, latest


class CoveredSpan(Struct, frozen=True):
    since: Instant
    through: Instant
    # Silence up to here is borne out, by declared coverage or by other tasks' rows.
    witnessed: Instant


class TaskCoverage:
    def __init__(self, pipeline: Pipeline, coverage: Coverage | None) -> None:
        # An empty history may only mean that the role lacks MONITOR.
        self._declared = coverage if coverage and coverage.status == "collected" and coverage.rows else None
        with_rows = [task for task in pipeline.all(Task) if task.history.recent and task.history.through]
        # ERROR_ONLY => TRUE leaves out every run that went well.
        self._errors_only = all(task.history.total == task.history.failures.count for task in with_rows)
        self._newest = latest(*(task.history.recent[-1].finished for task in with_rows)) or 0.0
        if coverage and coverage.status in ("truncated", "denied"):
            self._newest = 0.0
        neighbours: dict[Name, list[Task]] = defaultdict(list)
        for task in with_rows:
            neighbours[task.name[:-2]].append(task)
        self._by_database = {database: self._shared_span(tasks) for database, tasks in neighbours.items()}

    def _shared_span(self, tasks: list[Task]) -> CoveredSpan:
        since = min(task.history.since or task.history.recent[0].at for task in tasks)
        through = min(task.history.through or 0.0 for task in tasks)
        # One task's rows may come from a query for that task alone.
        return CoveredSpan(since, through, self._newest if len(tasks) > 1 else 0.0)

    def span(self, task: Task) -> CoveredSpan | None:
        """None when nothing shows that the history would have listed this task's runs."""
        history, declared = task.history, self._declared
        if declared and declared.through and (since := declared.since or history.since):
            return CoveredSpan(since, history.through or declared.through, declared.through)
        if self._errors_only:
            return None
        if history.since and history.through:
            return CoveredSpan(history.since, history.through, self._newest)
        return self._by_database.get(task.name[:-2])
