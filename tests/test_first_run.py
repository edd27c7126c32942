"""What a real account does that a first run must survive: hidden objects, late views, previews and replicas."""

import json
import random
import re

import pytest
import sqlglot

from builders import (
    BAD_NUMBER,
    DAY,
    READER,
    ago,
    bundle,
    copy,
    dynamic,
    edges,
    load_case,
    pipe,
    report_of,
    run,
    runs,
    seen,
    sql,
    status,
    stream,
    table,
    task,
)
from loopback.account import LOCATOR, SqlError
from pipeline_guardian import analyze, verify
from pipeline_guardian.cli.main import main
from test_collect_faults import ACCOUNT
from warehouse import statements_of

HOURLY = [task("T"), runs("T", 245, 185, 125, 65)]


def gate(*flags):
    return main(["analyze", "-c", "prod", "--json", "--fail-on", "high", *flags])


def partial(report):
    return report["collector_ingestion"]["partial"]


@pytest.mark.parametrize("how", ["503", "denied", "silent"])
def test_failures_that_the_late_view_cannot_show_yet_fail_the_gate(server, how):
    account = server.load(bundle(HOURLY, run("T", 5, BAD_NUMBER)))
    server.fault = lambda text: "503" if how == "503" and "TASK_HISTORY(" in text else None
    getattr(account, how, set()).add("INFORMATION_SCHEMA.TASK_HISTORY()")
    assert gate("--timeout", "1" if how == "503" else "120") == 3


@pytest.mark.parametrize("seed", range(3))
def test_no_statement_can_time_out_and_the_gate_pass(server, seed):
    account = server.load(ACCOUNT)
    assert gate("--fail-on", "critical") == 0
    execute, statements = account.execute, sorted(set(server.statements))
    # A count that only plans the collection, and a listing that is then asked for in parts, lose nothing.
    needed = [text for text in statements if "AS loads" not in text and not text.startswith("SHOW")]
    # What only explains a fault can hide none.
    needed = [text for text in needed if not re.search(r"QUERY_HISTORY\b|TASK_VERSIONS|SCHEMA\.TABLES", text)]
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
    results = {each["check"]: each["result"] for each in verify(before, receipt)["invariants"]}
    assert {results[each] for each in ("pipe_running", "pipe_loads", "no_repeated_files")} == {"unknown"}


def test_a_truncate_hides_no_failed_file_and_makes_no_duplicate(server, collect):
    loads = [copy("P", 500, "bad.csv", BAD_NUMBER), copy("P", 490, "a.csv"), copy("P", 300, "a.csv"), copy("P", 5)]
    server.load(bundle(PIPE, pipe("P", created_on=ago(80 * DAY)), loads)).truncated["D", "S", "SRC"] = ago(400)
    assert seen(analyze(collect())) == ["PIPE_LOAD_FAILURE P high data_format"]


def test_loads_by_a_pipe_that_the_role_cannot_see_fail_the_gate(server, capsys):
    account = server.load(bundle(READER, run("READ", 5), PIPE, pipe("P"), copy("P", 5, pipe_received_time=ago(6))))
    account.hidden.add("P")
    assert gate() == 3
    assert "MONITOR on the pipe" in capsys.readouterr().err


def member(name, after=(), sql="SELECT 1", **relations):
    """Nobody resumes the members of a TASK GRAPH object."""
    columns = {"schedule": None, "state": "suspended", "warehouse": None, "last_committed_on": None}
    return task(name, sql, after, task_relations=json.dumps(relations), **columns)


def graph(**columns):
    row = {"name": "G", "database_name": "D", "schema_name": "S", "state": "STARTED", "schedule": "60 MINUTES"}
    return "task_graphs", row | {"task_defaults": '{"WAREHOUSE": "WH", "COMMENT": "hush"}'} | columns


MEMBERS = [member("ROOT", TaskGraph="D.S.G"), member("CHILD", ["ROOT"]), member("END", FinalizedGraph="D.S.G")]


def graph_runs(*times):
    return [runs(name, *times) for name in ("ROOT", "CHILD", "END")]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([graph(), graph_runs(65, 5)], []),
        ([graph(), graph_runs(3 * DAY + 60, 3 * DAY)], ["TASK_STALLED ROOT high unknown"]),
        (
            [graph(state="SUSPENDED", last_suspended_on=ago(3 * DAY), last_suspended_reason="USER_SUSPENDED")],
            ["TASK_SUSPENDED ROOT high operator"],
        ),
    ],
)
def test_a_task_graph_object_gives_its_root_a_schedule_and_a_state(server, collect, rows, expected):
    server.load(bundle(MEMBERS, rows))
    receipt = collect()
    report = analyze(receipt, settings={"runbook": True})
    assert (seen(report), edges(report), partial(report)) == (expected, {("ROOT", "CHILD"), ("ROOT", "END")}, False)
    assert ("ALTER TASK GRAPH" in json.dumps(report)) == bool(re.search("SUSPENDED|STALLED", str(expected)))
    assert "hush" not in json.dumps(receipt)


def test_a_task_graph_that_was_not_seen_fails_the_gate():
    report = report_of(MEMBERS, graph_runs(3 * DAY))
    assert (seen(report), partial(report)) == ([], True)


def test_a_pasted_task_graph_is_not_taken_for_a_task():
    paste = "name,database_name,schema_name,state,has_pending_changes\nG,D,S,SUSPENDED,false"
    assert seen(analyze([bundle(MEMBERS), paste])) == ["TASK_SUSPENDED ROOT high unknown"]


