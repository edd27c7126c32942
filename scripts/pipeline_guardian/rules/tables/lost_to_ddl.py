"""LOST_TO_DDL: its check, its recovery, and what must hold afterwards."""

from collections.abc import Callable, Iterator

from pipeline_guardian.flow.missed_window import MissedWindow
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.objects import Object, Pipe, Stream, Table
from pipeline_guardian.model.times import Instant, iso
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.backfill_invariants import COUNTS, is_covered
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.invariant_tests import Accepted, Answer, InvariantContext
from pipeline_guardian.rules.engine.needs import the_dataset
from pipeline_guardian.rules.engine.rule import Candidates, Invariant, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.causal_links import found_on
from pipeline_guardian.rules.signals.counts import is_accepted
from pipeline_guardian.rules.signals.ddl_losses import (
    COLUMN,
    LOAD_HISTORY,
    OFFSET,
    ROWS,
    STALE_COPY,
    dropped_column,
    recreated_pipe,
    recreated_stream,
    recreations,
    replaced_table,
    targets_of,
)
from pipeline_guardian.rules.signals.stale_copies import stale_copy


def _lost_to_ddl(subject: Table | Stream | Pipe, facts: Facts) -> Signal | None:
    if isinstance(subject, Stream):
        return recreated_stream(subject, facts)
    if isinstance(subject, Pipe):
        duplicates = found_on(facts.pipeline.after(subject, Table), facts, Code.DUPLICATE_DELIVERY)
        is_doubled = any(found and found.signal.severity >= Severity.HIGH for found in duplicates)
        return recreated_pipe(subject, facts) if is_doubled else None
    signal = stale_copy(subject, facts) or replaced_table(subject, facts) or dropped_column(subject, facts)
    is_told_already = signal and signal.severity < Severity.HIGH and any(_broken_beside(subject, signal.cause, facts))
    return None if is_told_already else signal


def _broken_beside(table: Object, cause: Cause, facts: Facts) -> Candidates:
    """The errors that the same statement may have raised."""
    pipeline = facts.pipeline
    readers = pipeline.readers(table)
    behind = (task for stream in readers if isinstance(stream, Stream) for task in pipeline.readers(stream))
    for found in found_on([*readers, *behind, *pipeline.before(table, Object)], facts, Trait.LOSES_DATA, Trait.FAILED):
        if found and found.signal.cause in (cause, Cause.STREAM_STALE, Cause.CHANGE_TRACKING):
            yield found


def _explained_by(finding: Finding, facts: Facts) -> Candidates:
    if isinstance(finding.subject, Table):
        yield from _broken_beside(finding.subject, finding.signal.cause, facts)


def _explains(finding: Finding, facts: Facts) -> Candidates:
    if isinstance(finding.subject, Pipe):
        yield from found_on(facts.pipeline.after(finding.subject, Table), facts, Code.DUPLICATE_DELIVERY)


def _hangs_on_hidden_sql(subject: Object, facts: Facts) -> bool:
    if subject.name[:-2] not in facts.derived.databases_with_hidden_sql:
        return False
    if isinstance(subject, Stream):
        use = facts.derived.uses[subject.id]
        return bool(use.readers and not use.consumers and recreations(subject, facts))
    signal = dropped_column(subject, facts) if isinstance(subject, Table) else None
    return signal is not None and signal.severity is Severity.MEDIUM


def _end(finding: Finding) -> Instant | None:
    return finding.signal.change_hint.before if finding.signal.change_hint else None


def _lacking(finding: Finding, facts: Facts) -> list[Object]:
    subject = finding.subject
    return (
        targets_of(subject, facts) if isinstance(subject, Stream) else [subject] if isinstance(subject, Table) else []
    )


def _windows(finding: Finding, facts: Facts) -> Iterator[MissedWindow]:
    state = finding.signal.state
    start, why = finding.signal.onset if state in (OFFSET, STALE_COPY) else None, f"{finding.subject.id} {state}."
    for table in _lacking(finding, facts) if state != COLUMN else ():
        yield MissedWindow(table, start, False, why, _end(finding), is_checked_elsewhere=True)


def _column_refilled(context: InvariantContext) -> Answer:
    """Newer evidence may no longer reach the drop, so the end of the finding is not enough."""
    facts, table = context.facts, context.subject
    if is_accepted(table, [table.id], context.onset, context.onset or 0.0, facts):
        return Accepted("the settings accept the loss with a reason, and nothing was measured")
    updates = [entry for entry in facts.derived.statements.on(table, "UPDATE") if entry.at > context.since]
    reaches_back = any(entry.at <= (context.onset or 0.0) + 1 for entry in facts.derived.statements.on(table, "ALTER"))
    is_filled = updates and reaches_back and not facts.found(table, Code.LOST_TO_DDL)
    return f"an UPDATE filled it at {iso(updates[-1].at)}" if is_filled else None


def _is(state: str) -> Callable[[Finding, Facts], bool]:
    return lambda finding, _: finding.signal.state == state


def _versions(table: Object) -> str:
    return queries.show(table).replace("SHOW TABLES", "SHOW TABLES HISTORY", 1)


