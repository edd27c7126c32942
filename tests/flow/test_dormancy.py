"""What is dormant, what only looks so, and what follows for incidents, fixes and views."""

import pytest

from pipeline_guardian import analyze
from pipeline_guardian.answers.diagnose import diagnose
from pipeline_guardian.answers.examination import examine, read_evidence
from pipeline_guardian.answers.focus import focus
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.settings import Settings
from pipeline_guardian.render.brief import render_brief
from pipeline_guardian.render.details import render_details
from pipeline_guardian.render.text import render_text
from tests.support.builders import (
    BAD_NUMBER,
    DAY,
    FROM_A_STREAM,
    HOUR,
    MISSING,
    ago,
    alert,
    broken,
    bundle,
    dynamic,
    origins,
    pipe,
    query,
    report_of,
    run,
    status,
    stream,
    suspended,
    table,
    task,
    view,
)
from tests.support.rule_cases.dormancy import (
    LOAD,
    TO_PRODUCTION,
    clone,
    moved,
    only_fails,
    others,
    production,
    reads,
    working,
)
from tests.support.threshold_cases import severity
from tests.support.threshold_cases.dormancy import JUNK, sent_again

RETIRED = suspended("T", 90 * DAY, sql=JUNK)
REPLACED = only_fails(sql="INSERT INTO out SELECT * FROM old_src")
FAILING_COPY = moved([task("LOAD", LOAD), run("LOAD", 65), run("LOAD", 5, MISSING)])
NEVER_RESUMED = {"state": "suspended", "created_on": ago(3 * DAY), "last_committed_on": None}
UNREAD_STREAM = stream("T", left=-10 * DAY, stale="true")
PAUSED = [pipe("T", "JUNK"), status("T", "PAUSED", pending=40, ingested=20 * DAY)]
BACKFILL = [task("T", LOAD, schedule=None, created_on=ago(7 * DAY)), run("T", 6 * DAY, BAD_NUMBER)]

# Each is the rows beside an account at work, and a few words of the reason. None where the object is live.
CASES = {
    "always failed, unread": (only_fails(), "none of the reads"),
    "always failed, read": ([only_fails(), reads("junk")], None),
    "always failed, read through a view": ([only_fails(), view("V", "SELECT * FROM junk"), reads("v")], None),
    "always failed, modelled by a tool": ([only_fails(), query("CREATE TABLE m AS SELECT * FROM junk", 9)], None),
    "always failed, read by itself": ([only_fails(), query("SELECT * FROM junk", 9, user_name="SYSTEM")], "reads"),
    "always failed, watched by an alert": ([only_fails(), alert("A", "JUNK")], None),
    "always failed, hidden SQL": (only_fails(sql="CALL p()"), None),
    "always failed, unloads": (only_fails(sql="BEGIN INSERT INTO j SELECT 1; COPY INTO @x FROM j; END"), None),
    "worked last week": ([only_fails(), run("T", 7 * DAY)], None),
    "retired": (RETIRED, "has not run since"),
    "an old outage that people read": ([RETIRED, reads("junk")], None),
    "last read months ago": ([RETIRED, query("SELECT * FROM junk", 80 * DAY)], "has not run since"),
    "retired above an unread dynamic table": ([RETIRED, dynamic("DT", "JUNK")], "has not run since"),
    "retired above a read dynamic table": ([RETIRED, dynamic("DT", "JUNK"), reads("dt")], None),
    "replaced by a newer task": ([REPLACED, working(), reads("out")], "something else fills D.S.OUT"),
    "one of two feeds": ([REPLACED, working(), reads("out"), table("OLD_SRC", last_altered=ago(9))], None),
    "replaced by a tool": ([RETIRED, reads("junk"), query("INSERT INTO junk SELECT 2", 9)], "something else fills"),
    "a one-off backfill": ([BACKFILL, working(), reads("out")], "something else fills"),
    "run by hand, the only loader": ([BACKFILL, reads("out")], None),
    "a paused pipe, unread": (PAUSED, "has loaded nothing"),
    "a paused pipe, read": ([PAUSED, reads("junk")], None),
    "an unread stream": (UNREAD_STREAM, "No task that runs reads it"),
    "a stream that a tool wants": ([UNREAD_STREAM, query("SELECT * FROM t", 9, execution_status="FAIL")], None),
    "an unread dynamic table": (dynamic("T", age=20 * DAY), "none of the reads"),
    "a read dynamic table": ([dynamic("T", age=20 * DAY), reads("t")], None),
}
COPIES = {
    "a clone": ([production(), clone()], "cloned from D.S.LOAD"),
    "a clone whose original was deployed again": (
        [working(age=1), table("OUT", created_on=ago(400 * DAY)), clone(), moved([task("W0", **NEVER_RESUMED)])],
        "cloned from D.S.LOAD",
    ),
    "a clone that is read too": ([production(), clone(), reads("out", "copy.s.out")], "cloned from"),
    "a clone that people have moved to": ([production(), clone(), reads("copy.s.out")], None),
    "a tenant's replaced task": ([production(), clone(table_days=200), reads("out", "copy.s.out")], None),
    "a developer's failing copy": ([production(), FAILING_COPY, reads("out")], "is the one in use"),
    "a failing copy in a database in use": ([production(), FAILING_COPY, reads("out", "copy.s.src")], None),
}


