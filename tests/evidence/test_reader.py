"""Which time the evidence speaks of."""

from pipeline_guardian import analyze
from tests.support.builders import DAY, HOUR, ago, bundle, dynamic, run, seen, suspended, task


def test_the_newest_inventory_row_wins():
    old, new = bundle(suspended("T", DAY), at=HOUR), bundle(task("T"))
    assert seen(analyze([old, new])) == seen(analyze([new, old])) == []


def test_lag_is_judged_at_the_time_of_the_paste_that_shows_it():
    assert seen(analyze([bundle(dynamic("DT", age=65), at=HOUR), bundle(task("T"))])) == []


def test_without_a_time_now_is_the_latest_activity_and_a_gap():
    evidence = {
        "datasets": bundle(run("T", 30), run("T", -30, state="SCHEDULED", query_start_time=None, completed_time=None))[
            "datasets"
        ]
    }
    report = analyze(evidence)
    assert report["observed_at"] == ago(29)
    assert any("does not say when" in gap for gap in report["evidence_gaps"])
    assert analyze(evidence, as_of=ago(0))["observed_at"] == ago(0)
