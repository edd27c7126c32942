"""What a statement that succeeded discarded: rows, a column's values, unread changes or a load history."""

import re
from collections.abc import Iterable
from itertools import groupby, pairwise

from pipeline_guardian.flow.feeds import feeds_of
from pipeline_guardian.flow.last_reads import last_success_before
from pipeline_guardian.flow.meters import Arrival
from pipeline_guardian.graph.links import EdgeRole
from pipeline_guardian.graph.statement_log import WRITES, Logged
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.changes import Action
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import ChangeHint, Deadline, Severity, Signal
from pipeline_guardian.model.history import Outcome
from pipeline_guardian.model.objects import Object, Pipe, Stream, Table, Task
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import DAY, HOUR, Instant, iso, latest
from pipeline_guardian.model.wording import quantity
from pipeline_guardian.rules.engine.facts import Facts, listing
from pipeline_guardian.rules.signals.counts import counts_agree, is_backfilled
from pipeline_guardian.sql.ddl.changes import read_changes
from pipeline_guardian.sql.tokens import Tokens, tokenize

# Of one object's statements, so that cost stays linear.
_MOST_COMPARED = 50
ROWS, COLUMN = "was replaced, and lacks its earlier rows", "lost the values of a column"
OFFSET, LOAD_HISTORY = "was recreated over unread rows", "was recreated, and loaded its files again"
STALE_COPY = "was swapped for an older copy of itself"
_WHERE = regex(r"\bWHERE\b", re.IGNORECASE)


def is_long_ago(moment: Instant | None, facts: Facts) -> bool:
    return bool(moment and facts.now and facts.now - moment > facts.settings.thresholds.retired_after)


def lost(severity: Severity, state: str, evidence: str, at: Instant, unknown: str) -> Signal:
    cause = Cause.SCHEMA_CHANGE if state == COLUMN else Cause.SOURCE_REPLACED
    confidence = Confidence.DERIVED if severity >= Severity.HIGH else Confidence.SUSPECTED
    hint = ChangeHint((), at, at)
    return Signal(severity, cause, evidence, confidence, (unknown,), at, state=state, change_hint=hint)


def recreations(subject: Object, facts: Facts) -> list[Logged]:
    """The statements that put a new object under its name. IF NOT EXISTS does so only after a DROP."""
    entries = facts.derived.statements.on(subject, "CREATE", "REPLACE", "ENSURE", "MOVE", "DROP", "UNDROP")
    return [
        entry
        for earlier, entry in zip([None, *entries], entries, strict=False)
        if entry.verb in ("CREATE", "REPLACE", "MOVE")
        or (entry.verb == "ENSURE" and earlier and earlier.verb == "DROP")
    ]


def _has_clause(entry: Logged, *words: str) -> bool:
    return Tokens(tokenize(entry.query.source or "")).find(0, *words) is not None


def _names(text: str | None, word: str) -> bool:
    return any(token.parts[-1:] == (word,) for token in tokenize(text or ""))


def _time_travel(table: Table, at: Instant) -> Deadline | None:
    retention = DAY if table.retention is None else table.retention
    return Deadline(at + retention, f"what {table.id} held leaves Time Travel") if retention else None


def _is_emptied_routinely(table: Table, made: list[Logged], facts: Facts) -> bool:
    pipeline = facts.pipeline
    writers = pipeline.before(table, Task, EdgeRole.DATA | EdgeRole.CLEANS)
    steps = (step for task in writers for step in pipeline.statements_of(task) if step.clears)
    cleared = facts.derived.statements.on(table, "TRUNCATE", "OVERWRITE", "DELETE")
    is_daily = any(
        later.at - earlier.at > HOUR and (later.at - earlier.at + thresholds.LATE_RUN) % DAY < 2 * thresholds.LATE_RUN
        for earlier, later in pairwise(made)
    )
    return (
        is_daily
        or len(made) + sum(entry.verb != "DELETE" or not _has_clause(entry, "WHERE", "USING") for entry in cleared)
        > thresholds.SURVIVED
        or any(table in map(pipeline.find, step.writes) for step in steps)
    )


