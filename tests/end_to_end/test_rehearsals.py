"""The printed script, run among other traffic, stopped halfway and run again, leaves the rows of an unbroken twin."""

import pytest

from tests.support.rehearsal.faults import FAULTS, KINDS
from tests.support.rehearsal.play import rehearse, workplace

# Odd and even seeds take turns, and so do the collector and raw rows.
EVERY_KIND = [pytest.param(*kind, seed, marks=pytest.mark.rehearsal) for seed, kind in enumerate(KINDS)]
A_FEW = [
    ("replaced source", "change log", 102),
    ("stale stream", "mirror", 0),
    ("lost its grant, on the clock", "append", 1),
    ("replaced stage", "for 9 days", 2),
]
LOSE_ROWS = [fault for fault in FAULTS if fault not in ("suspended, on a stream", "paused pipe", "replaced source")]


@pytest.fixture(scope="module")
def place():
    with workplace() as place:
        yield place


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "variant", "seed"), [*A_FEW, *EVERY_KIND])
def test_the_table_ends_as_if_nothing_had_broken(fault, variant, seed, place):
    outcome = rehearse(fault, variant, seed, *place)
    assert (outcome.differences, outcome.changed_again, outcome.verify_exit) == ([], False, 0), outcome.said


@pytest.mark.rehearsal
@pytest.mark.parametrize("fault", LOSE_ROWS)
def test_without_the_backfill_verify_does_not_pass(fault, place):
    outcome = rehearse(fault, next(iter(FAULTS[fault][1])), 1, *place, with_the_backfill=False)
    assert outcome.differences and outcome.verify_exit != 0, outcome.said
