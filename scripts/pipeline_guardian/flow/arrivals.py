"""Whether rows have been put into a table."""

from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.model.objects import Loaded, Object, Pipe, Table
from pipeline_guardian.model.times import Instant


def got_rows(table: Object, after: Instant, before: Instant, pipeline: Pipeline) -> bool:
    """By its loads or its DML history. A task that succeeded may have written nothing."""
    pipes = pipeline.before(table, Pipe)
    loaded = [each.loads for each in (table, *pipes) if isinstance(each, Loaded)]
    hours = [hour for each in loaded for hour in each.hours] + [
        *(table.volume.hours if isinstance(table, Table) else ())
    ]
    times = [
        *(load.at for each in loaded for load in each.recent if load.added_rows),
        *(hour.start for hour in hours if hour.rows),
        *(pipe.status.last_ingested or 0.0 for pipe in pipes if pipe.status),
    ]
    return any(after < at < before for at in times)
