"""What a role cannot see, or a late view cannot show yet, never passes for health."""

import json
import random
import re

import pytest

from pipeline_guardian import analyze, verify
from pipeline_guardian.cli.main import main
from tests.support.builders import (
    BAD_NUMBER,
    DAY,
    READER,
    ago,
    bundle,
    copy,
    pipe,
    run,
    runs,
    seen,
    status,
    table,
    task,
)
from tests.support.loopback.account import LOCATOR, SqlError
from tests.support.readings import partial
from tests.support.samples import ACCOUNT, HEALTHY_TASK, OPTIONAL_SOURCES

HOURLY = [task("T"), runs("T", 245, 185, 125, 65)]


def gate(*flags):
    return main(["analyze", "-c", "prod", "--json", "--fail-on", "high", *flags])


@pytest.mark.parametrize("how", ["503", "denied", "silent"])
def test_failures_that_the_late_view_cannot_show_yet_fail_the_gate(server, outage, capsys, how):
    account = server.load(bundle(HOURLY, run("T", 5, BAD_NUMBER)))
    if how == "503":
        outage(lambda text: "503" if "TASK_HISTORY(" in text else None)
    else:
        getattr(account, how).add("INFORMATION_SCHEMA.TASK_HISTORY()")
    assert gate("--timeout", "1" if how == "503" else "120") == 3
    assert partial(json.loads(capsys.readouterr().out))


@pytest.mark.parametrize("seed", range(3))
def test_no_statement_can_time_out_and_the_gate_pass(server, seed):
    account = server.load(ACCOUNT)
    assert gate("--fail-on", "critical") == 0
    execute, statements = account.execute, sorted(set(server.statements))
    # A count that only plans the collection, and a listing that is then asked for in parts, lose nothing.
    needed = [text for text in statements if "AS loads" not in text and not text.startswith("SHOW")]
    # What only explains a fault can hide none.
    needed = [text for text in needed if not re.search(r"QUERY_HISTORY\b|TASK_VERSIONS|SCHEMA\.TABLES", text)]
    # Five weeks of totals and last reads are optional. A week of totals is then asked for, and that one is needed.
    needed = [text for text in needed if not re.search("TABLE_DML_HISTORY|AS last_read", text)]
    account.execute = lambda text: time_out() if "TABLE_DML_HISTORY" in text else execute(text)
    assert gate("--fail-on", "critical") == 3
    # Many accounts have no event table, and its absence is a gap that fails no gate.
    needed = [text for text in needed if "EVENTS_VIEW" not in text]
    for lost in random.Random(seed).sample(needed, 4):
        account.execute = lambda text, lost=lost: time_out() if text.partition("\n")[0] in lost else execute(text)
        assert gate("--fail-on", "critical") == 3, lost


def time_out():
    raise SqlError(630, "Statement reached its statement or warehouse timeout")


def test_a_role_that_sees_nothing_fails_the_gate(server, capsys):
    account = server.load(bundle(HOURLY))
    account.silent |= {"SHOW TASKS", "INFORMATION_SCHEMA.TASK_HISTORY()", "ACCOUNT_USAGE.TASK_HISTORY"}
    assert gate("--database", "D") == 3
    assert "this role sees no task, stream, pipe or dynamic table in D" in capsys.readouterr().err


@pytest.mark.parametrize(("last", "code"), [(None, 3), (BAD_NUMBER, 1)])
def test_a_scheduled_task_that_show_hides_is_judged_by_its_history(server, last, code):
    hidden = [task("H"), run("H", 5, last), run("H", -55, state="SCHEDULED")]
    server.load(bundle(HOURLY, run("T", 5), hidden)).hidden.add("H")
    assert gate() == code


def test_a_dropped_tasks_old_failure_raises_nothing(server):
    server.load(bundle(HOURLY, run("T", 5), run("GONE", 500, BAD_NUMBER)))
    assert gate() == 0


PIPE = [table("SRC", created_on=ago(90 * DAY)), status("P", forwarded=5)]
RECREATED = [PIPE, pipe("P", created_on=ago(400)), copy("P", 500, "a.csv"), copy("P", 300, "a.csv"), copy("P", 5)]


