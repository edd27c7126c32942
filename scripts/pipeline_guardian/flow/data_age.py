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


def last_current(subject: Object) -> Instant | None:
    """When it last had everything that its inputs had."""
    match subject := of_its_kind(subject):
        case Task():
            return _task_last_current(subject)
        case DynamicTable():
            return subject.data_timestamp
        case Pipe() if subject.loads.last_success:
            return subject.loads.last_success.when
        case Pipe():
            return subject.status.last_ingested if subject.status else None
        case Table() if subject.auto_refresh and subject.auto_refresh.state not in ("RUNNING", "VALID"):
            return subject.auto_refresh.last_refreshed
        case Table():
            loaded = subject.loads.last_success
            return latest(subject.counts.newest, loaded.when if loaded else None)
        case Stream() | View() | Alert():
            return None
        case _:
            assert_never(subject)


def _task_last_current(task: Task) -> Instant | None:
    success, runs = task.history.last_success, task.history.recent
    caught_up = task.history.latest is success and task.condition and task.condition.streams
    idle = runs[-1].at if caught_up and runs and runs[-1].outcome is Outcome.SKIPPED else None
    return latest((success.began or None) if success else None, idle)


def data_ages(
    pipeline: Pipeline, retired: Container[str], delivered_despite: Callable[[Object], set[str]]
) -> dict[str, DataAge]:
    ages: dict[str, DataAge] = {}

    def age_from(source: Object, reader: Object) -> DataAge:
        """A table that a run wrote before it failed is as new as that run."""
        run = source.history.latest if isinstance(source, Task) else None
        if run is None or not run.failure or not run.when or reader.id not in delivered_despite(source):
            return ages[source.id]
        read = (ages[obj.id] for obj in pipeline.before(source, Object) if obj.id in ages)
        return min([DataAge(run.began, source.id), *read])

    for node, rank in pipeline.rank.items():
        subject = pipeline[node]
        sources = pipeline.before(subject, Object)
        inputs = [source for source in sources if source.id not in retired and pipeline.rank[source.id] < rank]
        # A table's own loads say nothing when something else keeps it current.
        own = None if isinstance(subject, Table) and inputs and not subject.counts.newest else last_current(subject)
        inherited = [age_from(source, subject) for source in inputs if source.id in ages]
        if oldest := min([*inherited, DataAge(own, node)] if own else inherited, default=None):
            blind = own is None and isinstance(subject, Task | Pipe | DynamicTable)
            blind |= any(source.id not in ages or ages[source.id].at_least for source in inputs)
            ages[node] = DataAge(oldest.as_of, oldest.limited_by, blind)
    return ages


def last_arrivals(pipeline: Pipeline) -> dict[str, DataAge]:
    """The latest time at which new rows can have reached each object. A skipped run is current, and brings none."""
    arrivals: dict[str, DataAge] = {}
    for node in pipeline.rank:
        subject = pipeline[node]
        sources = [source.id for source in pipeline.before(subject, Object)]
        has_every_source = sources and all(source in arrivals for source in sources)
        bounds = [max(arrivals[source] for source in sources)] if has_every_source else []
        if isinstance(subject, Task) and subject.history.recent:
            # With no success in it, the history shows only that the last one came before it began.
            success = subject.history.last_success
            bounds += [DataAge(at, node)] if (at := success.finished if success else subject.history.since) else []
        elif isinstance(subject, Table) and (own := last_current(subject)):
            bounds = [max([*bounds, DataAge(own, node)])] if bounds or not sources else []
        if isinstance(subject, Table) and subject.last_altered:  # a run that succeeds need not write
            bounds.append(DataAge(subject.last_altered, node))
        if bounds:
            arrivals[node] = min(bounds)
    return arrivals
