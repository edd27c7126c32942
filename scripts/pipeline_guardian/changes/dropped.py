"""Whether Time Travel still has a table that was dropped or replaced, and until when."""

from typing import NamedTuple

from pipeline_guardian.changes.matcher import MatchedChange
from pipeline_guardian.changes.sentences import changed_name, object_of
from pipeline_guardian.model.changes import Action, Domain
from pipeline_guardian.model.findings import Deadline
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import Kind, Stream, Table
from pipeline_guardian.model.times import DAY

_CAN_BE_UNDROPPED = (Domain.TABLE, Domain.DYNAMIC_TABLE, Domain.SCHEMA, Domain.DATABASE)
_MAKES_A_NEW_ONE = (Action.CREATE, Action.REPLACE)


class Undrop(NamedTuple):
    domain: Domain
    name: Name
    label: str
    deadline: Deadline
    # Another table has its name now.
    is_replaced: bool
    # Others of its name have been dropped since, and a plain UNDROP brings back the newest.
    needs_its_id: bool


def undrop_for(matched: MatchedChange) -> Undrop | None:
    """A replace is undone only for a stream, which needs the old table, and only if it was no routine rebuild."""
    candidate, event = matched.candidate, matched.event
    change, facts = event.change, candidate.fault.facts
    is_a_new_table = change.action in _MAKES_A_NEW_ONE and change.domain is Domain.TABLE
    is_lost_to_a_stream = is_a_new_table and isinstance(candidate.fault.subject, Stream)
    if change.domain not in _CAN_BE_UNDROPPED or not (change.action is Action.DROP or is_lost_to_a_stream):
        return None
    if matched.is_a_rebuild:
        return None
    name = changed_name(candidate)
    others = [other for other in candidate.log.on(change.domain, name) if other != event]
    replaces = [other for other in others if other.change.action in (Action.REPLACE, Action.DROP, Action.UNDROP)]
    later = [other for other in replaces if other.at > event.at]
    was_routine = any(other.change.action is not Action.DROP and other not in later for other in replaces)
    if change.other or was_routine or any(other.change.action is Action.UNDROP for other in later):
        return None
    table = facts.pipeline.find(name) if change.domain.namespace is Domain.TABLE else None
    retention = table.retention if isinstance(table, Table) and table.retention is not None else DAY
    if not retention or (table and table.kind not in (Kind.TABLE, Kind.DYNAMIC_TABLE)):
        return None
    was_made_again = any(other.at > event.at and other.change.action in _MAKES_A_NEW_ONE for other in others)
    label = object_of(candidate)
    deadline = Deadline(event.at + retention, f"the old {label} leaves Time Travel, and UNDROP stops working")
    return Undrop(change.domain, name, label, deadline, is_lost_to_a_stream or was_made_again, needs_its_id=bool(later))
