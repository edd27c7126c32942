from itertools import accumulate

from pipeline_guardian.flow.rhythm import Rhythm
from pipeline_guardian.model.times import MINUTE
from tests.support.builders import DAY, HOUR, NOW, ago, commit, copy, pipe, report_of, status, table
from tests.support.threshold_cases import cause, severity

GAP = "PIPE_NOTIFICATION_GAP"


def silent(minutes, *gaps, **fields):
    """A pipe that loaded at these intervals, the latest first, and then fell silent."""
    loads = [copy("P", at) for at in accumulate(gaps, initial=minutes)]
    return [pipe("P"), status("P", forwarded=minutes, **fields), loads]


def rhythm(*gaps):
    times = sorted(NOW.timestamp() - at * MINUTE for at in accumulate(gaps, initial=0))
    return Rhythm({int(at // 3600): 1 for at in times}, times, has_every_time=True)


def works_for(hours):
    first = int(NOW.timestamp() // 3600)
    return Rhythm(dict.fromkeys(range(first, first + hours), 1)).keeps_office_hours


def old_pause(minutes):
    hour = int(NOW.timestamp() // 3600)
    exact = (hour + 0.5) * 3600 + minutes * MINUTE
    return len(Rhythm({hour: 1}, [exact, exact + 600, exact + 1200]).gaps)


def steady_for_days(minutes):
    """It loaded at this interval for five days, and has been silent for four hours."""
    return severity(GAP, silent(4 * HOUR, *[minutes] * (5 * DAY // minutes)))


def one_batch_late(days):
    """Two loads an hour apart, each day. The silence is over one and a half times its longest."""
    return severity(GAP, silent(36 * HOUR, *[HOUR, 23 * HOUR] * days, HOUR, HOUR))


def paused(days, field):
    rows = pipe("P"), status("P", "PAUSED", 5, oldest=days * DAY, ingested=days * DAY)
    return severity("PIPE_PAUSED", *rows, field=field)


def says(phrase, *rows):
    return any(phrase in gap for gap in report_of(*rows)["evidence_gaps"])


def newer_than_its_table(minutes):
    rows = table("SRC", created_on=ago(200 + minutes)), pipe("P", created_on=ago(200)), copy("P", 5)
    return says("newer than their tables", *rows)


def forwarded_after(minutes):
    return says("loaded nothing", pipe("P"), status("P", forwarded=40), copy("P", 40 + minutes))


def refresh_deadline_passed(days):
    return severity(GAP, silent(days * DAY), field="deadline") < ago(0)


def rejecting(*commits):
    return severity("CHANNEL_REJECTING_ROWS", *commits)


SIDES = {
    "URGENT": (lambda days: paused(days, "severity"), {11.9: "high", 12.1: "critical"}),
    "PAUSED_PIPE_KEEPS_EVENTS": (lambda days: paused(days, "deadline") < ago(0), {13.9: False, 14.1: True}),
    "PIPE_REFRESH_REACH": (refresh_deadline_passed, {6.9: False, 7.1: True}),
    "SAME_DELIVERY": (lambda seconds: len(rhythm(10, 10, seconds / 60).gaps), {29: 2, 31: 3}),
    "FEWEST_GAPS": (lambda count: rhythm(*[10] * count).usual_gap, {1: None, 2: 600}),
    "SHORTEST_OLD_PAUSE": (old_pause, {119: 2, 121: 3}),
    "SILENCE_OVER_USUAL": (lambda minutes: severity(GAP, silent(minutes, 20, 20, 20)), {59: None, 61: "high"}),
    "SILENCE_OVER_LONGEST": (lambda minutes: severity(GAP, silent(minutes, 5, 5, 100)), {149: None, 151: "medium"}),
    "SHORTEST_SILENCE": (lambda minutes: severity(GAP, silent(minutes, 5, 5, 5)), {29: None, 31: "high"}),
    "SILENCE_WITH_A_SIGN": (lambda minutes: severity(GAP, silent(minutes, received=1)), {59: None, 61: "medium"}),
    "SILENCE_WITH_NO_RHYTHM": (lambda hours: severity(GAP, silent(hours * HOUR)), {23: None, 25: "medium"}),
    "UNEVEN": (lambda longest: severity(GAP, silent(80, 20, 20, longest)), {29: "high", 31: "medium"}),
    "CHANCE_OVER_LONGEST": (lambda minutes: severity(GAP, silent(minutes, 5, 5, 100)), {199: "medium", 201: "high"}),
    "CHANCE_OVER_USUAL": (lambda minutes: severity(GAP, silent(minutes, 20, 20, 35)), {119: "medium", 121: "high"}),
    "LONG_PAUSE": (steady_for_days, {60: "high", 61: None}),
    "DAYS_OF_LOADS": (one_batch_late, {3: "medium", 4: None}),
    "NIGHT": (works_for, {5: False, 6: True}),
    "WORKING_DAY": (works_for, {14: True, 15: False}),
    "BURST_SHARE": (lambda minutes: severity(GAP, silent(minutes, 10, 10, 10)), {239: "high", 241: "medium"}),
    "LATER_PART_OF_A_SILENCE": (
        lambda minutes: cause(GAP, silent(100, 10, 10, 10, received=minutes)),
        {49: "path_mismatch", 51: "not_received"},
    ),
    "FORWARDED_AND_NOT_LOADED": (forwarded_after, {59: False, 61: True}),
    "CLEAN_COMMITS_FOR": (lambda minutes: rejecting(commit(minutes, 500), commit(0)), {29: "high", 31: "medium"}),
    "NO_REJECTION_FOR": (lambda hours: rejecting(commit(hours * HOUR, 500)), {23: "high", 25: "medium"}),
    "FEW_REJECTED_ROWS": (lambda rows: rejecting(commit(2 * DAY, rows)), {99: "low", 100: "medium"}),
    "ONE_DEPLOYMENT": (newer_than_its_table, {59: False, 61: True}),
}
