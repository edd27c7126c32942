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
    is_lost_to_a_stream = (
        change.action in _MAKES_A_NEW_ONE
        and isinstance(candidate.fault.subject, Stream)
        and change.domain is Domain.TABLE
    )
    if change.domain not in _CAN_BE_UNDROPPED or not (change.action is Action.DROP or is_lost_to_a_stream):
        return None
    if matched.is_a_rebuild:
        return None
    name = changed_name(candidate)
    others = [each for each in candidate.log.on(change.domain, name) if each != event]
    replaces = [each for each in others if each.change.action in (Action.REPLACE, Action.DROP, Action.UNDROP)]
    later = [each for each in replaces if each.at > event.at]
    was_routine = any(each.change.action is not Action.DROP and each not in later for each in replaces)
    if change.other or was_routine or any(each.change.action is Action.UNDROP for each in later):
        return None
    table = facts.pipeline.find(name) if change.domain.namespace is Domain.TABLE else None
    retention = table.retention if isinstance(table, Table) and table.retention is not None else DAY
    if not retention or (table and table.kind not in (Kind.TABLE, Kind.DYNAMIC_TABLE)):
        return None
    is_replaced = is_lost_to_a_stream or any(
        each.at > event.at and each.change.action in _MAKES_A_NEW_ONE for each in others
    )
    label = object_of(candidate)
    deadline = Deadline(event.at + retention, f"the old {label} leaves Time Travel, and UNDROP stops working")
    return Undrop(change.domain, name, label, deadline, is_replaced, needs_its_id=bool(later))
