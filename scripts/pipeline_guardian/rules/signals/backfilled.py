"""Whether the team has recorded a backfill of a window, or counts show that it needs none."""

from collections.abc import Sequence

from pipeline_guardian.model.objects import Object, Stored
from pipeline_guardian.model.settings import Backfill, matches
from pipeline_guardian.model.times import DAY, MINUTE, Instant
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.signals.counts import compared, disagreements

# As far back as anyone can look up a run.
_LONGEST_HISTORY = 365 * DAY


def backfills_of(subject: Object, tables: Sequence[str], facts: Facts) -> list[list[Backfill]]:
    """For each table, the entries that name it or the object that feeds it."""
    recorded = facts.settings.backfills
    return [
        [each for each in recorded if matches(each.pattern, subject.id) or matches(each.pattern, table)]
        for table in tables or [subject.id]
    ]


def earliest_possible(loader: Object, facts: Facts) -> Instant | None:
    """For a window whose start the evidence does not reach. A typed object is taken on the team's word."""
    if loader.summarized or facts.now is None:
        return None
    return loader.created_on or facts.now - _LONGEST_HISTORY


def _covers(backfills: list[Backfill], start: Instant | None, end: Instant, now: Instant) -> bool:
    """Several may cover it together. One that has not ended counts for nothing. People give times to the minute."""
    finished = sorted((each.start, each.end) for each in backfills if each.end <= now)
    reached = finished[0][0] if start is None and finished else start or 0.0
    is_begun = False
    for first, last in finished:
        if first <= reached:
            reached, is_begun = max(reached, last), is_begun or last >= reached
    return is_begun and reached + MINUTE > end


def is_backfilled(subject: Object, tables: Sequence[str], start: Instant | None, end: Instant, facts: Facts) -> bool:
    return all(_covers(each, start, end, facts.now or 0.0) for each in backfills_of(subject, tables, facts))


def is_accepted(subject: Object, tables: Sequence[str], start: Instant | None, end: Instant, facts: Facts) -> bool:
    """Entries that each give a reason cover it."""
    recorded = backfills_of(subject, tables, facts)
    return all(
        _covers([entry for entry in entries if entry.reason], start, end, facts.now or 0.0) for entries in recorded
    )


def counts_agree(
    tables: Sequence[str], start: Instant | None, end: Instant, facts: Facts, since: Instant = 0.0
) -> bool:
    """Each table's row counts match its source's over the whole window, and were taken after it and after `since`."""

    def agrees(table: Object) -> bool:
        if not isinstance(table, Stored) or disagreements(table, facts):
            return False
        newer = (each for each in compared(table) if (each.checked_at or 0.0) > max(end, since))
        counted = [Backfill("", each.start or 0.0, min(each.end or end, end)) for each in newer]
        return _covers(counted, start or 0.0, end, end)

    return bool(tables) and all(node in facts.pipeline.graph and agrees(facts.pipeline[node]) for node in tables)
