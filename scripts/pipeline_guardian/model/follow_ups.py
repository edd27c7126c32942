"""What the analyzer tells the collector about a fault, so that it can fetch what may explain it and nothing else."""

from typing import NamedTuple

from pipeline_guardian.model.changes import Domain
from pipeline_guardian.model.history import Run
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.times import Instant


class FollowUpRequest(NamedTuple):
    # A change that set it off lies between these two.
    after: Instant
    before: Instant
    # A change after this may be its fix.
    last_seen: Instant
    uses: tuple[tuple[Domain, Name], ...]
    owner: str | None
    # Besides `query_history`, the datasets that can explain a fault of its kind.
    datasets: frozenset[str]
    # Any task of this schema may have been its predecessor.
    lost_a_predecessor_in: Name | None
    # The runs whose statements show where it failed, and those whose costs show why it is slow.
    failed_runs: tuple[Run, ...]
    timed_runs: tuple[Run, ...]
    # The query that its error names as holding a lock.
    lock_holder: str | None
    # Good runs of tasks with hidden bodies. Their statements may show what should have fed it.
    untraced_runs: tuple[Run, ...] = ()
    # Whether to ask who wrote to its uses, or ran them, as well as who altered them.
    with_writes: bool = False
