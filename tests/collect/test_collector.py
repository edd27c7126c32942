"""What the real connector collects from the loopback server, for a window and a scope."""

import pytest

from pipeline_guardian import analyze
from tests.support.builders import (
    BAD_NUMBER,
    DAY,
    HOUR,
    LOADER,
    ago,
    bundle,
    dynamic,
    faults,
    pipe,
    procedure,
    run,
    runs,
    seen,
    stream,
    task,
    view,
)


def names(receipt, dataset):
    table = receipt["datasets"][dataset]
    return sorted(row[0] for row in table["rows"])


def test_25000_runs_in_one_window_all_arrive(server, collect):
    server.load(bundle(task("T"), [run("T", second / 60, took=0) for second in range(1, 25_001)]))
    receipt = collect("--since", "24h")
    assert (len(receipt["datasets"]["task_history"]["rows"]), receipt["status"]) == (25_000, "collected")


@pytest.mark.parametrize("schemas", [1, 3])
def test_12000_tasks_all_arrive(server, collect, schemas):
    server.load(bundle([task(f"T{number}", schema_name=f"S{number % schemas}") for number in range(12_000)]))
    receipt = collect()
    assert (len(names(receipt, "tasks")), receipt["truncation_possible"]) == (12_000, False)


def test_rows_that_cannot_be_paged_are_recorded_as_truncated(server, collect):
    server.load(bundle([pipe(f"P{number}", schema_name="X") for number in range(10_001)], LOADER))
    receipt = collect("--schema", "D.S")
    assert (receipt["coverage"]["pipes"]["status"], receipt["truncation_possible"]) == ("truncated", True)
    assert not analyze(receipt)["graph_complete"]


def test_a_long_window_adds_the_view_and_counts_each_run_once(server, collect):
    server.load(bundle(task("T"), runs("T", 20 * DAY, 7 * DAY - HOUR, 5)))
    receipt = collect("--since", "30d")
    assert names(receipt, "task_history") == ["T"] * 3
    assert receipt["coverage"]["task_history"]["window"] == {"start": ago(30 * DAY), "end": ago(0)}


def test_two_bounds_raise_no_alarm_about_the_time_after_them(server, collect):
    server.load(bundle(task("T"), runs("T", *range(5, 600, 60))))
    receipt = collect("--since", ago(400), "--until", ago(300))
    assert (names(receipt, "task_history"), seen(analyze(receipt))) == (["T", "T"], [])


ESTATE = bundle(
    pipe("FEED", "D.S.SRC", database_name="INGEST"),
    ("pipe_status", {"pipe": "INGEST.S.FEED", "status": {"executionState": "RUNNING"}}),
    stream("ST"),
    task("T", "CALL lib.s.step()"),
    ("procedures", procedure("STEP", "CALL inner_step()")[1] | {"procedure_catalog": "LIB"}),
    (
        "procedures",
        procedure("INNER_STEP", "INSERT INTO d.s.out SELECT * FROM d.s.st")[1] | {"procedure_catalog": "LIB"},
    ),
    ("views", view("V", "SELECT * FROM d.s.out")[1] | {"database_name": "BI"}),
    dynamic("REPORT", "v", database_name="BI"),
    task("OTHER", database_name="ELSE"),
    run("OTHER", 5, database_name="ELSE"),
    task("NEIGHBOUR"),
)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--database", "d"], "FEED INNER_STEP NEIGHBOUR ST STEP T"),
        (["--database", "bi", "--schema", "s"], "FEED INNER_STEP REPORT ST STEP T V"),
        (["--object", "d.s.st"], "FEED INNER_STEP REPORT ST STEP T V"),
        (["--database", "else"], "OTHER OTHER"),
    ],
)
def test_a_scope_takes_in_what_feeds_it_and_nothing_else(server, collect, flags, expected):
    server.load(ESTATE)
    receipt = collect(*flags)
    datasets = ("tasks", "streams", "pipes", "views", "dynamic_tables", "procedures", "task_history")
    assert sorted(name for dataset in datasets for name in names(receipt, dataset)) == expected.split()


@pytest.mark.parametrize("flags", [["--database", "ELSA"], ["--object", "NEIGHBOR"], ["--schema", "D.SS"]])
def test_a_mistyped_scope_gets_a_suggestion(server, collect, capsys, flags):
    server.load(ESTATE)
    collect(*flags, code=2)
    assert "Did you mean" in capsys.readouterr().err


def test_a_hostile_name_stays_a_name(server, collect):
    name = "x'; DROP TABLE t; --\\\""
    quoted = '"' + name.replace('"', '""') + '"'
    inside = {"database_name": name}
    server.load(
        bundle(
            pipe(name, quoted, **inside),
            task(name, f"CALL {quoted}()", **inside),
            run(name, 5, BAD_NUMBER, **inside),
            ("pipe_status", {"pipe": f"{quoted}.S.{quoted}", "status": {"executionState": "PAUSED"}}),
        )
    )
    receipt = collect("--database", quoted)
    assert (receipt["errors"], {finding["code"] for finding in faults(analyze(receipt))}) == (
        [],
        {"PIPE_PAUSED", "TASK_FAILED"},
    )
