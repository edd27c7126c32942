"""The paths that lead to a finding."""

import json
import random
from collections import Counter
from itertools import pairwise

import networkx as nx
import pytest

from pipeline_guardian import analyze
from tests.support.builders import BAD_NUMBER, snapshot
from tests.support.shapes import layers, ring


def paths(report):
    return [[node["node_id"] for node in chain["nodes"]] for chain in report["causal_chains"]]


def size(evidence):
    return len(json.dumps(analyze(evidence)))


def test_two_to_the_sixty_paths_are_counted_and_each_edge_is_listed_once():
    report = analyze(layers(60))
    assert (report["chains_condensed"], report["path_count"], len(report["findings"])) == (True, str(2**60), 120)
    segments = [
        path for path, chain in zip(paths(report), report["causal_chains"], strict=True) if not chain["incident"]
    ]
    assert Counter(edge for path in segments for edge in pairwise(path)) == {
        (e["from"], e["to"]): 1 for e in report["edges"]
    }


@pytest.mark.parametrize(
    ("shape", "small"),
    [(layers, 30), (lambda n: layers(n, 1), 1000), (lambda n: layers(n, 1, BAD_NUMBER), 100), (ring, 100)],
    ids=["layers", "a chain of 10,000", "a chain of separate incidents", "ring"],
)
@pytest.mark.slow
def test_the_report_grows_linearly(shape, small):
    assert size(shape(10 * small)) < 12 * size(shape(small))


@pytest.mark.parametrize("seed", range(60))
def test_chains_agree_with_brute_force(seed):
    chance = random.Random(seed)
    graph = nx.relabel_nodes(nx.gnp_random_graph(9, chance.uniform(0.1, 0.8), seed, directed=True), "n{}".format)
    acyclic = seed % 2
    graph.remove_edges_from([(a, b) for a, b in graph.edges if a > b and (acyclic or chance.random() < 0.8)])
    end = chance.choice(sorted(graph)[-3:])
    nodes = [{"id": name, "kind": "TABLE", "duplicate_rows": int(name == end)} for name in graph]
    report = analyze(snapshot(*nodes, edges=graph.edges))
    assert all(graph.has_edge(*edge) for path in paths(report) for edge in pairwise(path))
    in_cycles = {node for chain in report["causal_chains"] for cycle in chain["cycles"] for node in cycle}
    assert {node for path in paths(report) for node in path} | in_cycles == nx.ancestors(graph, end) | {end}
    if acyclic:
        sources = [node for node in graph if not graph.pred[node]]
        every = [
            path
            for source in sources
            for path in ([[end]] if source == end else nx.all_simple_paths(graph, source, end))
        ]
        assert report["incidents"][0]["path_count"] == str(len(every))
        assert report["chains_condensed"] == (len(every) > 32)
        assert report["chains_condensed"] or sorted(paths(report)) == sorted(every)
