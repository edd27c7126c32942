"""The one table of what each kind of change can do to whatever uses its object. The likelier stand first."""

from collections.abc import Callable, Collection
from enum import Enum, auto
from typing import NamedTuple

from pipeline_guardian.changes.candidates import CandidateChange
from pipeline_guardian.changes.faults import Shape
from pipeline_guardian.changes.rebuilds import TAKES_THE_NAME
from pipeline_guardian.model.changes import CHANGES_ROWS, Action
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Trait
from pipeline_guardian.model.uses import Relation
from pipeline_guardian.rules.advice.causes import BY_A_GRANT, BY_AN_OPERATOR, BY_CLOUD_SETTINGS, BY_CODE


class Effect(Enum):
    """What `impact` looks for in the end state, when a change and a use fit a mechanism."""

    LEFT_SUSPENDED = auto()
    NAME_IS_GONE = auto()
    STREAM_LOSES_ITS_SOURCE = auto()
    PIPE_LOSES_ITS_STAGE = auto()
    COLUMNS_DO_NOT_FIT = auto()
    VALUE_IS_REQUIRED = auto()
    HISTORY_IS_LOST = auto()
    PLACE_IS_LOST = auto()
    PRIVILEGE_IS_REVOKED = auto()
    GRANTS_ARE_LOST = auto()
    OWNER_IS_DROPPED = auto()
    INTEGRATION_IS_LOST = auto()
    TARGET_IS_READ_ONLY = auto()
    VIEW_IS_SUSPENDED = auto()
    CHANGES_ARE_NOT_TRACKED = auto()


class Mechanism(NamedTuple):
    actions: Collection[Action]
    relations: Relation
    causes: Collection[Cause]
    # `sentence_about` fills the slots of each sentence, such as {subject} and {object}.
    how: str
    fixed_by: str
    advice: str
    fits: Callable[[CandidateChange], bool] = lambda candidate: True
    # It also gives findings with any of these traits, whatever their cause.
    traits: Trait = Trait.NONE
    # A later change of one of these kinds, to the same object, may put it right.
    undone_by: Collection[Action] = ()
    # None where only the data, or the load on a warehouse, decides whether it does harm.
    effect: Effect | None = None
    # What it usually does to a table's rows without any error, and what else it can.
    gives: Shape = Shape.NONE
    may_give: Shape = Shape.NONE


_NEW = (Action.REPLACE, Action.CREATE)
_NEW_DEFINITION = (*_NEW, Action.REDEFINE, Action.SWAP)
_DATA = Relation.READS | Relation.WRITES | Relation.STREAMS_FROM
_ANYTHING_USED = _DATA | Relation.CALLS | Relation.LOADS_WITH | Relation.RUNS_ON | Relation.RUNS_AS | Relation.LIVES_IN
_NO_ACCESS = (Cause.MISSING_OR_UNAUTHORIZED, Cause.PRIVILEGE, Cause.WAREHOUSE)
_NO_HISTORY = (Cause.SOURCE_REPLACED, Cause.CHANGE_TRACKING, Cause.RETENTION_EXPIRED)
_BAD_ROWS = (Cause.DATA_FORMAT, Cause.CONSTRAINT)
_TOO_SLOW = (Cause.TIMEOUT, Cause.SLOW_REFRESH, Cause.QUEUED)
_IN_THE_CODE = (
    *(Cause.SQL_ERROR, Cause.USER_CODE, Cause.SCHEMA_CHANGE, Cause.MISSING_OR_UNAUTHORIZED, Cause.PRIVILEGE),
    *(*_BAD_ROWS, Cause.TIMEOUT, Cause.SLOW_REFRESH, Cause.PATH_MISMATCH),
)
_RESTORED = (Action.UNDROP, Action.CREATE, Action.REPLACE, Action.GRANT)
_KEEP_THE_TABLE = "Stop the job from replacing {object}: {keep}."

ANY_RELATION = ~Relation(0)

