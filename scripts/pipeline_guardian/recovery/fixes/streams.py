"""Recreates a stream, splits a shared one, and keeps one from going stale."""

import math

from pipeline_guardian.flow.last_reads import LONGEST_EXTENSION, last_read
from pipeline_guardian.graph.uses import domain_of
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Trait
from pipeline_guardian.model.names import Name, name_as_given, printed, qualify, quoted
from pipeline_guardian.model.objects import Kind, Object, Stored, Stream, Table, Task
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import DAY
from pipeline_guardian.recovery import lookups
from pipeline_guardian.recovery.context import FixContext, StepText, owner_of
from pipeline_guardian.recovery.fixes.tasks import suspend_and_wait
from pipeline_guardian.recovery.operations import Attempt, If, Note, Operation, Set, Stop, Tell
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.causes import how_to_keep
from pipeline_guardian.rules.engine.facts import Facts, listing
from pipeline_guardian.sql.quoting import identifier, literal

_SOURCE_TYPES = ("TABLE", "VIEW", "DYNAMIC TABLE", "EXTERNAL TABLE", "EVENT TABLE", "STAGE")
_MODES = {"DEFAULT": "", "APPEND_ONLY": " APPEND_ONLY = TRUE", "INSERT_ONLY": " INSERT_ONLY = TRUE"}
_MOST_CONSUMERS = 6
_EXTENSION = "MAX_DATA_EXTENSION_TIME_IN_DAYS"
# Twice the default, and two more weeks than there are now.
_LONGER_EXTENSION, _TIME_TO_BUY = 30 * DAY, 14 * DAY
_CANNOT_BE_READ = "(SQLERRM ILIKE '%stale%' OR SQLERRM ILIKE '%dropped%') AND SQLERRM NOT ILIKE '%not authorized%'"


def source_of(stream: Stream, facts: Facts) -> Name | None:
    """A stream whose source was replaced no longer names it, and its reader's error does."""
    if left_behind := facts.found(stream, Trait.ON_AN_OLD_TABLE):
        return facts.pipeline[left_behind.signal.related[0]].name
    errors = (
        each.signal.failure
        for task in facts.derived.uses[stream.id].readers
        if (each := facts.found(task, Trait.FAILED))
    )
    said = (each.named("table") for each in errors if each and each.cause is Cause.SOURCE_REPLACED)
    named = next((qualify(name_as_given(each), stream.name[:-1]) for each in said if each), None)
    return stream.source or named


def _create(stream: Stream, context: FixContext) -> str:
    source, ask = source_of(stream, context.facts), context.variables.ask
    node = context.facts.pipeline.find(source) if source else None
    kind = stream.source_type if stream.source_type in _SOURCE_TYPES else node.kind.noun.upper() if node else "TABLE"
    mode = (
        "" if kind not in ("TABLE", "VIEW", "EXTERNAL TABLE") and stream.mode is None else _MODES.get(stream.mode or "")
    )
    mode = f" {ask('its mode, APPEND_ONLY = TRUE or nothing', queries.show(stream))}" if mode is None else mode
    on = f"ON {kind} {identifier(source) if source else ask('its source', queries.ddl(stream))}"
    return f"CREATE OR REPLACE STREAM {identifier(stream.name)} COPY GRANTS {on}{mode}"


def _as_the_sources_owner(stream: Stream, facts: Facts) -> list[Operation]:
    """Only a table's owner can turn change tracking on, and a new table has none of the old one's grants."""
    source = source_of(stream, facts)
    table = facts.pipeline.find(source) if source else None
    if not isinstance(table, Table) or not table.owner or not stream.owner or table.owner == stream.owner:
        return []
    name, is_new = identifier(table.name), (table.created_on or 0.0) > (stream.created_on or math.inf)
    roles = dict.fromkeys(filter(None, [stream.owner, *(task.owner for task in facts.derived.uses[stream.id].readers)]))
    operations: list[Operation] = (
        [f"ALTER TABLE {name} SET CHANGE_TRACKING = TRUE"] if table.change_tracking is False else []
    )
    operations += (
        f"GRANT SELECT ON TABLE {name} TO ROLE {quoted(role)}" for role in roles if is_new and role != table.owner
    )
    return [*lookups.use_role(table.owner), *operations] if operations else []


def _granted_to(readers: list[Task], name: Name, owner: str | None) -> list[Operation]:
    """Snowflake's page both lists COPY GRANTS for a stream and calls it unsupported."""
    roles = dict.fromkeys(task.owner for task in readers if owner and task.owner != owner)
    return [f"GRANT SELECT ON STREAM {identifier(name)} TO ROLE {quoted(role)}" for role in roles if role]


def _recreating(stream: Stream, context: FixContext, only_the_old_one: list[Operation]) -> StepText:
    readers = context.facts.derived.uses[stream.id].readers
    warehouses = (lookups.use_warehouse(task) for task in readers if task.owner == stream.owner)
    first = _as_the_sources_owner(stream, context.facts)
    operations = [*first, *lookups.use_role(stream.owner), *next(filter(None, warehouses), []), *only_the_old_one]
    return StepText(None, [*operations, *_granted_to(readers, stream.name, stream.owner)], owner_of(stream, "stream"))


def recreate_the_stream(context: FixContext) -> StepText | None:
    """One that is reported stale may still work, and UNDROP may revive one. Either holds an offset that is exact."""
    if not isinstance(stream := context.subject, Stream):
        return None
    recreate: list[Operation] = [_create(stream, context), Tell(f"{stream.id} was recreated.")]
    read = Attempt([lookups.count_into("unread", identifier(stream.name))], [If(_CANNOT_BE_READ, recreate, ["RAISE"])])
    return _recreating(stream, context, [Note("Replace the stream only if it cannot be read."), read])