def _hourly(found: Iterable[Arrival]) -> list[Arrival]:
    """A reload may come in files of the usual size, but they come all at once."""
    hours = (list(group) for _, group in groupby(found, lambda arrival: arrival.start // HOUR))
    return [Arrival(hour[0].start, hour[-1].end, sum(arrival.rows for arrival in hour)) for hour in hours]


def _may_have_refilled(table: Table, made: Logged, facts: Facts) -> bool:
    """The statement itself, or a later one by the same user."""
    later = (entry for entry in facts.derived.statements.on(table, "INSERT", "MERGE") if entry.at >= made.at)
    is_followed = any(entry.query.context.user == made.query.context.user for entry in later)
    return is_followed or made.verb == "MOVE" or _has_clause(made, "AS", "CLONE")


def _was_still_filling(before: list[Arrival], at: Instant) -> bool:
    """One reload can come in many parts too, but those end long before the next."""
    pause = max(later.start - earlier.start for earlier, later in pairwise(before))
    return at - before[-1].end <= thresholds.SILENCE_OVER_USUAL * pause


def replaced_table(table: Table, facts: Facts) -> Signal | None:
    """It grew by small deliveries, and holds little more than those that came after it was replaced."""
    made = recreations(table, facts)
    at = made[-1].at if made else table.created_on
    if at is None or is_long_ago(at, facts) or table.auto_refresh or _is_emptied_routinely(table, made, facts):
        return None
    start = made[-2].at if len(made) > 1 else 0.0
    every = facts.derived.meters.arrivals(table)
    before = _hourly(arrival for arrival in every if start < arrival.end <= at)
    if len(before) < thresholds.FEWEST_USUAL_RUNS:
        return None if every or not made else _replaced_with_no_counts(table, made[-1], facts)
    since = [hour.rows for hour in _hourly(arrival for arrival in every if arrival.end > at)]
    holds = table.row_count if (table.seen_at or at) >= at else None
    if holds is None:
        if not made or _may_have_refilled(table, made[-1], facts):
            return None
        holds = sum(since)
    removed = sum(hour.removed or 0 for hour in table.volume.hours if start <= hour.start <= at - HOUR)
    held = sum(arrival.rows for arrival in before) - removed
    usual = sorted(arrival.rows for arrival in before)[-2]  # the largest may be its first fill
    refilled = holds - sum(min(rows, usual) for rows in since)
    # A table that is rebuilt by every delivery never holds two, and the history would show each rebuild.
    coverage = facts.evidence.coverage.get("query_history")
    watched = (coverage.since if coverage else None) or facts.derived.statements.since
    seen_to_grow = made and sum(arrival.start >= watched for arrival in before) >= thresholds.FEWEST_USUAL_RUNS
    if held < 2 * usual or 2 * refilled >= held or not (seen_to_grow or holds >= 2 * usual):
        return None
    if 2 * holds >= held and not _was_still_filling(before, at):
        return None
    evidence = (
        f"it was replaced at {iso(at)}, when it had taken in at least {quantity(held, 'row')}. Nothing has put them"
        f" back: with its usual deliveries since then, it holds {holds:,}."
    )
    severity = Severity.HIGH if made else Severity.MEDIUM
    signal = lost(severity, ROWS, evidence, at, "Whether its earlier rows were meant to go.")
    return replace(signal, deadline=_time_travel(table, at), source=None if made else "tables")


def _replaced_with_no_counts(table: Table, made: Logged, facts: Facts) -> Signal | None:
    if _may_have_refilled(table, made, facts):
        return None
    for task in facts.pipeline.before(table, Task):
        runs = sum(hour.succeeded for hour in task.history.hours if hour.start + HOUR <= made.at)
        feeds = feeds_of(task, facts.derived) if runs >= thresholds.FEWEST_USUAL_RUNS else ()
        if any(feed.table is table and (feed.streams or feed.clock) for feed in feeds):
            evidence = f"it was replaced by an empty table at {iso(made.at)}, and {task.id} adds only new rows to it."
            signal = lost(Severity.MEDIUM, ROWS, evidence, made.at, "Whether its earlier rows were put back.")
            return replace(signal, deadline=_time_travel(table, made.at))
    return None


def dropped_column(table: Table, facts: Facts) -> Signal | None:
    """A drop alone may be meant. With an ADD beside it and no copying, it is how a tool renames or retypes a column."""
    log, pipeline = facts.derived.statements, facts.pipeline
    changes = [
        (entry, change.action, change.column)
        for entry in log.on(table, "ALTER")
        if table.row_count != 0 and entry.at > (table.created_on or 0.0) and not is_long_ago(entry.at, facts)
        for change in read_changes(entry.query.source or "", entry.query.context.scope)
        if change.column
    ]
    alone = None
    for drop, _, old in [change for change in changes if change[1] is Action.DROP_COLUMN][-_MOST_COMPARED:]:
        added = [(entry, column) for entry, action, column in changes if action is Action.ADD_COLUMN]
        near = [pair for pair in added if abs(pair[0].at - drop.at) <= thresholds.ONE_DEPLOYMENT]
        if any(column == old and entry.at < drop.at for entry, column in near):
            continue  # it was there only for this deployment
        deadline, unknown = _time_travel(table, drop.at), "Whether the column's values were meant to go."
        evidence = f"its column {facts.mention(old)} was dropped at {iso(drop.at)}"
        if not near:
            if table.row_count and deadline and deadline.at > (facts.now or 0.0):
                alone = lost(Severity.LOW, COLUMN, f"{evidence}, with its values.", drop.at, unknown)
            continue
        add, new = min(near, key=lambda pair: (pair[1] != old, abs(pair[0].at - drop.at)))
        if any(
            entry.at >= add.at and _names(_WHERE.split(entry.query.source or "")[0], new)
            for entry in log.on(table, "UPDATE")
        ):
            continue
        writing = [step for task in pipeline.before(table, Task) for step in pipeline.statements_of(task)]
        writing += filter(None, (pipe.copy for pipe in pipeline.before(table, Pipe)))
        is_in_its_place = new == old or (add.at >= drop.at and any(_names(step.source, new) for step in writing))
        evidence += f", and {facts.mention(new)} was added. No statement shows that the values were copied over."
        severity = Severity.HIGH if is_in_its_place and table.row_count else Severity.MEDIUM
        return replace(lost(severity, COLUMN, evidence, drop.at, unknown), deadline=deadline)
    return alone


def _last_emptied(task: Task, moment: Instant) -> Instant | None:
    """No earlier than the truth. Behind the latest runs, only the hour is known."""
    runs = [run for run in task.history.recent if run.outcome is Outcome.SUCCEEDED or run.condition_false]
    hours = (hour.start + HOUR for hour in task.history.hours if hour.succeeded and hour.start < moment)
    return latest(*(run.finished for run in runs if run.began < moment)) or latest(*hours)


def targets_of(stream: Object, facts: Facts) -> list[Object]:
    feeds = (feed for task in facts.derived.uses[stream.id].consumers for feed in feeds_of(task, facts.derived))
    return list({feed.table.id: feed.table for feed in feeds if any(read is stream for read in feed.streams)}.values())


def _was_made_good(stream: Stream, start: Instant, end: Instant, facts: Facts) -> bool:
    """By the counts or the settings, or by a later statement that took the rows straight from the source."""
    targets, sources = targets_of(stream, facts), facts.pipeline.inputs(stream, Object)
    tables, own = [table.id for table in targets], stream.name[-1]
    later = (
        entry for table in targets for entry in facts.derived.statements.on(table, *WRITES, "OVERWRITE", "REPLACE")
    )
    texts = {entry.query.source for entry in later if entry.at >= end and entry.rows != 0}
    return (
        any(not _names(text, own) and any(_names(text, source.name[-1]) for source in sources) for text in texts)
        or counts_agree(tables, start, end, facts)
        or is_backfilled(stream, tables, start, end, facts)
    )


def recreated_stream(stream: Stream, facts: Facts) -> Signal | None:
    use = facts.derived.uses[stream.id]
    made = [] if use.reset else recreations(stream, facts)[-_MOST_COMPARED:]
    keeping = ("AT", "BEFORE", "CLONE", "SHOW_INITIAL_ROWS")
    times = [(entry.at, entry.verb == "MOVE" or _has_clause(entry, *keeping)) for entry in made]
    if not made and not use.reset and stream.created_on:
        times = [(stream.created_on, False)]
    spans = []
    for (earlier, _), (at, keeps_its_rows) in pairwise([(0.0, False), *times]):
        read = latest(*(_last_emptied(task, at) for task in use.consumers))
        if read and not keeps_its_rows and not is_long_ago(at, facts):
            spans.append((max(read, earlier), at))
    sources = facts.pipeline.inputs(stream, Table) if spans else []
    totals = map(sum, zip(*(facts.derived.meters.rows_between(source, spans) for source in sources), strict=True))
    missed = [(span, rows) for span, rows in zip(spans, totals, strict=False) if rows]
    missed = [(span, rows) for span, rows in missed if not _was_made_good(stream, *span, facts)]
    if not missed:
        return None
    (start, first), last = missed[0][0], missed[-1][0][1]
    when = f"at {iso(last)}" if len(missed) == 1 else f"{len(missed)} times from {iso(first)} to {iso(last)}"
    evidence = (
        f"it was recreated {when}, before {listing(use.consumers)} had read"
        f" {quantity(sum(rows for _, rows in missed), 'row')} that reached {listing(sources)}. A new stream starts "
        "empty."
    )
    unknown = "Whether those rows were loaded in another way." if made else "Whether it was created AT the old offset."
    signal = lost(Severity.HIGH if made else Severity.MEDIUM, OFFSET, evidence, last, unknown)
    # Rows that came while the last run lasted may be missing too.
    onset = min([start, *filter(None, (last_success_before(task, first) for task in use.consumers))])
    related = tuple(source.id for source in sources)
    return replace(signal, onset=onset, related=related, source=None if made else "streams")


def recreated_pipe(pipe: Pipe, facts: Facts) -> Signal | None:
    repeats = [pair for table in facts.pipeline.after(pipe, Table) for pair in table.loads.repeats.sample]
    for entry in reversed(recreations(pipe, facts)) if repeats else ():
        if any(first.at < entry.at < again.at and first.pipe == again.pipe == pipe.name for first, again in repeats):
            evidence = f"it was recreated at {iso(entry.at)}, which erased its load history. Files then loaded again."
            return lost(Severity.HIGH, LOAD_HISTORY, evidence, entry.at, "Whether the first rows were deleted.")
    return None
