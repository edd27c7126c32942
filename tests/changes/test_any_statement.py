"""Any statement on the broken step can be the change, unless it is harmless or a job's usual work."""

import pytest
from msgspec import to_builtins

from pipeline_guardian.answers.diagnose import facts_of
from pipeline_guardian.changes.matcher import ChangeMatcher
from pipeline_guardian.graph.uses import uses_of
from pipeline_guardian.incidents.why.entries import change_entry
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import ChangeHint, Finding, Severity, Signal, Trait
from tests.support.builders import (
    BAD_COLUMN,
    DAY,
    HOUR,
    MISSING,
    NOW,
    ago,
    broken,
    bundle,
    changed,
    dynamic,
    pipe,
    procedure,
    query,
    report_of,
    run,
    short,
    stream,
    table,
    task,
    view,
)

LATE, SHORT = Trait.STOPS_DELIVERY, Trait.NEEDS_A_COUNT | Trait.LOSES_DATA
EMPTIED, DOUBLED = Trait.LOSES_DATA, Trait.MAY_DUPLICATE
DUPLICATE = "Duplicate row detected during DML action"
BODY = "INSERT INTO out SELECT s.id FROM st s JOIN v ON v.id = s.id"
STEP = [
    task("ROOT"),
    task("T", "CALL p()", after=["ROOT"]),
    procedure("P", BODY),
    stream("ST"),
    view("V", "SELECT id FROM lookup"),
    pipe("FILES"),
    dynamic("DT", "OUT"),
]


def changes(shape, *rows, subject="T", job=None):
    """Behind a fault that began between five hours and one hour ago."""
    facts = facts_of(bundle(STEP, *rows), None, None)
    uses = uses_of(facts.pipeline[f"D.S.{job or subject}"], facts.pipeline, facts.evidence.activity)
    hint = ChangeHint(tuple(uses), NOW.timestamp() - 5 * 3600, NOW.timestamp() - 3600, is_proof=False)
    signal = Signal(Severity.HIGH, Cause.UNKNOWN, "its rows went wrong", change_hint=hint)
    finding = Finding(Code.STARVED, facts.pipeline[f"D.S.{subject}"], signal, Trait.FLOW_BROKE | shape, "its history")
    return [to_builtins(change_entry(found)) for found in ChangeMatcher([finding], facts).matched_changes(finding)]


def named(entries):
    return [f"{change['action']} {short(change['object'])}" for change in entries]


def blamed(shape, *rows, **where):
    return named(changes(shape, *rows, **where))


def new_procedure(body, at, language="SQL"):
    return query(f"CREATE OR REPLACE PROCEDURE p() RETURNS VARCHAR LANGUAGE {language} AS $${body}$$", at)


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("truncate table if exists s.out", "truncate OUT"),
        ('/* ticket */ DELETE FROM "OUT" WHERE id = 7', "delete OUT"),
        ("INSERT OVERWRITE INTO d.s.out SELECT 1", "overwrite OUT"),
        ("UPDATE lookup SET id = 0", "update LOOKUP"),
        ("MERGE INTO lookup USING x ON TRUE WHEN MATCHED THEN DELETE", "merge LOOKUP"),
        ("COPY INTO src FROM @files FORCE = TRUE", "copy SRC"),
        ("CREATE TABLE scratch AS SELECT * FROM st", "consume ST"),
        ("EXECUTE TASK root", "execute ROOT"),
        ("CALL p()", "execute P"),
        ("ALTER TASK root SET SCHEDULE = '600 MINUTE'", "set_schedule ROOT"),
        ("ALTER TASK t MODIFY WHEN FALSE", "edit T"),
        ("ALTER TASK t REMOVE WHEN", "alter T"),
        ("ALTER TASK t SET COMMENT = 'x', TIMEZONE = 'Asia/Tokyo'", "alter T"),
        ("ALTER TABLE src FROBNICATE", "alter SRC"),
        ("ALTER TABLE src ADD ROW ACCESS POLICY eu ON (region)", "set_policy SRC"),
        ("CREATE OR REPLACE VIEW v AS SELECT id FROM old", "replace V"),
        ("CREATE VIEW v AS SELECT id FROM lookup", None),
        ("SELECT * FROM st", None),
        ("TRUNCATE TABLE other.out", None),
        ("TRUNCATE TABLE unrelated", None),
        ("COPY INTO @files FROM out", None),
        ("COMMENT ON TABLE out IS 'x'", None),
        ("ALTER TABLE out SET TAG owner = 'x'", None),
        ("ALTER TABLE out ALTER COLUMN id COMMENT 'x'", None),
        ("ALTER TABLE out ADD COLUMN note VARCHAR", None),
        ("ALTER TABLE out CLUSTER BY (id)", None),
        ("ALTER TASK t SET QUERY_TAG = 'x' LOG_LEVEL = 'INFO'", None),
        ("ALTER TASK t UNSET COMMENT, LOG_LEVEL", None),
        ("ALTER WAREHOUSE wh SET AUTO_SUSPEND = 60", None),
        ("GRANT SELECT ON TABLE out TO ROLE analyst", None),
        ("REVOKE SELECT ON TABLE out FROM ROLE analyst", None),
    ],
)
def test_all_but_the_harmless_is_a_candidate(statement, expected):
    found = changes(SHORT, query(statement, 120, user_name="ANA"))
    assert named(found) == ([expected] if expected else [])
    assert all((change["by"], change["confidence"]) == ("ANA", "suspected") for change in found)


