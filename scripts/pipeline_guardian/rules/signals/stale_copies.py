"""Finds a table that was swapped for a copy of itself, and so lost the rows that came after the copy was made."""

from pipeline_guardian.flow.feeds import feeds_of
from pipeline_guardian.graph.statement_log import WRITES, Logged
from pipeline_guardian.model.activity import Query
from pipeline_guardian.model.findings import Severity, Signal
from pipeline_guardian.model.names import Name, parse_name, qualify
from pipeline_guardian.model.objects import Object, Pipe, Table, Task
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.statements import Verb
from pipeline_guardian.model.times import iso
from pipeline_guardian.model.wording import quantity
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.signals.counts import counts_agree, is_backfilled
from pipeline_guardian.rules.signals.ddl_losses import STALE_COPY, is_long_ago, lost, recreations
from pipeline_guardian.sql.ddl.writes import opening_of
from pipeline_guardian.sql.scanner import scan


def _reads(query: Query) -> set[Name]:
    return {name for statement in scan(query.source or "", query.context.scope) for name in statement.reads}


def _what_took_its_place(table: Table, made: Logged) -> Name | None:
    """The other table of a SWAP or a RENAME, or the only one that a CREATE OR REPLACE read."""
    opening, scope = opening_of(made.query.source or ""), made.query.context.scope
    typed = (opening.name, opening.other or "") if opening and made.verb == "MOVE" else ()
    names = {qualify(name, scope) for name in map(parse_name, typed) if name} or _reads(made.query)
    others = names - {table.name}
    return others.pop() if len(others) == 1 and (typed or table.name not in names) else None


def _last_fill(copy: Name, made: Logged, facts: Facts) -> Query | None:
    """None for a table that has a loader of its own."""
    log, other = facts.derived.statements, facts.pipeline.find(copy)
    if other is None:
        return log.builder_of_a_temporary(copy)
    fills = [entry.query for entry in log.on(other, *WRITES, "CREATE", "REPLACE") if entry.at < made.at]
    return fills[-1] if fills and not facts.pipeline.before(other, Task) else None


def _goes_back_for_rows(job: Object, table: Table, facts: Facts) -> bool:
    """A high-water mark that is kept in another table stays where it was."""
    if not isinstance(job, Task):
        return False
    statements = facts.pipeline.statements_of(job)
    updated = {name for step in statements if step.verb in (Verb.UPDATE, Verb.MERGE) for name in step.writes}
    read = {name for step in statements for name in step.reads}
    marks = [name for name in updated & read if facts.pipeline.find(name) is not table]
    feeds = (feed for feed in feeds_of(job, facts.derived) if feed.table is table)
    return not marks and any(feed.catches_up and not feed.streams and not feed.clock for feed in feeds)


def stale_copy(table: Table, facts: Facts) -> Signal | None:
    made = next(reversed(recreations(table, facts)), None)
    copy = _what_took_its_place(table, made) if made and not is_long_ago(made.at, facts) else None
    fill = _last_fill(copy, made, facts) if copy and made else None
    if not (made and copy and fill and fill.started and table.name in _reads(fill)):
        return None
    start, jobs = fill.started, [job for job in facts.pipeline.before(table, Object) if isinstance(job, Task | Pipe)]
    rows = facts.derived.meters.rows_between(table, [(fill.ended or start, made.at - 1)])[0]
    job = facts.pipeline.outside_jobs.get(table.id)
    later = (entry.query for entry in facts.derived.statements.writes(table) if entry.at > made.at and entry.rows != 0)
    is_made_good = (
        any(
            query.context.user == made.query.context.user or copy in _reads(query)
            for query in later
            if not (job and query.context.user == job.user)
        )
        or counts_agree([table.id], start, made.at, facts)
        or is_backfilled(table, [table.id], start, made.at, facts)
    )
    if not rows or is_made_good or any(_goes_back_for_rows(job, table, facts) for job in jobs):
        return None
    evidence = (
        f"{facts.mention(copy)} took its place at {iso(made.at)}. That was copied from it at {iso(start)}, and lacks"
        f" the {quantity(rows, 'row')} that it got in between."
    )
    unknown = "Whether its loader goes back for those rows."
    return replace(
        lost(Severity.HIGH if jobs else Severity.MEDIUM, STALE_COPY, evidence, made.at, unknown), onset=start
    )
