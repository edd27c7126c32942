"""Which creates and edits count as changes."""

import pytest

from tests.support.builders import BAD_COLUMN, broken, query, table
from tests.support.remedies import COPY, Answer, missing, new_task


@pytest.mark.parametrize(
    "statement",
    [f"CREATE TASK t AS {COPY}", f"CREATE OR REPLACE TASK t AS {COPY}", "CREATE TABLE src (a INT)", "SELECT 1"],
)
def test_a_first_create_is_no_change_and_displaces_no_grant(statement):
    answer = Answer(new_task(missing()), table("SRC", owner="OTHER"), query(statement, 150))
    assert (answer.blamed, answer.grants) == ([], ["SELECT ON TABLE D.S.SRC TO ETL"])


def test_a_create_after_a_drop_or_a_good_run_is_a_change():
    create = query(f"CREATE TASK t AS {COPY}", 150)
    assert Answer(new_task(BAD_COLUMN), create).blamed == []
    assert Answer(new_task(BAD_COLUMN), create, query("DROP TASK t", 151)).blamed == ["create T"]
    assert Answer(broken(BAD_COLUMN), create).blamed == ["create T"]


def test_an_edit_that_reads_a_new_table_is_blamed_and_the_table_is_granted():
    answer = Answer(broken(missing()), table("SRC", owner="OTHER"), query(f"ALTER TASK t MODIFY AS {COPY}", 150))
    assert (answer.blamed, answer.grants) == (["edit T"], ["SELECT ON TABLE D.S.SRC TO ETL"])
