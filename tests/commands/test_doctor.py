"""What `doctor` says that a role cannot read."""

import json
import re

import pytest

from pipeline_guardian.cli.main import main
from tests.support.builders import alert, bundle, copy, pipe, run, status, task
from tests.support.samples import ACCOUNT, HEALTHY_TASK, OPTIONAL_SOURCES


@pytest.fixture
def doctor(server, capsys):
    def run_doctor(*flags):
        code = main(["doctor", "-c", "prod", "--database", "D", *flags])
        output = capsys.readouterr().out
        return code, json.loads(output) if "--json" in flags else output

    return run_doctor


def holes(view):
    return {check["dataset"]: check["grants"] for check in view["checks"] if check["hole"]}


def test_a_whole_role_has_no_hole_and_costs_few_statements(server, doctor):
    server.load(ACCOUNT)
    code, view = doctor("--json")
    counts = {check["dataset"]: check["objects"] for check in view["checks"] if check["required"]}
    assert (code, counts["tasks"], counts["pipes"], counts["task_history"]) == (0, 1, 2, 1)
    assert len(server.statements) == view["statement_count"] <= 40


def test_a_denial_names_its_grant(server, doctor):
    server.load(ACCOUNT).denied |= {"SHOW STREAMS", "ACCOUNT_USAGE.COPY_HISTORY"}
    code, output = doctor()
    assert (code, output.partition("\n")[0]) == (
        3,
        'The role "PIPELINE_GUARDIAN" cannot read 1 source that a diagnosis needs.',
    )
    assert 'GRANT SELECT ON ALL STREAMS IN DATABASE "D" TO ROLE "PIPELINE_GUARDIAN";' in output
    assert 'GRANT DATABASE ROLE SNOWFLAKE.USAGE_VIEWER TO ROLE "PIPELINE_GUARDIAN";' in output


def test_a_role_with_only_the_database_sees_nothing(server, doctor):
    server.load(ACCOUNT).silent |= {"SHOW TASKS", "SHOW STREAMS", "SHOW PIPES", "SHOW DYNAMIC TABLES"}
    assert set(holes(doctor("--json")[1])) == {"tasks", "streams", "pipes", "dynamic_tables"}


def test_a_task_that_show_hides_is_given_away_by_its_next_run(server, doctor):
    server.load(bundle(task("T"), task("H"), run("H", -5, state="SCHEDULED"))).hidden.add("H")
    assert "MONITOR ON ALL TASKS" in holes(doctor("--json")[1])["task_history"][0]


def test_absent_columns_are_named(server, doctor):
    sources = {"SHOW TASKS": "overlap_policy", "INFORMATION_SCHEMA.DYNAMIC_TABLE_REFRESH_HISTORY()": "reinit_reason"}
    server.load(ACCOUNT).missing_columns.update(sources.items())
    checks = doctor("--json")[1]["checks"]
    assert {check["source"]: check["missing_columns"] for check in checks if check["missing_columns"]} == {
        source: [column] for source, column in sources.items()
    }


def test_with_no_warehouse_it_says_so(server, doctor):
    server.load(ACCOUNT).has_warehouse = False
    code, output = doctor()
    assert code == 3 and "GRANT USAGE ON WAREHOUSE" in output


def test_its_output_names_no_object_and_holds_no_value(server, doctor):
    rows = [
        task("HUSH", "CALL hush('hush')"),
        run("HUSH", 5, "hush"),
        pipe("HUSH", "HUSH"),
        status("HUSH"),
        copy("HUSH", 5),
    ]
    server.load(bundle(rows)).denied.add(("D", "S", "HUSH"))
    plain, pseudonymized = doctor()[1], doctor("--pseudonymize")[1]
    assert "PIPELINE_GUARDIAN" in plain and not re.search(r"hush|\bada\b|127.0", plain, re.IGNORECASE)
    assert "The role" in pseudonymized and not re.search('PIPELINE_GUARDIAN|"D"', pseudonymized)


def test_doctor_has_a_line_for_each_and_fails_for_none(server, capsys):
    server.load(bundle(HEALTHY_TASK, alert("A"))).denied |= OPTIONAL_SOURCES
    assert main(["doctor", "-c", "prod", "--database", "D", "--json"]) == 0
    grants = {check["dataset"]: check["grants"] for check in json.loads(capsys.readouterr().out)["checks"]}
    assert all(grants[name] for name in ("alerts", "channel_history", "events", "iceberg_tables", "external_tables"))
