"""Recovery steps that several codes share. A step that asks for rows applies only if the evidence lacks them."""

from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Trait
from pipeline_guardian.model.names import may_be_the_same, name_as_given
from pipeline_guardian.model.objects import Object, Pipe, history_of
from pipeline_guardian.model.records import replace
from pipeline_guardian.rules.advice import count_queries, queries
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import FindingQuery, Fix, Phase, RecoveryStep

DUPLICATES = FindingQuery(count_queries.duplicates)
WINDOW_COUNTS = FindingQuery(count_queries.window_counts)
DML_HISTORY = FindingQuery(lambda finding, _: queries.dml_history(finding.subject))
ERROR_TABLE_COUNT = FindingQuery(count_queries.set_aside)


def lacks_its_history(finding: Finding, _: Facts) -> bool:
    return not history_of(finding.subject).total


def lacks_its_error(finding: Finding, facts: Facts) -> bool:
    failure = finding.signal.failure
    return lacks_its_history(finding, facts) or failure is None or not failure.message


def lacks_its_row(finding: Finding, _: Facts) -> bool:
    return not finding.subject.listed or finding.subject.only_typed


def lacks_a_reason(finding: Finding, facts: Facts) -> bool:
    return lacks_its_row(finding, facts) or finding.signal.cause is Cause.UNKNOWN


def _lacks_its_last_load(finding: Finding, _: Facts) -> bool:
    pipe = finding.subject
    return not isinstance(pipe, Pipe) or pipe.only_typed or pipe.status is None or pipe.status.state is None


def _table_exists(finding: Finding, facts: Facts) -> bool:
    """No error or state says that it is gone."""
    table = finding.subject
    for writer in facts.pipeline.before(table, Object):
        if isinstance(writer, Pipe) and writer.status and writer.status.state == "STOPPED_MISSING_TABLE":
            return False
        error = facts.found(writer, Trait.FAILED)
        failure = error.signal.failure if error and error.signal.cause is Cause.MISSING_OR_UNAUTHORIZED else None
        if failure and any(may_be_the_same(name_as_given(name), table.name) for _, name in failure.names):
            return table.listed
    return True


SAVE_PIPE_STATUS = RecoveryStep(
    Phase.PRESERVE,
    "Save the status of {name}. Its lastIngestedTimestamp is where a reload must start.",
    queries.pipe_status,
    when=_lacks_its_last_load,
)
CONFIRM_THE_STATE = RecoveryStep(
    Phase.CHECK, "Just before the first change, check that {name} is still as this report shows it.", queries.state
)
FIND_BAD_ROWS = RecoveryStep(
    Phase.CHECK,
    "Find the rows that {name} fails on.",
    queries.history,
    risk="cost: it scans the source, and shows you its rows",
    stop_if="It returns no row. Then the rows have since been changed, or another expression fails.",
    fix=Fix.FIND_BAD_ROWS,
)
VALIDATE_THE_LOAD = RecoveryStep(
    Phase.PRESERVE,
    "List the rows that {name} rejected.",
    queries.loads,
    risk="cost: it reads the files again, and shows you their rows",
    stop_if="It is refused. It does not support a COPY that transforms JSON or Parquet, or MATCH_BY_COLUMN_NAME.",
    fix=Fix.VALIDATE_THE_LOAD,
)
COUNT_DUPLICATES = RecoveryStep(
    Phase.CHECK, "Count the duplicates in {name}.", DUPLICATES, risk="cost: it scans the table", when=_table_exists
)
FIX_THE_CAUSE = RecoveryStep(
    Phase.CHANGE,
    None,
    queries.history,
    risk="freshness: a wrong change can also stop whatever else uses the same object, role or warehouse",
    stop_if="The fault has changed since this report, or the fix would drop or replace something that is not saved.",
    unless=(Cause.UPSTREAM, Cause.STREAM_STALE),
    fix=Fix.REMOVE_THE_CAUSE,
)
BACKFILL = RecoveryStep(
    Phase.REPLAY,
    "Backfill what {name} missed, with a statement that is safe to run twice.",
    queries.history,
    risk="duplicates: part of the window may have arrived, so a backfill must pass over the rows that are there",
    stop_if="The source no longer holds the window, or has several rows for one key and the statement picks none.",
    fix=Fix.BACKFILL,
)
BACKFILL_AFTER_A_LOSS = replace(BACKFILL, fix=Fix.BACKFILL_AFTER_A_LOSS)
RESUME_AFTER_A_BACKFILL = RecoveryStep(
    Phase.REPLAY,
    "Resume the task that the backfill suspended.",
    queries.show,
    risk="cost: the first run takes all that has come since the backfill",
    stop_if="The backfill has not run to its end.",
    resumes=True,
)
RELOAD_MISSED_FILES = RecoveryStep(
    Phase.REPLAY,
    "Refresh {name} from the time of its last load. That reaches back 7 days, and skips files that failed.",
    queries.loads,
    risk="duplicates: a recreated pipe has forgotten its own loads, and only MODIFIED_AFTER prevents repeats",
    stop_if="The pipe is not running, or the files were loaded another way than by COPY into this table.",
    fix=Fix.LOAD_MISSED_FILES,
    unless=(Cause.CLONED,),
)
PROVE_IDEMPOTENCY = RecoveryStep(
    Phase.CHECK,
    "Before any replay, make sure that reloading through {name} adds no row twice, and note what you reload.",
    queries.ddl,
    stop_if="The write is a plain append or has no key. Replay only after the window is cleared or a key is agreed.",
)
USE_A_TRANSACTION = RecoveryStep(
    Phase.CHANGE,
    "In {name}, put the read of the stream and every write that depends on it in one transaction, with no DDL.",
    queries.ddl,
    risk="loss: until then, each failure can drop a batch",
    stop_if="A CREATE or another DDL statement remains inside the transaction: it commits.",
)
COUNT_ROWS = RecoveryStep(
    Phase.CHECK,
    "Count the rows of {name}, and compare them with the source's.",
    WINDOW_COUNTS,
    risk="cost: it scans the table",
    stop_if="The two sides do not count the same window in the same time zone.",
    when=_table_exists,
)
ASK_THE_PRODUCER = RecoveryStep(
    Phase.CHECK,
    "Ask whoever sends the data for {name} what changed. The query shows whether more has come since.",
    queries.history,
    stop_if="The source really was quiet, as on a holiday.",
    origin_only=True,
)
