"""The writer of each fix."""

from collections.abc import Callable

from pipeline_guardian.recovery.context import FixContext, StepText
from pipeline_guardian.recovery.fixes import (
    backfills,
    bad_rows,
    causes,
    dynamic_tables,
    files,
    others,
    pipes,
    streams,
    tasks,
    undrop,
)
from pipeline_guardian.rules.engine.rule import Fix

# Each gives None where it cannot apply.
WRITERS: dict[Fix, Callable[[FixContext], StepText | None]] = {
    Fix.REMOVE_THE_CAUSE: causes.fix_the_cause,
    Fix.FIND_BAD_ROWS: bad_rows.find_bad_rows,
    Fix.VALIDATE_THE_LOAD: bad_rows.validate_the_load,
    Fix.LOOK_FOR_A_CHANGE: others.unless_a_change_is_known,
    Fix.BACKFILL: backfills.backfill,
    Fix.BACKFILL_AFTER_A_LOSS: backfills.backfill_after_a_loss,
    Fix.RUN_AGAIN: tasks.run_again,
    Fix.RESUME_TASKS: tasks.resume_tasks,
    Fix.SUSPEND_THE_ROOT: tasks.suspend_the_root,
    Fix.CANCEL_THE_RUN: tasks.cancel_the_run,
    Fix.RESTART_THE_GRAPH: tasks.restart_the_graph,
    Fix.UNDROP: undrop.undrop,
    Fix.KEEP_THE_SOURCE: streams.keep_the_source,
    Fix.KEEP_HISTORY_LONGER: streams.keep_history_longer,
    Fix.RECREATE_THE_STREAM: streams.recreate_the_stream,
    Fix.MOVE_THE_STREAM: streams.move_the_stream,
    Fix.SPLIT_THE_STREAM: streams.split_the_stream,
    Fix.RESUME_THE_PIPE: pipes.resume_the_pipe,
    Fix.LOAD_MISSED_FILES: files.load_missed_files,
    Fix.COPY_REFUSED_FILES: files.copy_refused_files,
    Fix.RESUME_THE_TABLE: dynamic_tables.resume_the_table,
    Fix.SET_A_TARGET_LAG: dynamic_tables.set_a_target_lag,
    Fix.KEEP_THE_INPUTS: dynamic_tables.keep_the_inputs,
    Fix.RESTART_AUTO_REFRESH: others.restart_auto_refresh,
    Fix.RESUME_THE_ALERT: others.resume_the_alert,
    Fix.USE_THE_SAFE_FORM: others.use_the_safe_form,
}
