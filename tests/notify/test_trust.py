"""A check that is killed, doubled or set up wrongly loses nothing, and says so."""

import itertools
import random
from collections import Counter
from pathlib import Path

import pytest

from pipeline_guardian.commands.shared import state_file
from pipeline_guardian.notify import posting
from tests.support.builders import (
    BAD_COLUMN,
    BAD_NUMBER,
    DAY,
    HOUR,
    LAST_HOUR,
    MISSING,
    ago,
    bundle,
    count,
    pipe,
    query,
    run,
    runs,
    status,
    stream,
    suspended,
    table,
    task,
)
from tests.support.notifications import BROKEN, actions, many_broken

GATE = "--only-new", "--fail-on", "high", "--as-of", ago(-5)


class Killed(BaseException):
    pass


@pytest.fixture
def kill(monkeypatch):
    """`kill.at = n` ends the run at its nth step. The moments before and after each save and each post are steps."""

    def step():
        kill.at -= 1
        if kill.at == 0:
            raise Killed

    def stepped(work):
        def wrapped(*arguments, **keywords):
            step()
            work(*arguments, **keywords)
            step()

        return wrapped

    kill.at = 0
    monkeypatch.setattr(state_file.StateFile, "save", stepped(state_file.StateFile.save))
    monkeypatch.setattr(posting, "_send", stepped(posting._send))
    return kill


def test_a_kill_at_any_step_repeats_at_most_one_message_and_the_gate_still_fails(check, receiver, kill, tmp_path):
    five, gates = bundle(many_broken(5)), []
    for step in itertools.count(1):
        (tmp_path / "state.json").unlink(missing_ok=True)
        kill.at = step
        try:
            check(five, *GATE, code=1)
            break
        except Killed:
            posted = receiver.take() + check(five, *GATE, code=None)
        gates.append(check.code)
        keys = Counter(event["dedup_key"] for event in posted)
        assert (len(keys), keys.total() <= 6) == (5, True)
    # The last step comes after the report is printed and the exit code is settled.
    assert gates[:-1] == [1] * (step - 2) and step > 20


