"""What breaks when the object that it uses is dropped, renamed, replaced or moved."""

from pipeline_guardian.impacts.object_sql import ObjectSql, calls_in
from pipeline_guardian.impacts.states import Contact, Forecast, Transition, breaks, verb_for
from pipeline_guardian.model.changes import Action, Domain
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import SafeForm
from pipeline_guardian.model.objects import DynamicTable, Pipe, Stream, Table, View
from pipeline_guardian.model.statements import IS_DDL, Verb
from pipeline_guardian.model.uses import Relation
from pipeline_guardian.projects.catalog import Applied, key_of
from pipeline_guardian.projects.definitions import signature_of
from pipeline_guardian.sql.clauses import scan_signature
from pipeline_guardian.sql.quoting import identifier


def name_is_gone(contact: Contact, transition: Transition, sql: ObjectSql) -> Forecast | None:
    each, use, applied = contact.subject, contact.use, contact.applied
    is_named = contact.is_direct or contact.function
    if not is_named or use.relation is Relation.STREAMS_FROM or not _stays_gone(contact, transition, sql):
        return None
    body = transition.after.pipeline.bodies.get(each.id)
    statements = body.statements if body else []
    if any(one.verb in IS_DDL and use.name in one.writes and one.verb is not Verb.REFRESH for one in statements):
        return None  # it creates the table itself
    name, does = transition.name(applied.change.domain, applied.change.name), transition.does(applied)
    is_a_new_signature = applied.key not in transition.catalog.gone or bool(
        transition.catalog.procedures.get(applied.change.name)
    )
    how = " with arguments that no remaining signature takes" if is_a_new_signature else ""
    if applied.change.action is Action.RENAME:
        form = f"Change {each.id} to the new name in the same deployment."
        form = f"Recreate {each.id} with the new name in the same deployment." if isinstance(each, Pipe) else form
    elif is_a_new_signature:
        form = f"Give the new parameters of {name} a DEFAULT, or change the call in {each.id} in the same deployment."
    else:
        form = f"Change or retire {each.id} first, and drop {name} once nothing uses it."
    still = " still" if applied.change.action is Action.RENAME else ""
    by_name = " by the old name" if applied.change.action is Action.RENAME else how
    inside = f" in the function {transition.after.mention(contact.function)}" if contact.function else ""
    said = f"{does}, which {each.id}{still} {verb_for(use)}{by_name}{inside}."
    return breaks(applied, Cause.MISSING_OR_UNAUTHORIZED, f"{said} {transition.what_follows(each)}", form)


def _stays_gone(contact: Contact, transition: Transition, sql: ObjectSql) -> bool:
    applied, catalog = contact.applied, transition.catalog
    if applied.change.domain not in (Domain.PROCEDURE, Domain.FUNCTION):
        return catalog.gone.get(applied.key) is applied
    dropped = _arguments(applied)
    later = [
        each
        for each in transition.changes_to(*applied.key)
        if each.number > applied.number and each.change.action in _CREATES
    ]
    if applied.change.domain is Domain.FUNCTION:
        calls = (call for one in sql.after(contact.subject) for call in calls_in(one.text))
        counts = {count for name, count in calls if name[-1:] == contact.use.name[-1:]}
        taken = [_arguments(each) for each in later]
    else:
        body = transition.after.pipeline.bodies.get(contact.subject.id)
        counts = {call.arguments for call in (body.signatures if body else ()) if call.name == contact.use.name}
        taken = [each.arguments for each in catalog.procedures.get(applied.change.name, ())]
    # A call with fewer arguments may have relied on defaults, which a DROP does not repeat.
    deployed = (each.arguments for each in transition.before.evidence.procedures if each.name == applied.change.name)
    was_taken = next((each for each in deployed if each and dropped and each.stop == dropped.stop), dropped)
    return any(
        (was_taken is None or count in was_taken) and not any(each is None or count in each for each in taken)
        for count in counts
    )


_CREATES = (Action.CREATE, Action.REPLACE, Action.REDEFINE)


def _arguments(applied: Applied) -> range | None:
    signature = signature_of(applied.statement.command)
    return scan_signature(signature) if signature else None


