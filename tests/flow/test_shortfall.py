"""Feeds of many rhythms, healthy and broken, judged at every time of the week."""

import random
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from pipeline_guardian.flow.shortfall import find_shortfall, find_spike

HOUR, DAY = 3600, 86400
# A Monday. The clocks change in New York on the Sunday after it, and in Sydney four weeks later.
MONDAY = int(datetime(2026, 3, 2, tzinfo=UTC).timestamp())
WEEK = range(MONDAY, MONDAY + 7 * DAY, 5 * HOUR)
RHYTHMS = {
    "around the clock": lambda local: 1,
    "every two hours": lambda local: local.hour % 2 == 0,
    "every six hours": lambda local: local.hour % 6 == 1,
    "every five hours": lambda local: local.timestamp() // HOUR % 5 == 0,
    "a daily batch": lambda local: local.hour == 4,
    "a batch on working days": lambda local: local.hour == 4 and local.weekday() < 5,
    "office hours": lambda local: 9 <= local.hour < 18 and local.weekday() < 5,
    "thin weekends": lambda local: 1 if local.weekday() < 5 else 0.1,
    "closed on Wednesdays": lambda local: 9 <= local.hour < 18 and local.weekday() != 2,
}


def feed(rhythm, now, days, zone="America/New_York", since=0, factor=1):
    """From `since` on, its rows are multiplied by `factor`."""
    noise, place = random.Random(now), ZoneInfo(zone)
    return {
        at: int(1000 * RHYTHMS[rhythm](datetime.fromtimestamp(at, place)) * noise.uniform(0.8, 1.2) * scale)
        for at in range(now - days * DAY, now, HOUR)
        for scale in [factor if at >= since else 1]
    }


def at(day, hour):
    return MONDAY + day * DAY + hour * HOUR


@pytest.mark.parametrize("days", [7, 10, 14, 35])
@pytest.mark.parametrize("rhythm", RHYTHMS)
def test_a_healthy_feed_is_quiet_while_the_clocks_change(rhythm, days):
    for zone, weeks_later in (("America/New_York", 0), ("America/New_York", 1), ("Australia/Sydney", 5)):
        for now in (moment + weeks_later * 7 * DAY for moment in WEEK):
            rows = feed(rhythm, now, days, zone)
            found = find_shortfall(rows, now, 0.8) or find_spike(rows, now)
            # A week cannot show that a working day is always closed.
            assert found is None or (rhythm, days) == ("closed on Wednesdays", 7), (zone, now)


@pytest.mark.parametrize("days", [7, 14, 35])
@pytest.mark.parametrize("rhythm", ["around the clock", "every two hours"])
def test_a_frequent_feed_that_stopped_thirty_hours_ago_is_sure(rhythm, days):
    for now in WEEK:
        found = find_shortfall(feed(rhythm, now, days, "UTC", now - 30 * HOUR, 0), now, 0.8)
        assert found, now
        assert (found.sure, found.got) == (True, 0), now


@pytest.mark.parametrize(
    ("rhythm", "broke", "now", "onset"),
    [
        ("every two hours", at(1, 6), at(2, 12), at(1, 7)),
        ("every six hours", at(1, 1), at(2, 12), at(1, 6)),
        ("a daily batch", at(1, 0), at(2, 12), at(1, 9)),
        ("a batch on working days", at(-3, 0), at(0, 12), at(-3, 9)),
        ("office hours", at(-2, 0), at(1, 20), at(0, 14)),
        ("closed on Wednesdays", at(2, 0), at(4, 22), at(3, 14)),
    ],
)
@pytest.mark.parametrize("factor", [0, 0.1])
def test_the_onset_is_the_first_hour_that_should_have_delivered(rhythm, broke, now, onset, factor):
    found = find_shortfall(feed(rhythm, now, 35, since=broke, factor=factor), now, 0.8)
    assert (found.onset, bool(found.got)) == (onset, bool(factor))