def test_a_second_check_does_not_post_while_the_first_holds_the_state(check, monkeypatch):
    monkeypatch.setattr(state_file, "WAIT_FOR_THE_LOCK", 0)
    with state_file.open_state(Path("state.json")):
        assert check(BROKEN, code=3) == []
    assert "another check is using this state" in check.said
    assert actions(check(BROKEN)) == ["trigger"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("pipeline-guardian.toml", b"[thresolds]"),
        ("state.json", b""),
        ("state.json", b'{"mine": 1}'),
        ("state.json", b"SQLite format 3\0" + b"?" * 5000),
    ],
    ids=["typo", "empty", "another file", "damaged"],
)
def test_a_check_that_cannot_start_says_so_and_keeps_the_file(check, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    (event,) = check(BROKEN, code=2)
    assert "nothing is watched" in event["payload"]["summary"]
    assert (tmp_path / name).read_bytes() == content


def test_an_unset_variable_reaches_the_other_receiver(check, monkeypatch):
    monkeypatch.delenv("SLACK_WEBHOOK_URL")
    (event,) = check(BROKEN, "--notify", "slack", code=2)
    assert "SLACK_WEBHOOK_URL" in str(event)


def test_the_heartbeat_is_called_only_after_a_whole_check(check, receiver, monkeypatch):
    monkeypatch.setenv("PIPELINE_GUARDIAN_HEARTBEAT_URL", f"{receiver.url}/beat")
    check(BROKEN, "--as-of", ago(-5))
    check('{"datasets": 7}', code=2)
    assert receiver.called == ["/beat"]


def test_the_first_check_pages_for_what_is_losing_rows_and_sums_up_the_rest(check):
    minor = [[pipe(f"P{n}", f"IN{n}"), status(f"P{n}", "PAUSED")] for n in range(4)]
    texts = [event["text"] for event in check(bundle(many_broken(1), minor), service="slack")]
    assert texts[0] == "HIGH: D.S.T0 is failing"
    assert len(texts) == 2 and "4 incidents that can wait" in texts[1]


def test_an_incident_is_raised_again_as_its_deadline_nears(check):
    rows = stream("ST", left=40 * HOUR), suspended("T", 12 * DAY, sql="INSERT INTO out SELECT * FROM st")
    posted = {hours: check(bundle(*rows, at=-hours * HOUR)) for hours in (0, 10, 17, 18, 37, 38)}
    assert [hours for hours, events in posted.items() if events] == [0, 17, 37]
    assert len({event["dedup_key"] for events in posted.values() for event in events}) == 1


def test_the_owner_of_an_affected_table_can_be_told(check, receiver, tmp_path, monkeypatch):
    route = '[[routes]]\nowner = "finance"\nslack = "SLACK_URL_FINANCE"\naffected = true\n'
    (tmp_path / "pipeline-guardian.toml").write_text(f'[objects.OUT]\nowner = "finance"\n{route}')
    monkeypatch.setenv("SLACK_URL_FINANCE", f"{receiver.url}/finance")
    paths = [event["path"] for event in check(BROKEN, service="slack")]
    assert len(paths) == 2 and "/finance" in paths


def lived_in(minute, faults, proofs):
    """Hourly jobs with two days of history, beside things that nobody minds. A `WINDOW` job never goes back."""
    hours = range(minute // HOUR * HOUR - 2 * DAY, minute - 1, HOUR)
    old = {"created_on": ago(500 * DAY)}
    rows = [table("SRC"), task("JUNK", "INSERT INTO junk SELECT * FROM gone", schedule="1440 MINUTE", **old)]
    rows += [run("JUNK", -at, MISSING) for at in range(minute // DAY * DAY - 7 * DAY, minute - 1, DAY)]
    rows += [suspended("RETIRED", 200 * DAY, sql="INSERT INTO old SELECT * FROM src", **old)]
    rows += [task("STEADY", "INSERT OVERWRITE INTO steady SELECT * FROM src"), runs("STEADY", *(-at for at in hours))]
    for name in ("WHOLE1", "WHOLE2", "WINDOW1", "WINDOW2"):
        is_whole = name.startswith("WHOLE")
        sql = f"INSERT OVERWRITE INTO {name}_OUT SELECT * FROM src" if is_whole else LAST_HOUR
        rows.append(task(name, sql.replace("INTO out", f"INTO {name}_OUT")))
        failing = {at for job, start, end in faults if job == name for at in range(start, end, HOUR)}
        error = BAD_COLUMN if is_whole else BAD_NUMBER
        rows += [run(name, -at, error if at in failing else None) for at in hours]
    read = "SELECT * FROM steady, whole1_out, whole2_out, window1_out, window2_out"
    rows += [query(read, days * DAY - minute + 30, user_name="BI") for days in range(8)]
    for (name, start, end), at in proofs.items():
        window = {"window_start": ago(DAY - start), "window_end": ago(-end - HOUR * 2)}
        agreed = count(f"{name}_OUT", -at, source_count=9, target_count=9, **window)
        rows += [agreed] if at < minute < at + 12 * HOUR else []
    return bundle(rows, at=-minute)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1])
def test_thirty_days_page_once_for_each_fault_and_resolve_only_on_proof(check, receiver, kill, output, seed):
    chance = random.Random(seed)
    starts = [day * DAY + chance.randrange(24) * HOUR for day in range(1, 25, 3)]
    names = ["WHOLE1", "WINDOW1", "WHOLE2", "WHOLE1", "WHOLE2", "WINDOW1", "WINDOW2", "WHOLE1"]
    faults = [(name, at, at + chance.randint(5, 14) * HOUR) for name, at in zip(names, starts, strict=True)]
    # Backfilled after the failures have left the history, or for WINDOW2 never.
    proofs = {fault: fault[2] + 3 * DAY for fault in faults if fault[0] == "WINDOW1"}
    outages = [range(at - HOUR, at + DAY) for at in chance.sample(starts, 3)]
    events, kills = [], 0
    for minute in range(5, 30 * DAY, HOUR):
        receiver.answer = lambda body, minute=minute: 503 if any(minute in span for span in outages) else 202
        kill.at = chance.randint(1, 6) if chance.random() < 0.15 else 0
        try:
            posted = check(lived_in(minute, faults, proofs), "--allow-incomplete", code=None)
        except Killed:
            posted, kills = receiver.take(), kills + 1
        events += [(minute, event) for event in posted]
    source = {event["dedup_key"]: event["payload"]["source"] for _, event in events if "payload" in event}
    told = [(source[event["dedup_key"]], event["event_action"], minute) for minute, event in events]
    assert {name for name, _, _ in told} == {f"D.S.{name}" for name in names} and kills > 20
    for name in set(names):
        own = itertools.groupby((item for item in told if item[0] == f"D.S.{name}"), key=lambda item: item[1])
        messages = [(action, [minute for _, _, minute in repeats]) for action, repeats in own]
        expected = [
            (action, at)
            for fault in faults
            if fault[0] == name
            for action, at in (("trigger", fault[1]), ("resolve", proofs.get(fault, fault[2])))
            if (name, action) != ("WINDOW2", "resolve")
        ]
        assert [action for action, _ in messages] == [action for action, _ in expected]
        # Only a kill between a post and its record repeats a message.
        assert all(len(times) <= 2 and times[0] > at for (_, times), (_, at) in zip(messages, expected, strict=True))
    assert output("history", "--state", "state.json").count("still owed") == 1
