"""Runs a script's statements against a catalog, by Snowflake's rules."""

from pipeline_guardian.evidence.privacy.labels import safe_label
from pipeline_guardian.model.changes import Action, Change, Domain
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import DynamicTable, Object, Pipe, Procedure, Stream, Table, Task
from pipeline_guardian.model.projects import Cadence
from pipeline_guardian.model.records import replace
from pipeline_guardian.projects import containers
from pipeline_guardian.projects.catalog import Applied, Catalog, key_of
from pipeline_guardian.projects.containers import CONTAINERS
from pipeline_guardian.projects.definitions import altered, defined_object, defined_procedure, signature_of
from pipeline_guardian.projects.moves import move
from pipeline_guardian.projects.owners import drop_role, transfer_ownership
from pipeline_guardian.projects.refusals import for_what_exists, under_a_started_root
from pipeline_guardian.projects.scripts import DeployedNames, Placed
from pipeline_guardian.projects.table_columns import change_a_column, define_columns
from pipeline_guardian.projects.task_graph_objects import TaskGraphs
from pipeline_guardian.sql.clauses import scan_signature
from pipeline_guardian.sql.commands import Command

_CODE = (Domain.PROCEDURE, Domain.FUNCTION)


class Deployment:
    """With `is_live`, the catalog is what is deployed and the statements run once, in this order.

    Without it they are a repository's, of which only the migrations have a certain order.
    """

    def __init__(self, catalog: Catalog, names: DeployedNames, *, is_live: bool) -> None:
        self.catalog, self._names, self._is_live = catalog, names, is_live
        self._graphs = TaskGraphs(catalog, names)

    def run(self, statement: Placed) -> None:
        changes = [self._completed(change) for change in statement.command.changes]
        if statement.command.verb == "ALTER" and changes and changes[0].action in (Action.RENAME, Action.SWAP):
            if not self._is_refused(changes[0], statement):
                move(changes[0], statement, self.catalog)
            return
        for position, change in enumerate(changes):
            if change.domain is Domain.TASK_GRAPH:
                self._graphs.run(change, statement)
            elif not self._is_refused(change, statement):
                self._apply(change, statement, is_first=not position)

    def resume_with_descendants(self, root: Name, statement: Placed) -> None:
        for name in self.catalog.tasks.with_descendants(self._names.complete(root, Domain.TASK)):
            self.catalog.switch(Change(Action.RESUME, Domain.TASK, name), statement)

    def finish(self) -> None:
        self._graphs.finish()

    def _completed(self, change: Change) -> Change:
        name = self._names.complete(change.name, change.domain)
        if change.action in (Action.RENAME, Action.SWAP) and change.other:
            change = change._replace(other=name[: max(len(name) - len(change.other), 0)] + change.other)
        return change._replace(name=name)

    def _is_refused(self, change: Change, statement: Placed) -> bool:
        refusal = for_what_exists(change, statement, self.catalog) if self._is_live else None
        self.catalog.refusals += [refusal] if refusal else []
        return refusal is not None

    def _apply(self, change: Change, statement: Placed, *, is_first: bool) -> None:
        command = statement.command
        if command.creates:
            self._create(change, statement)
        elif change.action is Action.DROP:
            self._drop(change, statement)
        elif change.action is Action.UNDROP:
            self._undrop(change, statement)
        elif command.verb == "ALTER":
            self._alter(change, statement, is_first=is_first)
        elif change.action is Action.TRANSFER_OWNERSHIP and self._is_live:
            transfer_ownership(change, statement, self.catalog)
        elif command.verb in ("GRANT", "REVOKE"):
            self.catalog.note(change, statement)

    def _root_is_started(self, task: Object | None, change: Change, statement: Placed) -> bool:
        refusal = under_a_started_root(task, change, statement, self.catalog) if isinstance(task, Task) else None
        if refusal and not self._is_live:
            resumed = self.catalog.switched[Domain.TASK, refusal.other].statement
            in_order = resumed.cadence is statement.cadence is Cadence.VERSIONED
            refusal = refusal if in_order or resumed.place.file == statement.place.file else None
        self.catalog.refusals += [refusal] if refusal else []
        return refusal is not None

    def _create(self, change: Change, statement: Placed) -> None:
        catalog, command, key = self.catalog, statement.command, (change.domain.namespace, change.name)
        earlier = catalog.objects.get(key)
        if change.action is Action.HARMLESS and self._exists(change, command):  # IF NOT EXISTS
            return
        change = change._replace(action=self._what_a_create_does(change))
        if change.domain in (*CONTAINERS, Domain.ROLE) and change.action is Action.REPLACE and self._is_live:
            self._drop(change._replace(action=Action.DROP), statement)
        each = defined_object(change.domain, change.name, command)
        is_refused = self._root_is_started(each, change, statement)
        applied, dropped = catalog.note(change, statement), catalog.gone.pop(key, None)
        is_new = change.action is not Action.REDEFINE or (each is not None and earlier is None)
        if each:
            replaces = change.action is Action.REPLACE or (dropped and dropped.place.file == statement.place.file)
            each = replace(each, defined_at=statement.place, replaced=statement.cadence if replaces else None)
            if is_new or earlier is None:
                self._put_new(each, applied, is_refused=is_refused)
            else:
                self._redefine(earlier, each, applied)
        else:
            self._create_what_is_no_node(change, statement)
        if is_new:
            catalog.made[key] = applied
        if change.domain.namespace is Domain.TABLE:
            define_columns(change, statement, catalog, self._names)

    def _what_a_create_does(self, change: Change) -> Action:
        key = change.domain.namespace, change.name
        if change.action is Action.HARMLESS or (change.action is Action.REDEFINE and key in self.catalog.gone):
            return Action.CREATE
        # A plain CREATE discards nothing. Where it is not refused, it only says what the object is meant to be.
        holds_data = change.domain.namespace in (Domain.TABLE, Domain.PIPE)
        is_restated = change.action is Action.CREATE and holds_data and key in self.catalog.objects and self._is_live
        return Action.REDEFINE if is_restated else change.action

    def _create_what_is_no_node(self, change: Change, statement: Placed) -> None:
        catalog, command = self.catalog, statement.command
        if change.domain in _CODE:
            procedure = defined_procedure(change.name, command)
            self._drop_overload(change, procedure.arguments)
            catalog.overloads(change).append(replace(procedure, owner=command.role))
        elif change.domain is Domain.STAGE:
            catalog.stage_integrations.pop(change.name, None)
            self._set_integration(change, command)
            self._set_url(change, statement)
        elif change.domain in CONTAINERS and command.option("CLONE"):
            containers.fill_with_clones((change.domain, change.name), statement, catalog)

    def _exists(self, change: Change, command: Command) -> bool:
        catalog, key = self.catalog, (change.domain.namespace, change.name)
        if change.domain is Domain.PROCEDURE:
            arguments = scan_signature(signature_of(command) or "")
            return any(_is_the_overload(each, arguments) for each in catalog.procedures[change.name])
        if change.domain.namespace in (Domain.TABLE, Domain.TASK, Domain.PIPE, Domain.ALERT):
            return key in catalog.objects
        # Nothing lists the others in full, so one that this deployment has not dropped may well be there.
        return key not in catalog.gone and (self._is_live or key in catalog.made)

    def _put_new(self, each: Object, applied: Applied, *, is_refused: bool) -> None:
        catalog, key = self.catalog, applied.key
        offset = self._offset_of(each)
        earlier = catalog.take(key) or catalog.former.get(key)
        catalog.began_as.pop(key, None)
        if not is_refused:
            catalog.switched.pop(key, None)
        if isinstance(each, Stream) and offset:
            catalog.began_as[key] = offset
            cloned = catalog.objects.get((Domain.TABLE, each.offset_from or ())) if each.source is None else None
            if isinstance(cloned, Stream):
                each = replace(each, source=cloned.source, source_kind=cloned.source_kind)
        owner = applied.statement.command.role or (earlier.owner if earlier else None)
        catalog.put(replace(each, owner=owner, model=earlier.model if earlier else None) if self._is_live else each)
        if isinstance(each, Task) and not is_refused:
            catalog.tasks.started[each.name] = applied.statement.command.option("STARTED") is not None
            catalog.switched[key] = applied
            self._cut_off_children(each.name, applied)
        elif isinstance(each, Pipe):
            containers.pause_if_its_container_is(each, catalog)

    def _offset_of(self, each: Object) -> Name | None:
        """The deployed stream whose offset a new one starts at."""
        if not isinstance(each, Stream) or each.offset_from is None:
            return None
        key = Domain.TABLE, self._names.complete(each.offset_from, Domain.STREAM)
        if key not in self.catalog.objects:
            return None
        return self.catalog.began_as.get(key) if key in self.catalog.made else self.catalog.began_as.get(key, key[1])

    def _redefine(self, earlier: Object, each: Object, applied: Applied) -> None:
        if self._is_live:
            each = replace(each, id=earlier.id, owner=earlier.owner, listed=earlier.listed, model=earlier.model)
        if isinstance(each, DynamicTable) and isinstance(earlier, DynamicTable):
            each = replace(each, refresh_mode=earlier.refresh_mode, suspended=earlier.suspended)
        self.catalog.put(each)
        self.catalog.former.setdefault(applied.key, earlier)
        if isinstance(each, Table) and earlier.change_tracking and not each.change_tracking:
            # A property that the new definition leaves out is unset.
            self.catalog.note(applied.change._replace(action=Action.STOP_CHANGE_TRACKING), applied.statement)
        for word, action in (("STARTED", Action.RESUME), ("SUSPENDED", Action.SUSPEND)):
            if isinstance(each, Task) and applied.statement.command.option(word):
                self.catalog.switch(applied.change._replace(action=action), applied.statement)

    def _set_url(self, change: Change, statement: Placed) -> None:
        url, before = statement.command.option("URL"), self.catalog.stage_urls.get(change.name)
        if url:
            self.catalog.stage_urls[change.name] = safe_label(url.text)
        if url and change.action is Action.REDEFINE and before not in (None, safe_label(url.text)):
            self.catalog.note(change._replace(action=Action.SET_URL), statement)

    def _set_integration(self, change: Change, command: Command) -> None:
        if named := next(iter(command.names_after("STORAGE_INTEGRATION")), None):
            self.catalog.stage_integrations[change.name] = named[-1]

    def _drop_overload(self, change: Change, arguments: range | None) -> None:
        overloads = self.catalog.overloads(change)
        if same := next((each for each in overloads if arguments is None or _is_the_overload(each, arguments)), None):
            overloads.remove(same)

    def _drop(self, change: Change, statement: Placed) -> None:
        catalog, key = self.catalog, (change.domain.namespace, change.name)
        if self._root_is_started(catalog.objects.get(key), change, statement):
            return
        if change.domain in CONTAINERS and self._is_live:
            containers.drop_contents(change, statement, catalog)
        elif change.domain is Domain.ROLE and self._is_live:
            drop_role(change.name[-1], statement, catalog)
        self._remove(catalog.note(change, statement))
        if change.domain in _CODE:
            signature = signature_of(statement.command)
            self._drop_overload(change, scan_signature(signature) if signature else None)

    def _remove(self, applied: Applied) -> None:
        self.catalog.gone[applied.key] = applied
        if isinstance(self.catalog.take(applied.key), Task):
            self.catalog.tasks.started.pop(applied.change.name, None)
            self._cut_off_children(applied.change.name, applied)

    def _undrop(self, change: Change, statement: Placed) -> None:
        catalog, key = self.catalog, (change.domain.namespace, change.name)
        catalog.note(change, statement)
        catalog.gone.pop(key, None)
        containers.restore_contents(key, catalog)
        if key in catalog.former and key not in catalog.objects:
            catalog.put(catalog.former[key])

    def _cut_off_children(self, parent: Name, applied: Applied) -> None:
        """A link belongs to the old task. A child that is left with no predecessor is suspended."""
        catalog = self.catalog
        for child in filter(None, map(catalog.task, catalog.tasks.children(parent) if self._is_live else ())):
            made = catalog.made.get(key_of(child))
            if not (made and made.statement.is_managed):
                others = tuple(name for name in child.predecessors if name != parent)
                catalog.put(replace(child, predecessors=others, finalized_root=None))
                if not others:
                    cut = Change(Action.REMOVE_PREDECESSOR, Domain.TASK, child.name, other=parent)
                    self.catalog.switch(cut, applied.statement)

    def _alter(self, change: Change, statement: Placed, *, is_first: bool) -> None:
        catalog, key = self.catalog, (change.domain.namespace, change.name)
        each = catalog.objects.get(key)
        if each and is_first:
            each = altered(each, statement.command)
            self._root_is_started(each, change, statement)
            catalog.put(each)
        is_orphaned = change.action is Action.REMOVE_PREDECESSOR and isinstance(each, Task) and not each.predecessors
        is_a_switch = change.action in (Action.SUSPEND, Action.RESUME)
        if change.domain is Domain.STAGE:
            self._set_integration(change, statement.command)
        if is_a_switch and change.domain in (Domain.SCHEMA, Domain.ACCOUNT):
            containers.switch_pipes(change, statement, catalog)
        elif is_a_switch or is_orphaned:
            if not (change.action is Action.RESUME and self._cannot_be_resumed(each)):
                catalog.switch(change, statement)
        elif change.action is Action.SET_URL:
            before = catalog.stage_urls.get(change.name)
            self._set_url(change, statement)
            if before is None or before != catalog.stage_urls.get(change.name):
                catalog.note(change, statement)
        elif change_a_column(change, catalog):
            catalog.note(change, statement)

    def _cannot_be_resumed(self, each: Object | None) -> bool:
        """A task that has lost its only predecessor needs something else that starts it."""
        last = self.catalog.switched.get(key_of(each)) if each else None
        if not (isinstance(each, Task) and last and last.change.action is Action.REMOVE_PREDECESSOR):
            return False
        return not (each.predecessors or each.scheduled or each.conditional or each.finalized_root)


def _is_the_overload(procedure: Procedure, arguments: range) -> bool:
    """Types are not compared."""
    return procedure.arguments is None or procedure.arguments.stop == arguments.stop
