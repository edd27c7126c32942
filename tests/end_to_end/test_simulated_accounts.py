"""A few seeds of the benchmarks."""

from tests.bench import accuracy, changes, coverage, recoveries


def test_in_simulated_accounts_the_guilty_change_is_first_and_no_innocent_one_is_listed():
    totals, (ours, _) = changes.measure(range(2))
    assert (ours["first"] >= 0.95 * totals["by_a_change"] > 0, ours["wrong"]) == (True, 0)


def test_simulated_faults_are_found_and_healthy_objects_are_left_alone():
    score = coverage.measure(range(3))
    assert (score["found"], score["false"]) == (score["planted"], 0)
    assert score["planted"] > 20


def test_simulated_accounts_have_their_faults_found_and_raise_nothing_else_high():
    scores, planted, _ = accuracy.measure(range(2), objects=150)
    assert (scores[0].found, scores[0].false, scores[0].extra) == (planted, 0, 0)
    assert planted > max(baseline.found for baseline in scores[2:])


def test_in_simulated_outages_verify_never_passes_while_rows_are_missing():
    totals = recoveries.measure(range(150))
    assert (totals["passed with rows missing"], totals["window starts too late"]) == (0, 0)
    assert min(totals["rows missing"], totals["passed with none missing"]) > 30
