"""Results as Snowflake's clients print them, and as people paste them."""

import csv
import gzip
import json
import random

import pytest

from pipeline_guardian import EvidenceError, analyze
from pipeline_guardian.cli.main import main
from pipeline_guardian.evidence.formats.pastes.decoding import decode_text
from tests.support.builders import (
    INCIDENTS,
    ROOT,
    ago,
    bundle,
    edges,
    fixture_files,
    load_case,
    origins,
    pipe,
    report_of,
    run,
    seen,
    short,
    task,
)
from tests.support.forms import ENCODINGS, FORMS, WRAPPINGS, results_of

PASTES = ROOT / "fixtures/pastes"


@pytest.mark.parametrize("name", ["csv.csv", "json.json", "json_ext.json", "table_piped.txt"])
def test_real_snow_output(name, capsys):
    assert main(["analyze", "--json", str(PASTES / f"multi.{name}")]) == 0
    report = json.loads(capsys.readouterr().out)
    assert seen(report) == [
        "STREAM_STALE DEMO.RAW.ORDERS_STREAM critical stream_stale",
        "TASK_FAILED DEMO.RAW.MERGE_ORDERS high stream_stale",
    ]
    assert {name: dataset["rows"] for name, dataset in report["collector_ingestion"]["datasets"].items()} == {
        "tasks": 2,
        "task_history": 4,
        "streams": 1,
        "pipe_status": 1,
    }


@pytest.mark.parametrize("name", ["multi.table_tty80.txt", "task_history.table_tty80.txt", "multi_error.json.json"])
def test_folded_and_cut_off_output_is_refused_with_advice(name, capsys):
    assert main(["analyze", str(PASTES / name)]) == 2
    assert "snow sql --format JSON" in capsys.readouterr().err


