"""A receiver hears once when an incident starts, gets worse or ends."""

import random
import stat

import pytest

from tests.support.builders import BAD_COLUMN, DAY, ago, broken, bundle, pipe, run, runs, status, suspended, table, task
from tests.support.notifications import BROKEN, KEY, MENDED, actions, many_broken

LOCKED = "Statement '01' has locked table 'OUT' in transaction 1 and this lock has not yet been released."


def test_an_incident_is_posted_when_it_starts_and_when_it_ends(check, tmp_path):
    (start,) = check(BROKEN)
    assert (start["routing_key"], start["path"]) == (KEY, "/v2/enqueue")
    assert check(BROKEN) == []
    (end,) = check(MENDED)
    assert (end["event_action"], end["dedup_key"]) == ("resolve", start["dedup_key"])
    assert check(MENDED) == []
    assert stat.S_IMODE((tmp_path / "state.json").stat().st_mode) == 0o600


def test_a_failing_task_that_is_then_suspended_is_the_same_incident(check):
    (start,) = check(BROKEN)
    stopped = suspended("T", 1, "SUSPENDED_DUE_TO_ERRORS", "INSERT INTO out SELECT * FROM src")
    assert check(bundle(stopped, broken(BAD_COLUMN)[1:], at=-15)) == []
    assert [event["dedup_key"] for event in check(MENDED)] == [start["dedup_key"]]


def test_an_incident_that_gets_worse_is_posted_again(check):
    check(bundle(task("OTHER"), runs("OTHER", 20), at=15), service="slack")
    assert check(bundle(pipe("P"), status("P", "PAUSED")), service="slack")[0]["text"].startswith("MEDIUM: ")
    worse = bundle(pipe("P"), status("P", "STOPPED_STAGE_DROPPED"), at=-15)
    assert [event["text"].partition(":")[0] for event in check(worse, service="slack")] == ["NOW HIGH"]


def test_an_incident_that_left_the_evidence_is_neither_resolved_nor_new_when_it_returns(check):
    check(BROKEN)
    assert check(bundle(task("OTHER"), runs("OTHER", 5), at=-15)) == []
    assert check(bundle(broken(BAD_COLUMN), at=-30)) == []


def test_what_is_less_severe_than_asked_for_is_not_posted(check):
    assert check(BROKEN, "--notify-on", "critical") == []


def test_a_storm_is_ten_messages_and_a_summary(check):
    started = check(bundle(many_broken(25)))
    assert (len(started), started[-1]["payload"]["summary"]) == (11, "15 more incidents began at the same time")
    assert check(bundle(many_broken(25), at=-15)) == []
    ended = check(bundle(many_broken(25), [run(f"T{n}", -55) for n in range(25)], at=-60))
    assert actions(ended) == ["resolve"] * 11
    assert {event["dedup_key"] for event in ended} == {event["dedup_key"] for event in started}


def the_account_at(minute, flaps):
    """FLAPS runs every 15 minutes. STEADY and BRIEF run hourly, and BRIEF fails only while the receiver is down."""

    def history(name, every, error, fails):
        times = range(max(minute - 12 * 60, -60) // every * every, minute - 1, every)
        return [run(name, -at, error if fails(at) else None) for at in times]

    return bundle(
        table("SRC"),
        task("FLAPS", "INSERT INTO a SELECT * FROM src", schedule="15 MINUTE"),
        task("STEADY", "INSERT INTO b SELECT * FROM src"),
        task("BRIEF", "INSERT INTO c SELECT * FROM src"),
        history("FLAPS", 15, LOCKED, flaps.__contains__),
        history("STEADY", 60, BAD_COLUMN, lambda at: 3 * DAY <= at < 3.5 * DAY or 6 * DAY <= at < 6.1 * DAY),
        history("BRIEF", 60, "invalid identifier 'X'", lambda at: 4.1 * DAY <= at < 4.2 * DAY),
        at=-minute,
    )


@pytest.mark.slow
def test_a_week_of_checks_sends_one_message_when_each_incident_starts_and_one_when_it_ends(check, receiver):
    chance = random.Random(1)
    flaps = {at for at in range(DAY, 2 * DAY, 15) if chance.random() < 0.4}
    events = []
    for minute in range(5, 7 * DAY, 15):
        receiver.answer = lambda body, minute=minute: 503 if 4 * DAY <= minute < 4.5 * DAY else 202
        events += check(the_account_at(minute, flaps), code=None)
    names = {event["dedup_key"]: event["payload"]["source"] for event in events if "payload" in event}
    assert [(names[event["dedup_key"]], event["event_action"]) for event in events] == [
        (f"D.S.{name}", action) for name in ("FLAPS", "STEADY", "BRIEF", "STEADY") for action in ("trigger", "resolve")
    ]


def test_a_truncated_history_resolves_nothing(check):
    (opened,) = check(BROKEN)
    fixed = bundle(broken(BAD_COLUMN), runs("T", -55, -115, -175), at=-180)
    posted = check(fixed | {"coverage": {"task_history": {"status": "truncated"}}})
    assert actions(posted) == ["trigger"] and posted[0]["dedup_key"] != opened["dedup_key"]
    posted = check(fixed | {"observed_at": ago(-185)})
    assert ("resolve", opened["dedup_key"]) in [(event["event_action"], event["dedup_key"]) for event in posted]
