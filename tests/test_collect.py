"""The real connector, through the loopback server."""

import csv
import json
import re

import pytest
from jsonschema import Draft202012Validator

from builders import (
    BAD_NUMBER,
    COVERAGE,
    DAY,
    FIELD,
    HOUR,
    IMPACT,
    INCIDENTS,
    LINEAGE,
    LOADER,
    ROOT,
    WHY,
    ago,
    bundle,
    copy,
    dynamic,
    edges,
    faults,
    load_case,
    pipe,
    procedure,
    run,
    runs,
    seen,
    status,
    stream,
    task,
    view,
)
from commands import guardian
from pipeline_guardian import analyze
from pipeline_guardian.cli.main import main
from pipeline_guardian.collect.session.gate import STATEMENTS, Gate, check_read_only
from pipeline_guardian.evidence.datasets.sources import SqlTemplate
from pipeline_guardian.evidence.formats.schemas import load_schema
from pipeline_guardian.evidence.formats.statement_digests import SHIPPED_STATEMENTS


def diagnosis(report):
    findings = sorted((each["code"], each["node_id"], each["cause"]) for each in report["findings"])
    return findings, [each["origin"] for each in report["incidents"]]


def names(receipt, dataset):
    table = receipt["datasets"][dataset]
    return sorted(row[0] for row in table["rows"])


@pytest.mark.parametrize("path", INCIDENTS + LINEAGE, ids=lambda path: path.stem)
def test_a_collected_fixture_gives_the_same_diagnosis(server, collect, path):
    evidence = load_case(path)["evidence"]
    server.load(evidence)
    receipt = collect()
    Draft202012Validator(load_schema("receipt")).validate(receipt)
    report = analyze(receipt)
    assert report["collector_ingestion"]["integrity"] == "verified"
    assert edges(report) == edges(analyze(evidence))
    assert path in LINEAGE or diagnosis(report) == diagnosis(analyze(evidence))


# Its edges come from a good run's queries, which the collector fetches only when a source has gone quiet.
TRACED_BY_A_PAST_RUN = "stmt-child-queries-by-session"


def lists_a_pipeline(path):
    if path.stem == TRACED_BY_A_PAST_RUN:
        return False
    evidence = load_case(path)["evidence"]
    return "observed_at" in evidence and any(
        map(evidence["datasets"].get, ("tasks", "streams", "pipes", "dynamic_tables"))
    )


@pytest.mark.parametrize(
    "path", list(filter(lists_a_pipeline, WHY + FIELD + COVERAGE + IMPACT)), ids=lambda path: path.stem
)
def test_a_collected_fixture_gives_the_same_graph(server, collect, path):
    evidence = load_case(path)["evidence"]
    server.load(evidence)
    collected, given = analyze(collect()), analyze(evidence)
    # The collector leaves out the views that no pipeline reads.
    left_out = {each["id"] for each in given["nodes"] if each["kind"] == "VIEW"} - {
        each["id"] for each in collected["nodes"]
    }
    assert edges(collected) == edges({"edges": [each for each in given["edges"] if each["to"] not in left_out]})


def test_a_long_procedure_keeps_its_edges_and_loses_its_values(server, collect):
    step = (
        "var t{0} = 'OUT'; snowflake.execute({{sqlText: 'INSERT INTO ' + t{0} + '_{0} SELECT a FROM SRC' +"
        " \"_{0} WHERE b = 'hidden{0}'\"}});"
    )
    evidence = bundle(task("T", "CALL P()"), procedure("P", "\n".join(map(step.format, range(100))), "JAVASCRIPT"))
    server.load(evidence)
    receipt = collect()
    assert len(edges(analyze(receipt))) == 200
    assert edges(analyze(receipt)) == edges(analyze(evidence))
    assert "hidden1" not in json.dumps(receipt)


def test_25000_runs_in_one_window_all_arrive(server, collect):
    server.load(bundle(task("T"), [run("T", second / 60, took=0) for second in range(1, 25_001)]))
    receipt = collect("--since", "24h")
    assert (len(receipt["datasets"]["task_history"]["rows"]), receipt["status"]) == (25_000, "collected")


