"""PIPE_NOTIFICATION_GAP: its check, its recovery, and what must hold afterwards."""

from functools import cached_property

from msgspec import Struct

from pipeline_guardian.flow.rhythm import HOURS_A_WEEK, Rhythm
from pipeline_guardian.flow.shortfall import Shortfall, find_shortfall
from pipeline_guardian.graph.pipe_overlap import watched_path
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Severity, Signal, Trait
from pipeline_guardian.model.history import Load
from pipeline_guardian.model.objects import Pipe, PipeStatus, Table
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import DAY, HOUR, Instant, iso, latest, spoken
from pipeline_guardian.model.wording import counted
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import NO_REPEATED_FILES, PIPE_LOADS
from pipeline_guardian.rules.advice.steps import FIX_THE_CAUSE, RELOAD_MISSED_FILES, SAVE_PIPE_STATUS
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.loads import last_delivery, refresh_deadline


def _bulk_loads_from_its_path(pipe: Pipe, since: Instant, facts: Facts) -> list[Load]:
    """A COPY that found new files where the pipe watches. A load with a received time is some pipe's."""
    watched, urls = watched_path(pipe, facts.evidence.stage_urls), facts.evidence.stage_urls
    part = watched if pipe.location and pipe.location.stage in urls else pipe.location.path if pipe.location else None
    loads = (load for table in facts.pipeline.after(pipe, Table) for load in table.loads.recent)
    return [load for load in loads if part is not None and part in load.path and not load.received and load.at > since]


class _Silence(Struct, frozen=True, dict=True):
    """A running pipe with nothing pending, since it last had an event forwarded or a file loaded."""

    pipe: Pipe
    status: PipeStatus
    rhythm: Rhythm
    # None if it never has.
    last: Instant | None
    now: Instant

    @property
    def began(self) -> Instant | None:
        return self.last or self.pipe.created_on

    @property
    def others_arrive(self) -> bool:
        """Its channel has had an event well into the silence."""
        received = self.status.last_received
        if received is None or self.last is None:
            return received is not None
        return received - self.last > (self.now - self.last) * thresholds.LATER_PART_OF_A_SILENCE

    @property
    def is_ordinary(self) -> bool:
        has_a_sign = self.last is None or self.others_arrive or self.status.channel_error is not None
        with_no_rhythm = thresholds.SILENCE_WITH_A_SIGN if has_a_sign else thresholds.SILENCE_WITH_NO_RHYTHM
        return bool(self.began and self.now - self.began <= (self.rhythm.ordinary_silence or with_no_rhythm))

    @property
    def is_judged_by_the_hour(self) -> bool:
        """Where a pipe pauses for hours, what is too long depends on the day. A whole week is too long on any."""
        if self.last is None or self.now - self.last >= HOURS_A_WEEK * HOUR:
            return False
        pauses = (self.rhythm.ordinary_silence or 0.0) > thresholds.LONG_PAUSE
        return pauses and self.rhythm.seen_for(self.last) >= thresholds.DAYS_OF_LOADS

    @cached_property
    def shortfall(self) -> Shortfall | None:
        """Its status is newer than its copy history, and shows that nothing has come since."""
        return find_shortfall({hour.start: hour.rows for hour in self.pipe.loads.hours}, self.now, drop=1.0)

    @property
    def may_be_the_weekend(self) -> bool:
        return self.last is not None and self.rhythm.may_be_the_weekend(self.last, self.now)


def _corroboration(silence: _Silence, facts: Facts) -> str | None:
    pipe, status, rhythm, last, now = silence.pipe, silence.status, silence.rhythm, silence.last, silence.now
    if bulk := _bulk_loads_from_its_path(pipe, silence.began or 0.0, facts):
        return f"COPY has since loaded {counted(len(bulk), 'file')} from its path."
    if last is None:
        age = now - (pipe.created_on or now)
        return f"It was created {spoken(age)} ago." if age >= thresholds.SILENCE_WITH_NO_RHYTHM else None
    if rhythm.usual_gap and _breaks_its_cadence(silence, last, facts):
        return f"It used to load every {spoken(rhythm.usual_gap)}."
    if status.channel_error and (status.channel_error_at or now) > last:
        return "Its channel reports an error."
    return None


def _breaks_its_cadence(silence: _Silence, last: Instant, facts: Facts) -> bool:
    if silence.is_judged_by_the_hour:
        return silence.shortfall is not None and silence.shortfall.sure
    excuses = (silence.rhythm.may_be_the_weekend, silence.rhythm.may_be_the_night, silence.rhythm.may_be_chance)
    return not (_may_be_off_hours(silence, facts) or any(excuse(last, silence.now) for excuse in excuses))


def _may_be_off_hours(silence: _Silence, facts: Facts) -> bool:
    """The history shows a working day at most, so it cannot say whether the pipe works at night or at weekends."""
    rhythm, last, now = silence.rhythm, silence.last, silence.now
    if last is None or (rhythm.usual_gap and rhythm.seen_for(last) > thresholds.WORKING_DAY):
        return False
    coverage = facts.evidence.coverage.get("copy_history")
    is_cut_off = coverage is not None and coverage.status == "truncated"
    if rhythm.is_one_working_day(last):
        # A paste of the last few hours looks like one working day too, so a night needs a rest before that day.
        may_rest_at_night = rhythm.keeps_office_hours or is_cut_off
        if (may_rest_at_night and rhythm.may_be_the_night(last, now)) or silence.may_be_the_weekend:
            return True
    # A history that is cut off may show only the end of that day.
    return is_cut_off and (now - last <= DAY - thresholds.NIGHT or silence.may_be_the_weekend)


