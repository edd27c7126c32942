"""The fixes of alerts, of tables that follow a lake, and of a change that is not yet deployed."""

from pipeline_guardian.model.objects import Table
from pipeline_guardian.recovery.situation import Situation, Written, owner_of
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.deployments.terraform_forms import terraform_form
from pipeline_guardian.rules.engine.finding import SafeForm
from pipeline_guardian.sql.quoting import identifier


def unless_a_change_is_known(situation: Situation) -> Written | None:
    return None if situation.suspect else Written()


def resume_the_alert(situation: Situation) -> Written:
    alert = situation.subject
    return Written(operations=[f"ALTER ALERT {identifier(alert.name)} RESUME"], role=owner_of(alert, "alert"))


def restart_auto_refresh(situation: Situation) -> Written:
    table = situation.subject
    refresh, name = table.auto_refresh if isinstance(table, Table) else None, identifier(table.name)
    if refresh is None or not refresh.is_iceberg:
        action = (
            f"Bring back the stage or the file format of {table.id}, then recreate the table, which is tied to the old"
            " one."
        )
        return Written(action, sql=queries.ddl(table), role=owner_of(table, "table"))
    if refresh.state == "STALLED":
        return Written(f"Correct what the error of {table.id} names. Snowflake then carries on by itself.")
    steps = ("SET AUTO_REFRESH = FALSE", "REFRESH", "SET AUTO_REFRESH = TRUE")
    return Written(operations=[f"ALTER ICEBERG TABLE {name} {step}" for step in steps], role=owner_of(table, "table"))


def use_the_safe_form(situation: Situation) -> Written | None:
    in_terraform = terraform_form(situation.finding)
    form = SafeForm(in_terraform) if in_terraform else situation.finding.signal.safe_form
    return Written(form.action, form.statements) if form and situation.is_first_for(form.action) else None
