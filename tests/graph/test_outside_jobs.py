"""A tool that fills a table is known by its statements, and followed like any other job."""

from pipeline_guardian.answers.diagnose import diagnose
from pipeline_guardian.answers.focus import focus
from tests.support.builders import HOUR, ago, bundle, edges, origins, query, report_of, table, view
from tests.support.rule_cases.breaks import HOURS, counts, since, usual

MERGE = "MERGE INTO {0} d USING {0}__dbt_tmp s ON d.id = s.id WHEN NOT MATCHED THEN INSERT VALUES (s.id)"


def incremental_model(name, rows, source="stg"):
    """As dbt runs one: a temporary view, and then a MERGE from it."""
    staged = f"CREATE OR REPLACE TEMPORARY VIEW {name}__dbt_tmp AS (SELECT * FROM {source})"
    return [
        table(name),
        counts(name, rows),
        [query(staged, n * HOUR - 1, user_name="DBT") for n in HOURS],
        [query(MERGE.format(name), n * HOUR - 2, user_name="DBT", rows_inserted=rows(n)) for n in HOURS],
    ]


STAGING = view("STG", "SELECT * FROM src")


def test_a_model_has_an_edge_from_what_its_temporary_view_reads():
    assert edges(report_of(STAGING, incremental_model("OUT", usual))) == {("SRC", "STG"), ("STG", "OUT")}


def test_one_statement_by_hand_makes_no_edge():
    assert not edges(
        report_of(table("OUT"), table("SRC"), query("INSERT INTO out SELECT * FROM src", 5, rows_inserted=9))
    )


def test_a_question_about_a_model_reaches_the_source_that_stopped():
    report = diagnose(bundle(STAGING, counts("SRC", since(30, 0)), incremental_model("OUT", since(30, 0))))
    assert [incident.origin for incident in focus(report, objects=["OUT"]).incidents] == ["D.S.SRC"]
    assert "D.S.OUT" in [window.node_id for window in report.incidents[0].missed_windows]


def test_a_view_that_a_model_reads_can_be_the_change():
    narrowed = query("CREATE OR REPLACE VIEW stg AS SELECT * FROM src WHERE region = 'EU'", 20 * HOUR + 10)
    report = report_of(STAGING, counts("SRC", usual), incremental_model("OUT", since(20, 0.3)), narrowed)
    assert [(change["object"], change["at"]) for change in report["incidents"][0]["changes"]] == [
        ("D.S.STG", ago(20 * HOUR + 10))
    ]


def test_the_models_of_one_tool_that_stop_together_are_one_incident():
    models = [incremental_model(name, since(30, 0)) for name in ("A", "B")]
    assert origins(report_of(STAGING, counts("SRC", usual), models)) == ["A"]
