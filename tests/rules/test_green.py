"""Where the harm of statements that succeed stands in a report, and what its recovery may say."""

import pytest

from tests.support.builders import DAY, HOUR, ago, changed, copy, pipe, query, report_of, task
from tests.support.rule_cases import green


def test_a_recreated_pipe_is_the_origin_of_its_duplicates():
    (incident,) = report_of(pipe("P"), green.NEW_PIPE, copy("P", 150, "a"), copy("P", 90, "a"))["incidents"]
    assert (incident["origin"], incident["changes"][0]["by"]) == ("D.S.P", "DEPLOYER")


def test_a_stream_names_the_create_that_followed_its_drop():
    (incident,) = report_of(green.recreated(query("DROP STREAM st", 101), green.ENSURED))["incidents"]
    (window,) = incident["missed_windows"]
    assert incident["changes"][0]["object"] == "D.S.ST"
    assert (window["node_id"], window["start"], window["end"]) == ("D.S.OUT", ago(180), ago(100))


@pytest.mark.parametrize(
    "rows", [green.recreated(green.NEW_STREAM), green.replaced(query(green.EMPTY, 150)), green.altered(*green.RENAMED)]
)
def test_no_statement_is_written_for_what_ddl_discarded(rows):
    steps = report_of(rows, settings={"runbook": True})["ordered_recovery"]
    assert steps
    assert all(step["sql"].startswith(("SHOW", "SELECT", "WITH")) and not step.get("runbook") for step in steps)


def test_a_flaw_shares_an_incident_with_the_shortfall_below_it():
    hours = range(HOUR, 20 * DAY, HOUR)
    history = [changed(at, 900) for at in hours], [changed(at, 900, "OUT") for at in hours if at > 12 * HOUR]
    report = report_of(task("T", green.NEVER), *history)
    assert "DEFINITION_FLAWED" in {finding["code"] for finding in report["findings"]}
    assert len(report["incidents"]) == 1 < len(report["findings"])
