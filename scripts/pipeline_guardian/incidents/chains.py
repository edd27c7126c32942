"""Walks every path from a source to an object with a finding, in a size that stays linear."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import networkx as nx

from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.incidents.grouping import Incident

MOST_PATHS = 32


class Chain(NamedTuple):
    nodes: list[str]
    # Every path from a source to the last node. A cycle counts as one node.
    path_count: int
    # None for a segment, which may serve several incidents.
    incident: str | None = None
    cycles: tuple[list[str], ...] = ()


class Chains:
    def __init__(self, pipeline: Pipeline, incidents: list[Incident]) -> None:
        self._pipeline = pipeline
        self._condensed = pipeline.condensed
        self._part: dict[str, int] = self._condensed.graph["mapping"]
        self._paths: dict[int, int] = {}
        self._lengths: dict[int, int] = {}
        self._count_paths()
        self.listed: list[Chain] = []
        self.counts: dict[str, int] = {}
        # Many incidents along one long chain would each repeat it, so the whole report has a budget.
        budget = MOST_PATHS * max(len(pipeline.graph), MOST_PATHS)
        condensed: list[str] = []
        faulty: set[int] = set()
        for incident in incidents:
            ends = list(dict.fromkeys(finding.subject.id for finding in incident.findings))
            faulty.update(self._part[end] for end in ends)
            self.counts[incident.id] = sum(self._paths[self._part[end]] for end in ends)
            size = sum(self._lengths[self._part[end]] for end in ends)
            if self.counts[incident.id] <= MOST_PATHS and size <= budget:
                budget -= size
                self.listed += (chain for end in ends for chain in self._whole_paths(end, incident.id))
            else:
                condensed += ends
        self.condensed = bool(condensed)
        self.listed += self._segments(condensed)
        self.total = self._end_to_end(faulty)

    def _count_paths(self) -> None:
        for part in dict.fromkeys(self._part[node] for node in self._pipeline.rank):
            before = list(self._condensed.pred[part])
            paths = self._paths[part] = sum(self._paths[source] for source in before) or 1
            size = len(self._condensed.nodes[part]["members"])
            self._lengths[part] = sum(self._lengths[source] for source in before) + paths * size

    def _end_to_end(self, ends: set[int]) -> int:
        """The paths to the findings that have no other finding below them."""
        sources = {source for end in ends for source in self._condensed.pred[end]}
        above = {part for layer in nx.bfs_layers(self._condensed.reverse(copy=False), sources) for part in layer}
        return sum(self._paths[end] for end in ends - above)

    def _members(self, part: int) -> list[str]:
        return sorted(self._condensed.nodes[part]["members"])

    def _whole_paths(self, end: str, incident: str) -> Iterator[Chain]:
        trail: list[int] = []
        pending = [(self._part[end], 0)]
        while pending:
            part, depth = pending.pop()
            trail[depth:] = [part]
            before = sorted(self._condensed.pred[part], key=self._members, reverse=True)
            pending += ((source, depth + 1) for source in before)
            if not before:
                cycles = tuple(members for passed in reversed(trail) if len(members := self._members(passed)) > 1)
                yield Chain(self._through_cycles(trail, end), self._paths[self._part[end]], incident, cycles)

    def _through_cycles(self, trail: list[int], end: str) -> list[str]:
        """Turn parts, given from the end backwards, into nodes that real edges join."""
        graph, nodes, leaving = self._pipeline.graph, list[str](), end
        for part, before in pairwise([*trail, None]):
            members = self._members(part or 0)
            edges = [(source, node) for node in members for source in graph.pred[node] if self._part[source] == before]
            if len(members) == 1:
                nodes.append(leaving)
            else:
                ways = nx.single_source_shortest_path(graph.subgraph(members).reverse(), leaving)
                entry = edges[0][1] if edges else max(members, key=lambda member: len(ways[member]))
                nodes += ways[entry]
            leaving = edges[0][0] if edges else leaving
        return nodes[::-1]

    def _segments(self, ends: list[str]) -> Iterator[Chain]:
        """Unbranched runs that hold each edge upstream of these nodes once."""
        pipeline, graph = self._pipeline, self._pipeline.graph
        above = pipeline.upstream(ends)
        unused = {node: [reader for reader in graph.succ[node] if reader in above] for node in above}
        plain = {node for node in above if len(graph.pred[node]) == len(unused[node]) == 1}
        # A bare ring has no junction to start from, so plain nodes get their turn last.
        for start in sorted(above, key=lambda node: (node in plain, pipeline.rank[node])):
            if not graph.pred[start] and not unused[start]:
                yield Chain([start], 1)
            for following in unused.pop(start, []):
                nodes = [start, following]
                while nodes[-1] in plain and nodes[-1] in unused:
                    nodes += unused.pop(nodes[-1])
                yield Chain(nodes, self._paths[self._part[nodes[-1]]])
