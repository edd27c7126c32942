"""The privileges that a change takes from the role that an object runs as."""

from pipeline_guardian.graph.error_objects import privileges_needed
from pipeline_guardian.impacts.states import Contact, Forecast, Transition, forecast, verb_for
from pipeline_guardian.model.changes import Action, Change, Domain
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import SafeForm, Severity
from pipeline_guardian.model.names import may_be_the_same
from pipeline_guardian.model.objects import Object, Stream, Table, Task
from pipeline_guardian.model.uses import Relation, Use
from pipeline_guardian.projects.catalog import Applied
from pipeline_guardian.sql.quoting import identifier

_HAS_NO_PRIVILEGES = (Domain.ROLE, Domain.MONITOR, Domain.TASK, Domain.TASK_GRAPH, Domain.INTEGRATION)


def _needed(contact: Contact, use: Use, transition: Transition) -> list[str]:
    body = transition.after.pipeline.bodies.get(contact.subject.id)
    needed = privileges_needed(use, contact.subject, body.statements if body else [])
    is_serverless = isinstance(contact.subject, Task) and not contact.subject.warehouse
    if use.domain is Domain.ACCOUNT:
        return needed[: 1 + is_serverless] if isinstance(contact.subject, Task) else []
    return [*needed, "READ"] if use.domain is Domain.STAGE else needed


def roles_of(each: Object, transition: Transition) -> set[str]:
    body = transition.after.pipeline.bodies.get(each.id)
    return transition.after.derived.role_tree.acting(each.owner, body.calls if body else ())


def _covers(change: Change, use: Use, privilege: str) -> bool:
    is_on_it = (
        change.on_all.namespace is use.domain.namespace and use.name[: len(change.name)] == change.name
        if change.on_all
        else (change.domain.namespace is use.domain.namespace and may_be_the_same(change.name, use.name))
    )
    return is_on_it and not {privilege, "ALL", "OWNERSHIP"}.isdisjoint(change.privileges)


def _is_granted_after(applied: Applied, use: Use, privilege: str, roles: set[str], transition: Transition) -> bool:
    grants = (
        each
        for each in transition.catalog.log[applied.number :]
        if each.change.action in (Action.GRANT, Action.TRANSFER_OWNERSHIP)
    )
    return any(each.change.grantee in roles and _covers(each.change, use, privilege) for each in grants)


def _holders(use: Use, privilege: str, transition: Transition) -> set[str]:
    """The roles that the evidence shows to have it now."""
    grants = transition.before.role_tree.grants_on(use.domain, use.name)
    deployed = transition.deployed_under((use.domain.namespace, use.name))
    owner = [deployed.owner] if deployed and deployed.owner else []
    return {*owner, *(each.role for each in grants if each.privilege in (privilege, "OWNERSHIP"))}


def _grant(privileges: list[str], use: Use, role: str, transition: Transition) -> tuple[str, ...]:
    node = transition.after.pipeline.find(use.name) if use.domain is Domain.TABLE else None
    if use.domain in (Domain.PROCEDURE, Domain.FUNCTION):
        return ()  # the GRANT needs the types of its arguments
    target = f"{node.kind.noun if node else use.domain} ".upper() + identifier(use.name)
    return (f"GRANT {', '.join(privileges)} ON {target.strip()} TO ROLE {identifier((role,))}",)


def privilege_is_revoked(contact: Contact, transition: Transition) -> Forecast | None:
    each, use, applied = contact.subject, contact.use, contact.applied
    change, roles = applied.change, roles_of(each, transition)
    if (
        change.grantee not in roles
        or _reads_through_a_view(contact)
        or use.domain in _HAS_NO_PRIVILEGES
        or isinstance(each, Stream | Table)
    ):
        return None
    lost, is_confirmed = list[str](), False
    for privilege in _needed(contact, use, transition):
        if _is_granted_after(applied, use, privilege, roles, transition):
            continue
        holders, left = _holders(use, privilege, transition) & roles, _still_holding(use, privilege, roles, transition)
        is_shown = bool(transition.before.role_tree.grants_on(use.domain, use.name))
        if change.domain is Domain.ROLE:
            takes_it = change.name[-1] in roles and bool(holders) and not left
        else:
            takes_it = _covers(change, use, privilege) and not left and (change.grantee in holders or not is_shown)
        lost += [privilege] if takes_it else []
        is_confirmed |= takes_it and bool(holders)
    if not lost:
        return None
    role, name = (
        transition.after.mention(change.grantee or ""),
        transition.name(use.domain, use.name) if use.name else "the account",
    )
    what = f"{' and '.join(lost)} on {name}"
    does = f"revokes {what} from {role}"
    if transition.role_dropped_by(applied):
        does = f"{transition.does(applied)}, and so takes {what} from {role}"
    elif change.domain is Domain.ROLE:
        does = f"revokes the role {transition.after.mention(change.name)} from {role}, and with it {what}"
    said = (
        f"{does}. {each.id} runs as that role, and needs it. {transition.what_follows(each, is_certain=is_confirmed)}"
    )
    form = SafeForm(
        f"Keep {what} for {role}, or first give {each.id} another way to it.",
        _grant(lost, use, change.grantee or "", transition),
    )
    severity = Severity.HIGH if is_confirmed else Severity.MEDIUM
    return forecast(Code.CHANGE_DROPS_GRANTS, severity, Cause.PRIVILEGE, applied, said, form)


