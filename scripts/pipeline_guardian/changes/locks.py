"""Finds the statements that held a lock while a run waited."""

from collections.abc import Iterator, Sequence

from pipeline_guardian.changes.candidates import CandidateChange
from pipeline_guardian.changes.faults import Fault
from pipeline_guardian.changes.mechanisms import HELD_A_LOCK
from pipeline_guardian.graph.change_log import ChangeLog
from pipeline_guardian.model.activity import LockWait
from pipeline_guardian.model.changes import Action, Change, Domain, Event
from pipeline_guardian.model.failures import Failure
from pipeline_guardian.model.history import Run
from pipeline_guardian.model.objects import Runner
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.uses import Relation, Use
from pipeline_guardian.sql.masking.display import displayed

_HOLDER = regex(r"Statement '([0-9a-f-]{36})' has locked")


def lock_holders(fault: Fault, log: ChangeLog) -> Iterator[CandidateChange]:
    """For the first bad run whose wait is known. Snowflake itself names the holder, so its time needs no test."""
    if fault.causes.isdisjoint(HELD_A_LOCK.causes) and not fault.finding.traits & HELD_A_LOCK.traits:
        return
    for wait in next(filter(None, (_waits(run, fault) for run in _bad_runs(fault))), []):
        if table := wait.table or next((use.name for use in fault.named if use.domain is Domain.TABLE), None):
            change = Change(Action.HOLD_LOCK, Domain.TABLE, table)
            event = Event(change, wait.acquired_at or 0.0, "lock_waits", query_id=wait.blockers[0])
            if query := fault.facts.derived.queries.find(event.query_id):
                statement = displayed(query.source or "") or None
                event = event._replace(
                    at=query.started or event.at, by=query.context.user, role=query.context.role, statement=statement
                )
            yield CandidateChange(event, Use(Relation.WRITES, Domain.TABLE, table), fault, log)


def _bad_runs(fault: Fault) -> Sequence[Run]:
    recent = fault.subject.history.recent if isinstance(fault.subject, Runner) else ()
    return fault.runs or [run for run in recent if run.began >= (fault.finding.signal.onset or 0.0)]


def _waits(run: Run, fault: Fault) -> list[LockWait]:
    """Each has a blocker."""
    by_query = fault.facts.evidence.activity.lock_waits
    ids = [run.query_id, *(query.id for query in fault.facts.derived.queries.children(run))] if by_query else []
    waits = [wait for query_id in ids if query_id and (wait := by_query.get(query_id)) and wait.blockers]
    said = holder_named_in(run.failure) if run.failure else None
    return waits or ([LockWait(None, None, (said,))] if said else [])


def holder_named_in(failure: Failure) -> str | None:
    return said[1] if (said := _HOLDER.search(failure.message)) else None
