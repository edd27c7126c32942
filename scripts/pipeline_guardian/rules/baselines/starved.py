"""STARVED: its check, its recovery, and what must hold afterwards."""

from collections.abc import Iterator
from itertools import islice

import networkx as nx

from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.findings import Finding, Signal, Trait
from pipeline_guardian.model.objects import DynamicTable, Object, Pipe, Table, Task
from pipeline_guardian.rules.advice.invariants import DELIVERS_AS_BEFORE
from pipeline_guardian.rules.advice.steps import ASK_THE_PRODUCER
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Candidates, Rule, Stage
from pipeline_guardian.rules.signals.causal_links import found_on, related_stops
from pipeline_guardian.rules.signals.volumes import shortfall_of, shortfall_signal

# So many objects above it are searched for a cause, which keeps a long chain linear.
_NEAREST = 50


def _nearest_upstream(subject: Object, facts: Facts) -> Iterator[Object]:
    edges = nx.bfs_edges(facts.pipeline.graph, subject.id, reverse=True)
    return (facts.pipeline[node] for _, node in islice(edges, _NEAREST))


def _starved(subject: Object, facts: Facts) -> Signal | None:
    shortfall = shortfall_of(subject, facts)
    return shortfall_signal(subject, shortfall, facts) if shortfall and not shortfall.got else None


def shortfall_explained_by(finding: Finding, facts: Facts) -> Candidates:
    """Hours are coarse, and a view that is hours late can date a table's onset before its loader's."""
    yield from related_stops(finding, facts)
    if isinstance(finding.subject, Task):  # a stuck child holds back its root's next run
        yield from found_on(facts.pipeline.task_graph(finding.subject), facts, Code.TASK_STALLED)
    onset = finding.signal.onset or 0.0
    for source in _nearest_upstream(finding.subject, facts):
        above = facts.found(source, Trait.SOURCE_WENT_QUIET, Trait.LOSES_DATA)
        if above and (above.signal.onset or 0.0) <= onset + thresholds.SAME_ONSET:
            yield above
    yield facts.found(finding.subject, Trait.LOSES_DATA, Code.PIPE_NOTIFICATION_GAP, Code.FAILURE_RATE_SHIFT)


RULE = Rule(
    Code.STARVED,
    (Task, DynamicTable, Pipe, Table),
    _starved,
    stage=Stage.VOLUMES,
    source="its history",
    traits=Trait.SOURCE_WENT_QUIET,
    explained_by=shortfall_explained_by,
    headline="has stopped getting rows",
    meaning="It is not suspended or paused, but has missed three of its usual deliveries, or one on each of two days.",
    severity="high; medium when the past is short or uneven",
    steps=(ASK_THE_PRODUCER,),
    invariants=(DELIVERS_AS_BEFORE,),
)
