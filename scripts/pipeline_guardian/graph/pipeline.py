"""The dependency graph, and the questions that rules ask of it."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from typing import Any, TypeVar

import networkx as nx
from msgspec import Struct, field

from pipeline_guardian.graph.bodies import Body
from pipeline_guardian.graph.links import EdgeRole
from pipeline_guardian.graph.outside_jobs import OutsideJob
from pipeline_guardian.graph.registry import Registry
from pipeline_guardian.graph.statement_log import StatementLog
from pipeline_guardian.model.evidence import Gap
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import Object, Stream, Task, View
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.statements import Statement

T = TypeVar("T", bound=Object)
V = TypeVar("V")


class Pipeline(Struct, dict=True):
    # Each edge has `via`, the set of evidence that it came from, and `role`.
    graph: "nx.DiGraph[str]"
    registry: Registry
    bodies: dict[str, Body]
    unseen: list[Gap]
    dangling: list[tuple[str, str]]
    statements: StatementLog
    # By table, for those that no task or pipe fills.
    outside_jobs: dict[str, OutsideJob]
    _answers: dict[tuple[object, ...], list[Any]] = field(default_factory=dict)

    def __getitem__(self, node: str) -> Object:
        return self.registry.objects[node]

    def with_graph(self, graph: "nx.DiGraph[str]") -> "Pipeline":
        return replace(self, graph=graph, _answers={})

    def all(self, kind: type[T]) -> list[T]:
        return [obj for node in self.graph if isinstance(obj := self[node], kind)]

    def find(self, name: Name) -> Object | None:
        """The table, view, stream or dynamic table of this name."""
        node = self.registry.find(name)
        return None if node is None else self[node]

    def statements_of(self, subject: Object, *, with_handlers: bool = True) -> list[Statement]:
        """What a task or an alert runs. Empty when its SQL is hidden, and for any other object."""
        body = self.bodies.get(subject.id)
        return [step.statement for step in body.steps if with_handlers or not step.statement.in_handler] if body else []

    def _remembered(self, key: tuple[object, ...], find: Callable[[], list[T]]) -> list[T]:
        """Rules ask again for each neighbour, which would make an object with many of them quadratic."""
        if (found := self._answers.get(key)) is None:
            found = self._answers[key] = find()
        return list(found)

    def _linked(self, edges: Mapping[str, Mapping[str, Any]], kind: type[T], role: EdgeRole) -> list[T]:
        bits = role.value
        return [found for node in edges if isinstance(found := self[node], kind) and edges[node]["role"].value & bits]

    def before(self, subject: Object, kind: type[T], role: EdgeRole = EdgeRole.DATA) -> list[T]:
        key = "before", subject.id, kind, role
        return self._remembered(key, lambda: self._linked(self.graph.pred[subject.id], kind, role))

    def after(self, subject: Object, kind: type[T], role: EdgeRole = EdgeRole.DATA) -> list[T]:
        key = "after", subject.id, kind, role
        return self._remembered(key, lambda: self._linked(self.graph.succ[subject.id], kind, role))

    def inputs(self, reader: Object, kind: type[T], role: EdgeRole = EdgeRole.DATA) -> list[T]:
        """What it reads, looking through views."""
        key = "inputs", reader.id, kind, role
        return self._remembered(key, lambda: self.behind_views(self.before(reader, Object, role), kind))

    def readers(self, source: Object) -> list[Object]:
        """What reads it, looking through views."""
        return self._through_views(self.after(source, Object), self.after, Object)

    def behind_views(self, objects: Iterable[Object], kind: type[T]) -> list[T]:
        return self._through_views(objects, self.before, kind)

    def with_stream_sources(self, objects: list[Object]) -> list[Object]:
        """These, and then what the streams among them are on."""
        streams = (obj for obj in objects if isinstance(obj, Stream))
        return [*objects, *(source for stream in streams for source in self.inputs(stream, Object))]

    def _through_views(self, objects: Iterable[Object], step: Callable[..., list[Object]], kind: type[T]) -> list[T]:
        seeds = ((obj, None) for obj in objects)
        reached = self.spread(seeds, lambda obj: step(obj, Object) if isinstance(obj, View) else ())
        return [found for node in reached if isinstance(found := self[node], kind)]

    def spread(self, seeds: Iterable[tuple[Object, V]], step: Callable[[Object], Iterable[Object]]) -> dict[str, V]:
        """Give each object the value of the first seed that reaches it. Linear, however many seeds there are."""
        values: dict[str, V] = {}
        for seed, value in seeds:
            pending = [seed]
            while pending:
                obj = pending.pop()
                if obj.id not in values:
                    values[obj.id] = value
                    pending += step(obj)
        return values

    def downstream(self, nodes: Iterable[str]) -> Collection[str]:
        """These nodes, and all that any edge leads to from them."""
        return self._reached(nodes, self.graph.succ)

    def upstream(self, nodes: Iterable[str]) -> Collection[str]:
        return self._reached(nodes, self.graph.pred)

    def _reached(self, nodes: Iterable[str], neighbours: Mapping[str, Iterable[str]]) -> Collection[str]:
        seeds = ((self[node], None) for node in nodes)
        return self.spread(seeds, lambda obj: (self[node] for node in neighbours[obj.id]))

    def parents(self, task: Object) -> list[Task]:
        return self.before(task, Task, EdgeRole.ORDER)

    def followers(self, task: Object) -> list[Task]:
        """Its children, and its finalizer."""
        return self.after(task, Task, EdgeRole.ORDER | EdgeRole.FINALIZES)

    def is_root(self, task: Task) -> bool:
        return not self.before(task, Task, EdgeRole.ORDER | EdgeRole.FINALIZES)

    def root_of(self, task: Task) -> Task:
        return self._roots.get(task.id, task)

    def task_graph(self, root: Task) -> list[Task]:
        """A root and everything that runs under it."""
        return self._task_graphs.get(root.id, [root])

    @cached_property
    def _roots(self) -> dict[str, Task]:
        return self.spread(((task, task) for task in self.all(Task) if self.is_root(task)), self.followers)

    @cached_property
    def _task_graphs(self) -> dict[str, list[Task]]:
        members: dict[str, list[Task]] = {}
        for task in self.all(Task):
            members.setdefault(self.root_of(task).id, []).append(task)
        return members

    @cached_property
    def condensed(self) -> "nx.DiGraph[int]":
        """The graph with each cycle as one node."""
        return nx.condensation(self.graph)

    @cached_property
    def parts(self) -> list[list[str]]:
        """Each cycle, and each node that is in none, upstream first. A cycle is in the order of its data."""
        generations = nx.topological_generations(self.condensed)
        nodes = self.condensed.nodes
        in_order = (
            part for generation in generations for part in sorted(sorted(nodes[key]["members"]) for key in generation)
        )
        return [part if len(part) == 1 else self._round_the_cycle(part) for part in in_order]

    def _round_the_cycle(self, members: list[str]) -> list[str]:
        inside = set(members)
        entry = next((node for node in members if not inside.issuperset(self.graph.pred[node])), members[0])
        cycle: nx.DiGraph[str] = nx.DiGraph()
        cycle.add_edges_from((node, after) for node in members for after in sorted(inside & set(self.graph.succ[node])))
        return list(nx.dfs_postorder_nodes(cycle, entry))[::-1]

    @cached_property
    def rank(self) -> dict[str, int]:
        """Each node's place in an order that puts upstream first. The dict itself is in that order."""
        return {node: place for place, node in enumerate(node for part in self.parts for node in sorted(part))}