@pytest.mark.parametrize(
    "columns",
    [{"at": 6 * HOUR}, {"at": 30}, {"execution_status": "FAIL"}, {"rows_deleted": 0}, {"user_name": "SYSTEM"}],
)
def test_a_delete_at_another_time_or_with_no_effect_or_by_a_task_is_none(columns):
    assert blamed(EMPTIED, query("DELETE FROM out", **{"at": 120} | columns)) == []


def test_a_run_as_another_user_is_still_the_tasks_own():
    own = [run("T", 120, query_id="call"), query("CALL p()", 120, query_id="call", session_id=1)]
    assert blamed(DOUBLED, own, query(BODY, 120, session_id=1)) == []
    assert blamed(DOUBLED, own, query(BODY, 120, session_id=2)) == ["insert OUT"]


@pytest.mark.parametrize(
    ("shape", "expected"),
    [(LATE, "replace P"), (SHORT, "replace P"), (EMPTIED, "truncate OUT"), (DOUBLED, "execute ROOT")],
)
def test_the_mechanism_that_fits_the_shape_comes_first(shape, expected):
    statements = ["TRUNCATE out", "EXECUTE TASK root", "ALTER TASK t SET TIMEZONE = 'UTC'", "DELETE FROM lookup"]
    rows = [query(text, 200 - 10 * place) for place, text in enumerate(statements)]
    found = blamed(shape, new_procedure("SELECT 1", 250), rows)
    assert (found[0], len(found)) == (expected, 5)


def test_other_subjects():
    assert blamed(DOUBLED, query("ALTER PIPE files REFRESH", 120), subject="FILES") == ["refresh FILES"]
    lag = query("ALTER DYNAMIC TABLE dt SET TARGET_LAG = '5 days'", 120)
    assert blamed(LATE, lag, query("ALTER DYNAMIC TABLE dt REFRESH", 100), subject="DT") == ["set_schedule DT"]
    deletes = [query("DELETE FROM out WHERE a", 200, rows_deleted=9000), query("DELETE FROM out", 90, rows_deleted=2)]
    assert "DELETE of 9,000 rows" in changes(EMPTIED, deletes, subject="OUT", job="T")[0]["mechanism"]


def test_a_stream_that_was_left_behind_is_explained_by_the_name_that_it_watched():
    assert blamed(LATE, query("ALTER TABLE live SWAP WITH src", 120)) == ["swap LIVE"]
    assert blamed(LATE, query("ALTER TABLE live RENAME TO src", 120)) == ["rename LIVE"]


def test_a_suspension_counts_only_if_it_lasted():
    suspend = query("ALTER TASK root SUSPEND", 120)
    assert blamed(LATE, suspend, query("ALTER TASK root RESUME", 118)) == []
    assert blamed(LATE, suspend, query("ALTER TASK root RESUME", 10)) == ["suspend ROOT"]


