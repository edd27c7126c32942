"""The steps of a recovery: their order, their holds and their queries."""

import re

import pytest

from pipeline_guardian import analyze
from pipeline_guardian.sql.tokens import tokenize
from tests.support.builders import (
    BAD_NUMBER,
    DAY,
    FROM_A_STREAM,
    INCIDENTS,
    LOADER,
    NO_QUOTA,
    ago,
    broken,
    dynamic,
    load_case,
    pipe,
    report_of,
    run,
    runs,
    short,
    status,
    stream,
    suspended,
    task,
    typed,
)

TIERS = ["read_only", "change", "replay"]
CHANGING = {"ALTER", "CREATE", "DROP", "INSERT", "MERGE", "UPDATE", "DELETE", "EXECUTE", "CALL", "GRANT", ";"}


def words(sql):
    return {token.word for token in tokenize(sql)}


@pytest.mark.parametrize("path", INCIDENTS, ids=lambda path: path.stem)
def test_recovery_is_ordered_read_only_and_holds_replays(path):
    report = analyze(load_case(path)["evidence"])
    steps = report["ordered_recovery"]
    assert steps or report["verdict"] != "incident"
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
    assert {"stream_fresh", "backfill_recorded"} <= {invariant["check"] for invariant in report["post_fix_invariants"]}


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


@pytest.mark.parametrize("state", ["started", "suspended"])
def test_a_task_whose_every_run_adds_duplicates_is_first_suspended(state):
    body = "BEGIN INSERT INTO a SELECT * FROM x; INSERT INTO b SELECT * FROM y; END"
    steps = report_of(task("T", body, state=state), run("T", 5, "boom"))["ordered_recovery"]
    first_change = next(step for step in steps if step["requires_approval"])
    assert (first_change["for"] == "REPLAY_RISK") == (state == "started")


def test_no_step_asks_for_rows_that_the_evidence_holds():
    steps = report_of(broken(NO_QUOTA), suspended("U", 200), pipe("P"), status("P", "PAUSED"))["ordered_recovery"]
    assert {step["action"][:14] for step in steps if step["tier"] == "read_only"} == {
        "Just before th",
        "Before any rep",
    }


def test_one_query_serves_every_task_and_reaches_back_to_the_onset():
    readers = [[task(f"R{n}", f"INSERT INTO out{n} SELECT * FROM src"), runs(f"R{n}", 9 * DAY, 5)] for n in range(3)]
    steps = report_of(LOADER, runs("LOAD", 10 * DAY, 5, error=NO_QUOTA), readers)["ordered_recovery"]
    (sql,) = (step["sql"] for step in steps if step["action"].startswith("Tell the readers"))
    assert re.findall(r"'R\d'|ACCOUNT_USAGE|-\d+", sql) == ["ACCOUNT_USAGE", "-10", "'R0'", "'R1'", "'R2'"]


def test_no_advice_is_given_that_cannot_apply():
    on_a_dynamic_table = stream("ST", "DT", stale="true", source_type="Dynamic Table"), dynamic("DT")
    error = "Base table 'D.S.DT' dropped, cannot read from stream 'ST'"
    steps = report_of(*on_a_dynamic_table, broken(error, FROM_A_STREAM))["ordered_recovery"]
    assert "TRUNCATE" not in str(steps) and "CREATE OR ALTER" in str(steps)
    assert "COUNT(" not in str(report_of(pipe("P"), status("P", "STOPPED_MISSING_TABLE"))["ordered_recovery"])


def test_each_query_names_the_role_that_it_needs():
    steps = report_of(task("T"), run("T", 300), run("T", 200, state="EXECUTING"))["ordered_recovery"]
    assert all(step["sql_role"] for step in steps)
    assert [step["sql_role"][:12] for step in steps if "LOCKS" in step["sql"]] == ["ACCOUNTADMIN"]
