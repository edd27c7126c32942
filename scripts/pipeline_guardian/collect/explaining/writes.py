"""Fetches the statements, by anybody, that wrote to the objects around a fault, ran them or consumed their streams."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache

from pipeline_guardian.collect import statements
from pipeline_guardian.collect.fetch.gathered import Gathered, all_or_nothing, attempt
from pipeline_guardian.collect.fetch.histories import FUNCTION_REACH
from pipeline_guardian.collect.session import slots
from pipeline_guardian.collect.session.faults import Problem
from pipeline_guardian.collect.session.gate import Gate, ResultRow
from pipeline_guardian.evidence.datasets.sources import RESULT_LIMIT
from pipeline_guardian.graph.change_log import word_of
from pipeline_guardian.model.changes import Domain
from pipeline_guardian.model.follow_ups import FollowUpRequest
from pipeline_guardian.model.names import Name, may_be_the_same
from pipeline_guardian.model.statements import ADVANCES_STREAMS
from pipeline_guardian.model.times import DAY, HOUR, Instant
from pipeline_guardian.model.timestamps import parse_time
from pipeline_guardian.sql.scanner import scan

# A daily loader runs twice in this time, which tells it from a statement that was run once.
_EARLIER_RUNS = 2 * DAY
_WRITTEN_OR_RUN = (Domain.TABLE, Domain.TASK, Domain.TASK_GRAPH, Domain.PROCEDURE)
# In characters: a statement's row without its text, and the room for statements. A history's row takes over 200.
_ROW, _LEAST_ROOM, _ROOM_FOR_A_ROW = 250, 20_000, 100
_CUT = "collect again with --object and the broken object's name, which leaves room for more of its statements"


def fetch_writes(
    gate: Gate, requests: Sequence[FollowUpRequest], streams: Collection[Name], rows_so_far: int, now: Instant
) -> Gathered:
    touched = _Touched([request for request in requests if request.with_writes], streams)
    if not touched.uses:
        return Gathered()
    start = min(request.after for uses in touched.uses.values() for _, request in uses) - _EARLIER_RUNS
    patterns = {"patterns": slots.texts({f"%{word_of(word)}%" for word in touched.uses})}
    late = attempt(gate, statements.WRITES_VIEW, {"start": slots.time(start), **patterns})
    # The function sees only a window's last 10,000 queries, so without the view it is asked for each day.
    edge = max(start, now - FUNCTION_REACH) if late.refused else now - HOUR
    days = [(edge + day * DAY, min(edge + (day + 1) * DAY, now)) for day in range(math.ceil((now - edge) / DAY))]
    live = all_or_nothing(gate, statements.WRITES, [slots.window(day) | patterns for day in days])
    if any(int(row["place"]) >= RESULT_LIMIT for row in live.rows):
        remedy = statements.WRITES_VIEW.grant if late.refused else "collect again in an hour, when the view has them"
        live.problems.append(Problem(statements.WRITES, None, remedy=remedy))
    is_cut = len(late.rows) >= RESULT_LIMIT
    # The view's row wins, because only it has the rows that were updated and deleted.
    by_id = {row["query_id"]: row for row in (*live.rows, *late.rows)}
    rows = [row for row in by_id.values() if str(row.get("execution_status")).upper() == "SUCCESS"]
    gathered, room = live.add([late]), max(_LEAST_ROOM, _ROOM_FOR_A_ROW * rows_so_far)
    gathered.rows = []
    for row in _most_telling_first(rows, touched, now):
        if (size := _ROW + len(row["query_text"])) <= room:
            gathered.rows.append(row)
            room -= size
        else:
            is_cut = True
    if is_cut:
        gathered.problems.append(Problem(statements.WRITES_VIEW, None, remedy=_CUT))
    return gathered


class _Touched:
    """A pattern also matches statements that only read an object, or that are about another. Those are never kept."""

    def __init__(self, requests: Sequence[FollowUpRequest], streams: Collection[Name]) -> None:
        self.uses: dict[Name, list[tuple[Name, FollowUpRequest]]] = defaultdict(list)
        for request in requests:
            for domain, name in request.uses:
                if name and domain.namespace in _WRITTEN_OR_RUN:
                    self.uses[name[-1:]].append((name, request))
        self._streams = streams
        self.by = cache(self._by)

    def _by(self, text: str, scope: Name) -> list[tuple[Name, FollowUpRequest]]:
        found = []
        for statement in scan(text, scope):
            changed = [*statement.writes, *(call.name for call in statement.calls), *filter(None, [statement.subject])]
            found += [use for name in changed for use in self._uses_of(name)]
            read = statement.reads if statement.verb in ADVANCES_STREAMS else ()
            found += [use for name in read for use in self._uses_of(name) if use[0] in self._streams]
        return found

    def _uses_of(self, name: Name) -> Iterator[tuple[Name, FollowUpRequest]]:
        return (use for use in self.uses.get(name[-1:], ()) if may_be_the_same(name, use[0]))


def _most_telling_first(rows: Collection[ResultRow], touched: _Touched, now: Instant) -> list[ResultRow]:
    """Each user's kinds of statement on each object take turns, so a busy loader cannot crowd out one DELETE.

    Within a kind, those nearest to an onset or to the present come first.
    """
    kinds: dict[object, list[tuple[float, str, ResultRow]]] = defaultdict(list)
    for row in rows:
        text, at = row.get("query_text") or "", parse_time(row["start_time"])[0]
        scope = (row["database_name"], row.get("schema_name") or "") if row.get("database_name") else ()
        if uses := [use for use in touched.by(text, scope) if at >= use[1].after - _EARLIER_RUNS]:
            distance = min(now - at, *(max(request.after - at, at - request.before, 0) for _, request in uses))
            kinds[uses[0][0], row.get("user_name"), row.get("query_type")].append((distance, row["query_id"], row))
    turns = [(turn, *entry) for entries in kinds.values() for turn, entry in enumerate(sorted(entries))]
    return [row for *_, row in sorted(turns)]
