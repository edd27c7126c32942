"""Resumes and recreates pipes, and links a stage to its integration again."""

from pipeline_guardian.model.changes import Domain
from pipeline_guardian.model.names import quoted
from pipeline_guardian.model.objects import Pipe
from pipeline_guardian.recovery import lookups
from pipeline_guardian.recovery.context import FixContext, StepText, owner_of
from pipeline_guardian.recovery.operations import If, Operation
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.sql.quoting import identifier, literal


def resume_the_pipe(context: FixContext) -> StepText:
    pipe, deadline, matched = context.subject, context.finding.signal.deadline, context.matched
    role, name = owner_of(pipe, "pipe"), identifier(pipe.name)
    if deadline and not context.is_ahead(deadline.at):
        overrides = "staleness_check_override, ownership_transfer_check_override"
        action = f"Force {pipe.id} to resume. After 14 days of a pause it is stale, and ALTER PIPE does not resume it."
        return StepText(action, [f"SELECT SYSTEM$PIPE_FORCE_RESUME({literal(name)}, '{overrides}')"], role)
    if matched and (paused := matched.event.change).domain is not Domain.PIPE:
        container = f"{paused.domain.upper()} {identifier(paused.name)}".rstrip()
        by = (matched.event.role,) if matched.event.role else owner_of(None, paused.domain)
        action = f"Resume the pipes of the {paused.domain} that holds {pipe.id}."
        return StepText(action, [f"ALTER {container} SET PIPE_EXECUTION_PAUSED = FALSE"], by)
    return StepText(operations=[f"ALTER PIPE {name} SET PIPE_EXECUTION_PAUSED = FALSE"], role=role)


def recreate_the_pipe(pipe: Pipe, context: FixContext) -> StepText:
    """Only once, since each new pipe forgets what the one before it loaded."""
    copy, name = context.rewrite(pipe.copy, pipe) if pipe.copy else None, identifier(pipe.name)

    def ask(about: str) -> str:
        return context.variables.ask(about, queries.ddl(pipe))

    options = [
        *(["AUTO_INGEST = TRUE"] if pipe.channel else []),
        *(f"{key} = {literal(value) if key == 'INTEGRATION' else quoted(value)}" for key, value in pipe.integrations),
    ]
    if pipe.uses_a_topic:
        options.append(f"AWS_SNS_TOPIC = {ask('its topic, in quotes')}")
    elif pipe.channel and not pipe.integrations and context.facts.evidence.is_masked:
        options.append(ask("its AWS_SNS_TOPIC option, or nothing if it has none"))
    body = copy.text() if copy else ask("its COPY statement")
    create: Operation = " ".join([f"CREATE OR REPLACE PIPE {name}", *options, "AS", body])
    if now := context.facts.now:
        create = If(lookups.is_listed("PIPE", pipe.name, lookups.created_by(now)), [create])
    return StepText(operations=[create], role=owner_of(pipe, "pipe"))


def relink_the_stage(context: FixContext) -> StepText:
    stages = [use.name for use in context.fault.known_uses if use.domain is Domain.STAGE] if context.fault else []
    pipe, ask = context.subject, context.variables.ask
    stage = pipe.location.stage if isinstance(pipe, Pipe) and pipe.location else next(iter(stages), None)
    linked = context.facts.evidence.activity.stage_integrations.get(stage or ())
    name = identifier(stage) if stage else ask("the stage")
    integration = quoted(linked) if linked else ask("the integration", "SHOW STORAGE INTEGRATIONS")
    statement = f"ALTER STAGE {name} SET STORAGE_INTEGRATION = {integration}"
    return StepText(operations=[statement], role=owner_of(None, "stage"))
