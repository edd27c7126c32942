"""Planted values stay hidden, and what the engineer needs stays visible. The expectations are model-labelled."""

import json

import pytest

from builders import ROOT, bundle, copy, load_case, pipe, procedure, report_of, run, table, task
from pipeline_guardian import analyze
from pipeline_guardian.evidence.objects.exposed_secrets import may_be_a_credential
from pipeline_guardian.evidence.privacy.errors import read_failure, redacted_error
from pipeline_guardian.evidence.privacy.labels import safe_label, safe_paths

LEAKS = ROOT / "fixtures/leaks"
CASES = sorted(LEAKS.glob("*.json"))
TEXTS = [json.loads(line) for line in (LEAKS / "texts.jsonl").read_text().splitlines()]
CARD = "4111111111111111"


def check(expect, printed):
    assert [text for text in expect.get("never_prints", ()) if text in printed] == []
    assert [text for text in expect.get("prints", ()) if text not in printed] == []


def diagnosis(report):
    return [(each["code"], each["node_id"], each["cause"]) for each in report["findings"] if each.get("cause")]


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_a_report_hides_the_value_and_keeps_the_rest(path):
    case = load_case(path)
    check(case["expect"], json.dumps(analyze(case["evidence"], settings={"runbook": True})))


@pytest.mark.parametrize("case", [each for each in TEXTS if "error_message" in each])
def test_an_error_reads_the_same_from_a_receipt(case):
    failure = read_failure(None, case["error_message"])
    check(case, failure.message)
    assert read_failure(None, redacted_error(case["error_message"])) == failure


@pytest.mark.parametrize("case", [each for each in TEXTS if "file_name" in each])
def test_a_path_is_masked_alike_alone_and_in_a_column(case):
    check(case, safe_label(case["file_name"]))
    assert safe_paths(["a.csv", case["file_name"]]) == ["a.csv", safe_label(case["file_name"])]


def test_a_receipt_hides_the_values_and_gives_the_same_diagnosis(server, collect):
    messages = [each["error_message"] for each in TEXTS if "error_message" in each and each["never_prints"]]
    evidence = bundle(*([task(f"T{number}"), run(f"T{number}", 5, text)] for number, text in enumerate(messages)))
    server.load(evidence)
    receipt = collect()
    planted = [text for each in TEXTS if "error_message" in each for text in each["never_prints"] if len(text) > 4]
    check({"never_prints": planted}, json.dumps(receipt["datasets"]))
    assert sorted(diagnosis(analyze(receipt))) == sorted(diagnosis(analyze(evidence))) != []


def test_a_name_in_the_code_is_known_and_a_word_in_its_literals_is_not():
    code = "def main(s):\n    zorblat = 'from quux'  # fnord\n    s.sql(\"SELECT plugh FROM t WHERE a = 'xyzzy'\")"
    rows = task("T", "CALL p()"), procedure("P", code), run("T", 5, "zorblat or plugh or quux or fnord or xyzzy")
    quoted = next(each["quoted"] for each in report_of(*rows)["findings"] if each["code"] == "TASK_FAILED")
    assert quoted["error_message"] == "zorblat or plugh or [redacted] or [redacted] or [redacted]"


def test_files_whose_names_are_masked_stay_apart_and_are_found_by_a_query(server, collect):
    loads = [copy("P", 5, error="e", file_name=f"in/{number}.csv") for number in (CARD, "5105105105105100")]
    evidence = bundle(table("SRC"), pipe("P"), loads)
    server.load(evidence)
    receipt = collect()
    assert CARD not in json.dumps(receipt)
    for each in (evidence, receipt):
        steps = json.dumps(analyze(each, settings={"runbook": True})["ordered_recovery"])
        assert "the 2 failed files" in steps and "the names of the failed files" in steps and "COPY_HISTORY" in steps
        assert CARD not in steps and "[redacted].csv" not in steps


@pytest.mark.parametrize(
    ("literal", "is_hidden"),
    [
        ("'A7K2M9XW4PL83NV61TTRB50'", True),
        ("'Xk3-9fQ_zL7pWm2Rt8-Yb4Nc'", True),
        ("'9f86d081884c4d659a2feaa0c55ad015'", True),
        ("'YYYY-MM-DD\"T\"HH24:MI:SS.FF3'", False),
        ("'NorthAmericaWholesale'", False),
        ("'2026-03-11T09:30:00Z'", False),
    ],
)
def test_a_script_leaves_out_a_literal_that_is_shaped_like_a_token(literal, is_hidden):
    assert may_be_a_credential(literal, "region") is is_hidden


def test_sql_files_whose_names_are_masked_alike_are_all_read():
    files = {f"{CARD[:-1]}{n}.sql": f"CREATE TASK d.s.t{n} SCHEDULE = '5 MINUTE' AS SELECT 1" for n in (1, 2)}
    report = analyze({"sql_files": files})
    assert {"D.S.T1", "D.S.T2"} <= {node["id"] for node in report["nodes"]} and CARD[:-1] not in json.dumps(report)
