"""What the state remembers from one check to the next."""

import json
import sqlite3

from tests.support.builders import BAD_NUMBER, DAY, HOUR, LAST_HOUR, ago, bundle, changed, count, run, runs, table, task
from tests.support.notifications import BROKEN, MENDED, actions
from tests.support.rule_cases.breaks import APPEND, counts, job, since, usual


def hourly(now, *more):
    """A task that takes the last hour's rows, and failed for four hours. Its history is a day long."""
    times = range(now // HOUR * HOUR - DAY, now - 1, HOUR)
    history = [run("T", -at, BAD_NUMBER if 0 <= at < 4 * HOUR else None) for at in times]
    return bundle(task("T", LAST_HOUR), table("SRC"), history, *more, at=-now)


def history(output, *words):
    return json.loads(output("history", *words, "--state", "state.json", "--json"))["incidents"]


def test_a_backfill_is_owed_after_its_failures_have_left_the_history(check, output):
    (opened,) = check(hourly(3 * HOUR + 5))
    assert check(hourly(6 * HOUR + 5)) == []
    later = 40 * DAY + 5
    assert check(hourly(later), "--fail-on", "high", "--as-of", ago(-later), code=1) == []
    assert "A backfill of D.S.OUT is still owed" in check.said
    ((owed,),) = [past["owed"] for past in history(output, "out")]
    assert (owed["tables"], owed["start"] <= ago(HOUR), owed["end"] >= ago(-3 * HOUR)) == (["D.S.OUT"], True, True)
    assert "still owed" in output("trace", "out", "evidence.json", "--state", "state.json", code=1)

    proof = count("OUT", -later - 10, source_count=70, target_count=70, window_start=ago(DAY), window_end=ago(-DAY))
    assert [(event["event_action"], event["dedup_key"]) for event in check(hourly(later + 15, proof))] == [
        ("resolve", opened["dedup_key"])
    ]
    assert check(hourly(later + 30), "--fail-on", "high", "--as-of", ago(-later - 30), "--allow-incomplete") == []
    assert [past["owed"] for past in history(output)] == [[]]


def test_a_newer_hole_does_not_keep_an_accepted_one_open(check, output, tmp_path):
    check(hourly(3 * HOUR + 5))
    check(hourly(6 * HOUR + 5))
    accepted = f'[[backfills]]\nobject = "OUT"\nstart = {ago(DAY)}\nend = {ago(-DAY)}\nreason = "test rows"'
    (tmp_path / "pipeline-guardian.toml").write_text(accepted)
    again = [run("T", -9 * DAY - hour * HOUR, BAD_NUMBER if 0 < hour < 5 else None) for hour in range(7)]
    check(bundle(task("T", LAST_HOUR), table("SRC"), again, at=-9 * DAY - 6 * HOUR - 5))
    assert [owed["start"] < ago(-8 * DAY) for past in history(output) for owed in past["owed"]] == [False]


def test_a_new_incident_says_that_it_happened_before(check, output):
    assert actions(check(BROKEN) + check(MENDED)) == ["trigger", "resolve"]
    error = BROKEN["datasets"]["task_history"][-1]["error_message"]
    again = [task("T", "INSERT INTO out SELECT * FROM src"), run("T", -DAY), run("T", -DAY - HOUR, error)]
    (event,) = check(bundle(again, at=-DAY - HOUR - 5))
    assert "The same happened once before" in json.dumps(event)
    assert [bool(past["ended"]) for past in history(output, "t")] == [False, True]
    assert "D.S.T" in output("history", "--state", "state.json")


def test_an_edit_between_two_checks_is_shown_and_its_values_are_not_kept(check, tmp_path):
    check(bundle(task("T", APPEND), runs("T", 40 * HOUR), at=31 * HOUR), "--allow-incomplete")
    check(bundle(job(since(30, 0.3), sql=f"{APPEND} AND region = 'Atlantis'")), "--format", "json")
    (incident,) = json.JSONDecoder().raw_decode(check.said)[0]["incidents"]
    assert "region" in incident["changes"][0]["now"].lower()
    assert b"Atlantis" not in (tmp_path / "state.json").read_bytes()


def test_totals_outlast_one_collection_and_are_pruned(check, tmp_path):
    def kept():
        with sqlite3.connect(tmp_path / "state.json") as database:
            (text,) = database.execute("SELECT json FROM parts WHERE name = 'memory'").fetchone()
        database.close()
        return {node: len(totals["hours"]) for node, totals in json.loads(text)["totals"].items()}

    check(bundle(table("SRC"), counts("SRC", usual)))
    check(bundle(table("SRC"), [changed(hour * HOUR, 1100) for hour in range(5, -10, -1)], at=-10 * HOUR))
    assert kept() == {"D.S.SRC": 250}
    check(bundle(table("SRC"), at=-40 * DAY))
    assert kept() == {}
