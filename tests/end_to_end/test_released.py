"""Files that earlier releases wrote. They are never regenerated."""

import json
import tomllib

import pytest
from jsonschema import Draft202012Validator

from pipeline_guardian import analyze, verify
from pipeline_guardian.cli.main import main
from pipeline_guardian.commands.analyze import FORMATS
from pipeline_guardian.evidence.formats.schemas import load_schema
from tests.support.builders import ROOT, load_case, origins

FIRST = ROOT / "fixtures/released/1"
LATEST = FIRST / "4bca7fc"


@pytest.fixture(params=[FIRST, LATEST], ids=["bf3124e", "4bca7fc"])
def released(request):
    return request.param


@pytest.mark.parametrize(
    ("name", "source"),
    [("failing-task", "failing-task.json"), ("silent-pipe", "incidents/dp-sns-subscription-deleted.json")],
)
def test_a_released_receipt_is_verified_and_gives_its_diagnosis(released, name, source):
    receipt = load_case(released / f"receipt-{name}.json")
    Draft202012Validator(load_schema("receipt")).validate(receipt)
    report = analyze(receipt)
    assert (report["collector_ingestion"]["integrity"], report["collector_ingestion"]["partial"]) == ("verified", False)
    assert origins(report) == origins(analyze(load_case(ROOT / "fixtures" / source)))


@pytest.mark.parametrize("form", [form for form in FORMATS if form != "sql"])
def test_a_released_report_opens_in_every_view(released, form, capsys):
    assert main(["analyze", "--format", form, "--fail-on", "high", str(released / "report-failing-task.json")]) == 1
    assert "SHOP.CORE.MERGE_ORDERS" in capsys.readouterr().out


def test_a_released_reports_incident_is_still_ongoing(released):
    earlier = load_case(released / "report-failing-task.json")
    report = analyze(load_case(released / "receipt-failing-task.json"), previous=earlier)
    assert [(incident["id"], incident["status"]) for incident in report["incidents"]] == [
        (earlier["incidents"][0]["id"], "ongoing")
    ]


@pytest.mark.parametrize("kind", ["task", "stream", "pipe"])
def test_a_released_report_can_be_verified(released, kind):
    backfills = ROOT / f"fixtures/verify/{kind}/pipeline-guardian.toml"
    settings = tomllib.loads(backfills.read_text()) if backfills.exists() else {}
    before, after = load_case(released / f"report-before-{kind}.json"), ROOT / f"fixtures/verify/{kind}/mended.json"
    assert verify(before, load_case(after), settings=settings)["result"] == "mended"


def test_released_settings_apply(released):
    settings = tomllib.loads((FIRST / "settings.toml").read_text())
    report = analyze(load_case(released / "receipt-failing-task.json"), settings=settings)
    assert report["incidents"][0]["owner"] == "data-platform"


@pytest.mark.parametrize("path", sorted(LATEST.glob("report-*.json")), ids=lambda path: path.stem)
def test_a_released_report_loses_nothing_when_it_is_read(path, capsys):
    assert main(["analyze", "--json", str(path)]) == 0
    assert json.loads(capsys.readouterr().out) == load_case(path)


def test_a_released_state_opens_and_its_unsent_message_is_sent_once(check, tmp_path):
    released = (ROOT / "fixtures/released/1/state-with-an-unsent-message.json").read_text()
    (tmp_path / "state.json").write_text(released)
    (event,) = check((ROOT / "fixtures/failing-task.json").read_text())
    assert event["dedup_key"] == json.loads(released)["report"]["incidents"][0]["id"]


@pytest.mark.parametrize("path", sorted(FIRST.glob("report-*.json")), ids=lambda path: path.stem)
def test_an_upgraded_report_claims_nothing_that_was_not_checked(path, capsys):
    assert main(["analyze", "--json", str(path)]) == 0
    saved, upgraded = load_case(path), json.loads(capsys.readouterr().out)
    for report in (saved, upgraded):
        Draft202012Validator(load_schema("report")).validate(report)
    for before, after in zip(saved["incidents"], upgraded["incidents"], strict=True):
        assert before.items() <= after.items()
        assert after.keys() - before.keys() == {"title", "reason", "summary", "gaps"}
