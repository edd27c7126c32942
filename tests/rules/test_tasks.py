"""The rules about tasks that stall or write nothing."""

import pytest

from tests.support.builders import DAY, ago, bundle, copy, origins, query, report_of, runs, seen, stream, task
from tests.support.readings import blamed_queries, invariant_results, window_starts
from tests.support.rule_cases.silent import REDEPLOYED, STOPPED, writing


def test_a_task_that_writes_nothing_needs_a_backfill():
    report = report_of(writing(*STOPPED), query("CREATE OR REPLACE PROCEDURE other() RETURNS TEXT AS 'x'", 199))
    assert origins(report) == ["T"] and blamed_queries(report) == [REDEPLOYED[1]["query_id"]]
    assert window_starts(report) == {"OUT": (ago(244.9), False)}


@pytest.mark.parametrize(("end", "result"), [(0, "pass"), (100, "fail")])
def test_the_backfill_of_empty_runs_must_reach_the_first_run_that_writes_again(end, result):
    deployed = query(REDEPLOYED[1]["query_text"], 260)
    later = writing(*STOPPED, 700, change=deployed)
    earlier = [row for row in later if row[1].get("start_time", row[1].get("scheduled_time", "")) < ago(30)]
    settings = {"backfills": [{"object": "D.S.OUT", "start": ago(DAY), "end": ago(end), "reason": "Reloaded."}]}
    found = invariant_results(bundle(earlier, at=30), bundle(later), settings=settings)
    assert (found["writes_rows"], found["empty_runs_backfilled"]) == ("pass", result)


@pytest.mark.parametrize(("earlier_runs", "stalled"), [((170, 110, 50), False), ((52, 51, 50), True)])
def test_a_triggered_task_may_wait_as_long_as_it_always_has(earlier_runs, stalled):
    triggered = task("T", "INSERT INTO out SELECT * FROM st", gate="ST", schedule=None)
    report = report_of(stream("ST"), triggered, runs("T", *earlier_runs), copy(None, 45))
    assert bool(seen(report, "TASK_STALLED")) == stalled
