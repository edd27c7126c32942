"""Where the edges come from, and what is named as unseen."""

import pytest

from pipeline_guardian import analyze
from tests.support.builders import LOADER, bundle, edges, pipe, procedure, refresh, report_of, run, short, stream, task


def test_each_edge_says_where_it_came_from():
    report = report_of(
        pipe("P"), stream("ST"), task("T", "CALL p()", gate="ST"), procedure("P", "INSERT INTO o SELECT * FROM st")
    )
    assert {(short(edge["from"]), short(edge["to"])): edge["via"] for edge in report["edges"]} == {
        ("P", "SRC"): ["pipe_definition"],
        ("SRC", "ST"): ["stream_source"],
        ("ST", "T"): ["procedure_sql", "when_condition"],
        ("T", "O"): ["procedure_sql"],
    }
    assert report["graph_complete"]


@pytest.mark.parametrize(
    ("row", "subject"),
    [
        (task("T", after=["GONE"]), "D.S.GONE"),
        (task("T", "CALL hidden()"), "D.S.HIDDEN (called by D.S.T)"),
        (task("T", "INSERT INTO IDENTIFIER($name) SELECT 1"), "D.S.T"),
        (stream("ST", table_name="No privilege or table dropped"), "D.S.ST"),
        (run("T", 5), "D.S.T"),
        (refresh("DT", 5), "D.S.DT"),
    ],
)
def test_what_cannot_be_seen_is_named_and_hides_only_itself(row, subject):
    report = report_of(row, LOADER)
    assert not report["graph_complete"]
    assert [unseen["subject"] for unseen in report["unseen"]] == [subject]
    assert ("LOAD", "SRC") in edges(report)


def test_a_denied_inventory_leaves_the_graph_incomplete():
    assert not analyze(bundle(LOADER) | {"coverage": {"streams": {"status": "denied"}}})["graph_complete"]


def test_a_task_may_share_its_name_with_its_table():
    assert edges(report_of(task("X", "INSERT INTO x SELECT * FROM y"))) == {("Y", "X"), ("X", "X#TABLE")}