@pytest.mark.parametrize("name", CASES | COPIES)
def test_what_is_dormant(name):
    (rows, reason), node = (CASES | COPIES)[name], "D.S.T" if name in CASES else "COPY.S.LOAD"
    report = report_of(others(), rows, settings={"runbook": True})
    incident = next(incident for incident in report["incidents"] if incident["origin"] == node)
    if reason is None:
        assert "dormant" not in incident
        assert incident["severity"] != "low"
        return
    assert reason in incident["dormant"]
    assert (report["verdict"], incident["severity"], incident["deadline"]) == ("warnings", "low", None)
    assert {step["tier"] for step in report["ordered_recovery"]} == {"read_only"}


def test_no_reads_at_all_do_not_show_that_nobody_reads_it():
    changes = [query(f"CREATE TABLE c{n} AS SELECT * FROM w{n}_out", 4 * DAY) for n in range(3)]
    assert report_of(others(read=False), changes, only_fails())["verdict"] == "incident"


@pytest.mark.parametrize(("days", "is_dormant"), [(2, False), (40, True)])
def test_a_read_in_the_access_history_keeps_it_live(days, is_dormant):
    evidence = read_evidence(bundle(RETIRED, table("JUNK")), None, Settings())
    objects = tuple(
        replace(obj, last_read=evidence.now - days * DAY * 60) if obj.id == "D.S.JUNK" else obj
        for obj in evidence.objects
    )
    assert ("D.S.T" in examine(replace(evidence, objects=objects), Settings()).dormancy.reasons) is is_dormant


def test_a_promised_freshness_keeps_it_live():
    report = analyze(bundle(others(), only_fails()), settings={"objects": {"JUNK": {"freshness": "1h"}}})
    assert not any("dormant" in incident for incident in report["incidents"])


def test_a_clone_is_dormant_although_its_original_has_stopped_since():
    original = task("LOAD", LOAD, state="suspended", created_on=ago(400 * DAY), last_suspended_on=ago(60))
    report = report_of(original, run("LOAD", 125), table("OUT", created_on=ago(400 * DAY)), clone())
    assert [incident["origin"] for incident in report["incidents"] if incident["severity"] != "low"] == ["D.S.LOAD"]


@pytest.mark.parametrize(("view_age", "is_dormant"), [(3 * DAY, True), (30 * DAY, False)])
def test_a_task_that_was_stopped_as_a_view_moved_to_its_successor_is_dormant(view_age, is_dormant):
    old = task("OLD", LOAD, state="suspended", created_on=ago(400 * DAY), last_suspended_on=ago(3 * DAY))
    kind, front = view("FRONT", "SELECT * FROM newer")
    rows = [old, run("OLD", 3 * DAY + 30), working("NEW", LOAD.replace("out", "newer"), age=40), others()]
    rows += [(kind, front | {"created_on": ago(view_age)}), reads("front", at=60), reads("out", at=3 * DAY + 90)]
    (incident,) = report_of(rows)["incidents"]
    assert (incident["severity"] == "low") is is_dormant


def test_a_live_fix_leaves_out_a_clone_that_reads_the_same_stream():
    sql = FROM_A_STREAM.replace("out", "d.s.out").replace("st", "d.s.st")
    report = report_of(production(sql), clone(sql), stream("ST", left=-HOUR, stale="true"), settings={"runbook": True})
    live = report["incidents"][0]
    assert live["origin"] == "D.S.ST"
    assert "COPY.S" not in str([live, [step for step in report["ordered_recovery"] if step["incident"] == live["id"]]])
    assert ("COPY.S.LOAD", "D.S.OUT") in {(edge["from"], edge["to"]) for edge in report["edges"]}


