"""Whether the file or the loader is at fault, from a bundle and from a receipt, which no longer has the value."""

import json

import pytest

from pipeline_guardian import analyze
from tests.support.builders import bundle, copy, pipe, status

CASES = {
    "SKIP_HEADER": {
        "error": "Numeric value 'order_id' is not recognized",
        "first_error_line_number": 1,
        "first_error_column_name": '"SRC"["ORDER_ID":1]',
    },
    "FIELD_DELIMITER": {"error": "Numeric value '7;hush;2026-03-01' is not recognized", "first_error_line_number": 2},
    "PATTERN": {"error": "Found character ':' instead of field delimiter ','", "file": "events.json.gz"},
    "Every row": {"error": "Date 'hush' is not recognized", "row_parsed": 50, "error_count": 50},
    "The file is at fault": {"error": "Date 'hush' is not recognized", "row_parsed": 50, "error_count": 1},
}


def advice(given):
    report = analyze(given)
    return " ".join([report["incidents"][0]["summary"], *(step["action"] for step in report["ordered_recovery"])])


def evidence(columns):
    return bundle(pipe("P"), status("P", ingested=5), copy("P", 5, **columns))


@pytest.mark.parametrize("word", CASES)
def test_the_answer_says_which(word):
    assert word in advice(evidence(CASES[word]))


@pytest.mark.parametrize("word", CASES)
def test_a_receipt_keeps_the_conclusion_and_not_the_value(server, collect, word):
    server.load(evidence(CASES[word]))
    receipt = collect()
    assert word in advice(receipt)
    assert "hush" not in json.dumps(receipt)
