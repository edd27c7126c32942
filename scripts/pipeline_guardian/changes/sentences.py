"""Says in plain words what a change was, and how it reaches the fault."""

from pipeline_guardian.changes.candidates import CandidateChange
from pipeline_guardian.model.changes import Action, Domain
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import Kind, Stream
from pipeline_guardian.model.times import readable, spoken
from pipeline_guardian.model.uses import Relation
from pipeline_guardian.rules.advice.causes import how_to_keep, how_to_rebuild

_WHAT_HAPPENED = {
    Action.CREATE: "{object} was created or replaced",
    Action.REPLACE: "{object} was replaced",
    Action.REDEFINE: "{object} was given a new definition",
    Action.DROP: "{object} was dropped",
    Action.UNDROP: "{object} was undropped",
    Action.RENAME: "{object} was renamed to {other}",
    Action.SWAP: "{object} was swapped with {other}",
    Action.ADD_COLUMN: "The column {column} was added to {object}",
    Action.DROP_COLUMN: "The column {column} was dropped from {object}",
    Action.RENAME_COLUMN: "The column {column} of {object} was renamed to {other}",
    Action.RETYPE_COLUMN: "The column {column} of {object} was changed to {value}",
    Action.REQUIRE_VALUE: "The column {column} of {object} was made to require a value",
    Action.ALLOW_NULL: "The column {column} of {object} was allowed to be NULL",
    Action.ADD_CONSTRAINT: "A CHECK constraint was added to {object}",
    Action.SET_POLICY: "A policy on {object} was changed",
    Action.STOP_CHANGE_TRACKING: "Change tracking was turned off on {object}",
    Action.SET_RETENTION: "The retention of {object} was set to {value} days",
    Action.EDIT: "The SQL of {object} was edited",
    Action.SUSPEND: "{object} was suspended",
    Action.RESUME: "{object} was resumed",
    Action.REMOVE_PREDECESSOR: "The predecessor {other} was removed from {object}",
    Action.SET_WAREHOUSE: "{object} was moved to the warehouse {other}",
    Action.SET_DOWNSTREAM: "The target lag of {object} was set to DOWNSTREAM",
    Action.SET_SCHEDULE: "The schedule of {object} was changed",
    Action.SET_TIMEOUT: "The timeout on {object} was set to {value}",
    Action.RESIZE: "The warehouse {object} was resized {value}",
    Action.LIMIT_CONCURRENCY: "The clusters or the concurrency of {object} were limited to {value}",
    Action.STOP_AUTO_RESUME: "AUTO_RESUME was turned off on {object}",
    Action.SET_MONITOR: "{object} was put under the resource monitor {other}",
    Action.SET_QUOTA: "The limits of the resource monitor {object} were changed",
    Action.SET_URL: "The URL of {object} was changed",
    Action.SET_ACCESS: "The credentials or access settings of {object} were changed",
    Action.SET_FORMAT: "The file format settings of {object} were changed",
    Action.GRANT: "{privileges} on {object} was granted to {grantee}",
    Action.REVOKE: "{privileges} on {object} was revoked from {grantee}",
    Action.TRANSFER_OWNERSHIP: "The ownership of {object} was given to {grantee}",
    Action.HOLD_LOCK: "{object} was locked by another statement",
    Action.INSERT: "An INSERT{rows} was run on {object}",
    Action.OVERWRITE: "The rows of {object} were overwritten",
    Action.COPY: "A COPY{rows} was run into {object}",
    Action.MERGE: "A MERGE{rows} was run on {object}",
    Action.UPDATE: "An UPDATE{rows} was run on {object}",
    Action.DELETE: "A DELETE{rows} was run on {object}",
    Action.TRUNCATE: "{object} was truncated",
    Action.CONSUME: "The stream {object} was consumed outside any task",
    Action.EXECUTE: "{object} was run outside its schedule",
    Action.REFRESH: "The pipe {object} was refreshed",
    Action.ALTER: "{object} was altered",
    Action.UNSEEN_DDL: "{object} was altered by a statement that is not in the evidence",
    Action.HARMLESS: "{object} was altered",
}
_CAN_BE_SUSPENDED = (Domain.TASK, Domain.TASK_GRAPH, Domain.DYNAMIC_TABLE, Domain.WAREHOUSE)
VERSION_CAVEAT = "TASK_VERSIONS names who resumed the graph, and when, which need not be who edited it."


