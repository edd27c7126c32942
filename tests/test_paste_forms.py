"""Results as people really paste them."""

import json

import pytest

from builders import ROOT, ago, load_case, report_of, seen, short
from builders import copy as load
from pipeline_guardian import analyze


def cases_in(path):
    content = load_case(path)
    return content if isinstance(content, list) else [content]


PASTED = [
    pytest.param(case, id=path.stem)
    for path in sorted((ROOT / "fixtures/pasted").glob("*.json"))
    for case in cases_in(path)
]
# Each holds the same two runs, as the client that it is named after printed them.
TWO_RUNS = sorted((ROOT / "fixtures/clients").iterdir())
PAUSED = '{"executionState":"PAUSED","pendingFileCount":4}'


@pytest.mark.parametrize("case", PASTED)
def test_a_paste_gives_its_findings(case):
    report, expected = analyze(case["evidence"]), case["expect"]
    found = {(each["code"], node) for each in report["findings"] for node in (each["node_id"], None)}
    assert {(each["code"], each["node_id"]) for each in expected.get("findings", ())} <= found
    assert not expected.get("quiet") or report["verdict"] != "incident"
    assert all(phrase in json.dumps(report) for phrase in expected.get("prints", ()))
    assert not any(value in json.dumps(report) for value in expected.get("never_prints", ()))
    assert not report["collector_ingestion"]["partial"] or "--as-of" in report["evidence_gaps"][0]


@pytest.mark.parametrize("path", TWO_RUNS, ids=lambda path: path.stem)
def test_each_client_gives_the_same_runs(path):
    report = analyze(path.read_text(encoding="utf-8"))
    assert seen(report) == ["TASK_FAILED LOAD high data_format"]
    assert report["findings"][0]["onset"] == "2026-03-10T16:00:00Z"
    assert [(node["id"], node["runs"]["total"]) for node in report["nodes"]] == [("CLEAN", 1), ("LOAD", 1)]
    assert not report["collector_ingestion"]["partial"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("COPY INTO d.s.t FROM @s;\nfile,status,rows_parsed,rows_loaded\na.csv,LOAD_FAILED,9,0", "PIPE_LOAD_FAILURE T"),
        ("out [('a.csv', 'PARTIALLY_LOADED', 9, 8, 9, 1, 'e', 2, None, None)]", "PARTIAL_LOAD UNNAMED_TABLE"),
        ("select * from table(task_history(task_name => 'load'));\nstate,error_code\nFAILED,1", "TASK_FAILED LOAD"),
        ("select\n  name, state, error_code\nfrom table(f(a, b));\nname,state,error_code\nT,FAILED,1", "TASK_FAILED T"),
        ("name,error_code,error_message\nT,1,Oops", "TASK_FAILED T"),
        (f'name,status_json\nD.S.P,"{PAUSED.replace(chr(34), 2 * chr(34))}"', "PIPE_PAUSED P"),
        (f"select system$pipe_status(\u2018d.s.p\u2019);\n[('{PAUSED}',)]", "PIPE_PAUSED P"),
        (f"select system$pipe_status('d.s.p');\n{PAUSED.replace('PAUSED', 'RUNNING')}\n\n{PAUSED}", "PIPE_PAUSED P"),
        ("name,state\nT,started\n\nthen:\n\nname,state\nT,suspended", "TASK_SUSPENDED T"),
        ("name,state\nT,suspended\n\nname,schedule\nT,5 MINUTE", "TASK_SUSPENDED T"),
        ("name;stale\nS;VRAI", "STREAM_STALE S"),
    ],
)
def test_what_a_result_leaves_out_comes_from_around_it(text, expected):
    report = analyze(text)
    assert [each.rsplit(" ", 2)[0] for each in seen(report)] == [expected]
    assert not report["collector_ingestion"]["partial"]


def test_the_newest_status_wins_wherever_it_stands():
    def status(state, minutes):
        return json.dumps({"executionState": state, "lastPulledFromChannelTimestamp": ago(minutes)})

    report = analyze(f"select system$pipe_status('d.s.p');\n{status('RUNNING', 1)}\n\n{status('PAUSED', 9)}")
    assert [(short(node["id"]), node["state"]) for node in report["nodes"]] == [("P", "running")]


def test_a_file_that_failed_three_times_is_one_file():
    report = report_of([load("P", minutes, "a.csv", "e") for minutes in (30, 20, 10)])
    assert f"1 file failed, and had no later load, the first at {ago(30)}" in report["findings"][0]["evidence"]
