"""Tells a missing object from a missing privilege, which Snowflake's error does not."""

from collections.abc import Iterable
from typing import NamedTuple

from pipeline_guardian.changes.faults import Fault
from pipeline_guardian.changes.inventory import Inventory, Known
from pipeline_guardian.graph.error_objects import privileges_needed
from pipeline_guardian.graph.uses import containers_of
from pipeline_guardian.model.changes import Domain
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.statements import Verb
from pipeline_guardian.model.uses import Relation, Use

_CONTAINERS = (Domain.DATABASE, Domain.SCHEMA)
_ON_AN_INTERNAL_STAGE = ("READ", "WRITE")


class Need(NamedTuple):
    privileges: list[str]
    on: Use


class MissingPrivilege(NamedTuple):
    # The first is the one behind the error. The others would stop the next run.
    needs: list[Need]
    role: str
    # Rows of grants show that it is missing. Otherwise only the object's being there does.
    is_shown: bool


def missing_privilege(fault: Fault, inventory: Inventory) -> MissingPrivilege | None:
    """None unless the object in the error is known to be there."""
    role, tree = fault.acts_as, fault.facts.derived.role_tree
    if role is None:
        return None
    access = _Access(fault, role, inventory)
    for use in (each for each in fault.unreachable if len(each.name) == each.domain.name_length):
        known = inventory.find(use.domain, use.name)
        is_shown = not access.roles(use).isdisjoint(tree.grantees) or (
            use.domain not in _CONTAINERS and bool(tree.grants_on(use.domain, use.name))
        )
        # An object that was created since may well have been missing then.
        if not fault.is_refused and (known is None or (_is_newer(known, fault) and not is_shown)):
            continue
        if needs := [*access.lacking([use]), *access.lacking_around(use)]:
            inside = access.lacking(_inside(use, fault, inventory)) if not fault.is_refused else []
            return MissingPrivilege([*needs, *inside], role, is_shown)
    return None


def created_since(fault: Fault, inventory: Inventory) -> Known | None:
    """The object in the error, if it is newer than the last failure and the role can use it."""
    if not fault.unreachable or fault.acts_as is None or fault.is_refused:
        return None
    use = fault.unreachable[0]
    known = inventory.find(use.domain, use.name)
    is_new = known is not None and _is_newer(known, fault)
    return known if is_new and not _Access(fault, fault.acts_as, inventory).lacking(fault.unreachable) else None


def privileges_for(use: Use, fault: Fault) -> list[str]:
    """USAGE is no privilege of a task, a pipe or an internal stage."""
    if use.domain in (Domain.TASK, Domain.PIPE, Domain.ALERT):
        return ["OPERATE"]
    if use.domain is Domain.STAGE and _is_internal(use.name, fault):
        return ["READ", "WRITE"] if any(each.verb is Verb.UNLOAD for each in fault.statements) else ["READ"]
    return privileges_needed(use, fault.subject, fault.statements)


def _is_internal(stage: Name, fault: Fault) -> bool:
    evidence, grants = fault.facts.evidence, fault.facts.derived.role_tree.grants_on(Domain.STAGE, stage)
    if any(each.privilege == "USAGE" for each in grants):
        return False
    if stage in evidence.stage_urls or stage in evidence.activity.stage_integrations:
        return False
    is_listed = any(each.source == "stages" and each.change.name == stage for each in evidence.activity.events)
    return is_listed or any(each.privilege in _ON_AN_INTERNAL_STAGE for each in grants)


def _is_newer(known: Known, fault: Fault) -> bool:
    return bool(fault.runs and fault.runs[-1].when) and (known.created_on or 0.0) > fault.runs[-1].finished


def _inside(container: Use, fault: Fault, inventory: Inventory) -> list[Use]:
    """What it uses there. Snowflake stops at the schema, and says nothing yet about these."""
    depth = len(container.name)
    return [
        use
        for use in sorted(fault.known_uses, key=lambda use: len(use.name))
        if container.domain in _CONTAINERS
        and use.relation is not Relation.ITSELF
        and len(use.name) > depth
        and use.name[:depth] == container.name
        and use in fault.direct_uses
        and inventory.find(use.domain, use.name)
    ]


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
        return {each.privilege for each in grants if each.role in self.roles(use)}

    def lacking(self, uses: Iterable[Use]) -> list[Need]:
        needs = []
        for use in uses:
            known, held = self.inventory.find(use.domain, use.name), self._held(use)
            if "OWNERSHIP" in held or (known and known.owner in self.roles(use)):
                continue
            if privileges := [each for each in privileges_for(use, self.fault) if each not in held]:
                needs.append(Need(privileges, use._replace(domain=known.domain) if known else use))
        return needs

    def lacking_around(self, use: Use) -> list[Need]:
        """Rows that give the role no schema or database at all were more likely those of one object."""
        granted, roles = self.inventory.kinds_granted, self.roles(use) - {"PUBLIC"}
        shown = {domain for domain in _CONTAINERS for role in roles if (role, domain) in granted}
        if self.fault.is_refused or not shown:
            return []
        around = [Use(Relation.LIVES_IN, Domain.DATABASE, use.name[:1])] if use.domain is Domain.SCHEMA else []
        # Any privilege on a schema or a database lets a role reach what is in it.
        needs = self.lacking(each for each in (*around, *containers_of([use])) if each.name and not self._held(each))
        # Likewise for rows that give it no database, unless nothing else is lacking.
        if Domain.DATABASE not in shown and (len(needs) > 1 or self.lacking([use])):
            return [each for each in needs if each.on.domain is Domain.SCHEMA]
        return needs
