"""Files that earlier releases wrote. They are never regenerated."""

import tomllib

import pytest
from jsonschema import Draft202012Validator

from builders import ROOT, load_case, origins
from pipeline_guardian import analyze, verify
from pipeline_guardian.cli.analyze import FORMATS
from pipeline_guardian.cli.main import main
from pipeline_guardian.evidence.formats.schemas import load_schema

RELEASED = ROOT / "fixtures/released/1"


@pytest.mark.parametrize(
    ("name", "source"),
    [("failing-task", "failing-task.json"), ("silent-pipe", "incidents/dp-sns-subscription-deleted.json")],
)
def test_a_released_receipt_is_verified_and_gives_its_diagnosis(name, source):
    receipt = load_case(RELEASED / f"receipt-{name}.json")
    Draft202012Validator(load_schema("receipt")).validate(receipt)
    report = analyze(receipt)
    assert (report["collector_ingestion"]["integrity"], report["collector_ingestion"]["partial"]) == ("verified", False)
    assert origins(report) == origins(analyze(load_case(ROOT / "fixtures" / source)))


@pytest.mark.parametrize("form", [form for form in FORMATS if form != "sql"])
def test_a_released_report_opens_in_every_view(form, capsys):
    assert main(["analyze", "--format", form, "--fail-on", "high", str(RELEASED / "report-failing-task.json")]) == 1
    assert "SHOP.CORE.MERGE_ORDERS" in capsys.readouterr().out


def test_a_released_reports_incident_is_still_ongoing():
    earlier = load_case(RELEASED / "report-failing-task.json")
    report = analyze(load_case(RELEASED / "receipt-failing-task.json"), previous=earlier)
    assert [(each["id"], each["status"]) for each in report["incidents"]] == [
        (earlier["incidents"][0]["id"], "ongoing")
    ]


@pytest.mark.parametrize("kind", ["task", "stream", "pipe"])
def test_a_released_report_can_be_verified(kind):
    settings = tomllib.loads((ROOT / "fixtures/verify/stream/pipeline-guardian.toml").read_text())
    before, after = load_case(RELEASED / f"report-before-{kind}.json"), ROOT / f"fixtures/verify/{kind}/mended.json"
    assert verify(before, load_case(after), settings=settings)["result"] == "mended"


def test_released_settings_apply():
    settings = tomllib.loads((RELEASED / "settings.toml").read_text())
    report = analyze(load_case(RELEASED / "receipt-failing-task.json"), settings=settings)
    assert report["incidents"][0]["owner"] == "data-platform"
