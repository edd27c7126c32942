"""The incremental dynamic tables that a change makes start again, or leaves with no change history to read."""

from pipeline_guardian.impacts.states import Contact, Forecast, Transition, breaks, forecast
from pipeline_guardian.model.changes import Action, Domain
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Severity
from pipeline_guardian.model.objects import DynamicTable, Object, View
from pipeline_guardian.model.uses import Relation
from pipeline_guardian.projects.catalog import Applied, key_of
from pipeline_guardian.sql.ddl import query_in
from pipeline_guardian.sql.tokens import Type, tokenize

_REBUILD = "It will be rebuilt in full, which takes longer and costs more than its usual refresh."


def history_is_lost(contact: Contact, transition: Transition) -> Forecast | None:
    table, applied, catalog = contact.subject, contact.applied, transition.catalog
    deployed = transition.deployed_under(key_of(table))
    if not isinstance(table, DynamicTable) or not isinstance(deployed, DynamicTable) or _is_full(table, deployed):
        return None
    action, does = applied.change.action, transition.does(applied)
    if contact.function:
        return None
    if contact.use.relation is Relation.ITSELF:
        if action is Action.REDEFINE and _has_the_same_query(table, deployed, transition):
            return None
        form = (
            f"Set a new lag or warehouse on {table.id} with ALTER."
            " For a new query, CREATE OR ALTER spares the dynamic tables below it."
        )
        return rebuild(
            applied,
            f"{does}.",
            form if action is not Action.REDEFINE else f"Allow time for a full refresh of {table.id}.",
        )
    if applied.number < transition.made_at(key_of(table)) or applied.key in catalog.gone:
        return None
    source = transition.name(applied.change.domain, applied.change.name)
    if action is Action.STOP_CHANGE_TRACKING:
        said = f"{does}, which the incremental {table.id} reads. {transition.what_follows(table)}"
        return breaks(applied, Cause.CHANGE_TRACKING, said, f"Keep CHANGE_TRACKING = TRUE on {source}.")
    if action is Action.SET_POLICY:
        return rebuild(applied, f"{does}, which {table.id} reads.", f"Allow time for a full refresh of {table.id}.")
    if not (
        action is Action.SWAP
        or catalog.made.get(applied.key) is applied
        or _is_a_new_view(applied, transition)
        or (applied.change.other and action is Action.CREATE)
    ):
        return None
    form = (
        f"Change {source} in place, with ALTER or INSERT OVERWRITE."
        " If it must be replaced, keep CHANGE_TRACKING = TRUE on it."
    )
    form = (
        form
        if applied.change.domain is Domain.TABLE
        else f"Replace {source} only when its definition changes, and allow time for a full refresh of {table.id}."
    )
    return rebuild(
        applied, f"{does}, which {table.id} {'calls' if contact.use.relation is Relation.CALLS else 'reads'}.", form
    )


def rebuild(applied: Applied, said: str, safe_form: str) -> Forecast:
    return forecast(
        Code.CHANGE_FORCES_REBUILD, Severity.MEDIUM, Cause.SOURCE_REPLACED, applied, f"{said} {_REBUILD}", safe_form
    )


def gives_a_default(added: Applied) -> bool:
    return added.statement.command.rest.find(0, "DEFAULT", "AUTOINCREMENT", "IDENTITY") is not None


def is_incremental(table: Object) -> bool:
    return isinstance(table, DynamicTable) and "FULL" not in (table.refresh_mode, table.configured_mode)


def _is_full(table: DynamicTable, deployed: DynamicTable) -> bool:
    return table.configured_mode == "FULL" or not is_incremental(deployed)


def _is_a_new_view(applied: Applied, transition: Transition) -> bool:
    view, deployed = transition.catalog.objects.get(applied.key), transition.deployed_under(applied.key)
    is_redefined = applied.change.action is Action.REDEFINE
    return (
        is_redefined
        and isinstance(view, View)
        and isinstance(deployed, View)
        and not _has_the_same_query(view, deployed, transition)
    )


def _has_the_same_query(new: View | DynamicTable, old: View | DynamicTable, transition: Transition) -> bool:
    """A receipt has lost its literals, so there only the rest is compared."""

    def words(each: View | DynamicTable) -> list[object]:
        tokens = tokenize(query_in(each.definition or "")[0])
        is_masked = transition.before.evidence.is_masked
        return [
            one.parts or ("" if is_masked and (one.type is Type.STRING or one.text[:1].isdigit()) else one.text)
            for one in tokens
            if one.word != ";"
        ]

    return words(new) == words(old)
