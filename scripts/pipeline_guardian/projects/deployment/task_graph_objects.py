"""Carries what a TASK GRAPH object says over to its root and its finalizer."""

from pipeline_guardian.model.changes import Action, Change, Domain
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import Task
from pipeline_guardian.model.records import replace
from pipeline_guardian.projects.deployment.catalog import Catalog
from pipeline_guardian.projects.deployment.definitions import names_after, under_a_graph
from pipeline_guardian.projects.scripts import DeployedNames, ScriptStatement
from pipeline_guardian.sql.ddl.commands import Command


class TaskGraphObjects:
    def __init__(self, catalog: Catalog, names: DeployedNames) -> None:
        self._catalog, self._names = catalog, names
        self._graph_commands: dict[Name, list[Command]] = {}
        self._graph_roots = {
            task.graph_object: task.name
            for task in catalog.objects.values()
            if isinstance(task, Task) and task.graph_object
        }

    def run(self, change: Change, statement: ScriptStatement) -> None:
        command, root = statement.command, self._graph_roots.get(change.name)
        earlier = self._graph_commands.get(change.name, []) if command.verb == "ALTER" else []
        self._graph_commands[change.name] = [*earlier, command]
        if root and change.action in (Action.SUSPEND, Action.RESUME):
            self._catalog.switch(change._replace(domain=Domain.TASK, name=root), statement)

    def _task_of_a_graph(self, graph: Name, word: str) -> Task | None:
        named = [name for command in self._graph_commands[graph] for name in names_after(command, word, graph[:-1])]
        return self._catalog.task(self._names.complete(named[-1], Domain.TASK)) if named else None

    def finish(self) -> None:
        """A TASK GRAPH may be defined before its tasks."""
        for graph, commands in self._graph_commands.items():
            if root := self._task_of_a_graph(graph, "ROOTS"):
                for command in commands:
                    root = under_a_graph(root, graph, command)
                self._catalog.put(root)
                if finalizer := self._task_of_a_graph(graph, "FINALIZER"):
                    self._catalog.put(replace(finalizer, finalized_root=root.name))
