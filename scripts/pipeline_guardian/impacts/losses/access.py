"""The loads whose integration is dropped, replaced or disabled, and the objects whose owner role is dropped."""

from pipeline_guardian.graph.uses import direct_uses
from pipeline_guardian.impacts.transition import AffectedUse, Forecast, Transition, breaks, forecast
from pipeline_guardian.model.changes import Action, Domain
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import SafeForm, Severity
from pipeline_guardian.model.objects import Pipe, Runner, Task
from pipeline_guardian.projects.deployment.catalog import AppliedChange
from pipeline_guardian.sql.quoting import identifier


def integration_is_lost(affected: AffectedUse, transition: Transition) -> Forecast | None:
    """A stage or a pipe is tied to the integration itself, and not to its name."""
    subject, applied, catalog = affected.subject, affected.applied, transition.catalog
    change = applied.change
    if change.domain is not Domain.INTEGRATION:
        return None
    name = transition.after.mention(change.name)
    is_disabled = change.action is Action.SET_ACCESS
    if is_disabled and not _stays_disabled(applied, transition):
        return None
    does = f"disables the integration {name}" if is_disabled else transition.does(applied)
    form = SafeForm(f"Keep {name} as it is for {subject.id}, and change its settings with ALTER.")
    stages = [
        use.name
        for use in direct_uses(subject, transition.after.pipeline, with_functions=False)
        if use.domain is Domain.STAGE and catalog.stage_integrations.get(use.name) == change.name[-1]
    ]
    if not stages:
        if not is_disabled and transition.is_made_after(subject, applied) and applied.key not in catalog.gone:
            return None
        said = f"{does}, which tells {subject.id} of new files. {transition.what_follows(subject)}"
        return breaks(applied, Cause.NOT_RECEIVED, said, form)
    for stage in stages:
        later = (other for other in transition.changes_to(Domain.STAGE, stage) if other.number > applied.number)
        is_tied_again = any(other.statement.command.option("STORAGE_INTEGRATION") for other in later)
        if is_disabled or applied.key in catalog.gone or not is_tied_again:
            shown = transition.after.mention(stage)
            if not is_disabled and applied.key not in catalog.gone:
                form = SafeForm(
                    f"Change {name} with ALTER. If it must be replaced, set it on {shown} again for {subject.id},"
                    " and check that the bucket trusts the new one.",
                    (f"ALTER STAGE {identifier(stage)} SET STORAGE_INTEGRATION = {identifier(change.name)}",),
                )
            said = f"{does}, which the stage {shown} is tied to. {subject.id} loads from that stage."
            return breaks(applied, Cause.STAGE_ACCESS, f"{said} {transition.what_follows(subject)}", form)
    return None


def _stays_disabled(applied: AppliedChange, transition: Transition) -> bool:
    switches = [other for other in transition.changes_to(*applied.key) if other.statement.command.option("ENABLED")]
    return switches[-1:] == [applied] and not applied.statement.command.is_on("ENABLED")


def owner_is_dropped(affected: AffectedUse, transition: Transition) -> Forecast | None:
    """A task is suspended instead."""
    subject, applied = affected.subject, affected.applied
    changes = transition.changes_to(*applied.key)
    transfers = [other for other in changes if other.change.action is Action.TRANSFER_OWNERSHIP]
    if isinstance(subject, Task) or not isinstance(subject, Runner | Pipe) or transfers[-1:] != [applied]:
        return None
    if not transition.role_dropped_by(applied) or transition.is_made_after(subject, applied):
        return None
    said = (
        f"{transition.does(applied)}. It passes to the role that runs this statement, and then runs with that role's"
        f" privileges. {transition.what_follows(subject, is_certain=False)}"
    )
    form = f"First give {subject.id} to a role that has the privileges it needs, with COPY CURRENT GRANTS."
    return forecast(Code.CHANGE_DROPS_GRANTS, Severity.MEDIUM, Cause.PRIVILEGE, applied, said, form)
