"""Whether a later change puts an earlier one right."""

from pipeline_guardian.changes.candidates import CandidateChange
from pipeline_guardian.changes.rebuilds import TAKES_THE_NAME
from pipeline_guardian.model.changes import GIVES_SQL, WAREHOUSE_SIZES, Action, Domain, Event
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.objects import Pipe
from pipeline_guardian.model.uses import Relation

# New code mends none of these.
_NOT_IN_THE_CODE = (
    Cause.QUOTA,
    Cause.WAREHOUSE,
    Cause.STREAM_STALE,
    Cause.SOURCE_REPLACED,
    Cause.INTERNAL,
    Cause.UPSTREAM,
)


def undoes(later: Event, candidate: CandidateChange) -> bool:
    """`later` is of a kind that can, and on the same object or on all those in its schema."""
    change, earlier, fault = later.change, candidate.change, candidate.fault
    if not change.on_all and change.domain.namespace is not earlier.domain.namespace:
        return False
    match change.action:
        case Action.GRANT:
            was_revoked = earlier.action is Action.REVOKE
            gives_all_back = "ALL" in change.privileges or set(change.privileges) >= set(earlier.privileges) - {"ALL"}
            is_the_same_role = change.name == earlier.name or change.domain is not Domain.ROLE
            was_gone = earlier.action in TAKES_THE_NAME and change.on_all is not None
            reaches_it = change.grantee in {*fault.roles, earlier.grantee if was_revoked else None}
            return (gives_all_back or not was_revoked) and is_the_same_role and not was_gone and reaches_it
        case Action.CREATE | Action.REPLACE if earlier.action in TAKES_THE_NAME:
            is_renamed_back = change.other is not None and change.other == earlier.other
            return is_renamed_back or (later.role in fault.roles and not isinstance(fault.subject, Pipe))
        case Action.RENAME_COLUMN:
            return change.other == (earlier.column,)
        case Action.RESIZE:
            before, after = candidate.log.resized(later)
            return bool(before and after and WAREHOUSE_SIZES.index(after) > WAREHOUSE_SIZES.index(before))
        case Action.SET_TIMEOUT | Action.SET_QUOTA | Action.LIMIT_CONCURRENCY:
            return change.value is None or int(change.value) > int(earlier.value or 0)
    return change.column == earlier.column and change != earlier


def is_new_code(candidate: CandidateChange) -> bool:
    edits_it = candidate.change.action in GIVES_SQL and candidate.use.relation in (Relation.ITSELF, Relation.CALLS)
    return edits_it and candidate.fault.causes.isdisjoint(_NOT_IN_THE_CODE)
