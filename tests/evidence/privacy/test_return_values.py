"""An error that a procedure returned and did not raise."""

import pytest

from pipeline_guardian import analyze
from tests.support.builders import bundle, faults, run, task


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("Checked 40 jobs, none failed", []),
        ("The lookup failed to match some rows", [("medium", "suspected")]),
        ("ERROR: the upload was refused", [("high", "derived")]),
        ('{"status": "FAILED"}', [("high", "derived")]),
        ("Caught: Numeric value 'a' is not recognized", [("high", "derived")]),
    ],
)
def test_prose_in_a_return_value_is_only_suspected(value, expected, server, collect):
    evidence = bundle(task("T"), run("T", 5, return_value=value))
    server.load(evidence)
    for given in (evidence, collect()):
        assert [(found["severity"], found["confidence"]) for found in faults(analyze(given))] == expected
