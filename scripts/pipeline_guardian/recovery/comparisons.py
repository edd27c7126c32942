"""The columns with which a comparison begins, so that `verify` reads its result as it stands."""

from pipeline_guardian.model.objects import Object
from pipeline_guardian.model.times import Instant
from pipeline_guardian.recovery.context import FixContext
from pipeline_guardian.rules.signals.backfilled import earliest_possible
from pipeline_guardian.sql.quoting import identifier, literal, timestamp


def owed_since(context: FixContext, loader: Object) -> Instant:
    """From when `verify` asks for proof. A stream's readers share one invariant, and so its start."""
    own = [window for window in context.windows if window.loader is loader or window.is_checked_elsewhere]
    starts = [window.start for window in own]
    if starts and all(starts):
        return min(filter(None, starts))
    return min(earliest_possible(subject, context.facts) or 0.0 for subject in (loader, context.subject))


def comparison(table: Object, start: Instant, end: str | None, measures: str) -> str:
    """With no end, it holds up to the time of the query."""
    return (
        f"SELECT {literal(identifier(table.name))} AS table_name, CURRENT_TIMESTAMP() AS checked_at,"
        f" {timestamp(start // 1)} AS window_start, {end or 'NULL'} AS window_end, {measures}"
    )
