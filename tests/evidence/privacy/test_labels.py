"""File names and paths lose the values in them."""

import json

import msgspec
import pytest

from pipeline_guardian import analyze
from pipeline_guardian.evidence.privacy.labels import safe_label, safe_paths
from tests.support.builders import bundle, copy, pipe, table
from tests.support.expectations import PATH_TEXTS, PathCase, check_text

CARD = "4111111111111111"


@pytest.mark.parametrize("case", PATH_TEXTS)
def test_a_path_is_masked_alike_alone_and_in_a_column(case):
    case = msgspec.convert(case, PathCase)
    check_text(case, safe_label(case.file_name))
    assert safe_paths(["a.csv", case.file_name]) == ["a.csv", safe_label(case.file_name)]


def test_files_whose_names_are_masked_stay_apart_and_are_found_by_a_query(server, collect):
    loads = [copy("P", 5, error="e", file_name=f"in/{number}.csv") for number in (CARD, "5105105105105100")]
    evidence = bundle(table("SRC"), pipe("P"), loads)
    server.load(evidence)
    receipt = collect()
    assert CARD not in json.dumps(receipt)
    for given in (evidence, receipt):
        steps = json.dumps(analyze(given, settings={"runbook": True})["ordered_recovery"])
        assert "the 2 failed files" in steps and "the names of the failed files" in steps and "COPY_HISTORY" in steps
        assert CARD not in steps and "[redacted].csv" not in steps


def test_sql_files_whose_names_are_masked_alike_are_all_read():
    files = {f"{CARD[:-1]}{n}.sql": f"CREATE TASK d.s.t{n} SCHEDULE = '5 MINUTE' AS SELECT 1" for n in (1, 2)}
    report = analyze({"sql_files": files})
    assert {"D.S.T1", "D.S.T2"} <= {node["id"] for node in report["nodes"]} and CARD[:-1] not in json.dumps(report)
