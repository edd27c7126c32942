"""The rules about dynamic tables that lag or no longer refresh."""

import json

import pytest

from pipeline_guardian import analyze
from tests.support.builders import DAY, dynamic, query, refresh, report_of, runs, seen, snapshot, task
from tests.support.readings import blamed_queries


def downstream(age, *rows):
    refreshes = [refresh("DT", age + 30 * number, refresh_trigger="SCHEDULED") for number in range(5)]
    return report_of(dynamic("DT", lag="DOWNSTREAM", age=age), refreshes, *rows)


@pytest.mark.parametrize("lag", ["DOWNSTREAM", "'downstream'"])
def test_a_table_that_lost_its_target_lag_is_reported_with_the_alter(lag):
    alter = query(f"ALTER DYNAMIC TABLE dt SET TARGET_LAG = {lag}", 290)
    report = downstream(300, alter, query("ALTER DYNAMIC TABLE dt SET COMMENT = 'x'", 280))
    assert seen(report) == ["DYNAMIC_TABLE_NEVER_REFRESHES DT high sql_error"]
    assert blamed_queries(report) == [alter[1]["query_id"]]


def test_a_downstream_table_that_keeps_its_pace_has_an_unseen_consumer():
    assert seen(downstream(40, query("ALTER DYNAMIC TABLE dt SET TARGET_LAG = DOWNSTREAM", 100))) == []


@pytest.mark.parametrize("at", [400, 20])
def test_an_alter_that_refreshes_followed_or_that_came_long_after_is_not_blamed(at):
    assert blamed_queries(downstream(300, query("ALTER DYNAMIC TABLE dt SET TARGET_LAG = DOWNSTREAM", at))) == []


@pytest.mark.parametrize("reason", ["RG_REPLICA", "FG_REPLICA", "UPSTREAM_FG_REPLICA"])
def test_a_replica_is_suspended_by_design(reason):
    state = json.dumps({"state": "SUSPENDED", "reason_code": reason})
    report = report_of(dynamic("DT", age=DAY, scheduling_state=state), task("T"), runs("T", DAY + 60, DAY))
    assert seen(report) == []
    assert any("replicas" in gap and "D.S.T" in gap for gap in report["evidence_gaps"])


@pytest.mark.parametrize("state", ["PAUSED", "STOPPED_STAGE_DROPPED"])
def test_lag_behind_any_pipe_that_delivers_nothing_is_upstream(state):
    late = {"id": "dt", "kind": "dynamic_table", "target_lag_minutes": 10, "current_lag_minutes": 90}
    nodes = {"id": "p", "kind": "pipe", "status": state}, {"id": "raw", "kind": "table"}, late
    report = analyze(snapshot(*nodes, edges=[("p", "raw"), ("raw", "dt")]))
    assert seen(report, "LAG_BREACH") == ["LAG_BREACH dt high upstream"]
