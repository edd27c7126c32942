"""Which rows are missing, whether they will come, and that `verify` waits for them."""

import pytest

from pipeline_guardian import analyze, verify
from tests.support.builders import (
    BAD_NUMBER,
    DAY,
    FROM_A_STREAM,
    HOUR,
    LAST_HOUR,
    NO_QUOTA,
    ago,
    broken,
    bundle,
    copy,
    count,
    dynamic,
    pipe,
    procedure,
    report_of,
    run,
    runs,
    short,
    status,
    stream,
    suspended,
    task,
    view,
)

DAILY = "USING CRON 55 11 * * * UTC"
AN_HOUR_AGO = "DATEADD(hour, -1, CURRENT_TIMESTAMP())"
OTHER_WAYS_TO_SAY_THE_LAST_HOUR = [
    f"end_time > {AN_HOUR_AGO}",
    "DATEADD(hour, 1, at) > CURRENT_TIMESTAMP()",
    f"NOT (at < {AN_HOUR_AGO})",
    f"at > (SELECT {AN_HOUR_AGO})",
    "epoch > DATE_PART(epoch_second, CURRENT_TIMESTAMP()) - 3600",
    f"hr = TO_CHAR({AN_HOUR_AGO}, 'YYYYMMDDHH24')",
    "at::DATE = CURRENT_DATE AND HOUR(at) = HOUR(CURRENT_TIMESTAMP()) - 1",
    f"at > GREATEST((SELECT MAX(at) FROM out), {AN_HOUR_AGO})",
]


def windows(*rows):
    listed = (window for incident in report_of(*rows)["incidents"] for window in incident["missed_windows"])
    return {short(window["node_id"]): (window["start"], window["end"], window["catches_up"]) for window in listed}


def loading(where):
    return f"INSERT INTO out SELECT id FROM src WHERE {where}"


@pytest.mark.parametrize(
    ("body", "catches_up"),
    [
        (LAST_HOUR, False),
        (loading("at >= CURRENT_TIMESTAMP - INTERVAL '60 minutes' AND kind = 'a'"), False),
        (loading("TIMESTAMPADD('hh', -1, SYSDATE()) <= at"), False),
        (loading("DATEDIFF(minute, at, GETDATE()) < 61"), False),
        (loading("(kind = 1 AND at BETWEEN DATEADD(hour, -1, CURRENT_TIMESTAMP()) AND CURRENT_TIMESTAMP())"), False),
        (
            "BEGIN CREATE TEMP TABLE t AS SELECT id FROM src WHERE at > SYSDATE() - INTERVAL '1 h';"
            " INSERT INTO out SELECT id FROM t; END",
            False,
        ),
        *((loading(where), False) for where in OTHER_WAYS_TO_SAY_THE_LAST_HOUR),
        (f"INSERT INTO out SELECT id FROM ref JOIN src s ON s.id = ref.id AND s.at > {AN_HOUR_AGO}", False),
        (f"INSERT INTO out SELECT id FROM src GROUP BY id HAVING MAX(at) > {AN_HOUR_AGO}", False),
        (f"UPDATE out SET a = s.a FROM src s WHERE s.id = out.id AND s.at > {AN_HOUR_AGO}", False),
        (f"MERGE INTO out USING src s ON out.id = s.id WHEN MATCHED AND s.at > {AN_HOUR_AGO} THEN DELETE", False),
        ("INSERT INTO out SELECT id FROM src CHANGES(INFORMATION => APPEND_ONLY) AT(OFFSET => -3600)", False),
        (f"BEGIN LET c TIMESTAMP := {AN_HOUR_AGO}; {loading('at > :c')}; END", False),
        (f"BEGIN SELECT SYSDATE() INTO :n; c := DATEADD(hour, -1, n); {loading('at > :c')}; END", False),
        (f"BEGIN IF (f) THEN TRUNCATE out; INSERT INTO out SELECT id FROM src; ELSE {LAST_HOUR}; END IF; END", False),
        (loading(f"NOT EXISTS (SELECT 1 FROM locks l WHERE l.at > {AN_HOUR_AGO})"), True),
        (loading("DATEADD(day, 3, at) > CURRENT_TIMESTAMP() - INTERVAL '1 minute'"), True),
        (
            "INSERT INTO out SELECT id FROM src s JOIN fx USING (c)"
            f" WHERE s.at > (SELECT MAX(at) FROM out) AND fx.at > {AN_HOUR_AGO}",
            True,
        ),
        (loading("at > util.last_hour()"), None),
        (loading("at > DATEADD(day, -3, CURRENT_TIMESTAMP())"), True),
        (loading("at >= CURRENT_DATE"), True),
        (loading("at >= DATE_TRUNC('month', CURRENT_DATE())"), True),
        (loading("valid_to > CURRENT_TIMESTAMP()"), True),
        (loading("at < DATEADD(day, -90, CURRENT_DATE)"), True),
        (loading("at > (SELECT COALESCE(MAX(at), DATEADD(hour, -1, SYSDATE())) FROM out)"), True),
        (loading("NOT EXISTS (SELECT 1 FROM out o WHERE o.id = src.id AND o.at > CURRENT_DATE - 1)"), True),
        ("BEGIN LET m := (SELECT MAX(at) FROM out); INSERT INTO out SELECT id FROM src WHERE at > :m; END", True),
        (LAST_HOUR.replace("INSERT", "INSERT OVERWRITE"), True),
        ("COPY INTO out FROM @files", True),
        (loading("at > :since"), None),
        (loading("at > (SELECT since FROM config)"), None),
        ("INSERT INTO out SELECT id, CURRENT_DATE() FROM src", None),
    ],
)
def test_the_sql_decides_whether_a_failing_task_catches_up(body, catches_up):
    assert windows(broken(NO_QUOTA, body))["OUT"] == (ago(185), None, catches_up)


