"""A change is listed only when its object, its mechanism and its time all fit."""

import pytest

from tests.support.builders import (
    BAD_COLUMN,
    BAD_NUMBER,
    DAY,
    MISSING,
    NO_QUOTA,
    TIMEOUT,
    ago,
    broken,
    grant,
    origins,
    pipe,
    procedure,
    query,
    report_of,
    run,
    short,
    status,
    stream,
    suspended,
    table,
)

TOO_MANY = "SQL compilation error: Insert value list does not match column list expecting 3 but got 4"
NULL = "DML operation to table OUT failed on column PRICE with error: NULL result in a non-nullable column"


def first(*rows):
    return report_of(*rows)["incidents"][0]


def blamed(*rows):
    return [f"{change['action']} {short(change['object'])}" for change in first(*rows)["changes"]]


@pytest.mark.parametrize(
    ("error", "statement", "expected"),
    [
        (MISSING, "drop table if exists src", "drop SRC"),
        (MISSING, "ALTER TABLE d.s.src RENAME TO src_old", "rename SRC"),
        (MISSING, "create or replace table s.src as select 1 a", "replace SRC"),
        (MISSING, "ALTER TABLE src_new SWAP WITH src", "swap SRC"),
        (MISSING, "REVOKE SELECT ON TABLE src FROM ROLE etl", "revoke SRC"),
        (MISSING, "REVOKE ALL ON ALL TABLES IN SCHEMA s FROM etl", "revoke SRC"),
        (MISSING, "GRANT OWNERSHIP ON TABLE src TO ROLE other REVOKE CURRENT GRANTS", "transfer_ownership SRC"),
        (MISSING, "/* deploy */ DROP SCHEMA d.s", "drop D.S"),
        (BAD_COLUMN, "ALTER TABLE src DROP COLUMN qty, price", "drop_column SRC"),
        (BAD_COLUMN, "ALTER TABLE src RENAME COLUMN price TO cost", "rename_column SRC"),
        (TOO_MANY, "ALTER TABLE src ADD COLUMN note VARCHAR(20)", "add_column SRC"),
        (NULL, "ALTER TABLE out ALTER COLUMN price SET NOT NULL", "require_value OUT"),
        (TIMEOUT, "ALTER WAREHOUSE wh SET WAREHOUSE_SIZE = 'XSMALL'", "resize WH"),
        (TIMEOUT, "ALTER TASK t SET USER_TASK_TIMEOUT_MS = 600000", "set_timeout T"),
        (NO_QUOTA, "ALTER WAREHOUSE wh SET RESOURCE_MONITOR = cap", "set_monitor WH"),
        (BAD_NUMBER, "ALTER TASK t MODIFY AS INSERT INTO out SELECT * FROM src", "edit T"),
        (MISSING, "COMMENT ON TABLE src IS 'x'", None),
        (MISSING, "ALTER TABLE src SET TAG owner = 'x'", None),
        (MISSING, "DROP TABLE other.src", None),
        (MISSING, "DROP TABLE out", None),
        (MISSING, "CREATE OR REPLACE TABLE src COPY GRANTS AS SELECT 1 a", None),
        (MISSING, "CREATE TEMPORARY TABLE src (a INT)", None),
        (MISSING, "REVOKE SELECT ON TABLE src FROM ROLE analyst", None),
        (MISSING, "REVOKE INSERT ON TABLE src FROM ROLE etl", None),
        (BAD_COLUMN, "ALTER TABLE src DROP COLUMN qty", None),
        (TOO_MANY, "ALTER TABLE out ADD COLUMN note VARCHAR", None),
        (BAD_NUMBER, "ALTER TABLE src ADD COLUMN note VARCHAR", None),
        (TIMEOUT, "ALTER WAREHOUSE wh SET WAREHOUSE_SIZE = XLARGE", None),
        (TIMEOUT, "ALTER WAREHOUSE other SET WAREHOUSE_SIZE = XSMALL", None),
    ],
)
def test_object_and_mechanism_must_fit(error, statement, expected):
    assert blamed(broken(error), query(statement, 150)) == ([expected] if expected else [])


@pytest.mark.parametrize(("at", "expected"), [(190, []), (184, ["drop SRC"]), (124.5, ["drop SRC"]), (120, [])])
def test_the_time_must_fit(at, expected):
    assert blamed(broken(MISSING), query("DROP TABLE src", at)) == expected


