"""A check that runs on a schedule, and keeps its state between runs."""

import json
import time

from pipeline_guardian import analyze
from pipeline_guardian.cli.main import main
from tests.support.builders import BAD_COLUMN, ago, bundle, run, runs, task
from tests.support.notifications import BROKEN
from tests.support.samples import FAILING_LOADER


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
    assert [(event["event_action"], event["dedup_key"]) for event in check(BROKEN)] == [
        ("resolve", failure["dedup_key"])
    ]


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


def test_a_scheduled_run_alerts_once(tmp_path):
    def gate(*rows):
        (tmp_path / "now.json").write_text(json.dumps(bundle(*rows)))
        flags = "--fail-on", "high", "--previous", str(tmp_path / "last.json"), "--only-new"
        return main(["analyze", str(tmp_path / "now.json"), *flags])

    (tmp_path / "last.json").write_text(json.dumps(analyze(bundle(FAILING_LOADER, at=20))))
    assert (gate(FAILING_LOADER), gate(FAILING_LOADER, run("X", 5, BAD_COLUMN))) == (0, 1)
