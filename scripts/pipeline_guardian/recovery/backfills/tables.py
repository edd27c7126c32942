"""Chooses the backfill of one table, or says why there is none."""

from pipeline_guardian.flow.feeds import Feed
from pipeline_guardian.flow.missed_window import MissedWindow
from pipeline_guardian.model.findings import Trait
from pipeline_guardian.model.objects import Task
from pipeline_guardian.recovery.backfills.after_a_stream import after_a_stream
from pipeline_guardian.recovery.backfills.behind_the_clock import ClockBackfill
from pipeline_guardian.recovery.backfills.loads import NoStatement, load_of
from pipeline_guardian.recovery.context import FixContext, StepText


def backfill_of(window: MissedWindow, feed: Feed, task: Task, context: FixContext) -> StepText:
    """Its action is a note on what the statements leave to do."""
    try:
        if Trait.WRITES_NOTHING in context.finding.traits and task is context.subject:
            raise NoStatement("Write it from the corrected SQL, since the present SQL would leave the rows out again.")
        load = load_of(feed, task, context)
        if feed.streams:
            return after_a_stream(window, feed, task, load, context)
        return ClockBackfill(window, feed, task, load, context).written()
    except NoStatement as why:
        holds = [context.facts.pipeline.root_of(task)] if feed.streams else []
        return StepText(str(why), holds=holds, needs_a_person=True)
