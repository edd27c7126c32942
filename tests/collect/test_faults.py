"""A denial, a timeout or a lost session loses no more than it must."""

import json
import signal
import stat
import subprocess
import threading

import pytest

from pipeline_guardian import analyze
from pipeline_guardian.collect.fetch import loads
from tests.support.builders import DAY, HOUR, ago, edges, load_case, seen
from tests.support.commands import COMMAND
from tests.support.samples import ACCOUNT

SOURCES = {
    **{
        name: [f"SHOW {name.replace('_', ' ').upper()}"]
        for name in ("tasks", "streams", "pipes", "views", "tables", "dynamic_tables")
    },
    **{
        name: [f"INFORMATION_SCHEMA.{name.upper()}()", f"ACCOUNT_USAGE.{name.upper()}"]
        for name in ("task_history", "dynamic_table_refresh_history", "copy_history")
    },
    "dynamic_table_graph_history": ["INFORMATION_SCHEMA.DYNAMIC_TABLE_GRAPH_HISTORY()"],
    "dynamic_table_status": ["INFORMATION_SCHEMA.DYNAMIC_TABLES()"],
    "procedures": ["INFORMATION_SCHEMA.PROCEDURES", "ACCOUNT_USAGE.PROCEDURES"],
    "pipe_status": ["SYSTEM$PIPE_STATUS"],
}


@pytest.fixture
def account(server):
    return server.load(ACCOUNT)


def troubled(receipt):
    return {
        name: coverage["status"] for name, coverage in receipt["coverage"].items() if coverage["status"] != "collected"
    }


def rows(receipt, dataset):
    return receipt["datasets"][dataset]["rows"]


def test_a_whole_receipt_is_complete_and_private(account, collect, tmp_path):
    report = analyze(collect())
    assert report["evidence_gaps"] == []
    assert stat.S_IMODE((tmp_path / "receipt.json").stat().st_mode) == 0o600


@pytest.mark.parametrize("dataset", SOURCES)
def test_a_denied_dataset_names_its_grant_and_loses_nothing_else(account, collect, dataset):
    account.denied.update(SOURCES[dataset])
    receipt = collect()
    report = analyze(receipt)
    # The histories of runs tell a pipeline's reads from a person's.
    also = {"last_reads": "skipped"} if dataset in ("task_history", "dynamic_table_refresh_history") else {}
    assert troubled(receipt) == {dataset: "denied"} | also
    assert any(f"`{dataset}`" in gap and "GRANT " in gap for gap in report["evidence_gaps"])
    assert report["collector_ingestion"]["partial"]
    assert bool(seen(report, "TASK_FAILED")) == (dataset != "task_history")
    assert not seen(report, "TASK_STALLED")


def test_stages_are_optional(account, collect):
    account.denied.add("SHOW STAGES")
    receipt = collect()
    assert (troubled(receipt), receipt["status"]) == ({"stages": "skipped"}, "collected")


@pytest.mark.parametrize(
    ("dataset", "late"), [("task_history", 45), ("dynamic_table_refresh_history", 180), ("copy_history", 120)]
)
def test_a_denied_function_falls_back_on_the_late_view(account, collect, dataset, late):
    account.denied.add(SOURCES[dataset][0])
    receipt = collect()
    assert (troubled(receipt), receipt["coverage"][dataset]["settled_through"]) == ({dataset: "truncated"}, ago(late))
    assert analyze(receipt)["collector_ingestion"]["partial"]
    assert rows(receipt, dataset)
    assert not seen(analyze(receipt), "LAG_BREACH")


def test_a_denied_view_shortens_a_long_window(account, collect):
    account.denied.add("ACCOUNT_USAGE.TASK_HISTORY")
    receipt = collect("--since", "10d")
    assert troubled(receipt) == {"task_history": "truncated", "last_reads": "skipped"}
    assert receipt["coverage"]["task_history"]["window"]["start"] == ago(7 * DAY - HOUR)


def test_a_hidden_procedure_comes_from_the_view(account, collect):
    account.owners_rights.add("P")
    assert ("ST", "T") in edges(analyze(collect()))


def test_one_bad_pipe_and_one_bad_table_lose_no_other(account, collect):
    account.denied |= {("D", "S", "P"), ("D", "S", "SRC"), "ACCOUNT_USAGE.COPY_HISTORY"}
    receipt = collect()
    assert troubled(receipt) == {"pipe_status": "truncated", "copy_history": "truncated"}
    assert (len(rows(receipt, "pipe_status")), len(rows(receipt, "copy_history"))) == (1, 2)


