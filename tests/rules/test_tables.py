"""The rules about a table's rows."""

import pytest

from tests.support.builders import ago, copy, faults, report_of, seen


@pytest.mark.parametrize(("key", "expected"), [(["id"], ["high"]), ([], ["medium"]), (["other"], [])])
def test_a_duplicate_count_metric_depends_on_the_key(key, expected):
    metric = {
        "table_database": "D",
        "table_schema": "S",
        "table_name": "SRC",
        "metric_name": "DUPLICATE_COUNT",
        "argument_names": '["ID"]',
        "value": "3",
    }
    report = report_of(("data_metrics", metric), settings={"objects": {"SRC": {"key": key}}})
    assert [finding["severity"] for finding in faults(report)] == expected


@pytest.mark.parametrize(
    ("later", "columns", "is_twice"),
    [
        ("00.035", {}, False),
        ("00.999", {"pipe_name": None}, False),
        ("04", {"pipe_received_time": ago(6)}, False),
        ("04", {}, True),
        ("00.035", {"pipe_name": "Q"}, True),
        ("00.035", {"row_count": 7}, True),
    ],
)
def test_one_load_may_have_two_stamps(later, columns, is_twice):
    second = "copy_history", copy("P", 5, last_load_time=ago(5).replace("00Z", f"{later}Z"))[1] | columns
    assert bool(seen(report_of(copy("P", 5, pipe_received_time=ago(6)), second), "DUPLICATE_DELIVERY")) == is_twice
