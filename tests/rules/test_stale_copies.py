"""A table that is swapped for a copy of itself loses what it got after the copy was made."""

import pytest

from tests.support.builders import FROM_A_STREAM, HOUR, ago, query, report_of, seen, stream, table, task
from tests.support.rule_cases.breaks import APPEND, counts, usual

SWAP = "ALTER TABLE out SWAP WITH sorted"


def swapped(*more, copied=50 * HOUR, swap=SWAP, sql=FROM_A_STREAM):
    copy = query("CREATE TABLE sorted AS SELECT * FROM out ORDER BY at", copied)
    return report_of(
        task("T", sql), stream("ST"), table("OUT"), counts("OUT", usual), copy, query(swap, 10 * HOUR), *more
    )


@pytest.mark.parametrize("swap", [SWAP, "ALTER TABLE sorted RENAME TO out", "CREATE OR REPLACE TABLE out CLONE sorted"])
def test_the_rows_since_the_copy_are_missing(swap):
    report = swapped(swap=swap)
    (window,) = report["incidents"][0]["missed_windows"]
    assert seen(report, "LOST_TO_DDL") == ["LOST_TO_DDL OUT high source_replaced"]
    assert (window["start"], window["end"], window["catches_up"]) == (ago(50 * HOUR), ago(10 * HOUR), False)


@pytest.mark.parametrize(
    "report",
    [
        lambda: swapped(copied=10 * HOUR + 2),
        lambda: swapped(query("INSERT INTO sorted SELECT * FROM out WHERE at > '2026-03-09'", 10 * HOUR + 1)),
        lambda: swapped(query("INSERT INTO out SELECT * FROM sorted WHERE at > '2026-03-09'", 9 * HOUR)),
        lambda: swapped(sql=APPEND),
    ],
    ids=["a fresh copy", "topped up before", "topped up after", "its task goes back for them"],
)
def test_a_swap_that_loses_nothing(report):
    assert not seen(report(), "LOST_TO_DDL")
