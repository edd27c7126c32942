"""What the test of an invariant is given, and what it can answer."""

from typing import Any, NamedTuple

from pipeline_guardian.model.history import Load, Outcome, Run
from pipeline_guardian.model.objects import Object, history_of
from pipeline_guardian.model.times import Instant
from pipeline_guardian.rules.engine.facts import Facts


class InvariantContext(NamedTuple):
    """One invariant, and its object as the newer evidence shows it."""

    subject: Object
    facts: Facts
    since: Instant
    onset: Instant | None
    params: dict[str, Any]

    @property
    def new(self) -> list[Run | Load]:
        """Its finished runs or loads since the incident was observed."""
        recent: tuple[Run | Load, ...] = history_of(self.subject).recent
        finished = (Outcome.SUCCEEDED, Outcome.PARTIAL, Outcome.FAILED)
        return [
            event
            for event in recent
            if event.outcome in finished and (event.finished if isinstance(event, Run) else event.at) > self.since
        ]

    @property
    def listed_anew(self) -> bool:
        return self.subject.listed and (self.subject.seen_at or 0.0) > self.since


class Broken(NamedTuple):
    evidence: str


class Accepted(NamedTuple):
    """The team lets it pass on purpose, with nothing measured."""

    evidence: str


class Unproven(NamedTuple):
    """Somebody says that it holds, and nothing shows it."""

    evidence: str


# Text is the evidence that an invariant holds. None means that the evidence does not show either way.
Answer = str | Broken | Accepted | Unproven | None
