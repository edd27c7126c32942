"""Chooses the backfill of one table, or says why there is none."""

from pipeline_guardian.model.objects import Task
from pipeline_guardian.recovery.backfills.after_a_stream import after_a_stream
from pipeline_guardian.recovery.backfills.behind_the_clock import ClockBackfill
from pipeline_guardian.recovery.backfills.loads import NoStatement, load_of
from pipeline_guardian.recovery.situation import Situation, Written
from pipeline_guardian.rules.engine.finding import Trait
from pipeline_guardian.rules.missed_rows.feeds import Feed
from pipeline_guardian.rules.missed_rows.windows import MissedWindow


def backfill_of(window: MissedWindow, feed: Feed, task: Task, situation: Situation) -> Written:
    """Its action is a note on what the statements leave to do."""
    try:
        if Trait.WRITES_NOTHING in situation.finding.traits and task is situation.subject:
            raise NoStatement("Write it from the corrected SQL, since the present SQL would leave the rows out again.")
        load = load_of(feed, task, situation)
        if feed.streams:
            return after_a_stream(window, feed, task, load, situation)
        return ClockBackfill(window, feed, task, load, situation).written()
    except NoStatement as why:
        holds = [situation.facts.pipeline.root_of(task)] if feed.streams else []
        return Written(str(why), holds=holds, needs_a_person=True)
