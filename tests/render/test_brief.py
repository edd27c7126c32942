"""What the short views say about changes, secrets and the steps of a fix."""

import pytest

from pipeline_guardian.answers.diagnose import diagnose
from pipeline_guardian.render.brief import render_brief
from pipeline_guardian.render.text import render_text
from tests.support.builders import (
    BAD_COLUMN,
    BAD_NUMBER,
    DAY,
    NO_QUOTA,
    ago,
    broken,
    bundle,
    copy,
    dynamic,
    pipe,
    query,
    run,
    stream,
)
from tests.support.shapes import layers


def brief(*rows):
    return render_brief(diagnose(bundle(*rows)))


def test_a_blamed_change_has_its_query_id():
    drop = query("ALTER TABLE src DROP COLUMN price", 150)
    said = brief(broken(BAD_COLUMN), drop)
    assert f"Its query id: `{drop[1]['query_id']}`" in said and "could not be checked" not in said


@pytest.mark.parametrize(
    ("times", "words"),
    [
        ([DAY], "were checked, and none fits"),
        ([150], "that history may lack some"),
        ([20], "starts after this began"),
        ([], "has no query history"),
    ],
)
def test_no_change_says_whether_any_was_checked(times, words):
    report = diagnose(bundle(broken(BAD_NUMBER), [query("DROP TABLE other", at) for at in times]))
    assert words in render_brief(report) and words in " ".join(render_text(report).plain.split())


def test_resuming_a_dynamic_table_names_those_that_resume_with_it():
    first, second = dynamic("A", scheduling_state="SUSPENDED"), dynamic("B", "A", scheduling_state="SUSPENDED")
    assert "Resume D.S.A. That resumes D.S.B too" in brief(first, second)
    assert "That resumes" not in brief(first, dynamic("B", "SRC"))


def test_a_monitor_that_stops_several_tasks_is_the_headline():
    first, other = broken(NO_QUOTA), broken(NO_QUOTA, "SELECT 1", name="U")
    assert "HIGH: The resource monitor CAP reached its limit, and stopped 2 tasks" in brief(first, other)
    assert "HIGH: D.S.T is failing" in brief(first)


@pytest.mark.parametrize(("definition", "warns"), [("AS SELECT * FROM src WHERE id <> 7", True), ("(id INT)", False)])
def test_an_undrop_may_bring_back_what_was_removed_on_purpose(definition, warns):
    reader = broken("Base table 'D.S.SRC' dropped, cannot read from stream 'ST'", "INSERT INTO out SELECT * FROM st")
    replace = query(f"CREATE OR REPLACE TABLE src {definition}", 150)
    said = brief(stream("ST", stale="true", created_on=ago(9 * DAY)), reader, replace)
    assert ("since it was filled from a query" in said) is warns and "UNDROP would bring back" in said


@pytest.mark.parametrize(
    ("error", "bad_rows", "kind"),
    [
        ("Numeric value 'ann@mail.example' is not recognized", 50, "an email address"),
        ("Timestamp 'https://mail.example/a' is not recognized", 50, "a URL"),
        ("Numeric value '2026-03-01' is not recognized", 50, "a date"),
        ("Time '2026-03-01' is not recognized", 50, None),
        ("Numeric value 'N/A' is not recognized", 50, None),
        ("Numeric value 'ann@mail.example' is not recognized", 1, None),
    ],
)
def test_a_misplaced_value_points_at_the_column_order(error, bad_rows, kind):
    said = brief(pipe("P"), copy("P", 30, error=error, row_parsed=50, error_count=bad_rows))
    assert (f"looks like {kind}" in said and "NULL_IF" not in said) if kind else "looks like" not in said
    assert "mail.example" not in said


@pytest.mark.parametrize(
    ("text", "is_secret"),
    [
        ("ALTER STAGE s SET COMMENT = 'portal api key Zq8vLm2XwPd7RtYb4NcK'", True),
        ("CREATE STAGE s CREDENTIALS = (AWS_SECRET_KEY = 'hunter2hunter2')", True),
        ("SELECT SHA2(email || 'salt_QwErTyUiOpAsDfGhJkLzXc') FROM t", True),
        ("CALL send('acme_prod_Zq8vLm2XwPd7RtYb4NcK9Hs3Jf6Gt1Bx5Vn')", True),
        ("CALL pull('postgresql://etl:hunter2hunter2@db.example/shop')", True),
        ("CALL send('token: 9f86d081884c7d659a2feaa0c55ad015')", True),
        ("SELECT * FROM events WHERE id = 'evt_1NqZq8vLm2XwPd7RtYb4NcK9'", False),
        ("SELECT token = getUserAccessTokenById2(x) FROM @s/token=2026/11/23/04/part1", False),
        ("ALTER USER u SET PASSWORD = '☺☺☺☺☺☺☺☺'", False),
        ("CREATE STAGE s CREDENTIALS = (AWS_SECRET_KEY = '<your-key>')", False),
        ("SELECT token, api_key, key_CustomerAccountNumberHash FROM access_token_2024_Backup_Table", False),
        ("CREATE FUNCTION f() SECRETS = ('token' = d.s.vendor_secret_2)", False),
        ("SELECT password AS Password_Hash_Sha256 FROM t WHERE token = :token", False),
    ],
)
def test_a_secret_in_the_evidence_is_to_be_rotated(text, is_secret):
    assert ("Rotate it." in brief(broken(BAD_NUMBER), query(text, DAY))) is is_secret


@pytest.mark.parametrize(
    "evidence",
    [
        layers(60),
        layers(300, 1, BAD_NUMBER),
        bundle([[run(f"{'😀' * 200}{n}", 5, "語" * 999), stream(f"{'語' * 250}{n}", stale="true")] for n in range(40)]),
    ],
    ids=["many paths", "many incidents", "long names"],
)
def test_the_brief_fits_in_8_kb_and_counts_what_it_leaves_out(evidence):
    brief = render_brief(diagnose(evidence, settings={"runbook": True}))
    assert len(brief.encode()) <= 8192
    assert (
        brief.startswith("# Verdict: incident")
        and "--incident i-" in brief
        and "APPROVAL" in brief.partition("## Data safety")[0]
    )
