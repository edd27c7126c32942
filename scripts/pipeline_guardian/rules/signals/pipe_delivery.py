"""When a pipe last delivered, and how long its missed files can still be refreshed."""

from pipeline_guardian.model import thresholds
from pipeline_guardian.model.findings import Deadline
from pipeline_guardian.model.objects import Pipe
from pipeline_guardian.model.times import Instant, latest


def last_delivery(pipe: Pipe) -> Instant | None:
    return latest(pipe.status.last_ingested if pipe.status else None, *(load.at for load in pipe.loads.recent[-1:]))


def refresh_deadline(last: Instant | None) -> Deadline | None:
    return (
        Deadline(last + thresholds.PIPE_REFRESH_REACH, "the first missed files get too old for ALTER PIPE REFRESH")
        if last
        else None
    )
