"""Finds, for each object, the changes to what it uses, and asks the table of changes what each could do."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING

from pipeline_guardian.changes.mechanisms import MECHANISMS, Effect
from pipeline_guardian.impacts.changes_clause import changes_are_not_tracked
from pipeline_guardian.impacts.lost_access import integration_is_lost, owner_is_dropped
from pipeline_guardian.impacts.lost_containers import lost_with_their_container
from pipeline_guardian.impacts.lost_grants import grants_are_lost, privilege_is_revoked
from pipeline_guardian.impacts.lost_objects import (
    name_is_gone,
    pipe_loses_its_stage,
    stream_loses_its_source,
    target_is_read_only,
)
from pipeline_guardian.impacts.lost_places import consumed_by_the_change, place_is_lost
from pipeline_guardian.impacts.materialized_views import view_is_suspended
from pipeline_guardian.impacts.object_sql import ObjectSql
from pipeline_guardian.impacts.reach import Uses, Way
from pipeline_guardian.impacts.rebuilds import gives_a_default, history_is_lost, is_incremental, rebuild
from pipeline_guardian.impacts.states import Contact, Forecast, Transition
from pipeline_guardian.impacts.suspensions import left_suspended
from pipeline_guardian.model.changes import Action, Domain
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.findings import Finding, Severity, Trait
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import DynamicTable, Object, Stream
from pipeline_guardian.model.uses import Relation, Use
from pipeline_guardian.projects.catalog import Applied, key_of
from pipeline_guardian.rules.deployments.change_will_be_refused import refused

if TYPE_CHECKING:
    from pipeline_guardian.impacts.column_uses import ColumnUses

_BY_ACTION = {action: [each for each in MECHANISMS if each.effect and action in each.actions] for action in Action}
_OWN_STATE = (Effect.LEFT_SUSPENDED, Effect.PLACE_IS_LOST)


def findings_of(transition: Transition) -> list[Finding]:
    """One of each code on an object: the surest, and of those the earliest."""
    best: dict[tuple[Code, str], Finding] = {}
    for each, (code, signal) in _Forecaster(transition).all():
        earlier = best.get((code, each.id))
        if earlier is None or signal.severity > earlier.signal.severity:
            best[code, each.id] = Finding(code, each, signal, Trait.NONE, str(signal.place))
    # A table that cannot refresh is not rebuilt either.
    return [
        each
        for (code, node), each in best.items()
        if code is not Code.CHANGE_FORCES_REBUILD or not _is_broken(best.get((Code.CHANGE_BREAKS_READER, node)))
    ]


def _is_broken(finding: Finding | None) -> bool:
    return finding is not None and finding.signal.severity is Severity.HIGH


class _Forecaster:
    def __init__(self, transition: Transition) -> None:
        self._transition, self._pipeline = transition, transition.after.pipeline
        self._sql = ObjectSql(transition)
        changes = [each.change for each in transition.catalog.log if _BY_ACTION[each.change.action]]
        self._uses = Uses(transition, changes, self._sql)
        # The tables whose columns change, though no statement of the change names them.
        self._reshaped: set[Name] = set()
        # The dynamic tables whose SELECT * passes a change of columns on.
        self._passed_on: dict[Name, list[Applied]] = {}
        self._wide_revokes = [
            each
            for each in transition.catalog.log
            if each.change.action is Action.REVOKE and (each.change.on_all or each.change.domain is Domain.ROLE)
        ]

    @cached_property
    def _columns(self) -> "ColumnUses":
        """sqlglot takes a while to import, and many changes touch no column."""
        from pipeline_guardian.impacts.column_uses import ColumnUses

        return ColumnUses(self._transition, self._sql)

    def all(self) -> Iterator[tuple[Object, Forecast]]:
        for node in self._transition.after.derived.refusals:
            if signal := refused(self._pipeline[node], self._transition.after):
                yield self._pipeline[node], Forecast(Code.CHANGE_WILL_BE_REFUSED, signal)
        yield from consumed_by_the_change(self._transition)
        yield from lost_with_their_container(self._transition)
        for each in self._uses.within_reach():
            yield from ((each, one) for one in self._on(each))

    def _on(self, each: Object) -> Iterator[Forecast]:
        uses = self._uses.of(each)
        contacts = sorted(self._contacts(each, uses), key=lambda contact: contact.applied.number)
        will_run, of_columns = self._transition.will_run(each), list[Contact]()
        for contact in contacts:
            fitting = _BY_ACTION[contact.applied.change.action]
            for effect in dict.fromkeys(one.effect for one in fitting if one.relations & contact.use.relation):
                if effect is Effect.COLUMNS_DO_NOT_FIT:
                    of_columns.append(contact)
                elif (
                    effect
                    and (will_run or effect in _OWN_STATE)
                    and (found := self._checks[effect](contact, self._transition))
                ):
                    yield found
        if will_run and not isinstance(each, Stream) and (of_columns or self._has_other_sql_or_sources(uses)):
            yield from self._of_columns(each, of_columns)

    def _has_other_sql_or_sources(self, uses: Collection[Use]) -> bool:
        code = (use for use in uses if use.relation in Relation.ITSELF | Relation.CALLS)
        is_edited = any(self._transition.last_edit(use.domain, use.name) for use in code)
        return is_edited or any(use.name in self._reshaped for use in uses)

    def _contacts(self, each: Object, uses: Mapping[Use, Way]) -> Iterator[Contact]:
        for use, way in uses.items():
            for applied in (
                *self._transition.changes_to(use.domain, use.name),
                *self._wide_revokes,
                *self._passed_on.get(use.name, ()),
            ):
                yield Contact(each, use, applied, way.is_direct, way.function)

    @cached_property
    def _checks(self) -> dict[Effect, Callable[[Contact, Transition], Forecast | None]]:
        return {
            Effect.LEFT_SUSPENDED: left_suspended,
            Effect.NAME_IS_GONE: partial(name_is_gone, sql=self._sql),
            Effect.STREAM_LOSES_ITS_SOURCE: stream_loses_its_source,
            Effect.PIPE_LOSES_ITS_STAGE: pipe_loses_its_stage,
            Effect.VALUE_IS_REQUIRED: lambda contact, _: self._columns.value_is_required(contact),
            Effect.HISTORY_IS_LOST: history_is_lost,
            Effect.PLACE_IS_LOST: place_is_lost,
            Effect.PRIVILEGE_IS_REVOKED: privilege_is_revoked,
            Effect.GRANTS_ARE_LOST: grants_are_lost,
            Effect.OWNER_IS_DROPPED: owner_is_dropped,
            Effect.INTEGRATION_IS_LOST: integration_is_lost,
            Effect.TARGET_IS_READ_ONLY: partial(target_is_read_only, sql=self._sql),
            Effect.VIEW_IS_SUSPENDED: view_is_suspended,
            Effect.CHANGES_ARE_NOT_TRACKED: partial(changes_are_not_tracked, sql=self._sql),
        }

    def _of_columns(self, each: Object, contacts: list[Contact]) -> Iterator[Forecast]:
        relations = self._columns.relations
        if found := self._columns.do_not_fit(each):
            yield found
        self._reshaped.update(self._columns.reshaped_by(each))
        if not isinstance(each, DynamicTable):
            return
        if relations.before(each.name) != relations.after(each.name):
            self._reshaped.add(each.name)
            self._passed_on[each.name] = [
                one.applied
                for one in contacts
                if one.applied.change.column or one.applied.change.action is Action.REDEFINE
            ]
        dropped: set[tuple[Name, str | None]] = set()
        for applied in (
            one.applied for one in contacts if is_incremental(each) and not self._transition.made_at(key_of(each))
        ):
            change = applied.change
            dropped |= {(change.name, change.column)} if change.action is Action.DROP_COLUMN else set()
            fills_old_rows = (change.name, change.column) in dropped or gives_a_default(applied)
            if (
                change.action is Action.ADD_COLUMN
                and fills_old_rows
                and self._columns.reads_the_column(each, change.name, change.column or "")
            ):
                how = "again" if (change.name, change.column) in dropped else "with a DEFAULT"
                said = f"{self._transition.does(applied)} {how}, and {each.id} reads it."
                yield rebuild(applied, said, f"Allow time for a full refresh of {each.id}.")