@pytest.mark.parametrize(("alias", "catches_up"), [("s", False), ("d", True)])
def test_beside_a_stream_only_a_filter_on_the_stream_loses_rows(alias, catches_up):
    body = f"INSERT INTO out SELECT id FROM st s JOIN dim d USING (id) WHERE {alias}.at > {AN_HOUR_AGO}"
    assert windows(broken(NO_QUOTA, body), stream("ST"))["OUT"][2] is catches_up


def test_snowpark_that_appends_is_not_said_to_catch_up():
    code = "def main(session):\n    session.table('SRC').filter(new).write.mode('append').save_as_table('OUT')"
    assert windows(broken(NO_QUOTA, "CALL p()"), procedure("P", code, "PYTHON"))["OUT"][2] is None


def test_a_filter_on_the_clock_is_found_in_a_view():
    recent = view("SRC", "SELECT * FROM raw WHERE at > DATEADD(hour, -1, CURRENT_TIMESTAMP())")
    assert windows(broken(NO_QUOTA), recent)["OUT"][2] is False


def test_a_load_of_yesterday_starts_a_day_earlier_and_a_retry_today_still_covers_it():
    rows = task("T", loading("day = CURRENT_DATE - 1"), schedule=DAILY), run("T", DAY + 5), run("T", 5, NO_QUOTA)
    assert windows(*rows)["OUT"] == (ago(2 * DAY + 5), None, False)
    after = [bundle(*rows, run("T", -minutes), at=-minutes - 2) for minutes in (HOUR, DAY - 5)]
    assert [verify(bundle(*rows), evidence)["result"] for evidence in after] == ["mended", "still_broken"]


def test_a_window_reaches_the_children_of_a_failed_task_and_the_tables_downstream():
    child = task("CHILD", "INSERT OVERWRITE INTO other SELECT * FROM ref", ["T"]), run("CHILD", 184)
    assert windows(broken(NO_QUOTA, LAST_HOUR), *child, dynamic("DT", "out")) == {
        "OUT": (ago(185), None, False),
        "DT": (ago(185), None, False),
        "OTHER": (ago(184), None, True),
    }


def test_rows_that_come_late_are_too_old_for_a_clock_filter_downstream():
    loader = broken(NO_QUOTA, "INSERT INTO src SELECT * FROM ext", "LOAD")
    assert windows(loader, task("T", LAST_HOUR), runs("T", 60, 0.5)) == {
        "SRC": (ago(185), None, True),
        "OUT": (ago(185), None, False),
    }


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([status("P", "STOPPED_STAGE_DROPPED", ingested=300)], (ago(300), None, False)),
        ([status("P", "PAUSED", pending=3, ingested=300, oldest=290)], (ago(300), None, True)),
        ([status("P", "PAUSED", pending=3, ingested=15 * DAY)], (ago(15 * DAY), None, False)),
        ([status("P", pending=3, ingested=300, oldest=290)], (ago(300), None, True)),
        ([copy("P", 90, error=BAD_NUMBER), copy("P", 5)], (ago(90), ago(90), False)),
    ],
)
def test_only_a_pipe_that_keeps_its_queue_catches_up(rows, expected):
    assert windows(pipe("P"), rows) == {"SRC": expected}


