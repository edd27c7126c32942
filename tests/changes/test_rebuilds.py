"""An object that is dropped and created again."""

import pytest

from tests.support.builders import DAY, ago, broken, query, run, runs, task
from tests.support.remedies import COPY, FROM_RAW, LOAD, NO_USAGE, NO_WAREHOUSE, Answer, missing


def failed_once(error, body=COPY):
    """Its last run began 5 minutes ago, and took a few seconds."""
    return [task("T", body), runs("T", 185, 125, 65), run("T", 5, error, took=0.1)]


def rebuilt(gone, back, *times, **columns):
    return [[query(gone, at + 0.2, **columns), query(back, at - 0.3, **columns)] for at in times]


@pytest.mark.parametrize("earlier", [(), (190, 130, 70)], ids=["once", "routine"])
@pytest.mark.parametrize(
    ("error", "body", "gone", "back", "advice"),
    [
        (missing(), COPY, "DROP TABLE src", "CREATE TABLE src CLONE x", "SWAP WITH"),
        (missing(), COPY, "DROP TABLE src", "CREATE TABLE IF NOT EXISTS src (a INT)", "SWAP WITH"),
        (missing(), COPY, "ALTER TABLE src RENAME TO old", "ALTER TABLE tmp RENAME TO src", "SWAP WITH"),
        (missing(), COPY, "DROP VIEW src", "CREATE VIEW src AS SELECT 1 a", "CREATE OR REPLACE VIEW"),
        (missing("D.S.FILES", "Stage"), LOAD, "DROP STAGE files", "CREATE STAGE files", "STAGE IF NOT EXISTS"),
        (missing("FF", "File format"), LOAD, "DROP FILE FORMAT ff", "CREATE FILE FORMAT ff", "CREATE OR REPLACE"),
        (missing("D.RAW", "Schema"), FROM_RAW, "DROP SCHEMA raw", "CREATE SCHEMA raw CLONE x", "ALTER SCHEMA"),
        ("Unknown function F", "SELECT f(1)", "DROP FUNCTION f(INT)", "CREATE FUNCTION f(a INT)", "REPLACE FUNCTION"),
        ("Unknown user-defined function P", "CALL p()", "DROP PROCEDURE p()", "CREATE PROCEDURE p()", "PROCEDURE"),
        (NO_USAGE, COPY, "DROP WAREHOUSE wh", "CREATE WAREHOUSE wh", "WAREHOUSE IF NOT EXISTS"),
        (NO_WAREHOUSE, COPY, "DROP WAREHOUSE wh", "CREATE WAREHOUSE wh", "WAREHOUSE IF NOT EXISTS"),
    ],
)
def test_a_run_between_a_drop_and_a_create(error, body, gone, back, advice, earlier):
    answer = Answer(failed_once(error, body), rebuilt(gone, back, *earlier, 5))
    assert answer.incident["changes"][0]["at"] == ago(5.2)
    assert "for a rebuild" in answer.incident["summary"]
    assert advice in answer.advice
    assert not any(word in answer.runbook for word in ("UNDROP", "GRANT", "RENAME", "CREATE"))
    assert (answer.incident["deadline"], answer.incident["deployed_fix"]) == (None, None)


def test_a_rebuild_explains_failures_that_come_and_go():
    times, bad = range(5, 3 * DAY, 60), range(65, DAY, 120)
    history = [run("T", at, missing() if at in bad else None, took=0.1) for at in times]
    rebuilds = rebuilt("DROP TABLE src", "CREATE TABLE src", *(at if at in bad else at + 5 for at in times))
    answer = Answer(task("T", COPY), history, rebuilds)
    assert (answer.blamed[:1], "SWAP WITH" in answer.advice, answer.grants) == (["drop SRC"], True, [])


def test_a_routine_rebuild_that_no_failed_run_met_is_not_blamed():
    assert Answer(failed_once(missing()), rebuilt("DROP TABLE src", "CREATE TABLE src", 190, 130, 70, 10)).blamed == []


def test_a_routine_drop_whose_create_never_came_is_blamed():
    routine = rebuilt("DROP TABLE src", "CREATE TABLE src", 190, 130, 70)
    answer = Answer(failed_once(missing()), routine, query("DROP TABLE src", 10))
    assert (answer.blamed, "for a rebuild" in answer.incident["summary"]) == (["drop SRC"], False)


def test_failures_that_outlast_a_rebuild_need_a_grant():
    answer = Answer(broken(missing()), rebuilt("DROP TABLE src", "CREATE TABLE src", 125))
    assert (answer.grants, "UNDROP" in answer.runbook) == (["SELECT ON TABLE D.S.SRC TO ETL"], False)


def test_a_create_hours_after_a_drop_is_a_repair():
    answer = Answer(broken(missing()), query("DROP TABLE src", 150), query("CREATE TABLE src", 2, role_name="ETL"))
    assert answer.incident["deployed_fix"]