def stream_loses_its_source(contact: Contact, transition: Transition) -> Forecast | None:
    stream, applied, catalog = contact.subject, contact.applied, transition.catalog
    if not isinstance(stream, Stream) or stream.stale:
        return None
    is_gone = catalog.gone.get(applied.key) is applied
    if not is_gone and applied.number < transition.made_at(key_of(stream)):
        return None
    source, does = transition.name(Domain.TABLE, applied.change.name), transition.does(applied)
    if applied.change.other and not is_gone:
        return _left_on_the_old_table(contact, transition) if applied.change.action is not Action.RENAME else None
    is_replaced = catalog.made.get(applied.key) is applied
    if not (is_gone or is_replaced or applied.change.action is Action.STOP_CHANGE_TRACKING):
        return None
    if is_gone:
        form = f"Drop {stream.id} and retire its readers in the same change, or keep {source}."
    elif is_replaced:
        form = (
            f"Change {source} in place, with ALTER, CREATE OR ALTER or INSERT OVERWRITE. If it must be replaced, let"
            f" {stream.id} be read to its end first, and recreate it afterwards with no AT clause."
        )
    else:
        form = f"Keep CHANGE_TRACKING = TRUE on {source}. CREATE OR ALTER unsets what it leaves out."
    is_retired = is_gone and _loses_its_readers(stream, transition)
    said = f"{does}, which the stream {stream.id} follows. {transition.what_follows(stream)}"
    return breaks(applied, Cause.SOURCE_REPLACED, said, form, is_certain=not is_retired)


def _loses_its_readers(stream: Stream, transition: Transition) -> bool:
    readers = transition.after.derived.uses[stream.id].readers
    return bool(transition.before.uses[stream.id].readers) and not any(map(transition.will_run, readers))


def _left_on_the_old_table(contact: Contact, transition: Transition) -> Forecast | None:
    """It follows its table to a new name. That does harm only when another table takes the old one."""
    stream, applied = contact.subject, contact.applied
    old_name = applied.change.other or ()
    is_vacant = (Domain.TABLE, old_name) in transition.catalog.gone
    deployed = transition.deployed_under(key_of(stream))
    if is_vacant or not isinstance(deployed, Stream) or not isinstance(stream, Stream):
        return None
    if deployed.source != old_name or stream.source == old_name:
        return None
    name = transition.name(Domain.TABLE, old_name)
    follows = transition.what_follows(stream, fate=f"see none of the rows written to {name}")
    said = f"{transition.does(applied)}, and the stream {stream.id} stays on the old table. {follows}"
    form = (
        f"Let {stream.id} be read to its end first, and recreate it on {name} afterwards."
        f" Or refill {name} with INSERT OVERWRITE."
    )
    return breaks(applied, Cause.SOURCE_REPLACED, said, form)


def target_is_read_only(contact: Contact, transition: Transition, sql: ObjectSql) -> Forecast | None:
    each, applied = contact.subject, contact.applied
    target, deployed = transition.catalog.objects.get(applied.key), transition.deployed_under(applied.key)
    if not isinstance(target, View | DynamicTable | Stream) or not isinstance(deployed, Table):
        return None
    writing = [one.verb for one in sql.after(each) if contact.use.name in one.writes and one.verb is not Verb.REFRESH]
    if not writing or not IS_DDL.isdisjoint(writing):
        return None  # it creates a table of that name itself
    said = (
        f"puts a {target.kind.noun} in the place of the table {target.id}, which {each.id} still writes."
        f" {transition.what_follows(each)}"
    )
    form = f"Retire {each.id} in the same deployment, or change it to write to a table."
    return breaks(applied, Cause.SQL_ERROR, said, form)


def pipe_loses_its_stage(contact: Contact, transition: Transition) -> Forecast | None:
    pipe, applied = contact.subject, contact.applied
    if not isinstance(pipe, Pipe) or applied.change.domain is not Domain.STAGE:
        return None
    if applied.number < transition.made_at(key_of(pipe)):
        return None
    said = f"{transition.does(applied)}, which the pipe {pipe.id} is tied to. {transition.what_follows(pipe)}"
    form = SafeForm(
        f"Pause {pipe.id} before the stage changes, wait until its queue is empty, and recreate it afterwards.",
        (f"ALTER PIPE {identifier(pipe.name)} SET PIPE_EXECUTION_PAUSED = TRUE",),
    )
    return breaks(applied, Cause.STAGE_CHANGED, said, form)
