"""The objects that SQL files define."""

import json

import pytest

from pipeline_guardian import analyze
from tests.support.builders import broken, bundle, edges, procedure, report_of, seen, sql, task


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


def test_a_review_gives_each_fault_its_line_and_says_nothing_of_state():
    report = analyze(
        sql(
            "CREATE STREAM shared ON TABLE a;",
            "CREATE STREAM unread ON TABLE a;",
            "CREATE TASK one SCHEDULE = 'USING CRON 0 0 * * * UTC' AS INSERT INTO b SELECT * FROM shared;",
            "CREATE TASK two AFTER one AS INSERT INTO c SELECT * FROM shared;",
            "CREATE DYNAMIC TABLE leaf TARGET_LAG = DOWNSTREAM AS SELECT * FROM a;",
            "CREATE DYNAMIC TABLE eager TARGET_LAG = '5 minutes' AS SELECT * FROM b;",
            "CREATE PIPE wide AUTO_INGEST = TRUE AS COPY INTO a FROM @f;",
            "CREATE PIPE narrow AUTO_INGEST = TRUE AS COPY INTO a FROM @f/eu;",
        )
    )
    assert sorted(
        (finding["location"]["line"], finding["code"], finding["severity"]) for finding in report["findings"]
    ) == [
        (2, "STREAM_SHARED", "medium"),
        (3, "STREAM_NOT_CONSUMED", "medium"),
        (6, "DYNAMIC_TABLE_NEVER_REFRESHES", "medium"),
        (7, "LAG_INHERITED", "medium"),
        (8, "PIPE_PATH_OVERLAP", "medium"),
        (9, "PIPE_PATH_OVERLAP", "medium"),
    ]
    assert {node["state"] for node in report["nodes"]} == {None}
    assert len(report["evidence_gaps"]) == 1


def test_later_migrations_overrule_earlier_ones():
    files = {
        "V10.sql": "ALTER DYNAMIC TABLE dt SET TARGET_LAG = '1 hour'; DROP STREAM st;",
        "V9.sql": "CREATE DYNAMIC TABLE dt TARGET_LAG = DOWNSTREAM AS SELECT * FROM a; CREATE STREAM st ON TABLE a;",
    }
    report = analyze({"sql_files": files})
    assert (seen(report), edges(report)) == ([], {("A", "DT")})


@pytest.mark.parametrize("template", ["{{ env }}", "<% env %>", "&{env}", "${env}", "&env"])
def test_a_templated_name_is_a_gap_and_no_table(template):
    report = analyze(
        sql(f"CREATE TASK t AS INSERT INTO out_{template} SELECT * FROM a;", f"CREATE STREAM {template} ON TABLE a;")
    )
    assert (edges(report), [unseen["subject"] for unseen in report["unseen"]]) == ({("A", "T")}, ["p.sql:3", "D.S.T"])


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
