"""TASK GRAPH objects, which hold the schedule and the state of their tasks."""

import json
import re

import pytest

from pipeline_guardian import analyze
from tests.support.builders import DAY, ago, bundle, edges, report_of, runs, seen, task
from tests.support.readings import partial


def member(name, after=(), sql="SELECT 1", **relations):
    """Nobody resumes the members of a TASK GRAPH object."""
    columns = {"schedule": None, "state": "suspended", "warehouse": None, "last_committed_on": None}
    return task(name, sql, after, task_relations=json.dumps(relations), **columns)


def graph(**columns):
    row = {"name": "G", "database_name": "D", "schema_name": "S", "state": "STARTED", "schedule": "60 MINUTES"}
    return "task_graphs", row | {"task_defaults": '{"WAREHOUSE": "WH", "COMMENT": "hush"}'} | columns


MEMBERS = [member("ROOT", TaskGraph="D.S.G"), member("CHILD", ["ROOT"]), member("END", FinalizedGraph="D.S.G")]


def graph_runs(*times):
    return [runs(name, *times) for name in ("ROOT", "CHILD", "END")]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([graph(), graph_runs(65, 5)], []),
        ([graph(), graph_runs(3 * DAY + 60, 3 * DAY)], ["TASK_STALLED ROOT high unknown"]),
        (
            [graph(state="SUSPENDED", last_suspended_on=ago(3 * DAY), last_suspended_reason="USER_SUSPENDED")],
            ["TASK_SUSPENDED ROOT high operator"],
        ),
    ],
)
def test_a_task_graph_object_gives_its_root_a_schedule_and_a_state(server, collect, rows, expected):
    server.load(bundle(MEMBERS, rows))
    receipt = collect()
    report = analyze(receipt, settings={"runbook": True})
    assert (seen(report), edges(report), partial(report)) == (expected, {("ROOT", "CHILD"), ("ROOT", "END")}, False)
    assert ("ALTER TASK GRAPH" in json.dumps(report)) == bool(re.search("SUSPENDED|STALLED", str(expected)))
    assert "hush" not in json.dumps(receipt)


def test_a_task_graph_that_was_not_seen_fails_the_gate():
    report = report_of(MEMBERS, graph_runs(3 * DAY))
    assert (seen(report), partial(report)) == ([], True)


def test_a_pasted_task_graph_is_not_taken_for_a_task():
    paste = "name,database_name,schema_name,state,has_pending_changes\nG,D,S,SUSPENDED,false"
    assert seen(analyze([bundle(MEMBERS), paste])) == ["TASK_SUSPENDED ROOT high unknown"]


def test_what_was_committed_outranks_a_staged_edit(server, collect):
    staged = member("ROOT", sql="INSERT INTO new SELECT 1", TaskGraph="D.S.G")
    committed = "committed_tasks", staged[1] | {"definition": "INSERT INTO old SELECT 1"}
    server.load(bundle(staged, committed, graph(has_pending_changes="true"), runs("ROOT", 65, 5)))
    assert edges(analyze(collect())) == {("ROOT", "OLD")}
