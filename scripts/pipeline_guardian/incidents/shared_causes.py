"""What a fault depends on that other faults can depend on too. The same error text alone is not such a thing."""

import re
from collections.abc import Iterator

from pipeline_guardian.graph.error_objects import warehouse_refused
from pipeline_guardian.model.failures import Cause, Sign
from pipeline_guardian.model.findings import Finding, Trait
from pipeline_guardian.model.names import name_as_given, printed, qualify
from pipeline_guardian.model.objects import Object, Pipe, Runner, Stream, Table
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.rules.engine.facts import Facts

Resource = tuple[str, ...]

# Sharing one of these is common enough to be chance, unless the faults also began together.
NEEDS_TIMING = ("role", "channel", "outside loader", "outside schema")
# These are chance, unless several objects began to fail at once.
NEEDS_A_CROWD = ("busy warehouse", "service fault")
# The Kafka connector makes one pipe for each partition of a topic.
_OF_A_PARTITION = regex(r"(SNOWFLAKE_KAFKA_CONNECTOR_.+_PIPE_.+)_\d+", re.IGNORECASE)


def resources(finding: Finding, facts: Facts) -> Iterator[Resource]:
    subject, cause, failure = finding.subject, finding.signal.cause, finding.signal.failure
    if isinstance(subject, Pipe) and (partitioned := _OF_A_PARTITION.fullmatch(subject.name[-1])):
        yield "Kafka connector", *subject.name[:-1], partitioned[1].upper()
    went_quiet, job = Trait.SOURCE_WENT_QUIET in finding.traits, facts.pipeline.outside_jobs.get(subject.id)
    if job and (went_quiet or Trait.FLOW_BROKE | Trait.STOPS_DELIVERY in finding.traits):
        yield "outside loader", job.user
    elif went_quiet and isinstance(subject, Table) and not facts.pipeline.before(subject, Object):
        yield "outside schema", printed(subject.name[:-1])
    if Trait.SHARES_A_PATH in finding.traits:
        yield "paths", *sorted([subject.id, *finding.signal.related])
    elif cause in (Cause.QUOTA, Cause.WAREHOUSE, Cause.QUEUED):
        if monitor := failure and failure.named("monitor"):
            yield "monitor", monitor
        if warehouse := (failure and failure.named("warehouse")) or (isinstance(subject, Runner) and subject.warehouse):
            yield "warehouse", warehouse
    elif cause in (Cause.STAGE_CHANGED, Cause.STAGE_ACCESS):
        yield from (("stage", stage) for stage in _stages(subject, facts))
    elif cause is Cause.TIMEOUT and isinstance(subject, Runner) and subject.warehouse:
        yield "busy warehouse", subject.warehouse
    elif cause is Cause.INTERNAL:
        yield ("service fault",)
    elif cause is Cause.CLONED:
        yield "clone", *subject.name[:-2]
    elif cause is Cause.NOT_RECEIVED and isinstance(subject, Pipe) and subject.channel:
        yield "channel", subject.channel
    elif cause is Cause.OWNERSHIP_CHANGED and subject.owner:
        yield "role", subject.owner
    elif cause in (Cause.PRIVILEGE, Cause.MISSING_OR_UNAUTHORIZED):
        yield from _access(finding)
    elif cause in (Cause.SOURCE_REPLACED, Cause.CHANGE_TRACKING, Cause.SCHEMA_CHANGE):
        yield from _changed_source(finding, facts)


def _stages(subject: Object, facts: Facts) -> list[str]:
    statements = facts.pipeline.statements_of(subject)
    locations = [subject.location] if isinstance(subject, Pipe) else [statement.location for statement in statements]
    return sorted({printed(location.stage) for location in locations if location})


def _access(finding: Finding) -> Iterator[Resource]:
    subject, failure = finding.subject, finding.signal.failure
    for noun, said in failure.names if failure else ():
        name = name_as_given(said)
        scope = () if noun in ("database", "warehouse", "role", "integration", "schema") else subject.name[:-1]
        if noun not in ("of type", "exception", "file", "target column"):
            yield "object", printed(qualify(name, scope))
    if warehouse := warehouse_refused(failure, subject):
        yield "warehouse", warehouse
    account_wide = failure is not None and failure.sign is Sign.NEVER_STARTED
    if subject.owner and (account_wide or finding.signal.cause is Cause.PRIVILEGE):
        yield "role", subject.owner


def _changed_source(finding: Finding, facts: Facts) -> Iterator[Resource]:
    subject, failure = finding.subject, finding.signal.failure
    inputs = facts.pipeline.inputs(subject, Object)
    inputs += [table for obj in inputs if isinstance(obj, Stream) for table in facts.pipeline.inputs(obj, Table)]
    if finding.signal.cause is Cause.SCHEMA_CHANGE:
        if column := failure and failure.named("identifier", "column"):
            yield from (("column", source.id, name_as_given(column)[-1]) for source in inputs)
        if view := failure and failure.named("view"):
            yield "source", printed(qualify(name_as_given(view), subject.name[:-1]))
        return
    said = failure.named("table") if failure else None
    if said:
        inputs = [source for source in inputs if source.name[-1] == name_as_given(said)[-1]]
    if len(inputs) == 1:
        yield "source", inputs[0].id
