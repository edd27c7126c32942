"""Slack and PagerDuty: what is printed, and what a scheduled check posts to a loopback receiver."""

import json
import random
import stat
import time

import pytest

from builders import (
    BAD_COLUMN,
    DAY,
    LAST_HOUR,
    ROOT,
    ago,
    broken,
    bundle,
    pipe,
    run,
    runs,
    status,
    suspended,
    table,
    task,
)
from loopback.receiver import Receiver
from pipeline_guardian.cli.main import main
from pipeline_guardian.notify import posting

SECRET, KEY = "T000/B000/s3cr3tpath", "0123456789abcdef0123456789abcdef"
LOCKED = "Statement '01' has locked table 'OUT' in transaction 1 and this lock has not yet been released."
BROKEN = bundle(broken(BAD_COLUMN))
MENDED = bundle(broken(BAD_COLUMN), run("T", -55), at=-60)


@pytest.fixture
def waits(monkeypatch):
    waited = []
    monkeypatch.setattr(posting.time, "sleep", lambda seconds: seconds and waited.append(seconds))
    return waited


@pytest.fixture
def receiver(monkeypatch, waits, tmp_path):
    with Receiver() as running:
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setenv("SLACK_WEBHOOK_URL", f"{running.url}/{SECRET}")
        monkeypatch.setenv("PAGERDUTY_EVENTS_URL", f"{running.url}/v2/enqueue")
        monkeypatch.setenv("PAGERDUTY_ROUTING_KEY", KEY)
        yield running


@pytest.fixture
def check(receiver, tmp_path, capsys):
    """One scheduled run, which gives what the receiver accepted. No secret may be printed or stored."""

    def once(evidence, *flags, service="pagerduty", code=0):
        (tmp_path / "evidence.json").write_text(evidence if isinstance(evidence, str) else json.dumps(evidence))
        words = ["analyze", "evidence.json", "--format", "brief", "--state", "state.json", "--notify", service]
        result = main([*words, *flags])
        once.said = "".join(capsys.readouterr())
        assert code is None or result == code, once.said
        kept = "".join(each.read_text() for each in tmp_path.glob("state.json"))
        assert SECRET not in once.said + kept
        assert KEY not in once.said + kept
        return receiver.take()

    return once


def actions(events):
    return [each["event_action"] for each in events]


def printed(evidence, service, tmp_path, capsys, *flags):
    (tmp_path / "evidence.json").write_text(json.dumps(evidence))
    assert main(["analyze", str(tmp_path / "evidence.json"), "--format", service, *flags]) == 0
    return capsys.readouterr().out.splitlines()


def test_each_incident_is_one_line_with_its_id_as_the_key(tmp_path, capsys):
    evidence = bundle(broken(BAD_COLUMN, LAST_HOUR), pipe("P", "OTHER"), status("P", "STOPPED_STAGE_DROPPED"))
    report = json.loads("".join(printed(evidence, "json", tmp_path, capsys)))
    events = list(map(json.loads, printed(evidence, "pagerduty", tmp_path, capsys)))
    assert [each["dedup_key"] for each in events] == [each["id"] for each in report["incidents"]]
    (event,) = (each["payload"] for each in events if each["payload"]["source"] == "D.S.T")
    assert (event["summary"], event["severity"]) == ("D.S.T is failing", "error")
    assert list(event["custom_details"]) == ["Why", "Missing", "Owner", "First step"]
    assert len(printed(evidence, "slack", tmp_path, capsys)) == 2


@pytest.mark.parametrize("service", ["slack", "pagerduty"])
@pytest.mark.parametrize("name", ["<!channel> <@U1> <https://example.com|here> *x*", "&" * 255])
def test_a_name_stays_text_within_the_limits(service, name, tmp_path, capsys):
    (line,) = printed(bundle(broken(BAD_COLUMN, name=name, owner=name)), service, tmp_path, capsys)
    assert not any(mark in line for mark in ("<", ">", "://", '"type": "mrkdwn"'))
    for block in json.loads(line).get("blocks", [])[:-1]:
        assert len(block["text"]["text"]) <= {"header": 150, "section": 3000}[block["type"]]


