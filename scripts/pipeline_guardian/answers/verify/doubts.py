"""Why the newer evidence cannot clear an object, although one of its checks passes."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

from pipeline_guardian.answers.gaps import all_gaps, datasets_on, sentence_of
from pipeline_guardian.answers.pseudonyms import pseudonyms_for
from pipeline_guardian.model.evidence import Gap
from pipeline_guardian.model.findings import Severity, Trait
from pipeline_guardian.model.objects import Object, Stream, Table
from pipeline_guardian.rules.engine.facts import Facts


class Doubts:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        # By the object or dataset that they are about. What was not read at all, under None, could be about anything.
        self._gaps: dict[str | None, list[Gap]] = defaultdict(list)
        for gap in (gap for gap in all_gaps(facts) if gap.fails_gate):
            about = gap.bears_on or gap.subject
            self._gaps[about if about in facts.pipeline.graph or about.startswith("`") else None].append(gap)

    @cached_property
    def _shown(self) -> Callable[[str], str]:
        return pseudonyms_for(self._facts).subject

    def about(self, subject: Object) -> tuple[str, str] | None:
        """What is wrong or missing, and what would settle it."""
        facts = self._facts
        for stop in facts.all_found(subject, Trait.DOES_NOT_RUN):
            if stop.signal.severity > Severity.LOW and stop.signal.stopped:
                return f"it may have stopped again. {stop.code}: {stop.evidence}", "evidence that it runs now"
        near = [subject, *facts.pipeline.inputs(subject, Stream)]
        datasets = {f"`{name}`" for each in near for name in datasets_on(each.kind)}
        # With no list of streams, one that it reads looks like a table.
        datasets |= {"`streams`" for each in facts.pipeline.inputs(subject, Table) if not each.listed}
        for key in (None, *(each.id for each in near), *sorted(datasets)):
            for gap in self._gaps.get(key, ()):
                return sentence_of([gap], self._shown).rstrip("."), "evidence without that gap"
        return None