@pytest.mark.parametrize("schemas", [1, 3])
def test_12000_tasks_all_arrive(server, collect, schemas):
    server.load(bundle([task(f"T{number}", schema_name=f"S{number % schemas}") for number in range(12_000)]))
    receipt = collect()
    assert (len(names(receipt, "tasks")), receipt["truncation_possible"]) == (12_000, False)


def test_rows_that_cannot_be_paged_are_recorded_as_truncated(server, collect):
    server.load(bundle([pipe(f"P{number}", schema_name="X") for number in range(10_001)], LOADER))
    receipt = collect("--schema", "D.S")
    assert (receipt["coverage"]["pipes"]["status"], receipt["truncation_possible"]) == ("truncated", True)
    assert not analyze(receipt)["graph_complete"]


def test_a_long_window_adds_the_view_and_counts_each_run_once(server, collect):
    server.load(bundle(task("T"), runs("T", 20 * DAY, 7 * DAY - HOUR, 5)))
    receipt = collect("--since", "30d")
    assert names(receipt, "task_history") == ["T"] * 3
    assert receipt["coverage"]["task_history"]["window"] == {"start": ago(30 * DAY), "end": ago(0)}


def test_two_bounds_raise_no_alarm_about_the_time_after_them(server, collect):
    server.load(bundle(task("T"), runs("T", *range(5, 600, 60))))
    receipt = collect("--since", ago(400), "--until", ago(300))
    assert (names(receipt, "task_history"), seen(analyze(receipt))) == (["T", "T"], [])


ESTATE = bundle(
    pipe("FEED", "D.S.SRC", database_name="INGEST"),
    ("pipe_status", {"pipe": "INGEST.S.FEED", "status": {"executionState": "RUNNING"}}),
    stream("ST"),
    task("T", "CALL lib.s.step()"),
    ("procedures", procedure("STEP", "CALL inner_step()")[1] | {"procedure_catalog": "LIB"}),
    (
        "procedures",
        procedure("INNER_STEP", "INSERT INTO d.s.out SELECT * FROM d.s.st")[1] | {"procedure_catalog": "LIB"},
    ),
    ("views", view("V", "SELECT * FROM d.s.out")[1] | {"database_name": "BI"}),
    dynamic("REPORT", "v", database_name="BI"),
    task("OTHER", database_name="ELSE"),
    run("OTHER", 5, database_name="ELSE"),
    task("NEIGHBOUR"),
)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--database", "d"], "FEED INNER_STEP NEIGHBOUR ST STEP T"),
        (["--database", "bi", "--schema", "s"], "FEED INNER_STEP REPORT ST STEP T V"),
        (["--object", "d.s.st"], "FEED INNER_STEP REPORT ST STEP T V"),
        (["--database", "else"], "OTHER OTHER"),
    ],
)
def test_a_scope_takes_in_what_feeds_it_and_nothing_else(server, collect, flags, expected):
    server.load(ESTATE)
    receipt = collect(*flags)
    datasets = ("tasks", "streams", "pipes", "views", "dynamic_tables", "procedures", "task_history")
    assert sorted(name for dataset in datasets for name in names(receipt, dataset)) == expected.split()


@pytest.mark.parametrize("flags", [["--database", "ELSA"], ["--object", "NEIGHBOR"], ["--schema", "D.SS"]])
def test_a_mistyped_scope_gets_a_suggestion(server, collect, capsys, flags):
    server.load(ESTATE)
    collect(*flags, code=2)
    assert "Did you mean" in capsys.readouterr().err


def test_a_hostile_name_stays_a_name(server, collect):
    name = "x'; DROP TABLE t; --\\\""
    quoted = '"' + name.replace('"', '""') + '"'
    inside = {"database_name": name}
    server.load(
        bundle(
            pipe(name, quoted, **inside),
            task(name, f"CALL {quoted}()", **inside),
            run(name, 5, BAD_NUMBER, **inside),
            ("pipe_status", {"pipe": f"{quoted}.S.{quoted}", "status": {"executionState": "PAUSED"}}),
        )
    )
    receipt = collect("--database", quoted)
    assert (receipt["errors"], {each["code"] for each in faults(analyze(receipt))}) == (
        [],
        {"PIPE_PAUSED", "TASK_FAILED"},
    )