@pytest.mark.parametrize("days", [14, 35])
@pytest.mark.parametrize(
    ("broke", "now", "is_found"),
    [(at(1, 0), at(2, 12), False), (at(1, 0), at(2, 20), True), (at(1, 16), at(1, 23), True)],
    ids=["a holiday", "a second day", "it had opened"],
)
def test_an_office_may_close_for_one_whole_day(broke, now, is_found, days):
    assert bool(find_shortfall(feed("office hours", now, days, since=broke, factor=0), now, 0.8)) is is_found


@pytest.mark.parametrize(("silent_days", "is_found"), [(2, False), (14, True)])
def test_a_sparse_feed_may_be_silent_for_days(silent_days, is_found):
    chance, now = random.Random(1), at(3, 0)
    rows = {hour: 1 for hour in range(now - 35 * DAY, now - silent_days * DAY, HOUR) if chance.random() < 0.06}
    assert bool(find_shortfall(rows, now, 0.8)) is is_found


@pytest.mark.parametrize("factor", [0, 0.1])
def test_a_long_fault_does_not_become_usual(factor):
    now = at(3, 0)
    found = find_shortfall(feed("around the clock", now, 35, since=now - 20 * DAY, factor=factor), now, 0.8)
    assert (found.onset, found.sure) == (now - 20 * DAY, True)


@pytest.mark.parametrize("rhythm", ["around the clock", "a daily batch"])
def test_one_usual_delivery_ends_a_shortfall(rhythm):
    now = at(3, 10)
    rows = feed(rhythm, now, 35, since=now - 10 * DAY, factor=0)
    assert find_shortfall(rows, now, 0.8)
    assert find_shortfall(rows | {now - HOUR: 1000}, now, 0.8) is None


def test_a_backfill_in_the_past_is_not_expected_again():
    now = at(3, 0)
    rows = feed("around the clock", now, 10) | {now - 7 * DAY - hours * HOUR: 900_000 for hours in range(30)}
    assert find_shortfall(rows, now, 0.8) is None


@pytest.mark.parametrize("rhythm", ["around the clock", "a daily batch", "office hours"])
@pytest.mark.parametrize(("factor", "days", "is_found"), [(2.2, 35, True), (1.4, 35, False), (2.2, 10, False)])
def test_a_doubling_is_a_spike(rhythm, factor, days, is_found):
    now = at(4, 6)
    assert bool(find_spike(feed(rhythm, now, days, since=at(1, 6), factor=factor), now)) is is_found


@pytest.mark.parametrize(("hours", "sure"), [(3, None), (4, False), (8, True)])
def test_two_missed_deliveries_and_a_late_one_are_a_hiccup(hours, sure):
    found = find_shortfall(dict.fromkeys(range(at(-28, 0), at(3, -hours), HOUR), 1000), at(3, 0), 0.8)
    assert (found and found.sure) is sure


@pytest.mark.parametrize(("rows", "factor", "is_found"), [(300, 0.1, False), (700, 0.1, True), (300, 0, True)])
def test_a_feed_that_had_a_thin_day_may_have_another_but_may_not_stop(rows, factor, is_found):
    now = at(3, 0)
    thin = dict.fromkeys(range(now - 12 * DAY, now - 10 * DAY, HOUR), rows)
    found = find_shortfall(feed("around the clock", now, 35, since=now - 20 * HOUR, factor=factor) | thin, now, 0.8)
    assert bool(found) is is_found


def test_one_large_batch_is_no_spike():
    now = at(4, 6)
    assert find_spike(feed("a daily batch", now, 35) | {at(2, 9): 50_000}, now) is None


@pytest.mark.parametrize("rows", [{}, {MONDAY: 5}, {MONDAY + hour * HOUR: 5 for hour in range(900)}])
def test_no_history_before_now_shows_nothing(rows):
    assert (find_shortfall(rows, MONDAY, 0.8), find_spike(rows, MONDAY)) == (None, None)
