"""STREAM_STALE: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.flow.last_reads import last_read
from pipeline_guardian.model.changes import Domain
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.objects import Stream
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import Instant, iso
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.backfill_invariants import BACKFILL_RECORDED
from pipeline_guardian.rules.advice.invariants import STREAM_FRESH
from pipeline_guardian.rules.advice.steps import BACKFILL_AFTER_A_LOSS, lacks_its_row
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.needs import the_dataset
from pipeline_guardian.rules.engine.rule import Fix, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.current_failure import source_is_newer, streams_blamed

_STALE_CAUSES = (Cause.STREAM_STALE, Cause.SOURCE_REPLACED)


def _error_naming(stream: Stream, facts: Facts) -> Finding | None:
    for task in facts.derived.uses[stream.id].readers:
        error = facts.found(task, Trait.FAILED)
        if not error or not error.signal.failure or error.signal.cause not in _STALE_CAUSES:
            continue
        run = task.history.latest
        recreated = run and run.when and (stream.created_on or 0.0) > run.began
        if not recreated and any(blamed is stream for blamed in streams_blamed(task, error.signal.failure, facts)):
            return error
    return None


def _stale(stream: Stream, facts: Facts) -> Signal | None:
    error, stated = _error_naming(stream, facts), stream.error
    said_stale = stated is not None and stated.cause is Cause.STREAM_STALE and stream.stale is None
    if not stream.stale and not error and not said_stale:
        return None
    expired = bool(stream.stale_after and facts.now and stream.stale_after <= facts.now)
    replaced = source_is_newer(stream, facts) or (stream.source_hidden and not expired)
    replaced |= Cause.SOURCE_REPLACED in (error and error.signal.cause, stated and stated.cause)
    named_by = None if stream.stale else error
    onset = stream.stale_after if expired else error.signal.onset if error else None
    return Signal(
        Severity.CRITICAL,
        Cause.SOURCE_REPLACED if replaced else Cause.STREAM_STALE,
        _evidence(stream, named_by, expired=expired),
        Confidence.OBSERVED,
        unknowns=("How many changes were never read.",),
        onset=onset,
        failure=stated,
        stopped=True,
        stopped_at=onset,
        source="task_history" if named_by else "streams",
    )


def _evidence(stream: Stream, named_by: Finding | None, *, expired: bool) -> str:
    evidence = f"an error of {named_by.subject.id} names it" if named_by else "it is reported stale"
    if expired and stream.stale_after:
        evidence += f", and stale_after was {iso(stream.stale_after)}"
    return f"{evidence}. Its source is dropped or hidden." if stream.source_hidden else f"{evidence}."


def _last_read(finding: Finding, facts: Facts) -> Instant | None:
    stream, derived = finding.subject, facts.derived
    return last_read(stream, derived.uses[stream.id].readers, derived) if isinstance(stream, Stream) else None


def _lacks_its_grants(finding: Finding, facts: Facts) -> bool:
    return not facts.derived.role_tree.grants_on(Domain.STREAM, finding.subject.name)


RULE = Rule(
    Code.STREAM_STALE,
    (Stream,),
    _stale,
    stage=Stage.REVEALED,
    needs=(
        the_dataset(
            "streams", "Whether these streams are stale is unknown", unmet=lambda stream, _: stream.stale is None
        ),
    ),
    source="streams",
    traits=Trait.STOPS_DELIVERY | Trait.LOSES_DATA,
    missing_since=_last_read,
    headline="is stale",
    meaning="Snowflake reports the stream stale, or an error names it so. Its unread changes are lost to it,"
    " unless a read still works: `stale` means that Snowflake expects the stream to be stale.",
    severity="critical; low if it is dormant",
    steps=(
        RecoveryStep(
            Phase.PRESERVE, "Save the source, mode and stale_after of {name}.", queries.show, when=lacks_its_row
        ),
        RecoveryStep(
            Phase.PRESERVE,
            "Save the grants on {name}, which a new stream may not keep.",
            queries.grants_on,
            when=_lacks_its_grants,
        ),
        RecoveryStep(
            Phase.CHANGE,
            "While Time Travel has it, UNDROP the old source of {name}.",
            queries.show,
            risk="loss: rows that are loaded between the rename and the UNDROP fail, so pause the loader",
            stop_if="The replace removed rows on purpose, which UNDROP would bring back, or the new table has other"
            " columns. Then keep the new table.",
            fix=Fix.UNDROP,
            urgent=True,
        ),
        RecoveryStep(
            Phase.CHANGE,
            "Stop the job from replacing the source of {name}.",
            queries.show,
            risk="loss: the next replace makes the new stream stale too",
            stop_if="The source turns out to be hidden from this role, not replaced.",
            fix=Fix.KEEP_THE_SOURCE,
            only=(Cause.SOURCE_REPLACED,),
        ),
        RecoveryStep(
            Phase.CHANGE,
            "Create a new stream in place of {name}.",
            queries.ddl,
            risk="loss: the new stream starts empty, so the gap stays until it is backfilled",
            stop_if="The stream can still be read. Then keep it: it holds the rows, and no backfill is needed.",
            fix=Fix.RECREATE_THE_STREAM,
        ),
        BACKFILL_AFTER_A_LOSS,
    ),
    invariants=(STREAM_FRESH, replace(BACKFILL_RECORDED, params=lambda finding, facts: {"was_stale": True})),
)
