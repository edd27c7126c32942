"""The writer of each fix. Its module is loaded when a plan first needs it, since a run prints few of them."""

from collections.abc import Callable
from importlib import import_module

from pipeline_guardian.model.failures import Cause
from pipeline_guardian.recovery.context import FixContext, StepText
from pipeline_guardian.rules.engine.rule import Fix

Writer = Callable[[FixContext], StepText | None]

_CAUSED_BY_ROWS = (Cause.DATA_FORMAT, Cause.CONSTRAINT, Cause.SQL_ERROR)
# A module of this package, and its function.
_WRITERS = {
    Fix.REMOVE_THE_CAUSE: ("causes", "fix_the_cause"),
    Fix.FIND_BAD_ROWS: ("bad_rows", "find_bad_rows"),
    Fix.VALIDATE_THE_LOAD: ("bad_rows", "validate_the_load"),
    Fix.LOOK_FOR_A_CHANGE: ("others", "unless_a_change_is_known"),
    Fix.BACKFILL: ("backfills", "backfill"),
    Fix.BACKFILL_AFTER_A_LOSS: ("backfills", "backfill_after_a_loss"),
    Fix.RUN_AGAIN: ("tasks", "run_again"),
    Fix.RESUME_TASKS: ("tasks", "resume_tasks"),
    Fix.SUSPEND_THE_ROOT: ("tasks", "suspend_the_root"),
    Fix.CANCEL_THE_RUN: ("tasks", "cancel_the_run"),
    Fix.RESTART_THE_GRAPH: ("tasks", "restart_the_graph"),
    Fix.UNDROP: ("undrop", "undrop"),
    Fix.KEEP_THE_SOURCE: ("streams", "keep_the_source"),
    Fix.KEEP_HISTORY_LONGER: ("streams", "keep_history_longer"),
    Fix.RECREATE_THE_STREAM: ("streams", "recreate_the_stream"),
    Fix.MOVE_THE_STREAM: ("streams", "move_the_stream"),
    Fix.SPLIT_THE_STREAM: ("streams", "split_the_stream"),
    Fix.RESUME_THE_PIPE: ("pipes", "resume_the_pipe"),
    Fix.LOAD_MISSED_FILES: ("files", "load_missed_files"),
    Fix.COPY_REFUSED_FILES: ("files", "copy_refused_files"),
    Fix.RESUME_THE_TABLE: ("dynamic_tables", "resume_the_table"),
    Fix.SET_A_TARGET_LAG: ("dynamic_tables", "set_a_target_lag"),
    Fix.KEEP_THE_INPUTS: ("dynamic_tables", "keep_the_inputs"),
    Fix.RESTART_AUTO_REFRESH: ("others", "restart_auto_refresh"),
    Fix.RESUME_THE_ALERT: ("others", "resume_the_alert"),
    Fix.USE_THE_SAFE_FORM: ("others", "use_the_safe_form"),
}


def writer_of(fix: Fix) -> Writer:
    module, function = _WRITERS[fix]
    writer: Writer = getattr(import_module(f".{module}", __package__), function)
    return writer


def write_fix(fix: Fix, context: FixContext) -> StepText | None:
    """None where it cannot apply. Any failure asks for its bad rows, and few have some, so those are sifted here."""
    failure = context.finding.signal.failure
    if fix is Fix.FIND_BAD_ROWS and (failure is None or failure.cause not in _CAUSED_BY_ROWS):
        return None
    return writer_of(fix)(context)