def test_a_resolved_incident_is_printed_against_a_previous_report(tmp_path, capsys):
    (tmp_path / "last.json").write_text("".join(printed(BROKEN, "json", tmp_path, capsys)))
    flags = ["--previous", str(tmp_path / "last.json"), "--only-new"]
    assert printed(BROKEN, "pagerduty", tmp_path, capsys, *flags) == []
    assert actions(map(json.loads, printed(MENDED, "pagerduty", tmp_path, capsys, *flags))) == ["resolve"]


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
    later = check(bundle(stopped, broken(BAD_COLUMN)[1:], at=-15))
    assert {each["dedup_key"] for each in later} <= {start["dedup_key"]}
    assert [each["dedup_key"] for each in check(MENDED)] == [start["dedup_key"]]


def test_an_incident_that_gets_worse_is_posted_again(check):
    assert check(bundle(pipe("P"), status("P", "PAUSED")), service="slack")[0]["text"].startswith("MEDIUM: ")
    worse = bundle(pipe("P"), status("P", "STOPPED_STAGE_DROPPED"), at=-15)
    assert [each["text"].partition(":")[0] for each in check(worse, service="slack")] == ["NOW HIGH"]


def test_an_incident_that_left_the_evidence_is_neither_resolved_nor_new_when_it_returns(check):
    check(BROKEN)
    assert check(bundle(task("OTHER"), runs("OTHER", 5), at=-15)) == []
    assert check(bundle(broken(BAD_COLUMN), at=-30)) == []


def test_what_is_less_severe_than_asked_for_is_not_posted(check):
    assert check(BROKEN, "--notify-on", "critical") == []


def test_the_state_makes_the_gate_fail_once(check):
    flags = "--only-new", "--fail-on", "high", "--as-of", ago(-5)
    check(BROKEN, *flags, code=1)
    assert check(BROKEN, *flags) == []


def test_old_evidence_fails_a_scheduled_gate_and_is_posted_once_it_has_stood_for_hours(check, monkeypatch):
    quiet, start = bundle(task("T"), runs("T", 65, 5)), time.time()
    assert check(quiet, "--fail-on", "high", code=3) == [] and "says nothing about now" in check.said
    monkeypatch.setattr(time, "time", lambda: start + 5 * 3600)
    (event,) = check(quiet)
    assert "says nothing about now" in json.dumps(event)


def test_a_check_that_fails_is_posted_once_and_resolves_nothing(check):
    check(BROKEN)
    (failure,) = check('{"datasets": 7}', code=2)
    assert failure["payload"]["summary"] == "The pipeline check of evidence.json failed, so nothing is watched"
    assert check('{"datasets": 7}', code=2) == []
    assert [(each["event_action"], each["dedup_key"]) for each in check(BROKEN)] == [("resolve", failure["dedup_key"])]


def test_a_refused_login_is_posted_without_the_password(receiver, server, home):
    (home / "connections.toml").write_text(f"[prod]\n{server.profile(password='wrong-horse')}")
    assert main(["analyze", "-c", "prod", "--state", "state.json", "--notify", "slack"]) == 3
    (message,) = receiver.take()
    assert message["text"] == "HIGH: The pipeline check of the connection prod failed, so nothing is watched"
    assert "wrong-horse" not in json.dumps(message)


def test_evidence_that_was_read_only_in_part_is_posted(check, tmp_path):
    (tmp_path / "more.csv").write_text("a,b\n1,2\n")
    (event,) = check(bundle(task("T"), runs("T", 5)), "more.csv")
    assert "could not read all of its evidence" in event["payload"]["summary"]


@pytest.mark.parametrize(("refusal", "waited"), [(503, [1, 2]), ((429, {"Retry-After": "7"}), [7, 7])])
def test_a_busy_receiver_is_tried_again(refusal, waited, check, receiver, waits):
    receiver.answer = lambda body: refusal if receiver.attempts < 3 else 202
    assert (actions(check(BROKEN)), waits) == (["trigger"], waited)


