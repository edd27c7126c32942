"""A task's statement that used to write rows on every run, and now writes none."""

from collections.abc import Iterator
from typing import NamedTuple

from pipeline_guardian.flow.derived import Derived
from pipeline_guardian.graph.write_log import Write
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.activity import Query
from pipeline_guardian.model.history import Outcome
from pipeline_guardian.model.objects import Object, Task


class EmptyRuns(NamedTuple):
    table: Object
    # Both are oldest first.
    usual: list[Write]
    empty: list[Write]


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
        first_empty = max((index + 1 for index, each in enumerate(writes) if each.rows), default=0)
        usual, empty = writes[:first_empty], writes[first_empty:]
        # A statement that often found nothing to write may just be having a longer rest.
        is_steady = len(usual) >= thresholds.FEWEST_USUAL_RUNS and all(each.rows for each in usual[-2 * len(empty) :])
        if is_steady and len(empty) >= thresholds.EMPTY_RUNS:
            table = derived.pipeline.find(empty[-1].statement.writes[0])
            yield from [EmptyRuns(table, usual, empty)] if table else ()
