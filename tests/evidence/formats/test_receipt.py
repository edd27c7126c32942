"""A receipt's digest, and what is said when it does not fit."""

import hashlib
import json

import pytest

from pipeline_guardian import analyze
from pipeline_guardian.evidence.formats.receipt import digest
from tests.support.builders import ROOT, load_case, origins
from tests.support.commands import guardian
from tests.support.receipts import SOURCES

FOLDER = ROOT / "fixtures/receipts"


@pytest.mark.parametrize("path", sorted(FOLDER.iterdir()), ids=lambda path: path.stem)
def test_each_fixture_receipt_is_intact_and_diagnosed(path):
    receipt = json.loads(path.read_text(), parse_float=pytest.fail)
    body = json.dumps(
        {k: v for k, v in receipt.items() if k != "receipt_sha256"},
        sort_keys=True,
        separators=(",", ":"),
        ensure_ascii=False,
    )
    assert receipt["receipt_sha256"] == "sha256:" + hashlib.sha256(body.encode()).hexdigest()
    report = analyze({"collector_receipt": receipt})
    assert report["collector_ingestion"]["integrity"] == "verified"
    assert origins(report) == origins(analyze(load_case(ROOT / "fixtures" / SOURCES[path.stem])))


@pytest.mark.parametrize("integrity", ["mismatch", "foreign"])
def test_a_receipt_that_cannot_be_trusted_is_diagnosed_and_says_so_first(integrity):
    receipt = load_case(FOLDER / "stale-stream.json")
    receipt["sql_sha256"]["tasks"] = "sha256:" + "0" * 64
    if integrity == "foreign":
        receipt["receipt_sha256"] = digest(receipt)
    report = analyze(receipt)
    assert (report["collector_ingestion"]["integrity"], report["verdict"]) == (integrity, "incident")
    assert report["evidence_gaps"][0].startswith("The receipt")
    result = guardian("analyze", stdin=json.dumps(receipt))
    assert result.stdout.startswith("The receipt")
    assert "the receipt is" in result.stderr