def job(*hours_ago, where="", user="TOOL"):
    text = "INSERT INTO lookup SELECT * FROM batch_{0} WHERE day = '{0}'" + where
    return [query(text.format(hours), hours * HOUR, user_name=user) for hours in hours_ago]


def test_a_job_is_no_change_until_it_is_new_or_its_sql_is():
    past, start = job(50, 26), query("SELECT 1", 7 * DAY)
    assert blamed(SHORT, start, past, job(2)) == []
    assert blamed(SHORT, start, past, job(2, user="ANA")) == ["insert LOOKUP"]
    assert [change["at"] for change in changes(SHORT, start, job(4, 3, 2, 1))] == [ago(4 * HOUR)]
    assert "AND is_new" in changes(SHORT, start, past, job(2, where=" AND is_new"))[0]["now"]


def test_a_job_is_known_in_a_history_that_starts_late():
    assert blamed(SHORT, job(4, 3, 2, 1)) == []


def test_a_job_that_ran_out_of_turn_may_have_doubled_rows():
    past = job(75, 51, 27)
    assert blamed(DOUBLED, past, job(3)) == []
    assert [change["at"] for change in changes(DOUBLED, past, job(3, 2))] == [ago(2 * HOUR)]


def test_a_jobs_delete_counts_when_it_is_far_larger_than_ever():
    def purge(hours, rows):
        return query(f"DELETE FROM out WHERE age > {hours}", hours * HOUR, rows_deleted=rows)

    past = [purge(50, 90), purge(26, 100)]
    assert (blamed(EMPTIED, past, purge(2, 300)), blamed(EMPTIED, past, purge(2, 9000))) == ([], ["delete OUT"])


def test_a_setting_that_is_often_restated_counts_when_its_value_is_new():
    def schedule(minutes, at):
        return query(f"ALTER TASK root SET SCHEDULE = '{minutes} MINUTE'", at)

    past = [schedule(60, 2 * DAY), schedule(60, DAY)]
    assert (blamed(LATE, past, schedule(60, 120)), blamed(LATE, past, schedule(600, 120))) == (
        [],
        ["set_schedule ROOT"],
    )


def test_a_view_that_gets_a_new_date_each_day_is_a_jobs_work():
    views = [query(f"CREATE OR REPLACE VIEW v AS SELECT {at} FROM lookup", at) for at in (3 * DAY, 2 * DAY, DAY, 120)]
    assert blamed(LATE, views) == []


def test_a_second_writer_that_was_woken_may_double_rows():
    old, resume = task("OLD", "INSERT INTO out SELECT id FROM src"), query("ALTER TASK old RESUME", 120)
    assert blamed(DOUBLED, old, resume) == ["resume OLD"]
    assert blamed(DOUBLED, old, query("ALTER TASK old SUSPEND", 122), resume) == []


def test_a_deployment_that_restates_the_code_is_harmless_until_it_differs():
    past = [new_procedure(f"{BODY} WHERE amount > 5", days * DAY) for days in (3, 2, 1)]
    assert blamed(LATE, past[-1], new_procedure(f"-- again\n{BODY.lower()}  WHERE amount > 5", 120)) == []
    (change,) = changes(LATE, past, new_procedure(f"{BODY} WHERE amount > 5000", 120))
    assert "only in quoted text or a number" in change["mechanism"]
    assert "5000" not in str(change)


def test_masked_texts_are_not_taken_to_be_the_same():
    masked = [query("CREATE OR REPLACE VIEW v AS SELECT id FROM lookup WHERE a = '?'", at) for at in (DAY, 120)]
    assert blamed(LATE, masked) == ["replace V"]
    daily = [query("CREATE OR REPLACE PROCEDURE p() AS '?'", at) for at in (3 * DAY, 2 * DAY, DAY, 120)]
    assert blamed(LATE, daily) == ["replace P"]


