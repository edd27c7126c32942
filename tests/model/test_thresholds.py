"""Every threshold has a case on each side of it, and those cases notice when it moves."""

import pytest

from pipeline_guardian import analyze
from pipeline_guardian.model import thresholds
from tests.support.builders import DAY, HOUR, bundle, copy, dynamic, pipe, seen, status, stream, suspended
from tests.support.threshold_cases import baselines, breaks, dormancy, incidents, pipes, reasons, runs, severity

SIDES = runs.SIDES | pipes.SIDES | baselines.SIDES | breaks.SIDES | dormancy.SIDES | incidents.SIDES | reasons.SIDES
NAMES = [name for name in vars(thresholds) if name.isupper() and name not in ("MINUTE", "HOUR", "DAY")]


def answers(name):
    scenario, sides = SIDES[name]
    return {value: scenario(value) for value in sides}


@pytest.mark.parametrize("name", NAMES)
def test_each_side_of_a_threshold(name):
    assert answers(name) == SIDES[name][1]


@pytest.mark.parametrize("direction", ["lower", "higher"])
@pytest.mark.parametrize("name", NAMES)
def test_a_moved_threshold_changes_an_answer(monkeypatch, name, direction):
    value = getattr(thresholds, name)
    factor = 10 if value < 0.01 else 2
    if isinstance(value, int):
        moved = value + 1 if direction == "higher" else value - 1
    else:
        moved = value * factor if direction == "higher" else value / factor
    monkeypatch.setattr(thresholds, name, moved)
    assert answers(name) != SIDES[name][1]


@pytest.mark.parametrize(
    ("code", "rows", "below", "above", "expected"),
    [
        ("LAG_BREACH", lambda age: [dynamic("DT", lag="100 minutes", age=age)], 119, 121, (None, "high")),
        ("STREAM_STALE_SOON", lambda hours: [stream("ST", left=hours * HOUR)], 47, 49, ("critical", None)),
        ("PIPE_BACKLOG", lambda age: [pipe("P"), status("P", pending=5, oldest=age)], 14, 16, (None, "high")),
        ("TASK_SUSPENDED", lambda days: [suspended("T", days * DAY)], 29, 31, ("high", "low")),
    ],
)
def test_each_side_of_a_default_setting(code, rows, below, above, expected):
    assert (severity(code, rows(below)), severity(code, rows(above))) == expected


@pytest.mark.parametrize(("period", "expected"), [(11, "medium"), (12, None)])
def test_each_side_of_the_default_failure_rate(period, expected):
    assert baselines.one_in(period, 12) == expected


@pytest.mark.parametrize(("rate", "found"), [(0.2, True), (0.21, False)])
def test_a_failure_rate_in_the_settings_is_taken_as_it_is(rate, found):
    evidence = bundle(baselines.hourly("." * 600 + "x...." * 12))
    assert bool(seen(analyze(evidence, settings={"thresholds": {"failure_rate": rate}}), "FAILURE_RATE_SHIFT")) is found


@pytest.mark.parametrize(("rows", "expected"), [(19, "high"), (21, None)])
def test_each_side_of_the_default_volume_drop(rows, expected):
    loads = [copy("P", hours * HOUR + 5, row_count=100 if hours > 12 else rows) for hours in range(360)]
    assert severity("VOLUME_CLIFF", loads) == expected
