"""Ways in which one finding accounts for another, which several codes share."""

from collections.abc import Iterable
from itertools import islice

from pipeline_guardian.graph.links import Role
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause, Failure, Sign
from pipeline_guardian.model.findings import Finding, Trait
from pipeline_guardian.model.objects import DynamicTable, Object, Stream, Table, Task
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Candidates
from pipeline_guardian.rules.signals.counts import rows_at_stake
from pipeline_guardian.rules.signals.idempotency import backfill_in_view, retry_in_view
from pipeline_guardian.rules.signals.recent_changes import nearest_upstream

_ABOUT_THE_STREAM = (Cause.STREAM_STALE, Cause.SOURCE_REPLACED, Cause.RETENTION_EXPIRED, Cause.CHANGE_TRACKING)
# These would keep a task from running whatever state its stream was in.
_NOTHING_TO_DO_WITH_DATA = (Cause.QUOTA, Cause.WAREHOUSE, Cause.PRIVILEGE, Cause.QUEUED, Cause.INTERNAL, Cause.LOCK)
# A stale stream is refused with a message of its own, and never with one of these.
_OF_THE_STATEMENT = (Cause.DATA_FORMAT, Cause.CONSTRAINT, Cause.SQL_ERROR, Cause.TIMEOUT)
# Python raises these for a bug. Had it been handling a stream's error, its traceback would show that error too.
_PYTHON_BUG = regex(r"\b(?:Key|Index|Type|Attribute|Name|ZeroDivision|Import|ModuleNotFound)Error: ")


def found_on(objects: Iterable[Object], facts: Facts, *wanted: Code | Trait) -> Candidates:
    return (facts.found(each, *wanted) for each in objects)


def in_time(earlier: Finding, later: Finding) -> bool:
    first, second = earlier.signal.onset, later.signal.onset
    return first is None or second is None or first <= second + thresholds.ONSET_SLACK


def _could_come_from(stale: Finding, failure: Failure) -> bool:
    if failure.cause is Cause.SCHEMA_CHANGE:
        source_may_be_gone = isinstance(stale.subject, Stream) and stale.subject.source_hidden
        return source_may_be_gone or stale.signal.cause is Cause.SOURCE_REPLACED
    if failure.cause is Cause.USER_CODE:
        return not _PYTHON_BUG.search(failure.message)
    return failure.cause not in _OF_THE_STATEMENT


def _is_a_fault_of_its_own(finding: Finding, stale: Finding) -> bool:
    """Its error is not the stream's, by its wording or by coming first, and has not lasted enough to make it stale."""
    signal, went_stale = finding.signal, stale.signal.onset
    if not (signal.failure and signal.failure.message) or signal.cause in _ABOUT_THE_STREAM:
        return False
    failing_for = went_stale - signal.onset if signal.onset and went_stale else 0.0
    came_first = failing_for > thresholds.FAILING_BEFORE_STALE
    unrelated = came_first or not _could_come_from(stale, signal.failure)
    return unrelated and failing_for < thresholds.FAILING_LONG_BEFORE_STALE


def stale_streams_of(reader: Object, facts: Facts) -> list[Finding]:
    streams = facts.pipeline.inputs(reader, Stream, Role.DATA | Role.GATES)
    return list(filter(None, found_on(streams, facts, Code.STREAM_STALE)))


def stale_stream_above(finding: Finding, facts: Facts) -> Candidates:
    if finding.signal.cause not in _NOTHING_TO_DO_WITH_DATA:
        stale = stale_streams_of(finding.subject, facts)
        yield from (each for each in stale if not _is_a_fault_of_its_own(finding, each))


def stop_above(finding: Finding, facts: Facts) -> Candidates:
    """For a fault that shows no cause of its own, or repeats word for word the error above it."""
    failure = finding.signal.failure
    message = failure.message if failure else ""
    causeless = finding.signal.cause is Cause.UPSTREAM or (
        finding.signal.cause is Cause.UNKNOWN and (not message or finding.subject.summarized)
    )
    for arrival in facts.outages.reaching(finding.subject.id):
        above = arrival.stop.signal.failure
        repeated = bool(message) and above is not None and above.message == message and "[redacted]" not in message
        if (causeless or repeated) and in_time(arrival.stop, finding):
            yield arrival.stop


