"""The GRANT that gives a broken object's owner what it lacks."""

import re
from collections.abc import Sequence

from pipeline_guardian.changes.access import privileges_for
from pipeline_guardian.changes.faults import Fault
from pipeline_guardian.changes.matcher import MatchedChange
from pipeline_guardian.graph.uses import domain_of
from pipeline_guardian.model.changes import Action, Domain
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.names import quoted
from pipeline_guardian.model.objects import Kind, Runner, Task
from pipeline_guardian.model.uses import Relation, Use
from pipeline_guardian.model.wording import listed
from pipeline_guardian.recovery.context import FixContext, StepText
from pipeline_guardian.rules.signals.current_failure import streams_blamed
from pipeline_guardian.sql.quoting import identifier, literal

_GRANTS_ANYTHING = "SECURITYADMIN"


def grant_for(context: FixContext) -> StepText | None:
    """From the matched revoke and from the grants, else from the error."""
    fault, matched, missing = context.fault, context.matched, context.missing_privilege
    change = matched.event.change if matched else None
    lacking = [_grant(*need, missing.role, context) for need in missing.needs] if missing else []
    if change and change.action is Action.REVOKE and change.grantee and not change.on_all:
        if change.domain is Domain.ROLE:
            statement = f"GRANT ROLE {identifier(change.name)} TO ROLE {quoted(change.grantee)}"
            return StepText(operations=[statement], role=(_GRANTS_ANYTHING,))
        revoked = _grant(change.privileges, Use(Relation.READS, change.domain, change.name), change.grantee, context)
        needs = missing.needs if missing and missing.is_shown else []
        others = (grant for grant, need in zip(lacking, needs, strict=False) if need.on.name != change.name)
        return _together([revoked, *others])
    if lacking:
        return _together(lacking)
    if fault is None or (use := _lacked(fault, matched)) is None:
        return None
    privileges = privileges_for(use, fault)
    if use.domain is Domain.ACCOUNT:
        privileges = [privilege for privilege in privileges if privilege in fault.failure.message.upper()]
    return _grant(privileges, use, fault.acts_as, context)


def recreate_the_warehouse(matched: MatchedChange, context: FixContext) -> StepText:
    """No UNDROP brings a warehouse back, and its grants went with it."""
    event, subject, facts = matched.event, context.subject, context.facts
    name = event.change.name
    grant = _grant(["USAGE"], Use(Relation.RUNS_ON, Domain.WAREHOUSE, name), subject.owner, context)
    role = (event.role or "SYSADMIN",)
    if not context.is_first_for("warehouse", name):
        return grant._replace(role=role)
    before = matched.candidate.log.resized(event)[0]
    size = literal(before.upper()) if before else context.variables.ask("its earlier size")
    create = f"CREATE WAREHOUSE IF NOT EXISTS {identifier(name)} WAREHOUSE_SIZE = {size} INITIALLY_SUSPENDED = TRUE"
    action = (
        f"If the warehouse {facts.mention(name)} was dropped on purpose, move what ran on it to another. If not, create"
        f" it again with its earlier settings and resource monitor. {grant.action}"
    )
    context.is_first_for("fix", *grant.operations)
    return StepText(action, [create, *grant.operations], role)


def _together(grants: list[StepText]) -> StepText:
    """One role runs them all."""
    roles = {grant.role for grant in grants}
    statements = [statement for grant in grants for statement in grant.operations]
    return grants[0]._replace(operations=statements, role=roles.pop() if len(roles) == 1 else (_GRANTS_ANYTHING,))


def _lacked(fault: Fault, matched: MatchedChange | None) -> Use | None:
    message, subject = fault.failure.message, fault.subject
    if re.search(r"execute (?:managed )?task privilege", message, re.IGNORECASE):
        return Use(Relation.LIVES_IN, Domain.ACCOUNT, ())
    named = [use for use in fault.named if use.relation not in (Relation.ITSELF, Relation.RUNS_AS)]
    streams = streams_blamed(subject, fault.failure, fault.facts) if isinstance(subject, Task) else []
    if fault.failure.cause is Cause.SOURCE_REPLACED and streams and streams[0].source:  # the error for a hidden source
        return Use(Relation.READS, Domain.TABLE, streams[0].source)
    if named:  # a bare "unknown function" is as likely a misspelt built-in
        return None if "Unknown function" in message and matched is None else named[-1]
    if "warehouse" in message.lower() and isinstance(subject, Runner) and subject.warehouse:
        return Use(Relation.RUNS_ON, Domain.WAREHOUSE, (subject.warehouse,))
    return matched.candidate.use if matched and matched.candidate.use.relation is not Relation.ITSELF else None


def _grant(privileges: Sequence[str], on: Use, role: str | None, context: FixContext) -> StepText:
    node = context.facts.pipeline.find(on.name) if on.domain.namespace is Domain.TABLE else None
    domain = domain_of(node.kind) if node and node.kind is not Kind.TABLE else on.domain
    signature = _signature(on, context) if domain in (Domain.PROCEDURE, Domain.FUNCTION) else ""
    target = f"{domain.upper()} {identifier(on.name)}{signature}".rstrip()
    grantee = quoted(role) if role else context.variables.ask("the owner role")
    # After a replace, the listing gives the new owner.
    by = (node.owner,) if node and node.owner else ("ACCOUNTADMIN" if domain is Domain.ACCOUNT else _GRANTS_ANYTHING,)
    facts = context.facts
    label = node.id if node else f"the {domain} {facts.mention(on.name)}" if on.name else "the account"
    action = f"Grant {listed(privileges)} on {label} to {facts.mention(role) if role else 'its owner role'}."
    return StepText(action, [f"GRANT {', '.join(privileges)} ON {target} TO ROLE {grantee}"], by)


def _signature(on: Use, context: FixContext) -> str:
    task = context.subject
    calls = (call for statement in (task.body or () if isinstance(task, Task) else ()) for call in statement.calls)
    takes_none = any(call.name == on.name and not call.arguments for call in calls)
    return "()" if takes_none else f"({context.variables.ask('argument types')})"
