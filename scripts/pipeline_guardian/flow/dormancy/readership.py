"""What people and outside tools read and write, by the query history and the access history."""

import re
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import chain, pairwise

from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.activity import Query
from pipeline_guardian.model.changes import Action
from pipeline_guardian.model.evidence import Coverage, Evidence
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import Object, Runner, Task
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.statements import ADDS_NO_ROWS, Statement, Verb
from pipeline_guardian.model.times import Instant, Seconds
from pipeline_guardian.sql.ddl.changes import read_changes
from pipeline_guardian.sql.ddl.writes import GAP
from pipeline_guardian.sql.scanner import scan

# Defining an object on top of another, or copying it, uses none of its rows.
_NOT_A_READ = (Verb.CREATE_VIEW, Verb.CREATE_STREAM, Verb.CLONE, Verb.DDL)
_A_REVOKE = regex(rf"{GAP}*+REVOKE\b", re.IGNORECASE | re.DOTALL)
_WORD = regex(r'(?:"[^"]*+"|[\w$.])++')


def _last_part(name: str) -> str:
    return name[:-1].rpartition('"')[2] if name.endswith('"') else name.rpartition(".")[2]


class Readership:
    """Nothing is parsed until something has stopped and asks."""

    def __init__(self, evidence: Evidence, pipeline: Pipeline, since: Instant) -> None:
        self._evidence, self._pipeline, self._since = evidence, pipeline, since

    @cached_property
    def _statements(self) -> list[tuple[Statement, list[tuple[Instant, str | None]], bool]]:
        """Each distinct one that no task ran, with when and by whom it was run, and whether it succeeded."""
        runs = {run.query_id for task in self._pipeline.all(Task) for run in task.history.recent if run.query_id}
        names = {obj.name[-1].upper() for obj in self._pipeline.all(Object)}

        @cache
        def outline(text: str) -> tuple[str, ...]:
            """The names of known objects, each with the word before it. Most queries differ only elsewhere."""
            words = ["", *_WORD.findall(text.upper())]
            named = (pair for pair in pairwise(words) if _last_part(pair[1]) in names)
            found = tuple(chain.from_iterable(named))
            return found and (words[1], *found)

        alike: dict[tuple[tuple[str, ...], Name, bool], list[Query]] = {}
        for query in self._evidence.activity.queries:
            context, at = query.context, query.started or 0.0
            if query.source and at >= self._since and context.user != "SYSTEM" and query.id not in runs:
                key = outline(query.source), context.scope, context.succeeded is not False
                alike.setdefault(key, []).append(query)
        return [
            (statement, [(query.started or 0.0, query.context.user) for query in ran], worked)
            for (words, scope, worked), ran in alike.items()
            for statement in (scan(max(query.source or "" for query in ran), scope) if words else ())
        ]

    def _objects(self, names: tuple[Name, ...]) -> Iterator[Object]:
        return filter(None, map(self._pipeline.find, names))

    def _last_outside_read(self, source: Object) -> Instant | None:
        """A listing that was made by hand may count the reads of tasks and refreshes too."""
        at, slack = source.last_read, thresholds.ONSET_SLACK
        if at is None or at < self._since:
            return None
        runs = (job.history.last_success for job in self._pipeline.readers(source) if isinstance(job, Runner))
        return None if any(run and run.began - slack <= at <= run.finished + slack for run in runs) else at

    @cached_property
    def reads(self) -> dict[str, list[Instant]]:
        """When each object was read, oldest first. A query that failed counts, since somebody wanted its rows."""
        objects = self._pipeline.all(Object)
        found = {obj.id: [at] for obj in objects if (at := self._last_outside_read(obj))}
        for statement, runs, _ in self._statements:
            if statement.verb not in _NOT_A_READ:
                for obj in self._objects(tuple(name for name in statement.reads if name not in statement.writes)):
                    job = self._pipeline.outside_jobs.get(obj.id)
                    # Whoever fills a table also checks it, or works on with it, whether or not anybody wants it.
                    if times := [at for at, user in runs if not job or user != job.user]:
                        found.setdefault(obj.id, []).extend(times)
        return {node: sorted(times) for node, times in found.items()}

    @cached_property
    def shut_out_at(self) -> dict[str, Instant]:
        """When SELECT was last revoked on each object."""
        queries = (query for query in self._evidence.activity.queries if query.context.succeeded is not False)
        revokes = [
            (query.started or 0.0, change)
            for query in queries
            if _A_REVOKE.match(query.source or "")
            for change in read_changes(query.source or "", query.context.scope)
        ]
        revokes += ((event.at, event.change) for event in self._evidence.activity.events)
        return {
            obj.id: at
            for at, change in sorted(revokes, key=lambda revoke: revoke[0])
            if change.action is Action.REVOKE and not {"SELECT", "ALL"}.isdisjoint(change.privileges)
            for obj in self._objects((change.name,))
        }

    @cached_property
    def watched_for(self) -> Seconds:
        """How far back the reads that it knows of go."""
        declared = self._evidence.coverage.get("last_reads", Coverage()).since
        first = min(filter(None, [declared, *(times[0] for times in self.reads.values())]), default=None)
        return (self._evidence.now or 0.0) - max(first, self._since) if first else 0.0

    @cached_property
    def is_known(self) -> bool:
        """That nobody reads a table means something only where days of evidence show others being read.

        A history of changes alone has no SELECT in it, whatever its statements read.
        """
        seen = {obj.id for obj in self._pipeline.all(Object) if obj.last_read and obj.last_read >= self._since}
        now, queries = self._evidence.now or 0.0, self._evidence.activity.queries
        if any(now - (query.started or now) >= thresholds.READS_WATCHED_FOR for query in queries):
            selects = (statement for statement, _, _ in self._statements if statement.verb is Verb.SELECT)
            seen.update(obj.id for statement in selects for obj in self._objects(statement.reads))
        return len(seen) >= thresholds.READ_OBJECTS_TO_KNOW_READERS

    @cached_property
    def _writes(self) -> dict[str, list[Instant]]:
        found: dict[str, list[Instant]] = {}
        for statement, runs, worked in self._statements:
            if worked and statement.verb not in (*ADDS_NO_ROWS, *_NOT_A_READ, Verb.UPDATE):
                for table in self._objects(statement.writes):
                    found.setdefault(table.id, []).extend(at for at, _ in runs)
        return found

    def last_written(self, table: Object) -> Instant | None:
        return max(self._writes.get(table.id, ()), default=None)
