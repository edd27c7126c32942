"""A fault is as loud as what is lost by it: who reads the table, and whether something else fills it."""

import pytest

from pipeline_guardian import analyze
from tests.support.builders import (
    BAD_NUMBER,
    DAY,
    HOUR,
    ago,
    alert,
    broken,
    bundle,
    copy,
    dynamic,
    origins,
    pipe,
    query,
    report_of,
    runs,
    seen,
    suspended,
    table,
)
from tests.support.rule_cases.breaks import counts, since, usual
from tests.support.rule_cases.dormancy import LOAD, reads, well_read


def loudness(*rows, code="TASK_FAILED", **options):
    (finding,) = seen(report_of(*rows, **options), code)
    return finding.split()[2]


def last_read(name, at):
    return "last_reads", {"name": name, "database_name": "D", "schema_name": "S", "last_read": ago(at)}


@pytest.mark.parametrize(
    ("expected", "more"),
    [
        ("medium", []),
        ("high", reads("out", at=DAY)),
        ("high", [dynamic("DT", "OUT"), reads("dt", at=DAY)]),
        ("high", [alert("A", "OUT")]),
    ],
    ids=["nobody reads it", "it is read", "what it feeds is read", "an alert watches it"],
)
def test_a_failure_wakes_somebody_only_if_its_table_is_used(expected, more):
    assert loudness(broken(BAD_NUMBER), well_read(), more) == expected


def test_a_freshness_in_the_settings_keeps_an_unread_table_loud():
    assert loudness(broken(BAD_NUMBER), well_read(), settings={"objects": {"OUT": {"freshness": "1d"}}}) == "high"


def test_a_task_that_unloads_or_hides_its_sql_stays_loud():
    for body in ("COPY INTO @exports FROM src", "CALL unknown()"):
        assert loudness(broken(BAD_NUMBER, body), well_read()) == "high"


def test_reads_of_a_few_pipelines_say_nothing_about_the_others():
    unread = [broken(BAD_NUMBER, f"INSERT INTO out{n} SELECT 1", f"U{n}") for n in range(3)]
    assert {finding.split()[2] for finding in seen(report_of(unread, well_read()), "TASK_FAILED")} == {"high"}


@pytest.mark.parametrize(("last_read_days", "expected"), [(7, "low"), (5, "high"), (0.5, "high")])
def test_a_suspension_is_meant_only_if_the_readers_left_before_it(last_read_days, expected):
    off = dynamic("DT", scheduling_state="SUSPENDED", last_suspended_on=ago(6 * DAY), age=6 * DAY)
    daily = [reads("dt", at=(last_read_days + n) * DAY) for n in range(5)]
    assert loudness(off, daily, well_read(), code="DYNAMIC_TABLE_SUSPENDED") == expected


@pytest.mark.parametrize(("tried_since", "expected"), [([], "low"), (reads("out", at=HOUR), "high")])
def test_a_task_is_wound_up_once_its_readers_are_shut_out_and_stay_away(tried_since, expected):
    until_then = [reads("out", at=(2.1 + n) * DAY) for n in range(5)]
    revoke = query("REVOKE SELECT ON TABLE out FROM ROLE reporter", 2 * DAY - 2)
    rows = [suspended("T", 2 * DAY, sql=LOAD), until_then, revoke, tried_since, well_read()]
    assert loudness(rows, code="TASK_SUSPENDED") == expected


@pytest.mark.parametrize(("share", "expected"), [(1, "low"), (0.4, "high"), (0, "high")])
def test_a_suspended_task_is_replaced_only_if_its_table_still_gets_its_usual_rows(share, expected):
    off = suspended("T", 3 * DAY, sql="COPY INTO out FROM @files")
    successor = pipe("P", "OUT", created_on=ago(3 * DAY + 10))
    assert loudness(off, successor, counts("OUT", since(72, share)), code="TASK_SUSPENDED") == expected


def test_a_loader_that_always_shared_the_table_is_no_successor():
    off, other = suspended("T", 3 * DAY, sql="COPY INTO out FROM @files"), pipe("P", "OUT", created_on=ago(400 * DAY))
    assert loudness(off, other, counts("OUT", usual), code="TASK_SUSPENDED") == "high"


@pytest.mark.parametrize(("read_at", "expected"), [(5, "medium"), (40, "high")])
def test_the_read_of_a_tasks_own_run_is_nobodys_demand(read_at, expected):
    below = [suspended("NEXT", 2, sql="INSERT INTO mart SELECT * FROM out"), runs("NEXT", 5)]
    assert loudness(broken(BAD_NUMBER, LOAD), below, table("OUT"), last_read("OUT", read_at), well_read()) == expected


@pytest.mark.parametrize(("reader", "expected"), [("ANALYST", "medium"), ("BI", "high")])
def test_a_table_that_only_its_own_writer_reads_is_a_scratch_table(reader, expected):
    fills = [query("INSERT INTO out SELECT 1", n * DAY, user_name="ANALYST", rows_inserted=900) for n in (5, 4, 3)]
    emptied = query("TRUNCATE TABLE out", HOUR, user_name="ANALYST", rows_deleted=2700)
    rows = [
        table("OUT", rows=0),
        dynamic("DT", "OUT"),
        fills,
        emptied,
        query("SELECT * FROM out", DAY, user_name=reader),
    ]
    assert loudness(rows, well_read(), code="ROWS_REMOVED") == expected


def test_a_pipeline_that_has_stopped_comes_before_one_refused_file():
    loads = [copy("P", 200, "bad.csv", BAD_NUMBER), [copy("P", at) for at in (30, 20, 10)]]
    fed = [dynamic(f"DT{n}") for n in range(4)]
    report = analyze(bundle(loads, fed, broken(BAD_NUMBER, "INSERT INTO out SELECT 1")))
    assert origins(report)[:2] == ["T", "P"]
