"""Changes to the evidence that must change nothing else."""

import json
import random
import re
from datetime import date, timedelta

import pytest

from pipeline_guardian import analyze
from tests.support.builders import INCIDENTS, load_case

pytestmark = pytest.mark.parametrize("path", INCIDENTS, ids=lambda path: path.stem)


def with_rows(evidence, change):
    return evidence | {"datasets": {name: change(rows) for name, rows in evidence["datasets"].items()}}


def as_objects(path):
    def objects(rows):
        return (
            rows if isinstance(rows, list) else [dict(zip(rows["columns"], row, strict=True)) for row in rows["rows"]]
        )

    return with_rows(load_case(path)["evidence"], objects)


def test_row_order_changes_no_byte(path):
    evidence, chance = as_objects(path), random.Random(path.stem)
    shuffled = with_rows(evidence, lambda rows: chance.sample(rows, len(rows)))
    shuffled["datasets"] = dict(reversed(shuffled["datasets"].items()))
    assert json.dumps(analyze(shuffled)) == json.dumps(analyze(evidence))


def test_column_case_changes_nothing(path):
    evidence, chance = as_objects(path), random.Random(path.stem)
    recased = with_rows(
        evidence, lambda rows: [{chance.choice([k.upper(), k.lower()]): v for k, v in r.items()} for r in rows]
    )
    assert analyze(recased) == analyze(evidence)


def test_renaming_objects_changes_only_their_names(path):
    evidence, chance = as_objects(path), random.Random(path.stem)
    report = analyze(evidence)
    # Only names that cannot also be a word of an error message or a column.
    names = sorted({name for node in report["nodes"] if re.fullmatch(r"\w+_\w+", name := node["id"].split(".")[-1])})
    new = {name: f"{chance.choice('AMZ')}{number}_NEW" for number, name in enumerate(names)}

    def renamed(value):
        return json.loads(re.sub(r"(\\n)|\w+", lambda word: new.get(word[0].upper(), word[0]), json.dumps(value)))

    def essence(diagnosed):
        findings = {f["id"]: [f["code"], f["node_id"], f["severity"], f["cause"]] for f in diagnosed["findings"]}
        return [[findings[key] for key in incident["findings"]] for incident in diagnosed["incidents"]], diagnosed[
            "edges"
        ]

    def unordered(incidents, edges):
        return sorted(map(sorted, incidents)), sorted(map(str, edges))

    assert unordered(*essence(analyze(renamed(evidence)))) == unordered(*renamed(essence(report)))


def test_shifting_all_times_shifts_the_report(path):
    evidence, days = as_objects(path), timedelta(weeks=52 * random.Random(path.stem).choice([-1, 1]))

    # Whole weeks keep the weekday, and a whole year keeps the season, which cron schedules depend on.
    def shifted(value):
        text = re.sub(
            r"20\d\d-\d\d-\d\d(?=[T ]\d)", lambda day: str(date.fromisoformat(day[0]) + days), json.dumps(value)
        )
        return json.loads(text)

    assert analyze(shifted(evidence)) == shifted(analyze(evidence))


def test_removing_a_dataset_never_looks_more_complete(path):
    evidence = as_objects(path)
    evidence["coverage"] = {name: {"status": "collected"} for name in evidence["datasets"]}
    whole = analyze(evidence)
    for name in evidence["datasets"]:
        less = {
            key: {other: v for other, v in evidence[key].items() if other != name} for key in ("datasets", "coverage")
        }
        report = analyze(evidence | less)
        assert report["evidence_complete"] <= whole["evidence_complete"]
        assert report["graph_complete"] <= whole["graph_complete"], name
