"""Repositories as they are: stray files, scripts, dbt and Terraform."""

import json
from itertools import pairwise

import pytest

import terraform
from builders import (
    BAD_COLUMN,
    PROJECTS,
    ROOT,
    broken,
    bundle,
    edges,
    load_case,
    procedure,
    query,
    report_of,
    seen,
    sql,
    task,
)
from expectations import check_findings, check_reasons
from pipeline_guardian import EvidenceError, analyze, verify
from pipeline_guardian.cli.main import main

MANIFEST, RESULTS = (load_case(ROOT / f"fixtures/dbt/{name}.json") for name in ("manifest", "run_results"))
STREAM = {"a.sql": "CREATE STREAM d.s.st ON TABLE src"}


@pytest.fixture
def folder(tmp_path, monkeypatch, capsys):
    def analyzed(files, *flags, code=0):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        monkeypatch.chdir(tmp_path)
        assert main(["analyze", ".", "--json", *flags]) == code
        return json.loads(capsys.readouterr().out)

    return analyzed


@pytest.mark.parametrize("path", PROJECTS, ids=lambda path: path.stem)
def test_a_fixture_gives_what_it_expects(folder, path):
    case = load_case(path)
    report = folder(case["files"])
    check_findings(case["expect"], report)
    check_reasons(case["expect"], report)


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("LICENSE", b"\xff\xd8\x00\x00", 0),
        ("data/people.csv", "name,state\nA,TX\n" * 100_000, 0),
        ("flow.json", json.dumps({"nodes": [{"name": "a", "query": "error_message query_id", "credentials": {}}]}), 0),
        ("tests/history.json", json.dumps(bundle(broken(BAD_COLUMN))), 0),
        ("history.json", json.dumps(bundle(broken(BAD_COLUMN))), 1),
        ("history.json", json.dumps(bundle(broken(BAD_COLUMN)))[:-40], 3),
        ("b.sql", b"PK\x03\x04", 3),
    ],
    ids=[
        "binary",
        "data",
        "a workflow",
        "a test's rows",
        "evidence",
        "evidence that is cut off",
        "a script that is no text",
    ],
)
def test_only_what_looks_like_evidence_counts(folder, name, content, code):
    report = folder(STREAM | {name: content}, "--fail-on", "high", code=code)
    assert (name in report["evidence_gaps"][0]) == (code == 3)


@pytest.mark.parametrize(
    ("name", "content", "remedy", "answer"),
    [
        ("dbt_project.yml", "name: shop", "dbt parse", MANIFEST),
        ("main.tf", 'resource "snowflake_pipe" "p" {}', "terraform show -json", terraform.state()),
    ],
)
def test_a_tools_files_are_a_gap_until_its_json_is_there(folder, name, content, remedy, answer):
    blind = folder({name: content})
    assert (blind["graph_complete"], remedy in blind["evidence_gaps"][0]) == (False, True)
    assert folder({"target/answer.json": json.dumps(answer)})["graph_complete"]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("BEGIN IF (x) THEN CREATE STREAM st ON TABLE a; END IF; END;", {("A", "ST")}),
        ("EXECUTE IMMEDIATE $$ BEGIN CREATE STREAM st ON TABLE a; END $$;", {("A", "ST")}),
        ("SET n = 'st'; CREATE STREAM IDENTIFIER($n) ON TABLE a;", {("A", "ST")}),
        (
            "CREATE PROCEDURE p() LANGUAGE JAVASCRIPT AS"
            " $$snowflake.execute({sqlText: 'CREATE STREAM st ON TABLE a'})$$;",
            {("A", "ST")},
        ),
        ("CREATE TASK t AS WITH c AS (SELECT 1 FROM a) INSERT INTO b SELECT * FROM c;", {("A", "T"), ("T", "B")}),
        (
            "GRANT USAGE,\nCREATE TASK\nON SCHEMA s TO ROLE r;\nCREATE TASK t AS\nCREATE TABLE b AS SELECT 1 FROM a",
            {("A", "T"), ("T", "B")},
        ),
        ("CREATE STREAM st ON TABLE a; ALTER TABLE a RENAME TO b;", {("B", "ST")}),
    ],
)
def test_a_script_is_followed(script, expected):
    assert edges(analyze(sql(script))) == expected


