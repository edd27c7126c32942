"""The statements that changed rows or started a job, other than those of a task's own run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.model.activity import Query
from pipeline_guardian.model.changes import Action, Change, Domain, Event
from pipeline_guardian.model.names import Name, may_be_the_same
from pipeline_guardian.model.objects import Stream, Task
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.statements import ADVANCES_STREAMS
from pipeline_guardian.sql.ddl.writes import opening_of, read_write
from pipeline_guardian.sql.scanner import scan

_WORD = regex(r"[\w$]+")
# The user that Snowflake runs a task as, unless the task names another.
_SYSTEM = "SYSTEM"


class OutsideWrites:
    """Nothing is indexed until a fault asks. The events have no `statement`, as few will be shown."""

    def __init__(self, queries: Sequence[Query], pipeline: Pipeline) -> None:
        self._queries, self._pipeline = queries, pipeline
        self.on = cache(self._on)

    @cached_property
    def _of_runs(self) -> tuple[set[str], set[str]]:
        """Their query ids, and their sessions."""
        ids = {run.query_id for task in self._pipeline.all(Task) for run in task.history.recent if run.query_id}
        return ids, {query.session for query in self._queries if query.session and query.id in ids}

    def is_of_a_task(self, user: str | None, query_id: str | None, session: str | None) -> bool:
        return user == _SYSTEM or query_id in self._of_runs[0] or session in self._of_runs[1]

    @cached_property
    def _outside(self) -> list[Query]:
        ran = (query for query in self._queries if query.started and query.context.succeeded is not False)
        return [query for query in ran if not self.is_of_a_task(query.context.user, query.id, query.session)]

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[Change, Query]]]:
        found, read = defaultdict(list), cache(read_write)
        for query in self._outside:
            opening = opening_of(query.source or "")
            if opening and (change := read(opening, query.context.scope)):
                found[change.name[-1]].append((change, query))
        return found

    @cached_property
    def _by_stream(self) -> dict[str, list[Query]]:
        """By a word of their text, so that only these are parsed."""
        words, found = {stream.name[-1].upper() for stream in self._pipeline.all(Stream)}, defaultdict(list)
        for query in self._outside:
            for word in words.intersection(_WORD.findall((query.source or "").upper())):
                found[word].append(query)
        return found

    def _consuming(self, name: Name) -> Iterator[tuple[Change, Query]]:
        read = cache(scan)
        for query in self._by_stream.get(name[-1].upper(), ()):
            script = read(query.source or "", query.context.scope)
            sources = (source for part in script if part.verb in ADVANCES_STREAMS for source in part.reads)
            if any(may_be_the_same(source, name) for source in sources):
                yield Change(Action.CONSUME, Domain.STREAM, name), query

    def _on(self, domain: Domain, name: Name) -> list[Event]:
        """Oldest first."""
        if not name or not self._queries:
            return []
        is_a_stream = domain.namespace is Domain.TABLE and isinstance(self._pipeline.find(name), Stream)
        events = (
            _event(change, query)
            for change, query in (self._consuming(name) if is_a_stream else self._by_name.get(name[-1], ()))
            if change.domain.namespace is domain.namespace and may_be_the_same(change.name, name)
        )
        return sorted(dict.fromkeys(events), key=lambda event: (event.at, event.query_id or ""))


def _rows(action: Action, query: Query) -> int | None:
    """How many it changed, if every count that it could have added to is known."""
    counts = {
        Action.INSERT: (query.inserted,),
        Action.COPY: (query.inserted or None,),
        Action.UPDATE: (query.updated,),
        Action.DELETE: (query.deleted,),
        Action.MERGE: (query.inserted, query.updated, query.deleted),
    }.get(action, (None,))
    return None if None in counts else sum(filter(None, counts))


def _event(change: Change, query: Query) -> Event:
    context, rows = query.context, _rows(change.action, query)
    event = Event(change, query.started or 0.0, "query_history", context.user, context.role, query.id, query.session)
    return event._replace(text=query.source, rows=rows)
