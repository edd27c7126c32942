"""Grants, changes of owner, and dropped roles."""

from pipeline_guardian.model.changes import Action, Change, Domain
from pipeline_guardian.model.objects import Pipe, Task
from pipeline_guardian.model.records import replace
from pipeline_guardian.projects.deployment.catalog import Catalog, key_of
from pipeline_guardian.projects.deployment.containers import contents
from pipeline_guardian.projects.scripts import ScriptStatement


def transfer_ownership(change: Change, statement: ScriptStatement, catalog: Catalog) -> None:
    if change.on_all is None:
        _transfer(change, statement, catalog)
        return
    catalog.note(change, statement)
    held = list(contents(change.name, catalog))
    schemas = dict.fromkeys((Domain.SCHEMA, name[:2]) for _, name in held)
    for domain, name in (*held, *schemas):
        if domain is change.on_all:
            single = change._replace(domain=domain, name=name, on_all=None)
            _transfer(single, statement, catalog, always_suspends=change.keeps_grants)


def _transfer(change: Change, statement: ScriptStatement, catalog: Catalog, *, always_suspends: bool = False) -> None:
    """ON ALL TASKS with COPY CURRENT GRANTS suspends even the tasks that the role already owns."""
    subject = catalog.objects.get((change.domain.namespace, change.name))
    is_a_task = isinstance(subject, Task)
    if subject and subject.owner == change.grantee and not (is_a_task and always_suspends):
        return
    if subject:
        catalog.put(replace(subject, owner=change.grantee))
    is_paused = isinstance(subject, Pipe) and key_of(subject) in catalog.switched and statement.command.verb == "GRANT"
    if is_a_task or (is_paused and not statement.is_managed):
        catalog.switch(change, statement)
    else:
        catalog.note(change, statement)


def drop_role(role: str, statement: ScriptStatement, catalog: Catalog) -> None:
    """Its objects pass to the role that drops it, and every grant of it or to it is revoked."""
    for owned in [obj for obj in catalog.objects.values() if obj.owner == role]:
        heir = statement.command.role
        change = Change(Action.TRANSFER_OWNERSHIP, Domain(owned.kind.noun), owned.name, grantee=heir, keeps_grants=True)
        _transfer(change, statement, catalog)
    for grant in sorted(catalog.grants):
        is_of_it = grant.domain is Domain.ROLE and grant.name[-1] == role
        if (is_of_it or grant.role == role) and grant.privilege != "OWNERSHIP":
            revoke = Change(Action.REVOKE, grant.domain, grant.name, privileges=(grant.privilege,), grantee=grant.role)
            catalog.note(revoke, statement)
