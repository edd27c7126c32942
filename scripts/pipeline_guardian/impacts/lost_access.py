"""The loads whose integration is dropped, replaced or disabled, and the objects whose owner role is dropped."""

from pipeline_guardian.graph.uses import direct_uses
from pipeline_guardian.impacts.states import Contact, Forecast, Transition, breaks, forecast
from pipeline_guardian.model.changes import Action, Domain
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import SafeForm, Severity
from pipeline_guardian.model.objects import Pipe, Runner, Task
from pipeline_guardian.projects.catalog import Applied, key_of
from pipeline_guardian.sql.quoting import identifier


def integration_is_lost(contact: Contact, transition: Transition) -> Forecast | None:
    """A stage or a pipe is tied to the integration itself, and not to its name."""
    each, applied, catalog = contact.subject, contact.applied, transition.catalog
    change = applied.change
    if change.domain is not Domain.INTEGRATION:
        return None
    name = transition.after.mention(change.name)
    is_disabled = change.action is Action.SET_ACCESS
    if is_disabled and not _stays_disabled(applied, transition):
        return None
    does = f"disables the integration {name}" if is_disabled else transition.does(applied)
    form = SafeForm(f"Keep {name} as it is for {each.id}, and change its settings with ALTER.")
    stages = [
        use.name
        for use in direct_uses(each, transition.after.pipeline, with_functions=False)
        if use.domain is Domain.STAGE and catalog.stage_integrations.get(use.name) == change.name[-1]
    ]
    if not stages:
        if not is_disabled and applied.number < transition.made_at(key_of(each)) and applied.key not in catalog.gone:
            return None
        said = f"{does}, which tells {each.id} of new files. {transition.what_follows(each)}"
        return breaks(applied, Cause.NOT_RECEIVED, said, form)
    for stage in stages:
        later = (one for one in transition.changes_to(Domain.STAGE, stage) if one.number > applied.number)
        is_tied_again = any(one.statement.command.option("STORAGE_INTEGRATION") for one in later)
        if is_disabled or applied.key in catalog.gone or not is_tied_again:
            shown = transition.after.mention(stage)
            if not is_disabled and applied.key not in catalog.gone:
                form = SafeForm(
                    f"Change {name} with ALTER. If it must be replaced, set it on {shown} again for {each.id},"
                    " and check that the bucket trusts the new one.",
                    (f"ALTER STAGE {identifier(stage)} SET STORAGE_INTEGRATION = {identifier(change.name)}",),
                )
            said = f"{does}, which the stage {shown} is tied to. {each.id} loads from that stage."
            return breaks(applied, Cause.STAGE_ACCESS, f"{said} {transition.what_follows(each)}", form)
    return None


def _stays_disabled(applied: Applied, transition: Transition) -> bool:
    switches = [one for one in transition.changes_to(*applied.key) if one.statement.command.option("ENABLED")]
    return switches[-1:] == [applied] and not applied.statement.command.is_on("ENABLED")


def owner_is_dropped(contact: Contact, transition: Transition) -> Forecast | None:
    """A task is suspended instead."""
    each, applied = contact.subject, contact.applied
    transfers = [one for one in transition.changes_to(*applied.key) if one.change.action is Action.TRANSFER_OWNERSHIP]
    if isinstance(each, Task) or not isinstance(each, Runner | Pipe) or transfers[-1:] != [applied]:
        return None
    if not transition.role_dropped_by(applied) or applied.number < transition.made_at(key_of(each)):
        return None
    said = (
        f"{transition.does(applied)}. It passes to the role that runs this statement, and then runs with that role's"
        f" privileges. {transition.what_follows(each, is_certain=False)}"
    )
    form = f"First give {each.id} to a role that has the privileges it needs, with COPY CURRENT GRANTS."
    return forecast(Code.CHANGE_DROPS_GRANTS, Severity.MEDIUM, Cause.PRIVILEGE, applied, said, form)
