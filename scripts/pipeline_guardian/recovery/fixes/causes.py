"""The statement that removes a fault's cause, where one can."""

from pipeline_guardian.changes.candidates import CandidateChange
from pipeline_guardian.changes.dropped import undrop_for
from pipeline_guardian.changes.sentences import changed_name
from pipeline_guardian.model.changes import Action, Domain
from pipeline_guardian.model.failures import Cause, Failure, Sign
from pipeline_guardian.model.names import name_as_given, quoted
from pipeline_guardian.model.objects import Pipe, Runner, Table, Task
from pipeline_guardian.model.uses import Relation
from pipeline_guardian.recovery import lookups
from pipeline_guardian.recovery.context import FixContext, StepText, owner_of
from pipeline_guardian.recovery.fixes.grants import grant_for, recreate_the_warehouse
from pipeline_guardian.recovery.fixes.pipes import recreate_the_pipe, relink_the_stage
from pipeline_guardian.recovery.fixes.tasks import edit_a_task
from pipeline_guardian.recovery.fixes.undrop import undrop
from pipeline_guardian.recovery.operations import If, Operation
from pipeline_guardian.recovery.variables import Variables
from pipeline_guardian.rules.advice.causes import BY_A_GRANT
from pipeline_guardian.sql.quoting import identifier, literal

_NO_ACCESS = (Cause.MISSING_OR_UNAUTHORIZED, Cause.PRIVILEGE, Cause.WAREHOUSE, Cause.OWNERSHIP_CHANGED)
_SECONDARY_ROLES = " A grant to a secondary role does not count."


def fix_the_cause(context: FixContext) -> StepText | None:
    """The remedy's words, with the statement that the matched change or else the cause calls for."""
    remedy, matched = context.remedy, context.matched
    if context.fix_is_deployed or remedy.is_only_words:
        return StepText(remedy.change)
    if context.missing_privilege and context.finding.signal.cause in _NO_ACCESS and (grant := grant_for(context)):
        return grant._replace(action=remedy.change)
    if matched and matched.event.change.action is Action.DROP and not context.missing_privilege:
        if matched.event.change.domain is Domain.WAREHOUSE:
            return recreate_the_warehouse(matched, context)
        if (dropped := undrop_for(matched)) and context.is_ahead(dropped.deadline.at):
            return undrop(context)
    text = (_reversal(matched.candidate, context.variables) if matched else None) or _by_cause(context) or StepText()
    return text._replace(action=text.action or remedy.change)


def _reversal(candidate: CandidateChange, variables: Variables) -> StepText | None:
    change, subject = candidate.change, candidate.fault.subject
    name = changed_name(candidate)
    node = candidate.fault.facts.pipeline.find(name) if change.domain.namespace is Domain.TABLE else None
    role = (candidate.event.role,) if candidate.event.role else owner_of(node, change.domain)
    if change.action is Action.RENAME and change.other and candidate.use.relation is not Relation.FOLLOWS:
        renamed = f"ALTER {change.domain.upper()} IF EXISTS {identifier(change.other)} RENAME TO {identifier(name)}"
        return StepText(operations=[renamed], role=role)
    if (clause := _reversing_clause(candidate, variables)) is None:
        return None
    if isinstance(subject, Task) and change.domain is Domain.TASK:
        return edit_a_task(subject, clause, candidate.fault.facts)
    statement: Operation = f"ALTER {change.domain.upper()} {identifier(name)} {clause}"
    if change.action is Action.RENAME_COLUMN and change.other:  # a second time, it would fail
        statement = If(lookups.has_the_columns(name, change.other[-1:]), [statement])
    return StepText(operations=[statement], role=role)


