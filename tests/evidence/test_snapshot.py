"""A graph that is typed by hand, whose nodes state their own faults."""

import pytest

from pipeline_guardian import analyze
from tests.support.builders import LOADER, WHEN_FALSE, ago, bundle, origins, seen, snapshot, table, typed

OVERLAPPING = [
    {"scheduled_time": ago(30), "completed_time": ago(10)},
    {"scheduled_time": ago(20), "status": "SUCCEEDED"},
]


@pytest.mark.parametrize(
    ("kind", "fields", "codes"),
    [
        ("stream", {"status": "STALE"}, ["STREAM_STALE"]),
        ("STREAM", {"stale": "true"}, ["STREAM_STALE"]),
        ("STREAM", {"status": "NOT_STALE", "stale": "false"}, []),
        ("TASK", {"state": "suspended"}, ["TASK_SUSPENDED"]),
        ("TASK", {"status": "not suspended", "error": "error count 0"}, []),
        ("TASK", {"skipped_count": 3}, ["TASK_SKIPPED"]),
        ("TASK", {"run_history": [{"state": "SKIPPED"}]}, ["TASK_SKIPPED"]),
        ("TASK", {"run_history": [{"state": "SKIPPED", "error_message": WHEN_FALSE}]}, []),
        ("TASK", {"overlap_count": 1}, ["TASK_OVERLAP"]),
        ("TASK", {"run_history": OVERLAPPING}, ["TASK_OVERLAP"]),
        ("TASK", {"status": "ERROR", "last_error": "schema mismatch on amount"}, ["SCHEMA_DRIFT", "TASK_FAILED"]),
        ("TASK", {"status": "FAILED", "last_error": "no schema mismatch seen"}, ["TASK_FAILED"]),
        ("TASK", {"status": "SUCCEEDED", "last_error": "missing column"}, []),
        ("dynamic table", {"status": "FAILURE"}, ["DYNAMIC_REFRESH_FAILED"]),
        ("dynamic-table", {"change_tracking": False}, ["CHANGE_TRACKING_MISSING"]),
        ("DYNAMIC_TABLE", {"change_tracking": False, "refresh_mode": "FULL"}, []),
        ("DYNAMIC_TABLE", {"state_message": "change tracking is off"}, ["CHANGE_TRACKING_MISSING"]),
        ("DYNAMIC_TABLE", {"lag_minutes": 5.5, "target_lag": "5 minutes"}, ["LAG_BREACH"]),
        ("DYNAMIC_TABLE", {"current_lag_minutes": 5, "target_lag_minutes": 5}, []),
        ("PIPE", {"notification_gap": True, "status": "FAILED"}, ["PIPE_NOTIFICATION_GAP"]),
        ("PIPE", {"error": "received but not forwarded"}, ["PIPE_NOTIFICATION_GAP"]),
        ("PIPE", {"error": "haven't received any S3 notifications"}, ["PIPE_NOTIFICATION_GAP"]),
        ("DYNAMIC_TABLE", {"error": "someone disabled change tracking"}, ["CHANGE_TRACKING_MISSING"]),
        ("TABLE", {"duplicate_rows": "1,204", "duplicate_rate": "2%"}, ["DUPLICATE_DELIVERY"]),
        ("PIPE", {"status": "FAILED"}, ["PIPE_LOAD_FAILURE"]),
        ("PIPE", {"error_message": "file format error"}, ["PIPE_LOAD_FAILURE"]),
        ("PIPE", {"executionState": "PAUSED", "pendingFileCount": 2}, ["PIPE_PAUSED"]),
        ("TABLE", {"duplicate_rate": 0.01}, ["DUPLICATE_DELIVERY"]),
        (
            "TABLE",
            {"idempotency_status": "UNKNOWN", "deduplication_status": "FAILED"},
            ["DEDUPLICATION_UNVERIFIED", "IDEMPOTENCY_UNPROVEN"],
        ),
    ],
)
def test_a_node_states_its_findings(kind, fields, codes):
    assert sorted(finding["code"] for finding in analyze(typed(kind, **fields))["findings"]) == codes


def test_ids_stay_as_typed_and_the_stream_comes_first():
    nodes = {"id": "trips_stream", "kind": "STREAM", "stale": True}, {"id": "apply", "kind": "TASK", "status": "FAILED"}
    report = analyze(snapshot(*nodes, edges=[("trips_stream", "apply")]))
    assert (origins(report), report["graph_complete"]) == (["trips_stream"], True)
    assert {finding["confidence"] for finding in report["findings"]} == {"stated"}


def test_dangling_edges_and_separate_parts_leave_the_graph_incomplete():
    dangling = analyze(typed("TASK", upstream="ghost"))
    assert (dangling["dangling_edges"], dangling["graph_complete"]) == ([{"from": "ghost", "to": "x"}], False)
    assert not analyze(snapshot({"id": "a", "kind": "TASK"}, {"id": "b", "kind": "TASK"}))["graph_complete"]


def test_a_typed_id_joins_the_one_object_that_it_matches():
    node = {"id": "src", "kind": "TABLE", "duplicate_rows": 3}
    assert seen(analyze(bundle(LOADER) | {"nodes": [node]})) == ["DUPLICATE_DELIVERY SRC high unknown"]
    several = analyze(bundle(LOADER, table("SRC", schema_name="B")) | {"nodes": [node]})
    assert any("fits several" in gap for gap in several["evidence_gaps"])
