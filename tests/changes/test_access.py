"""Who is granted what, when an object exists and cannot be used."""

import pytest

from tests.support.builders import ago, broken, grant, procedure, query, table, task, view
from tests.support.remedies import COPY, FROM_RAW, LOAD, NO_USAGE, NO_WAREHOUSE, Answer, missing, new_task, stage

WAREHOUSE = "warehouses", {"name": "WH", "size": "Small"}


def owned_procedure(name, body, owner):
    dataset, row = procedure(name, body)
    return dataset, row | {"procedure_owner": owner}


def test_an_object_that_is_newer_than_the_failure_needs_only_a_run():
    answer = Answer(new_task(missing()), table("SRC", owner="ETL", created_on=ago(2)))
    assert (answer.grants, "exists now" in answer.incident["summary"]) == ([], True)


@pytest.mark.parametrize(
    ("error", "body", "row", "expected"),
    [
        (missing(), COPY, view("SRC", "SELECT 1"), "SELECT ON VIEW D.S.SRC"),
        (missing(), COPY, grant("SELECT", "STREAM", "D.S.SRC", "OTHER"), "SELECT ON STREAM D.S.SRC"),
        (missing("D.S.FILES", "Stage"), LOAD, stage("FILES", url="s3://b/"), "USAGE ON STAGE D.S.FILES"),
        (missing("D.S.FILES", "Stage"), LOAD, stage("FILES", url=""), "READ ON STAGE D.S.FILES"),
        (missing("FF", "File format"), LOAD, query("CREATE FILE FORMAT ff", 900), "USAGE ON FILE FORMAT D.S.FF"),
        ("Unknown function P", "CALL p()", owned_procedure("P", COPY, "OTHER"), "USAGE ON PROCEDURE D.S.P()"),
        (missing("D.S.U", "Task"), "EXECUTE TASK u", task("U", owner="OTHER"), "OPERATE ON TASK D.S.U"),
        (NO_WAREHOUSE, COPY, WAREHOUSE, "USAGE ON WAREHOUSE WH"),
    ],
)
def test_an_object_of_any_kind_that_exists_is_granted(error, body, row, expected):
    answer = Answer(new_task(error, body), row)
    assert (answer.grants, " exists" in answer.incident["summary"]) == ([f"{expected} TO ETL"], True)


RAW = table("SRC", schema_name="RAW", owner="OTHER")
IN_THE_DATABASE, ON_THE_TABLE = grant("USAGE", "DATABASE", "D"), grant("SELECT", "TABLE", "D.RAW.SRC")
USAGE, SELECT = "USAGE ON SCHEMA D.RAW TO ETL", "SELECT ON TABLE D.RAW.SRC TO ETL"


@pytest.mark.parametrize(
    ("error", "grants", "expected"),
    [
        (missing("D.RAW", "Schema"), [], [SELECT, USAGE]),
        (missing("D.RAW", "Schema"), [IN_THE_DATABASE, ON_THE_TABLE], [USAGE]),
        (missing("D.RAW.SRC"), [IN_THE_DATABASE], [SELECT, USAGE]),
        (missing("D.RAW.SRC"), [grant("USAGE", "SCHEMA", "D.RAW")], [SELECT]),
        (missing("D.RAW.SRC"), [grant("USAGE", "SCHEMA", "D.RAW"), ON_THE_TABLE], ["USAGE ON DATABASE D TO ETL"]),
        (missing("D.RAW.SRC"), [IN_THE_DATABASE, ON_THE_TABLE], [USAGE]),
        (missing("D.RAW.SRC"), [IN_THE_DATABASE, grant("USAGE", "SCHEMA", "D.RAW")], [SELECT]),
        (missing("D.RAW.SRC"), [grant("SELECT", "TABLE", "D.RAW.SRC", "OTHER")], [SELECT]),
    ],
)
def test_every_privilege_on_the_way_is_granted(error, grants, expected):
    assert Answer(new_task(error, FROM_RAW), RAW, grants).grants == expected


