"""Tells a missing object from a missing privilege, which Snowflake's error does not."""

from collections.abc import Iterable
from typing import NamedTuple

from pipeline_guardian.changes.faults import Fault
from pipeline_guardian.changes.inventory import CONTAINERS, Inventory, InventoryEntry
from pipeline_guardian.graph.error_objects import privileges_needed
from pipeline_guardian.graph.uses import containers_of
from pipeline_guardian.model.changes import Domain
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.statements import Verb
from pipeline_guardian.model.uses import Relation, Use

_ON_AN_INTERNAL_STAGE = ("READ", "WRITE")


class NeededGrant(NamedTuple):
    privileges: list[str]
    on: Use


class MissingPrivilege(NamedTuple):
    # The first is the one behind the error. The others would stop the next run.
    needs: list[NeededGrant]
    role: str
    # Rows of grants show that it is missing. Otherwise only the object's being there does.
    is_shown: bool


def missing_privilege(fault: Fault, inventory: Inventory) -> MissingPrivilege | None:
    """None unless the object in the error is known to be there."""
    role, tree = fault.acts_as, fault.facts.derived.role_tree
    if role is None:
        return None
    access = _Access(fault, role, inventory)
    for use in (named for named in fault.unreachable if len(named.name) == named.domain.name_length):
        entry = inventory.find(use.domain, use.name)
        has_grants = use.domain not in CONTAINERS and bool(tree.grants_on(use.domain, use.name))
        is_shown = has_grants or not access.roles(use).isdisjoint(tree.grantees)
        # An object that was created since may well have been missing then.
        if not fault.is_refused and (entry is None or (_is_newer(entry, fault) and not is_shown)):
            continue
        if needs := [*access.lacking([use]), *access.lacking_around(use)]:
            inside = access.lacking(_inside(use, fault, inventory)) if not fault.is_refused else []
            return MissingPrivilege([*needs, *inside], role, is_shown)
    return None


def created_since(fault: Fault, inventory: Inventory) -> InventoryEntry | None:
    """The object in the error, if it is newer than the last failure and the role can use it."""
    if not fault.unreachable or fault.acts_as is None or fault.is_refused:
        return None
    use = fault.unreachable[0]
    entry = inventory.find(use.domain, use.name)
    is_new = entry is not None and _is_newer(entry, fault)
    return entry if is_new and not _Access(fault, fault.acts_as, inventory).lacking(fault.unreachable) else None


def privileges_for(use: Use, fault: Fault) -> list[str]:
    """USAGE is no privilege of a task, a pipe or an internal stage."""
    if use.domain in (Domain.TASK, Domain.PIPE, Domain.ALERT):
        return ["OPERATE"]
    if use.domain is Domain.STAGE and _is_internal(use.name, fault):
        return ["READ", "WRITE"] if any(statement.verb is Verb.UNLOAD for statement in fault.statements) else ["READ"]
    return privileges_needed(use, fault.subject, fault.statements)


def _is_internal(stage: Name, fault: Fault) -> bool:
    evidence, grants = fault.facts.evidence, fault.facts.derived.role_tree.grants_on(Domain.STAGE, stage)
    if any(grant.privilege == "USAGE" for grant in grants):
        return False
    if stage in evidence.stage_urls or stage in evidence.activity.stage_integrations:
        return False
    is_listed = any(event.source == "stages" and event.change.name == stage for event in evidence.activity.events)
    return is_listed or any(grant.privilege in _ON_AN_INTERNAL_STAGE for grant in grants)


def _is_newer(entry: InventoryEntry, fault: Fault) -> bool:
    return bool(fault.runs and fault.runs[-1].when) and (entry.created_on or 0.0) > fault.runs[-1].finished


def _inside(container: Use, fault: Fault, inventory: Inventory) -> list[Use]:
    """What it uses there. Snowflake stops at the schema, and says nothing yet about these."""
    if container.domain not in CONTAINERS:
        return []
    depth, uses = len(container.name), sorted(fault.known_uses, key=lambda use: len(use.name))
    inside = (use for use in uses if len(use.name) > depth and use.name[:depth] == container.name)
    direct = (use for use in inside if use.relation is not Relation.ITSELF and use in fault.direct_uses)
    return [use for use in direct if inventory.find(use.domain, use.name)]


class _Access(NamedTuple):
    fault: Fault
    role: str
    inventory: Inventory

    def roles(self, use: Use) -> set[str]:
        """A procedure's owner lends its privileges only once the call has begun."""
        is_alone = use.domain is Domain.PROCEDURE or self.role != self.fault.subject.owner
        return self.fault.facts.derived.role_tree.acting(self.role) if is_alone else self.fault.roles

    def _held(self, use: Use) -> set[str]:
        grants = self.fault.facts.derived.role_tree.grants_on(use.domain, use.name)
        return {grant.privilege for grant in grants if grant.role in self.roles(use)}

    def lacking(self, uses: Iterable[Use]) -> list[NeededGrant]:
        needs = []
        for use in uses:
            entry, held = self.inventory.find(use.domain, use.name), self._held(use)
            if "OWNERSHIP" in held or (entry and entry.owner in self.roles(use)):
                continue
            if privileges := [privilege for privilege in privileges_for(use, self.fault) if privilege not in held]:
                needs.append(NeededGrant(privileges, use._replace(domain=entry.domain) if entry else use))
        return needs

    def lacking_around(self, use: Use) -> list[NeededGrant]:
        """Rows that give the role no schema or database at all were more likely those of one object."""
        granted, roles = self.inventory.kinds_granted, self.roles(use) - {"PUBLIC"}
        shown = {domain for domain in CONTAINERS for role in roles if (role, domain) in granted}
        if self.fault.is_refused or not shown:
            return []
        around = [Use(Relation.LIVES_IN, Domain.DATABASE, use.name[:1])] if use.domain is Domain.SCHEMA else []
        # Any privilege on a schema or a database lets a role reach what is in it.
        containers = (*around, *containers_of([use]))
        needs = self.lacking(container for container in containers if container.name and not self._held(container))
        # Likewise for rows that give it no database, unless nothing else is lacking.
        if Domain.DATABASE not in shown and (len(needs) > 1 or self.lacking([use])):
            return [need for need in needs if need.on.domain is Domain.SCHEMA]
        return needs