def _reversing_clause(candidate: CandidateChange, variables: Variables) -> str | None:
    change, ask = candidate.change, variables.ask
    column = quoted(change.column or "")
    match change.action:
        case Action.RESIZE:
            before = candidate.log.resized(candidate.event)[0]
            return f"SET WAREHOUSE_SIZE = {literal(before.upper()) if before else ask('its earlier size')}"
        case Action.SET_TIMEOUT if change.domain is Domain.TASK:
            return f"SET USER_TASK_TIMEOUT_MS = {ask('milliseconds')}"
        case Action.SET_TIMEOUT if change.domain is Domain.WAREHOUSE:
            return f"SET STATEMENT_TIMEOUT_IN_SECONDS = {ask('seconds')}"
        case Action.SET_MONITOR if change.domain is Domain.WAREHOUSE:
            return f"SET RESOURCE_MONITOR = {ask('its earlier monitor')}"
        case Action.SET_WAREHOUSE:
            return f"SET WAREHOUSE = {ask('its earlier warehouse')}"
        case Action.STOP_AUTO_RESUME:
            return "SET AUTO_RESUME = TRUE"
        case Action.SUSPEND if change.domain is Domain.WAREHOUSE:
            return "RESUME IF SUSPENDED"
        case Action.STOP_CHANGE_TRACKING:
            return "SET CHANGE_TRACKING = TRUE"
        case Action.RENAME_COLUMN if change.other:
            return f"RENAME COLUMN {identifier(change.other)} TO {column}"
        case Action.REQUIRE_VALUE:
            return f"ALTER COLUMN {column} DROP NOT NULL"
        case Action.RETYPE_COLUMN if candidate.use.relation is Relation.WRITES:
            return f"ALTER COLUMN {column} SET DATA TYPE {ask('its earlier type')}"
        case Action.REMOVE_PREDECESSOR if change.other:
            return f"ADD AFTER {identifier(change.other)}"
    return None


def _by_cause(context: FixContext) -> StepText | None:
    subject, signal, remedy = context.subject, context.finding.signal, context.remedy
    failure = signal.failure or Failure()
    if failure.sign is Sign.INTEGRATION_UNLINKED:
        return relink_the_stage(context)
    if signal.cause is Cause.STAGE_CHANGED and isinstance(subject, Pipe):
        return recreate_the_pipe(subject, context)
    if signal.cause in _NO_ACCESS and remedy.fixed_by == BY_A_GRANT and (grant := grant_for(context)):
        if context.matched and not context.matched.is_new_code:
            return grant._replace(action=None)
        doubt = " If it does not exist, restore it or correct the name." if signal.cause is not Cause.PRIVILEGE else ""
        is_about_data = isinstance(subject, Runner) and failure.sign is not Sign.NEVER_STARTED
        roles = _SECONDARY_ROLES if is_about_data else ""
        return grant._replace(action=f"{grant.action or remedy.change}{doubt}{roles}")
    if signal.cause is Cause.QUOTA and (monitor := failure.named("monitor")):
        quota = context.variables.ask("credits", "SHOW RESOURCE MONITORS")
        raised = f"ALTER RESOURCE MONITOR {identifier(name_as_given(monitor))} SET CREDIT_QUOTA = {quota}"
        return StepText(operations=[raised], role=("ACCOUNTADMIN",))
    if signal.cause is Cause.CHANGE_TRACKING:
        return _track_changes(context)
    if signal.cause is Cause.TIMEOUT and isinstance(subject, Task) and not context.matched:
        clause = f"SET USER_TASK_TIMEOUT_MS = {context.variables.ask('milliseconds')}"
        return edit_a_task(subject, clause, context.facts)
    return None


def _track_changes(context: FixContext) -> StepText | None:
    sources = context.facts.pipeline.inputs(context.subject, Table)
    named = {use.name for use in context.fault.named} if context.fault else set()
    untracked = [table for table in sources if table.change_tracking is False or table.name in named]
    untracked = untracked or [table for table in sources if len(sources) == 1 and table.change_tracking is None]
    statements = [f"ALTER TABLE {identifier(table.name)} SET CHANGE_TRACKING = TRUE" for table in untracked[:5]]
    return StepText(operations=statements, role=owner_of(untracked[0], "table")) if untracked else None
