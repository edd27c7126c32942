"""Whether an incident is mended."""

import json
import tomllib

import pytest

from pipeline_guardian import analyze, verify
from pipeline_guardian.cli.main import main
from tests.support.builders import (
    BAD_COLUMN,
    BAD_NUMBER,
    LOADER,
    NO_QUOTA,
    READER,
    ROOT,
    ago,
    alert,
    broken,
    bundle,
    commit,
    copy,
    count,
    evaluation,
    iceberg,
    load_case,
    run,
    stream,
    task,
)
from tests.support.naive_fixes import NAIVE_FIXES, settings_for
from tests.support.readings import invariant_results
from tests.support.rehearsal.play import guardian
from tests.support.samples import FAILED_ALERT

PAIRS = ROOT / "fixtures/verify"
KINDS = ["stream", "task", "dynamic_table", "pipe"]
BACKFILL = tomllib.loads((PAIRS / "stream/pipeline-guardian.toml").read_text())


def pair(kind, outcome="mended"):
    return load_case(PAIRS / kind / "before.json"), load_case(PAIRS / kind / f"{outcome}.json")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("outcome", "code"), [("mended", 0), ("still_broken", 1), ("worse", 1), ("not_shown", 3)])
def test_each_pair_has_its_own_result(kind, outcome, code, monkeypatch, capsys):
    monkeypatch.chdir(PAIRS / kind)
    assert main(["verify", "--json", "before.json", f"{outcome}.json"]) == code
    verification = json.loads(capsys.readouterr().out)
    assert verification["result"] == outcome and verification["invariants"]
    assert all(
        bool(invariant["settled_by"]) == (invariant["result"] == "unknown") for invariant in verification["invariants"]
    )
    assert main(["verify", "before.json", f"{outcome}.json"]) == code
    assert capsys.readouterr().out.startswith(outcome.upper())


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_report_serves_as_well_as_its_evidence(kind):
    before, after = pair(kind)
    assert verify(json.loads(json.dumps(analyze(before))), after) == verify(before, after)


@pytest.mark.parametrize("kind", KINDS)
def test_evidence_that_is_not_newer_or_is_tampered_with_never_passes(kind):
    before, after = pair(kind)
    for doubtful in (after | {"observed_at": before["observed_at"]}, after | {"receipt_sha256": "sha256:0"}):
        assert set(invariant_results(before, doubtful, settings=BACKFILL).values()) == {"unknown"}


def test_a_recreated_stream_needs_a_backfill_that_covers_the_gap():
    assert invariant_results(*pair("stream"))["backfill_recorded"] == "unknown"
    late = {"backfills": [BACKFILL["backfills"][0] | {"start": ago(150)}]}
    assert invariant_results(*pair("stream"), settings=late)["backfill_recorded"] == "fail"


@pytest.mark.parametrize(("age", "result"), [(10_000, "mended"), (60, "not_shown")])
def test_a_stream_that_was_recreated_to_mend_its_task_needs_a_backfill_too(age, result):
    consumer = task("T", "INSERT INTO a SELECT * FROM st")
    before = bundle(stream("ST"), consumer, run("T", 130, BAD_NUMBER), at=120)
    after = bundle(stream("ST", created_on=ago(age)), consumer, run("T", 10))
    assert verify(before, after)["result"] == result


def test_a_failed_file_that_has_only_left_the_window_has_not_loaded():
    before = bundle(copy("P", 200, "a", BAD_NUMBER), at=120)
    assert invariant_results(before, bundle(copy("P", 5)))["files_loaded"] == "unknown"
    assert verify(before, bundle(copy("P", 5), copy(None, 9, "a")))["result"] == "mended"


def test_a_starved_reader_passes_only_once_it_has_run_after_its_input():
    old = [LOADER, READER, run("LOAD", 150, BAD_NUMBER), run("READ", 130)]
    before = bundle(old, at=120)
    assert invariant_results(before, bundle(old, run("READ", 70), run("LOAD", 30)))["inputs_deliver"] == "unknown"
    assert verify(before, bundle(old, run("LOAD", 30), run("READ", 10)))["result"] == "mended"


def test_duplicates_pass_only_on_a_new_count():
    before = bundle(count(at=130, duplicate_keys=4), at=120)
    outcomes = [
        invariant_results(before, bundle(count(at=at, duplicate_keys=n)))["no_duplicates"]
        for at, n in ((5, 0), (5, 2), (125, 0))
    ]
    assert outcomes == ["pass", "fail", "unknown"]


def test_verify_collects_for_the_affected_objects(server, capsys):
    server.load(pair("task")[1])
    assert main(["verify", str(PAIRS / "task/before.json"), "-c", "prod"]) == 0
    server.load(bundle(task("OTHER")))
    assert main(["verify", str(PAIRS / "task/before.json"), "-c", "prod"]) == 3
    assert "object is not in the evidence" in capsys.readouterr().out


def test_a_gap_in_another_kind_of_object_does_not_keep_a_task_from_being_mended():
    failing = [task("T", "INSERT OVERWRITE INTO out SELECT 1"), run("T", 5, "Division by zero")]
    after = bundle(failing, run("T", -55), at=-60) | {"coverage": {"pipes": {"status": "denied"}}}
    after["datasets"]["pipes"] = []
    assert verify(bundle(failing), after)["result"] == "mended"


@pytest.mark.parametrize(
    ("before", "after", "result"),
    [
        ([alert("A"), FAILED_ALERT], [alert("A"), FAILED_ALERT, evaluation("A", 5)], "mended"),
        ([alert("A"), FAILED_ALERT], [alert("A"), evaluation("A", 5, "FAILED", BAD_COLUMN)], "still_broken"),
        ([iceberg("I", "STOPPED")], [iceberg("I", "RUNNING", 5)], "mended"),
        ([iceberg("I", "STOPPED")], [iceberg("I", "STOPPED")], "still_broken"),
        ([commit(100, 500)], [commit(100, 500), commit(5)], "not_shown"),
        ([commit(100, 500)], [commit(100, 500), commit(5, 500)], "still_broken"),
        ([count(at=95, rows_set_aside=4)], [count(rows_set_aside=0)], "mended"),
        ([count(at=95, rows_set_aside=4)], [count(rows_set_aside=4)], "still_broken"),
    ],
)
def test_alerts_and_feeds_are_mended_only_by_newer_evidence(before, after, result):
    assert verify(bundle(before, at=90), bundle(after))["result"] == result


OTHER = [task("OTHER", "INSERT OVERWRITE INTO other SELECT 1"), run("OTHER", 5, "Division by zero")]


def test_verify_judges_the_one_incident_that_is_named():
    failing = broken(NO_QUOTA, "INSERT OVERWRITE INTO tgt SELECT * FROM src")
    before, after = analyze(bundle(failing, OTHER)), bundle(failing, run("T", -55), OTHER, at=-60)
    results = {
        incident["title"]: verify(before, after, incident=incident["id"])["result"] for incident in before["incidents"]
    }
    assert [result == "mended" for result in results.values()] == ["D.S.T" in title for title in results]
    assert len(results) == 2 and verify(before, after)["result"] != "mended"


def test_an_entry_in_the_settings_is_no_proof_of_a_backfill():
    files = NAIVE_FIXES / "clock-sum.json", NAIVE_FIXES / "clock-sum-after.json"
    code, said = guardian("verify", "--json", *files, *settings_for("clock-sum-after"))
    (unproven,) = (invariant for invariant in json.loads(said)["invariants"] if invariant["result"] == "unknown")
    assert code == 3 and "differing_rows" in unproven["sql"]
