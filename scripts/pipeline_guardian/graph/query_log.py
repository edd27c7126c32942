"""Indexes the query history: by id, by the run that executed each query, and by the table that it wrote."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property
from typing import NamedTuple

from pipeline_guardian.model.activity import Query
from pipeline_guardian.model.history import Run
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.statements import Statement, Verb
from pipeline_guardian.model.times import Instant
from pipeline_guardian.sql.scanner import scan

# The group is the last part of the target's name, so that only statements about one table need to be parsed.
_OPENS_A_WRITE = regex(
    r"(?:\s|--[^\n]*+|/\*.*?\*/)*+(?:INSERT(?:\s++OVERWRITE)?|MERGE|COPY)\s++INTO\s++(?:[^\s.(]*+\.)*+\"?([\w$]++)",
    re.IGNORECASE | re.DOTALL,
)


class QueryLog:
    """Nothing is indexed until something is wrong and asks."""

    def __init__(self, queries: Sequence[Query]) -> None:
        self.queries = queries

    @cached_property
    def _by_id(self) -> dict[str | None, Query]:
        return {query.id: query for query in self.queries}

    @cached_property
    def _by_session(self) -> list[Query]:
        return sorted((query for query in self.queries if query.session), key=_session_and_start)

    def find(self, query_id: str | None) -> Query | None:
        return self._by_id.get(query_id) if query_id else None

    def children(self, run: Run) -> list[Query]:
        """What else ran in the session of the run's own query while that lasted, oldest first."""
        parent = self.find(run.query_id)
        if parent is None or parent.session is None or parent.started is None:
            return []
        first = bisect_left(self._by_session, (parent.session, parent.started), key=_session_and_start)
        last = bisect_right(self._by_session, (parent.session, parent.ended or run.finished), key=_session_and_start)
        distinct = {query.id or query: query for query in self._by_session[first:last] if query.id != parent.id}
        return list(distinct.values())


def _session_and_start(query: Query) -> tuple[str, float]:
    return query.session or "", query.started or 0.0


class CountedWrite(NamedTuple):
    at: Instant
    rows: int
    statement: Statement


def _target_word(query: Query) -> str | None:
    is_counted = query.inserted is not None and query.started and query.context.succeeded is not False
    found = _OPENS_A_WRITE.match(query.source) if is_counted and query.source else None
    return found[1].upper() if found else None


class WriteLog:
    """How many rows each statement wrote."""

    def __init__(self, queries: Sequence[Query]) -> None:
        self._queries = queries
        self._scan = cache(scan)

    @cached_property
    def has_counts(self) -> bool:
        return any(query.inserted for query in self._queries)

    @cached_property
    def _by_target(self) -> dict[str | None, list[Query]]:
        found: dict[str | None, list[Query]] = defaultdict(list)
        for query in self._queries:
            if word := _target_word(query):
                found[word].append(query)
        return found

    def _write_of(self, query: Query) -> CountedWrite | None:
        """None for any other statement, and where the columns do not show all that it may have changed."""
        script = self._scan(query.source or "", query.context.scope) if _target_word(query) else ()
        if len(script) != 1 or len(script[0].writes) != 1:
            return None
        rows = (query.inserted or 0) + (query.updated or 0) + (query.deleted or 0)
        if script[0].verb is Verb.MERGE and not rows and query.updated is None:
            return None
        return CountedWrite(query.started or 0.0, rows, script[0])

    def like(self, query: Query) -> list[CountedWrite]:
        """The writes by the same role, into the same table and from one of the same sources, oldest first."""
        own = self._write_of(query)
        if own is None:
            return []
        candidates = self._by_target[_target_word(query)]
        distinct = {other.id or other: other for other in candidates if other.context.role == query.context.role}
        target, reads = own.statement.writes, set(own.statement.reads)
        writes = filter(None, map(self._write_of, distinct.values()))
        alike = (write for write in writes if write.statement.writes == target and reads & set(write.statement.reads))
        return sorted(alike, key=lambda write: (write.at, write.rows))
