import pytest

from builders import (
    BAD_NUMBER,
    DAY,
    INCIDENTS,
    ROOT,
    ago,
    dynamic,
    load_case,
    refresh,
    report_of,
    run,
    short,
    stream,
    suspended,
    task,
    typed,
)
from loopback.account import Account
from pipeline_guardian import analyze
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.rules.advice.causes import REMEDIES
from pipeline_guardian.sql.tokens import tokenize

TIERS = ["read_only", "change", "replay"]
CHANGING = {"ALTER", "CREATE", "DROP", "INSERT", "MERGE", "UPDATE", "DELETE", "EXECUTE", "CALL", "GRANT", ";"}


def words(sql):
    return {token.word for token in tokenize(sql)}


@pytest.mark.parametrize("path", INCIDENTS, ids=lambda path: path.stem)
def test_recovery_is_ordered_read_only_and_holds_replays(path):
    steps = analyze(load_case(path)["evidence"])["ordered_recovery"]
    assert [step["tier"] for step in steps] == sorted((step["tier"] for step in steps), key=TIERS.index)
    for step in steps:
        assert not words(step["sql"]) & {*CHANGING, "SYSTEM$STREAM_HAS_DATA"}
        assert step["requires_approval"] == (step["tier"] != "read_only")
        assert step["held"] <= (step["tier"] == "replay")
        assert "runbook" not in step
        if step["held"]:
            assert any(s["node_id"] == step["node_id"] and "Before any replay" in s["action"] for s in steps)


@pytest.mark.parametrize("error", ["Stream 'ST' is stale.", BAD_NUMBER])
def test_a_stale_stream_gets_a_new_stream_and_a_backfill_and_no_rerun(error):
    report = report_of(stream("ST", stale="true"), task("T", "INSERT INTO o SELECT * FROM st"), run("T", 5, error))
    steps = [step for step in report["ordered_recovery"] if step["tier"] != "read_only"]
    assert steps[0]["action"].startswith("Create a new stream")
    assert [(short(s["node_id"]), s["action"][:14]) for s in steps if s["tier"] == "replay"] == [
        ("ST", "Backfill D.S.O")
    ]
    assert {"stream_fresh", "backfill_recorded"} <= {each["check"] for each in report["post_fix_invariants"]}


def test_a_replay_that_is_bounded_and_proven_is_not_held():
    node = typed("TASK", status="FAILED", idempotency_status="PROVEN", replay_window={"start": ago(9), "end": ago(1)})
    assert [step["held"] for step in analyze(node)["ordered_recovery"] if step["tier"] == "replay"] == [False]


def test_a_hostile_name_stays_a_name():
    name = "x'; DROP TABLE t; --\n\"; DROP TABLE u; \\"
    report = report_of(suspended(name, DAY), run(name, DAY + 5, BAD_NUMBER), settings={"runbook": True})
    for step in report["ordered_recovery"]:
        assert not words(step["sql"]) & CHANGING
        assert step["action"].isprintable()
        assert words(step.get("runbook", "")) == set()
    assert any("RESUME" in step.get("runbook", "") for step in report["ordered_recovery"])


def test_a_failed_refresh_carries_only_its_own_invariants():
    invariants = report_of(dynamic("DT", age=9), refresh("DT", 3, BAD_NUMBER))["post_fix_invariants"]
    assert {each["check"]: each["params"] for each in invariants} == {
        "refresh_succeeds": {},
        "lag_within_target": {"target_seconds": 600},
    }


def test_every_cause_has_a_remedy():
    assert set(REMEDIES) == set(Cause)


MERGE = "MERGE INTO x t USING a s ON t.id = s.id WHEN MATCHED THEN UPDATE SET t.n = "


@pytest.mark.parametrize(
    ("body", "classes", "held", "left"),
    [
        (f"{MERGE} s.n", ["keyed_merge"], False, "nothing behind"),
        (f"{MERGE} t.n + s.n", ["unknown"], True, "nothing behind"),
        ("INSERT OVERWRITE INTO x SELECT * FROM a", ["overwrite"], False, "nothing behind"),
        ("BEGIN TRUNCATE x; INSERT INTO x SELECT * FROM a; END", ["overwrite"] * 2, False, "committed: 1."),
        (
            "BEGIN DELETE FROM x WHERE d > 1; INSERT INTO x SELECT 1; END",
            ["overwrite", "unknown"],
            True,
            "committed: 1.",
        ),
        (
            "BEGIN BEGIN WORK; INSERT INTO x SELECT 1; INSERT INTO y SELECT 1; COMMIT; END",
            ["append"] * 2,
            True,
            "nothing",
        ),
        ("COPY INTO x FROM @f", ["tracked_copy"], False, "nothing behind"),
        ("COPY INTO x FROM @f FORCE = TRUE", ["forced_copy"], True, "nothing behind"),
        ("CALL hidden()", ["unknown"], True, "unknown"),
    ],
)
def test_the_sql_decides_whether_a_replay_is_held(body, classes, held, left):
    report = report_of(task("T", body), run("T", 5, BAD_NUMBER))
    (safety,) = report["replay_safety"]
    assert ([step["class"] for step in safety["steps"]], left in safety["partial_failure"]) == (classes, True)
    assert [step["held"] for step in report["ordered_recovery"] if step["tier"] == "replay"] == [held]


@pytest.mark.parametrize("name", ["failing-task.json", "incidents/dp-column-count-mismatch.json"])
def test_an_invariants_query_runs_and_its_result_is_evidence(name):
    case = load_case(ROOT / "fixtures" / name)
    account = Account(case.get("evidence", case))
    for invariant in analyze(case)["post_fix_invariants"]:
        if invariant["check"] != "no_repeated_files":
            columns, rows = account.execute(invariant["sql"])
            report = analyze(
                [{key: cell and str(cell) for (key, _), cell in zip(columns, row, strict=True)} for row in rows]
            )
            assert any(invariant["node_id"].endswith(node["id"]) for node in report["nodes"]), invariant["sql"]


@pytest.mark.parametrize("state", ["started", "suspended"])
def test_a_task_whose_every_run_adds_duplicates_is_first_suspended(state):
    body = "BEGIN INSERT INTO a SELECT * FROM x; INSERT INTO b SELECT * FROM y; END"
    steps = report_of(task("T", body, state=state), run("T", 5, "boom"))["ordered_recovery"]
    first_change = next(step for step in steps if step["requires_approval"])
    assert (first_change["for"] == "REPLAY_RISK") == (state == "started")