def test_nothing_secret_reaches_the_receipt(server, collect):
    sql = "INSERT INTO o SELECT 'hush', 987654321 FROM IDENTIFIER('src') -- hush"
    script = f'var key = "hush"; snowflake.execute({{sqlText: "{sql}"}}); /* hush */'
    server.load(
        bundle(
            task("T", sql, comment="hush", config='{"k": "hush"}', condition="x = 'hush'"),
            task("U", "CALL p('hush')"),
            procedure("P", script, "JAVASCRIPT", "(A VARCHAR DEFAULT 'hush')"),
            task("V", "COPY INTO t FROM 's3://b' CREDENTIALS = (AWS_SECRET_KEY = 'hush')"),
            task("W", f"EXECUTE IMMEDIATE $$ {sql} $$"),
            task("X", "CALL j()"),
            procedure("J", "hush", "JAVA"),
            run("T", 5, "Numeric value 'hush' is not recognized", query_text=sql),
            run("U", 5, return_value="hush"),
            pipe("P", pattern="hush", notification_channel="arn:hush"),
            dynamic("DT", "src WHERE a = 'hush'"),
            status("P", error="token=hush", lastIngestedFilePath="a?sig=hush", surprise="hush"),
            copy("P", 5, "hush@example.com/a.csv", "Odd 'hush'", stage_location="https://u:hush@b/x?sig=hush"),
        )
    )
    receipt = collect()
    assert not re.search("hush|987654321", json.dumps(receipt))
    assert {("SRC", "T"), ("SRC", "U"), ("SRC", "W")} <= edges(analyze(receipt))
    assert receipt["redactions"]["sql_literals"] >= 7


def test_analyze_collects_and_diagnoses_in_one_step(server):
    server.load(load_case(ROOT / "fixtures/failing-task.json"))
    result = guardian("analyze", "-c", "prod", "--database", "SHOP", "--fail-on", "high")
    assert result.returncode == 1
    assert "SHOP.CORE.MERGE_ORDERS is failing" in result.stdout
    assert "task_history: 10 rows" in result.stderr


def test_the_printed_statements_run_and_their_results_are_evidence(server, tmp_path, capsys):
    account = server.load(load_case(ROOT / "fixtures/failing-task.json"))
    assert main(["collect", "--print-sql", "--database", "SHOP"]) == 0
    lines = capsys.readouterr().out.splitlines()
    statements = [line.removeprefix("-- ").removesuffix(";") for line in lines if line.endswith(";")]
    for number, statement in enumerate(
        each.replace("DATABASE.SCHEMA.PIPE", "SHOP.RAW.ORDERS_PIPE") for each in statements
    ):
        columns, rows = account.execute(statement)
        with (tmp_path / f"{number}.csv").open("w") as file:
            csv.writer(file).writerows([[name for name, _ in columns], *rows])
    assert main(["analyze", "--json", *map(str, tmp_path.glob("*.csv"))]) == 0
    assert diagnosis(json.loads(capsys.readouterr().out)) == diagnosis(
        analyze(load_case(ROOT / "fixtures/failing-task.json"))
    )
    assert server.logins == []


def test_the_printed_grants_are_read_only(capsys):
    assert main(["collect", "--print-grants", "--database", "sales", "--warehouse", "wh"]) == 0
    output = capsys.readouterr().out
    assert 'GRANT MONITOR ON ALL TASKS IN DATABASE "SALES"' in output
    assert not re.search("ACCOUNTADMIN|OPERATE|STAGE|ALL PIPES|SELECT ON \\w+ TABLES", output)


@pytest.mark.parametrize(
    "sql", ["DROP TABLE t", "SELECT 1; SELECT 2", "SELECT SYSTEM$STREAM_HAS_DATA('s')", "WITH p AS PROCEDURE CALL p()"]
)
def test_the_gate_refuses_anything_but_a_read(sql):
    with pytest.raises(ValueError, match="single SELECT or SHOW"):
        check_read_only(sql)


def test_the_gate_refuses_a_read_that_is_not_listed():
    with pytest.raises(ValueError, match="listed"):
        Gate(pytest.fail).run(SqlTemplate("rows", "SELECT * FROM customers", "", ""))


def test_every_statement_is_recorded_as_shipped():
    assert [(each.name, each.sha256) for each in STATEMENTS if each.sha256 not in SHIPPED_STATEMENTS] == []
