"""The steps, queries and invariants that the rules give."""

import json

import duckdb
import pytest
import sqlglot

from pipeline_guardian import analyze
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.rules.advice.causes import REMEDIES
from tests.support.builders import (
    BAD_NUMBER,
    ROOT,
    ago,
    broken,
    bundle,
    copy,
    count,
    dynamic,
    load_case,
    query,
    refresh,
    report_of,
    seen,
)
from tests.support.loopback.account import Account
from tests.support.remedies import Answer


def test_a_failed_refresh_carries_only_its_own_invariants():
    invariants = report_of(dynamic("DT", age=9), refresh("DT", 3, BAD_NUMBER))["post_fix_invariants"]
    assert {invariant["check"]: invariant["params"] for invariant in invariants} == {
        "refresh_succeeds": {},
        "lag_within_target": {"target_seconds": 600},
    }


def test_every_cause_has_a_remedy():
    assert set(REMEDIES) == set(Cause)


@pytest.mark.parametrize("name", ["failing-task.json", "incidents/dp-column-count-mismatch.json"])
def test_an_invariants_query_runs_and_its_result_is_evidence(name):
    case = load_case(ROOT / "fixtures" / name)
    account, listed = Account(case.get("evidence", case)), analyze(case)["post_fix_invariants"]
    invariants = [invariant for invariant in listed if invariant["check"] != "no_repeated_files"]
    assert invariants
    for invariant in invariants:
        columns, rows = account.execute(invariant["sql"])
        result = [{key: cell and str(cell) for (key, _), cell in zip(columns, row, strict=True)} for row in rows]
        assert any(invariant["node_id"].endswith(node["id"]) for node in analyze(result)["nodes"]), invariant["sql"]


@pytest.mark.parametrize("name", ["NOTE", "my note"])
@pytest.mark.parametrize("edit", [[], [query("ALTER TASK t MODIFY AS ALTER TABLE out ADD COLUMN note TEXT", 150)]])
def test_a_column_that_exists_is_kept(name, edit):
    answer = Answer(broken(f"SQL compilation error: column '{name}' already exists"), edit)
    assert "ADD COLUMN IF NOT EXISTS" in answer.advice
    assert "drop" not in answer.advice.lower()


def test_an_object_that_exists_is_not_dropped_and_a_key_that_exists_is_no_object():
    assert "with IF NOT EXISTS" in Answer(broken("SQL compilation error: Object 'OUT' already exists.")).advice
    assert "IF NOT EXISTS" not in Answer(broken("A primary key already exists.")).advice


@pytest.mark.parametrize(
    ("known", "severity"), [({"key": ["id"], "time_column": "made", "control_column": "total"}, "high"), ({}, "medium")]
)
def test_the_recoverys_count_queries_run_and_their_results_are_evidence(known, severity):
    evidence, settings = bundle(copy("P", 9, error=BAD_NUMBER)), {"objects": {"SRC": known}}
    database = duckdb.connect()
    database.execute("ATTACH ':memory:' AS d; CREATE SCHEMA d.s; SET TimeZone = 'UTC'")
    database.execute(
        f"CREATE TABLE d.s.src AS SELECT 1 AS id, 5 AS total, TIMESTAMPTZ '{ago(9)}' AS made FROM range(2)"
    )
    results = []
    for step in analyze(evidence, settings=settings)["ordered_recovery"]:
        if step["for"] == "RECONCILIATION_MISSING":
            cursor = database.execute(sqlglot.transpile(step["sql"], "snowflake", "duckdb")[0])
            results.append(
                [
                    dict(zip((column[0] for column in cursor.description), map(str, row), strict=True))
                    for row in cursor.fetchall()
                ]
            )
    window = {key: value for key, value in results[0][0].items() if key.startswith("window")}
    report = analyze([evidence, bundle(count(source_count=3, **window)), json.dumps(results)], settings=settings)
    assert {f"DUPLICATE_DELIVERY SRC {severity} unknown", "RECONCILIATION_VARIANCE SRC high unknown"} <= set(
        seen(report)
    )
    assert not seen(report, "RECONCILIATION_MISSING")