STOPPED_LONG_AGO = [stream("ST", stale="true", left=-2 * DAY), suspended("T", 16 * DAY - 4, sql=FROM_A_STREAM)]


def backfilled(start, end, name="OUT", reason="Finance has signed it off."):
    return {"backfills": [{"object": name, "start": ago(start), "end": ago(end), "reason": reason}]}


@pytest.mark.parametrize(("start", "result"), [(2 * DAY, "still_broken"), (16 * DAY, "mended")])
def test_a_stale_streams_backfill_must_start_when_its_consumer_stopped(start, result):
    after = bundle(stream("ST", created_on=ago(-10)), task("T", FROM_A_STREAM), run("T", -20), at=-30)
    assert verify(bundle(STOPPED_LONG_AGO), after, settings=backfilled(start, -10))["result"] == result


def test_with_nothing_to_date_the_last_read_the_window_allows_for_the_longest_extension():
    assert windows(stream("ST", stale="true", left=-DAY), task("T", FROM_A_STREAM))["OUT"][0] == ago(91 * DAY)


@pytest.mark.parametrize(
    ("settings", "counts", "result"),
    [
        (None, [], "still_broken"),
        (backfilled(120, -10), [], "still_broken"),
        (backfilled(185, 100), [], "still_broken"),
        (backfilled(185, 5), [], "mended"),
        (backfilled(185, 5, "T"), [], "mended"),
        ({"backfills": [{"object": "OUT", "start": ago(185), "end": ago(5)}]}, [], "not_shown"),
        ({"backfills": backfilled(185, 90)["backfills"] + backfilled(90, 5)["backfills"]}, [], "mended"),
        (None, [count("OUT", at=-58, source_count=7, target_count=7)], "mended"),
        (None, [count("OUT", at=100, source_count=7, target_count=7)], "still_broken"),
    ],
)
def test_one_green_run_does_not_fix_a_task_that_filters_on_the_clock(settings, counts, result):
    failing = broken(NO_QUOTA, LAST_HOUR)
    after = bundle(failing, run("T", -55), counts, at=-60)
    assert verify(bundle(failing), after, settings=settings)["result"] == result


def test_newer_evidence_that_no_longer_shows_the_failures_does_not_pass():
    after = bundle(task("T", LAST_HOUR), run("T", -55), at=-60)
    assert verify(bundle(broken(NO_QUOTA, LAST_HOUR)), after)["result"] == "not_shown"


def test_a_pause_that_ends_after_14_days_needs_a_backfill():
    before = bundle(pipe("P"), status("P", "PAUSED", pending=3, ingested=13 * DAY, oldest=13 * DAY))
    after = [bundle(pipe("P"), status("P", ingested=at), copy("P", at), at=at - 5) for at in (-HOUR, -2 * DAY)]
    assert [verify(before, evidence)["result"] for evidence in after] == ["mended", "not_shown"]


@pytest.mark.parametrize(
    ("counts", "result"), [([], "not_shown"), (count("OUT", at=-58, source_count=7, target_count=7), "mended")]
)
def test_where_nothing_shows_that_rows_catch_up_verify_asks_for_counts(counts, result):
    failing = broken(NO_QUOTA, loading("at > :since"))
    assert verify(bundle(failing), bundle(failing, run("T", -55), counts, at=-60))["result"] == result


def test_a_receipt_keeps_how_far_back_a_task_reads(server, collect):
    server.load(bundle(broken(NO_QUOTA, LAST_HOUR.replace("-1", "-48") + " AND account = 48")))
    receipt = collect()
    assert analyze(receipt)["incidents"][0]["missed_windows"][0]["catches_up"] is True
    assert "-48, CURRENT_TIMESTAMP()) AND account = 00" in str(receipt)