def test_what_was_committed_outranks_a_staged_edit(server, collect):
    staged = member("ROOT", sql="INSERT INTO new SELECT 1", TaskGraph="D.S.G")
    committed = "committed_tasks", staged[1] | {"definition": "INSERT INTO old SELECT 1"}
    server.load(bundle(staged, committed, graph(has_pending_changes="true"), runs("ROOT", 65, 5)))
    assert edges(analyze(collect())) == {("ROOT", "OLD")}


def test_a_task_graph_in_sql_files():
    report = analyze(
        sql(
            "CREATE TASK root AS INSERT INTO src SELECT 1; CREATE TASK last AS SELECT 1;",
            "CREATE TASK GRAPH g SCHEDULE = '5 HOURS' ROOTS = (root) FINALIZER = last;",
            "CREATE TASK graph SCHEDULE = '1 HOURS' AS EXECUTE TASK GRAPH g;",
            "CREATE DYNAMIC TABLE dt TARGET_LAG = '1 minute' AS SELECT * FROM src;",
        )
    )
    assert edges(report) == {("GRAPH", "ROOT"), ("ROOT", "LAST"), ("ROOT", "SRC"), ("SRC", "DT")}
    assert "only every 5 h" in report["findings"][0]["evidence"]


@pytest.mark.parametrize(("earlier_runs", "stalled"), [((170, 110, 50), False), ((52, 51, 50), True)])
def test_a_triggered_task_may_wait_as_long_as_it_always_has(earlier_runs, stalled):
    triggered = task("T", "INSERT INTO out SELECT * FROM st", gate="ST", schedule=None)
    report = report_of(stream("ST"), triggered, runs("T", *earlier_runs), copy(None, 45))
    assert bool(seen(report, "TASK_STALLED")) == stalled


@pytest.mark.parametrize("reason", ["RG_REPLICA", "FG_REPLICA", "UPSTREAM_FG_REPLICA"])
def test_a_replica_is_suspended_by_design(reason):
    state = json.dumps({"state": "SUSPENDED", "reason_code": reason})
    report = report_of(dynamic("DT", age=DAY, scheduling_state=state), task("T"), runs("T", DAY + 60, DAY))
    assert seen(report) == []
    assert any("replicas" in gap and "D.S.T" in gap for gap in report["evidence_gaps"])


@pytest.mark.parametrize(("primary_is_here", "code"), [(False, 0), (True, 1)])
def test_a_replicated_task_shows_as_started_and_never_runs(server, primary_is_here, code):
    rows = [
        ("replication_databases", {"name": "D", "account_locator": locator, "is_primary": str(is_primary).lower()})
        for locator, is_primary in ((LOCATOR, primary_is_here), ("OTHER", not primary_is_here))
    ]
    server.load(bundle(task("T"), runs("T", DAY + 60, DAY), rows))
    assert gate() == code


def test_an_accounts_own_timestamp_format_changes_nothing(server, collect):
    server.load(ACCOUNT)
    server.timestamp_format = "DD.MM.YYYY"
    assert collect()["errors"] == []


def test_a_slow_listing_is_asked_for_a_database_at_a_time(server, collect):
    server.load(ACCOUNT)
    server.fault = lambda text: "slow" if text.startswith("SHOW TASKS IN ACCOUNT") else None
    receipt = collect("--timeout", "1")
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


def test_the_printed_role_can_be_used_as_it_is(capsys):
    assert main(["collect", "--print-grants", "--database", "d"]) == 0
    output = capsys.readouterr().out
    for needed in ("TO USER <user>", "FOR one IN pipes DO", "ALL ICEBERG TABLES", "FUTURE GRANTS IN SCHEMA"):
        assert needed in output
    assert sqlglot.parse_one(output.partition("RESULTSET := ")[2].partition(";")[0], "snowflake").is_star is False


def runbooks(report):
    return [step.get("runbook") or step["sql"] for step in report["ordered_recovery"]]


def test_a_stale_stream_is_recreated_in_its_own_mode_and_only_if_it_cannot_be_read():
    stale = stream("ST", stale="true", mode="APPEND_ONLY", source_type="Table", owner="LOADER")
    (block,) = (step for step in runbooks(report_of(stale, settings={"runbook": True})) if "CREATE" in step)
    read, _, on_error = block.partition("EXCEPTION WHEN STATEMENT_ERROR")
    assert 'SELECT COUNT(*) FROM "D"."S"."ST"' in read and statements_of(read) == []
    assert statements_of(on_error) == [
        'CREATE OR REPLACE STREAM "D"."S"."ST" COPY GRANTS ON TABLE "D"."S"."SRC" APPEND_ONLY = TRUE'
    ]


def test_older_files_are_copied_before_a_pipe_is_refreshed():
    rows = pipe("P"), status("P", "STOPPED_STAGE_DROPPED", ingested=9 * DAY)
    last = runbooks(report_of(*rows, settings={"runbook": True}))[-1]
    assert 0 < last.index("COPY INTO") < last.index(" REFRESH")


def test_each_query_names_the_role_that_it_needs():
    steps = report_of(task("T"), run("T", 300), run("T", 200, state="EXECUTING"))["ordered_recovery"]
    assert all(step["sql_role"] for step in steps)
    assert [step["sql_role"][:12] for step in steps if "LOCKS" in step["sql"]] == ["ACCOUNTADMIN"]


def test_a_recreated_integration_is_set_on_the_stage_again():
    error = "SQL compilation error: Integration 'I' associated with the stage 'FILES' cannot be found."
    report = report_of(pipe("P"), copy("P", 5, error=error), settings={"runbook": True})
    assert '-- ALTER STAGE "D"."S"."FILES" SET STORAGE_INTEGRATION = <the integration>;' in runbooks(report)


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
