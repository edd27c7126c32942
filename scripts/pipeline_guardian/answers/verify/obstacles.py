"""Why the newer evidence cannot clear an object, although one of its checks passes."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from pipeline_guardian.answers.gaps import all_gaps, dataset_subject, datasets_on, is_a_dataset, sentence_of
from pipeline_guardian.answers.pseudonyms import Pseudonyms
from pipeline_guardian.model.evidence import Gap
from pipeline_guardian.model.findings import Severity, Trait
from pipeline_guardian.model.objects import Object, Stream, Table
from pipeline_guardian.rules.engine.facts import Facts


class Obstacle(NamedTuple):
    """What is wrong or missing, and what would settle it."""

    problem: str
    settled_by: str


class Obstacles:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        # By the object or dataset that they are about. What was not read at all, under None, could be about anything.
        self._gaps: dict[str | None, list[Gap]] = defaultdict(list)
        for gap in (gap for gap in all_gaps(facts) if gap.fails_gate):
            about = gap.bears_on or gap.subject
            self._gaps[about if about in facts.pipeline.graph or is_a_dataset(about) else None].append(gap)

    @cached_property
    def _pseudonyms(self) -> Pseudonyms:
        return Pseudonyms(self._facts)

    def about(self, subject: Object) -> Obstacle | None:
        facts = self._facts
        for stop in facts.all_found(subject, Trait.DOES_NOT_RUN):
            if stop.signal.severity > Severity.LOW and stop.signal.stopped:
                return Obstacle(f"it may have stopped again. {stop.code}: {stop.evidence}", "evidence that it runs now")
        near = [subject, *facts.pipeline.inputs(subject, Stream)]
        datasets = {dataset_subject(name) for obj in near for name in datasets_on(obj.kind)}
        # With no list of streams, one that it reads looks like a table.
        datasets |= {dataset_subject("streams") for table in facts.pipeline.inputs(subject, Table) if not table.listed}
        for key in (None, *(obj.id for obj in near), *sorted(datasets)):
            for gap in self._gaps.get(key, ()):
                return Obstacle(sentence_of([gap], self._pseudonyms.subject).rstrip("."), "evidence without that gap")
        return None
