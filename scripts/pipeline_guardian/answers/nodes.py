"""A bounded summary of each object, for the report."""

from typing import assert_never

from pipeline_guardian.model.objects import (
    Alert,
    DynamicTable,
    Object,
    Pipe,
    Stream,
    Table,
    Task,
    View,
    history_of,
    of_its_kind,
)
from pipeline_guardian.model.reports.diagnosis import NodeEntry, RunSummary
from pipeline_guardian.model.times import iso, iso_or_none

_RECENT = 20


def node_entry(each: Object, codes: list[str], *, with_runs: bool) -> NodeEntry:
    return NodeEntry(
        id=each.id,
        kind=each.kind,
        state=state_of(each),
        listed=each.listed,
        findings=codes,
        runs=_runs(each, with_runs),
    )


def state_of(each: Object) -> str | None:
    match known := of_its_kind(each):
        case Task() | DynamicTable() | Alert():
            return {True: "suspended", False: "started", None: None}[known.suspended]
        case Stream():
            return {True: "stale", False: "not stale", None: None}[known.stale]
        case Pipe():
            return known.status.state.lower() if known.status and known.status.state else None
        case Table() | View():
            return None
        case _:
            assert_never(known)


def _runs(each: Object, with_runs: bool) -> RunSummary | None:
    history = history_of(each)
    if not history.total:
        return None
    last = history.recent[-1] if history.recent else None
    return RunSummary(
        total=history.total,
        succeeded=sum(hour.succeeded for hour in history.hours),
        failed=sum(hour.failed for hour in history.hours),
        last_outcome=last.outcome.value if last else None,
        last_at=iso_or_none(last.when if last else None),
        last_success_at=iso_or_none(history.last_success.when if history.last_success else None),
        since=iso_or_none(history.since),
        through=iso_or_none(history.through),
        recent=[[iso(one.at), one.outcome.value] for one in history.recent[-_RECENT:]] if with_runs else [],
    )