def move_the_stream(context: FixContext) -> StepText | None:
    if not isinstance(stream := context.subject, Stream):
        return None
    message = f"{stream.id} still holds rows. Let its task consume them, and run this again."
    recreate: list[Operation] = [
        Stop("stream_has_rows", lookups.has_rows(identifier(stream.name)), message),
        _create(stream, context),
    ]
    is_the_old_one = lookups.is_listed("STREAM", stream.name, lookups.created_by(context.finding.signal.onset or 0.0))
    table = context.finding.signal.related[0]
    action = f"Recreate {stream.id} on {table}. Do the same after any later swap or rename of that table."
    return _recreating(stream, context, [If(is_the_old_one, recreate)])._replace(action=action)


def stream_for(task: Task, stream: Stream, facts: Facts) -> Stream:
    """The stream that the task reads once the fix is done."""
    shared = facts.found(stream, Trait.HAS_RIVAL_CONSUMERS)
    is_moved = shared is not None and task.id in shared.signal.related[1:]
    return replace(stream, name=lookups.beside(stream.name, task.name[-1])) if is_moved else stream


def split_the_stream(context: FixContext) -> StepText | None:
    """A clone has the same offset, on any kind of source."""
    if not isinstance(stream := context.subject, Stream):
        return None
    facts = context.facts
    consumers = [
        task
        for node in context.finding.signal.related[:_MOST_CONSUMERS]
        if isinstance(task := facts.pipeline[node], Task)
    ]
    roots = {root.id: root for root in map(facts.pipeline.root_of, consumers)}
    operations: list[Operation] = []
    for root in roots.values():
        operations += *lookups.use_role(root.owner), *lookups.use_warehouse(root), *suspend_and_wait(root)
    clones = [(task, stream_for(task, stream, facts).name) for task in consumers[1:]]
    operations += lookups.use_role(stream.owner)
    for task, name in clones:
        operations += (
            f"CREATE STREAM IF NOT EXISTS {identifier(name)} CLONE {identifier(stream.name)}",
            *_granted_to([task], name, stream.owner),
        )
    for task, name in clones:
        operations += _until_it_reads(task, name, stream, context)
    action = (
        f"Suspend the tasks that consume {stream.id}, give {listing(consumers[1:])} a stream of its own at the same"
        " offset, and change its SQL to read that."
    )
    return StepText(action, operations, owner_of(stream, "stream"), holds=list(roots.values()))


def _until_it_reads(task: Task, clone: Name, stream: Stream, context: FixContext) -> list[Operation]:
    """Only a person can change the task's code."""
    message = f"Change the SQL of {task.id}, and its WHEN, to read {printed(clone)} in place of {stream.id}."
    if any(stream.name in statement.reads for statement in task.body or ()):
        names_it = f'CONTAINS(UPPER("definition"), {literal(quoted(clone[-1].upper())[1:-1])})'
        is_unchanged = lookups.is_listed("TASK", task.name, names_it, expected=False)
        return [
            *lookups.use_role(task.owner),
            Stop("task_reads_the_old_stream", is_unchanged, f"{message} Then run this again."),
        ]
    is_changed = context.variables.option("code_is_changed", "yes, once each task reads its own stream", "'no'")
    return [
        Stop(
            "task_reads_the_old_stream",
            f"{is_changed} <> 'yes'",
            f"{message} Then set code_is_changed to yes, and run this again.",
        )
    ]


def keep_history_longer(context: FixContext) -> StepText | None:
    """A stream on a view lasts as long as the history of the tables under it. The setting is only ever raised."""
    if not isinstance(stream := context.subject, Stream):
        return None
    facts = context.facts
    sources = [each for each in facts.pipeline.inputs(stream, Object) if isinstance(each, Stored)][:5]
    read_at = last_read(stream, facts.derived.uses[stream.id].readers, facts.derived)
    present = stream.stale_after - read_at if stream.stale_after and read_at else 0.0
    days = math.ceil(min(max(_LONGER_EXTENSION, present + _TIME_TO_BUY), LONGEST_EXTENSION) / DAY)
    if not sources:
        statement = (
            f"ALTER TABLE {context.variables.ask('its source', queries.show(stream))} SET {_EXTENSION} = "
            f"{round(LONGEST_EXTENSION / DAY)}"
        )
        return StepText(operations=[statement], role=owner_of(None, "source"))
    operations: list[Operation] = []
    for source in sources:
        raised = f"ALTER {source.kind.noun.upper()} {identifier(source.name)} SET {_EXTENSION} = {days}"
        operations += (
            Set("extension", "INTEGER", lookups.parameter(_EXTENSION, "TABLE", source.name)),
            If(f"extension < {days}", [raised]),
        )
    action = f"Buy time: raise {_EXTENSION} on {listing(sources)} to {days}, unless it is that high already."
    return StepText(action, operations, owner_of(sources[0], "source"))


def keep_the_source(context: FixContext) -> StepText | None:
    if not isinstance(stream := context.subject, Stream):
        return None
    facts, matched = context.facts, context.matched
    source = source_of(stream, facts)
    node = facts.pipeline.find(source) if source else None
    label = node.id if node else facts.mention(source) if source else f"the source of {stream.id}"
    kind = stream.source_kind or (node.kind if node else Kind.TABLE)
    who = facts.mention(matched.event.by) if matched and matched.event.by else "the job"
    return StepText(f"Stop {who} from replacing {label}: {how_to_keep(domain_of(kind))}.")
