"""An incident from one report to the next."""

from pipeline_guardian import analyze
from tests.support.builders import BAD_COLUMN, BAD_NUMBER, LOADER, READER, bundle, report_of, run, runs, short, task
from tests.support.samples import FAILING_LOADER


def test_an_incident_keeps_its_id_as_it_grows():
    first = report_of(LOADER, READER, run("LOAD", 90, BAD_NUMBER))
    rows = LOADER, READER, runs("LOAD", 90, 30, error=BAD_NUMBER), run("READ", 5), run("X", 5, BAD_COLUMN)
    later = report_of(*rows, previous=first)
    assert [(short(incident["origin"]), incident["status"]) for incident in later["incidents"]] == [
        ("LOAD", "ongoing"),
        ("X", "new"),
    ]
    assert later["incidents"][0]["affected"] == ["D.S.SRC", "D.S.READ", "D.S.OUT"]


def test_an_incident_is_resolved_only_by_evidence_that_it_works():
    first = analyze(bundle(FAILING_LOADER, at=20))

    def statuses(*rows, previous=first):
        report = report_of(*rows, previous=previous)
        return [incident["status"] for incident in report["incidents"] + report["earlier_incidents"]]

    assert statuses(FAILING_LOADER) == ["ongoing"]
    assert statuses(FAILING_LOADER, run("LOAD", 5)) == ["resolved"]
    assert statuses(task("OTHER")) == ["not_shown"]
    assert statuses(FAILING_LOADER, previous=analyze(bundle(task("OTHER"), at=10), previous=first)) == ["ongoing"]
