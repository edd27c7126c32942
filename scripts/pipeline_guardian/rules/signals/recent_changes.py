"""What was created, replaced or resumed just before an onset. It is a hint, and no proof."""

from collections import deque
from collections.abc import Iterator

from pipeline_guardian.model import thresholds
from pipeline_guardian.model.objects import Object, Task
from pipeline_guardian.model.times import Instant, iso
from pipeline_guardian.rules.engine.facts import Facts

# How many objects are searched, and how many changes named, so that a report stays short.
_NEAREST, _NAMED = 50, 3


def nearest_upstream(subject: Object, facts: Facts) -> Iterator[Object]:
    """It, and then what is upstream, the nearest first."""
    seen, pending = {subject.id}, deque([subject.id])
    while pending:
        yield facts.pipeline[node := pending.popleft()]
        for other in facts.pipeline.graph.pred[node]:
            if other not in seen and len(seen) < _NEAREST:
                seen.add(other)
                pending.append(other)


def changes_before(subject: Object, onset: Instant, facts: Facts) -> str:
    """A sentence to follow the evidence, or nothing. An onset is only known to the hour, or to the next run."""
    events: list[tuple[Instant | None, str]] = []
    for other in nearest_upstream(subject, facts):
        events.append((other.created_on, f"{other.id} was created or replaced"))
        created = other.created_on or 0.0
        if isinstance(other, Task) and (other.committed_on or 0.0) - created > thresholds.ONE_DEPLOYMENT:
            events.append((other.committed_on, f"{other.id} was resumed"))
    close = [
        f"{what} at {iso(at)}"
        for at, what in events
        if at and onset - thresholds.CHANGE_BEFORE <= at <= onset + thresholds.CHANGE_AFTER
    ]
    return f" Just before, {' and '.join(close[:_NAMED])}." if close else ""
