"""What an object delivered: by the hour, between two times, or on each run of a statement."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, assert_never

from pipeline_guardian.flow.derived import Derived
from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.graph.query_log import CountedWrite
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.activity import Query
from pipeline_guardian.model.history import Hour, Outcome, RowChanges
from pipeline_guardian.model.objects import Alert, DynamicTable, Object, Pipe, Stream, Table, Task, View, of_its_kind
from pipeline_guardian.model.times import Instant


def deliveries(subject: Object) -> tuple[dict[Instant, int], Instant | None, str]:
    """How much it delivered in each hour, up to when that is known, and in what unit."""

    def rows(hours: Iterable[Hour | RowChanges]) -> dict[Instant, int]:
        return {hour.start: hour.rows for hour in hours}

    match subject := of_its_kind(subject):
        case Task():
            gated = subject.history.hours if subject.condition and subject.condition.streams else ()
            return {hour.start: hour.succeeded for hour in gated}, subject.history.through, "runs with data"
        case DynamicTable():
            return rows(subject.history.hours), subject.history.through, "rows"
        case Table() if subject.volume.hours:
            return rows(subject.volume.hours), subject.volume.through, "rows"
        case Pipe() | Table():
            return rows(subject.loads.hours), subject.loads.through, "rows"
        case Stream() | View() | Alert():
            return {}, None, ""
        case _:
            assert_never(subject)


def got_rows(table: Object, after: Instant, before: Instant, pipeline: Pipeline) -> bool:
    """By its loads or its DML history. A task that succeeded may have written nothing."""
    pipes = pipeline.before(table, Pipe)
    histories = [obj.loads for obj in (table, *pipes) if isinstance(obj, Pipe | Table)]
    hours = [hour for history in histories for hour in history.hours]
    changes = table.volume.hours if isinstance(table, Table) else ()
    times = [
        *(load.at for history in histories for load in history.recent if load.added_rows),
        *(hour.start for hour in hours if hour.rows),
        *(hour.start for hour in changes if hour.rows),
        *(pipe.status.last_ingested or 0.0 for pipe in pipes if pipe.status),
    ]
    return any(after < at < before for at in times)


class EmptyRuns(NamedTuple):
    """A task's statement that used to write rows on every run, and now writes none."""

    table: Object
    # Both are oldest first.
    usual: list[CountedWrite]
    empty: list[CountedWrite]


def latest_queries(task: Task, derived: Derived) -> list[Query]:
    """Those of its newest successful run that the query history has, which may be behind the task's."""
    log = derived.queries
    for run in reversed(task.history.recent):
        if run.outcome is Outcome.SUCCEEDED and (own := log.find(run.query_id)):
            return [own, *log.children(run)]
    return []


def empty_runs(task: Task, derived: Derived) -> Iterator[EmptyRuns]:
    log = derived.writes
    for query in latest_queries(task, derived) if log.has_counts else ():
        writes = log.like(query) if query.inserted == 0 else []
        first_empty = max((index + 1 for index, write in enumerate(writes) if write.rows), default=0)
        usual, empty = writes[:first_empty], writes[first_empty:]
        # A statement that often found nothing to write may just be having a longer rest.
        is_steady = len(usual) >= thresholds.FEWEST_USUAL_RUNS and all(write.rows for write in usual[-2 * len(empty) :])
        if is_steady and len(empty) >= thresholds.EMPTY_RUNS:
            table = derived.pipeline.find(empty[-1].statement.writes[0])
            yield from [EmptyRuns(table, usual, empty)] if table else ()
