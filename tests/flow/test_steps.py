"""The break is the most upstream job whose output parts from its input."""

from pipeline_guardian import analyze, verify
from tests.support.builders import HOUR, ago, bundle, changed, count, origins, query, report_of, run, table, task
from tests.support.rule_cases.breaks import HOURS, counts, job, loses, since, usual

BELOW = [task("NEXT", "INSERT INTO mart SELECT * FROM out"), [run("NEXT", n * HOUR - 40) for n in HOURS]]


def loud(report):
    return [incident for incident in report["incidents"] if incident["severity"] != "low"]


def test_a_job_below_the_break_is_a_symptom_and_the_source_is_not_blamed():
    report = report_of(job(since(30, 0)), BELOW, counts("MART", since(30, 0)))
    (incident,) = loud(report)
    assert incident["origin"] == "D.S.T"
    assert [finding["node_id"] for finding in report["findings"] if "OUTPUT" in finding["code"]] == ["D.S.T"]
    assert {window["node_id"]: window["start"] for window in incident["missed_windows"]}["D.S.OUT"] == ago(31 * HOUR)
    assert "source sent fewer" not in str(report)


def test_a_source_that_fell_is_the_origin():
    report = report_of(job(since(30, 0), since(30, 0)))
    assert [incident["origin"] for incident in loud(report)] == ["D.S.SRC"]


def test_a_source_is_not_blamed_where_nothing_counts_its_rows():
    (incident,) = loud(report_of(job(since(30, 0), lambda hours_ago: 0)))
    assert "nothing shows that its source sent fewer" in incident["missed_windows"][0]["why"]


def test_no_backfill_is_written_from_the_sql_that_left_the_rows_out():
    clocked = "INSERT INTO out SELECT * FROM src WHERE at >= DATEADD('hour', -1, CURRENT_TIMESTAMP())"
    steps = report_of(job(since(30, 0.4), sql=clocked), settings={"runbook": True})["ordered_recovery"]
    assert any("corrected SQL" in step["action"] for step in steps)
    assert not [step for step in steps if "INSERT" in (step.get("runbook") or "")]


def test_one_loader_that_stops_is_one_incident_and_another_is_apart():
    def loaded(name, user):
        writes = [
            query(f"MERGE INTO {name} USING batch ON 1 = 1", n * HOUR, rows_inserted=9, user_name=user)
            for n in (32, 31)
        ]
        return [counts(name, since(30, 0)), writes]

    report = report_of(loaded("A", "SYNC"), loaded("B", "SYNC"), loaded("C", "OTHER"))
    assert sorted(len(incident["findings"]) for incident in loud(report)) == [1, 2]
    assert "2 tables that SYNC fills stopped getting rows together." in str(report["incidents"])
    assert "SYNC last wrote to it" in str(report["findings"])
    assert "SYNC" not in str(report_of(loaded("A", "SYNC"), settings={"pseudonymize": True}))


def test_a_table_that_is_rebuilt_from_an_emptied_one_is_in_its_incident():
    rebuilt = [
        BELOW,
        counts("MART", usual),
        table("MART", rows=10),
        changed(19 * HOUR - 1, 0, "MART", rows_removed=9**6),
    ]
    report = report_of(loses(60_000, 20), rebuilt)
    assert (origins(report)[0], len(loud(report))) == ("OUT", 1)


def test_writing_again_is_no_fix_until_the_missed_rows_are_counted():
    before = analyze(bundle(job(since(8, 0))))
    again = [job(since(8, 0)), run("T", -90), changed(-HOUR, 1100, "OUT"), changed(-HOUR, 1100, "SRC")]
    assert verify(before, bundle(job(since(8, 0)), run("T", -90), at=-150))["result"] == "still_broken"
    assert verify(before, bundle(again, at=-150))["result"] == "not_shown"
    counted = count("OUT", at=-140, target_count=7, source_count=7)
    assert verify(before, bundle(again, counted, at=-150))["result"] == "mended"


def test_doubled_rows_are_fixed_only_once_a_count_shows_no_duplicates():
    before, results = analyze(bundle(job(since(20, 2)))), []
    for counted in ([], count("OUT", at=-50, duplicate_keys=12), count("OUT", at=-50, duplicate_keys=0)):
        results.append(verify(before, bundle(job(usual), counted, at=-60))["result"])
    assert results[0] == "not_shown" and results[1] in ("still_broken", "worse") and results[2] == "mended"


def test_a_task_that_now_writes_elsewhere_is_the_suspect_for_its_old_table():
    moved = "INSERT INTO d.scratch.out SELECT * FROM src"
    edit = query(f"ALTER TASK t MODIFY AS {moved}", 30 * HOUR + 10)
    incident = loud(report_of(job(since(30, 0), sql=moved), edit))[0]
    assert (incident["origin"], incident["changes"][0]["object"]) == ("D.S.OUT", "D.S.T")
