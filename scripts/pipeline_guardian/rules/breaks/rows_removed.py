"""ROWS_REMOVED: its check, its recovery, and what must hold afterwards."""

from collections.abc import Iterator
from itertools import dropwhile, takewhile

from pipeline_guardian.flow.missed_window import MissedWindow
from pipeline_guardian.flow.removals import Removal, find_removals
from pipeline_guardian.graph.links import EdgeRole
from pipeline_guardian.graph.statement_log import Logged
from pipeline_guardian.graph.uses import uses_of
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Coverage
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import ChangeHint, Deadline, Finding, Severity, Signal, Trait
from pipeline_guardian.model.objects import Table, Task
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.statements import ADDS_NO_ROWS
from pipeline_guardian.model.times import HOUR, iso, latest
from pipeline_guardian.model.uses import Use
from pipeline_guardian.rules.advice.backfill_invariants import is_covered
from pipeline_guardian.rules.advice.steps import WINDOW_COUNTS
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Candidates, FindingQuery, Invariant, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.causal_links import in_time
from pipeline_guardian.sql.quoting import identifier, literal
from pipeline_guardian.sql.tokens import Type, tokenize

_TESTS = frozenset(["<", "<=", ">", ">=", "=", "<>", "!=", "AND", "OR", "NOT", "IN", "IS", "LIKE", "ILIKE", "BETWEEN"])


_OF_A_TIME = regex(r"(?:CURRENT_|TO_)?(?:DATE|TIMESTAMP).*|SYSDATE|GETDATE|ADD_MONTHS|INTERVAL")


def _could_be_a_purge(removal: Removal) -> bool:
    """Only a table that keeps growing is purged, and a wrong unit or date takes nearly everything."""
    return removal.daily > 0 and removal.share is not None and removal.share < 0.8


def _is_purged_by_a_task(table: Table, removal: Removal, facts: Facts) -> bool:
    """A purge that runs too seldom for the history to show another, by a task that is older than the history."""
    pipeline = facts.pipeline
    for task in pipeline.before(table, Task, EdgeRole.DATA | EdgeRole.CLEANS):
        statements, ran = pipeline.statements_of(task), [hour.start for hour in task.history.hours if hour.succeeded]
        purges = not statements or any(step.verb in ADDS_NO_ROWS and table.name in step.writes for step in statements)
        is_old = removal.start - (latest(task.created_on, task.committed_on) or removal.start) > thresholds.LEFT_OFF
        if purges and is_old and ran and 0 <= removal.start - ran[0] <= HOUR:
            return True
    return False


def _change_hint(table: Table, removal: Removal, facts: Facts) -> ChangeHint:
    """A statement on the table in that hour, or a change to a job that ran then, since its run before."""
    hour = removal.start
    uses: list[Use] = []
    after, job = hour - HOUR, facts.pipeline.outside_jobs.get(table.id)
    own = [write.at for write in facts.derived.statements.writes(table) if job and write.query.context.user == job.user]
    if any(hour <= at < removal.end for at in own):
        after = min(after, max((at for at in own if at < hour), default=after))
    for task in facts.pipeline.before(table, Task, EdgeRole.DATA | EdgeRole.CLEANS):
        ran = [ran.start for ran in task.history.hours if ran.succeeded and ran.start <= hour]
        if ran and ran[-1] >= hour - HOUR:
            uses += uses_of(task, facts.pipeline, facts.evidence.activity)
            after = min([after, *ran[-2:-1]])
    return ChangeHint(tuple(dict.fromkeys(uses)), after, removal.end, is_proof=False)


def _deletes_only_old_rows(write: Logged) -> bool:
    """Its whole condition is that one column is before some time."""
    tokens = list(dropwhile(lambda token: token.word != "WHERE", tokenize(write.query.source or "")))[1:]
    column = list(takewhile(lambda token: token.word not in _TESTS, tokens))
    limit = tokens[len(column) :]
    return (
        write.verb == "DELETE"
        and "".join(token.word for token in limit if token.word in _TESTS) in ("<", "<=")
        and bool(column)
        and column[0].type is Type.NAME
        and not any(token.word.startswith("CURRENT_") for token in column)
        and any(token.type is Type.STRING or _OF_A_TIME.fullmatch(token.word) for token in limit)
    )


def _removed(table: Table, facts: Facts) -> Signal | None:
    is_used = facts.pipeline.graph.degree[table.id] or table.last_read
    if not is_used or facts.found(table, Trait.EMPTIED_BY_DDL):
        return None
    watched_since = table.volume.since or facts.evidence.coverage.get("query_history", Coverage()).since
    deletes = facts.derived.statements.on(table, "DELETE")
    purged_at = {
        delete.ended // HOUR * HOUR for delete in deletes if delete.query.deleted and _deletes_only_old_rows(delete)
    }
    removals = find_removals(facts.derived.meters.row_changes(table), table.row_count, watched_since, purged_at)
    signals = filter(None, (_signal(table, removal, facts) for removal in removals))
    return max(signals, key=lambda signal: signal.severity, default=None)


