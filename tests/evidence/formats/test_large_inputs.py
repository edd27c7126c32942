"""A large input is packed and read a batch at a time. It must give what the same rows give when read one by one."""

import csv
import io
import json
import random

import pytest

from pipeline_guardian import EvidenceError, analyze
from pipeline_guardian.evidence.formats.documents import NamedInput
from pipeline_guardian.evidence.formats.large_json import decode_large_json
from pipeline_guardian.evidence.formats.pastes.decoding import whole_json
from pipeline_guardian.evidence.formats.pastes.long_tables import LongTable
from pipeline_guardian.evidence.formats.receipt import digest
from pipeline_guardian.evidence.packed import PackedArray
from tests.support.builders import BAD_NUMBER, ago, bundle, run, task


def history(count=3300):
    runs = [run(f"T{n % 7}", 5 + n, query_id=f"query-{n}", query_text='SELECT\n"a",\n\n1') for n in range(count)]
    return bundle(task("T0"), runs[::-1], run("T3", 2, BAD_NUMBER, query_id="last", query_text="SELECT 2"))


def outcome(evidence):
    try:
        return analyze([NamedInput("rows", evidence)], as_of=ago(0))
    except EvidenceError as error:
        return str(error)


def as_lists(rows):
    return {"columns": list(rows[0]), "rows": [[row.get(column) for column in rows[0]] for row in rows]}


CHANGES = {
    "nothing": lambda rows: None,
    "a bad time": lambda rows: rows[2500].update(completed_time="soon"),
    "a time with no zone": lambda rows: rows[2500].update(completed_time="2026-03-11 10:00:00"),
    "another zone": lambda rows: rows[-1].update(scheduled_time="2026-03-11 04:58:00.000 -0700"),
    "a failure in the middle": lambda rows: rows[1500].update(name="LONE", state="FAILED", error_message='a "b"\nc'),
    "an unknown state": lambda rows: rows[2100].update(state="MELTED"),
    "a missing key": lambda rows: rows[1200].pop("error_message"),
    "one date that settles another": lambda rows: (
        rows[1500].update(completed_time="25/02/2026 10:00"),
        rows[2500].update(completed_time="03/02/2026 10:00"),
    ),
    "names cut short": lambda rows: [rows[number].update(name="LONG_NA...") for number in (1500, 2500)],
    "no name": lambda rows: rows[2200].update(name=None),
    "nulls as text": lambda rows: rows[2300].update(completed_time="NULL", error_message="\\N"),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("shape", ["objects", "lists", "bare"])
def test_packed_json_reads_as_plain_json_does(shape, change):
    evidence = history()
    CHANGES[change](rows := evidence["datasets"]["task_history"])
    evidence["datasets"]["task_history"] = as_lists(rows) if shape == "lists" else rows
    evidence = rows if shape == "bare" else evidence
    packed = decode_large_json(json.dumps(evidence).encode())
    held = packed if shape == "bare" else packed["datasets"]["task_history"]
    assert isinstance(held["rows"] if shape == "lists" else held, PackedArray)
    assert outcome(packed) == outcome(evidence)


@pytest.mark.parametrize("odd", [7, None, [1], {}, {'a "b"': 1}, {"name": "T", "NAME": "U"}])
@pytest.mark.parametrize("shape", [list, as_lists])
def test_an_odd_row_among_many_gives_the_same_answer(shape, odd):
    evidence = history(2200)
    rows = evidence["datasets"]["task_history"] = shape(evidence["datasets"]["task_history"])
    (rows["rows"] if shape is as_lists else rows)[1500] = odd
    assert outcome(decode_large_json(json.dumps(evidence))) == outcome(evidence)


@pytest.mark.parametrize("shape", [list, as_lists])
def test_packing_keeps_a_receipt_s_digest(shape):
    receipt = history()
    rows = receipt["datasets"]["task_history"]
    rows[1200] = {"é": [1.5, {"b": 10**30, "a": None}]}
    receipt["datasets"]["task_history"] = shape(rows)
    assert digest(decode_large_json(json.dumps({"collector_receipt": receipt}))["collector_receipt"]) == digest(receipt)


def as_csv(rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([as_lists(rows)["columns"], *as_lists(rows)["rows"]])
    return text.getvalue()


def read_both_ways(text, monkeypatch):
    in_batches = outcome(text)
    with monkeypatch.context() as patch:
        patch.setattr(LongTable, "take_plain_rows", lambda self, start: start)
        return in_batches, outcome(text)


@pytest.mark.parametrize("change", CHANGES)
def test_a_long_csv_reads_as_it_does_line_by_line(change, monkeypatch):
    CHANGES[change](rows := history()["datasets"]["task_history"])
    in_batches, by_line = read_both_ways(as_csv(rows, ","), monkeypatch)
    assert in_batches == by_line
    assert any(finding["node_id"] == "D.S.T3" for finding in in_batches["findings"])


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_line_that_is_no_row_is_treated_alike(delimiter, monkeypatch):
    lines = as_csv(history(2300)["datasets"]["task_history"], delimiter).split("\r\n")
    chance = random.Random(delimiter)
    for odd in ["", lines[0], "a remark", delimiter * 10, delimiter.join(["---"] * 11), '"open', "```", "\ud800"]:
        place = chance.randrange(1001, 2200)
        in_batches, by_line = read_both_ways("\n".join([*lines[:place], odd, *lines[place:]]), monkeypatch)
        assert in_batches == by_line, odd


def test_reading_packed_rows_leaves_them_as_they_were():
    rows = history()["datasets"]["task_history"]
    unnamed = [{column: cell for column, cell in row.items() if column != "name"} for row in rows]
    packed = decode_large_json(json.dumps(unnamed))
    assert outcome(packed) == outcome(unnamed)
    assert packed.unpacked() == unnamed


@pytest.mark.parametrize("cell", ['"plain"', '"a\ttab"', '"\\ud800"', "1e999", str(10**30)])
def test_large_json_reads_as_small_json_does(cell):
    assert whole_json(f"[{cell}{' ' * 5_000_000}]") == json.loads(f"[{cell}]", strict=False)
