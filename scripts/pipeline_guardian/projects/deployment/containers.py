"""What a statement about a schema, a database or the account does to each object in it."""

from collections.abc import Iterator

from pipeline_guardian.model.changes import Action, Change, Domain
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import Pipe, Runner
from pipeline_guardian.projects.deployment.catalog import AppliedChange, Catalog, Key, key_of
from pipeline_guardian.projects.scripts import ScriptStatement

CONTAINERS = (Domain.SCHEMA, Domain.DATABASE)


def contents(container: Name, catalog: Catalog) -> Iterator[tuple[Domain, Name]]:
    yield from ((Domain(obj.kind.noun), obj.name) for obj in catalog.within(container))
    others = (
        *((Domain.PROCEDURE, name) for name, overloads in catalog.procedures.items() if overloads),
        *((Domain.STAGE, name) for name in catalog.stage_urls),
    )
    for domain, name in others:
        if len(name) == 3 and name[: len(container)] == container and (domain, name) not in catalog.gone:
            yield domain, name


def drop_contents(change: Change, statement: ScriptStatement, catalog: Catalog) -> None:
    """A task graph lies in one schema, so no task is left without its predecessor."""
    dropped = catalog.emptied.setdefault((change.domain, change.name), [])
    for domain, name in list(contents(change.name, catalog)):
        applied = catalog.note(Change(Action.DROP, domain, name), statement)
        catalog.gone[applied.key] = applied
        catalog.take(applied.key)
        if domain is Domain.PROCEDURE:
            catalog.former_procedures[name] = catalog.procedures.pop(name)
        dropped.append(applied)


def restore_contents(container: Key, catalog: Catalog, *, but: Domain | None = None) -> list[AppliedChange]:
    """Gives the drops that it undid. Objects of the kind `but` stay dropped."""
    dropped = catalog.emptied.pop(container, [])
    if left := [drop for drop in dropped if drop.change.domain is but]:
        catalog.emptied[container] = left
    undone = [drop for drop in dropped if drop.change.domain is not but and catalog.gone.get(drop.key) is drop]
    for drop in undone:
        del catalog.gone[drop.key]
        if drop.key in catalog.former:
            catalog.put(catalog.former[drop.key])
        elif drop.change.domain is Domain.PROCEDURE:
            catalog.procedures[drop.change.name] = catalog.former_procedures[drop.change.name]
    return undone


def fill_with_clones(container: Key, statement: ScriptStatement, catalog: Catalog) -> None:
    """A clone is taken to hold a new object for each old one. Those that run start stopped.

    A clone at a timestamp has no tasks.
    """
    is_of_the_past = any(token.word == "TIMESTAMP" for token in statement.command.rest.items)
    undone = restore_contents(container, catalog, but=Domain.TASK if is_of_the_past else None)
    # A stream is cloned with its table, and is not left behind on the old one.
    for drop in sorted(undone, key=lambda drop: drop.change.domain in (Domain.STREAM, Domain.PIPE)):
        change = drop.change._replace(action=Action.REPLACE, keeps_grants=True)
        catalog.made[drop.key] = catalog.note(change, statement)
        if isinstance(catalog.objects.get(drop.key), Runner | Pipe):
            catalog.switch(change._replace(action=Action.SUSPEND), statement)


def not_created_again(catalog: Catalog) -> Iterator[tuple[AppliedChange, list[AppliedChange]]]:
    """Each schema or database that is created anew, with the drops of the objects that it no longer holds."""
    for key, dropped in catalog.emptied.items():
        made = catalog.made.get(key)
        if made and made.key == key and key not in catalog.gone:
            yield made, [drop for drop in dropped if catalog.gone.get(drop.key) is drop and drop.key in catalog.former]


def switch_pipes(change: Change, statement: ScriptStatement, catalog: Catalog) -> None:
    """PIPE_EXECUTION_PAUSED on a schema or the account. A pipe's own setting wins, and then its schema's."""
    if statement.command.tokens.find(0, "UNSET") is None:
        catalog.paused[change.name] = statement if change.action is Action.SUSPEND else None
    else:
        catalog.paused.pop(change.name, None)
    for pipe in (obj for obj in catalog.within(change.name) if isinstance(obj, Pipe)):
        last = catalog.switched.get(key_of(pipe))
        if last and last.statement.command.domain is Domain.PIPE and last.statement.command.rest.word(0) == "SET":
            continue
        if not pause_if_its_container_is(pipe, catalog) and last:
            catalog.switch(Change(Action.RESUME, Domain.PIPE, pipe.name), statement)


def pause_if_its_container_is(pipe: Pipe, catalog: Catalog) -> bool:
    statement = catalog.paused.get(pipe.name[:2], catalog.paused.get(()))
    if statement:
        catalog.switch(Change(Action.SUSPEND, Domain.PIPE, pipe.name), statement)
    return statement is not None
