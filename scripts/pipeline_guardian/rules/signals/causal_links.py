"""Ways in which one finding accounts for another, which several codes share."""

from collections.abc import Iterable

from pipeline_guardian.graph.links import EdgeRole
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause, Failure
from pipeline_guardian.model.findings import Finding, Trait
from pipeline_guardian.model.objects import DynamicTable, Object, Stream
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Candidates

_ABOUT_THE_STREAM = (Cause.STREAM_STALE, Cause.SOURCE_REPLACED, Cause.RETENTION_EXPIRED, Cause.CHANGE_TRACKING)
# These would keep a task from running whatever state its stream was in.
_NOTHING_TO_DO_WITH_DATA = (Cause.QUOTA, Cause.WAREHOUSE, Cause.PRIVILEGE, Cause.QUEUED, Cause.INTERNAL, Cause.LOCK)
# A stale stream is refused with a message of its own, and never with one of these.
_OF_THE_STATEMENT = (Cause.DATA_FORMAT, Cause.CONSTRAINT, Cause.SQL_ERROR, Cause.TIMEOUT)
# Python raises these for a bug. Had it been handling a stream's error, its traceback would show that error too.
_PYTHON_BUG = regex(r"\b(?:Key|Index|Type|Attribute|Name|ZeroDivision|Import|ModuleNotFound)Error: ")


def found_on(objects: Iterable[Object], facts: Facts, *wanted: Code | Trait) -> Candidates:
    return (facts.found(obj, *wanted) for obj in objects)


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
    streams = facts.pipeline.inputs(reader, Stream, EdgeRole.DATA | EdgeRole.GATES)
    return list(filter(None, found_on(streams, facts, Code.STREAM_STALE)))


def stale_stream_above(finding: Finding, facts: Facts) -> Candidates:
    if finding.signal.cause not in _NOTHING_TO_DO_WITH_DATA:
        stale = stale_streams_of(finding.subject, facts)
        yield from (candidate for candidate in stale if not _is_a_fault_of_its_own(finding, candidate))


def stop_above(finding: Finding, facts: Facts) -> Candidates:
    """For a fault that shows no cause of its own, or repeats word for word the error above it."""
    failure = finding.signal.failure
    message = failure.message if failure else ""
    causeless = finding.signal.cause is Cause.UPSTREAM or (
        finding.signal.cause is Cause.UNKNOWN and (not message or finding.subject.summarized)
    )
    for stop in facts.stops_above(finding.subject):
        above = stop.signal.failure
        repeated = bool(message) and above is not None and above.message == message and "[redacted]" not in message
        if (causeless or repeated) and in_time(stop, finding):
            yield stop


def dynamic_inputs_with(finding: Finding, facts: Facts, *wanted: Code | Trait) -> Candidates:
    if finding.signal.cause is Cause.UPSTREAM:
        inputs = facts.pipeline.inputs(finding.subject, DynamicTable)
        for code_or_trait in wanted:
            yield from found_on(inputs, facts, code_or_trait)


def related_stops(finding: Finding, facts: Facts) -> Candidates:
    yield from (supply.stop for supply in map(facts.findings.supply.get, finding.signal.related) if supply)


def own_error(finding: Finding, facts: Facts) -> Candidates:
    errors = facts.all_found(finding.subject, Trait.CARRIES_AN_ERROR)
    yield from (error for error in errors if error.signal.cause is finding.signal.cause)
    yield facts.found(finding.subject, Trait.SUSPENDED)
