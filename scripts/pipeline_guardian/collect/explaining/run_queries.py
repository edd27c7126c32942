"""Fetches the statements of failed runs and of hidden procedures, the costs of slow runs, and who held their locks."""

from collections.abc import Collection, Iterable, Sequence
from itertools import islice

from pipeline_guardian.collect import statements
from pipeline_guardian.collect.fetch.gathered import Gathered, all_or_nothing, attempt
from pipeline_guardian.collect.fetch.histories import FUNCTION_REACH
from pipeline_guardian.collect.session import slots
from pipeline_guardian.collect.session.gate import Gate, ResultRow
from pipeline_guardian.collect.session.slots import Slot
from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.model.follow_ups import FollowUpRequest
from pipeline_guardian.model.history import Run
from pipeline_guardian.model.statements import Verb
from pipeline_guardian.model.times import DAY, MINUTE, Instant
from pipeline_guardian.sql.scanner import scan

_MOST_RUNS = 250
# Nothing but a failure is learnt from these.
_ONLY_READ = (Verb.SELECT, Verb.OTHER, Verb.CALL)


def fetch_run_queries(gate: Gate, requests: Sequence[FollowUpRequest], now: Instant) -> Gathered:
    failed = _with_ids(run for request in requests for run in request.failed_runs)
    timed = _with_ids(run for request in requests for run in request.timed_runs)
    untraced = _with_ids(run for request in requests for run in request.untraced_runs)
    runs = dict(islice((failed | timed | untraced).items(), _MOST_RUNS))
    recent = [run for run in runs.values() if run.began > now - FUNCTION_REACH]
    live = all_or_nothing(gate, statements.RUN_QUERIES, [_call(run, now) for run in recent])
    seen = {row["query_id"] for row in live.rows}
    # Only the view has the bytes that were spilled.
    unseen = (run for key, run in runs.items() if key in timed or key not in seen)
    settled = [run for run in unseen if run.finished < now - DATASETS["query_history"].view_latency]
    gathered = live.add([all_or_nothing(gate, statements.RUN_QUERIES_VIEW, [_call(run, now) for run in settled])])
    with_text = failed | untraced
    sessions = {row.get("session_id") for row in gathered.rows if row["query_id"] in with_text}
    for row in gathered.rows:
        if row.get("session_id") not in sessions or not _writes_or_failed(row):
            row["query_text"] = None
    return gathered


def fetch_lock_holders(gate: Gate, ids: Collection[str], since: Instant, now: Instant) -> Gathered:
    if not ids:
        return Gathered()
    by_id = {"ids": slots.texts(ids), "parent": slots.text("")}
    found = attempt(gate, statements.RUN_QUERIES, slots.window((max(since, now - FUNCTION_REACH), now)) | by_id)
    if set(ids) - {row["query_id"] for row in found.rows}:
        found.add([attempt(gate, statements.RUN_QUERIES_VIEW, slots.window((since - DAY, now)) | by_id)])
    return found


def _with_ids(runs: Iterable[Run]) -> dict[str, Run]:
    return {run.query_id: run for run in runs if run.query_id and run.when}


def _call(run: Run, now: Instant) -> dict[str, Slot]:
    parent = slots.text(run.query_id or "")
    return slots.window((run.began - MINUTE, min(run.finished + MINUTE, now))) | {"ids": parent, "parent": parent}


def _writes_or_failed(row: ResultRow) -> bool:
    verb = next((statement.verb for statement in scan(row.get("query_text") or "")), Verb.OTHER)
    return verb not in _ONLY_READ or (verb is not Verb.CALL and str(row.get("execution_status")).upper() != "SUCCESS")
