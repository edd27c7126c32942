from pipeline_guardian.flow.comparison import Comparison
from pipeline_guardian.flow.meters import Meter
from tests.support.rule_cases.breaks import loses
from tests.support.threshold_cases import severity


def compared(written, sent=None):
    """Hourly rows, oldest first. The input gets 1,000 an hour, and both are known until an hour after the last."""

    def meter(amounts):
        rows = {hour * 3600.0: amount for hour, amount in enumerate(amounts) if amount}
        return Meter(rows, rows, 0.0, len(amounts) * 3600.0)

    return Comparison(meter(sent or [1000] * len(written)), meter(written))


def stops(pattern, silent_hours):
    return bool(compared(pattern * (336 // len(pattern)) + [0] * silent_hours).stop())


def after_a_dip(missing):
    """Of 900 rows once before."""
    return bool(compared([1000] * 100 + [100, 1900] + [1000] * 100 + [100] * missing).shortage())


def changed_to(rows):
    return compared([1000] * 200 + [rows] * 20)


def after_a_backfill(extra):
    """Which is set beside an earlier hour of 1,000 rows too many."""
    return bool(compared([1000] * 150 + [2000, 1000, 1000 + extra] + [1000] * 50 + [100] * 5).shortage())


SIDES = {
    "FEWEST_PAST_WRITES": (lambda writes: compared([1000] * writes).drives_the_output(), {3: False, 4: True}),
    "STEADY_WAIT_FACTOR": (lambda hours: stops([0] * 23 + [24_000], hours), {31: False, 32: True}),
    "UNEVEN_WAIT_FACTOR": (lambda hours: stops([0] * 9 + [1, 1, 1, 1, 1], hours), {41: False, 42: True}),
    "WAIT_MARGIN": (lambda hours: stops([0, 0, 0, 4000], hours), {6: False, 7: True}),
    "SHORT_SHARE": (lambda rows: changed_to(rows).shortage().is_slight, {690: False, 710: True}),
    "DOUBLED_MULTIPLE": (lambda rows: changed_to(rows).excess().is_slight, {1390: True, 1410: False}),
    "SLIGHT_SHARE": (lambda rows: bool(changed_to(rows).shortage()), {890: True, 910: False}),
    "ONE_OFF_MULTIPLE": (after_a_backfill, {2900: False, 3100: True}),
    "OVER_PAST_DIFFERENCES": (after_a_dip, {2: False, 4: True}),
    "REMOVED_SHARE": (
        lambda rows: severity("ROWS_REMOVED", loses(rows, 1, left=1_000_000 - rows)),
        {99_000: "medium", 103_000: "high"},
    ),
}
