"""CHANNEL_REJECTING_ROWS: its check, its recovery, and what must hold afterwards."""

from collections.abc import Iterator
from typing import Any

from pipeline_guardian.evidence.datasets.catalog import supply
from pipeline_guardian.flow.missed_window import MissedWindow
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.ingestion import Channels, Rejections
from pipeline_guardian.model.objects import Loaded, Object, Pipe, Table
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import HOUR, iso
from pipeline_guardian.model.timestamps import parse_time
from pipeline_guardian.model.wording import counted, listed
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.backfill_invariants import COUNTS, is_covered
from pipeline_guardian.rules.advice.count_queries import tables_of
from pipeline_guardian.rules.advice.steps import ERROR_TABLE_COUNT
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.invariant_tests import Answer, Broken, InvariantContext
from pipeline_guardian.rules.engine.rule import Invariant, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.counts import is_backfilled
from pipeline_guardian.rules.signals.current_failure import with_failure

_NAMED = 3


def _note_what_is_unseen(loader: Loaded, channels: Channels, facts: Facts) -> None:
    if channels.unmoved:
        first, last = map(iso, channels.unmoved)
        problem = f"No offset token moved from {first} to {last} in the channels of"
        facts.remark(problem, "Unless the source was idle, look at the client or the Kafka connector.", loader)
    if channels.are_classic:
        problem = "Classic streaming channels report rejected rows only to their client, so none would show for"
        facts.remark(problem, "Look at the client's log, or at the Kafka connector's dead letter queue.", loader)
    elif channels.last_clean_commit is None and channels.rejections is None:
        problem = "Channel history lists only errors, and no commit is seen, so nothing shows that rows arrive through"
        facts.remark(problem, f"Set LOG_EVENT_LEVEL = INFO on the schema. {supply('events')}", loader)


def _rejecting(loader: Loaded, facts: Facts) -> Signal | None:
    is_streaming = isinstance(loader, Pipe) and loader.streaming and loader.expects_rows
    channels = loader.channels or (Channels() if is_streaming else None)
    if channels is None:
        return None
    _note_what_is_unseen(loader, channels, facts)
    rejections = channels.rejections
    if rejections is None:
        return None
    has_ended, tables = _has_ended(rejections, channels, facts), [table.id for table in tables_of(loader, facts)]
    if has_ended and is_backfilled(loader, tables, rejections.first, rejections.last, facts):
        return None
    is_minor = (rejections.rejected or 0) < thresholds.FEW_REJECTED_ROWS
    rejects_all = rejections.rejected == rejections.parsed is not None
    takes_none = rejects_all and not has_ended and (channels.last_clean_commit or 0.0) < rejections.first
    signal = Signal(
        Severity.HIGH if not has_ended else Severity.LOW if is_minor else Severity.MEDIUM,
        Cause.DATA_FORMAT,
        _evidence(rejections, facts) + (" None has been rejected since." if has_ended else ""),
        Confidence.OBSERVED,
        onset=rejections.first or None,
        state="rejected rows earlier" if has_ended else "rejects every row" if takes_none else None,
        stopped=takes_none,
        stopped_at=rejections.first or None,
        source=rejections.source,
    )
    signal = with_failure(signal, loader, rejections.failure, facts) if rejections.failure else signal
    return replace(signal, cause=Cause.DATA_FORMAT) if signal.cause is Cause.UNKNOWN else signal


def _has_ended(rejections: Rejections, channels: Channels, facts: Facts) -> bool:
    is_clean = (channels.last_clean_commit or 0.0) - rejections.last > thresholds.CLEAN_COMMITS_FOR
    return is_clean or (bool(rejections.last) and (facts.now or 0.0) - rejections.last > thresholds.NO_REJECTION_FOR)


def _evidence(rejections: Rejections, facts: Facts) -> str:
    channels = rejections.channels
    named = [facts.mention(channel) for channel in channels[:_NAMED]]
    more = [counted(len(channels) - _NAMED, "other")] if len(channels) > _NAMED else []
    who = f"the channel{'s' if len(channels) > 1 else ''} {listed([*named, *more])}" if named else "a channel"
    rows = counted(rejections.rejected, "row") if rejections.rejected else "rows"
    if rejections.rejected and rejections.parsed:
        rows = f"{rejections.rejected:,} of {rejections.parsed:,} rows"
    when = f" at {iso(rejections.last)}" if rejections.last else ""
    if rejections.first < rejections.last:
        when = f" from {iso(rejections.first)} to {iso(rejections.last)}"
    return f"{who} rejected {rows}{when}."


