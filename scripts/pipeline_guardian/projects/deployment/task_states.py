"""Which tasks are started, as statements suspend and resume them."""

from collections import defaultdict
from collections.abc import Iterator

from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import Task

# Snowflake's limit for one task graph.
_MOST_TASKS = 1000


class TaskStates:
    def __init__(self) -> None:
        # A task whose state is unknown has no entry.
        self.started: dict[Name, bool] = {}
        self._parents: dict[Name, set[Name]] = {}
        self._children: dict[Name, set[Name]] = defaultdict(set)

    def link(self, task: Task) -> None:
        self.unlink(task.name)
        self._parents[task.name] = {*task.predecessors, *filter(None, [task.finalized_root])}
        for parent in self._parents[task.name]:
            self._children[parent].add(task.name)

    def unlink(self, name: Name) -> None:
        for parent in self._parents.pop(name, ()):
            self._children[parent].discard(name)

    def children(self, name: Name) -> list[Name]:
        return sorted(self._children.get(name, ()))

    def is_standalone(self, name: Name) -> bool:
        return not self._parents.get(name) and not self._children.get(name)

    def root_of(self, name: Name) -> Name:
        for _ in range(_MOST_TASKS):
            if not (parents := self._parents.get(name)):
                break
            name = min(parents)
        return name

    def with_descendants(self, name: Name) -> Iterator[Name]:
        pending, seen = [name], {name}
        while pending:
            yield (current := pending.pop())
            pending += (child for child in self.children(current) if child not in seen)
            seen.update(self._children.get(current, ()))
