"""Which dynamic table's target each DOWNSTREAM table follows."""

from collections.abc import Iterable

from pipeline_guardian.graph.links import EdgeRole
from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.model.objects import DynamicTable, Object, Task


def _refreshed_along(pipeline: Pipeline, seeds: Iterable[DynamicTable]) -> dict[str, DynamicTable]:
    def step(reader: Object) -> list[DynamicTable]:
        return [table for table in pipeline.inputs(reader, DynamicTable, EdgeRole.REFRESHES) if table.downstream]

    return pipeline.spread(((table, table) for table in seeds), step)


def lag_setters(pipeline: Pipeline) -> dict[str, DynamicTable]:
    """For each table with a target, the table that sets it: itself, or its tightest running consumer."""
    tables = [table for table in pipeline.all(DynamicTable) if table.target_lag]
    return _refreshed_along(pipeline, sorted(tables, key=lambda table: (bool(table.suspended), table.target_lag)))


def refreshed_on_demand(pipeline: Pipeline) -> set[str]:
    """Tables that a person or a task refreshes, or that have a consumer whose target is unknown."""

    def qualifies(table: DynamicTable) -> bool:
        manual = any(run.manual for run in table.history.recent) or (
            pipeline.before(table, Task) and not table.summarized
        )
        unknown = not table.downstream and not table.target_lag
        return bool(manual or unknown) and not table.scheduler_disabled

    return set(_refreshed_along(pipeline, filter(qualifies, pipeline.all(DynamicTable))))
