"""Follows each stop down the graph, to the objects that it starves."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from pipeline_guardian.graph.links import EdgeRole
from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.findings import Finding, Severity, Trait
from pipeline_guardian.model.objects import Object, Task

# Two origins are enough to show that an object is starved by something other than itself, and keep the walk linear.
_KEPT = 2
_STARTS_RUNS = EdgeRole.ORDER | EdgeRole.EXECUTES | EdgeRole.GATES


class UpstreamStop(NamedTuple):
    stop: Finding
    # The edge that it came in by.
    role: EdgeRole


def _is_a_stop(finding: Finding) -> bool:
    """A stop that is only suspected is followed too, and what it starves is only suspected."""
    signal = finding.signal
    return signal.stopped and (signal.severity >= Severity.HIGH or signal.confidence is Confidence.SUSPECTED)


class Outages:
    def __init__(
        self, pipeline: Pipeline, findings: Iterable[Finding], delivered_despite: Callable[[Object], set[str]]
    ) -> None:
        self._delivered_despite = delivered_despite
        self._pipeline = pipeline
        self._upstream: dict[str, list[UpstreamStop]] = defaultdict(list)
        self._own: dict[str, Finding] = {}
        for stop in sorted(filter(_is_a_stop, findings), key=self._earliest_first):
            if self._own.setdefault(stop.subject.id, stop) is stop:
                self._follow(stop)

    def reaching(self, node: str) -> list[UpstreamStop]:
        """The earliest stops upstream of this node."""
        return self._upstream.get(node, [])

    def own(self, node: str) -> Finding | None:
        return self._own.get(node)

    def _earliest_first(self, stop: Finding) -> tuple[bool, float, int]:
        at = math.inf if stop.signal.stopped_at is None else stop.signal.stopped_at
        return stop.signal.severity < Severity.HIGH, at, self._pipeline.rank[stop.subject.id]

    def _follow(self, stop: Finding) -> None:
        spared = self._delivered_despite(stop.subject) if Trait.FAILED in stop.traits else ()
        reached, pending = {stop.subject.id, *spared}, [stop.subject.id]
        while pending:
            for node, edge in self._pipeline.graph.succ[pending.pop()].items():
                role = edge["role"]
                passes = EdgeRole.DATA in role or (role & _STARTS_RUNS and self._idle(node, stop))
                if passes and node not in reached and len(self._upstream[node]) < _KEPT:
                    reached.add(node)
                    self._upstream[node].append(UpstreamStop(stop, role))
                    pending.append(node)

    def _idle(self, node: str, stop: Finding) -> bool:
        """A task that only waits on another passes its stop on, unless it has run regardless."""
        task, since = self._pipeline[node], stop.signal.stopped_at
        success = task.history.last_success if isinstance(task, Task) else None
        return success is None or since is None or success.began <= since
