"""The statements that a run executed give a hidden procedure's reads and writes."""

import json

import pytest

from pipeline_guardian import analyze
from tests.bench import traces
from tests.bench.simulator import World
from tests.support.builders import (
    BAD_NUMBER,
    DAY,
    HOUR,
    ago,
    bundle,
    dynamic,
    edges,
    origins,
    query,
    refresh,
    report_of,
    run,
    task,
)

LOAD = "INSERT INTO src SELECT * FROM ext WHERE site = 'hush'"
TRACED = {("EXT", "LOAD"), ("LOAD", "SRC")}
HIDDEN = task("LOAD", "CALL p()")
STARVING = [
    dynamic("DT", lag="2 hours"),
    [refresh("DT", at - 55, statistics={"numInsertedRows": 900 * (at > 8 * HOUR)}) for at in range(6 * DAY, 0, -HOUR)],
]


def call(at, *statements, error=None, **columns):
    """A run of LOAD, its CALL, and the statements that ran in its session."""
    session = [
        query(text, at - 0.1 * place, **{"session_id": at} | columns) for place, text in enumerate(statements, 1)
    ]
    own = query("CALL p()", at, took=1, query_id=f"call-{at}", session_id=at)
    return [run("LOAD", at, error, query_id=f"call-{at}"), own, session]


BROKEN = [HIDDEN, call(8 * HOUR + 10, LOAD), [run("LOAD", at, BAD_NUMBER) for at in range(7 * HOUR + 10, 0, -HOUR)]]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        pytest.param(call(5, LOAD), TRACED, id="one statement"),
        pytest.param(call(5, "CALL inner()", LOAD), TRACED, id="a nested call"),
        pytest.param(
            call(5, "CREATE SCOPED TEMPORARY TABLE t AS SELECT * FROM ext", "INSERT INTO src SELECT * FROM t"),
            TRACED,
            id="through a temporary table",
        ),
        pytest.param([call(65, LOAD), call(5, "SELECT 1 FROM flags")], TRACED, id="the last run had nothing to do"),
        pytest.param([call(65, "DELETE FROM old"), call(5, LOAD)], TRACED, id="the newest run stands"),
        pytest.param(call(5, LOAD, schema_name="X"), {("D.X.EXT", "LOAD"), ("LOAD", "D.X.SRC")}, id="its own schema"),
        pytest.param(call(5, LOAD, session_id=9), set(), id="another session"),
        pytest.param([call(5), query(LOAD, 2, session_id=5)], set(), id="after the run ended"),
        pytest.param(call(5, LOAD, execution_status="FAIL"), set(), id="a statement that failed"),
        pytest.param(call(5, "INSERT INTO log SELECT 1", error=BAD_NUMBER), set(), id="a run that failed"),
    ],
)
def test_a_good_run_gives_its_task_edges(rows, expected):
    assert edges(report_of(HIDDEN, rows)) == expected


def test_the_procedure_is_still_a_gap_since_one_run_takes_one_branch():
    report = report_of(HIDDEN, call(5, LOAD))
    assert (report["graph_complete"], [edge["via"] for edge in report["edges"]]) == (False, [["query_history"]] * 2)


def test_a_visible_body_or_a_replaced_task_takes_nothing_from_past_runs():
    assert edges(report_of(task("LOAD", "DELETE FROM new"), call(5, LOAD))) == {("LOAD", "NEW")}
    assert edges(report_of(task("LOAD", "CALL p()", created_on=ago(2)), call(5, LOAD))) == set()


def test_what_starves_below_a_hidden_procedure_joins_its_incident():
    evidence = bundle(BROKEN, STARVING)
    assert origins(analyze(evidence)) == ["LOAD"]
    del evidence["datasets"]["query_history"]
    assert sorted(origins(analyze(evidence))) == ["DT", "LOAD"]


def test_without_access_history_the_collector_fetches_a_good_run(server, collect):
    server.load(bundle(BROKEN, STARVING)).denied.add("ACCOUNT_USAGE.ACCESS_HISTORY")
    receipt = collect()
    assert origins(analyze(receipt)) == ["LOAD"]
    assert "hush" not in json.dumps(receipt)


@pytest.mark.parametrize("trace", [traces.access_history, traces.query_history])
def test_either_history_gives_the_edges_that_the_simulator_hid(trace):
    world = World(1, objects=80, hours=12, faulty=0)
    evidence = world.bundle()
    evidence["datasets"][trace.__name__] = trace(world)
    found = {(edge["from"], edge["to"]) for edge in analyze(evidence)["edges"] if trace.__name__ in edge["via"]}
    hidden = [
        member
        for members in world.pipelines
        for member in members
        if getattr(member, "hidden", False) and member.last_row
    ]
    assert hidden
    assert found == {
        edge
        for loader in hidden
        for edge in [(loader.id, loader.target.id), *((source.id, loader.id) for source in loader.reads)]
    }
