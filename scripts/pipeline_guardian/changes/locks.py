"""Finds the statements that held a lock while a run waited."""

from collections.abc import Iterator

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
from pipeline_guardian.sql.display import displayed

_HOLDER = regex(r"Statement '([0-9a-f-]{36})' has locked")


def lock_holders(fault: Fault, log: ChangeLog) -> Iterator[CandidateChange]:
    """For the first bad run whose wait is known. Snowflake itself names the holder, so its time needs no test."""
    if fault.causes.isdisjoint(HELD_A_LOCK.causes) and not fault.finding.traits & HELD_A_LOCK.traits:
        return
    waits = next(filter(None, (list(_waits(run, fault)) for run in _bad_runs(fault))), [])
    for wait in waits:
        table = wait.table or next((use.name for use in fault.named if use.domain is Domain.TABLE), None)
        for holder in wait.blockers[:1] if table else ():
            event = Event(
                Change(Action.HOLD_LOCK, Domain.TABLE, table or ()),
                wait.acquired_at or 0.0,
                "lock_waits",
                query_id=holder,
            )
            if query := fault.facts.derived.queries.find(holder):
                statement = displayed(query.source or "") or None
                event = event._replace(
                    at=query.started or event.at, by=query.context.user, role=query.context.role, statement=statement
                )
            yield CandidateChange(event, Use(Relation.WRITES, Domain.TABLE, event.change.name), fault, log)


def _bad_runs(fault: Fault) -> list[Run]:
    subject, onset = fault.subject, fault.finding.signal.onset or 0.0
    return list(fault.runs) or [
        run for run in (subject.history.recent if isinstance(subject, Runner) else ()) if run.began >= onset
    ]


def _waits(run: Run, fault: Fault) -> Iterator[LockWait]:
    known = fault.facts.evidence.activity.lock_waits
    ids = [run.query_id, *(query.id for query in fault.facts.derived.queries.children(run))] if known else []
    waits = [known[each] for each in ids if each and each in known and known[each].blockers]
    said = holder_named_in(run.failure) if run.failure else None
    yield from waits or ([LockWait(run.query_id or "", None, None, (said,))] if said else [])


def holder_named_in(failure: Failure) -> str | None:
    return said[1] if (said := _HOLDER.search(failure.message)) else None
