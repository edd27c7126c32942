"""What is printed for Slack and PagerDuty."""

import json

import pytest

from pipeline_guardian.cli.main import main
from tests.support.builders import BAD_COLUMN, LAST_HOUR, broken, bundle, pipe, status
from tests.support.notifications import BROKEN, MENDED, actions


def printed_lines(evidence, service, tmp_path, capsys, *flags):
    (tmp_path / "evidence.json").write_text(json.dumps(evidence))
    assert main(["analyze", str(tmp_path / "evidence.json"), "--format", service, *flags]) == 0
    return capsys.readouterr().out.splitlines()


def test_each_incident_is_one_line_with_its_id_as_the_key(tmp_path, capsys):
    evidence = bundle(broken(BAD_COLUMN, LAST_HOUR), pipe("P", "OTHER"), status("P", "STOPPED_STAGE_DROPPED"))
    report = json.loads("".join(printed_lines(evidence, "json", tmp_path, capsys)))
    events = list(map(json.loads, printed_lines(evidence, "pagerduty", tmp_path, capsys)))
    assert [sent["dedup_key"] for sent in events] == [incident["id"] for incident in report["incidents"]]
    (event,) = (sent["payload"] for sent in events if sent["payload"]["source"] == "D.S.T")
    assert (event["summary"], event["severity"]) == ("D.S.T is failing", "error")
    assert list(event["custom_details"]) == ["Why", "Missing", "Owner", "First step"]
    assert len(printed_lines(evidence, "slack", tmp_path, capsys)) == 2


@pytest.mark.parametrize("service", ["slack", "pagerduty"])
@pytest.mark.parametrize("name", ["<!channel> <@U1> <https://example.com|here> *x*", "&" * 255])
def test_a_name_stays_text_within_the_limits(service, name, tmp_path, capsys):
    (line,) = printed_lines(bundle(broken(BAD_COLUMN, name=name, owner=name)), service, tmp_path, capsys)
    assert not any(mark in line for mark in ("<", ">", "://", '"type": "mrkdwn"'))
    if service == "slack":
        blocks, limits = json.loads(line)["blocks"][:-1], {"header": 150, "section": 3000}
        assert blocks and all(len(block["text"]["text"]) <= limits[block["type"]] for block in blocks)
    else:
        assert 0 < len(json.loads(line)["payload"]["summary"]) <= 1024


def test_a_resolved_incident_is_printed_against_a_previous_report(tmp_path, capsys):
    (tmp_path / "last.json").write_text("".join(printed_lines(BROKEN, "json", tmp_path, capsys)))
    flags = ["--previous", str(tmp_path / "last.json"), "--only-new"]
    assert printed_lines(BROKEN, "pagerduty", tmp_path, capsys, *flags) == []
    assert actions(map(json.loads, printed_lines(MENDED, "pagerduty", tmp_path, capsys, *flags))) == ["resolve"]
