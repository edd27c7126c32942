"""Which roles an object acts with, and what they are granted."""

from collections import defaultdict
from collections.abc import Iterable

from pipeline_guardian.model.activity import Grant
from pipeline_guardian.model.changes import Domain
from pipeline_guardian.model.evidence import Evidence
from pipeline_guardian.model.names import Name, may_be_the_same


class RoleTree:
    def __init__(self, evidence: Evidence) -> None:
        self._inherits: dict[str, set[str]] = defaultdict(set)
        self._on: dict[tuple[Domain, Name], list[Grant]] = defaultdict(list)
        self._procedure_owners = {procedure.name: procedure.owner for procedure in evidence.procedures}
        self.grantees = {grant.role for grant in evidence.activity.grants}
        for grant in evidence.activity.grants:
            self._on[grant.domain.namespace, grant.name[-1:]].append(grant)
            if grant.domain is Domain.ROLE and grant.privilege == "USAGE":
                self._inherits[grant.role].add(grant.name[-1])

    def acting(self, owner: str | None, procedures: Iterable[Name] = ()) -> set[str]:
        """The owner, the owners of the procedures that it calls, and every role that is known to be granted to them."""
        roles = list(filter(None, dict.fromkeys([owner, *map(self._procedure_owners.get, procedures)])))
        seen = {*roles, "PUBLIC"}
        for role in roles:
            roles += self._inherits.get(role, set()) - seen
            seen.update(roles)
        return seen

    def grants_on(self, domain: Domain, name: Name) -> list[Grant]:
        return [grant for grant in self._on.get((domain.namespace, name[-1:]), ()) if may_be_the_same(grant.name, name)]