@pytest.mark.parametrize("columns", [{"execution_status": "FAIL"}, {"schema_name": "ELSEWHERE"}])
def test_a_statement_that_failed_or_ran_in_another_schema_changed_nothing(columns):
    assert blamed(broken(MISSING), query("DROP TABLE src", 150, **columns)) == []


def test_a_change_that_was_undone_before_the_failure_is_not_blamed():
    assert blamed(broken(MISSING), query("DROP TABLE src", 150), query("UNDROP TABLE src", 140)) == []


def test_a_listing_alone_dates_a_change():
    (change,) = first(broken(MISSING), table("SRC", created_on=ago(128), owner="OTHER"))["changes"]
    assert (change["at"], change["by"], change["statement"]) == (ago(128), None, None)


def test_one_deployment_is_one_incident():
    tasks = broken(MISSING), broken(BAD_COLUMN, "INSERT INTO b SELECT price FROM a", "U")
    statements = [("DROP TABLE src", 150), ("ALTER TABLE a DROP COLUMN price", 149)]
    together = [query(*statement, session_id=1) for statement in statements]
    apart = [query(*statement, session_id=number) for number, statement in enumerate(statements, 1)]
    assert (len(origins(report_of(*tasks, together))), len(origins(report_of(*tasks, apart)))) == (1, 2)


def test_a_change_sharpens_who_can_fix_it():
    cut = query("ALTER WAREHOUSE wh SET WAREHOUSE_SIZE = XSMALL", 150)
    earlier = query("SELECT 1", 200, warehouse_name="WH", warehouse_size="Large")
    incident = first(broken(TIMEOUT), cut, earlier)
    assert "resized from Large to X-Small" in incident["summary"]
    assert incident["fixed_by"] != first(broken(TIMEOUT))["fixed_by"]


@pytest.mark.parametrize(
    ("later", "expected"),
    [("UNDROP TABLE src", "The fix is already deployed"), ("CREATE OR REPLACE PROCEDURE p() AS $$ 1 $$", "A fix may")],
)
def test_a_fix_that_no_run_has_tried_is_named(later, expected):
    rows = broken(MISSING, "CALL p()"), procedure("P", "INSERT INTO out SELECT * FROM src")
    incident = first(*rows, query("DROP TABLE src", 150), query(later, 2))
    assert incident["deployed_fix"]["mechanism"].startswith(expected)


def test_who_suspended_a_task_or_paused_a_pipe():
    assert blamed(suspended("T", 100), run("T", 130), query("alter task t suspend", 100)) == ["suspend T"]
    pause = query("ALTER PIPE p SET PIPE_EXECUTION_PAUSED = TRUE", 100)
    assert blamed(pipe("P"), status("P", "PAUSED", ingested=110), pause) == ["suspend P"]


def test_a_stream_is_stale_from_the_first_replace():
    replaces = [query("CREATE OR REPLACE TABLE src (a INT)", at) for at in (150, 90)]
    assert first(stream("ST", stale="true", created_on=ago(9 * DAY)), replaces)["changes"][0]["at"] == ago(150)


def test_a_spent_monitor_is_named_with_its_credits():
    monitor = "resource_monitors", {"name": "CAP", "credit_quota": "3000.00", "used_credits": "3004.20"}
    incident = first(broken(NO_QUOTA), broken(NO_QUOTA, "SELECT 1", "U"), monitor)
    assert incident["shared_resource"] == (
        "The resource monitor CAP has used 3,004 of 3,000 credits, so 2 tasks cannot run."
    )


def test_grants_tell_a_missing_privilege_from_a_missing_object():
    others = grant("SELECT", "TABLE", "D.S.SRC", "ANALYST")
    assert "no grant in the evidence gives ETL SELECT on it" in first(broken(MISSING), others)["summary"]
    inherited = grant("USAGE", "ROLE", "ANALYST")
    assert "no grant" not in first(broken(MISSING), others, inherited)["summary"]


def test_with_no_known_owner_a_revoke_is_blamed_only_when_nothing_else_fits():
    rows, revoke = broken(MISSING, owner=None), query("REVOKE SELECT ON TABLE src FROM ROLE analyst", 140)
    assert blamed(rows, revoke) == ["revoke SRC"]
    assert blamed(rows, revoke, query("DROP TABLE src", 150)) == ["drop SRC"]
