"""What a rule needs before its silence means anything. Each unmet need becomes a gap that fails the gate."""

from collections.abc import Callable, Iterable
from typing import Any

from pipeline_guardian.evidence.datasets.catalog import supply
from pipeline_guardian.evidence.timing import SAY_WHEN
from pipeline_guardian.model.evidence import Gap
from pipeline_guardian.model.objects import Object, Task
from pipeline_guardian.rules.engine.facts import Facts

# None if it is met, or does not apply to this object.
EvidenceNeed = Callable[[Any, Facts], Gap | None]
Predicate = Callable[[Any, Facts], object]


def need(problem: str, remedy: str, *, unmet: Predicate) -> EvidenceNeed:
    return lambda subject, facts: (
        Gap(problem, remedy, subject.id, bears_on=subject.id) if unmet(subject, facts) else None
    )


def a_clock(when: Predicate) -> EvidenceNeed:
    """The latest activity in the evidence is no clock: whatever has stopped since would look current."""
    problem = "The evidence does not say when it was taken, so nothing shows whether these are late"
    return need(problem, SAY_WHEN, unmet=lambda subject, facts: not facts.evidence.is_dated and when(subject, facts))


def a_time_zone(dataset: str) -> EvidenceNeed:
    def is_guessed(_: Object, facts: Facts) -> bool:
        return dataset in facts.evidence.coverage and facts.evidence.coverage[dataset].is_zone_guessed

    problem = f"The times in `{dataset}` have no zone, so they could be hours off for"
    return need(problem, "Pass --timezone, or print them with their offset.", unmet=is_guessed)


def the_dataset(dataset: str, problem: str, *, unmet: Predicate) -> EvidenceNeed:
    return need(problem, supply(dataset), unmet=unmet)


def readable_sql(to_tell: str, *, of: Callable[[Any, Facts], Iterable[Task]]) -> EvidenceNeed:
    """`of` gives the tasks whose SQL could change the answer."""

    def is_hidden(subject: Object, facts: Facts) -> bool:
        bodies = facts.pipeline.bodies
        return any(
            not (task.accesses or (task.id in bodies and bodies[task.id].visible)) for task in of(subject, facts)
        )

    return need(f"A task's SQL is hidden, so nothing shows {to_tell}", supply("procedures"), unmet=is_hidden)