def _signal(table: Table, removal: Removal, facts: Facts) -> Signal | None:
    is_large = removal.share is not None and removal.share >= thresholds.REMOVED_SHARE
    if not is_large and not 0 < removal.daily <= removal.rows:
        return None
    then = (
        write for write in facts.derived.statements.counted_writes(table) if removal.start <= write.ended < removal.end
    )
    whole = next((write for write in then if (write.query.deleted or 0) >= removal.rows), None)
    severity = Severity.HIGH if is_large else Severity.MEDIUM
    if _could_be_a_purge(removal) and (
        (whole and _deletes_only_old_rows(whole)) or _is_purged_by_a_task(table, removal, facts)
    ):
        severity = Severity.LOW
    lost = f"{removal.rows:,} rows" + ("" if removal.share is None else f", {removal.share:.0%} of those that it held")
    onset = whole.at if whole else removal.start
    when = f"at {iso(onset)}" if whole else f"between {iso(removal.start)} and {iso(removal.end)}"
    return Signal(
        severity,
        Cause.UNKNOWN,
        f"it lost {lost}, {when}. It does not usually lose so many, and has not got them back.",
        unknowns=("Whether somebody meant to remove them.",),
        onset=onset,
        deadline=Deadline(onset + table.retention, "Time Travel no longer has the removed rows")
        if table.retention
        else None,
        related=(table.id,),
        state=f"lost {lost}",
        change_hint=_change_hint(table, removal, facts),
    )


def _removed_above(finding: Finding, facts: Facts) -> Candidates:
    """A table that is rebuilt from another, or mirrors its deletes, loses what that one lost."""
    for source in facts.derived.steps.inputs(finding.subject):
        above = facts.found(source, Trait.FLOW_BROKE)
        yield above if above and in_time(above, finding) else None


def _rows_before(finding: Finding, _: Facts) -> str:
    table, moment = identifier(finding.subject.name), literal(iso((finding.signal.onset or 0.0) - 1))
    return (
        f"SELECT (SELECT COUNT(*) FROM {table} AT(TIMESTAMP => CAST({moment} AS TIMESTAMP_TZ))) AS rows_before,"
        f" COUNT(*) AS rows_now FROM {table}"
    )


def _windows(finding: Finding, _: Facts) -> Iterator[MissedWindow]:
    why = "Its rows were removed, and no later run puts them back."
    yield MissedWindow(finding.subject, None, False, why, hint.before if (hint := finding.signal.change_hint) else None)


_ROWS_BEFORE = FindingQuery(_rows_before)

RULE = Rule(
    Code.ROWS_REMOVED,
    (Table,),
    _removed,
    stage=Stage.BREAKS,
    source="row counts",
    traits=Trait.FLOW_BROKE | Trait.LOSES_DATA,
    explained_by=_removed_above,
    windows=_windows,
    headline="lost rows that it does not usually lose",
    meaning="A DELETE, a TRUNCATE or a rebuild removed a tenth of the table, or more than it gets in a day, and the "
    "rows"
    " have not come back. A table that is emptied or purged again and again is healthy.",
    severity="high from a tenth of the table; otherwise medium; low for a purge of only the oldest rows",
    steps=(
        RecoveryStep(
            Phase.CHECK,
            "Check that Time Travel still has the rows that {name} lost.",
            _ROWS_BEFORE,
            stop_if="It is refused because the time is past the retention. Then reload the rows from their source.",
            origin_only=True,
        ),
        RecoveryStep(
            Phase.CHANGE,
            "Keep the lost rows of {name}: CLONE it under a new name, AT the time in the query, before its retention "
            "ends.",
            _ROWS_BEFORE,
            risk="cost: the clone keeps those rows in storage until it is dropped",
            stop_if="The rows were meant to go, as for an erasure request. Then no copy may be kept.",
            urgent=True,
            origin_only=True,
        ),
        RecoveryStep(
            Phase.CHANGE,
            "Insert into {name} the removed rows whose keys it lacks, from that clone or from their source. Do not "
            "swap the"
            " clone in, since it lacks the rows that came later.",
            WINDOW_COUNTS,
            risk="duplicates: a stream on the table passes the restored rows on as new",
            stop_if="Some of the rows were meant to go, and the statement does not leave those out.",
            origin_only=True,
        ),
    ),
    invariants=(
        Invariant(
            "removed_rows_restored",
            "The rows that it lost are back.",
            WINDOW_COUNTS,
            shown=lambda context: is_covered(context._replace(onset=None), [context.subject.id], context.since),
            needs="row counts of the whole table and of its source",
            settled_by_its_query=False,
            restores_rows=True,
        ),
    ),
)