def test_a_database_exists_if_a_listed_object_is_in_it():
    answer = Answer(new_task(missing("E", "Database"), "SELECT * FROM e.s.src"), table("SRC", database_name="E"))
    assert answer.grants == [
        "SELECT ON TABLE E.S.SRC TO ETL",
        "USAGE ON DATABASE E TO ETL",
        "USAGE ON SCHEMA E.S TO ETL",
    ]


def test_an_owners_rights_procedure_needs_the_grant_itself():
    error = f"{missing()} This executable runs with owner's rights."
    answer = Answer(new_task(error, "CALL p()"), owned_procedure("P", COPY, "DEV"), table("SRC", owner="OTHER"))
    assert answer.grants == ["SELECT ON TABLE D.S.SRC TO DEV"]


def test_the_owner_of_a_view_is_the_one_that_reads_its_table():
    dataset, row = view("V", "SELECT * FROM src")
    error = f"SQL compilation error: Failure during expansion of view 'V': {missing()}"
    answer = Answer(new_task(error, "SELECT * FROM v"), (dataset, row | {"owner": "BI"}), table("SRC", owner="OTHER"))
    assert answer.grants == ["SELECT ON TABLE D.S.SRC TO BI"]


@pytest.mark.parametrize(
    "rows",
    [
        [new_task(missing("D.RAW", "Schema"), FROM_RAW), table("OUT")],
        [new_task(missing()), table("OUT")],
        [new_task("Warehouse 'WH' is suspended."), WAREHOUSE, grant("USAGE", "WAREHOUSE", "WH", "OTHER")],
    ],
)
def test_nothing_is_said_to_exist_or_to_be_gone_without_evidence(rows):
    assert " exists" not in Answer(*rows).incident["summary"]


@pytest.mark.parametrize("dropped", ["TABLE d.raw.src", "SCHEMA raw"])
def test_a_grant_that_a_view_still_shows_does_not_outrank_a_drop(dropped):
    stale = grant("SELECT", "TABLE", "D.RAW.SRC", "OTHER")
    answer = Answer(broken(missing("D.RAW.SRC"), FROM_RAW), query(f"DROP {dropped}", 150), stale)
    assert (answer.grants, "UNDROP" in answer.runbook) == ([], True)


@pytest.mark.parametrize("error", [NO_WAREHOUSE, NO_USAGE])
@pytest.mark.parametrize(
    "rows",
    [
        [],
        [WAREHOUSE],
        [query("CREATE OR REPLACE WAREHOUSE wh", 150)],
        [query("DROP WAREHOUSE wh", 150)],
        [query("DROP WAREHOUSE wh", 150), query("CREATE WAREHOUSE wh", 149)],
        [query("GRANT OWNERSHIP ON WAREHOUSE wh TO ROLE ops REVOKE CURRENT GRANTS", 150)],
        [query(f"REVOKE USAGE ON WAREHOUSE wh FROM ROLE {role}", 150, session_id=1) for role in ("etl", "bi")],
    ],
    ids=["no reason", "listed", "replaced", "dropped", "recreated", "given away", "revoked"],
)
def test_a_lost_warehouse_is_granted_once_to_every_role(error, rows):
    tasks = [broken(error, "SELECT 1", name, owner=owner) for name, owner in (("A", "ETL"), ("B", "BI"), ("C", "ETL"))]
    answer = Answer(tasks, rows)
    assert answer.grants == ["USAGE ON WAREHOUSE WH TO BI", "USAGE ON WAREHOUSE WH TO ETL"]
    assert len(answer.report["incidents"]) == 1
    assert answer.runbook.count("CREATE WAREHOUSE") == (len(rows) == 1 and "DROP" in str(rows))


def test_a_replaced_table_is_granted_to_every_role_that_reads_it():
    tasks = [broken(missing(), "SELECT * FROM src", name, owner=name) for name in ("BI", "ETL")]
    answer = Answer(tasks, query("CREATE OR REPLACE TABLE src (a INT)", 150))
    assert answer.grants == ["SELECT ON TABLE D.S.SRC TO BI", "SELECT ON TABLE D.S.SRC TO ETL"]
