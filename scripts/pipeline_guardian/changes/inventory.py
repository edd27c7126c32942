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

_CONTAINERS = (Domain.DATABASE, Domain.SCHEMA)
_Key = tuple[Domain, Name]


class Known(NamedTuple):
    domain: Domain
    name: Name
    owner: str | None = None
    created_on: Instant | None = None

    @property
    def key(self) -> _Key:
        return self.domain.namespace, self.name


class Inventory:
    def __init__(self, facts: Facts, log: ChangeLog) -> None:
        self._known: dict[_Key, Known] = {}
        self._gone: dict[_Key, Instant] = {}
        self._replay(log)
        # The kinds of thing on which the rows give each role anything.
        self.kinds_granted = {(each.role, each.domain) for each in facts.evidence.activity.grants}
        for each in _referred_to(facts):
            if each.key not in self._gone:
                earlier = self._known.get(each.key, each)
                self._known[each.key] = earlier._replace(owner=each.owner or earlier.owner)
        # Views lag and files go stale, so only a listing outranks a DROP.
        self._known = {key: each for key, each in self._known.items() if not self._went_with_its_container(each)}
        self._known |= {each.key: each for each in _listed(facts)}
        for each in list(self._known.values()):
            for key in _containers(each):
                self._known.setdefault(key, Known(*key))
        self._by_word: dict[tuple[Domain, str], list[Known]] = defaultdict(list)
        for each in sorted(self._known.values(), key=lambda each: each.name):
            self._by_word[each.domain.namespace, each.name[-1].upper()].append(each)

    def _replay(self, log: ChangeLog) -> None:
        for event in log.events():
            change = event.change
            key = change.domain.namespace, change.name
            if change.action in TAKES_THE_NAME:
                self._known.pop(key, None)
                self._gone[key] = event.at
            elif change.action in (Action.UNDROP, Action.SWAP):
                self._known[key] = Known(change.domain, change.name)
                self._gone.pop(key, None)
            elif change.action is Action.TRANSFER_OWNERSHIP and key in self._known and not change.on_all:
                self._known[key] = self._known[key]._replace(owner=change.grantee)
            elif change.action in (Action.CREATE, Action.REPLACE):
                self._known[key] = Known(change.domain, change.name, None if change.other else event.role, event.at)
            elif creates(event):  # it may have been there already
                self._known.setdefault(key, Known(change.domain, change.name))

    def _went_with_its_container(self, each: Known) -> bool:
        return any(self._gone.get(key, 0.0) > (each.created_on or 0.0) for key in _containers(each))

    def find(self, domain: Domain, name: Name) -> Known | None:
        return next((each for each in self.namesakes(domain, name) if may_be_the_same(each.name, name)), None)

    def namesakes(self, domain: Domain, name: Name) -> list[Known]:
        """Whatever has this last name, in any letter case and any schema."""
        return self._by_word.get((domain.namespace, name[-1].upper()), []) if name else []


def _containers(each: Known) -> list[_Key]:
    is_full = len(each.name) == each.domain.name_length
    return [(domain, each.name[: domain.name_length]) for domain in _CONTAINERS[: len(each.name) - 1] if is_full]


def _listed(facts: Facts) -> Iterator[Known]:
    for each in facts.pipeline.all(Object):
        if each.listed and each.deployed:
            yield Known(domain_of(each.kind), each.name, each.owner, each.created_on)
    yield from (Known(Domain.WAREHOUSE, (name,)) for name in facts.evidence.activity.warehouses)


def _referred_to(facts: Facts) -> Iterator[Known]:
    evidence, activity = facts.evidence, facts.evidence.activity
    yield from (Known(Domain.PROCEDURE, each.name, each.owner) for each in evidence.procedures)
    yield from (Known(Domain.STAGE, name) for name in (*evidence.stage_urls, *activity.stage_integrations))
    for grant in (each for each in activity.grants if each.name):
        yield Known(grant.domain, grant.name, grant.role if grant.privilege == "OWNERSHIP" else None)
    yield from (Known(Domain.TABLE, name) for name in activity.columns)
