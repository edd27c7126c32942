"""The JUnit view."""

from xml.etree import ElementTree

from tests.support.samples import FAILING_TASK


def test_junit_fails_from_the_gates_severity(output):
    suite = ElementTree.fromstring(
        output("analyze", "--format", "junit", "--fail-on", "critical", FAILING_TASK, code=1)
    )
    assert [case.get("name") for case in suite.iter("testcase") if case.find("failure") is not None] == [
        "STREAM_STALE_SOON"
    ]
    assert suite.get("failures") == "1"
