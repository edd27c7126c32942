"""The collector fetches what explains a fault, only when there is one, and keeps only what it uses."""

import pytest

from pipeline_guardian import analyze
from pipeline_guardian.cli.main import main
from tests.support.builders import BAD_NUMBER, DAY, MISSING, broken, bundle, query, run, runs, task

LIVE, VIEW = "INFORMATION_SCHEMA.QUERY_HISTORY()", "ACCOUNT_USAGE.QUERY_HISTORY"
DROPPED = bundle(broken(MISSING), query("DROP TABLE src -- hush", 150))


def texts(receipt):
    table = receipt["datasets"]["query_history"]
    return [row[table["columns"].index("query_text")] for row in table["rows"]]


def actions(receipt):
    return [change["action"] for change in analyze(receipt)["incidents"][0]["changes"]]


def test_nothing_is_asked_of_a_healthy_account(server, collect):
    server.load(bundle(task("T"), runs("T", 65, 5), query("DROP TABLE src", 30)))
    assert "query_history" not in collect()["datasets"]
    assert not [sql for sql in server.statements if "QUERY_HISTORY(" in sql or "GRANTS" in sql]


def test_only_statements_about_the_broken_objects_are_kept(server, collect):
    others = ["SELECT * FROM src", "DROP TABLE elsewhere.src", "CREATE TABLE x AS SELECT * FROM src", "DROP USER src"]
    server.load(bundle(broken(MISSING), query("DROP TABLE src -- hush", 150), [query(text, 140) for text in others]))
    assert texts(collect()) == ["DROP TABLE src"]


@pytest.mark.parametrize("denied", [LIVE, VIEW])
def test_either_source_is_enough(server, collect, denied):
    server.load(DROPPED).denied.add(denied)
    assert actions(collect()) == ["drop"]


def test_the_view_finds_what_a_busy_window_cuts_off(server, collect):
    server.load(
        bundle(
            broken(MISSING),
            query("DROP TABLE src", 180),
            [query("SELECT 1", 150, query_id=str(n)) for n in range(10_001)],
        )
    )
    assert actions(collect()) == ["drop"]


def test_an_old_fault_is_explained_from_the_view(server, collect):
    failures = runs("T", 8 * DAY, 5, error=MISSING)
    rows = task("T", "INSERT INTO out SELECT * FROM src"), runs("T", 9 * DAY), failures
    server.load(bundle(*rows, query("DROP TABLE src", 8.5 * DAY)))
    assert actions(collect("--since", "10d")) == ["drop"]


@pytest.mark.parametrize("trouble", ["denied", "expired"])
def test_a_refusal_names_the_grant_and_never_fails_the_gate(server, collect, trouble):
    account = server.load(DROPPED)
    if trouble == "denied":
        account.denied |= {
            LIVE,
            VIEW,
            "SHOW GRANTS TO ROLE",
            "ACCOUNT_USAGE.GRANTS_TO_ROLES",
            "INFORMATION_SCHEMA.TABLES",
        }
    else:
        server.fault = lambda sql: trouble if "QUERY_HISTORY(" in sql else None
    receipt = collect()
    gaps = " ".join(analyze(receipt)["evidence_gaps"])
    assert (receipt["status"], "`query_history`" in gaps) == ("collected", True)
    assert trouble != "denied" or ("GOVERNANCE_VIEWER" in gaps and "SECURITY_VIEWER" in gaps)
    assert main(["analyze", "-c", "prod", "--fail-on", "critical"]) == 0


def test_the_view_gives_the_statements_of_a_run_that_the_function_hides(server, collect):
    session = [
        query("CALL p()", 125, took=1, query_id="T-125", execution_status="FAIL", session_id=7),
        query("INSERT INTO a SELECT 1", 124.9, session_id=7),
        query("INSERT INTO b SELECT 1", 124.7, session_id=7, execution_status="FAIL"),
    ]
    failed = run("T", 125, BAD_NUMBER, query_id="T-125")
    server.load(bundle(task("T", "CALL p()"), runs("T", 185), failed, session)).denied.add(LIVE)
    found = analyze(collect())["incidents"][0]["failing_statement"]
    assert (found["committed"], found["not_written"]) == (["D.S.A"], ["D.S.B"])
