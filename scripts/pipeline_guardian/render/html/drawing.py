"""Lays out an incident's graph from left to right."""

from collections import defaultdict
from statistics import mean
from typing import NamedTuple

import networkx as nx

from pipeline_guardian.render.index import Index, plain
from pipeline_guardian.render.neighbourhood import Neighbourhood

_GAP_X, _GAP_Y, _MARGIN, _PADDING = 30, 20, 26, 9
# In pixels, of the names' monospace font.
_LETTER, _LINE = 7.3, 16
_FEWEST_LETTERS, _MOST_LETTERS, _MOST_LINES = 22, 34, 4
_SIGNS = {"origin": "★ START HERE", "consequence": "▲ AFFECTED", "unknown": "? PARTLY HIDDEN", "context": ""}


class Box(NamedTuple):
    node: str
    role: str
    kind: str
    sign: str
    # Its whole name.
    lines: list[str]
    x: int
    y: int
    # The number of the panel that holds its evidence.
    panel: int


class Size(NamedTuple):
    width: int
    height: int


class Graph(NamedTuple):
    boxes: list[Box]
    edges: list[str]
    box: Size
    whole: Size


def _places(neighbourhood: Neighbourhood, box: Size) -> dict[str, tuple[int, int]]:
    """A column for each generation, with each node as near as can be to the row of its inputs."""
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(neighbourhood.roles)
    for source, target in neighbourhood.edges:
        if not nx.has_path(graph, target, source):  # an edge that closes a cycle is drawn, but decides nothing
            graph.add_edge(source, target)
    column = {node: number for number, nodes in enumerate(nx.topological_generations(graph)) for node in nodes}
    column |= {
        node: min(column[target] for target in graph.succ[node]) - 1
        for node in graph
        if graph.succ[node] and not graph.pred[node]
    }
    columns: dict[int, list[str]] = defaultdict(list)
    for node in graph:
        columns[column[node]].append(node)
    row: dict[str, int] = {}
    for _, nodes in sorted(columns.items()):
        wanted = {node: mean([row[source] for source in graph.pred[node]] or [0]) for node in nodes}
        free = 0
        for node in sorted(nodes, key=wanted.__getitem__):
            row[node] = max(free, int(wanted[node]))
            free = row[node] + 1
    return {
        node: (_MARGIN // 2 + column[node] * (box.width + _GAP_X), _MARGIN + row[node] * (box.height + _GAP_Y))
        for node in graph
    }


def _edge(start: tuple[int, int], end: tuple[int, int], box: Size) -> str:
    (x1, y1), (x2, y2) = (start[0] + box.width, start[1] + box.height // 2), (end[0], end[1] + box.height // 2)
    if x2 - x1 == _GAP_X:
        return f"M{x1} {y1}C{x1 + 18} {y1} {x2 - 18} {y2} {x2} {y2}"
    lane = end[1] - _GAP_Y // 2  # the gap above its target's row, where it crosses no box
    return f"M{x1} {y1}h10V{lane}H{x2 - 18}V{y2}H{x2}"


def _lines(node: str, number: int) -> list[str]:
    """The schema, then the name. One that is too long even for several lines gets a number to tell it apart."""
    schema, dot, name = plain(node).rpartition(".")
    lines = [
        part[at : at + _MOST_LETTERS] for part in (schema + dot, name) for at in range(0, len(part), _MOST_LETTERS)
    ]
    if len(lines) <= _MOST_LINES:
        return lines
    return [*lines[: _MOST_LINES - 1], f"…{name[8 - _MOST_LETTERS :]} ({number + 1})"]


def lay_out_graph(neighbourhood: Neighbourhood, index: Index) -> Graph:
    names = {node: _lines(node, number) for number, node in enumerate(neighbourhood.roles)}
    letters = max(_FEWEST_LETTERS, *(len(line) for lines in names.values() for line in lines))
    size = Size(round(letters * _LETTER) + 2 * _PADDING, (max(map(len, names.values())) + 1) * _LINE + _PADDING + 2)
    places = _places(neighbourhood, size)
    boxes = [
        Box(node, role, index.nodes[node].kind.noun, _SIGNS[role], names[node], *places[node], panel)
        for panel, (node, role) in enumerate(neighbourhood.roles.items())
    ]
    edges = [_edge(places[source], places[target], size) for source, target in neighbourhood.edges]
    right, bottom = max(box.x for box in boxes) + size.width, max(box.y for box in boxes) + size.height
    return Graph(
        sorted(boxes, key=lambda box: (box.x, box.y)), edges, size, Size(right + _MARGIN, bottom + _MARGIN // 2)
    )