def changed_name(candidate: CandidateChange) -> Name:
    """The name that the broken object uses. For a grant on a whole schema, that is the object in the error."""
    change = candidate.change
    if change.on_all and (named := [use.name for use in candidate.fault.named if candidate.covers(use)]):
        return named[0]
    is_its_own = change.domain is Domain.ROLE or len(change.name) > len(candidate.use.name)
    return change.name if is_its_own else candidate.use.name


def object_of(candidate: CandidateChange) -> str:
    """Its node's id, if it has one."""
    name, facts, subject = changed_name(candidate), candidate.fault.facts, candidate.fault.subject
    if candidate.use == candidate.fault.uses[0]:
        return subject.id
    job = {Domain.TASK: Kind.TASK, Domain.PIPE: Kind.PIPE}.get(candidate.change.domain)
    if job and (found := facts.pipeline.registry.find(name, job)):
        return found
    is_a_table = (candidate.change.on_all or candidate.change.domain).namespace is Domain.TABLE
    node = facts.pipeline.find(name) if is_a_table and len(name) > 1 else None
    return node.id if node else facts.mention(name) if name else "ACCOUNT"


def what_happened(candidate: CandidateChange) -> str:
    change = candidate.change
    template = _WHAT_HAPPENED[change.action]
    if change.domain is Domain.ROLE and change.grantee:
        template = template.replace("{privileges} on", "The role")
    elif candidate.is_half_of_a_rebuild():
        template += " for a rebuild"
    elif change.action is Action.SET_SCHEDULE and change.domain is Domain.DYNAMIC_TABLE:
        template = "The target lag of {object} was changed"
    elif change.action is Action.CREATE and change.other:
        template = "{other} was renamed to {object}"
    elif change.action is Action.CREATE and candidate.use.relation is Relation.SHARES_WITH:
        template = "{object} was created"
    elif change.action is Action.CREATE and isinstance(candidate.fault.subject, Stream):  # its source was there before
        template = _WHAT_HAPPENED[Action.REPLACE]
    elif change.action is Action.SUSPEND and change.domain not in _CAN_BE_SUSPENDED:
        template = "{object} was paused" if change.domain is Domain.PIPE else "The pipes in {object} were paused"
    return sentence_about(template, candidate)


def sentence_about(template: str, candidate: CandidateChange) -> str:
    change, facts, subject = candidate.change, candidate.fault.facts, candidate.fault.subject
    return template.format(
        subject=subject.id,
        object=object_of(candidate) if change.name else "the account",
        column=facts.mention(change.column) if change.column else "the column",
        other=facts.mention(change.other) if change.other else "(none)",
        value=_value(candidate),
        rows=f" of {rows:,} row{'s' * (rows > 1)}" if (rows := candidate.event.rows) else "",
        history="an incremental refresh" if change.domain is Domain.DYNAMIC_TABLE else "change tracking",
        keep=how_to_keep(change.domain),
        rebuild=how_to_rebuild(change.domain),
        privileges=", ".join(change.privileges),
        grantee=facts.mention(change.grantee) if change.grantee else "the role",
        owner=facts.mention(subject.owner) if subject.owner else "the owner role",
    )


def _value(candidate: CandidateChange) -> str:
    value = candidate.change.value
    if candidate.change.action is Action.RESIZE:
        before, after = candidate.log.resized(candidate.event)
        return (f"from {before} " if before else "") + f"to {after or 'another size'}"
    if candidate.change.action is Action.SET_TIMEOUT and value:
        return spoken(int(value))
    return value or "the default"


def by_whom(candidate: CandidateChange) -> str:
    """Empty unless the evidence shows who made the change."""
    event = candidate.event
    return f" by {candidate.fault.facts.mention(event.by)}" if event.by and event.source != "task_versions" else ""


def with_who_and_when(candidate: CandidateChange) -> str:
    """For the middle of a sentence."""
    event, words = candidate.event, what_happened(candidate)
    if words.startswith(("The ", "A ", "An ", "Change ")):
        words = words[0].lower() + words[1:]
    user = candidate.fault.facts.mention(event.by) if event.by else None
    when = f" at {readable(event.at)}" if event.at else ""
    if user and event.source == "task_versions":
        return f"{words}, in the version that {user} resumed{when}"
    if user and event.change.action is Action.HOLD_LOCK:
        return f"{words}, which {user} started{when}"
    return words + by_whom(candidate) + when
