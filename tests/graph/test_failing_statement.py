"""Which statement failed, what the run had committed, and what the other rules make of that."""

import pytest

from tests.support.builders import BAD_NUMBER, broken, procedure, query, report_of, seen, short, stream

BODY = """BEGIN
  INSERT INTO a SELECT * FROM st;
  TRUNCATE TABLE b;
  INSERT INTO b SELECT 'hush' FROM a;
  INSERT INTO c SELECT * FROM b;
END"""
JAVASCRIPT = """
snowflake.execute({sqlText: "INSERT INTO a SELECT * FROM st"});
snowflake.execute({sqlText: "INSERT INTO b SELECT * FROM a"});
"""
PYTHON = """
def main(session):
    session.sql("INSERT INTO a SELECT * FROM st").collect()
    session.sql("INSERT INTO b SELECT * FROM a").collect()
"""


def on_line(line, error=BAD_NUMBER, column=2):
    return f"Uncaught exception of type 'STATEMENT_ERROR' on line {line} at position {column} : {error}"


def place(*rows):
    found = report_of(*rows)["incidents"][0]["failing_statement"]
    return found and (found["line"], *("".join(map(short, found[key])) for key in ("committed", "not_written")))


def calling(error, body=BODY, language="SQL"):
    return broken(error, "CALL p()"), procedure("P", body, language)


def test_a_line_fixes_the_statement_and_what_came_before():
    found = report_of(*calling(on_line(4)))["incidents"][0]["failing_statement"]
    assert found == {
        "node_id": "D.S.T",
        "procedure": "D.S.P",
        "line": 4,
        "text": "INSERT INTO b SELECT '?' FROM a",
        "committed": ["D.S.A", "D.S.B"],
        "not_written": ["D.S.B", "D.S.C"],
        "emptied": ["D.S.B"],
    }


def test_an_open_transaction_commits_nothing():
    body = BODY.replace("BEGIN\n", "BEGIN BEGIN TRANSACTION;\n")
    assert place(*calling(on_line(5), body)) == (5, "", "ABC")


@pytest.mark.parametrize(
    ("language", "body", "error", "line"),
    [
        (
            "JAVASCRIPT",
            JAVASCRIPT,
            f"Execution error in store procedure P: {BAD_NUMBER} At Snowflake.execute, line 3 position 10",
            3,
        ),
        (
            "PYTHON",
            PYTHON,
            "Python Interpreter Error: Traceback (most recent call last):\n"
            f'  File "_udf_code.py", line 4, in main\n{BAD_NUMBER}',
            4,
        ),
    ],
)
def test_a_trace_fixes_it_in_other_languages(language, body, error, line):
    assert place(*calling(error, body, language)) == (line, "A", "B")


def test_an_inner_procedure_is_followed():
    outer = procedure("OUTER", "BEGIN\n  INSERT INTO z SELECT 1;\n  CALL p();\nEND")
    assert place(broken(on_line(3, on_line(5)), "CALL outer()"), outer, procedure("P", BODY)) == (5, "ZAB", "C")


def test_the_queries_of_its_session_fix_it_where_the_body_is_hidden():
    session = [
        query("CALL p()", 5, took=1, query_id="T-5", execution_status="FAIL", session_id=7),
        query("INSERT INTO a SELECT 1", 4.9, session_id=7),
        query("INSERT INTO other SELECT 1", 4.8, session_id=8),
        query("INSERT INTO b SELECT 1", 4.7, session_id=7, execution_status="FAIL"),
    ]
    assert place(broken(BAD_NUMBER, "CALL p()"), session) == (None, "A", "B")


@pytest.mark.parametrize("error", [BAD_NUMBER, on_line(40)])
def test_it_is_null_where_nothing_fixes_the_place(error):
    assert place(*calling(error)) is None


def test_a_table_that_the_run_wrote_is_not_called_stale():
    report = report_of(*calling(on_line(5)), stream("ST"))
    ran = {short(table["node_id"]): table["properties"]["ran"]["status"] for table in report["affected_tables"]}
    assert (ran["A"], ran["C"]) == ("evidenced", "contradicted")
    assert "D.S.A" not in report["incidents"][0]["summary"]


def test_stream_rows_are_at_risk_only_if_they_were_left_in_a_temporary_place():
    staged = "BEGIN\n  CREATE TEMP TABLE a AS SELECT * FROM st;\n  INSERT INTO b SELECT * FROM a;\nEND"
    kept = "BEGIN\n  INSERT INTO a SELECT * FROM st;\n  INSERT INTO b SELECT * FROM other;\nEND"
    at_risk = [
        seen(report_of(*calling(on_line(3), body), stream("ST")), "STREAM_OFFSET_AT_RISK") for body in (staged, kept)
    ]
    assert [finding.split()[2] for (finding,) in at_risk] == ["critical", "medium"]
