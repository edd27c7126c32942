"""Builds the dependency graph from the evidence."""

from collections.abc import Iterator, Mapping, Sequence

import networkx as nx

from pipeline_guardian.graph.bodies import Body, Procedures
from pipeline_guardian.graph.links import EdgeRole, Link, Reference, links_of
from pipeline_guardian.graph.outside_jobs import OutsideJob, outside_job
from pipeline_guardian.graph.past_runs import links_from_past_runs
from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.graph.registry import Registry
from pipeline_guardian.graph.statement_log import StatementLog
from pipeline_guardian.graph.unseen import hidden_from_the_role, unseen_in, unseen_inventories
from pipeline_guardian.model.evidence import Evidence, remark
from pipeline_guardian.model.names import name_as_given
from pipeline_guardian.model.objects import Alert, Kind, Pipe, Table, Task
from pipeline_guardian.model.statements import Verb

_Edges = dict[tuple[str, str], tuple[set[str], EdgeRole]]


def build_pipeline(evidence: Evidence, extra_edges: Sequence[tuple[str, str]] = ()) -> Pipeline:
    registry, procedures = Registry(evidence.objects), Procedures(evidence.procedures)
    tasks = (obj for obj in evidence.objects if isinstance(obj, Task | Alert))
    bodies = {task.id: procedures.expand(task.body) for task in tasks if task.body is not None}
    links = [link for obj in evidence.objects for link in links_of(obj, bodies.get(obj.id))]
    links += _task_graph_links(evidence, bodies)
    links += links_from_past_runs(evidence, bodies)
    links += list(_settings_links(extra_edges, registry, links))
    ids = registry.resolve(_references(links))
    typed_ids = registry.join(evidence.typed)
    dangling: list[tuple[str, str]] = []
    links += _typed_links(evidence, registry, typed_ids, dangling)
    edges = _edges(links, ids)
    statements = StatementLog(evidence.activity.queries, registry)
    outside_jobs = _outside_jobs(registry, edges, statements)
    for table, job in outside_jobs.items():
        sources = filter(None, map(registry.find, job.reads))
        links += (Link(source, table, "outside_job") for source in sources if source != table)
    graph = _graph(registry, _edges(links, ids) if outside_jobs else edges)
    unseen = [*evidence.unseen, *unseen_inventories(evidence.coverage), *registry.ambiguous]
    for node in graph:
        unseen += unseen_in(registry.objects[node], bodies.get(node), has_inputs=bool(graph.pred[node]))
        unseen += hidden_from_the_role(registry.objects[node], evidence.coverage)
    for edge in dangling:
        unseen.append(remark("An edge names no node", "Add the node, or correct the id.", " -> ".join(edge)))
    if typed_ids and not evidence.objects and not nx.is_weakly_connected(graph):
        unseen.append(remark("The snapshot is in several disconnected parts", "Add the edges, or supply SHOW TASKS."))
    return Pipeline(graph, registry, bodies, unseen, dangling, statements, outside_jobs)


def _references(links: list[Link]) -> Iterator[Reference]:
    return (end for link in links for end in (link.source, link.target) if isinstance(end, Reference))


def _task_graph_links(evidence: Evidence, bodies: Mapping[str, Body]) -> Iterator[Link]:
    """Executing a TASK GRAPH object runs its root."""
    roots = {obj.graph_object: obj.id for obj in evidence.objects if isinstance(obj, Task) and obj.graph_object}
    for caller, body in bodies.items() if roots else ():
        for statement in body.statements:
            if statement.verb is Verb.EXECUTE_TASK_GRAPH and statement.subject in roots:
                yield Link(caller, roots[statement.subject], "execute_task", EdgeRole.EXECUTES)


def _settings_links(edges: Sequence[tuple[str, str]], registry: Registry, links: list[Link]) -> Iterator[Link]:
    """An edge with neither end in this evidence is about some other pipeline."""
    referenced = {reference.name for reference in _references(links)} if edges else set()
    for edge in edges:
        names = [name_as_given(end) for end in edge]
        nodes = [
            registry.find(name) or registry.find(name, Kind.TASK) or registry.find(name, Kind.PIPE) for name in names
        ]
        if any(nodes) or not referenced.isdisjoint(names):
            yield Link(nodes[0] or Reference(names[0]), nodes[1] or Reference(names[1]), "settings")


def _typed_links(
    evidence: Evidence, registry: Registry, typed_ids: dict[str, str], dangling: list[tuple[str, str]]
) -> Iterator[Link]:
    def node(typed_id: str) -> str | None:
        found = {registry.find(name_as_given(typed_id), kind) for kind in (Kind.TABLE, Kind.TASK, Kind.PIPE)} - {None}
        return typed_ids.get(typed_id) or (found.pop() if len(found) == 1 else None)

    for edge in evidence.typed_edges:
        source, target = map(node, edge)
        if source is None or target is None:
            dangling.append(edge)
        else:
            between_tasks = registry.objects[source].kind is registry.objects[target].kind is Kind.TASK
            role = EdgeRole.ORDER if between_tasks else EdgeRole.DATA | EdgeRole.REFRESHES
            yield Link(source, target, "snapshot", role)


def _outside_jobs(registry: Registry, edges: _Edges, statements: StatementLog) -> dict[str, OutsideJob]:
    objects = registry.objects
    filled = {
        table
        for (job, table), (_, role) in edges.items()
        if EdgeRole.DATA in role and isinstance(objects[job], Task | Pipe | Alert)
    }
    tables = (table for node, table in objects.items() if isinstance(table, Table) and node not in filled)
    return {table.id: job for table in tables if (job := outside_job(table, statements))}


def _edges(links: list[Link], ids: dict[Reference, str]) -> _Edges:
    edges: _Edges = {}
    for link in links:
        source, target = (ids[end] if isinstance(end, Reference) else end for end in (link.source, link.target))
        via, role = edges.get((source, target), (set(), EdgeRole.NOTHING))
        edges[source, target] = via | {link.via}, role | link.role
    return edges


def _graph(registry: Registry, edges: _Edges) -> "nx.DiGraph[str]":
    graph: nx.DiGraph[str] = nx.DiGraph()
    # Sorted, so that every walk of the graph is the same whatever order the rows came in.
    graph.add_nodes_from(sorted(registry.objects))
    graph.add_edges_from((*ends, {"via": via, "role": role}) for ends, (via, role) in sorted(edges.items()))
    return graph
