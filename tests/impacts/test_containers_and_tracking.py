"""What a swap or a clone of a schema, and CREATE OR ALTER, really keep."""

import pytest

from pipeline_guardian import impact
from tests.support.builders import bundle, stream, table, task

READ = "INSERT INTO d.x.out SELECT * FROM d.x.st"
ELSEWHERE = [stream("ST", schema_name="X"), task("T", READ, schema_name="X"), table("SRC", change_tracking="ON")]


def broken_by(change, *rows):
    report = impact({"sql_files": {"change.sql": change}}, bundle(*rows))
    return [finding["node_id"] for finding in report["findings"] if finding["code"] == "CHANGE_BREAKS_READER"]


@pytest.mark.parametrize(
    ("change", "broken"),
    [
        ("ALTER SCHEMA d.s SWAP WITH d.next;", ["D.X.ST"]),
        ("ALTER SCHEMA d.next SWAP WITH d.s;", ["D.X.ST"]),
        ("ALTER SCHEMA d.a SWAP WITH d.b;", []),
        ("CREATE OR ALTER TABLE d.s.src (id INT);", []),
        ("CREATE OR ALTER TABLE d.s.src (id INT) CHANGE_TRACKING = FALSE;", ["D.X.ST"]),
    ],
)
def test_a_stream_in_another_schema(change, broken):
    assert broken_by(change, ELSEWHERE) == broken


@pytest.mark.parametrize(("when", "broken"), [("", []), ("AT (TIMESTAMP => '2026-03-10'::TIMESTAMP)", ["D.S.T"])])
def test_a_clone_of_the_past_has_no_tasks(when, broken):
    assert broken_by(f"CREATE OR REPLACE SCHEMA d.s CLONE d.kept {when};", task("T")) == broken
