"""The incremental dynamic tables that a change makes start again, or leaves with no change history to read."""

from pipeline_guardian.impacts.transition import AffectedUse, Forecast, Transition, breaks, forecast
from pipeline_guardian.model.changes import Action, Domain
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Severity
from pipeline_guardian.model.objects import DynamicTable, View
from pipeline_guardian.model.uses import Relation
from pipeline_guardian.projects.deployment.catalog import AppliedChange
from pipeline_guardian.sql.ddl.scripts import query_in
from pipeline_guardian.sql.tokens import Type, tokenize


def history_is_lost(affected: AffectedUse, transition: Transition) -> Forecast | None:
    table, applied, catalog = affected.subject, affected.applied, transition.catalog
    deployed = transition.as_deployed(table)
    if not (isinstance(table, DynamicTable) and isinstance(deployed, DynamicTable)):
        return None
    if table.configured_mode == "FULL" or not is_incremental(deployed):
        return None
    action, does = applied.change.action, transition.does(applied)
    if affected.function:
        return None
    if affected.use.relation is Relation.ITSELF:
        if action is Action.REDEFINE and _has_the_same_query(table, deployed, transition):
            return None
        form = (
            f"Set a new lag or warehouse on {table.id} with ALTER."
            " For a new query, CREATE OR ALTER spares the dynamic tables below it."
        )
        return rebuild(table, applied, f"{does}.", None if action is Action.REDEFINE else form)
    if transition.is_made_after(table, applied) or applied.key in catalog.gone:
        return None
    source = transition.name(applied.change.domain, applied.change.name)
    if action is Action.STOP_CHANGE_TRACKING:
        said = f"{does}, which the incremental {table.id} reads. {transition.what_follows(table)}"
        return breaks(applied, Cause.CHANGE_TRACKING, said, f"Keep CHANGE_TRACKING = TRUE on {source}.")
    if action is Action.SET_POLICY:
        return rebuild(table, applied, f"{does}, which {table.id} reads.")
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
        if applied.change.domain is Domain.TABLE
        else f"Replace {source} only when its definition changes, and allow time for a full refresh of {table.id}."
    )
    verb = "calls" if affected.use.relation is Relation.CALLS else "reads"
    return rebuild(table, applied, f"{does}, which {table.id} {verb}.", form)


def rebuild(table: DynamicTable, applied: AppliedChange, said: str, safe_form: str | None = None) -> Forecast:
    said += " It will be rebuilt in full, which takes longer and costs more than its usual refresh."
    form = safe_form or f"Allow time for a full refresh of {table.id}."
    return forecast(Code.CHANGE_FORCES_REBUILD, Severity.MEDIUM, Cause.SOURCE_REPLACED, applied, said, form)


def gives_a_default(added: AppliedChange) -> bool:
    return added.statement.command.rest.find(0, "DEFAULT", "AUTOINCREMENT", "IDENTITY") is not None


def is_incremental(table: DynamicTable) -> bool:
    return "FULL" not in (table.refresh_mode, table.configured_mode)


def _is_a_new_view(applied: AppliedChange, transition: Transition) -> bool:
    view, deployed = transition.catalog.objects.get(applied.key), transition.deployed_under(applied.key)
    if applied.change.action is not Action.REDEFINE or not (isinstance(view, View) and isinstance(deployed, View)):
        return False
    return not _has_the_same_query(view, deployed, transition)


def _has_the_same_query(new: View | DynamicTable, old: View | DynamicTable, transition: Transition) -> bool:
    """A receipt has lost its literals, so there only the rest is compared."""

    def words(version: View | DynamicTable) -> list[object]:
        tokens = tokenize(query_in(version.definition or "")[0])
        is_masked = transition.before.evidence.is_masked
        return [
            token.parts or ("" if is_masked and (token.type is Type.STRING or token.text[:1].isdigit()) else token.text)
            for token in tokens
            if token.word != ";"
        ]

    return words(new) == words(old)
