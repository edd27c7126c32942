"""Only listed statements are sent, and only reads."""

import pytest

from pipeline_guardian.collect.session.gate import STATEMENTS, Gate, check_read_only
from pipeline_guardian.evidence.datasets.sources import SqlTemplate
from pipeline_guardian.evidence.formats.statement_digests import SHIPPED_STATEMENTS


@pytest.mark.parametrize(
    "sql", ["DROP TABLE t", "SELECT 1; SELECT 2", "SELECT SYSTEM$STREAM_HAS_DATA('s')", "WITH p AS PROCEDURE CALL p()"]
)
def test_the_gate_refuses_anything_but_a_read(sql):
    with pytest.raises(ValueError, match="single SELECT or SHOW"):
        check_read_only(sql)


def test_the_gate_refuses_a_read_that_is_not_listed():
    with pytest.raises(ValueError, match="listed"):
        Gate(pytest.fail).run(SqlTemplate("rows", "SELECT * FROM customers", "", ""))


def test_every_statement_is_recorded_as_shipped():
    assert [
        (statement.name, statement.sha256) for statement in STATEMENTS if statement.sha256 not in SHIPPED_STATEMENTS
    ] == []
