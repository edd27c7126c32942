"""`trace` answers about one table, and `status` and `inspect` agree with it."""

import json

import pytest

from tests.support.builders import BAD_COLUMN, DAY, HOUR, ago, broken, bundle, run, runs, table, task, view
from tests.support.rule_cases.breaks import daily_file, job, loses, since, usual
from tests.support.rule_cases.dormancy import TO_PRODUCTION, clone

VIEW = view("V", "SELECT * FROM out")
WELL = job(usual)


@pytest.fixture
def trace(saved, output):
    def of(name, *rows, code):
        return json.loads(output("trace", name, saved(bundle(*rows)), "--json", code=code))

    return of


@pytest.mark.parametrize(
    ("rows", "state", "origin"),
    [
        (job(since(30, 0)), "late", "D.S.T"),
        (job(since(30, 0.3)), "short", "D.S.T"),
        (job(lambda hours_ago: usual(hours_ago) * (not 6 < hours_ago < 16)), "short", "D.S.T"),
        (job(since(30, 2)), "doubled", "D.S.T"),
        (loses(200_000, 5, left=4000), "emptied", "D.S.OUT"),
        (job(since(40, 0), since(40, 0)), "late", "D.S.SRC"),
        (broken(BAD_COLUMN), "late", "D.S.T"),
    ],
)
@pytest.mark.parametrize("name", ["D.S.OUT", "v"])
def test_a_wrong_table_has_its_state_and_its_origin(trace, name, rows, state, origin):
    answer = trace(name, rows, VIEW, code=1)
    assert (answer["state"], answer["origin"]) == (state, origin)
    assert answer["incident"].startswith("i-")
    assert [step["node_id"] for step in answer["path"]][-3:] == ["D.S.OUT", "D.S.T", "D.S.SRC"]


def test_a_table_that_gets_its_rows_is_on_time_whatever_else_is_broken(trace):
    others = broken(BAD_COLUMN, "INSERT INTO other SELECT * FROM src", "X")
    answer = trace("s.out", WELL, others, code=0)
    assert (answer["table"], answer["state"], answer["origin"]) == ("D.S.OUT", "on_time", None)
    assert answer["data_as_of"] >= ago(2 * HOUR)


def test_a_clone_that_never_ran_does_not_make_its_original_late(trace):
    live = job(usual, created_on=ago(400 * DAY)), table("OUT", created_on=ago(400 * DAY))
    copied = [(kind, row | {"name": "T"} if kind == "tasks" else row) for kind, row in clone(TO_PRODUCTION)]
    assert trace("d.s.out", *live, copied, code=0)["origin"] is None


def test_a_source_that_was_loaded_again_does_not_make_its_reader_short(trace):
    thinner = since(30, 0.8)
    reloaded = job(thinner, lambda hours_ago: 900_000 if hours_ago == 20 else thinner(hours_ago))
    assert trace("out", reloaded, code=0)["origin"] is None


def test_a_view_on_a_table_that_nothing_shows_is_unknown(trace):
    assert "X.Y.FX" in str(trace("v", WELL, view("V", "SELECT * FROM out, x.y.fx"), code=3)["gaps"])


def test_old_evidence_says_nothing_about_a_later_time(saved, output):
    path = saved(bundle(WELL))
    assert "As of 2026-03-11 12:00 UTC" in output("trace", "out", path, "--as-of", ago(-HOUR))
    assert output("trace", "out", path, "--as-of", ago(-DAY), code=3).startswith("UNKNOWN")


def test_runs_that_succeed_are_no_proof(trace):
    answer = trace("out", task("T", "INSERT INTO out SELECT * FROM src"), runs("T", 125, 65, 5), code=3)
    assert answer["state"] == "unknown"
    assert "TABLE_DML_HISTORY" in " ".join(answer["gaps"])


def test_one_thin_batch_is_not_on_time_though_no_rule_is_sure(trace):
    thin = since(24, 0.15, daily_file)
    answer = trace("out", job(thin, thin), code=1)
    assert (answer["state"], answer["origin"], answer["incident"]) == ("short", "D.S.SRC", None)


def test_the_view_marks_where_the_data_stopped(saved, output):
    said = output("trace", "out", saved(bundle(job(since(30, 0)))), code=1)
    assert said.startswith("LATE  D.S.OUT is late.")
    assert "> D.S.T (task)" in said


@pytest.mark.parametrize(("name", "cause"), [("out", "D.X.OUT"), ("t", "is a task"), ("outt", "OUT")])
def test_a_name_that_is_not_one_tables_is_refused(saved, output, name, cause):
    assert cause in output("trace", name, saved(bundle(WELL, table("OUT", schema_name="X"))), code=2)


def test_status_and_inspect_agree_on_a_table_whose_task_runs_and_writes_nothing(saved, output):
    path = saved(bundle(job(since(5 * 24, 0))))
    assert "is late" in output("inspect", "out", path)
    age = " ".join(output("trace", "out", path, code=1).split()).partition("Its data is ")[2]
    assert age.removeprefix("at least ").startswith("5 d")
    assert "5 d" in next(line for line in output("status", path).splitlines() if "OUT" in line or "S.T" in line)


def test_only_the_upstream_is_collected(server, output):
    below = task("BELOW", "INSERT INTO far SELECT * FROM out"), run("BELOW", 5), table("FAR")
    server.load(bundle(broken(BAD_COLUMN), table("SRC"), table("OUT"), *below))
    assert json.loads(output("trace", "out", "-c", "prod", "--json", code=1))["origin"] == "D.S.T"
    assert not [sql for sql in server.statements if "BELOW" in sql or "FAR" in sql]