def test_a_file_that_loaded_on_both_sides_of_a_recreated_pipe_is_found(server, collect):
    server.load(bundle(RECREATED))
    assert seen(analyze(collect())) == ["DUPLICATE_DELIVERY SRC high unknown"]


def test_without_the_view_a_recreated_pipe_passes_neither_the_gate_nor_verify(server, collect):
    server.load(bundle(RECREATED)).denied.add("ACCOUNT_USAGE.COPY_HISTORY")
    receipt = collect()
    assert partial(analyze(receipt))
    before = bundle(pipe("P"), status("P", "STOPPED_STAGE_DROPPED", ingested=500), at=450)
    results = {invariant["check"]: invariant["result"] for invariant in verify(before, receipt)["invariants"]}
    assert {results[check] for check in ("pipe_running", "pipe_loads", "no_repeated_files")} == {"unknown"}


def test_a_truncate_hides_no_failed_file_and_makes_no_duplicate(server, collect):
    loads = [copy("P", 500, "bad.csv", BAD_NUMBER), copy("P", 490, "a.csv"), copy("P", 300, "a.csv"), copy("P", 5)]
    server.load(bundle(PIPE, pipe("P", created_on=ago(80 * DAY)), loads)).truncated["D", "S", "SRC"] = ago(400)
    assert seen(analyze(collect())) == ["PIPE_LOAD_FAILURE P high data_format"]


def test_loads_by_a_pipe_that_the_role_cannot_see_fail_the_gate(server, capsys):
    account = server.load(bundle(READER, run("READ", 5), PIPE, pipe("P"), copy("P", 5, pipe_received_time=ago(6))))
    account.hidden.add("P")
    assert gate() == 3
    assert "MONITOR on the pipe" in capsys.readouterr().err


@pytest.mark.parametrize(("primary_is_here", "code"), [(False, 0), (True, 1)])
def test_a_replicated_task_shows_as_started_and_never_runs(server, primary_is_here, code):
    rows = [
        ("replication_databases", {"name": "D", "account_locator": locator, "is_primary": str(is_primary).lower()})
        for locator, is_primary in ((LOCATOR, primary_is_here), ("OTHER", not primary_is_here))
    ]
    server.load(bundle(task("T"), runs("T", DAY + 60, DAY), rows))
    assert gate() == code


@pytest.mark.parametrize(
    ("run_id", "state", "code"), [(2, "FAILED", 1), (1, "FAILED", 0), (1, "FAILED_AND_AUTO_SUSPENDED", 1)]
)
def test_a_hidden_task_is_judged_if_it_failed_in_the_last_graph_run_or_was_suspended(server, run_id, state, code):
    server.load(bundle(HOURLY, run("T", 5, run_id=2), run("CHILD", 4, BAD_NUMBER, state=state, run_id=run_id)))
    assert gate() == code


def test_no_run_of_a_started_task_and_no_view_fails_the_gate(server):
    account = server.load(bundle(HOURLY, run("T", 5, BAD_NUMBER)))
    account.silent.add("INFORMATION_SCHEMA.TASK_HISTORY()")
    account.denied.add("ACCOUNT_USAGE.TASK_HISTORY")
    assert gate() == 3


def test_unseen_loads_of_a_table_that_is_only_read_fail_the_gate(server):
    loads = copy(None, 30, error=BAD_NUMBER)
    account = server.load(bundle(READER, runs("READ", 65, 5), table("SRC"), table("OUT"), loads))
    account.denied |= {"INFORMATION_SCHEMA.COPY_HISTORY()", "ACCOUNT_USAGE.COPY_HISTORY"}
    assert gate() == 3


def test_a_role_that_sees_none_of_them_gets_gaps_and_passes_the_gate(server, collect, tmp_path):
    server.load(bundle(HEALTHY_TASK)).denied |= OPTIONAL_SOURCES
    receipt = collect()
    gaps = " ".join(analyze(receipt)["evidence_gaps"])
    assert [name for name in ("alerts", "channel_history", "events", "iceberg_tables") if name not in gaps] == []
    (tmp_path / "denied.json").write_text(json.dumps(receipt))
    assert main(["analyze", "--fail-on", "high", str(tmp_path / "denied.json")]) == 0
