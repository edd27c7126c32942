"""Plays every kind of fix with several seeds, and once more without its backfill."""

from collections import Counter, defaultdict
from multiprocessing import get_context

from tests.support.rehearsal.faults import FAULTS, KINDS
from tests.support.rehearsal.play import rehearse, workplace

SEEDS, SEED_WITHOUT_THE_BACKFILL = range(100, 105), 105
_COLUMNS = ("rehearsals", "rows differ", "second run changed rows", "`verify` exits 0")
_WITHOUT = ("rows differ with no backfill", "`verify` exits 0 all the same")


def measure(kind):
    counts = Counter()
    with workplace() as place:
        for seed in SEEDS:
            outcome = rehearse(*kind, seed, *place)
            results = (True, bool(outcome.differences), outcome.changed_again, outcome.verify_exit == 0)
            counts.update(dict(zip(_COLUMNS, results, strict=True)))
        outcome = rehearse(*kind, SEED_WITHOUT_THE_BACKFILL, *place, with_the_backfill=False)
    if outcome.differences:
        counts.update(dict(zip(_WITHOUT, (True, outcome.verify_exit == 0), strict=True)))
    return counts


def table():
    totals, columns = defaultdict(Counter), (*_COLUMNS, *_WITHOUT)
    with get_context("fork").Pool() as pool:
        for (fault, _), counts in zip(KINDS, pool.imap(measure, KINDS), strict=True):
            totals[fault].update(counts)
    yield from (f"| fault | pipelines | {' | '.join(columns)} |", "|---" * (len(columns) + 2) + "|")
    rows = [(fault, len(FAULTS[fault][1]), counts) for fault, counts in totals.items()]
    for fault, variants, counts in [*rows, ("all", len(KINDS), sum(totals.values(), Counter()))]:
        yield f"| {fault} | {variants} | {' | '.join(str(counts[column]) for column in columns)} |"
