"""Every change that the evidence shows, by the object that it touched."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property

from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.graph.uses import domain_of
from pipeline_guardian.model.activity import Activity, Query, SizeSeen
from pipeline_guardian.model.changes import Action, Change, Domain, Event
from pipeline_guardian.model.names import Name, may_be_the_same
from pipeline_guardian.model.objects import Object
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.times import MINUTE, Instant
from pipeline_guardian.sql.changes import opening_of_a_change, read_changes
from pipeline_guardian.sql.dbt_comment import dbt_model_in
from pipeline_guardian.sql.display import displayed

# A word that no dot follows, so that a statement is not parsed for its database's name alone.
_LAST_PART = regex(r'[\w$]++(?!"?\s*\.)')
# A listing dates a change within this much of its statement's start and end.
_SAME_MOMENT = MINUTE
# The row with a warehouse's new size may be logged with its event, or just before it.
_LOGGED_TOGETHER = 1.0


def word_of(name: Name) -> str:
    """A word that any statement about this object holds."""
    return (_LAST_PART.findall(name[-1].upper()) or [""])[-1] if name else "ACCOUNT"


def _key(domain: Domain, name: Name) -> tuple[Domain, Name]:
    return domain.namespace, name[-1:]


def touched_by(change: Change) -> Name:
    """Granting or revoking a role changes what its grantee can do."""
    return (change.grantee,) if change.domain is Domain.ROLE and change.grantee else change.name


class ChangeLog:
    """Only statements that hold one of `words` are parsed."""

    def __init__(self, activity: Activity, pipeline: Pipeline, words: Collection[str]) -> None:
        self._activity = activity
        self._events: dict[tuple[Domain, Name], list[Event]] = defaultdict(list)
        # When each statement ended, for telling which listed dates are its doing.
        self._ends: dict[Event, Instant] = {}
        self._read, self._displayed = cache(read_changes), cache(displayed)
        for event in dict.fromkeys(self._statements(activity.queries, frozenset(words))):
            self._events[_key(event.change.domain, touched_by(event.change))].append(event)
        stated = {key: list(events) for key, events in self._events.items()}
        for event in self._listed(pipeline):
            key = _key(event.change.domain, touched_by(event.change))
            if not any(self._is_the_doing_of(event, statement) for statement in stated.get(key, ())):
                self._events[key].append(event)
        for events in self._events.values():
            events.sort(key=lambda event: (event.at, event.query_id or "", repr(event.change)))

    def __bool__(self) -> bool:
        return bool(self._events)

    def ended(self, event: Event) -> Instant:
        """A statement takes effect when it ends."""
        return self._ends.get(event, event.at)

    def events(self) -> Iterator[Event]:
        """Those of each object come oldest first."""
        return (each for listed in self._events.values() for each in listed)

    def in_schema(self, domain: Domain, schema: Name) -> list[Event]:
        events = (each for (kind, _), listed in self._events.items() if kind is domain for each in listed)
        return [each for each in events if each.change.name[:-1] == schema]

    def on(self, domain: Domain, name: Name) -> list[Event]:
        """Oldest first."""
        return [
            each for each in self._events.get(_key(domain, name), ()) if may_be_the_same(touched_by(each.change), name)
        ]

    def _statements(self, queries: Iterable[Query], words: frozenset[str]) -> Iterator[Event]:
        for query in queries:
            context, text = query.context, query.source
            if not (text and query.started and (opening := opening_of_a_change(text))) or context.succeeded is False:
                continue
            if words.isdisjoint(_LAST_PART.findall(opening.upper())):
                continue
            for change in self._read(text, context.scope):
                shown = self._displayed(text)
                event = Event(
                    change,
                    query.started,
                    "query_history",
                    context.user,
                    context.role,
                    query.id,
                    query.session,
                    shown,
                    dbt_model_in(text),
                )
                self._ends[event] = query.ended or query.started
                yield event

    def _listed(self, pipeline: Pipeline) -> Iterator[Event]:
        """Two listings of one table give its creation once, with the user if either has one."""
        created = (
            Event(Change(Action.CREATE, domain_of(each.kind), each.name), each.created_on, f"{each.kind.lower()}s")
            for each in pipeline.all(Object)
            if each.created_on
        )
        distinct: dict[object, Event] = {}
        for event in sorted([*self._activity.events, *created], key=lambda each: (each.by is None, each.source)):
            change = event.change
            distinct.setdefault((change._replace(domain=change.domain.namespace), round(event.at)), event)
        return iter(distinct.values())

    def _is_the_doing_of(self, listed: Event, statement: Event) -> bool:
        during = statement.at - _SAME_MOMENT <= listed.at <= self._ends[statement] + _SAME_MOMENT
        mine, theirs = listed.change, statement.change
        if mine.action in (Action.GRANT, Action.REVOKE):
            is_alike = (mine.action, mine.grantee) == (theirs.action, theirs.grantee)
        else:
            is_alike = mine.action is Action.UNSEEN_DDL or theirs.action not in (Action.HARMLESS, Action.GRANT)
        return during and is_alike and may_be_the_same(mine.name, theirs.name)

    @cached_property
    def _sizes(self) -> dict[str, list[SizeSeen]]:
        sizes: dict[str, set[SizeSeen]] = defaultdict(
            set, {name: set(seen) for name, seen in self._activity.sizes.items()}
        )
        for query in self._activity.queries:
            context = query.context
            if context.size and context.warehouse and query.started:
                sizes[context.warehouse].add(SizeSeen(query.started, context.size))
        return {name: sorted(seen) for name, seen in sizes.items()}

    def resized(self, event: Event) -> tuple[str | None, str | None]:
        """A warehouse's size before this change, and after it."""
        name = event.change.name
        seen = self._sizes.get(name[-1], []) + [
            SizeSeen(each.at, each.change.value)
            for each in self.on(Domain.WAREHOUSE, name)
            if each.change.action is Action.RESIZE and each.change.value and each != event
        ]
        before = max((each for each in seen if each.at < event.at - _LOGGED_TOGETHER), default=None)
        later = (
            each
            for each in seen
            if each.at >= event.at - _LOGGED_TOGETHER and (each.at > event.at or not before or each.size != before.size)
        )
        after, now = min(later, default=None), self._activity.warehouses.get(name[-1])
        return before and before.size, event.change.value or (after.size if after else now.size if now else None)