def test_a_table_that_wraps_only_its_messages_is_read():
    assert "TASK_FAILED MERGE_ORDERS high stream_stale" in seen(
        analyze((PASTES / "task_history_5col.table_tty120.txt").read_text())
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.slow
def test_every_fixture_gives_the_same_findings_in_every_form(form):
    chance = random.Random(form)
    for path in INCIDENTS:
        evidence = load_case(path)["evidence"]
        data = chance.choice(ENCODINGS)(chance.choice(WRAPPINGS)([FORMS[form](rows) for rows in results_of(evidence)]))
        pasted, direct = analyze(decode_text(data), as_of=evidence["observed_at"]), analyze(evidence)
        assert (seen(pasted), edges(pasted)) == (seen(direct), edges(direct)), path.stem
        assert not [gap for gap in pasted["evidence_gaps"] if "could not be read" in gap], path.stem


def test_an_array_of_result_sets_needs_no_envelope():
    evidence = load_case(ROOT / "fixtures/failing-task.json")
    assert seen(analyze(results_of(evidence), as_of=evidence["observed_at"])) == seen(analyze(evidence)) != []


def test_columns_that_fit_two_datasets_need_as():
    with pytest.raises(EvidenceError, match=r"fit task_history and dynamic_table_refresh_history.*--as"):
        analyze("name,state\nT,FAILED")
    assert seen(analyze("name,state\nT,FAILED", settings={"as": "task_history"})) == ["TASK_FAILED T high unknown"]
    assert seen(analyze("name,state\nT,suspended")) == ["TASK_SUSPENDED T high unknown"]


def test_a_result_of_another_kind_is_named():
    report = analyze("name,is_default,is_current\nSALES,N,Y\n\nname,stale\nS,false")
    assert seen(report) == []
    assert any("SCHEMAS or ROLES are not used" in gap and "line 1" in gap for gap in report["evidence_gaps"])


def test_a_title_blank_rows_and_a_stripped_code():
    report = analyze("Failed runs, Monday\n,,\nName,State,Error Code\n,,\n\nT,FAILED,2003\n")
    assert (seen(report), report["findings"][0]["quoted"]) == (
        ["TASK_FAILED T high missing_or_unauthorized"],
        {"error_code": "002003"},
    )


def test_a_row_that_cannot_be_read_is_counted_and_located():
    report = analyze(f"name,state,scheduled_time\nA,FAILED,{ago(5)}\nB,FAILED,noon\nC,FAILED\n")
    assert seen(report) == ["TASK_FAILED A high unknown"]
    assert any(gap.startswith("2 rows could not be read, at: line 3, line 4") for gap in report["evidence_gaps"])


def test_a_bare_status_takes_its_name_from_the_statement_or_the_only_pipe():
    bare = {"executionState": "STOPPED_CLONED"}
    assert origins(analyze(bare)) == ["UNNAMED_PIPE"]
    assert origins(analyze(f"select system$pipe_status('d.s.p');\n{json.dumps(bare)}")) == ["P"]
    assert origins(analyze([bundle(pipe("Q")), json.dumps(bare)])) == ["Q"]


def test_bare_history_joins_a_qualified_object_only_if_one_fits():
    history = "name,state,error_code\nT,FAILED,1"
    assert analyze([bundle(task("T")), history])["findings"][0]["node_id"] == "D.S.T"
    assert analyze([bundle(task("T"), task("T", schema_name="B")), history])["findings"][0]["node_id"] == "T"


def test_a_time_with_no_zone_uses_the_one_given_and_says_so():
    report = analyze(
        "name,stale,stale_after\nS,false,2026-03-11 14:00", as_of=ago(0), settings={"timezone": "Europe/Berlin"}
    )
    assert report["incidents"][0]["deadline"] == "2026-03-11T13:00:00Z"
    assert any("read as Europe/Berlin" in gap for gap in report["evidence_gaps"])


def test_a_date_that_reads_two_ways_is_refused_by_name():
    text = "name,stale,stale_after\nA,false,11/04/2026 10:00\nS,false,12/03/2026 10:00"
    with pytest.raises(EvidenceError, match="line 2, stale_after: 11/04/2026 could be day-first or month-first"):
        analyze(text)
    assert (
        analyze(text, as_of=ago(0), settings={"date_order": "dmy"})["incidents"][0]["deadline"]
        == "2026-03-12T10:00:00Z"
    )


def test_a_date_that_reads_one_way_settles_the_others():
    report = analyze("name,stale,stale_after\nA,false,25/03/2026 10:00\nS,false,12/03/2026 10:00", as_of=ago(0))
    assert report["incidents"][0]["deadline"] == "2026-03-12T10:00:00Z"


def test_text_comes_back_whole_from_each_encoding():
    chance = random.Random(1)
    for _ in range(200):
        text = "".join(chance.choices(["name,state\n", "| a |", "+---+\n", "é", "Größe", "—", "“x”", "€"], k=9))
        assert {decode_text(text.encode(encoding)) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")} == {text}


def test_limits():
    with pytest.raises(EvidenceError, match="1 GiB"):
        decode_text(gzip.compress(bytes(1 << 24)) * 100)
    with pytest.raises(EvidenceError, match="longer than 16 MiB"):
        report_of(run("T", 5, "x" * (1 << 24) + "x"))


@pytest.mark.parametrize("mark", ["", "> ", ">> "])
def test_a_markdown_table_in_a_reply_keeps_a_concatenation_in_its_cell(mark):
    lines = ["| name | state | error_message |", "|---|---|---|", "| T | FAILED | cannot do a || b |"]
    report = analyze("Hello\n" + "".join(f"{mark}{line}\n" for line in lines))
    assert report["findings"][0]["quoted"]["error_message"] == "cannot do a || b"


def test_a_long_body_in_a_csv_changes_no_setting_of_the_process():
    limit, body = csv.field_size_limit(), 'INSERT INTO out\nSELECT ""A"", ' + "1, " * 60_000 + "2 FROM src"
    report = analyze(f'name,definition,state\nA,"{body}",started\nB,SELECT 1,started\n')
    assert [(edge["from"], edge["to"]) for edge in report["edges"]] == [("A", "OUT"), ("SRC", "A")]
    assert not report["collector_ingestion"]["partial"]
    assert csv.field_size_limit() == limit


def test_the_end_of_a_row_that_runs_over_lines_is_not_taken_for_a_header():
    header = "created_on\tname\tdefinition\towner_role_type\tkind\tinvalid_reason"
    row = "2026-03-01 09:00:00.000 -0700\tP\tCOPY INTO t FROM (\nSELECT $1 FROM @s\n)\tROLE\tSTAGE\tStage dropped"
    report = analyze(f"{header}\n{row}\n")
    assert report["findings"][0]["code"] == "PIPE_STOPPED"
    assert not report["collector_ingestion"]["partial"]


# Each holds the same two runs, as the client that it is named after printed them.
TWO_RUNS = fixture_files("clients/*")
PAUSED = '{"executionState":"PAUSED","pendingFileCount":4}'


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
    assert [finding.rsplit(" ", 2)[0] for finding in seen(report)] == [expected]
    assert not report["collector_ingestion"]["partial"]


def test_the_newest_status_wins_wherever_it_stands():
    def status(state, minutes):
        return json.dumps({"executionState": state, "lastPulledFromChannelTimestamp": ago(minutes)})

    report = analyze(f"select system$pipe_status('d.s.p');\n{status('RUNNING', 1)}\n\n{status('PAUSED', 9)}")
    assert [(short(node["id"]), node["state"]) for node in report["nodes"]] == [("P", "running")]


STOPPED = '{"executionState":"STOPPED","pendingSnapshotCount":3}'


@pytest.mark.parametrize(
    "paste",
    [
        f"SELECT SYSTEM$AUTO_REFRESH_STATUS('d.s.i');\n{STOPPED}",
        f"| SYSTEM$AUTO_REFRESH_STATUS('D.S.I') |\n|---|\n| {STOPPED} |",
        f"name\tdatabase_name\tschema_name\tauto_refresh_status\nI\tD\tS\t{STOPPED}",
    ],
)
def test_an_iceberg_tables_status_is_no_pipes(paste):
    assert seen(analyze(paste)) == ["AUTO_REFRESH_STOPPED I high unknown"]


def test_a_whole_name_in_the_name_column_is_split():
    report = analyze(load_case(ROOT / "fixtures/pasted/real-whole-name-in-the-name-column.json")["evidence"])
    assert (len(edges(report)), len(report["nodes"])) == (3, 4)
