"""Finds the objects that came with a clone of a database or a schema, and have not run since."""

from bisect import bisect_left
from collections import defaultdict
from typing import NamedTuple

from pipeline_guardian.flow.liveness import is_live
from pipeline_guardian.flow.meters import last_current
from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import DynamicTable, Kind, Object, Pipe, Table, Task


class Copy(NamedTuple):
    # The database or the schema that the clone made.
    container: Name
    original: Object


def _is_marked_as_cloned(subject: Object) -> bool:
    if isinstance(subject, Pipe):
        return subject.status is not None and subject.status.state == "STOPPED_CLONED"
    return isinstance(subject, DynamicTable) and "CLONED" in (subject.suspended_reason or "")


def _has_run(subject: Object) -> bool:
    """Any history under its name counts, since a task that was replaced is as new and as suspended as a clone."""
    if isinstance(subject, Task):
        return not subject.suspended or bool(subject.history.total or subject.suspended_reason)
    if isinstance(subject, Pipe):
        return not _is_marked_as_cloned(subject) or bool(subject.loads.total)
    return isinstance(subject, DynamicTable) and not (subject.suspended and _is_marked_as_cloned(subject))


def namesake_keys(subject: Object) -> list[tuple[Name, tuple[Kind, Name]]]:
    """Its database and its schema, each with what it would share with a copy of itself in another."""
    if len(subject.name) != 3:
        return []
    database, schema, name = subject.name
    return [
        ((database,), (subject.kind, ("", schema, name))),
        ((database, schema), (subject.kind, (database, "", name))),
    ]


def unused_copies(pipeline: Pipeline) -> dict[str, Copy]:
    """A clone makes tables and what fills them in one moment, each with the name of an older object elsewhere."""
    dated = [obj for obj in pipeline.all(Object) if obj.created_on]
    oldest: dict[tuple[Kind, Name], Object] = {}
    twins: list[tuple[Object, Copy]] = []
    for obj in sorted(dated, key=lambda obj: (obj.created_on, obj.id)):
        # A schema can also be cloned into another database, under a new name.
        keys = [*namesake_keys(obj), *([(obj.name[:2], (obj.kind, obj.name[2:]))] if len(obj.name) == 3 else [])]
        found = [Copy(container, oldest.setdefault(key, obj)) for container, key in keys]
        twins += [(obj, copy) for copy in found if copy.original is not obj][:1]
    idle = [(obj, copy) for obj, copy in twins if not _has_run(obj)]
    stored: dict[Name, list[float]] = defaultdict(list)
    running: dict[Name, list[float]] = defaultdict(list)
    for obj, copy in idle:
        if isinstance(obj, Table) or _is_marked_as_cloned(obj) or _fills_the_same(obj, copy.original, pipeline):
            stored[copy.container].append(obj.created_on or 0.0)
        if is_live(copy.original, pipeline) or (last_current(copy.original) or 0.0) > (obj.created_on or 0.0):
            running[copy.container].append(obj.created_on or 0.0)
    # An original that was deployed again since is the newer of the two.
    redeployed = [(copy.original, obj) for obj, copy in twins if not _has_run(copy.original)]
    for older, newer in redeployed:
        idle += [(older, Copy(place, newer)) for place, _ in namesake_keys(older) if newer.name[: len(place)] != place]
    return {
        obj.id: copy
        for obj, copy in reversed(idle)
        if _came_with(obj, stored[copy.container]) and _came_with(obj, running[copy.container])
    }


def _fills_the_same(job: Object, original: Object, pipeline: Pipeline) -> bool:
    """A clone's SQL keeps the full names that it had."""
    tables = pipeline.after(job, Table) if isinstance(job, Task) else []
    return bool(tables) and all(pipeline.graph.has_edge(original.id, table.id) for table in tables)


def _came_with(subject: Object, moments: list[float]) -> bool:
    created = subject.created_on or 0.0
    nearest = bisect_left(moments, created - thresholds.ONE_CLONE)
    return nearest < len(moments) and moments[nearest] <= created + thresholds.ONE_CLONE