def test_each_call_names_its_own_table_and_no_argument_is_printed():
    body = "BEGIN EXECUTE IMMEDIATE 'INSERT INTO ' || t || ' SELECT ' || v || ' FROM src'; END"
    rows = broken("SQL compilation error", "BEGIN CALL p('a', 'hush'); CALL p(v => 'hush', t => 'b'); END")
    report = report_of(rows, procedure("P", body, signature="(T TEXT, V TEXT)"), settings={"runbook": True})
    assert edges(report) == {("SRC", "T"), ("T", "A"), ("T", "B")}
    assert "hush" not in json.dumps(report).lower()


def test_a_receipt_keeps_no_argument_and_makes_up_no_table(server, collect):
    body = procedure("P", "BEGIN DELETE FROM IDENTIFIER(:t); END", signature="(T TEXT)")
    server.load(bundle(task("T", "CALL p('hush')"), body))
    receipt = collect()
    assert ("hush" in json.dumps(receipt).lower(), edges(analyze(receipt))) == (False, set())


def test_a_teardown_script_drops_nothing_from_the_graph():
    files = {"a.sql": "CREATE STREAM d.s.st ON TABLE a", "teardown.sql": "DROP STREAM d.s.st"}
    assert edges(analyze({"sql_files": files})) == {("A", "ST")}


def test_a_failed_model_is_the_origin_and_names_its_file_owner_and_dashboard():
    report = analyze([MANIFEST, RESULTS])
    (incident,) = report["incidents"]
    named = [incident[key] for key in ("origin", "model_file", "owner", "exposures")]
    assert named == ["SHOP.MART.SALES", "models/sales.sql", "Finance data", ["dashboard Daily revenue"]]
    chain = ["SHOP.CORE.ORDERS", "SHOP.MART.SALES", "SHOP.MART.REVENUE", "SHOP.MART.LATEST_REVENUE"]
    assert edges(report) == set(pairwise(chain))
    assert "hush" not in json.dumps(report)


def test_a_failed_task_reaches_the_dashboard_through_the_models():
    rows = bundle(broken(BAD_COLUMN, "INSERT INTO shop.core.orders SELECT price FROM src"))
    assert analyze([rows, MANIFEST])["incidents"][0]["exposures"] == ["dashboard Daily revenue"]


def test_a_later_run_of_dbt_is_the_fix():
    built = {"unique_id": "model.shop.sales", "status": "success", "timing": [{"completed_at": "2026-03-11T08:00:00Z"}]}
    after = [MANIFEST, RESULTS | {"results": [built]}]
    assert [
        each["result"] for each in verify([MANIFEST, RESULTS], after, as_of="2026-03-11T09:00:00Z")["invariants"]
    ] == ["pass"]


def test_a_failed_model_with_no_manifest_fails_the_gate():
    assert analyze(RESULTS)["collector_ingestion"]["partial"]


def test_a_change_names_its_model_from_a_paste_and_from_a_receipt(server, collect):
    comment = '/* {"app": "dbt", "profile_name": "hush", "node_id": "model.shop.src"} */'
    rows = bundle(broken(BAD_COLUMN), query(f"CREATE OR REPLACE TABLE src AS SELECT id FROM a {comment}", 150))
    server.load(rows)
    receipt = collect()
    assert [analyze(each)["incidents"][0]["changes"][0]["dbt_model"] for each in (rows, receipt)] == [
        "model.shop.src"
    ] * 2
    assert "hush" not in json.dumps(receipt)


def test_a_terraform_state_gives_the_graph_and_no_secret():
    report = analyze(terraform.state())
    assert edges(report) == {
        *[("P", "SRC"), ("SRC", "ST"), ("ST", "ROOT"), ("ROOT", "OUT"), ("OUT", "DT")],
        *[("ROOT", "CHILD"), ("CHILD", "OLD")],
    }
    assert (seen(report), "hush" in json.dumps(report)) == ([], False)


def test_a_plans_replace_is_a_finding_in_a_review():
    report = analyze(terraform.plan(terraform.STREAM, "delete", "create"))
    assert seen(report) == ["CHANGE_LOSES_DATA ST medium source_replaced"]
    assert report["findings"][0]["evidence"].startswith("snowflake_stream_on_table.st replaces the stream")


def test_terraforms_own_state_file_names_the_command():
    with pytest.raises(EvidenceError, match="terraform show -json"):
        analyze({"terraform_version": "1.9.0", "lineage": "x", "resources": []})