_STEPS = (
    RecoveryStep(
        Phase.PRESERVE,
        "Find the earlier version of {name}, and note how many rows it had. A dropped table lasts only as long as its"
        " Time Travel.",
        _versions,
        when=_is(ROWS),
    ),
    RecoveryStep(
        Phase.CHANGE,
        "Keep both versions of {name}: pause what uses it, rename it aside, UNDROP the earlier one and give that a"
        " new name, then rename the current one back and resume. Insert only the earlier rows whose key it lacks.",
        _versions,
        risk="duplicates: a stream on the table passes the restored rows on as new ones",
        stop_if="No dropped version is listed. After a swap or a rename, it has another name. Otherwise, load those"
        " rows again from their source.",
        when=_is(ROWS),
    ),
    RecoveryStep(
        Phase.CHANGE,
        "Stop the job from replacing {name}. Have it use CREATE TABLE IF NOT EXISTS, or CREATE OR ALTER TABLE.",
        queries.ddl,
        risk="loss: CREATE OR ALTER drops any column that its definition leaves out",
        stop_if="The table is meant to start empty each time.",
        when=_is(ROWS),
    ),
    RecoveryStep(
        Phase.REPLAY,
        "Keep the table that {name} was swapped with, or UNDROP it. Insert from it the rows whose key {name} lacks, and"
        " update those that it has a newer version of. Do not swap back, since it lacks the rows that came later.",
        _versions,
        risk="duplicates: without a key, the rows that the copy already has are loaded again",
        stop_if="The swap was a restore, and the rows since the copy were meant to go.",
        when=_is(STALE_COPY),
    ),
    RecoveryStep(
        Phase.CHECK,
        "Ask whether the column of {name} was meant to go. If not, clone the table with Time Travel, at a time before"
        " the drop. A query with AT shows only today's columns.",
        queries.show,
        when=_is(COLUMN),
    ),
    RecoveryStep(
        Phase.CHANGE,
        "Fill the new column of {name} from the clone, by key and only where it is NULL. Next time, have the tool use"
        " ALTER TABLE ... RENAME COLUMN, which keeps the values.",
        queries.ddl,
        risk="cost: streams and dynamic tables on the table take in every updated row",
        stop_if="The new column is not the old one's successor, or no key matches a row to one row of the clone.",
        when=_is(COLUMN),
    ),
    RecoveryStep(
        Phase.CHANGE,
        "Stop the deployment from recreating {name}. Have it use CREATE STREAM IF NOT EXISTS.",
        queries.ddl,
        risk="loss: each further recreation skips the rows that are unread at that moment",
        stop_if="The stream's definition must change. Then create the new one AT the old stream's offset.",
        when=_is(OFFSET),
    ),
    RecoveryStep(
        Phase.REPLAY,
        "Backfill the rows that {name} skipped from its source. Take only those from before its last recreation, and"
        " only those whose key the target lacks, as most of that time may have arrived.",
        queries.show,
        risk="duplicates: without a key, the rows that did arrive are loaded again",
        stop_if="No key tells which rows the target has, or the skipped changes include updates or deletes.",
        when=_is(OFFSET),
    ),
    RecoveryStep(
        Phase.CHANGE,
        "Do not refresh {name} again without a limit. After recreating a pipe, give REFRESH a MODIFIED_AFTER of the"
        " time when the old one stopped loading, and compare the files around that time with the copy history.",
        queries.loads,
        risk="loss: a file that was staged before that time and never loaded is left out",
        stop_if="The old pipe still had files in its queue. Load those by name.",
        when=_is(LOAD_HISTORY),
    ),
)

RULE = Rule(
    Code.LOST_TO_DDL,
    (Table, Stream, Pipe),
    _lost_to_ddl,
    stage=Stage.RISKS,
    source="query_history",
    traits=Trait.EMPTIED_BY_DDL,
    needs=(
        the_dataset(
            "procedures", "A task's SQL is hidden, so nothing shows what DDL cost these", unmet=_hangs_on_hidden_sql
        ),
    ),
    explained_by=_explained_by,
    explains=_explains,
    windows=_windows,
    headline="lost rows, values or load history to a DDL statement",
    meaning="A statement that succeeded discarded a table's rows, a column's values, a stream's unread rows or"
    " a pipe's load history. A rebuild that refills the table, or that is routine, does not count.",
    severity="high; medium where the statement or the row counts are not in the evidence, or an added column may be"
    " unrelated; low for a column that was only dropped, while Time Travel has it",
    steps=_STEPS,
    invariants=(
        Invariant(
            "restored_after_ddl",
            "What the statement discarded is back.",
            queries.show,
            shown=lambda context: is_covered(context, context.params.get("tables", []), context.params.get("end", 0.0)),
            needs=COUNTS,
            params=lambda finding, facts: {
                "tables": sorted(table.id for table in _lacking(finding, facts)),
                "end": round(_end(finding) or 0.0),
            },
            applies=lambda finding: finding.signal.state in (ROWS, OFFSET, STALE_COPY),
            settled_by_its_query=False,
            restores_rows=True,
        ),
        Invariant(
            "column_refilled",
            "The column has its earlier values again.",
            queries.show,
            shown=_column_refilled,
            needs="the UPDATE that filled it, in the query history",
            applies=lambda finding: finding.signal.state == COLUMN,
            settled_by_its_query=False,
        ),
    ),
)
