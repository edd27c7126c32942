"""What must hold after the fix, as data about each incident's own objects."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pipeline_guardian.flow.missed_window import MissedWindow
from pipeline_guardian.incidents.grouping import Incident
from pipeline_guardian.model.findings import Finding, Severity
from pipeline_guardian.model.objects import Object
from pipeline_guardian.model.records import replace, short_hash
from pipeline_guardian.model.reports.diagnosis import InvariantEntry
from pipeline_guardian.model.times import Instant, iso_or_none
from pipeline_guardian.recovery.missed_windows import MissedWindows
from pipeline_guardian.recovery.plan import PlannedStep
from pipeline_guardian.rules.advice.backfill_invariants import BACKFILL_RECORDED, WINDOW_COVERED, window_params
from pipeline_guardian.rules.advice.count_queries import window_counts
from pipeline_guardian.rules.advice.queries import sql_of
from pipeline_guardian.rules.catalog import RULE_BY_CODE
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Invariant
from pipeline_guardian.rules.signals.counts import earliest_possible


def post_fix_invariants(
    incidents: list[Incident], facts: Facts, missed: MissedWindows, recovery: list[PlannedStep]
) -> list[InvariantEntry]:
    comparisons = {
        comparison.table.id: planned.variables.with_placeholders(comparison.sql)
        for planned in recovery
        for comparison in planned.text.comparisons
        if not comparison.needs_the_script
    }
    invariants: dict[tuple[str, str], InvariantEntry] = {}
    for incident in incidents:
        for finding in (finding for finding in incident.findings if finding.signal.severity > Severity.LOW):
            for entry in _entries(finding, incident, missed.of_finding.get(finding, []), facts, comparisons):
                invariants.setdefault((entry.check, entry.node_id), entry)
    return list(invariants.values())


def _query_of_the_rows(
    tables: list[str], finding: Finding, facts: Facts, comparisons: dict[str, str]
) -> tuple[str, str] | None:
    """What it measures, and its SQL."""
    queries = [comparisons[table] for table in tables if table in comparisons]
    if (
        tables
        and len(queries) == len(tables)
        and (len(queries) == 1 or all(sql.startswith("SELECT") for sql in queries))
    ):
        return "both sides", " UNION ALL ".join(queries)
    return ("the table", window_counts(replace(finding, subject=facts.pipeline[tables[0]]), facts)) if tables else None


def _entries(
    finding: Finding, incident: Incident, windows: list[MissedWindow], facts: Facts, comparisons: dict[str, str]
) -> Iterator[InvariantEntry]:
    def entry(invariant: Invariant, subject: Object, onset: Instant | None, params: dict[str, Any]) -> InvariantEntry:
        tables = params.get("tables", []) if invariant.is_about_rows else []
        measured, sql = _query_of_the_rows(tables, finding, facts, comparisons) or (None, None)
        return InvariantEntry(
            id=f"v-{short_hash(invariant.check, subject.id)}",
            node_id=subject.id,
            statement=invariant.statement,
            check=invariant.check,
            params=params | ({"query_counts": measured} if measured else {}),
            onset=iso_or_none(onset),
            since=iso_or_none(facts.now),
            sql=sql or sql_of(invariant.query, [replace(finding, subject=subject)], facts),
            code=finding.code,
            incident=incident.id,
        )

    rule, lost = RULE_BY_CODE[finding.code], [window for window in windows if window.is_checked_elsewhere]
    for invariant in rule.invariants:
        if not invariant.applies(finding) or invariant is WINDOW_COVERED:
            continue
        onset, params = finding.signal.onset, invariant.params(finding, facts)
        if invariant.check == BACKFILL_RECORDED.check:
            onset = _earliest(lost) or (rule.missing_since(finding, facts) if rule.missing_since else onset)
            onset = onset or earliest_possible(finding.subject, facts)
            params |= window_params(lost)
        yield entry(invariant, finding.subject, onset, params)
    by_loader: dict[str, list[MissedWindow]] = defaultdict(list)
    for window in windows:
        if window.loader and not window.is_checked_elsewhere and _needs_proof(window):
            by_loader[window.loader.id].append(window)
    for node, own in by_loader.items():
        loader = facts.pipeline[node]
        yield entry(WINDOW_COVERED, loader, _earliest(own) or earliest_possible(loader, facts), window_params(own))


def _needs_proof(window: MissedWindow) -> bool:
    """A table with no source, such as a log of runs, has nothing to be compared with."""
    steps = window.feed.steps if window.feed else ()
    if window.catches_up is None:
        return not steps or any(step.reads or step.unknowns for step in steps)
    return not window.catches_up or window.must_deliver_by is not None


def _earliest(windows: list[MissedWindow]) -> Instant | None:
    starts = [window.start for window in windows]
    return min(filter(None, starts)) if starts and all(starts) else None