def test_a_replaced_procedures_row_is_its_earlier_version():
    def listed(body, **times):
        dataset, row = procedure("Q", body)
        return dataset, row | {column: ago(at) for column, at in times.items()}

    rows = task("U", "CALL q()"), listed("SELECT a FROM src", created=DAY, deleted=120)
    replace = query("CREATE OR REPLACE PROCEDURE q() AS '?'", 120)
    assert changes(LATE, *rows, listed("SELECT a FROM src", created=120), replace, subject="U") == []
    (change,) = changes(LATE, *rows, listed("SELECT b FROM src", created=120), replace, subject="U")
    assert (change["was"], change["now"]) == ("SELECT a FROM src", "SELECT b FROM src")


def test_what_differs_is_shown_without_its_values():
    (change,) = changes(LATE, new_procedure(BODY, DAY), new_procedure(f"{BODY} WHERE mail = 'a@b.c' -- Ann", 120))
    assert (change["was"], change["now"]) == ("... ON v.id = s.id", "... ON v.id = s.id WHERE mail = '?'")


def test_a_body_in_another_language_is_never_shown():
    versions = [new_procedure(body, at, "PYTHON") for body, at in (("x = 1", DAY), ("x = 2  # hunter", 120))]
    (change,) = changes(LATE, versions)
    assert "hunter" not in str(change)


def test_task_versions_show_what_a_statement_changed():
    def version(at, definition):
        columns = {"database_name": "D", "schema_name": "S", "name": "T", "definition": definition}
        return "task_versions", columns | {"graph_version_created_on": ago(at)}

    versions = version(DAY, "CALL o()"), version(119, "CALL p()")
    (change,) = changes(LATE, *versions, query("ALTER TASK t MODIFY AS CALL p()", 120))
    assert (change["by"], change["was"], change["now"]) == ("DEPLOYER", "AS CALL o()", "AS CALL p()")


def test_a_listed_creation_dates_only_the_loss_of_a_tables_rows():
    rebuilt = table("OUT", created_on=ago(120))
    assert (blamed(LATE, rebuilt), blamed(EMPTIED, rebuilt)) == ([], ["create OUT"])


def incident(*rows):
    return report_of(*rows)["incidents"][0]


def test_rows_put_in_a_lookup_table_explain_bad_rows_and_no_other_error():
    body, insert = "INSERT INTO out SELECT * FROM src JOIN lookup", query("INSERT INTO lookup VALUES ('STD')", 150)
    assert named(incident(broken(DUPLICATE, body), insert)["changes"]) == ["insert LOOKUP"]
    assert incident(broken(BAD_COLUMN, body), insert)["changes"] == []


def test_an_unknown_alter_stands_below_a_known_mechanism_and_changes_no_advice():
    unknown = query("ALTER TASK t SET SEARCH_PATH = 'x'", 140)
    assert named(incident(broken(MISSING), query("DROP TABLE src", 150), unknown)["changes"]) == ["drop SRC", "alter T"]
    alone = incident(broken(MISSING), unknown)
    assert (alone["changes"][0]["confidence"], alone["fixed_by"]) == (
        "suspected",
        incident(broken(MISSING))["fixed_by"],
    )


def test_pseudonyms_hide_the_names_in_a_difference():
    text = "CREATE OR REPLACE TASK t AS INSERT INTO out SELECT {} FROM src"
    rows = broken(BAD_COLUMN), query(text.format("salary"), DAY), query(text.format("price"), 150)
    assert "salary" in incident(*rows)["changes"][0]["was"]
    assert "salary" not in str(report_of(*rows, settings={"pseudonymize": True})).lower()


def test_a_starved_table_is_explained_by_the_job_that_fills_it():
    fed = [changed(hour * HOUR, 1000, "OUT") for hour in range(8, 7 * 24)], changed(HOUR, 5, "ELSE")

    def starved(*rows):
        incidents = report_of(task("T", "CALL p()"), procedure("P", "INSERT INTO out SELECT 1"), *fed, *rows)[
            "incidents"
        ]
        return next(found for found in incidents if found["origin"] == "D.S.OUT")

    assert named(starved(new_procedure("SELECT 1", 7.5 * HOUR))["changes"]) == ["replace P"]
    assert "shows no DML" in starved(new_procedure("SELECT 1", 2 * DAY))["why_no_change"]
    assert "none fits" in starved(query("DELETE FROM unrelated", 2 * DAY))["why_no_change"]