def test_what_is_being_lost_now_comes_first():
    old = [stream("OLD", left=-20 * DAY, stale="true"), reads("old")]
    unread = [broken(BAD_NUMBER, "INSERT INTO a SELECT 1", "A"), view("V", "SELECT * FROM a")]
    read = [broken(BAD_NUMBER, "INSERT INTO b SELECT 1", "B"), reads("b")]
    found = origins(report_of(others(), old, unread, read, production(TO_PRODUCTION), clone(TO_PRODUCTION)))
    assert found == ["B", "A", "OLD", "COPY.S.LOAD", "COPY.S.LOAD"]


def test_short_views_give_the_dormant_one_line():
    report = diagnose(bundle(others(), RETIRED, only_fails("U", "INSERT INTO u_out SELECT 1")))
    for text in (render_text(report).plain, render_brief(report)):
        assert [line[:8] for line in text.splitlines() if "D.S." in line] == ["Dormant:"]
        assert "anything live" in text
    assert "none of the reads" in " ".join(render_details(report).plain.split())
    assert "LOW  D.S.T" in render_text(focus(report, objects=["JUNK"])).plain


def test_one_long_suspended_task_alone_is_told_in_full():
    report = diagnose(bundle(RETIRED))
    assert report.verdict == "warnings"
    assert "LOW  D.S.T" in render_text(report).plain


@pytest.mark.parametrize(("elsewhere", "step"), [([], "Resume S.T."), (moved([table("X")]), "Resume D.S.T.")])
def test_a_name_keeps_its_database_where_it_could_mean_two(elsewhere, step):
    assert step in render_text(diagnose(bundle(suspended("T", 2 * HOUR), elsewhere))).plain


@pytest.mark.parametrize(
    ("arguments", "at", "severity"),
    [
        (("day_7_v2.csv", 1000), 100, None),
        (("again/day_7.csv", 1000), 100, None),
        (("day_7_v2.csv", 1000), 250, "high"),
        (("day_7_v2.csv", 1200), 100, "high"),
        (("day_77.csv", 1000), 100, "high"),
        (("day_7_1.csv", 1000, 1000), 100, "high"),
    ],
)
def test_a_refused_file_is_over_once_it_was_sent_again(arguments, at, severity):
    assert sent_again(*arguments, at=at) == severity


@pytest.mark.parametrize(
    ("read", "expected"),
    [(["out_v2"], "low"), (["out_v2", "out"], "high"), ([], "high")],
    ids=["moved", "both", "neither"],
)
def test_a_suspended_task_is_dormant_once_people_read_only_its_successor(read, expected):
    old = suspended("T", 2 * DAY, sql="INSERT INTO out SELECT * FROM src", created_on=ago(400 * DAY))
    new = working("NEW", "INSERT INTO out_v2 SELECT * FROM src", age=3)
    assert severity("TASK_SUSPENDED", old, new, others(), reads(*read, at=HOUR)) == expected


@pytest.mark.parametrize(("days", "read", "expected"), [(2, [], "low"), (2, ["junk"], "high"), (0.5, [], "high")])
def test_a_new_task_that_failed_until_it_was_suspended_is_dormant_once_left_alone(days, read, expected):
    left = suspended("T", days * DAY, "SUSPENDED_DUE_TO_ERRORS", "INSERT INTO junk SELECT 1", created_on=ago(3 * DAY))
    failures = [run("T", days * DAY + 1 + hours * HOUR, MISSING) for hours in range(3)]
    evidence = bundle(left, failures, others(), reads(*read))
    evidence["coverage"] = {"task_history": {"status": "collected", "window": {"start": ago(7 * DAY), "end": ago(0)}}}
    assert [incident["severity"] for incident in analyze(evidence)["incidents"] if incident["origin"] == "D.S.T"] == [
        expected
    ]


def test_a_read_of_a_name_with_a_dot_keeps_its_loader_live():
    loader = only_fails(sql='INSERT INTO "Sales v1.2" SELECT * FROM src')
    assert severity("TASK_FAILED", loader, others(), reads('"Sales v1.2"')) == "high"
