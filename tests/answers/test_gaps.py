"""What the evidence does not show is said."""

from tests.support.builders import HOUR, MISSING, broken, query, report_of, run, runs, status, task


def test_no_evidence_is_not_health():
    report = report_of(task("T"))
    assert (report["verdict"], report["evidence_complete"]) == ("no_matching_signal", False)
    assert any("TASK_HISTORY(" in gap for gap in report["evidence_gaps"])


def test_an_unknown_state_is_a_gap():
    report = report_of(task("T", state="hibernating"), run("T", 5, state="WOBBLY"), status("P", "DOZING"))
    assert all(any(word in gap for gap in report["evidence_gaps"]) for word in ("HIBERNATING", "WOBBLY", "DOZING"))


def test_without_query_history_a_gap_says_that_changes_were_not_checked():
    def says_so(*rows):
        return any("who changed what" in gap for gap in report_of(*rows)["evidence_gaps"])

    assert says_so(broken(MISSING))
    assert not says_so(broken(MISSING), query("SELECT 1", 5))
    assert not says_so(task("T"), runs("T", 5, 5 + HOUR))
