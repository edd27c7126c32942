"""Says what an empty list of changes means: that none fits, or that none could be checked."""

from functools import cached_property

from pipeline_guardian.changes.faults import Fault
from pipeline_guardian.changes.matcher import ChangeMatcher
from pipeline_guardian.incidents.grouping import Incident
from pipeline_guardian.model.findings import Severity
from pipeline_guardian.model.objects import Table, Task
from pipeline_guardian.model.times import Instant
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.sql.ddl.writes import opening_of


class NoChange:
    def __init__(self, matcher: ChangeMatcher, facts: Facts) -> None:
        self._matcher, self._evidence = matcher, facts.evidence

    @cached_property
    def _history_starts(self) -> Instant | None:
        """Rows that do not say what was asked for reach back at least to the first of them."""
        stated = self._evidence.coverage["query_history"].since
        return min(filter(None, (stated, *(query.started for query in self._evidence.activity.queries))), default=None)

    def sentence(self, incident: Incident) -> str | None:
        """None where no change was looked for."""
        fault, coverage = self._matcher.faults.get(incident.origin), self._evidence.coverage.get("query_history")
        if fault is None or incident.severity is Severity.LOW:
            return None
        if coverage is None or coverage.status in ("denied", "skipped") or self._history_starts is None:
            return "The evidence has no query history, so recent changes could not be checked."
        if self._history_starts > fault.window.before:
            return "The query history starts after this began, so the changes before it could not be checked."
        if coverage.status == "truncated" or self._history_starts > (fault.window.after or fault.window.before):
            return "No change in the query history fits this fault, but that history may lack some."
        if fault.shape and not self._sees_the_job(fault):
            return "No change in the query history fits this fault, but not all that its load reads and calls is known."
        if fault.shape and not self._has_dml:
            return "No change in the query history fits this fault, but that history shows no DML, so it may lack some."
        return "The changes in the query history were checked, and none fits this fault."

    @cached_property
    def _has_dml(self) -> bool:
        openings = (opening_of(query.source or "") for query in self._evidence.activity.queries)
        return any(opening and not opening.noun for opening in openings)

    @staticmethod
    def _sees_the_job(fault: Fault) -> bool:
        jobs, bodies = (
            fault.writers if isinstance(fault.subject, Table) else [fault.subject],
            fault.facts.pipeline.bodies,
        )
        return bool(jobs) and all(job.id in bodies and bodies[job.id].visible for job in jobs if isinstance(job, Task))
