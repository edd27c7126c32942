"""What shows that the rows of a missed window have arrived."""

from typing import Any

from pipeline_guardian.flow.missed_window import MissedWindow
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.history import Outcome, Run
from pipeline_guardian.model.objects import Pipe, Stored, Stream, Task, history_of
from pipeline_guardian.model.times import HOUR, Instant, iso, latest
from pipeline_guardian.model.timestamps import instant_or_none
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.engine.invariant_tests import Accepted, Answer, Broken, InvariantContext, Unproven
from pipeline_guardian.rules.engine.rule import Invariant
from pipeline_guardian.rules.signals.counts import backfills_of, counts_agree, disagreements, is_accepted, is_backfilled


def is_covered(context: InvariantContext, tables: list[str], end: Instant) -> Answer:
    """Each table needs proof, or else the team's reason for doing without."""
    facts, start = context.facts, context.onset
    span = f"{iso(start) if start else 'the start of the gap'} to {iso(end)}"
    unproven = [table for table in tables if not counts_agree([table], start, end, facts, context.since)]
    if tables and not unproven:
        return f"row counts match the source's from {span}"
    if is_accepted(context.subject, unproven, start, end, facts):
        return Accepted(f"the settings accept {span} with a reason, and nothing was measured")
    for table in (facts.pipeline[node] for node in unproven if node in facts.pipeline.graph):
        wrong = disagreements(table, facts) if isinstance(table, Stored) else []
        if any((comparison.checked_at or 0.0) > context.since for comparison in wrong):
            return Broken(f"{table.id} does not match its source")
    if is_backfilled(context.subject, unproven, start, end, facts):
        return Unproven(f"the settings record a backfill of {span}, and nothing shows that its rows are there")
    if any(backfills_of(context.subject, unproven, facts)):
        return Broken(f"no recorded backfill that has ended covers {span}")
    return None


def backfill_recorded(context: InvariantContext) -> Answer:
    """A new stream starts at its creation, so the backfill must reach that far."""
    stream = context.subject if isinstance(context.subject, Stream) else None
    if stream and context.params.get("was_stale") and _was_read_after_all(stream, context):
        return "the stream was kept, and its tasks have read it since, so it lost nothing"
    end = latest(stream.created_on if stream else None, instant_or_none(context.params.get("end")), context.onset)
    return is_covered(context, context.params.get("tables", []), end or 0.0)


def _was_read_after_all(stream: Stream, context: InvariantContext) -> bool:
    consumers = context.facts.derived.uses[stream.id].consumers
    runs = (task.history.last_success for task in consumers)
    is_the_same = stream.created_on is not None and stream.created_on < context.since and context.listed_anew
    return (
        is_the_same
        and stream.stale is False
        and bool(consumers)
        and all(run and not run.failure and run.began > context.since for run in runs)
    )


def _delivered_again(context: InvariantContext) -> Instant | None:
    """No earlier than the truth. Behind the latest runs, only the hour is known."""
    successes = (event for event in context.new if event.outcome is Outcome.SUCCEEDED)
    times = [event.began if isinstance(event, Run) else event.at for event in successes]
    hours = (hour for hour in history_of(context.subject).hours if hour.succeeded and hour.start > context.since)
    return min([*times, *(hour.start + HOUR for hour in hours)], default=None)


def end_of_the_window(context: InvariantContext) -> Instant | None:
    """None until it has delivered again."""
    params, delivered, subject = context.params, _delivered_again(context), context.subject
    if (ended := instant_or_none(params.get("end"))) or not delivered:
        return ended
    # A run reaches back by itself. A pipe's first load may be that of the backfill, a moment after it.
    ended = delivered - (params.get("reach_seconds", 0) if isinstance(subject, Task) else thresholds.LATE_RUN)
    is_recreated = isinstance(subject, Pipe) and context.since < (subject.created_on or 0.0) < ended
    return subject.created_on if is_recreated else ended


def _window_covered(context: InvariantContext) -> Answer:
    delivered, limit = _delivered_again(context), instant_or_none(context.params.get("must_deliver_by"))
    if limit and delivered and delivered <= limit:
        return f"it delivered again by {iso(delivered)}, in time to take the rows that it had missed"
    ended = end_of_the_window(context)
    return is_covered(context, context.params.get("tables", []), max(ended, context.onset or 0.0)) if ended else None


def window_params(windows: list[MissedWindow]) -> dict[str, Any]:
    """Of one object's windows."""
    ends, limits = [window.end for window in windows], [window.must_deliver_by for window in windows]
    reaches = [window.feed.clock.reach if window.feed and window.feed.clock else 0.0 for window in windows]
    return {
        "tables": sorted({window.table.id for window in windows}),
        "end": iso(max(filter(None, ends))) if ends and all(ends) else None,
        "must_deliver_by": iso(min(filter(None, limits))) if limits and all(limits) else None,
        "reach_seconds": round(min(reaches, default=0.0)),
    }


COUNTS = "row counts of the table and of its source over that time"
BACKFILL_RECORDED = Invariant(
    "backfill_recorded",
    "The rows that the stream lost are backfilled.",
    queries.show,
    shown=backfill_recorded,
    needs=COUNTS,
    settled_by_its_query=False,
    is_about_rows=True,
)
WINDOW_COVERED = Invariant(
    "window_covered",
    "The rows that it missed have been loaded.",
    queries.history,
    shown=_window_covered,
    needs=COUNTS,
    fails_on=(Code.WINDOW_MISSED,),
    settled_by_its_query=False,
    is_about_rows=True,
)
