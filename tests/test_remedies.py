"""The remedy fits the details of the evidence, and claims nothing that they do not show."""

import json

import pytest

from builders import (
    BAD_COLUMN,
    DAY,
    ago,
    broken,
    dynamic,
    grant,
    procedure,
    query,
    refresh,
    report_of,
    run,
    runs,
    short,
    table,
    task,
    view,
)
from expectations import plain

COPY = "INSERT INTO out SELECT * FROM src"
FROM_RAW = "INSERT INTO out SELECT * FROM d.raw.src"
LOAD = "COPY INTO out FROM @files FILE_FORMAT = (FORMAT_NAME = ff)"
NO_WAREHOUSE = "Warehouse 'WH' does not exist or not authorized."
NO_USAGE = "Cannot execute task , USAGE privilege on the task's warehouse must be granted to owner role"
WAREHOUSE = "warehouses", {"name": "WH", "size": "Small"}


def missing(name="D.S.SRC", noun="Object"):
    return f"SQL compilation error:\n{noun} '{name}' does not exist or not authorized."


def new(error, body=COPY, **columns):
    """A task that has failed at each run since it was created."""
    return [task("T", body, created_on=ago(150), **columns), runs("T", 125, 65, 5, error=error)]


def failed_once(error, body=COPY):
    """Its last run began 5 minutes ago, and took a few seconds."""
    return [task("T", body), runs("T", 185, 125, 65), run("T", 5, error, took=0.1)]


def stage(name, **columns):
    return "stages", {"name": name, "database_name": "D", "schema_name": "S", "created_on": ago(9 * DAY), **columns}


def owned_procedure(name, body, owner):
    dataset, row = procedure(name, body)
    return dataset, row | {"procedure_owner": owner}


class Answer:
    def __init__(self, *rows):
        self.report = report_of(*rows, settings={"runbook": True})
        self.incident = self.report["incidents"][0]
        steps = self.report["ordered_recovery"]
        self.blamed = [f"{each['action']} {short(each['object'])}" for each in self.incident["changes"]]
        self.advice = " ".join(step["action"] for step in steps)
        self.runbook = plain(" ".join(step.get("runbook", "") for step in steps))
        statements = (each.partition("GRANT ")[2] for each in self.runbook.split(";"))
        self.grants = sorted(each.replace(" TO ROLE", " TO") for each in statements if each)


@pytest.mark.parametrize("name", ["NOTE", "my note"])
@pytest.mark.parametrize("edit", [[], [query("ALTER TASK t MODIFY AS ALTER TABLE out ADD COLUMN note TEXT", 150)]])
def test_a_column_that_exists_is_kept(name, edit):
    answer = Answer(broken(f"SQL compilation error: column '{name}' already exists"), edit)
    assert "ADD COLUMN IF NOT EXISTS" in answer.advice
    assert "drop" not in answer.advice.lower()


def test_an_object_that_exists_is_not_dropped_and_a_key_that_exists_is_no_object():
    assert "with IF NOT EXISTS" in Answer(broken("SQL compilation error: Object 'OUT' already exists.")).advice
    assert "IF NOT EXISTS" not in Answer(broken("A primary key already exists.")).advice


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


def test_an_object_that_is_newer_than_the_failure_needs_only_a_run():
    answer = Answer(new(missing()), table("SRC", owner="ETL", created_on=ago(2)))
    assert (answer.grants, "exists now" in answer.incident["summary"]) == ([], True)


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
    answer = Answer(new(error, body), row)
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
        pytest.param([new(missing()), table("src"), table("SRC")], id="both exist"),
        pytest.param([new(missing("D.RAW.SRC"), FROM_RAW), table("SRC")], id="its schema was not collected"),
        pytest.param(
            [new(missing(), "INSERT INTO mart.src SELECT * FROM src"), table("SRC", schema_name="MART")],
            id="its target",
        ),
        pytest.param([new(missing(), "SELECT * FROM d.s.src"), table("SRC", database_name="DEV")], id="a clone"),
        pytest.param([new(missing()), table("SRC", schema_name="RAW"), query("DROP TABLE src", 140)], id="dropped"),
        pytest.param(
            [dynamic("DT", age=99), refresh("DT", 5, missing()), table("SRC", schema_name="X")], id="compiled"
        ),
        pytest.param([new(missing()), query('CREATE TABLE "src"', 900), query('DROP TABLE "src"', 800)], id="gone too"),
    ],
)
def test_a_namesake_that_shows_nothing_is_not_named(rows):
    assert "the same name" not in (answer := Answer(*rows)).incident["summary"]
    assert " means " not in answer.advice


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
    answer = Answer(new(error, body), row)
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
    assert Answer(new(error, FROM_RAW), RAW, grants).grants == expected


