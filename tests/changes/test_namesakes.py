"""A missing object whose name another object has."""

import json

import pytest

from tests.support.builders import DAY, ago, broken, dynamic, grant, query, refresh, report_of, table, view
from tests.support.remedies import COPY, FROM_RAW, LOAD, NO_WAREHOUSE, Answer, missing, new_task, stage


@pytest.mark.parametrize(
    ("error", "body", "row", "real"),
    [
        (missing(), COPY, table("src"), 'D.S."src"'),
        (missing(), COPY, view("Src", "SELECT 1"), 'D.S."Src"'),
        (missing('D.S."src"'), 'INSERT INTO out SELECT * FROM "src"', table("SRC"), "D.S.SRC"),
        (missing(), COPY, query('CREATE TABLE "Src" (a INT)', 900), 'D.S."Src"'),
        (missing("D.RAW", "Schema"), FROM_RAW, table("SRC", schema_name="raw"), 'D."raw"'),
        (missing("D.S.FILES", "Stage"), LOAD, stage("files"), 'D.S."files"'),
        (NO_WAREHOUSE, COPY, ("warehouses", {"name": "wh"}), '"wh"'),
        (missing("SRC"), COPY, table("SRC", schema_name="RAW"), "D.RAW.SRC"),
        (missing("SRC"), COPY, table("SRC", database_name="E"), "E.S.SRC"),
        (missing("D.S.FILES", "Stage"), LOAD, stage("FILES", schema_name="RAW"), "D.RAW.FILES"),
        (missing("FF", "File format"), LOAD, query("CREATE FILE FORMAT raw.ff", 900), "D.RAW.FF"),
        ("Unknown function F", "SELECT f(1)", grant("USAGE", "FUNCTION", "D.UTIL.F(NUMBER)"), "D.UTIL.F"),
        (
            missing("D.RAW", "Schema"),
            "SELECT * FROM raw.src",
            table("SRC", database_name="E", schema_name="RAW"),
            "E.RAW",
        ),
    ],
)
def test_a_namesake_is_named_and_nothing_is_granted(error, body, row, real):
    answer = Answer(new_task(error, body), row)
    assert f"it shows {real}," in answer.incident["summary"]
    assert f"means {real}," in answer.advice
    assert (answer.blamed, answer.grants, answer.incident["fixed_by"]) == ([], [], "a code change")


def test_an_edit_that_misspells_a_name_is_blamed_and_the_name_is_given():
    answer = Answer(broken(missing()), table("src"), query(f"ALTER TASK t MODIFY AS {COPY}", 150))
    assert (answer.blamed, answer.grants, 'D.S."src"' in answer.advice) == (["edit T"], [], True)


def test_a_table_that_came_back_in_lower_case_is_not_undropped():
    answer = Answer(broken(missing()), query("DROP TABLE src", 150), query('CREATE TABLE "src" (a INT)', 149))
    assert ('D.S."src"' in answer.advice, "UNDROP" in answer.runbook) == (True, False)


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param([broken(missing()), table("SRC", schema_name="DEV", created_on=ago(9 * DAY))], id="it has worked"),
        pytest.param([new_task(missing()), table("src"), table("SRC")], id="both exist"),
        pytest.param([new_task(missing("D.RAW.SRC"), FROM_RAW), table("SRC")], id="its schema was not collected"),
        pytest.param(
            [new_task(missing(), "INSERT INTO mart.src SELECT * FROM src"), table("SRC", schema_name="MART")],
            id="its target",
        ),
        pytest.param([new_task(missing(), "SELECT * FROM d.s.src"), table("SRC", database_name="DEV")], id="a clone"),
        pytest.param(
            [new_task(missing()), table("SRC", schema_name="RAW"), query("DROP TABLE src", 140)], id="dropped"
        ),
        pytest.param(
            [dynamic("DT", age=99), refresh("DT", 5, missing()), table("SRC", schema_name="X")], id="compiled"
        ),
        pytest.param(
            [new_task(missing()), query('CREATE TABLE "src"', 900), query('DROP TABLE "src"', 800)], id="gone too"
        ),
    ],
)
def test_a_namesake_that_shows_nothing_is_not_named(rows):
    assert "the same name" not in (answer := Answer(*rows)).incident["summary"]
    assert " means " not in answer.advice


def test_pseudonyms_cover_a_namesake():
    rows = (
        new_task(missing("D.S.HUSHED"), "SELECT * FROM hushed"),
        query('CREATE TABLE secretive."Hushed" (a INT)', 900),
    )
    assert "SECRETIVE" in json.dumps(report_of(*rows))
    printed = json.dumps(report_of(*rows, settings={"pseudonymize": True, "runbook": True})).upper()
    assert ("HUSHED" in printed, "SECRETIVE" in printed) == (False, False)
