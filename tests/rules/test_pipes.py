"""The rules about pipes, and the hours in which a pipe may rest."""

import pytest

from pipeline_guardian import analyze
from tests.support.builders import (
    DAY,
    HOUR,
    ago,
    bundle,
    copy,
    dynamic,
    event,
    origins,
    pipe,
    query,
    report_of,
    seen,
    status,
)


@pytest.mark.parametrize(("hours", "expected"), [(range(8, 18), []), (range(24), ["P"])])
def test_a_silent_weekend_is_no_finding_for_a_pipe_that_rests_at_night(hours, expected):
    midnights = (6 * DAY + 12 * HOUR, 5 * DAY + 12 * HOUR)  # Thursday and Friday
    times = [midnight - hour * HOUR for midnight in midnights for hour in hours]
    rows = [pipe("P"), status("P", received=3 * DAY + 1, forwarded=times[-1]), [copy("P", at) for at in times]]
    report = analyze(bundle(rows, at=3 * DAY))
    assert origins(report) == expected
    assert any("rest at night" in gap for gap in report["evidence_gaps"]) == (not expected)


@pytest.mark.parametrize(("coverage", "severity"), [("collected", "medium"), ("truncated", "low")])
def test_a_silent_night_is_low_on_a_truncated_copy_history(coverage, severity):
    evidence = bundle(pipe("P"), status("P", received=1, forwarded=600), copy("P", 600))
    report = analyze(evidence | {"coverage": {"copy_history": {"status": coverage}}})
    assert [incident["severity"] for incident in report["incidents"]] == [severity]


def silent_since(minutes, worked_for, coverage="collected", at=0, **fields):
    """The severity of each incident of a pipe that loaded every quarter of an hour, and then fell silent."""
    loads = [copy("P", at + minutes + earlier) for earlier in range(0, worked_for + 1, 15)]
    evidence = bundle(pipe("P"), status("P", received=at + 1, forwarded=at + minutes, **fields), loads, at=at)
    report = analyze(evidence | {"coverage": {"copy_history": {"status": coverage}}})
    return [incident["severity"] for incident in report["incidents"]]


SUNDAY_NOON, FRIDAY_NIGHT = 3 * DAY, 4 * DAY + 14 * HOUR


@pytest.mark.parametrize(
    ("silence", "worked_for", "coverage", "at", "expected"),
    [
        pytest.param(8 * HOUR, 10 * HOUR, "collected", 0, "medium", id="nothing shows that it ever rests"),
        pytest.param(8 * HOUR, 10 * HOUR, "truncated", 0, "low", id="one working day is shown"),
        pytest.param(42 * HOUR, 10 * HOUR, "collected", SUNDAY_NOON, "low", id="the first weekend"),
        pytest.param(17 * HOUR, 10 * HOUR, "collected", 0, "high", id="its hours have come round again"),
        pytest.param(3 * HOUR, 18 * HOUR, "collected", 0, "high", id="it works round the clock"),
        pytest.param(5 * HOUR, 4 * HOUR, "truncated", 0, "low", id="only the end of a day is shown"),
        pytest.param(20 * HOUR, 4 * HOUR, "truncated", 0, "high", id="longer than any night"),
        pytest.param(3 * HOUR, 18 * HOUR, "truncated", 0, "high", id="truncated, and round the clock"),
        pytest.param(3 * HOUR, 18 * HOUR, "truncated", FRIDAY_NIGHT, "medium", id="the same on a Friday night"),
    ],
)
def test_a_silence_is_low_in_hours_that_the_history_cannot_speak_for(silence, worked_for, coverage, at, expected):
    assert silent_since(silence, worked_for, coverage, at) == [expected]


def test_the_first_night_after_a_rest_and_a_working_day_is_low():
    loads = [copy("P", minutes) for minutes in range(8 * HOUR, 18 * HOUR + 1, 15)]
    coverage = {"copy_history": {"status": "collected", "window": {"start": ago(3 * DAY), "end": ago(0)}}}
    report = analyze(bundle(pipe("P"), status("P", received=1, forwarded=8 * HOUR), loads) | {"coverage": coverage})
    assert [incident["severity"] for incident in report["incidents"]] == ["low"]


def test_a_channel_error_is_high_at_any_hour():
    assert silent_since(8 * HOUR, 10 * HOUR, "truncated", channelErrorMessage="Access denied") == ["high"]


def test_months_of_nights_do_not_become_a_pipes_cadence():
    loads = [copy("P", day * DAY + minutes) for day in range(90) for minutes in range(5, 120, 15)]
    assert seen(report_of(pipe("P"), status("P", received=5, forwarded=5), loads, dynamic("DT", lag="1 hour"))) == []


@pytest.mark.parametrize("changes", [[], [query("ALTER PIPE D.S.P SET PIPE_EXECUTION_PAUSED = TRUE", 50)]])
def test_how_a_pipe_was_paused_is_unknown_only_without_the_statement(changes):
    report = report_of(pipe("P"), status("P", "PAUSED"), copy("P", 60), changes)
    assert bool(report["findings"][0]["unknowns"]) == (not changes)


def test_an_event_dates_a_pause():
    report = report_of(pipe("P"), status("P", "PAUSED", 2), event("pipe_lifecycle", DAY, {"state": "PAUSED"}, pipe="P"))
    assert report["incidents"][0]["onset"] == ago(DAY)


def test_a_file_that_failed_three_times_is_one_file():
    report = report_of([copy("P", minutes, "a.csv", "e") for minutes in (30, 20, 10)])
    assert f"1 file failed, and had no later load, the first at {ago(30)}" in report["findings"][0]["evidence"]