def _duplicates_above(finding: Finding, facts: Facts) -> Candidates:
    if finding.signal.failure and finding.signal.failure.sign is Sign.DUPLICATE_ROWS:
        read = facts.pipeline.inputs(finding.subject, Object)
        sources = [table for each in read if isinstance(each, Stream) for table in facts.pipeline.inputs(each, Table)]
        found = found_on([*read, *sources], facts, Code.DUPLICATE_DELIVERY)
        yield from (each for each in found if each and in_time(each, finding))


def task_error_explained_by(finding: Finding, facts: Facts) -> Candidates:
    yield from stale_stream_above(finding, facts)
    yield from _duplicates_above(finding, facts)
    yield from stop_above(finding, facts)


def dynamic_inputs_with(finding: Finding, facts: Facts, *wanted: Code | Trait) -> Candidates:
    if finding.signal.cause is Cause.UPSTREAM:
        inputs = facts.pipeline.inputs(finding.subject, DynamicTable)
        for each in wanted:
            yield from found_on(inputs, facts, each)


def related_stops(finding: Finding, facts: Facts) -> Candidates:
    yield from map(facts.outages.own, finding.signal.related)


def load_error_explained_by(finding: Finding, facts: Facts) -> Candidates:
    pipe, cause = finding.subject, finding.signal.cause
    if cause is Cause.FILE_MISSING:
        yield facts.found(pipe, Code.PIPE_BACKLOG, Code.PIPE_PAUSED)
    others = [facts.found(pipe, Code.PIPE_STOPPED), facts.found(pipe, Code.PIPE_LOAD_FAILURE)]
    others += found_on(facts.pipeline.before(pipe, Task), facts, Code.TASK_FAILED)
    yield from (other for other in others if other and other.signal.cause is cause)


def own_error(finding: Finding, facts: Facts) -> Candidates:
    errors = facts.all_found(finding.subject, Trait.CARRIES_AN_ERROR)
    yield from (error for error in errors if error.signal.cause is finding.signal.cause)
    yield facts.found(finding.subject, Code.STREAM_STALE, Trait.SUSPENDED)


def reason_for_a_replay(finding: Finding, facts: Facts) -> Candidates:
    """A replay is planned because of whatever else is wrong there."""
    each = finding.subject
    yield retry_in_view(each, facts) or backfill_in_view(each, facts)
    yield facts.outages.own(each.id) or facts.found(each, Code.DUPLICATE_DELIVERY, Code.TASK_OVERLAP)
    yield from (arrival.stop for arrival in facts.outages.reaching(each.id))
    yield facts.found(each, Code.IDEMPOTENCY_UNPROVEN, Code.DEDUPLICATION_UNVERIFIED)


def shortfall_explained_by(finding: Finding, facts: Facts) -> Candidates:
    """Hours are coarse, and a view that is hours late can date a table's onset before its loader's."""
    yield from related_stops(finding, facts)
    if isinstance(finding.subject, Task):  # a stuck child holds back its root's next run
        yield from found_on(facts.pipeline.task_graph(finding.subject), facts, Code.TASK_STALLED)
    onset = finding.signal.onset or 0.0
    for each in islice(nearest_upstream(finding.subject, facts), 1, None):
        above = facts.found(each, Trait.SOURCE_WENT_QUIET, Trait.LOSES_DATA)
        if above and (above.signal.onset or 0.0) <= onset + thresholds.SAME_ONSET:
            yield above
    yield facts.found(finding.subject, Trait.LOSES_DATA, Code.PIPE_NOTIFICATION_GAP, Code.FAILURE_RATE_SHIFT)


def counts_explained_by(finding: Finding, facts: Facts) -> Candidates:
    yield from rows_at_stake(finding.subject, facts)
    yield from (arrival.stop for arrival in facts.outages.reaching(finding.subject.id))
