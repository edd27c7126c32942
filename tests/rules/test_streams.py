"""The rules about streams that are shared, abandoned or left on an old table."""

import pytest

from tests.support.builders import (
    DAY,
    FROM_A_STREAM,
    LOADER,
    ago,
    bundle,
    dynamic,
    origins,
    query,
    report_of,
    run,
    runs,
    seen,
    stream,
    suspended,
    task,
)
from tests.support.readings import blamed_queries, invariant_results, window_starts
from tests.support.rule_cases.silent import RENAMES, SWAP, moved


@pytest.mark.parametrize("changes", [[SWAP], RENAMES])
def test_a_stream_that_stayed_on_the_old_table_is_recreated_on_the_new(changes):
    built = query("CREATE TABLE src_old AS SELECT * FROM src", 202)
    report = report_of(moved(built, *changes), settings={"runbook": True})
    assert origins(report) == ["ST"] and blamed_queries(report) == [changes[0][1]["query_id"]]
    assert window_starts(report) == {"OUT": (ago(210), False)}
    statements = "".join(step.get("runbook", "") for step in report["ordered_recovery"])
    assert 'COPY GRANTS ON TABLE "D"."S"."SRC" ' in statements.replace(";", " ")
    assert "SRC_OLD" not in statements and "AT(TIMESTAMP" not in statements


def test_a_stream_is_mended_only_when_it_is_on_the_loaded_table():
    before = bundle(moved(SWAP), at=5)
    assert invariant_results(before, bundle(moved()))["stream_on_loaded_table"] == "fail"
    assert invariant_results(before, bundle(moved(SWAP, on="SRC", created=2)))["stream_on_loaded_table"] == "pass"


def shared(*rows):
    old = task("OLD", FROM_A_STREAM, gate="ST", created_on=ago(90 * DAY)), runs("OLD", 330, 270, 210)
    skips = runs("OLD", 150, 90, 30, state="SKIPPED")
    new = task("NEW", "INSERT INTO hits SELECT id FROM st", created_on=ago(200)), runs("NEW", 155, 95, 35)
    return report_of(stream("ST", created_on=ago(90 * DAY)), *old, skips, *new, *rows)


def test_a_shared_stream_dates_from_its_second_consumer():
    created = query("CREATE TASK new AS INSERT INTO hits SELECT id FROM st", 200)
    report = shared(created)
    assert blamed_queries(report) == [created[1]["query_id"]] and window_starts(report) == {"OUT": (ago(210), False)}
    assert report["incidents"][0]["title"].startswith("D.S.NEW was created ")


def test_a_redeployed_consumer_did_not_begin_the_sharing():
    report = shared(query("CREATE OR REPLACE TASK new AS INSERT INTO hits SELECT id FROM st", 200), run("NEW", 215))
    assert blamed_queries(report) == [] and window_starts(report)["OUT"] == (ago(90 * DAY), False)


RETIRED = suspended("C", 100 * DAY, sql=FROM_A_STREAM)


@pytest.mark.parametrize(
    ("days", "rows", "severity"),
    [
        (80, [RETIRED], "low"),
        (80, [task("ELSEWHERE")], "low"),
        (80, [RETIRED, LOADER], "low"),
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
