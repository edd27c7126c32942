"""Fetches the DDL, GRANT and REVOKE statements around each onset."""

from collections import defaultdict
from collections.abc import Sequence

from pipeline_guardian.collect import statements
from pipeline_guardian.collect.fetch.gathered import Gathered, Window, all_or_nothing, attempt
from pipeline_guardian.collect.fetch.histories import FUNCTION_REACH
from pipeline_guardian.collect.session import slots
from pipeline_guardian.collect.session.faults import Problem
from pipeline_guardian.collect.session.gate import Gate, ResultRow
from pipeline_guardian.evidence.datasets.sources import RESULT_LIMIT
from pipeline_guardian.graph.change_log import touched_by, word_of
from pipeline_guardian.model.changes import Change, Domain
from pipeline_guardian.model.follow_ups import FollowUpRequest
from pipeline_guardian.model.names import Name, may_be_the_same
from pipeline_guardian.model.times import DAY, MINUTE, Instant
from pipeline_guardian.sql.ddl.changes import opening_of_a_change, read_changes

# Earlier runs of the same statement show whether it is routine.
_EARLIER_RUNS = 3 * DAY
# These words stand in so many statements that only one about that kind of object is worth sending.
_NAMED_WITH_THEIR_KIND = (Domain.SCHEMA, Domain.DATABASE, Domain.ROLE, Domain.FUNCTION)


def fetch_changes(gate: Gate, requests: Sequence[FollowUpRequest], now: Instant) -> Gathered:
    """The function sees to the present, but only a window's last 10,000 queries. The view is late, and sees all."""
    windows = _windows(requests, now)
    calls = [slots.window(window) | {"patterns": slots.texts(patterns)} for window, patterns in windows.items()]
    live = all_or_nothing(gate, statements.CHANGES, calls)
    start = min(request.after for request in requests) - _EARLIER_RUNS
    patterns = {pattern for request in requests for pattern in _patterns(request)}
    late = attempt(gate, statements.CHANGES_VIEW, {"start": slots.time(start), "patterns": slots.texts(patterns)})
    is_cut = any(int(row["place"]) >= RESULT_LIMIT for row in live.rows)
    if is_cut and late.refused:
        live.problems.append(Problem(statements.CHANGES, None, remedy=statements.CHANGES_VIEW.grant))
    if len(late.rows) >= RESULT_LIMIT:
        late.problems.append(Problem(statements.CHANGES_VIEW, None))
    return live.add([late]).keep(_Relevance(requests).of)


def _windows(requests: Sequence[FollowUpRequest], now: Instant) -> dict[Window, set[str]]:
    """Around each onset, and since each last failure. Faults that began together share a window."""
    windows: dict[Window, set[str]] = defaultdict(set)
    since_the_failures = min(request.last_seen for request in requests), now
    for request in requests:
        # The function goes by when a statement ended, and one that began in the window may end after it.
        for start, end in ((request.after, request.before + 5 * MINUTE), since_the_failures):
            start, end = max(start // MINUTE * MINUTE, now - FUNCTION_REACH), min(end // MINUTE * MINUTE + MINUTE, now)
            if start < end:
                windows[start, end] |= _patterns(request)
    return windows


def _patterns(request: FollowUpRequest) -> set[str]:
    patterns = {
        f"%{domain.upper()}%{word_of(name)}%" if domain in _NAMED_WITH_THEIR_KIND else f"%{word_of(name)}%"
        for domain, name in request.uses
    }
    return patterns | ({"%TASK%"} if request.lost_a_predecessor_in is not None else set())


class _Relevance:
    """A pattern also matches statements about other objects, and those are never kept."""

    def __init__(self, requests: Sequence[FollowUpRequest]) -> None:
        self._used: dict[tuple[Domain, Name], set[Name]] = defaultdict(set)
        for domain, name in (use for request in requests for use in request.uses):
            self._used[domain.namespace, name[-1:]].add(name)
        self._schemas = {request.lost_a_predecessor_in for request in requests}

    def of(self, row: ResultRow) -> bool:
        text = row.get("query_text") or ""
        if str(row.get("execution_status")).upper() != "SUCCESS" or not opening_of_a_change(text):
            return False
        scope = (row["database_name"], row.get("schema_name") or "") if row.get("database_name") else ()
        return any(map(self._is_used, read_changes(text, scope)))

    def _is_used(self, change: Change) -> bool:
        name = touched_by(change)
        used = self._used.get((change.domain.namespace, name[-1:]), ())
        is_a_sibling = change.domain is Domain.TASK and name[:-1] in self._schemas
        return is_a_sibling or any(may_be_the_same(name, other) for other in used)