def test_a_database_exists_if_a_listed_object_is_in_it():
    answer = Answer(new(missing("E", "Database"), "SELECT * FROM e.s.src"), table("SRC", database_name="E"))
    assert answer.grants == [
        "SELECT ON TABLE E.S.SRC TO ETL",
        "USAGE ON DATABASE E TO ETL",
        "USAGE ON SCHEMA E.S TO ETL",
    ]


def test_an_owners_rights_procedure_needs_the_grant_itself():
    error = f"{missing()} This executable runs with owner's rights."
    answer = Answer(new(error, "CALL p()"), owned_procedure("P", COPY, "DEV"), table("SRC", owner="OTHER"))
    assert answer.grants == ["SELECT ON TABLE D.S.SRC TO DEV"]


def test_the_owner_of_a_view_is_the_one_that_reads_its_table():
    dataset, row = view("V", "SELECT * FROM src")
    error = f"SQL compilation error: Failure during expansion of view 'V': {missing()}"
    answer = Answer(new(error, "SELECT * FROM v"), (dataset, row | {"owner": "BI"}), table("SRC", owner="OTHER"))
    assert answer.grants == ["SELECT ON TABLE D.S.SRC TO BI"]


@pytest.mark.parametrize(
    "rows",
    [
        [new(missing("D.RAW", "Schema"), FROM_RAW), table("OUT")],
        [new(missing()), table("OUT")],
        [new("Warehouse 'WH' is suspended."), WAREHOUSE, grant("USAGE", "WAREHOUSE", "WH", "OTHER")],
    ],
)
def test_nothing_is_said_to_exist_or_to_be_gone_without_evidence(rows):
    assert " exists" not in Answer(*rows).incident["summary"]


@pytest.mark.parametrize("dropped", ["TABLE d.raw.src", "SCHEMA raw"])
def test_a_grant_that_a_view_still_shows_does_not_outrank_a_drop(dropped):
    stale = grant("SELECT", "TABLE", "D.RAW.SRC", "OTHER")
    answer = Answer(broken(missing("D.RAW.SRC"), FROM_RAW), query(f"DROP {dropped}", 150), stale)
    assert (answer.grants, "UNDROP" in answer.runbook) == ([], True)


@pytest.mark.parametrize(
    "statement",
    [f"CREATE TASK t AS {COPY}", f"CREATE OR REPLACE TASK t AS {COPY}", "CREATE TABLE src (a INT)", "SELECT 1"],
)
def test_a_first_create_is_no_change_and_displaces_no_grant(statement):
    answer = Answer(new(missing()), table("SRC", owner="OTHER"), query(statement, 150))
    assert (answer.blamed, answer.grants) == ([], ["SELECT ON TABLE D.S.SRC TO ETL"])


def test_a_create_after_a_drop_or_a_good_run_is_a_change():
    create = query(f"CREATE TASK t AS {COPY}", 150)
    assert Answer(new(BAD_COLUMN), create).blamed == []
    assert Answer(new(BAD_COLUMN), create, query("DROP TASK t", 151)).blamed == ["create T"]
    assert Answer(broken(BAD_COLUMN), create).blamed == ["create T"]


def test_an_edit_that_reads_a_new_table_is_blamed_and_the_table_is_granted():
    answer = Answer(broken(missing()), table("SRC", owner="OTHER"), query(f"ALTER TASK t MODIFY AS {COPY}", 150))
    assert (answer.blamed, answer.grants) == (["edit T"], ["SELECT ON TABLE D.S.SRC TO ETL"])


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


def test_pseudonyms_cover_a_namesake():
    rows = new(missing("D.S.HUSHED"), "SELECT * FROM hushed"), query('CREATE TABLE secretive."Hushed" (a INT)', 900)
    assert "SECRETIVE" in json.dumps(report_of(*rows))
    printed = json.dumps(report_of(*rows, settings={"pseudonymize": True, "runbook": True})).upper()
    assert ("HUSHED" in printed, "SECRETIVE" in printed) == (False, False)