def _still_holding(use: Use, privilege: str, roles: set[str], transition: Transition) -> set[str]:
    """Of these roles, those that have it after every REVOKE of the change."""
    changes = [each.change for each in transition.catalog.log if each.change.action in (Action.GRANT, Action.REVOKE)]
    of_roles = {(each.name[-1], each.grantee): each.action for each in changes if each.domain is Domain.ROLE}
    tree = transition.before.role_tree
    taken = {role for (role, grantee), action in of_roles.items() if action is Action.REVOKE and grantee in roles}
    given = {role for (role, grantee), action in of_roles.items() if action is Action.GRANT and grantee in roles}
    lost_roles = {one for role in taken for one in tree.acting(role)} - {"PUBLIC"}
    kept = (roles - lost_roles) | {one for role in given for one in tree.acting(role)}
    deployed = transition.deployed_under((use.domain.namespace, use.name))
    owners = {each.role for each in tree.grants_on(use.domain, use.name) if each.privilege == "OWNERSHIP"} | {
        deployed and deployed.owner
    }
    revoked = {each.grantee for each in changes if each.action is Action.REVOKE and _covers(each, use, privilege)}
    granted = {each.grantee for each in changes if each.action is Action.GRANT and _covers(each, use, privilege)}
    return {
        role
        for role in kept
        if role in owners or (role not in revoked and (role in granted or role in _holders(use, privilege, transition)))
    }


def grants_are_lost(contact: Contact, transition: Transition) -> Forecast | None:
    each, use, applied = contact.subject, contact.use, contact.applied
    change, catalog = applied.change, transition.catalog
    is_a_transfer = change.action is Action.TRANSFER_OWNERSHIP
    if (
        each.owner is None
        or change.on_all  # each object in it has a change of its own
        or _reads_through_a_view(contact)
        or use.domain in _HAS_NO_PRIVILEGES
        or isinstance(each, Stream | Table)
    ):
        return None
    if not is_a_transfer and (
        change.keeps_grants or catalog.made.get(applied.key) is not applied or not _was_there(applied, transition)
    ):
        return None
    roles, old_owner = roles_of(each, transition), _old_owner(applied, transition)
    new_owner = change.grantee if is_a_transfer else applied.statement.command.role or old_owner
    if new_owner is None or new_owner in roles or (is_a_transfer and change.keeps_grants and old_owner not in roles):
        return None
    if is_a_transfer and old_owner not in roles and applied.statement.command.tokens.find(0, "REVOKE") is None:
        return None
    needed = [one for one in _needed(contact, use, transition) if one != "READ"]
    lost = [one for one in needed if not _is_granted_after(applied, use, one, roles, transition)]
    if not lost:
        return None
    name, role = transition.name(change.domain, change.name), transition.after.mention(each.owner)
    without = "" if is_a_transfer else " without COPY GRANTS"
    said = (
        f"{transition.does(applied)}{without}. {each.id} {verb_for(use)} it as the role {role}, which loses"
        f" {' and '.join(lost)} unless a future grant restores that. {transition.what_follows(each, is_certain=False)}"
    )
    keep = (
        "" if is_a_transfer or change.action is not Action.REPLACE else f"Add COPY GRANTS where {name} is replaced. Or "
    )
    action = f"{keep}{'grant' if keep else 'Grant'} {role} its privileges on {name} again in the same change."
    form = SafeForm(action, _grant(lost, use, each.owner, transition))
    return forecast(Code.CHANGE_DROPS_GRANTS, Severity.MEDIUM, Cause.PRIVILEGE, applied, said, form)


def _was_there(applied: Applied, transition: Transition) -> bool:
    if applied.change.domain is Domain.PROCEDURE:
        return _old_owner(applied, transition) is not None
    deployed = transition.deployed_under(applied.key)
    return deployed is not None or applied.change.name in transition.before.evidence.stage_urls


def _old_owner(applied: Applied, transition: Transition) -> str | None:
    if applied.change.domain is Domain.PROCEDURE:
        return next(
            (each.owner for each in transition.before.evidence.procedures if each.name == applied.change.name), None
        )
    deployed = transition.deployed_under(applied.key)
    return deployed.owner if deployed else None


def _reads_through_a_view(contact: Contact) -> bool:
    """Or through a function. Either reads with the privileges of its own owner."""
    return bool(contact.function) or (not contact.is_direct and contact.use.relation is Relation.READS)
