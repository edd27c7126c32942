"""STREAM_OFFSET_AT_RISK: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.graph.failing_statement import FailingStatement
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause, Failure, Sign
from pipeline_guardian.model.findings import Finding, Severity, Signal
from pipeline_guardian.model.history import Run
from pipeline_guardian.model.names import name_as_given
from pipeline_guardian.model.objects import Object, Task, history_of
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.statements import ADDS_NO_ROWS
from pipeline_guardian.model.times import iso
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.backfill_invariants import BACKFILL_RECORDED
from pipeline_guardian.rules.advice.invariants import CONSUMES_ATOMICALLY
from pipeline_guardian.rules.advice.missed_windows import of_a_lost_batch
from pipeline_guardian.rules.advice.steps import BACKFILL_AFTER_A_LOSS, USE_A_TRANSACTION
from pipeline_guardian.rules.engine.facts import Facts, listing
from pipeline_guardian.rules.engine.rule import Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.causal_links import own_error
from pipeline_guardian.rules.signals.current_failure import with_failure
from pipeline_guardian.rules.signals.streams import ExposedRead, exposed_read


def _may_have_come_after(failure: Failure, place: FailingStatement | None, read: ExposedRead) -> bool:
    if failure.sign is Sign.NEVER_STARTED or failure.cause in (Cause.STREAM_STALE, Cause.SOURCE_REPLACED):
        return False
    if place and read.consumer.writes and not read.into_temporary_table:
        return set(read.consumer.writes) <= set(place.committed)
    places = [index for index, statement in enumerate(read.statements) if place and statement == place.statement]
    if not places and (said := failure.named("table", "object")):
        last = name_as_given(said)[-1]
        names = ([name[-1] for name in statement.reads + statement.writes] for statement in read.statements)
        places = [index for index, used in enumerate(names) if last in used]
    return not places or max(places) > read.committed


def _safely_landed(task: Task, runs: list[Run], read: ExposedRead, facts: Facts) -> list[Object]:
    """The tables that hold the batch, if each run is known to have committed it there and no later run clears them."""
    places = [facts.derived.failing_statement(task, run) for run in runs]
    landing = set(read.consumer.writes)
    earlier = read.statements[: read.committed + 1]
    clearing = (statement for statement in earlier if statement.clears or statement.verb in ADDS_NO_ROWS)
    if read.into_temporary_table or any(landing.intersection(statement.writes) for statement in clearing):
        return []
    if not all(place and landing <= set(place.committed) for place in places):
        return []
    return [table for name in read.consumer.writes if (table := facts.pipeline.find(name))]


def _may_be_lost(finding: Finding, _: Facts | None = None) -> bool:
    return finding.signal.severity >= Severity.HIGH


def _offset_at_risk(task: Task, facts: Facts) -> Signal | None:
    body = facts.pipeline.bodies.get(task.id)
    if not task.history.failures.count or body is None:
        return None
    read = exposed_read(task, facts)
    if read is None:
        if not body.visible:
            problem = "Whether a failed run had already consumed a stream was not checked, as its SQL is hidden"
            facts.remark(problem, "Compare the run's statements in QUERY_HISTORY with its error.", task)
        return None
    streams, lost = read.streams, read.into_temporary_table
    runs = [
        run
        for run in task.history.failures.sample
        if run.failure
        and _may_have_come_after(run.failure, facts.derived.failing_statement(task, run), read)
        and (not run.when or run.finished >= (task.created_on or 0.0))
    ]
    if not runs:
        return None
    when = f" at {iso(runs[0].began)}" if runs[0].when else ""
    signal = Signal(
        Severity.CRITICAL if lost else Severity.HIGH,
        Cause.UNKNOWN,
        f"a run went wrong{when}, and the body commits its read of {listing(streams)}"
        f" before later statements run.{' The rows were only in a temporary table.' if lost else ''}",
        Confidence.DERIVED,
        unknowns=("Whether the stream held rows in that run.",),
        onset=runs[0].when,
        query_id=runs[0].query_id,
        related=tuple(stream.id for stream in streams),
    )
    if landed := _safely_landed(task, runs, read, facts):
        evidence = (
            f"a run went wrong{when}, after it had committed the rows of {listing(streams)} to {listing(landed)}."
            " Those rows need no backfill. Only the later statements did not run."
        )
        severity = Severity.LOW if task.history.latest is task.history.last_success else Severity.MEDIUM
        signal = replace(signal, severity=severity, evidence=evidence, unknowns=())
    return with_failure(signal, task, runs[0].failure or Failure(), facts)


RULE = Rule(
    Code.STREAM_OFFSET_AT_RISK,
    (Task,),
    _offset_at_risk,
    stage=Stage.STATES,
    source="task_history and its SQL",
    explained_by=own_error,
    windows=of_a_lost_batch,
    headline="failed after it may have consumed a stream",
    meaning="A run failed after its body may have committed a read of a stream, so that batch may never have arrived."
    " A single statement or an open transaction is safe. Later successes do not lower it.",
    severity="high; critical if the batch went into a temporary table; medium if the failing statement shows that it"
    " is committed in a table that keeps it, and low once the task succeeds again",
    steps=(
        RecoveryStep(
            Phase.PRESERVE,
            "Note when the last good run of {name} started. The lost changes begin there.",
            queries.task_runs,
            when=lambda finding, facts: _may_be_lost(finding) and not history_of(finding.subject).last_success,
        ),
        USE_A_TRANSACTION,
        replace(BACKFILL_AFTER_A_LOSS, when=_may_be_lost),
    ),
    invariants=(replace(BACKFILL_RECORDED, applies=_may_be_lost), CONSUMES_ATOMICALLY),
)