def test_past_the_budget_normal_pipes_use_the_view(server, collect, monkeypatch):
    server.load(ACCOUNT).pipes["D", "S", "Q"] = {"executionState": "PAUSED"}
    monkeypatch.setattr(loads, "TABLE_BUDGET", 1)
    receipt = collect()
    assert sorted(row[0] for row in rows(receipt, "copy_history")) == ["SRC", "SRC2", "SRC2"]
    assert receipt["coverage"]["copy_history"]["settled_through"] == ago(120)


def test_an_account_without_a_newer_column_is_collected(account, collect):
    account.missing_columns.add(("INFORMATION_SCHEMA.DYNAMIC_TABLE_REFRESH_HISTORY()", "reinit_reason"))
    receipt = collect()
    assert (troubled(receipt), len(rows(receipt, "dynamic_table_refresh_history"))) == ({}, 2)


def test_with_no_warehouse_the_inventories_are_still_collected(account, collect):
    account.has_warehouse = False
    receipt = collect()
    assert len(rows(receipt, "tasks")) == 1
    assert "--warehouse" in receipt["coverage"]["task_history"]["remedy"]


def test_a_passing_503_is_retried(server, account, collect):
    failures = iter(["503"])
    server.fault = lambda sql: next(failures, None) if "SHOW TASKS" in sql else None
    assert collect()["status"] == "collected"


@pytest.mark.parametrize("fault", ["503", "drop", "hang"])
def test_one_statement_that_never_answers_loses_only_itself(outage, account, collect, fault):
    outage(lambda sql: fault if "SHOW TABLES" in sql else None)
    assert troubled(collect("--timeout", "1")) == {"tables": "truncated"}


@pytest.mark.parametrize("fault", ["expired", "drop"])
def test_a_lost_session_leaves_a_valid_partial_receipt(outage, account, collect, fault):
    lost = threading.Event()

    def from_the_tables_on(sql):
        if "SHOW TABLES" in sql:
            lost.set()
        return fault if lost.is_set() else None

    outage(from_the_tables_on)
    receipt = collect("--timeout", "1")
    assert (receipt["status"], receipt["coverage"]["copy_history"]["status"]) == ("partial", "skipped")
    assert ("expired" if fault == "expired" else "lost") in receipt["errors"][-1]["message"]
    assert analyze(receipt)["collector_ingestion"] | {"datasets": 0} == {
        "integrity": "verified",
        "partial": True,
        "datasets": 0,
    }


def test_a_failed_run_leaves_the_earlier_receipt(server, account, collect, tmp_path):
    earlier = collect()
    server.fault = lambda sql: "expired"
    collect(code=3)
    assert json.loads((tmp_path / "receipt.json").read_text()) == earlier


def test_ctrl_c_writes_a_partial_receipt_beside_the_earlier_one(server, account, tmp_path):
    waiting = threading.Event()
    server.fault = lambda sql: (waiting.set() or "hang") if "COPY_HISTORY" in sql else None
    (tmp_path / "r.json").write_text("earlier")
    with subprocess.Popen(
        [COMMAND, "collect", "-c", "prod", "-o", tmp_path / "r.json"], stderr=subprocess.PIPE
    ) as process:
        assert waiting.wait(300)
        process.send_signal(signal.SIGINT)
        # Sooner than the statement that hangs would time out.
        assert b"Traceback" not in process.communicate(timeout=100)[1]
    receipt = json.loads((tmp_path / "r.partial.json").read_text())
    assert "interrupted" in receipt["errors"][-1]["message"]
    assert seen(analyze(receipt), "TASK_FAILED")
    assert (tmp_path / "r.json").read_text() == "earlier"


def test_an_accounts_own_timestamp_format_changes_nothing(server, collect):
    server.load(ACCOUNT)
    server.timestamp_format = "DD.MM.YYYY"
    assert collect()["errors"] == []


def test_a_slow_listing_is_asked_for_a_database_at_a_time(server, collect):
    server.load(ACCOUNT)
    server.fault = lambda text: "timed out" if text.startswith("SHOW TASKS IN ACCOUNT") else None
    receipt = collect()
    assert (receipt["errors"], len(receipt["datasets"]["tasks"]["rows"])) == ([], 1)


def test_pipe_statuses_need_no_warehouse(server, collect):
    server.load(ACCOUNT).has_warehouse = False
    assert len(collect()["datasets"]["pipe_status"]["rows"]) == 2


def test_a_partial_receipt_never_replaces_a_whole_one(server, collect, tmp_path):
    account = server.load(ACCOUNT)
    whole = collect()
    account.denied.add("SHOW STREAMS")
    collect(code=3)
    assert load_case(tmp_path / "receipt.json") == whole
    assert load_case(tmp_path / "receipt.partial.json")["status"] == "partial"
