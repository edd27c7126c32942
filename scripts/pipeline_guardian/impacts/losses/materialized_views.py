"""The materialized views that Snowflake suspends, because of a change to their table."""

from pipeline_guardian.impacts.transition import AffectedUse, Forecast, Transition, breaks
from pipeline_guardian.model.changes import Action
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.objects import Object, View
from pipeline_guardian.projects.deployment.catalog import AppliedChange
from pipeline_guardian.sql.ddl.scripts import read_command


def is_materialized(subject: Object) -> bool:
    definition = subject.definition or "" if isinstance(subject, View) else ""
    command = read_command(definition, ()) if "MATERIALIZED" in definition.upper() else None
    return command is not None and command.says("MATERIALIZED")


def view_is_suspended(affected: AffectedUse, transition: Transition) -> Forecast | None:
    view, applied = affected.subject, affected.applied
    if not is_materialized(view) or transition.is_made_after(view, applied):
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
    cause = Cause.SCHEMA_CHANGE if applied.change.column or without else Cause.SOURCE_REPLACED
    return breaks(applied, cause, said, form)


def _left_out(redefinition: AppliedChange, transition: Transition) -> str | None:
    had = transition.before.evidence.activity.columns.get(redefinition.change.name, frozenset())
    return min(had.difference(redefinition.statement.command.column_names or had), default=None)
