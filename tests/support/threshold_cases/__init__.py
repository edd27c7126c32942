"""For each threshold: a scenario, and what it gives just below and just above. Times are minutes unless named."""

from tests.support.builders import report_of


def severity(code, *rows, field="severity"):
    return next((finding[field] for finding in report_of(*rows)["findings"] if finding["code"] == code), None)


def cause(code, *rows):
    return severity(code, *rows, field="cause")
