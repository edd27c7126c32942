"""Hourly rollups give the diagnosis that the rows would give."""

import math

import pytest
from jsonschema import Draft202012Validator

from pipeline_guardian import EvidenceError, analyze, verify
from pipeline_guardian.evidence.formats.schemas import load_schema
from pipeline_guardian.evidence.reader import read_bundle
from tests.bench.rollups import both_receipts, diagnosis, receipt_of
from tests.bench.simulator import World
from tests.support.builders import BAD_NUMBER, DAY, HOUR, LOADER, bundle, copy, pipe, run, runs, seen, status, task
from tests.support.loopback.account import Account

HOURLY = range(5, 5 * DAY, HOUR)


def hours(receipt):
    histories = (getattr(obj, "history", None) or getattr(obj, "loads", None) for obj in read_bundle(receipt).objects)
    return [(history.total, history.hours) for history in histories if history]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_rollups_give_the_same_diagnosis_and_the_same_hours(seed):
    full, rolled = both_receipts(World(seed, 120, 72, faulty=0.8), 72, row_budget=0)
    assert rolled["row_count"] < 0.7 * full["row_count"]
    assert diagnosis(rolled) == diagnosis(full) != set()
    assert hours(rolled) == hours(full) != []


def test_the_receipt_records_rollups_only_past_the_budget(server, collect):
    server.load(bundle(LOADER, runs("LOAD", *HOURLY)))
    assert "history_rollups" not in collect("--row-budget", "200")["datasets"]
    receipt = collect("--row-budget", "100")
    Draft202012Validator(load_schema("receipt")).validate(receipt)
    assert receipt["coverage"]["task_history"]["rolled_up_through"]
    assert (analyze(receipt)["collector_ingestion"]["integrity"], seen(analyze(receipt))) == ("verified", [])
    assert hours(receipt)[0][0] == len(HOURLY) > 2 * len(receipt["datasets"]["task_history"]["rows"])


def test_with_the_view_denied_every_row_is_collected(server, collect):
    server.load(bundle(LOADER, runs("LOAD", *HOURLY))).denied.add("ACCOUNT_USAGE.TASK_HISTORY")
    receipt = collect("--row-budget", "0")
    assert (len(receipt["datasets"]["task_history"]["rows"]), receipt["status"]) == (len(HOURLY), "collected")


def test_a_run_that_began_before_the_rollups_end_and_is_stuck_is_seen(server, collect):
    server.load(
        bundle(task("T"), runs("T", *HOURLY[11:]), run("T", HOURLY[10], state="EXECUTING", completed_time=None))
    )
    findings = analyze(collect("--row-budget", "0"))["findings"]
    assert "has been executing" in next(
        finding["evidence"] for finding in findings if finding["code"] == "TASK_STALLED"
    )


def test_old_failed_and_repeated_files_are_never_rolled_up(server, collect):
    loads = [copy("P", minutes, f"f{minutes}") for minutes in HOURLY]
    odd = [copy("P", 4 * DAY, "bad", BAD_NUMBER), copy("P", 4 * DAY + 1, "twice"), copy(None, 4 * DAY + 2, "twice")]
    server.load(bundle(pipe("P"), loads, odd))
    rolled = collect("--row-budget", "0")
    assert "history_rollups" in rolled["datasets"]
    assert diagnosis(rolled) == diagnosis(collect())
    assert {"PIPE_LOAD_FAILURE", "DUPLICATE_DELIVERY"} <= {finding[0] for finding in diagnosis(rolled)}


@pytest.mark.parametrize("entry", ["0,1,x", "0,0,0,0,0", "0,1,2,0,0"])
def test_a_damaged_rollup_is_refused_by_place(entry):
    row = {"dataset": "task_history", "name": "T", "first_hour": "2026-03-01T00:00:00Z", "hours": entry}
    with pytest.raises(EvidenceError, match=r"history_rollups\[0\].hours: "):
        analyze({"datasets": {"history_rollups": [row]}})


def receipts_of(*rows):
    account = Account(bundle(*rows))
    return [receipt_of(account, 160, budget) for budget in (math.inf, 0)]


@pytest.mark.parametrize(
    "value", ['{"success": false}', "FATAL: no", BAD_NUMBER, "Division by zero", "100038 (22018): not recognized"]
)
def test_an_error_that_was_only_returned_is_never_rolled_up(value):
    full, rolled = receipts_of(task("T"), runs("T", *HOURLY[:72], return_value=value), runs("T", *HOURLY[72:]))
    assert diagnosis(rolled) == diagnosis(full) != set()


@pytest.mark.parametrize(
    "latest",
    [
        [task("T"), run("T", 200, "Zork", took=180), run("T", 5, "Zork")],
        [task("T"), run("T", 200, took=180), run("T", 5, "Zork"), run("T", 245, "Zork")],
        [
            task("T", overlap_policy="ALLOW_ALL_OVERLAP"),
            run("T", 290, state="EXECUTING", completed_time=None),
            runs("T", *HOURLY[:5]),
        ],
    ],
)
def test_a_long_run_across_the_end_of_the_rollups_is_collected(latest):
    full, rolled = receipts_of(latest, runs("T", *HOURLY[5:]))
    assert diagnosis(rolled) == diagnosis(full) != set()


def test_merged_receipts_count_each_run_once():
    full, rolled = receipts_of(task("T"), runs("T", *HOURLY))
    assert hours([full, rolled]) == hours([rolled, rolled]) == hours(full) != []


def test_rolled_up_loads_cannot_show_that_no_file_was_repeated():
    loads = [pipe("P"), [copy("P", minutes, f"f{minutes}") for minutes in HOURLY], copy("P", 200, "bad", BAD_NUMBER)]
    before = bundle(loads[2], pipe("P"), at=100)
    full, rolled = receipts_of(loads, status("P"), copy(None, 9, "bad"))
    assert [verify(before, after)["result"] for after in (full, rolled)] == ["mended", "not_shown"]
    assert any("rolled up" in gap for gap in analyze(rolled)["evidence_gaps"])