def _rejections(subject: Object) -> Rejections | None:
    return subject.channels.rejections if isinstance(subject, Loaded) and subject.channels else None


def _windows(finding: Finding, facts: Facts) -> Iterator[MissedWindow]:
    loader, rejections = finding.subject, _rejections(finding.subject)
    if rejections is None:
        return
    # A row of the history stands for the period before it.
    start = rejections.clean_before or (rejections.first - HOUR if rejections.first else None)
    end = None if finding.signal.severity >= Severity.HIGH else rejections.last
    why = "The channel has moved past them, and Snowflake does not retry a rejected row."
    for table in tables_of(loader, facts):
        yield MissedWindow(table, start, False, why, end, loader, is_checked_elsewhere=True)


def _takes_rows(context: InvariantContext) -> Answer:
    channels = context.subject.channels if isinstance(context.subject, Loaded) else None
    if channels is None:
        return None
    rejections = channels.rejections
    if rejections and not _has_ended(rejections, channels, context.facts):
        return Broken(f"it rejected rows at {iso(rejections.last)}") if rejections.last > context.since else None
    clean = channels.last_clean_commit or 0.0
    return f"it committed with no error at {iso(clean)}" if clean > context.since else None


def _lost_rows(finding: Finding, facts: Facts) -> dict[str, Any]:
    tables, rejections = tables_of(finding.subject, facts), _rejections(finding.subject)
    return {"tables": [table.id for table in tables], "end": iso(rejections.last if rejections else 0.0)}


def _reloaded(context: InvariantContext) -> Answer:
    rejections = _rejections(context.subject)
    end = max(parse_time(context.params["end"])[0], rejections.last if rejections else 0.0)
    return is_covered(context, context.params["tables"], end)


def _logs_errors(finding: Finding, facts: Facts) -> bool:
    return any(isinstance(table, Table) and table.logs_errors for table in tables_of(finding.subject, facts))


RULE = Rule(
    Code.CHANNEL_REJECTING_ROWS,
    (Pipe, Table),
    _rejecting,
    stage=Stage.STATES,
    source="channel_history",
    traits=Trait.CARRIES_AN_ERROR | Trait.LOSES_DATA,
    windows=_windows,
    headline="has a streaming channel that rejects rows",
    meaning="A Snowpipe Streaming channel parses rows and drops them, and its client is not stopped. The finding stands"
    " on the channel's pipe, and otherwise on its table.",
    severity="high; medium once it has ended, until a backfill is recorded; low if it ended with under 100 rows",
    steps=(
        RecoveryStep(
            Phase.PRESERVE,
            "Make sure that the source of {name} keeps the rejected rows. The query gives their offsets.",
            queries.channel_errors,
        ),
        RecoveryStep(
            Phase.CHECK,
            "Count the rejected rows of {name} in the error table, which holds each one whole.",
            ERROR_TABLE_COUNT,
            when=_logs_errors,
        ),
        RecoveryStep(
            Phase.CHANGE,
            "Correct the producer's rows, or the column or the pipe's expression that the error of {name} names. Turn"
            " on ERROR_LOGGING on the table, so that later rejected rows are kept.",
            queries.channel_errors,
            risk="loss: rows are dropped until this is done",
            stop_if="The fault has changed since this report.",
        ),
        RecoveryStep(
            Phase.REPLAY,
            "Load the rows that {name} rejected, from the error table or by sending those offsets again.",
            queries.channel_errors,
            risk="duplicates: the good rows of the same offsets are already in the table",
            stop_if="The source no longer holds those offsets, and error logging was off.",
        ),
    ),
    invariants=(
        Invariant(
            "channel_takes_rows",
            "Its channels commit rows with no error.",
            queries.channel_errors,
            shown=_takes_rows,
            needs="new commit events, from the event table",
            settled_by_its_query=False,
        ),
        Invariant(
            "rejected_rows_loaded",
            "The rows that it rejected have been loaded.",
            queries.channel_errors,
            shown=_reloaded,
            needs=COUNTS,
            is_about_rows=True,
            params=_lost_rows,
            settled_by_its_query=False,
        ),
    ),
)
