"""Faults that raise no error get their change, their window and their fix, and old clutter does not bury them."""

import pytest

from builders import (
    BAD_NUMBER,
    DAY,
    FROM_A_STREAM,
    HOUR,
    LOADER,
    ago,
    broken,
    bundle,
    dynamic,
    origins,
    query,
    refresh,
    report_of,
    run,
    runs,
    seen,
    short,
    stream,
    suspended,
    task,
)
from pipeline_guardian import verify
from rule_cases.silent import REDEPLOYED, RENAMES, STOPPED, SWAP, moved, writing


def blamed(report):
    return [each["query_id"] for each in report["incidents"][0]["changes"]]


def windows(report):
    listed = report["incidents"][0]["missed_windows"]
    return {short(each["node_id"]): (each["start"], each["catches_up"]) for each in listed}


@pytest.mark.parametrize("changes", [[SWAP], RENAMES])
def test_a_stream_that_stayed_on_the_old_table_is_recreated_on_the_new(changes):
    built = query("CREATE TABLE src_old AS SELECT * FROM src", 202)
    report = report_of(moved(built, *changes), settings={"runbook": True})
    assert origins(report) == ["ST"] and blamed(report) == [changes[0][1]["query_id"]]
    assert windows(report) == {"OUT": (ago(210), False)}
    statements = "".join(each.get("runbook", "") for each in report["ordered_recovery"])
    assert 'COPY GRANTS ON TABLE "D"."S"."SRC" ' in statements.replace(";", " ")
    assert "SRC_OLD" not in statements and "AT(TIMESTAMP" not in statements


def test_a_task_that_writes_nothing_needs_a_backfill():
    report = report_of(writing(*STOPPED), query("CREATE OR REPLACE PROCEDURE other() RETURNS TEXT AS 'x'", 199))
    assert origins(report) == ["T"] and blamed(report) == [REDEPLOYED[1]["query_id"]]
    assert windows(report) == {"OUT": (ago(244.9), False)}


def checks(before, after, **options):
    return {each["check"]: each["result"] for each in verify(before, after, **options)["invariants"]}


def test_a_stream_is_mended_only_when_it_is_on_the_loaded_table():
    before = bundle(moved(SWAP), at=5)
    assert checks(before, bundle(moved()))["stream_on_loaded_table"] == "fail"
    assert checks(before, bundle(moved(SWAP, on="SRC", created=2)))["stream_on_loaded_table"] == "pass"


@pytest.mark.parametrize(("end", "result"), [(0, "pass"), (100, "fail")])
def test_the_backfill_of_empty_runs_must_reach_the_first_run_that_writes_again(end, result):
    deployed = query(REDEPLOYED[1]["query_text"], 260)
    later = writing(*STOPPED, 700, change=deployed)
    earlier = [row for row in later if row[1].get("start_time", row[1].get("scheduled_time", "")) < ago(30)]
    settings = {"backfills": [{"object": "D.S.OUT", "start": ago(DAY), "end": ago(end), "reason": "Reloaded."}]}
    found = checks(bundle(earlier, at=30), bundle(later), settings=settings)
    assert (found["writes_rows"], found["empty_runs_backfilled"]) == ("pass", result)


def downstream(age, *rows):
    refreshes = [refresh("DT", age + 30 * number, refresh_trigger="SCHEDULED") for number in range(5)]
    return report_of(dynamic("DT", lag="DOWNSTREAM", age=age), refreshes, *rows)


@pytest.mark.parametrize("lag", ["DOWNSTREAM", "'downstream'"])
def test_a_table_that_lost_its_target_lag_is_reported_with_the_alter(lag):
    alter = query(f"ALTER DYNAMIC TABLE dt SET TARGET_LAG = {lag}", 290)
    report = downstream(300, alter, query("ALTER DYNAMIC TABLE dt SET COMMENT = 'x'", 280))
    assert seen(report) == ["DYNAMIC_TABLE_NEVER_REFRESHES DT high sql_error"]
    assert blamed(report) == [alter[1]["query_id"]]


def test_a_downstream_table_that_keeps_its_pace_has_an_unseen_consumer():
    assert seen(downstream(40, query("ALTER DYNAMIC TABLE dt SET TARGET_LAG = DOWNSTREAM", 100))) == []


@pytest.mark.parametrize("at", [400, 20])
def test_an_alter_that_refreshes_followed_or_that_came_long_after_is_not_blamed(at):
    assert blamed(downstream(300, query("ALTER DYNAMIC TABLE dt SET TARGET_LAG = DOWNSTREAM", at))) == []


def shared(*rows):
    old = task("OLD", FROM_A_STREAM, gate="ST", created_on=ago(90 * DAY)), runs("OLD", 330, 270, 210)
    skips = runs("OLD", 150, 90, 30, state="SKIPPED")
    new = task("NEW", "INSERT INTO hits SELECT id FROM st", created_on=ago(200)), runs("NEW", 155, 95, 35)
    return report_of(stream("ST", created_on=ago(90 * DAY)), *old, skips, *new, *rows)


def test_a_shared_stream_dates_from_its_second_consumer():
    created = query("CREATE TASK new AS INSERT INTO hits SELECT id FROM st", 200)
    report = shared(created)
    assert blamed(report) == [created[1]["query_id"]] and windows(report) == {"OUT": (ago(210), False)}
    assert report["incidents"][0]["title"].startswith("D.S.NEW was created ")


def test_a_redeployed_consumer_did_not_begin_the_sharing():
    report = shared(query("CREATE OR REPLACE TASK new AS INSERT INTO hits SELECT id FROM st", 200), run("NEW", 215))
    assert blamed(report) == [] and windows(report)["OUT"] == (ago(90 * DAY), False)


RETIRED = suspended("C", 100 * DAY, sql=FROM_A_STREAM)


@pytest.mark.parametrize(
    ("days", "rows", "severity"),
    [
        (80, [RETIRED], "low"),
        (80, [task("ELSEWHERE")], "low"),
        (80, [RETIRED, LOADER], "medium"),
        (20, [RETIRED], "critical"),
        (80, [], "critical"),
        (80, [task("HIDDEN", "CALL p()")], "critical"),
        (80, [task("C", FROM_A_STREAM)], "critical"),
        (80, [suspended("C", DAY, sql=FROM_A_STREAM)], "critical"),
        (80, [RETIRED, dynamic("DT", "OUT")], "critical"),
    ],
)
def test_a_stale_stream_is_critical_unless_it_is_abandoned(days, rows, severity):
    report = report_of(stream("ST", stale="true", left=-days * DAY), rows)
    assert seen(report, "STREAM_STALE") == [f"STREAM_STALE ST {severity} stream_stale"]


def test_a_fresh_incident_comes_before_an_old_one_of_its_severity():
    old = suspended("OLD", 100 * DAY, "SUSPENDED_DUE_TO_ERRORS", "INSERT INTO junk SELECT 1")
    report = report_of(old, suspended("FRESH", HOUR / 6), broken(BAD_NUMBER))
    assert origins(report) == ["T", "FRESH", "OLD"]