NOT_KNOWN = Mechanism(
    tuple(Action),
    ANY_RELATION,
    (),
    "Only its object and its time point to it. How it would do this to {subject} is not known.",
    BY_AN_OPERATOR,
    "Ask whoever changed {object} what the statement was meant to do.",
)
ROWS_WERE_CHANGED = Mechanism(
    CHANGES_ROWS,
    Relation.READS | Relation.STREAMS_FROM,
    _BAD_ROWS,
    "{subject} reads it, and it may now hold a value or a repeated key that it did not before, or lack a key.",
    BY_AN_OPERATOR,
    "Look at the rows of {object} that this statement changed, and have the wrong ones corrected.",
)
HELD_A_LOCK = Mechanism(
    (Action.HOLD_LOCK,),
    Relation.WRITES,
    (Cause.LOCK, Cause.TIMEOUT),
    "{subject} had to wait for it.",
    BY_AN_OPERATOR,
    "Have the transaction that locked {object} ended if it is still open, and run that job at another time.",
    traits=Trait.RUNS_LONG,
)
RAN_DURING_A_REBUILD = Mechanism(
    TAKES_THE_NAME,
    _ANYTHING_USED,
    _NO_ACCESS,
    "Nothing had that name until it was created again, and a failed run of {subject} overlaps that time.",
    BY_CODE,
    "Change the job that rebuilds {object} so that the name is never missing: {rebuild}. It is back, so nothing needs"
    " to be restored.",
    fits=CandidateChange.is_half_of_a_rebuild,
)
LEFT_ON_THE_OLD_TABLE = Mechanism(
    (Action.SWAP, Action.RENAME),
    Relation.STREAMS_FROM,
    (),
    "A stream stays on the old table, which no longer gets rows.",
    BY_CODE,
    _KEEP_THE_TABLE,
    traits=Trait.ON_AN_OLD_TABLE,
    gives=Shape.LATE | Shape.SHORT,
)
MECHANISMS = (
    Mechanism(
        (Action.SUSPEND,),
        Relation.ITSELF | Relation.LIVES_IN,
        (Cause.OPERATOR,),
        "Nothing has resumed it since.",
        BY_AN_OPERATOR,
        "Ask whoever stopped {object} whether the reason still holds. If a deployment did, make it resume"
        " what it suspends even when it fails.",
        fits=CandidateChange.stopped_it,
        traits=Trait.SUSPENDED,
        undone_by=(Action.RESUME,),
        effect=Effect.LEFT_SUSPENDED,
    ),
    Mechanism(
        _NEW,
        Relation.ITSELF,
        (Cause.NEVER_RESUMED,),
        "A new task starts suspended, and nothing has resumed it.",
        BY_AN_OPERATOR,
        "Add the resume of {object} to the deployment: children first, then the root.",
        effect=Effect.LEFT_SUSPENDED,
    ),
    Mechanism(
        (Action.TRANSFER_OWNERSHIP,),
        Relation.ITSELF,
        (Cause.OWNERSHIP_CHANGED, Cause.GRAPH_CUT, *_NO_ACCESS),
        "A task is suspended when its owner changes, and then runs with the new owner's privileges.",
        BY_A_GRANT,
        "Give {grantee} the warehouse and the data that {subject} needs, and EXECUTE TASK if it is a task.",
        effect=Effect.LEFT_SUSPENDED,
    ),
    Mechanism(
        (Action.REMOVE_PREDECESSOR, *TAKES_THE_NAME, Action.REPLACE),
        Relation.ITSELF | Relation.FOLLOWS,
        (Cause.GRAPH_CUT,),
        "That left {subject} with no predecessor, so Snowflake suspended it.",
        BY_CODE,
        "Add the predecessor to {subject} again, with ALTER TASK ... ADD AFTER.",
        effect=Effect.LEFT_SUSPENDED,
    ),
    Mechanism(
        (Action.REVOKE,),
        _ANYTHING_USED,
        _NO_ACCESS,
        "{subject} runs with that role's privileges.",
        BY_A_GRANT,
        "Ask whether the revoke was meant. If not, grant {privileges} on {object} to {grantee} again.",
        fits=CandidateChange.revokes_what_it_needs,
        undone_by=(Action.GRANT,),
        effect=Effect.PRIVILEGE_IS_REVOKED,
    ),
    Mechanism(
        (Action.DROP, *_NEW, Action.SWAP, Action.RENAME, Action.STOP_CHANGE_TRACKING),
        Relation.STREAMS_FROM,
        (Cause.SOURCE_REPLACED, Cause.STREAM_STALE),
        "A stream belongs to the old object and its change history, so it can no longer be read.",
        BY_CODE,
        _KEEP_THE_TABLE,
        fits=CandidateChange.is_the_streams_source,
        effect=Effect.STREAM_LOSES_ITS_SOURCE,
    ),
    RAN_DURING_A_REBUILD,
    Mechanism(
        TAKES_THE_NAME,
        _ANYTHING_USED,
        (*_NO_ACCESS, Cause.STAGE_CHANGED),
        "{subject} still uses it by that name.",
        BY_AN_OPERATOR,
        "Bring {object} back under that name and with its grants, or change {subject} to use what took its place.",
        fits=CandidateChange.is_not_ruled_out,
        undone_by=_RESTORED,
        effect=Effect.NAME_IS_GONE,
    ),
    Mechanism(
        (*_NEW, Action.SWAP),
        _ANYTHING_USED,
        _NO_ACCESS,
        "The new object does not have the grants that the old one had.",
        BY_A_GRANT,
        "Grant {owner} its privileges on {object} again, and add COPY GRANTS to the statement that replaces it.",
        fits=CandidateChange.loses_grants,
        undone_by=(Action.GRANT,),
        effect=Effect.GRANTS_ARE_LOST,
    ),
    Mechanism(
        (Action.TRANSFER_OWNERSHIP,),
        _ANYTHING_USED,
        _NO_ACCESS,
        "{subject} does not run as that role, and may have lost its access with the move.",
        BY_A_GRANT,
        "Grant {owner} its privileges on {object} again.",
        fits=CandidateChange.takes_ownership_away,
        undone_by=(Action.GRANT,),
        effect=Effect.GRANTS_ARE_LOST,
    ),
    Mechanism(
        (Action.DROP_COLUMN, Action.RENAME_COLUMN),
        _DATA,
        (Cause.SCHEMA_CHANGE,),
        "{subject} still expects that column.",
        BY_CODE,
        "Change {subject} to do without {column}, or have that column put back in {object}.",
        fits=CandidateChange.removes_the_column,
        undone_by=(Action.ADD_COLUMN, Action.RENAME_COLUMN),
        effect=Effect.COLUMNS_DO_NOT_FIT,
    ),
    Mechanism(
        (Action.ADD_COLUMN,),
        _DATA,
        (Cause.SCHEMA_CHANGE,),
        "{subject} depends on which columns there are, as SELECT * or a load with no column list does.",
        BY_CODE,
        "Name the columns in {subject}, or add {column} on the other side too.",
        fits=CandidateChange.adds_a_column_too_many,
        undone_by=(Action.DROP_COLUMN,),
        effect=Effect.COLUMNS_DO_NOT_FIT,
    ),
    Mechanism(
        (Action.RETYPE_COLUMN,),
        _DATA,
        (Cause.DATA_FORMAT,),
        "A value no longer fits the column that it is written to.",
        BY_CODE,
        "Widen the target's column {column} until the values fit. The data itself may be right.",
        fits=CandidateChange.changes_what_fits,
        undone_by=(Action.RETYPE_COLUMN,),
    ),
    Mechanism(
        (Action.REQUIRE_VALUE, Action.ADD_CONSTRAINT),
        Relation.WRITES,
        (Cause.CONSTRAINT,),
        "{subject} writes rows that the table now refuses.",
        BY_CODE,
        "Change {subject} to write rows that {object} accepts, or take the constraint off again.",
        fits=CandidateChange.refuses_the_row,
        undone_by=(Action.ALLOW_NULL, Action.DROP_COLUMN),
        effect=Effect.VALUE_IS_REQUIRED,
    ),
    Mechanism(
        (Action.DROP, *_NEW, Action.SWAP, Action.STOP_CHANGE_TRACKING),
        Relation.READS,
        (*_NO_HISTORY, Cause.NOT_INCREMENTAL),
        "An incremental refresh needs the change history of its source, and that is now missing.",
        BY_CODE,
        "Give {object} {history} again, and recreate {subject} if it still cannot refresh.",
        fits=CandidateChange.is_under_a_dynamic_table,
        traits=Trait.DOES_EXTRA_WORK,
        effect=Effect.HISTORY_IS_LOST,
    ),
    Mechanism(
        (Action.SET_POLICY,),
        Relation.READS,
        (Cause.NOT_INCREMENTAL,),
        "A policy on a source can rule out an incremental refresh, or force a rebuild.",
        BY_CODE,
        "Rewrite the policy on {object} without context functions, or recreate {subject} with REFRESH_MODE = FULL.",
        undone_by=(Action.SET_POLICY,),
        effect=Effect.HISTORY_IS_LOST,
    ),
    Mechanism(
        (Action.SET_RETENTION,),
        Relation.READS | Relation.STREAMS_FROM,
        (Cause.RETENTION_EXPIRED, Cause.STREAM_STALE),
        "The changes that {subject} had not yet read are kept only for that long.",
        BY_AN_OPERATOR,
        "Raise the retention of {object} again. That does not bring back the history that has expired.",
        fits=CandidateChange.shortens_retention,
    ),
    Mechanism(
        (Action.SET_MONITOR,),
        Relation.RUNS_ON | Relation.LIVES_IN,
        (Cause.QUOTA,),
        "That monitor has used its quota, so the warehouse cannot resume.",
        BY_AN_OPERATOR,
        "Put {object} back under its earlier resource monitor, or have the quota of {other} raised.",
        fits=CandidateChange.sets_the_spent_monitor,
        undone_by=(Action.SET_MONITOR,),
    ),
    Mechanism(
        (Action.SET_QUOTA, Action.REPLACE),
        Relation.RUNS_ON,
        (Cause.QUOTA,),
        "It has used more than that allows, so its warehouses cannot resume.",
        BY_AN_OPERATOR,
        "Ask whether the new limit of {object} was meant. If not, have it raised again.",
        fits=CandidateChange.limits_the_spent_monitor,
        undone_by=(Action.SET_QUOTA,),
    ),
    Mechanism(
        (Action.STOP_AUTO_RESUME, Action.SUSPEND),
        Relation.RUNS_ON,
        (Cause.WAREHOUSE,),
        "{subject} runs on that warehouse.",
        BY_AN_OPERATOR,
        "Resume {object}, and set AUTO_RESUME = TRUE on it.",
        fits=CandidateChange.stops_the_warehouse,
        undone_by=(Action.RESUME,),
    ),
    Mechanism(
        (Action.SET_TIMEOUT,),
        Relation.ITSELF | Relation.RUNS_ON | Relation.LIVES_IN,
        (Cause.TIMEOUT, Cause.QUEUED),
        "{subject} takes longer than that.",
        BY_AN_OPERATOR,
        "Raise the timeout on {object} again.",
        fits=CandidateChange.sets_the_timeout_that_was_hit,
        undone_by=(Action.SET_TIMEOUT,),
    ),
    Mechanism(
        (Action.RESIZE,),
        Relation.RUNS_ON,
        (*_TOO_SLOW, Cause.WAREHOUSE),
        "{subject} runs on it, and a smaller warehouse takes longer over the same work.",
        BY_AN_OPERATOR,
        "Set {object} back to its earlier size, or move {subject} to a larger warehouse.",
        fits=CandidateChange.shrinks_the_warehouse,
        traits=Trait.RUNS_LONG,
        undone_by=(Action.RESIZE,),
    ),
    Mechanism(
        (Action.LIMIT_CONCURRENCY,),
        Relation.RUNS_ON,
        (Cause.QUEUED,),
        "Fewer queries can run on it at once, so {subject} waits in its queue.",
        BY_AN_OPERATOR,
        "Give {object} its earlier clusters and concurrency, or move {subject} to a quieter warehouse.",
        undone_by=(Action.LIMIT_CONCURRENCY,),
    ),
    Mechanism(
        (Action.SET_WAREHOUSE,),
        Relation.ITSELF,
        (*_NO_ACCESS, *_TOO_SLOW, Cause.QUOTA),
        "It has not run as before since it moved.",
        BY_AN_OPERATOR,
        "Move {subject} back, or make sure that the new warehouse is large enough, can resume and is"
        " granted to {owner}.",
        fits=CandidateChange.moves_to_the_warehouse,
        traits=Trait.RUNS_LONG,
        undone_by=(Action.SET_WAREHOUSE,),
    ),
    Mechanism(
        (*_NEW, Action.SET_URL),
        Relation.LOADS_WITH,
        (Cause.STAGE_CHANGED,),
        "A pipe is tied to its stage as that was when the pipe was created.",
        BY_AN_OPERATOR,
        "Check that {object} points where it should. Then recreate {subject}, which erases its memory of loaded files.",
        fits=CandidateChange.is_not_ruled_out,
        effect=Effect.PIPE_LOSES_ITS_STAGE,
    ),
    Mechanism(
        (*_NEW, Action.DROP, Action.SET_URL, Action.SET_ACCESS),
        Relation.LOADS_WITH,
        (Cause.STAGE_ACCESS, Cause.FILE_MISSING, Cause.PATH_MISMATCH, Cause.NOT_RECEIVED),
        "{subject} reaches its files through it.",
        BY_CLOUD_SETTINGS,
        "Compare the settings of {object} with the bucket's path and trust policy, and correct whichever is behind.",
        fits=CandidateChange.changes_the_way_to_the_files,
        undone_by=(Action.SET_URL, Action.SET_ACCESS),
    ),
    Mechanism(
        (*_NEW, Action.REDEFINE, Action.SET_FORMAT),
        Relation.LOADS_WITH,
        (*_BAD_ROWS, Cause.SCHEMA_CHANGE),
        "{subject} reads its files with those settings.",
        BY_CODE,
        "Compare the settings of {object} with a refused file, and put back the one that changed.",
        fits=CandidateChange.changes_how_files_are_read,
        undone_by=(Action.SET_FORMAT, Action.REPLACE),
    ),
    Mechanism(
        (*_NEW, Action.REDEFINE, Action.EDIT),
        Relation.ITSELF | Relation.CALLS,
        _IN_THE_CODE,
        "{subject} has run the new code since then.",
        BY_CODE,
        "Compare {object} with its earlier version, and correct it or roll it back.",
        fits=CandidateChange.is_the_code_that_failed,
        traits=Trait.RUNS_LONG | Trait.DOES_EXTRA_WORK | Trait.WRITES_NOTHING,
        effect=Effect.HISTORY_IS_LOST,
    ),
    Mechanism(
        (*_NEW_DEFINITION, Action.UNSEEN_DDL),
        _DATA,
        (Cause.SCHEMA_CHANGE,),
        "Its columns may no longer be the ones that {subject} expects.",
        BY_CODE,
        "Compare the columns of {object} with those that {subject} uses. Change the SQL to match, or undo the change.",
        fits=CandidateChange.may_have_changed_the_columns,
        effect=Effect.COLUMNS_DO_NOT_FIT,
    ),
    Mechanism(
        _NEW_DEFINITION,
        Relation.WRITES,
        _BAD_ROWS,
        "Its columns may now refuse values that the old ones took.",
        BY_CODE,
        "Compare the column types and constraints of {object} with its earlier ones.",
        fits=CandidateChange.redefines_the_target,
    ),
    Mechanism(
        _NEW_DEFINITION,
        Relation.READS,
        _BAD_ROWS,
        "{subject} reads it, and it may now hold rows of a kind that it did not before.",
        BY_CODE,
        "Look for the bad rows in {object}, and correct the statement that built it.",
        fits=CandidateChange.is_a_statement,
        effect=Effect.HISTORY_IS_LOST,
    ),
    ROWS_WERE_CHANGED,
    LEFT_ON_THE_OLD_TABLE,
    Mechanism(
        # After a DROP, CREATE IF NOT EXISTS is not harmless.
        (*_NEW, Action.SWAP, Action.DROP_COLUMN, Action.HARMLESS),
        Relation.ITSELF,
        (),
        "That discarded what was there, and raised no error.",
        BY_CODE,
        "Have the job change {object} in place, or leave it alone where it exists.",
        traits=Trait.EMPTIED_BY_DDL,
    ),
    Mechanism(
        _NEW,
        Relation.SHARES_WITH,
        (),
        "It consumes {subject} too, and each commit takes the rows from the other consumers.",
        BY_CODE,
        "Give {object} a stream of its own.",
        traits=Trait.HAS_RIVAL_CONSUMERS,
    ),
    Mechanism(
        (Action.SET_DOWNSTREAM, *_NEW, Action.REDEFINE),
        Relation.ITSELF,
        (),
        "A DOWNSTREAM table refreshes only when a dynamic table that reads it does, and none does.",
        BY_CODE,
        "Give {object} a target lag again.",
        fits=CandidateChange.may_have_set_the_lag,
        traits=Trait.HAS_NO_SCHEDULE,
    ),
    Mechanism(
        _NEW,
        Relation.ITSELF,
        (),
        "A new stream has no offset, and a new pipe has no memory of loaded files.",
        BY_CODE,
        "Create {object} with IF NOT EXISTS.",
        effect=Effect.PLACE_IS_LOST,
    ),
    Mechanism(
        (Action.TRANSFER_OWNERSHIP,),
        Relation.ITSELF,
        (),
        "The objects of a dropped role pass to the role that dropped it.",
        BY_A_GRANT,
        "Give {subject} to a role that has the privileges it needs.",
        effect=Effect.OWNER_IS_DROPPED,
    ),
    Mechanism(
        (Action.DROP, Action.REPLACE, Action.SET_ACCESS),
        Relation.LOADS_WITH,
        (),
        "A stage or a pipe is tied to its integration, and not to that name.",
        BY_CLOUD_SETTINGS,
        "Set {object} on the stage again.",
        effect=Effect.INTEGRATION_IS_LOST,
    ),
    Mechanism(
        _NEW_DEFINITION,
        Relation.WRITES,
        (),
        "A view or a dynamic table takes no rows from DML.",
        BY_CODE,
        "Retire {subject}, or change it to write to a table.",
        effect=Effect.TARGET_IS_READ_ONLY,
    ),
    Mechanism(
        (*_NEW_DEFINITION, Action.DROP_COLUMN, Action.RENAME_COLUMN, Action.RETYPE_COLUMN),
        Relation.READS,
        (),
        "A materialized view is suspended when its table is replaced, or any column of that is changed or dropped.",
        BY_CODE,
        "Recreate {subject}.",
        effect=Effect.VIEW_IS_SUSPENDED,
    ),
    Mechanism(
        (*_NEW, Action.STOP_CHANGE_TRACKING),
        Relation.READS,
        (),
        "The CHANGES clause needs the change history of its table.",
        BY_CODE,
        "Keep CHANGE_TRACKING = TRUE on {object}.",
        effect=Effect.CHANGES_ARE_NOT_TRACKED,
    ),
)
