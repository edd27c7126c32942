"""Which findings are one incident, where it starts, and which comes first."""

import json

import pytest

from tests.support.builders import (
    BAD_COLUMN,
    BAD_NUMBER,
    DAY,
    HOUR,
    LOADER,
    NO_QUOTA,
    READER,
    ago,
    alert,
    broken,
    changed,
    dynamic,
    faults,
    iceberg,
    origins,
    pipe,
    refresh,
    report_of,
    run,
    runs,
    seen,
    short,
    status,
    stream,
    suspended,
    table,
    task,
)
from tests.support.rule_cases.baselines import WEEKS, every_ten_minutes, gated, hourly
from tests.support.samples import FAILED_ALERT


def test_a_stopped_pipe_explains_a_starved_task_but_not_its_neighbours_missing_grant():
    denied = "Insufficient privileges to operate on table 'OTHER'"
    report = report_of(
        pipe("P"),
        status("P", "STOPPED_STAGE_DROPPED", ingested=200),
        READER,
        run("READ", 5),
        task("GRANTLESS", "INSERT INTO other SELECT * FROM src"),
        run("GRANTLESS", 5, denied),
    )
    assert origins(report) == ["P", "GRANTLESS"]
    assert [finding["incident"] == report["incidents"][0]["id"] for finding in faults(report)] == [True, True, False]


def test_one_warehouse_is_one_incident_and_one_change():
    report = report_of([[task(name), run(name, at, NO_QUOTA)] for name, at in (("A", 5), ("B", 20), ("C", 9))])
    assert origins(report) == ["B"]
    assert report["incidents"][0]["shared_cause"] == "monitor"
    assert [step["tier"] for step in report["ordered_recovery"]].count("change") == 1


def test_the_same_error_for_unrelated_reasons_is_two_incidents():
    assert origins(report_of(task("A"), run("A", 5, BAD_NUMBER), task("B"), run("B", 5, BAD_NUMBER))) == ["A", "B"]


def test_a_failing_child_comes_before_the_root_that_it_suspended():
    root = suspended("R", 63, "SUSPENDED_DUE_TO_ERRORS")
    report = report_of(root, task("C", after=["R"]), run("R", 66), run("C", 65, BAD_NUMBER))
    assert origins(report) == ["C"]
    assert [short(step["node_id"]) for step in report["ordered_recovery"] if step["tier"] == "change"] == ["C", "R"]


def test_a_fault_that_began_before_the_one_above_it_is_its_own_incident():
    report = report_of(LOADER, READER, run("LOAD", 5, BAD_NUMBER), runs("READ", 125, 65, 4, state="FAILED"))
    assert sorted(origins(report)) == ["LOAD", "READ"]


def test_a_cycle_does_not_hide_the_origin():
    loop = task("A", "INSERT INTO x SELECT * FROM y"), task("B", "INSERT INTO y SELECT * FROM x")
    report = report_of(*loop, run("A", 5), run("B", 30, BAD_NUMBER))
    assert origins(report) == ["B"]
    assert seen(report) == ["TASK_FAILED B high data_format", "TASK_RAN_ON_STALE_INPUT A high upstream"]


def test_a_loss_that_can_still_be_prevented_comes_first():
    report = report_of(stream("GONE", stale="true"), stream("SOON", "B", left=HOUR), run("T", 5, BAD_NUMBER))
    assert origins(report) == ["SOON", "GONE", "T"]


def test_deadlines():
    def deadline(*rows):
        return report_of(*rows)["incidents"][0]["deadline"]

    assert deadline(stream("ST", left=HOUR)) == ago(-HOUR)
    assert deadline(status("P", "PAUSED", 4, oldest=DAY)) == ago(-13 * DAY)
    assert deadline(status("P", "STOPPED_STAGE_ALTERED", ingested=DAY)) == ago(-6 * DAY)
    halted = dynamic("DT", scheduling_state="SUSPENDED", age=DAY)
    assert deadline(halted, table("SRC", retention_time=3)) == ago(-2 * DAY)
    assert deadline(halted, table("SRC", retention_time=1)) == ago(-13 * DAY)


def test_the_readers_of_one_broken_view_are_one_incident():
    error = "View definition for 'D.S.V' declared 5 column(s), but view query produces 6 column(s)."
    assert origins(report_of([[run(name, 65), run(name, 5, error)] for name in "AB"])) == ["A"]


PYTHON = "Python Interpreter Error: Traceback (most recent call last): "


