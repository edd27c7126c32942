"""Rows are read a column at a time, with the same result."""

import random

import pytest
from jsonschema import Draft202012Validator

from pipeline_guardian import EvidenceError
from pipeline_guardian.evidence.batches import Batch, batches_of
from pipeline_guardian.evidence.formats.envelopes import check_envelope
from pipeline_guardian.evidence.formats.schemas import load_schema
from pipeline_guardian.evidence.rows import Origin, Row

ODD = [None, False, [], "", "null", " None ", "N/A", "x", 1.5, [1], {"a": 1}, "a\nb"]
TIMES = ["2026-03-10 02:00:00.123 -0700", "2026-03-10T09:00:00Z", "2026-03-10 09:00:00.000 Z", "1970-01-01T00:00:00Z"]
CELLS = [
    (Batch.times, Row.time, [*TIMES, "2026-03-10 09:00", 1773133200, "9999-12-31T00:00:00Z", "\n".join(TIMES[:2])]),
    (Batch.counts, Row.count, [0, 7, -7, "1,200", 10**20]),
    (Batch.texts, Row.text, ["a long enough text", "another long one", 12]),
]


def outcome(read):
    try:
        return read()
    except EvidenceError as error:
        return str(error)


@pytest.mark.parametrize(("by_column", "by_row", "plain"), CELLS)
@pytest.mark.parametrize("seed", range(3))
def test_a_column_reads_as_its_rows_do(by_column, by_row, plain, seed):
    chance = random.Random(seed)
    for _ in range(300):
        cells = chance.choices(plain, k=2) + chance.choices(ODD, k=chance.randrange(2))
        (batch,) = batches_of([{"C": cell} for cell in cells], Origin("rows"))
        expected = outcome(lambda batch=batch: [by_row(row, "c") for row in batch])
        assert outcome(lambda batch=batch: by_column(batch, "c")) == expected


def test_rows_with_different_keys_keep_their_places():
    rows = [{"a": number} if number % 3 else {"a": number, "b": 0} for number in range(2500)]
    read = [(row.position, row.count("a")) for batch in batches_of(rows, Origin("rows")) for row in batch]
    assert sorted(read) == [(number, number) for number in range(2500)]


@pytest.mark.parametrize("seed", range(3))
def test_the_quick_check_of_an_envelope_passes_nothing_that_its_schema_refuses(seed):
    chance, schema = random.Random(seed), Draft202012Validator(load_schema("evidence"))
    keys = [*load_schema("evidence")["properties"], "columns", "rows", "status", "source", "window", "start"]

    def anything(depth):
        if depth and chance.random() < 0.7:
            return {key: anything(depth - 1) for key in chance.sample(keys, 2)}
        return chance.choice([None, True, 1, 1.5, "denied", "x", [], (), {}])

    for _ in range(400):
        envelope = {"datasets": {}, chance.choice(keys): anything(3)}
        assert (outcome(lambda envelope=envelope: check_envelope(envelope, "")) is None) == schema.is_valid(envelope)
