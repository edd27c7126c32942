"""What the evidence shows to exist now, of any kind. What it does not show may only be hidden from the collector."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from pipeline_guardian.changes.rebuilds import TAKES_THE_NAME, creates
from pipeline_guardian.graph.change_log import ChangeLog
from pipeline_guardian.graph.uses import domain_of
from pipeline_guardian.model.changes import Action, Domain
from pipeline_guardian.model.names import Name, may_be_the_same
from pipeline_guardian.model.objects import Object
from pipeline_guardian.model.times import Instant
from pipeline_guardian.rules.engine.facts import Facts

CONTAINERS = (Domain.DATABASE, Domain.SCHEMA)
_Key = tuple[Domain, Name]


class InventoryEntry(NamedTuple):
    domain: Domain
    name: Name
    owner: str | None = None
    created_on: Instant | None = None

    @property
    def key(self) -> _Key:
        return self.domain.namespace, self.name


class Inventory:
    def __init__(self, facts: Facts, log: ChangeLog) -> None:
        self._known: dict[_Key, InventoryEntry] = {}
        self._gone: dict[_Key, Instant] = {}
        self._replay(log)
        # The kinds of thing on which the rows give each role anything.
        self.kinds_granted = {(grant.role, grant.domain) for grant in facts.evidence.activity.grants}
        for entry in _referred_to(facts):
            if entry.key not in self._gone:
                earlier = self._known.get(entry.key, entry)
                self._known[entry.key] = earlier._replace(owner=entry.owner or earlier.owner)
        # Views lag and files go stale, so only a listing outranks a DROP.
        self._known = {key: entry for key, entry in self._known.items() if not self._went_with_its_container(entry)}
        self._known |= {entry.key: entry for entry in _listed(facts)}
        for entry in list(self._known.values()):
            for key in _containers(entry):
                self._known.setdefault(key, InventoryEntry(*key))
        self._by_word: dict[tuple[Domain, str], list[InventoryEntry]] = defaultdict(list)
        for entry in sorted(self._known.values(), key=lambda entry: entry.name):
            self._by_word[entry.domain.namespace, entry.name[-1].upper()].append(entry)

    def _replay(self, log: ChangeLog) -> None:
        for event in log.events():
            change = event.change
            key = change.domain.namespace, change.name
            if change.action in TAKES_THE_NAME:
                self._known.pop(key, None)
                self._gone[key] = event.at
            elif change.action in (Action.UNDROP, Action.SWAP):
                self._known[key] = InventoryEntry(change.domain, change.name)
                self._gone.pop(key, None)
            elif change.action is Action.TRANSFER_OWNERSHIP and key in self._known and not change.on_all:
                self._known[key] = self._known[key]._replace(owner=change.grantee)
            elif change.action in (Action.CREATE, Action.REPLACE):
                owner = None if change.other else event.role
                self._known[key] = InventoryEntry(change.domain, change.name, owner, event.at)
            elif creates(event):  # it may have been there already
                self._known.setdefault(key, InventoryEntry(change.domain, change.name))

    def _went_with_its_container(self, entry: InventoryEntry) -> bool:
        return any(self._gone.get(key, 0.0) > (entry.created_on or 0.0) for key in _containers(entry))

    def find(self, domain: Domain, name: Name) -> InventoryEntry | None:
        return next((entry for entry in self.namesakes(domain, name) if may_be_the_same(entry.name, name)), None)

    def namesakes(self, domain: Domain, name: Name) -> list[InventoryEntry]:
        """Whatever has this last name, in any letter case and any schema."""
        return self._by_word.get((domain.namespace, name[-1].upper()), []) if name else []


def _containers(entry: InventoryEntry) -> list[_Key]:
    is_full = len(entry.name) == entry.domain.name_length
    return [(domain, entry.name[: domain.name_length]) for domain in CONTAINERS[: len(entry.name) - 1] if is_full]


def _listed(facts: Facts) -> Iterator[InventoryEntry]:
    for obj in facts.pipeline.all(Object):
        if obj.listed and obj.deployed:
            yield InventoryEntry(domain_of(obj.kind), obj.name, obj.owner, obj.created_on)
    yield from (InventoryEntry(Domain.WAREHOUSE, (name,)) for name in facts.evidence.activity.warehouses)


def _referred_to(facts: Facts) -> Iterator[InventoryEntry]:
    evidence, activity = facts.evidence, facts.evidence.activity
    yield from (InventoryEntry(Domain.PROCEDURE, procedure.name, procedure.owner) for procedure in evidence.procedures)
    yield from (InventoryEntry(Domain.STAGE, name) for name in (*evidence.stage_urls, *activity.stage_integrations))
    for grant in activity.grants:
        if grant.name:
            yield InventoryEntry(grant.domain, grant.name, grant.role if grant.privilege == "OWNERSHIP" else None)
    yield from (InventoryEntry(Domain.TABLE, name) for name in activity.columns)
