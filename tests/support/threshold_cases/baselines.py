from pipeline_guardian.flow.shortfall import find_shortfall, find_spike
from tests.support.builders import BAD_NUMBER, HOUR, NOW, ago, copy, pipe, report_of, run, task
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
    loads = [copy("P", hours * HOUR + 5, row_count=900 if hours >= 8 else 20) for hours in range(240)]
    made = pipe("P", created_on=ago(8 * HOUR + minutes_before), notification_channel=None)
    return bool(report_of(made, loads)["incidents"][0]["changes"])


def by_hour(amounts, end=END):
    """Rows in each hour, oldest first, up to a Wednesday noon."""
    return {(end - len(amounts) + n) * 3600.0: rows for n, rows in enumerate(amounts)}, end * 3600.0


def shortfall(amounts, end=END):
    """Whether it is sure, or None."""
    found = find_shortfall(*by_hour(amounts, end), 0.8)
    return found and found.sure


def spike(amounts):
    return find_spike(*by_hour(amounts)) is not None


def batches(*days):
    """One a day, the last of them five hours ago."""
    return [rows for total in days for rows in [0] * 19 + [total] + [0] * 4]


def stopped_days_ago(days):
    return shortfall([100] * 24 * 14 + [0] * int(24 * days))


def busy_on_two_weekdays(weeks):
    """They bring ten times what the others do, until this week."""
    return shortfall(batches(*[100, 100, 100, 100, 100, 1000, 1000] * weeks, *[100] * 7))


def silent_until_sunday(hours):
    """It was first seen on the Sunday before, at 15:00."""
    return shortfall([100] * (168 - hours) + [0] * hours, END + 4 * 24 + 3)


def thin_evening(rows):
    day = [100] * 12 + [rows] * 12
    return shortfall(day * 29 + day[:12] + [0] * 12)


def after_holidays(usual, stray=0, thin=(1, 1)):
    days = [0 if day in (9, 10, 11) else usual - stray * (day % 3 == 0) for day in range(33)]
    return shortfall(batches(*days, *thin))


def one_clear_day_and_one_of(rows):
    return shortfall(batches(*[500 - 250 * (day % 4 == 0) for day in range(33)], 1, rows))


def one_batch_of(rows):
    return shortfall(batches(*[10_000] * 33, rows)) is not None


def thin_after_a_day_of(rows, hours):
    return shortfall([100] * 300 + [rows] * 48 + [100] * 400 + [10] * hours)


def three_thin_batches(stray):
    return shortfall(batches(*[1000 - stray * (day % 4 == 0) for day in range(32)], 150, 150, 150))


def uneven(stray, rows):
    """Six hours of so many rows, where days stray this far from 1,000 an hour."""
    return shortfall([1000 - stray * (hour // 24 % 3 == 0) for hour in range(720)] + [rows] * 6)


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
    "VOLUME_LOOKS_BACK": (stopped_days_ago, {31: True, 35: None}),
    "FEWEST_WEEKS": (busy_on_two_weekdays, {2: None, 3: False}),
    "CLOSED_DAY": (silent_until_sunday, {34: True, 36: None}),
    "FEWEST_USUAL_HOURS": (lambda days: shortfall(batches(*[100] * days, *[0] * 9)) is None, {4: True, 5: False}),
    "SMALLEST_SHORTFALL": (thin_evening, {10: None, 12: True}),
    "SLIVER": (one_batch_of, {500: True, 501: False}),
    "ODD_EVENT": (one_clear_day_and_one_of, {25: False, 35: None}),
    "LEAST_SPREAD": (lambda days: shortfall([100] * 24 * days + [2] * 8), {4: None, 5: False, 8: False, 9: True}),
    "FAR_OUT": (lambda stray: after_holidays(1000, stray, [60] * 3), {550: False, 580: None}),
    "FEW_ROWS": (after_holidays, {29: None, 30: False}),
    "UNLIKELY_SHORTFALL": (lambda stray: uneven(stray, 10), {285: False, 300: None}),
    "LONG_SHORTFALL": (lambda hours: thin_after_a_day_of(30, hours) is None, {41: True, 42: False}),
    "UNLIKELY_LONG_SHORTFALL": (three_thin_batches, {680: False, 710: None}),
    "CERTAIN_SHORTFALL": (lambda stray: uneven(stray, 10), {150: True, 165: False}),
    "CLEARLY_SHORT": (lambda rows: shortfall(batches(*[100] * 30, rows, rows)), {15: False, 17: None}),
    "SPIKE_FACTOR": (lambda rows: spike([100] * 700 + [rows] * 48), {169: False, 171: True}),
    "SHORTEST_SPIKE": (lambda hours: spike([100] * 700 + [200] * hours), {35: False, 36: True}),
    "SPIKE_BECOMES_USUAL": (lambda hours: spike([100] * 600 + [200] * hours), {168: True, 169: False}),
}
