"""The time in which a change must lie: after the last good run began, and before the first bad one ended."""

from typing import NamedTuple

from pipeline_guardian.flow.rhythm import Rhythm
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Trait
from pipeline_guardian.model.history import Outcome
from pipeline_guardian.model.objects import Loaded, Object, Pipe, Runner, Stream, Table, history_of
from pipeline_guardian.model.times import HOUR, Instant, latest
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.signals.loads import last_delivery


class ChangeWindow(NamedTuple):
    # None when the evidence shows no good run.
    after: Instant | None
    before: Instant


def window_of(finding: Finding, facts: Facts) -> ChangeWindow | None:
    """None when the fault has no time."""
    subject, onset, traits = finding.subject, finding.signal.onset, finding.traits
    if hint := finding.signal.change_hint:
        return ChangeWindow(hint.after, hint.before)
    if isinstance(subject, Stream):
        return _of_a_stream(subject, finding, facts)
    if isinstance(subject, Runner) and Trait.SUSPENDED in traits:
        return _of_a_suspension(subject, onset, facts)
    if isinstance(subject, Pipe) and Trait.DOES_NOT_RUN in traits:
        checked_at = subject.status.checked_at if subject.status else None
        if subject.status and subject.status.since:
            return ChangeWindow(last_delivery(subject), subject.status.since + thresholds.ONSET_SLACK)
        return ChangeWindow(last_delivery(subject), checked_at) if checked_at else None
    if isinstance(subject, Table) and subject.auto_refresh and Trait.STOPS_DELIVERY in traits and subject.seen_at:
        return ChangeWindow(subject.auto_refresh.last_refreshed, subject.seen_at)
    if onset is None:
        return None
    if isinstance(subject, Table) and Trait.MAY_DUPLICATE in traits:
        return ChangeWindow(onset - thresholds.CHANGE_AFTER, onset + thresholds.CHANGE_AFTER)
    if isinstance(subject, Pipe) and Trait.STOPS_DELIVERY in traits and Trait.FAILED not in traits:
        # It may have been changed at any time until its next files were due.
        longest_gap = max(Rhythm.of_loads(subject.loads).gaps, default=0.0)
        return ChangeWindow(_around(subject, onset).after, onset + longest_gap + thresholds.CHANGE_AFTER)
    if Trait.SOURCE_WENT_QUIET in traits:
        # A daily job may have been changed at any time since it last delivered.
        starts = facts.derived.meters.by_hour(subject)
        delivered = max((start for start in starts if start < onset), default=onset)
        return ChangeWindow(min(delivered, onset - thresholds.CHANGE_BEFORE), onset + thresholds.CHANGE_AFTER)
    if isinstance(subject, Runner) and Trait.FAILED in traits and subject.history.streak.sample:
        success = subject.history.last_success
        return ChangeWindow((success.began or None) if success else None, subject.history.streak.sample[0].finished)
    return _around(subject, onset)


def _around(subject: Object, onset: Instant) -> ChangeWindow:
    """Behind the latest runs, only the hours are known."""
    if isinstance(subject, Loaded) and subject.channels and subject.channels.rejections:
        return ChangeWindow(subject.channels.rejections.clean_before, onset + thresholds.ONSET_SLACK)
    if isinstance(subject, Loaded):
        loaded = (load.at for load in subject.loads.every_load if load.outcome is Outcome.SUCCEEDED)
        good = max((at for at in loaded if at < onset), default=None)
        return ChangeWindow(good, onset + thresholds.ONSET_SLACK)
    runs = subject.history.recent if isinstance(subject, Runner) else ()
    if good := latest(*(run.began for run in runs if run.outcome is Outcome.SUCCEEDED and run.began < onset)):
        first_bad = next((run.finished for run in runs if run.began >= onset), onset)
        return ChangeWindow(good, first_bad)
    hours = history_of(subject).hours
    good = latest(*(hour.start for hour in hours if hour.succeeded and hour.start + HOUR <= onset))
    return ChangeWindow(good, onset + (HOUR if good else thresholds.ONSET_SLACK))


def _of_a_suspension(subject: Runner, onset: Instant | None, facts: Facts) -> ChangeWindow | None:
    if onset and onset in (subject.suspended_on, subject.created_on):
        return ChangeWindow(onset - thresholds.ONSET_SLACK, onset + thresholds.ONSET_SLACK)
    runs = subject.history.recent
    return ChangeWindow(runs[-1].began if runs else None, facts.now) if facts.now else None


def _of_a_stream(stream: Stream, finding: Finding, facts: Facts) -> ChangeWindow | None:
    """A stream that was read, or created, was sound then."""
    readers = facts.derived.uses[stream.id].readers
    reads = (success.began for task in readers if (success := task.history.last_success))
    errors = filter(None, (facts.found(task, Trait.FAILED) for task in readers))
    windows = (window_of(error, facts) for error in errors if error.signal.cause is Cause.SOURCE_REPLACED)
    failures = [window.before for window in windows if window]
    before = min(failures, default=finding.signal.onset or stream.seen_at or facts.now)
    return ChangeWindow(latest(stream.created_on, *reads), before) if before else None
