"""A task's reads and writes, from its procedure, access history or a file."""

import pytest

from pipeline_guardian import analyze
from tests.support.builders import (
    BAD_NUMBER,
    READER,
    access,
    ago,
    bundle,
    dynamic,
    edges,
    faults,
    procedure,
    report_of,
    run,
    short,
    sql,
    task,
)

BODY = "BEGIN INSERT INTO src SELECT * FROM ext; END"
HIDDEN = [
    task("LOAD", "CALL p()"),
    run("LOAD", 300, query_id="01aa-0001"),
    run("LOAD", 30, BAD_NUMBER),
    READER,
    run("READ", 5),
    dynamic("DT", "out"),
]
RAW_ACCESS = {
    "query_id": "01aa-0002",
    "root_query_id": "01aa-0001",
    "query_start_time": ago(300),
    "direct_objects_accessed": [
        {"objectName": "D.S.EXT", "objectDomain": "Table"},
        {"objectName": "D.S.P", "objectDomain": "Procedure"},
    ],
    "objects_modified": [{"objectName": "D.S.SRC", "objectDomain": "Table"}],
}


def traced(report):
    (incident,) = report["incidents"]
    return (
        report["graph_complete"],
        short(incident["origin"]),
        [short(node) for node in incident["endpoints"]],
        len(faults(report)),
    )


def test_a_hidden_procedure_alone_is_incomplete():
    assert traced(report_of(HIDDEN)) == (False, "LOAD", [], 1)


@pytest.mark.parametrize(
    "more",
    [
        bundle(access("LOAD", "read", "EXT"), access("LOAD", "write", "SRC")),
        bundle(("access_history", RAW_ACCESS)),
        sql(f"CREATE PROCEDURE p() RETURNS TEXT AS {BODY};"),
        {"sql_files": {"p.sql": f"CREATE PROCEDURE p() RETURNS TEXT LANGUAGE SQL AS '{BODY}'"}},
        {"sql_files": {"p.sql": f"CREATE PROCEDURE {{{{ db }}}}.s.p() RETURNS TEXT AS $${BODY}$$"}},
    ],
    ids=["summarized access", "raw access", "a file", "a file with no schema", "a templated database"],
)
def test_access_history_or_the_file_traces_it(more):
    assert traced(analyze([bundle(HIDDEN), more])) == (True, "LOAD", ["DT"], 3)


def test_the_collector_summarizes_access_history(server, collect):
    server.load(bundle(HIDDEN, ("access_history", RAW_ACCESS)))
    assert traced(analyze(collect())) == (True, "LOAD", ["DT"], 3)


def test_without_access_history_the_collector_records_a_gap_and_no_error(server, collect):
    server.load(bundle(HIDDEN)).denied.add("ACCOUNT_USAGE.ACCESS_HISTORY")
    receipt = collect()
    assert (receipt["errors"], receipt["coverage"]["access_history"]["status"]) == ([], "skipped")
    assert any("GOVERNANCE_VIEWER" in gap for gap in analyze(receipt)["evidence_gaps"])


def test_what_is_deployed_wins():
    files = sql(
        "CREATE PROCEDURE p() RETURNS TEXT AS $$DELETE FROM old$$;",
        "CREATE TASK load AS DELETE FROM older;",
        "CREATE TASK gone AS DELETE FROM x;",
    )
    report = analyze([bundle(task("LOAD", "CALL p()"), procedure("P", BODY)), files])
    assert edges(report) == {("EXT", "LOAD"), ("LOAD", "SRC")}
    assert any("not seen deployed" in gap and "D.S.GONE" in gap for gap in report["evidence_gaps"])


def test_recursive_and_nested_calls_end():
    procedures = (
        procedure("A", "BEGIN CALL b(1); DELETE FROM x; END"),
        procedure("B", "BEGIN CALL a(); DELETE FROM y; END", signature="(N INT)"),
    )
    assert edges(report_of(task("T", "CALL a()"), *procedures)) == {("T", "X"), ("T", "Y")}
