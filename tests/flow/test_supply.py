"""What the one walk carries to each table: its age, and the stops above it."""

import itertools

from tests.support.builders import BAD_NUMBER, DAY, HOUR, ago, broken, report_of, runs, table, task

WITH_A_BOOKMARK = "INSERT INTO {0} SELECT * FROM src WHERE at > (SELECT MAX(at) FROM {0})"


def lag_of(report):
    return report["pipelines"][0]["lag_seconds"]


def test_a_task_that_runs_and_writes_nothing_does_not_make_its_table_fresh():
    hourly = [task("T", "INSERT INTO out SELECT * FROM src"), runs("T", 125, 65, 5)]
    assert lag_of(report_of(hourly)) == 5 * 60
    assert lag_of(report_of(hourly, table("OUT", last_altered=ago(15 * DAY)))) == 15 * DAY * 60


def test_a_table_that_its_own_task_reads_has_an_age_whatever_it_is_called():
    for name in ("A", "Z"):
        (affected,) = report_of(broken(BAD_NUMBER, WITH_A_BOOKMARK.format(name)))["affected_tables"]
        assert affected["freshness"]["data_as_of"] == ago(185)


def test_a_stop_goes_all_the_way_round_a_cycle():
    names = "EDCBA"
    ring = [
        [task(f"T_{name}", f"INSERT INTO {name} SELECT * FROM {before}"), runs(f"T_{name}", 65, 5)]
        for before, name in itertools.pairwise(names)
    ]
    report = report_of(ring, broken(BAD_NUMBER, "INSERT INTO e SELECT * FROM a", "T_E"))
    starved = {finding["node_id"] for finding in report["findings"] if finding["code"] == "TASK_RAN_ON_STALE_INPUT"}
    assert starved == {f"D.S.T_{name}" for name in "DCBA"}
    assert {window["start"] for window in report["incidents"][0]["missed_windows"]} == {ago(3 * HOUR + 5)}
