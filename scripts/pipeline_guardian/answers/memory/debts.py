"""The backfills that incidents leave behind. Each is owed until its invariant passes, however long ago it was."""

from collections.abc import Iterator
from typing import Any

from pipeline_guardian.answers.verify.tester import InvariantTester
from pipeline_guardian.model.memory import Debt, IncidentRecord, Memory
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.reports.diagnosis import IncidentEntry, InvariantEntry, OwedBackfill
from pipeline_guardian.model.times import iso, readable
from pipeline_guardian.model.timestamps import instant_or_none
from pipeline_guardian.model.wording import listed
from pipeline_guardian.rules.advice.backfill_invariants import WINDOW_COVERED, end_of_the_window
from pipeline_guardian.rules.catalog import INVARIANT_BY_CHECK


def take_on(record: IncidentRecord, incident: IncidentEntry, invariants: list[InvariantEntry]) -> None:
    lost = [window.node_id for window in incident.missed_windows if window.catches_up is False]
    unpaid = {debt.invariant.id: debt for debt in record.debts if not debt.paid_at}
    for invariant in invariants:
        check, tables = INVARIANT_BY_CHECK[invariant.check], invariant.params.get("tables") or lost[:1]
        # Rows that a run can still take are lost if none comes in time, and no check may see that moment.
        is_at_stake = invariant.params.get("must_deliver_by") or not set(tables).isdisjoint(lost)
        if (check.is_about_rows or check.restores_rows) and is_at_stake:
            invariant = replace(invariant, params=invariant.params | {"tables": tables})
            if (debt := unpaid.get(invariant.id)) and not _is_a_later_window(invariant, debt.invariant):
                debt.invariant = _widened(debt.invariant, invariant)
            else:
                record.debts.append(Debt(invariant=invariant))


def _is_a_later_window(later: InvariantEntry, first: InvariantEntry) -> bool:
    return bool(later.onset and first.params.get("end") and later.onset > first.params["end"])


def _widened(first: InvariantEntry, later: InvariantEntry) -> InvariantEntry:
    """A later history has lost the first failures, and would give a shorter window."""
    params: dict[str, Any] = dict(later.params)
    for key in ("tables", "files"):
        params |= {key: sorted({*first.params.get(key, ()), *params[key]})} if key in params else {}
    for key in ("end", "count"):
        params |= {key: max(first.params[key], params[key])} if first.params.get(key) and params.get(key) else {}
    # A start that has left the history comes back as a guess, far too early. So the first one stands.
    return replace(later, params=params, onset=first.onset or later.onset, since=first.since, sql=first.sql)


def settle(record: IncidentRecord, tester: InvariantTester, now: str | None) -> None:
    for debt in (debt for debt in record.debts if not debt.paid_at):
        invariant, checked = debt.invariant, tester.test_its_window(debt.invariant)
        if checked.result == "pass":
            debt.paid_at, debt.proof = now, checked.evidence
        elif invariant.check == WINDOW_COVERED.check and (context := tester.context_of(invariant)):
            # The first good run will leave the history too.
            end = end_of_the_window(context)
            debt.invariant = replace(invariant, params=invariant.params | ({"end": iso(end)} if end else {}))


def owed_by(record: IncidentRecord, now: str | None) -> Iterator[OwedBackfill]:
    unpaid = [debt.invariant for debt in record.debts if not debt.paid_at]
    due = [invariant for invariant in unpaid if (invariant.params.get("must_deliver_by") or "") <= (now or "")]
    # A stream and its task can each owe the same rows. The one that knows where they end says more.
    due.sort(key=lambda invariant: bool(invariant.params.get("end")))
    for invariant in {(*invariant.params["tables"], invariant.onset): invariant for invariant in due}.values():
        tables, start, end = invariant.params["tables"], instant_or_none(invariant.onset), invariant.params.get("end")
        until = instant_or_none(end) if isinstance(end, str) else end
        span = (f" from {readable(start)}" if start else "") + (f" to {readable(until)}" if until else "")
        yield OwedBackfill(
            incident=record.incident.id,
            tables=tables,
            start=invariant.onset,
            end=iso(until) if until else None,
            summary=f"A backfill of {listed(tables)} is still owed, for the rows{span or ' that it lost'}.",
            sql=invariant.sql,
        )


def still_owed(memory: Memory, tester: InvariantTester, now: str | None) -> list[OwedBackfill]:
    """For a command that only reads the state. Its own evidence may prove a backfill, and that is not kept."""
    for record in memory.incidents:
        settle(record, tester, now)
    return [owed for record in memory.incidents for owed in owed_by(record, now)]
