"""The materialized views that Snowflake suspends, because of a change to their table."""

from pipeline_guardian.impacts.states import Contact, Forecast, Transition, breaks
from pipeline_guardian.model.changes import Action
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.objects import Object, View
from pipeline_guardian.projects.catalog import Applied, key_of
from pipeline_guardian.sql.ddl import read_command


def is_materialized(each: Object) -> bool:
    definition = each.definition or "" if isinstance(each, View) else ""
    command = read_command(definition, ()) if "MATERIALIZED" in definition.upper() else None
    return command is not None and command.says("MATERIALIZED")


def view_is_suspended(contact: Contact, transition: Transition) -> Forecast | None:
    view, applied = contact.subject, contact.applied
    if not is_materialized(view) or applied.number < transition.made_at(key_of(view)):
        return None
    without = ""
    if applied.change.action is Action.REDEFINE:
        if (column := _left_out(applied, transition)) is None:
            return None
        without = f" without the column {transition.after.mention(column)}"
    said = (
        f"{transition.does(applied)}{without}. Snowflake then suspends the materialized view {view.id},"
        f" whichever columns it reads. {transition.what_follows(view)}"
    )
    form = f"Recreate {view.id} afterwards in the same deployment, with COPY GRANTS."
    return breaks(
        applied, Cause.SCHEMA_CHANGE if applied.change.column or without else Cause.SOURCE_REPLACED, said, form
    )


def _left_out(redefinition: Applied, transition: Transition) -> str | None:
    had = transition.before.evidence.activity.columns.get(redefinition.change.name, frozenset())
    return min(had.difference(redefinition.statement.command.column_names or had), default=None)
