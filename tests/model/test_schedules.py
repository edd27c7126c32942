"""Intervals and cron schedules."""

import pytest

from pipeline_guardian.model.schedules import parse_schedule, tick_after
from pipeline_guardian.model.times import iso, parse_duration
from pipeline_guardian.model.timestamps import parse_time


@pytest.mark.parametrize(
    ("schedule", "after", "tick"),
    [
        ("10 m", "2026-03-06T12:00:00Z", "2026-03-06T12:10:00Z"),
        ("30 SECONDS", "2026-03-06T12:00:00Z", "2026-03-06T12:00:30Z"),
        ("USING CRON 0 9 * * MON-FRI America/New_York", "2026-03-06T15:00:00Z", "2026-03-09T13:00:00Z"),
        ("using cron 0 0 L * * UTC", "2026-02-02T00:00:00Z", "2026-02-28T00:00:00Z"),
    ],
)
def test_the_next_tick(schedule, after, tick):
    assert iso(tick_after(parse_schedule(schedule), parse_time(after)[0])) == tick


@pytest.mark.parametrize("text", ["often", "USING CRON 0 9 * * * Mars/Base", "USING CRON 0 0 31 2 * UTC", "0 MINUTE"])
def test_a_schedule_that_is_not_understood_is_not_guessed(text):
    assert parse_schedule(text) is None


def test_a_compound_lag_is_summed():
    assert parse_duration("1 hour 30 minutes") == 5400
