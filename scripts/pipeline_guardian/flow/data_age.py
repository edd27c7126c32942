"""How old each object's data is, measured through the whole chain that feeds it."""

from collections.abc import Callable, Container
from typing import assert_never

from msgspec import Struct

from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.model.history import Outcome
from pipeline_guardian.model.objects import Alert, DynamicTable, Object, Pipe, Stream, Table, Task, View, of_its_kind
from pipeline_guardian.model.times import Instant, latest


class DataAge(Struct, frozen=True, order=True):
    as_of: Instant
    limited_by: str
    # Something in the chain has no history, so the data may be older still.
    at_least: bool = False


def last_current(each: Object) -> Instant | None:
    """When it last had everything that its inputs had."""
    match known := of_its_kind(each):
        case Task():
            return _task_last_current(known)
        case DynamicTable():
            return known.data_timestamp
        case Pipe() if known.loads.last_success:
            return known.loads.last_success.when
        case Pipe():
            return known.status.last_ingested if known.status else None
        case Table() if known.auto_refresh and known.auto_refresh.state not in ("RUNNING", "VALID"):
            return known.auto_refresh.last_refreshed
        case Table():
            return latest(known.counts.newest, known.loads.last_success.when if known.loads.last_success else None)
        case Stream() | View() | Alert():
            return None
        case _:
            assert_never(known)


def _task_last_current(task: Task) -> Instant | None:
    success, runs = task.history.last_success, task.history.recent
    caught_up = task.history.latest is success and task.condition and task.condition.streams
    idle = runs[-1].at if caught_up and runs and runs[-1].outcome is Outcome.SKIPPED else None
    return latest((success.began or None) if success else None, idle)


def data_ages(
    pipeline: Pipeline, retired: Container[str], delivered_despite: Callable[[Object], set[str]]
) -> dict[str, DataAge]:
    ages: dict[str, DataAge] = {}
    for node, rank in pipeline.rank.items():
        each = pipeline[node]
        inputs = [
            one.id for one in pipeline.before(each, Object) if one.id not in retired and pipeline.rank[one.id] < rank
        ]
        # A table's own loads say nothing when something else keeps it current.
        own = None if isinstance(each, Table) and inputs and not each.counts.newest else last_current(each)
        through = {
            one: _age_from(pipeline[one], each, ages, pipeline, delivered_despite) for one in inputs if one in ages
        }
        known = [*through.values()] + ([DataAge(own, node)] if own else [])
        if known:
            blind = own is None and isinstance(each, Task | Pipe | DynamicTable)
            blind |= any(one not in ages or ages[one].at_least for one in inputs)
            ages[node] = DataAge(min(known).as_of, min(known).limited_by, blind)
    return ages


def _age_from(
    source: Object,
    reader: Object,
    ages: dict[str, DataAge],
    pipeline: Pipeline,
    delivered_despite: Callable[[Object], set[str]],
) -> DataAge:
    """A table that a run wrote before it failed is as new as that run."""
    run = source.history.latest if isinstance(source, Task) else None
    if run is None or not run.failure or not run.when or reader.id not in delivered_despite(source):
        return ages[source.id]
    read = (ages[each.id] for each in pipeline.before(source, Object) if each.id in ages)
    return min([DataAge(run.began, source.id), *read])


def last_arrivals(pipeline: Pipeline) -> dict[str, DataAge]:
    """The latest time at which new rows can have reached each object. A skipped run is current, and brings none."""
    arrivals: dict[str, DataAge] = {}
    for node in pipeline.rank:
        each = pipeline[node]
        sources = [source.id for source in pipeline.before(each, Object)]
        known = (
            [max(map(arrivals.__getitem__, sources))] if sources and all(map(arrivals.__contains__, sources)) else []
        )
        if isinstance(each, Task) and each.history.recent:
            # With no success in it, the history shows only that the last one came before it began.
            success = each.history.last_success
            known += [DataAge(at, node)] if (at := success.finished if success else each.history.since) else []
        elif isinstance(each, Table) and (own := last_current(each)):
            known = [max([*known, DataAge(own, node)])] if known or not sources else []
        if isinstance(each, Table) and each.last_altered:  # a run that succeeds need not write
            known.append(DataAge(each.last_altered, node))
        if known:
            arrivals[node] = min(known)
    return arrivals