@pytest.mark.parametrize(
    ("error", "source", "expected"),
    [
        (BAD_NUMBER, "D.S.SRC", ["ST", "T"]),
        (BAD_COLUMN, "D.S.SRC", ["ST", "T"]),
        (BAD_COLUMN, "No privilege or table dropped", ["ST"]),
        (f"{PYTHON}KeyError: 'site'", "D.S.SRC", ["ST", "T"]),
        (f"{PYTHON}RuntimeError: the load failed", "D.S.SRC", ["ST"]),
        (f"{PYTHON}Stream 'ST' is stale. During handling of the above exception: KeyError: 'x'", "D.S.SRC", ["ST"]),
    ],
)
def test_a_stale_stream_explains_only_the_errors_that_it_can_cause(error, source, expected):
    consumer = task("T", "INSERT INTO a SELECT * FROM st"), run("T", 70), run("T", 10, error)
    assert sorted(origins(report_of(stream("ST", left=-30, stale="true", table_name=source), *consumer))) == expected


@pytest.mark.parametrize(("failing_for", "expected"), [(5 * HOUR, ["ST", "T"]), (20, ["ST"])])
def test_an_error_from_before_the_stream_went_stale_is_a_fault_of_its_own(failing_for, expected):
    consumer = task("T", "INSERT INTO a SELECT * FROM st")
    report = report_of(stream("ST", left=-30, stale="true"), consumer, runs("T", failing_for, 10, error="Zork"))
    assert origins(report) == expected


def test_a_refreshs_own_error_is_not_hidden_by_an_input_that_fails_later():
    report = report_of(
        [dynamic("A", age=90), refresh("A", 20, BAD_NUMBER), dynamic("B", "a", age=90), refresh("B", 40, BAD_COLUMN)],
        refresh("B", 20, "Skipped.", state="UPSTREAM_FAILED"),
    )
    assert sorted(origins(report)) == ["A", "B"]


def test_a_broken_alert_is_named_beside_the_incident_that_it_missed():
    report = report_of(broken("Division by zero"), alert("A", "OUT"), FAILED_ALERT, alert("B", "ELSEWHERE"))
    assert {incident["origin"]: incident.get("broken_alerts") for incident in report["incidents"]}["D.S.T"] == ["D.S.A"]


def test_the_pipes_of_a_kafka_connector_are_one_incident():
    names = [f"SNOWFLAKE_KAFKA_CONNECTOR_APP_PIPE_SRC_{number}" for number in range(3)]
    report = report_of([[pipe(name, path=f"{name}/"), status(name, "PAUSED", pending=4)] for name in names])
    assert [len(incident["findings"]) >= 3 for incident in report["incidents"]] == [True]


def test_a_stopped_table_is_the_origin_of_what_it_starves():
    report = report_of(iceberg("SRC", "STOPPED"), dynamic("DT"))
    assert origins(report) == ["SRC"]
    assert "D.S.DT" in json.dumps(report["incidents"][0])


def test_a_quiet_source_and_all_that_it_starves_are_one_incident():
    rows = (
        hourly(lambda hours: 900 * (hours > 14)),
        stream("ST"),
        gated(lambda hours: hours > 14),
        [changed(at, 900) for at in WEEKS if at > 14 * HOUR],
    )
    report = report_of(*rows, task("C", "INSERT INTO out SELECT * FROM st", after=["T"]))
    assert (origins(report), report["incidents"][0]["fixed_by"], len(seen(report, "STARVED"))) == (
        ["P"],
        "the data's producer",
        3,
    )


def test_many_objects_that_begin_to_time_out_together_are_one_incident():
    timeout = "Statement reached its statement or warehouse timeout of 60 second(s) and was canceled."
    history = every_ten_minutes(lambda n: n < 120 and n % 3 == 1)
    rows = [
        [
            task(name, schedule="10 MINUTE"),
            [
                (dataset, row | {"name": name, "error_message": row["error_message"] and timeout})
                for dataset, row in history
            ],
        ]
        for name in "ABC"
    ]
    assert (len(origins(report_of(rows))), len(origins(report_of(rows[:2])))) == (1, 2)


def test_a_fresh_incident_comes_before_an_old_one_of_its_severity():
    old = suspended("OLD", 100 * DAY, "SUSPENDED_DUE_TO_ERRORS", "INSERT INTO junk SELECT 1")
    report = report_of(old, suspended("FRESH", 1.5 * HOUR), broken(BAD_NUMBER))
    assert origins(report) == ["T", "FRESH", "OLD"]
