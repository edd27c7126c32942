"""What exists in Snowflake, as a deployment's statements change it one by one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pipeline_guardian.model.activity import Grant
from pipeline_guardian.model.changes import Action, Change, Domain
from pipeline_guardian.model.evidence import Evidence
from pipeline_guardian.model.names import Name, free_id
from pipeline_guardian.model.objects import Object, Procedure, Stream, Task
from pipeline_guardian.model.projects import Place, Refusal
from pipeline_guardian.model.records import replace
from pipeline_guardian.projects.scripts import Placed
from pipeline_guardian.projects.shapes import Shape
from pipeline_guardian.projects.task_states import TaskStates

# Things that share a set of names share a namespace, as tables and views do.
Key = tuple[Domain, Name]


def key_of(each: Object) -> Key:
    return Domain(each.kind.noun).namespace, each.name


class Applied(NamedTuple):
    """A change that took effect. A later one has a higher number."""

    number: int
    change: Change
    statement: Placed

    @property
    def place(self) -> Place:
        return self.statement.place

    @property
    def key(self) -> Key:
        return self.change.domain.namespace, self.change.name


class Catalog:
    def __init__(self) -> None:
        self.objects: dict[Key, Object] = {}
        self.procedures: dict[Name, list[Procedure]] = defaultdict(list)
        self.functions: dict[Name, list[Procedure]] = defaultdict(list)
        self.stage_urls: dict[Name, str] = {}
        self.stage_integrations: dict[Name, str] = {}
        self.shapes: dict[Name, Shape] = {}
        self.grants: set[Grant] = set()
        self.tasks = TaskStates()
        self.log: list[Applied] = []
        self.refusals: list[Refusal] = []
        # The statement since which nothing stands under a name, and the one that made what stands there now.
        self.gone: dict[Key, Applied] = {}
        self.made: dict[Key, Applied] = {}
        # The statement that last suspended or resumed an object.
        self.switched: dict[Key, Applied] = {}
        # The name that a renamed or swapped object began with. For a new stream, the one whose offset it has.
        self.began_as: dict[Key, Name] = {}
        # The last of each object that was dropped or replaced.
        self.former: dict[Key, Object] = {}
        self.former_procedures: dict[Name, list[Procedure]] = {}
        # What went with each schema or database that was dropped or replaced.
        self.emptied: dict[Key, list[Applied]] = {}
        # The statement that paused a schema's pipes, or None where one set them to run. The account's name is empty.
        self.paused: dict[Name, Placed | None] = {}
        self._streams_on: dict[Name, set[Name]] = defaultdict(set)
        self._in_schema: dict[Name, set[Key]] = defaultdict(set)

    @classmethod
    def of(cls, evidence: Evidence, objects: Iterable[Object]) -> "Catalog":
        catalog = cls()
        for each in objects:
            catalog.put(each)
            if isinstance(each, Task) and (each.suspended is not None or each.name in evidence.resumed_in_files):
                catalog.tasks.started[each.name] = not each.suspended
        for procedure in evidence.procedures:
            catalog.procedures[procedure.name].append(procedure)
        for function in evidence.functions:
            catalog.functions[function.name].append(function)
        catalog.stage_urls = dict(evidence.stage_urls)
        catalog.stage_integrations = dict(evidence.activity.stage_integrations)
        catalog.shapes = {name: Shape(names, complete=True) for name, names in evidence.activity.columns.items()}
        catalog.grants = set(evidence.activity.grants)
        return catalog

    def put(self, each: Object) -> None:
        key = key_of(each)
        self.objects[key] = each
        self._in_schema[each.name[:-1]].add(key)
        if isinstance(each, Task):
            self.tasks.link(each)
        elif isinstance(each, Stream) and each.source:
            self._streams_on[each.source].add(each.name)

    def take(self, key: Key) -> Object | None:
        each = self.objects.pop(key, None)
        if each:
            self.former[key] = each
        if isinstance(each, Task):
            self.tasks.unlink(each.name)
        return each

    def note(self, change: Change, statement: Placed) -> Applied:
        self.log.append(Applied(len(self.log) + 1, change, statement))
        return self.log[-1]

    def switch(self, change: Change, statement: Placed) -> None:
        """Any change but a RESUME leaves it stopped."""
        applied = self.note(change, statement)
        self.switched[applied.key] = applied
        if change.domain is Domain.TASK:
            self.tasks.started[change.name] = change.action is Action.RESUME

    def task(self, name: Name) -> Task | None:
        each = self.objects.get((Domain.TASK, name))
        return each if isinstance(each, Task) else None

    def streams_on(self, source: Name) -> list[Stream]:
        found = (self.objects.get((Domain.TABLE, name)) for name in sorted(self._streams_on.get(source, ())))
        return [each for each in found if isinstance(each, Stream) and each.source == source]

    def within(self, container: Name) -> list[Object]:
        """The objects of a database or a schema."""
        schemas = (name for name in self._in_schema if len(name) == 2 and name[: len(container)] == container)
        keys = sorted(key for schema in schemas for key in self._in_schema[schema])
        return [self.objects[key] for key in keys if key in self.objects]

    def all_procedures(self) -> Iterator[Procedure]:
        return (each for overloads in self.procedures.values() for each in overloads)

    def all_functions(self) -> Iterator[Procedure]:
        return (each for overloads in self.functions.values() for each in overloads)

    def overloads(self, change: Change) -> list[Procedure]:
        return (self.functions if change.domain is Domain.FUNCTION else self.procedures)[change.name]


def with_free_ids(objects: Iterable[Object]) -> tuple[Object, ...]:
    """An object keeps its id unless an earlier one has it."""
    by_id: dict[str, Object] = {}
    for each in objects:
        each = replace(each, id=free_id(each.name, each.kind, by_id)) if each.id in by_id else each
        by_id[each.id] = each
    return tuple(by_id.values())
