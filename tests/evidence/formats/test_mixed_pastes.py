"""Results that stand beside other results, statements and prose."""

import json

import pytest

from pipeline_guardian import analyze
from tests.support.builders import seen

HEALTHY = "NAME,STATE,SCHEDULED_TIME\nA,SUCCEEDED,2026-06-18 09:00:00Z\n"
ALIGNED = "   NAME      STATE        SCHEDULED_TIME\n0     A  SUCCEEDED  2026-06-18 09:00:00Z\n"
FAILED_RUN = [["NAME", "STATE", "SCHEDULED_TIME"], ["B", "FAILED", "2026-06-18 08:00:00Z"]]
QUERIES = [["QUERY_ID", "QUERY_TYPE"], ["01a", "SELECT"]]
RUNNING, STOPPED = ({"executionState": state} for state in ("RUNNING", "STOPPED_STAGE_DROPPED"))


def box(rows):
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    border = "+" + "+".join("-" * (width + 2) for width in widths) + "+"
    header, *body = ("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
    return "\n".join([border, header, f"|{border[1:-1]}|", *body, border, ""])


def markdown(rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]])


def partial(text):
    return analyze(text)["collector_ingestion"]["partial"]


def runs_of(name):
    return f"select state, scheduled_time from table(information_schema.task_history(task_name=>'{name}'));\n"


def one_run(state, hour):
    return box([["STATE", "SCHEDULED_TIME"], [state, f"2026-06-18 {hour}:00:00Z"]])


@pytest.mark.parametrize(
    "text",
    [
        box(
            [FAILED_RUN[0], ["LO...", "FAILED", "2026-06-18 08:00:00Z"], ["LO...", "SUCCEEDED", "2026-06-18 09:00:00Z"]]
        ),
        runs_of("A") + runs_of("B") + one_run("FAILED", 10) + one_run("SUCCEEDED", 11),
        f"{HEALTHY}\nshow streams in database d;\n003001 (42501): SQL access control error:\nInsufficient privileges",
        HEALTHY + "\n" + box([["ERROR", "FILE", "LINE", "COLUMN_NAME"], ["No number", "a.csv", "2", "X"]]),
        f"{HEALTHY}\n- name: S\n  stale: true\n",
        f"{HEALTHY}\nname      S     T\nstale  false  true\n",
        one_run("SUCCEEDED", 10).join([runs_of("A"), "250 Row(s) produced. Time Elapsed: 1s"]),
    ],
)
def test_what_could_hide_a_fault_fails_the_gate(text):
    assert partial(text)


@pytest.mark.parametrize(
    "text",
    [
        f">>> print(df.to_string())\n{ALIGNED}>>> ",
        f"{ALIGNED}Does this look right to you?",
        f"{HEALTHY}\nHi Bo, hi Cy, morning,\nYesterday, after the deploy, it was late, but\n",
        f"{HEALTHY}\nThanks,\nBo | Data Engineering | Example Ltd | +1 555 0100",
        f"{HEALTHY}\nSELECT name, state, scheduled_time,\n       error_code, error_message, query_id\nFROM t;",
        f"{HEALTHY}\ninsert into t values (1,'a');",
        f"{HEALTHY}\nLast week it said\n100038 (22018): Numeric value is not recognized",
        HEALTHY + "\n" + box([["File", "Status"], ["a.csv", "SENT"]]),
        HEALTHY + "\n" + box([["status"], ["Task A is scheduled to run immediately."]]),
        one_run("SUCCEEDED", 10).join([runs_of("A"), "1 Row(s) produced. Time Elapsed: 1s"]),
        "NAME,STATE,DATA_TIMESTAMP,COMPLETION_TARGET\nA,SUCCEEDED,2026-06-18 09:00:00Z,2026-06-18 09:30:00Z\n",
        '   name    state  predecessors\n0     A  started  [\\n  "R"\\n]\n1     R  started            []',
        markdown([["name", "state", "predecessors"], ["A", "started", "["], ["", "", '"R"]'], ["R", "started", "[]"]]),
    ],
)
def test_what_hides_nothing_fails_nothing(text):
    assert not partial(text)


@pytest.mark.parametrize(
    "text",
    [
        markdown(QUERIES) + markdown(FAILED_RUN),
        f"{HEALTHY}\n  QUERY_ID QUERY_TYPE  QUERY_TEXT\n0      01a     SELECT    select 1\n{box(FAILED_RUN)}",
        repr(json.dumps([dict(zip(*FAILED_RUN, strict=True))])),
    ],
)
def test_a_table_is_read_wherever_it_stands(text):
    assert seen(analyze(text)) == ["TASK_FAILED B high unknown"]


def status_of(name):
    return f"system$pipe_status('D.S.{name}')"


@pytest.mark.parametrize(
    "text",
    [
        f"select {status_of('P')} a, {status_of('Q')} b;\n"
        + box([["A", "B"], [json.dumps(STOPPED), json.dumps(RUNNING)]]),
        f"select {status_of('P')}, {status_of('Q')};\n"
        + box([[status_of("P"), status_of("Q")], [json.dumps(STOPPED), json.dumps(RUNNING)]]),
        box([[status_of("P")], [json.dumps(STOPPED)[:-1] + ', "pend...']]),
        f"select {status_of('P')};\n"
        + json.dumps(
            RUNNING
            | {"lastIngestedTimestamp": "2026-06-18T10:00:00Z", "lastReceivedMessageTimestamp": "2026-06-18T11:00:00Z"}
        )
        + "\n"
        + json.dumps(STOPPED | {"lastIngestedTimestamp": "2026-06-18T10:00:00Z"}),
    ],
)
def test_the_stopped_pipe_is_found(text):
    stopped = [finding["node_id"] for finding in analyze(text)["findings"] if finding["code"] == "PIPE_STOPPED"]
    assert stopped == ["D.S.P"]


def test_a_querys_filters_qualify_the_name():
    query = (
        "select * from copy_history where table_catalog_name = 'D' and table_schema_name = 'S' and table_name = 'T';"
    )
    report = analyze(f"{query}\nFILE_NAME,STATUS,LAST_LOAD_TIME\na.csv,Load failed,2026-06-18 09:00:00Z")
    assert [node["id"] for node in report["nodes"]] == ["D.S.T"]