@pytest.mark.parametrize(
    ("refusal", "attempts"),
    [(500, 4), (403, 1), (400, 1), ("hang", 1), ("drop", 1), ((429, {"Retry-After": "900"}), 1), ((302, {}), 1)],
)
def test_what_was_not_delivered_is_sent_by_the_next_run(refusal, attempts, check, receiver, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(posting, "TIMEOUT", 0.2 if refusal == "hang" else 10)
        receiver.answer = lambda body: refusal
        assert (check(BROKEN, service="slack", code=3), receiver.attempts) == ([], attempts)
    assert "SLACK_WEBHOOK_URL did not take 1 message" in check.said
    receiver.answer = lambda body: 200
    assert [each["text"] for each in check(BROKEN, service="slack")] == ["HIGH: D.S.T is failing"]


def test_an_incident_that_came_and_went_during_an_outage_is_not_lost(check, receiver):
    receiver.answer = lambda body: 503
    assert check(BROKEN, code=3) + check(MENDED, code=3) == []
    receiver.answer = lambda body: 202
    assert actions(check(MENDED)) == ["trigger", "resolve"]


def many_broken(count):
    return [broken(f"invalid identifier 'C{n}'", f"INSERT INTO o{n} SELECT 1", f"T{n}") for n in range(count)]


def test_one_refused_message_does_not_hold_up_the_others(check, receiver):
    receiver.answer = lambda body: 400 if body["payload"]["source"] == "D.S.T0" else 202
    assert [each["payload"]["source"] for each in check(bundle(many_broken(2)), code=3)] == ["D.S.T1"]


def test_a_storm_is_ten_messages_and_a_summary(check):
    started = check(bundle(many_broken(25)))
    assert (len(started), started[-1]["payload"]["summary"]) == (11, "15 more incidents began at the same time")
    assert check(bundle(many_broken(25), at=-15)) == []
    ended = check(bundle(many_broken(25), [run(f"T{n}", -55) for n in range(25)], at=-60))
    assert actions(ended) == ["resolve"] * 11
    assert {each["dedup_key"] for each in ended} == {each["dedup_key"] for each in started}


def test_settings_route_by_owner(check, receiver, tmp_path, monkeypatch):
    settings = '[objects.T1]\nowner = "Finance"\n[[routes]]\nowner = "finance"\nslack = "SLACK_URL_FINANCE"\n'
    (tmp_path / "pipeline-guardian.toml").write_text(settings)
    assert check(BROKEN, service="slack", code=2) == []
    assert "SLACK_URL_FINANCE is not set" in check.said
    monkeypatch.setenv("SLACK_URL_FINANCE", f"{receiver.url}/finance")
    sent = {each["text"]: each["path"] for each in check(bundle(many_broken(2)), service="slack")}
    assert sent == {"HIGH: D.S.T0 is failing": f"/{SECRET}", "HIGH: D.S.T1 is failing": "/finance"}


def test_a_secret_in_place_of_a_variables_name_is_refused_unprinted(check, tmp_path):
    (tmp_path / "pipeline-guardian.toml").write_text(f'[[routes]]\nowner = "ETL"\npagerduty = "{KEY}"\n')
    check(BROKEN, code=2)
    assert "the name of an environment variable" in check.said


def test_a_value_that_is_no_url_is_refused_unprinted(check, monkeypatch):
    monkeypatch.setenv("SLACK_WEBHOOK_URL", SECRET)
    check(BROKEN, service="slack", code=2)
    assert "SLACK_WEBHOOK_URL does not hold a URL" in check.said


def test_another_file_is_not_overwritten_with_the_state(check, tmp_path):
    (tmp_path / "state.json").write_text('{"mine": 1}')
    assert check(BROKEN, code=2) == []
    assert (tmp_path / "state.json").read_text() == '{"mine": 1}'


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
    names = {each["dedup_key"]: each["payload"]["source"] for each in events if "payload" in each}
    assert [(names[each["dedup_key"]], each["event_action"]) for each in events] == [
        (f"D.S.{name}", action) for name in ("FLAPS", "STEADY", "BRIEF", "STEADY") for action in ("trigger", "resolve")
    ]


def test_a_released_state_opens_and_its_unsent_message_is_sent_once(check, tmp_path):
    released = (ROOT / "fixtures/released/1/state-with-an-unsent-message.json").read_text()
    (tmp_path / "state.json").write_text(released)
    (event,) = check((ROOT / "fixtures/failing-task.json").read_text())
    assert event["dedup_key"] == json.loads(released)["report"]["incidents"][0]["id"]


def test_a_truncated_history_resolves_nothing(check):
    (opened,) = check(BROKEN)
    fixed = bundle(broken(BAD_COLUMN), runs("T", -55, -115, -175), at=-180)
    posted = check(fixed | {"coverage": {"task_history": {"status": "truncated"}}})
    assert actions(posted) == ["trigger"] and posted[0]["dedup_key"] != opened["dedup_key"]
    posted = check(fixed | {"observed_at": ago(-185)})
    assert ("resolve", opened["dedup_key"]) in [(each["event_action"], each["dedup_key"]) for each in posted]
