"""An object's failures, what the rest of the evidence makes of their cause, and the suspension that follows."""

from collections.abc import Sequence

from pipeline_guardian.model import thresholds
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause, Failure, Sign
from pipeline_guardian.model.findings import Severity, Signal
from pipeline_guardian.model.history import Load, Outcome, Run
from pipeline_guardian.model.names import name_as_given
from pipeline_guardian.model.objects import DynamicTable, Loaded, Object, Pipe, Runner, Stream, Task
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.statements import Verb
from pipeline_guardian.model.times import Instant, iso, readable
from pipeline_guardian.model.wording import counted
from pipeline_guardian.rules.engine.facts import Facts

AMBIGUOUS = "Snowflake gives one message for an object that is gone and for a grant that is."
_UNRECOGNISED = "The error is missing or not recognised, so its cause is unknown."


def _failed_last(runner: Runner) -> Run | None:
    """Its latest run, if that failed."""
    run = runner.history.latest
    if run is None or run.outcome is not Outcome.FAILED:
        return None
    if isinstance(runner, DynamicTable) and run.when and (runner.data_timestamp or 0.0) > run.at:
        return None  # a newer inventory row shows a later success
    return run


def failure_behind_a_suspension(runner: Runner, suspended_on: Instant | None) -> Run | None:
    """Its failed latest run, unless that is known to have ended long before the suspension."""
    run = _failed_last(runner)
    if run and run.when and suspended_on and suspended_on - run.finished >= thresholds.SUSPENDED_BY_ITS_FAILURES:
        return None
    return run


def has_its_own_error(run: Run) -> bool:
    return run.failure is not None and run.failure.cause is not Cause.UPSTREAM


def failure_signal(runner: Runner, facts: Facts, noun: str) -> Signal | None:
    """The latest run failed, by Snowflake's rows or by a snapshot's word."""
    if last := _failed_last(runner):
        streak, success = runner.history.streak, runner.history.last_success
        first = streak.sample[0]
        evidence = f"the last {counted(streak.count, noun) if streak.count > 1 else noun} failed"
        if first.when:
            evidence += f", starting at {iso(first.began)}" if streak.count > 1 else f", at {iso(first.began)}"
        evidence += "."
        evidence += f" The last success was at {iso(success.began)}." if success and success.when else ""
        # An input that failed later does not mend an error of its own.
        last = next(filter(has_its_own_error, reversed(streak.sample)), last) if has_its_own_error(first) else last
        signal = Signal(Severity.HIGH, Cause.UNKNOWN, evidence, Confidence.OBSERVED, query_id=last.query_id)
        signal = replace(signal, onset=first.when and first.began, stopped_at=first.when and first.finished)
        signal = replace(signal, state="failed once" if streak.count == 1 else f"failed {streak.count:,} times")
        failure = last.failure if last.failure and last.failure.message else runner.error or last.failure
    elif runner.failed:
        signal = Signal(Severity.HIGH, Cause.UNKNOWN, "its status is failed.", Confidence.STATED)
        failure = runner.error
    else:
        return None
    return with_failure(replace(signal, stopped=True), runner, failure or Failure(), facts)


def with_failure(signal: Signal, subject: Object, failure: Failure, facts: Facts) -> Signal:
    cause = _settled_cause(subject, failure, facts)
    unknown = {Cause.MISSING_OR_UNAUTHORIZED: AMBIGUOUS, Cause.UNKNOWN: _UNRECOGNISED}.get(cause)
    return replace(signal, cause=cause, failure=failure, unknowns=(*signal.unknowns, *filter(None, [unknown])))


def _settled_cause(subject: Object, failure: Failure, facts: Facts) -> Cause:
    shows_a_change = failure.sign in (Sign.DRIFT_STATED, Sign.ONCE_COMPILED)
    if failure.cause is Cause.SCHEMA_CHANGE and not shows_a_change and not _once_worked(subject, facts):
        body = facts.pipeline.bodies.get(subject.id)
        only_copies = body and all(statement.verb is Verb.LOAD for statement in body.statements)
        loads_files = isinstance(subject, Loaded) or only_copies
        return Cause.DATA_FORMAT if loads_files or failure.sign is Sign.ABOUT_A_FILE else Cause.SQL_ERROR
    if failure.cause is Cause.SOURCE_REPLACED and isinstance(subject, Task):
        streams = streams_blamed(subject, failure, facts)
        failed_at = subject.history.latest.when if subject.history.latest else None
        if streams and all(_source_is_intact(stream, failed_at, facts) for stream in streams):
            return Cause.MISSING_OR_UNAUTHORIZED
    return failure.cause


def _once_worked(subject: Object, facts: Facts) -> bool:
    """A column error shows a change only in something that used to work."""
    if isinstance(subject, Task):
        success = subject.history.last_success
        return success is not None and (not success.when or (subject.created_on or 0.0) <= success.finished)
    if isinstance(subject, Loaded):
        worked: Load | None = subject.loads.first_success
        failed = subject.loads.failed.sample or subject.loads.partial.sample
        return not failed or (worked is not None and worked.at < failed[-1].at)
    return True  # a dynamic table's query compiled when it was created


def streams_blamed(task: Task, failure: Failure, facts: Facts) -> list[Stream]:
    """The stream that an error names, else the only one that the task reads."""
    streams = facts.pipeline.inputs(task, Stream)
    if said := failure.named("stream"):
        name = name_as_given(said)
        return [stream for stream in streams if stream.name[-1] in (name[-1], said)]
    return streams if len(streams) == 1 else []


def source_is_newer(stream: Stream, facts: Facts) -> bool:
    source = facts.pipeline.find(stream.source) if stream.source else None
    return bool(source and source.created_on and stream.created_on and source.created_on > stream.created_on)


def _source_is_intact(stream: Stream, failed_at: Instant | None, facts: Facts) -> bool:
    recreated = failed_at is not None and (stream.created_on or 0.0) > failed_at
    named = stream.source is not None and not stream.source_hidden
    return stream.stale is False and named and not recreated and not source_is_newer(stream, facts)


def failures_of(subject: Runner | Pipe) -> Sequence[Run | Load]:
    return subject.loads.failed.sample if isinstance(subject, Pipe) else subject.history.failures.sample


def suspended_state(cause: Cause, since: Instant | None) -> str:
    when = f" at {readable(since)}" if since else ""
    if cause is Cause.NEVER_RESUMED:
        return "has never been resumed"
    return "suspended itself" if cause is Cause.AUTO_SUSPENDED else f"was suspended{when}"
