"""The time in which a change must lie: after the last good run began, and before the first bad one ended."""

from typing import NamedTuple

from pipeline_guardian.model import thresholds
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Trait
from pipeline_guardian.model.history import Outcome
from pipeline_guardian.model.objects import Loaded, Object, Pipe, Runner, Stream, Table, history_of
from pipeline_guardian.model.times import HOUR, Instant, latest
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.signals.pipe_delivery import last_delivery


class Window(NamedTuple):
    # None when the evidence shows no good run.
    after: Instant | None
    before: Instant


def window_of(finding: Finding, facts: Facts) -> Window | None:
    """None when the fault has no time."""
    each, onset = finding.subject, finding.signal.onset
    if change_hint := finding.signal.change_hint:
        return Window(change_hint.after, change_hint.before)
    if isinstance(each, Stream):
        return _of_a_stream(each, finding, facts)
    if isinstance(each, Runner) and Trait.SUSPENDED in finding.traits:
        return _of_a_suspension(each, onset, facts)
    if isinstance(each, Pipe) and Trait.DOES_NOT_RUN in finding.traits:
        checked_at = each.status.checked_at if each.status else None
        if each.status and each.status.since:
            return Window(last_delivery(each), each.status.since + thresholds.ONSET_SLACK)
        return Window(last_delivery(each), checked_at) if checked_at else None
    if isinstance(each, Table) and each.auto_refresh and Trait.STOPS_DELIVERY in finding.traits and each.seen_at:
        return Window(each.auto_refresh.last_refreshed, each.seen_at)
    if onset is None:
        return None
    if Trait.SOURCE_WENT_QUIET in finding.traits:
        return Window(onset - thresholds.CHANGE_BEFORE, onset + thresholds.CHANGE_AFTER)
    if isinstance(each, Runner) and Trait.FAILED in finding.traits and each.history.streak.sample:
        success = each.history.last_success
        return Window((success.began or None) if success else None, each.history.streak.sample[0].finished)
    return _around(each, onset)


def _around(each: Object, onset: Instant) -> Window:
    """Behind the latest runs, only the hours are known."""
    if isinstance(each, Loaded) and each.channels and each.channels.rejections:
        return Window(each.channels.rejections.clean_before, onset + thresholds.ONSET_SLACK)
    if isinstance(each, Loaded):
        good = latest(
            *(load.at for load in each.loads.every_load if load.outcome is Outcome.SUCCEEDED and load.at < onset)
        )
        return Window(good, onset + thresholds.ONSET_SLACK)
    runs = each.history.recent if isinstance(each, Runner) else ()
    if good := latest(*(run.began for run in runs if run.outcome is Outcome.SUCCEEDED and run.began < onset)):
        first_bad = next((run.finished for run in runs if run.began >= onset), onset)
        return Window(good, first_bad)
    hours = history_of(each).hours
    good = latest(*(hour.start for hour in hours if hour.succeeded and hour.start + HOUR <= onset))
    return Window(good, onset + (HOUR if good else thresholds.ONSET_SLACK))


def _of_a_suspension(each: Runner, onset: Instant | None, facts: Facts) -> Window | None:
    if onset and onset in (each.suspended_on, each.created_on):
        return Window(onset - thresholds.ONSET_SLACK, onset + thresholds.ONSET_SLACK)
    runs = each.history.recent
    return Window(runs[-1].began if runs else None, facts.now) if facts.now else None


def _of_a_stream(stream: Stream, finding: Finding, facts: Facts) -> Window | None:
    """A stream that was read, or created, was sound then."""
    readers = facts.derived.uses[stream.id].readers
    reads = (success.began for task in readers if (success := task.history.last_success))
    errors = filter(None, (facts.found(task, Trait.FAILED) for task in readers))
    failures = [
        window.before
        for each in errors
        if each.signal.cause is Cause.SOURCE_REPLACED and (window := window_of(each, facts))
    ]
    before = min(failures, default=finding.signal.onset or stream.seen_at or facts.now)
    return Window(latest(stream.created_on, *reads), before) if before else None
