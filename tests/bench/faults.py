"""The faults that can be planted: one or more for every cause that can start an incident."""

from dataclasses import dataclass, field

from .objects import DynamicTable, Pipe, Stream, Task

_BAD_NUMBER = "Numeric value 'n/a' is not recognized"
_BAD_COLUMN = "SQL compilation error: error line 1 at position 7 invalid identifier 'REGION'"
_TIMEOUT = "Statement reached its statement or warehouse timeout of 3,600 second(s) and was canceled."
# (cause, kind of object, effect, message or state)
KINDS = [
    (
        "missing_or_unauthorized",
        Task,
        "error",
        "SQL compilation error: Object 'RATES' does not exist or not authorized.",
    ),
    ("privilege", Task, "error", "SQL access control error: Insufficient privileges to operate on table 'RATES'"),
    ("schema_change", Task, "error", _BAD_COLUMN),
    ("timeout", Task, "error", _TIMEOUT),
    (
        "lock",
        Task,
        "error",
        "Statement '01b' has locked table 'T' in transaction 1 and this lock has not yet been released.",
    ),
    ("data_format", Task, "error", _BAD_NUMBER),
    ("constraint", Task, "error", "Duplicate row detected during DML action Row Values: [1]"),
    ("sql_error", Task, "error", "Single-row subquery returns more than one row."),
    ("user_code", Task, "error", "Python Interpreter Error: Traceback (most recent call last): KeyError: 'site'"),
    ("internal", Task, "error", "SQL execution internal error: Processing aborted due to error 300002:2; incident 2."),
    ("unknown", Task, "error", "An error that no one has seen before."),
    ("data_format", Task, "swallowed", f"Error: {_BAD_NUMBER}"),
    ("unknown", Task, "stuck", None),
    ("unknown", Task, "silent", None),
    ("operator", Task, "suspended", "USER_SUSPENDED"),
    ("ownership_changed", Task, "suspended", "GRANT_OWNERSHIP"),
    ("graph_cut", Task, "suspended", "CHILD_BECAME_ROOT"),
    ("never_resumed", Task, "suspended", None),
    ("stream_stale", Stream, "stale", "Stream '{stream}' is stale."),
    ("source_replaced", Stream, "replaced", "Base table '{table}' dropped, cannot read from stream '{stream}'"),
    ("schema_change", DynamicTable, "error", _BAD_COLUMN),
    ("change_tracking", DynamicTable, "error", "Change tracking is not enabled or has been missing for the time range"),
    ("retention_expired", DynamicTable, "error", "Time travel data is not available for table RAW."),
    (
        "not_incremental",
        DynamicTable,
        "error",
        "Dynamic table 'T' is no longer incrementalizable because of reason 'x'.",
    ),
    ("slow_refresh", DynamicTable, "slow", None),
    ("queued", DynamicTable, "queued", None),
    ("operator", DynamicTable, "suspended", "USER_SUSPENDED"),
    ("data_format", Pipe, "error", _BAD_NUMBER),
    ("data_format", Pipe, "partial", _BAD_NUMBER),
    ("file_missing", Pipe, "error", "Remote file 'a.csv' was not found."),
    ("stage_access", Pipe, "state", "STALLED_STAGE_PERMISSION_ERROR"),
    ("stage_changed", Pipe, "state", "STOPPED_STAGE_ALTERED"),
    ("cloned", Pipe, "state", "STOPPED_CLONED"),
    ("operator", Pipe, "state", "PAUSED"),
    ("queued", Pipe, "backlog", None),
    ("not_received", Pipe, "silent", None),
    ("path_mismatch", Pipe, "misrouted", None),
]
SHARED = [
    ("quota", "Warehouse 'SHARED' cannot be resumed because resource monitor 'CAP' has exceeded its quota."),
    ("warehouse", "Warehouse 'SHARED' does not exist or not authorized."),
]


@dataclass(eq=False)
class Fault:
    cause: str
    effect: str
    detail: str | None
    onset: int
    origins: list = field(default_factory=list)
    # It has had an effect. A fault on a task that has not been due since is not yet anyone's to find.
    shown: bool = False

    def plant(self, *members):
        for obj in members:
            obj.fault = self
            self.origins.append(obj)
        return self


def plant_one(members, onset, chance, kinds=KINDS):
    def fitting(kind, effect):
        roots_only = effect == "silent" and kind is Task
        candidates = (member for member in members if type(member) is kind and not member.fault)
        return [
            member
            for member in candidates
            if not roots_only or (member.every and not member.parent and not member.gated)
        ]

    cause, kind, effect, detail = chance.choice(
        [fault_kind for fault_kind in kinds if fitting(fault_kind[1], fault_kind[2])]
    )
    obj = chance.choice(fitting(kind, effect))
    if kind is Pipe and not obj.automatic and effect in ("silent", "misrouted"):
        cause = "unknown"  # with no channel, all that shows is a producer that stopped
    return Fault(cause, effect, detail, onset).plant(obj)
