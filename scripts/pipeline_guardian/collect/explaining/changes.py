"""Fetches the DDL, GRANT and REVOKE statements around each onset."""

from collections import defaultdict
from collections.abc import Sequence

from pipeline_guardian.collect import statements
from pipeline_guardian.collect.fetch.gathered import Gathered, Window, all_or_nothing, attempt
from pipeline_guardian.collect.session import slots
from pipeline_guardian.collect.session.gate import Gate, ResultRow
from pipeline_guardian.collect.session.problems import Problem
from pipeline_guardian.evidence.datasets.sources import RESULT_LIMIT
from pipeline_guardian.graph.change_log import touched_by, word_of
from pipeline_guardian.model.changes import Change, Domain
from pipeline_guardian.model.follow_ups import FollowUpRequest
from pipeline_guardian.model.names import Name, may_be_the_same
from pipeline_guardian.model.times import DAY, HOUR, MINUTE, Instant
from pipeline_guardian.sql.changes import opening_of_a_change, read_changes

# A start that is a second too old is an error, and collection takes time.
FUNCTION_REACH = 7 * DAY - HOUR
# Earlier runs of the same statement show whether it is routine.
_EARLIER_RUNS = 3 * DAY
# These words stand in so many statements that only one about that kind of object is worth sending.
_NAMED_WITH_THEIR_KIND = (Domain.SCHEMA, Domain.DATABASE, Domain.ROLE, Domain.FUNCTION)


def fetch_changes(gate: Gate, requests: Sequence[FollowUpRequest], now: Instant) -> Gathered:
    """The function sees to the present, but only a window's last 10,000 queries. The view is late, and sees all."""
    calls = [
        slots.window(window) | {"patterns": slots.texts(patterns)}
        for window, patterns in _windows(requests, now).items()
    ]
    live = all_or_nothing(gate, statements.CHANGES, calls)
    start = min(each.after for each in requests) - _EARLIER_RUNS
    patterns = {pattern for each in requests for pattern in _patterns(each)}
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
    since_the_failures = min(each.last_seen for each in requests), now
    for each in requests:
        # The function goes by when a statement ended, and one that began in the window may end after it.
        for start, end in ((each.after, each.before + 5 * MINUTE), since_the_failures):
            start, end = max(start // MINUTE * MINUTE, now - FUNCTION_REACH), min(end // MINUTE * MINUTE + MINUTE, now)
            if start < end:
                windows[start, end] |= _patterns(each)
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
        for domain, name in (use for each in requests for use in each.uses):
            self._used[domain.namespace, name[-1:]].add(name)
        self._schemas = {each.lost_a_predecessor_in for each in requests}

    def of(self, row: ResultRow) -> bool:
        text = row.get("query_text") or ""
        if str(row.get("execution_status")).upper() != "SUCCESS" or not opening_of_a_change(text):
            return False
        return any(map(self._is_used, read_changes(text, scope_of(row))))

    def _is_used(self, change: Change) -> bool:
        name = touched_by(change)
        used = self._used.get((change.domain.namespace, name[-1:]), ())
        is_a_sibling = change.domain is Domain.TASK and name[:-1] in self._schemas
        return is_a_sibling or any(may_be_the_same(name, each) for each in used)


def scope_of(row: ResultRow) -> Name:
    return (row["database_name"], row.get("schema_name") or "") if row.get("database_name") else ()
