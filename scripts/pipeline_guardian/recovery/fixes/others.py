"""The fixes of alerts, of tables that follow a lake, and of a change that is not yet deployed."""

from pipeline_guardian.model.findings import SafeForm
from pipeline_guardian.model.objects import Table
from pipeline_guardian.recovery.context import FixContext, StepText, owner_of
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.deployments.terraform_forms import terraform_form
from pipeline_guardian.sql.quoting import identifier


def unless_a_change_is_known(context: FixContext) -> StepText | None:
    return None if context.matched else StepText()


def resume_the_alert(context: FixContext) -> StepText:
    alert = context.subject
    return StepText(operations=[f"ALTER ALERT {identifier(alert.name)} RESUME"], role=owner_of(alert, "alert"))


def restart_auto_refresh(context: FixContext) -> StepText:
    table = context.subject
    refresh, name = table.auto_refresh if isinstance(table, Table) else None, identifier(table.name)
    if refresh is None or not refresh.is_iceberg:
        action = (
            f"Bring back the stage or the file format of {table.id}, then recreate the table, which is tied to the old"
            " one."
        )
        return StepText(action, sql=queries.ddl(table), role=owner_of(table, "table"))
    if refresh.state == "STALLED":
        return StepText(f"Correct what the error of {table.id} names. Snowflake then carries on by itself.")
    steps = ("SET AUTO_REFRESH = FALSE", "REFRESH", "SET AUTO_REFRESH = TRUE")
    return StepText(operations=[f"ALTER ICEBERG TABLE {name} {step}" for step in steps], role=owner_of(table, "table"))


def use_the_safe_form(context: FixContext) -> StepText | None:
    in_terraform = terraform_form(context.finding)
    form = SafeForm(in_terraform) if in_terraform else context.finding.signal.safe_form
    return StepText(form.action, form.statements) if form and context.is_first_for(form.action) else None