def _silence_of(pipe: Pipe) -> _Silence | None:
    status = pipe.status
    if status is None or status.state != "RUNNING" or status.pending or pipe.streaming:
        return None
    if status.checked_at is None or not (pipe.channel or status.last_received):
        return None
    last = latest(status.last_forwarded, last_delivery(pipe))
    return _Silence(pipe, status, Rhythm.of_loads(pipe.loads), last, status.checked_at)


def _note_events_that_loaded_nothing(silence: _Silence, facts: Facts) -> None:
    forwarded, loaded = silence.status.last_forwarded, last_delivery(silence.pipe)
    long_enough_ago = silence.now - thresholds.SHORTEST_SILENCE
    if forwarded and loaded and min(forwarded, long_enough_ago) - loaded > thresholds.FORWARDED_AND_NOT_LOADED:
        remedy = "Compare the newest file names with the pipe's PATTERN, and with the names in COPY_HISTORY."
        facts.remark("Events were forwarded to these pipes and loaded nothing", remedy, silence.pipe)


def _notification_gap(pipe: Pipe, facts: Facts) -> Signal | None:
    if pipe.notification_gap:
        evidence = "its events are not received, or not forwarded."
        return Signal(
            Severity.HIGH, pipe.notification_gap, evidence, Confidence.STATED, failure=pipe.error, stopped=True
        )
    if (silence := _silence_of(pipe)) is None:
        return None
    _note_events_that_loaded_nothing(silence, facts)
    if silence.is_ordinary:
        return None
    if support := _corroboration(silence, facts):
        signal = _suspicion(silence)
        return replace(
            signal,
            severity=Severity.HIGH,
            evidence=f"{signal.evidence} {support}",
            confidence=Confidence.DERIVED,
            deadline=refresh_deadline(silence.began),
            stopped=True,
        )
    if silence.is_judged_by_the_hour and silence.shortfall:
        return _suspicion(silence)
    if silence.rhythm.keeps_office_hours and silence.may_be_the_weekend:
        remedy = "Collect again on a working day, or look in the bucket for newer files."
        facts.remark("These pipes rest at night, so their silence over a weekend was not judged", remedy, pipe)
        return None
    if silence.is_judged_by_the_hour:
        return None
    signal = _suspicion(silence)
    if _may_be_off_hours(silence, facts):
        unknown = "Whether it ever loads at these hours. The copy history is too short to say."
        return replace(signal, severity=Severity.LOW, stopped=False, unknowns=(*signal.unknowns, unknown))
    return signal


def _suspicion(silence: _Silence) -> Signal:
    last, received, usual_gap = silence.last, silence.status.last_received, silence.rhythm.usual_gap
    since = f"since {iso(last)}" if last else "at all"
    though = f", though its channel got an event at {iso(received)}" if silence.others_arrive and received else ""
    due = last + usual_gap if last and usual_gap else silence.began
    return Signal(
        Severity.MEDIUM,
        Cause.PATH_MISMATCH if silence.others_arrive else Cause.NOT_RECEIVED,
        f"nothing has been forwarded to it or loaded {since}{though}.",
        Confidence.SUSPECTED,
        unknowns=("Whether files have arrived on its path. An idle producer looks the same.",),
        onset=due,
        deadline=refresh_deadline(last),
        failure=silence.status.channel_error,
        stopped=usual_gap is not None,
        stopped_at=due,
    )


RULE = Rule(
    Code.PIPE_NOTIFICATION_GAP,
    (Pipe,),
    _notification_gap,
    stage=Stage.STATES,
    source="pipe_status",
    traits=Trait.STOPS_DELIVERY | Trait.NEEDS_A_COUNT,
    headline="is not being told of new files",
    meaning="A running auto-ingest pipe's events are not received, or are received and not forwarded. Channels are"
    " shared, so a silence that fits the pipe's cadence is no finding: three times its median gap, one and a half"
    " times its longest, or 30 minutes. Nor is a weekend's, for a pipe that rests at night."
    " With four days of loads, a pipe that pauses for hours must also be silent for longer than STARVED allows,"
    " or for a week."
    " With no cadence, the limit is an hour while other events arrive, else a day.",
    severity="high with a broken cadence, bulk loads from its path, a channel error, or nothing forwarded a day after"
    " its creation; else medium, as after one burst, over a weekend or in an uneven pipe's long pause; low if it may"
    " be a night or a weekend, and the copy history shows a rest and one working day, or is truncated"
    " and shows no more",
    steps=(
        SAVE_PIPE_STATUS,
        RecoveryStep(
            Phase.CHECK,
            "Look in the bucket for files newer than the last load of {name}, under its FROM path. The query gives"
            " the stage's URL.",
            queries.stage,
            stop_if="There is no newer file. Then the producer has stopped, and the pipe is sound.",
        ),
        FIX_THE_CAUSE,
        RELOAD_MISSED_FILES,
    ),
    invariants=(PIPE_LOADS, NO_REPEATED_FILES),
)
