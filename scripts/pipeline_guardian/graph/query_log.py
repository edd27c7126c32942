"""Indexes the query history: by id, and by the run that executed each query."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cached_property

from pipeline_guardian.model.activity import Query
from pipeline_guardian.model.history import Run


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
