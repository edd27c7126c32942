from pipeline_guardian.flow.shortfall import find_shortfall
from tests.support.builders import BAD_NUMBER, HOUR, NOW, ago, run, task
from tests.support.threshold_cases import severity

END = int(NOW.timestamp() // 3600)


def hourly(pattern, **columns):
    """One run an hour, oldest first: x fails, and a dot succeeds."""
    outcomes = enumerate(reversed(pattern))
    return [task("T", **columns), [run("T", 5 + HOUR * n, BAD_NUMBER if mark == "x" else None) for n, mark in outcomes]]


def shift(pattern):
    return severity("FAILURE_RATE_SHIFT", hourly(pattern))


def one_in(period, failures, before="." * 600):
    return shift(before + ("x" + "." * (period - 1)) * failures)


def from_one_in(period):
    """To one in three."""
    return one_in(3, 60, ("x" + "." * (period - 1)) * 50)


def mentions_a_change(minutes_before):
    pattern = "." * 100 + "x." * 15
    rows = hourly(pattern, created_on=ago(5 + 29 * HOUR + minutes_before))
    return "Just before" in severity("FAILURE_RATE_SHIFT", rows, field="evidence")


def shortfall(amounts):
    """Rows in each hour, oldest first, up to a Wednesday noon. Gives whether it is sure, or None."""
    by_hour = {(END - len(amounts) + n) * 3600.0: rows for n, rows in enumerate(amounts)}
    found = find_shortfall(by_hour, END * 3600.0, 0.8)
    return found and found.sure


def dips_one_in(period, short_hours):
    return shortfall([0 if n % period == 1 else 100 for n in range(1, 655)] + [100] + [0] * short_hours)


def worked_twice_for(hours):
    return shortfall(([0] * 4 + [100] * hours + [0] * (20 - hours)) * 2 + [0] * 12)


def stopped_days_ago(days):
    return shortfall([100] * 24 * 14 + [0] * int(24 * days))


def spread_over_the_day(rows):
    return shortfall(([1000] + [0] * 23) * 15 + ([0] + [rows] * 4 + [0] * 19) * 2)


SIDES = {
    "FEWEST_RUNS_FOR_A_RATE": (lambda runs: shift("." * 600 + ("x." * 10)[:runs]), {19: None, 20: "high"}),
    "FEWEST_FAILURES_FOR_A_RATE": (lambda failures: one_in(5, failures), {4: None, 5: "medium"}),
    "FEWEST_SPELLS": (lambda spells: shift("." * 600 + "xxxxxx." * spells), {3: None, 4: "high"}),
    "RATE_FACTOR": (from_one_in, {11: None, 13: "high"}),
    "MISSING_FAILURES": (lambda quiet: shift("." * 600 + "x." * 40 + "." * quiet), {7: "high", 9: None}),
    "UNLIKELY_SHIFT": (lambda before: one_in(4, 5, "." * before), {54: None, 55: "medium"}),
    "CERTAIN_SHIFT": (lambda before: one_in(3, 7, "." * before), {89: "medium", 90: "high"}),
    "OFTEN": (lambda period: one_in(period, 12), {4: "high", 5: "medium"}),
    "CHANGE_BEFORE": (mentions_a_change, {359: True, 361: False}),
    "CHANGE_AFTER": (mentions_a_change, {-61: False, -59: True}),
    "VOLUME_LOOKS_BACK": (stopped_days_ago, {26: True, 28: None}),
    "FEWEST_USUAL_HOURS": (worked_twice_for, {4: None, 5: True}),
    "FEWEST_SHORT_HOURS": (lambda hours: shortfall([100] * 400 + [0] * hours), {2: None, 3: True}),
    "UNLIKELY_SHORTFALL": (lambda period: dips_one_in(period, 3), {11: None, 13: False}),
    "CERTAIN_SHORTFALL": (lambda period: dips_one_in(period, 4), {17: False, 19: True}),
    "MOVED_TO_OTHER_HOURS": (spread_over_the_day, {95: False, 105: None}),
}
