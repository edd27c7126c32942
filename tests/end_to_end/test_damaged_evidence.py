"""Damaged input crashes nothing, and never passes for health."""

import json
import random
from copy import deepcopy

import pytest
from jsonschema import Draft202012Validator

from pipeline_guardian import analyze, impact, verify
from pipeline_guardian.cli.main import main
from pipeline_guardian.evidence.formats.schemas import load_schema
from tests.support.builders import FIELD, IMPACT, INCIDENTS, WHY, fixture_files, load_case
from tests.support.forms import FORMS, results_of

UNMENDED = fixture_files("verify/*/[nsw]*.json")


def denied(evidence, name):
    evidence["datasets"][name] = []
    evidence.setdefault("coverage", {})[name] = {"status": "denied"}


def truncated(evidence, name):
    rows = evidence["datasets"][name]
    evidence["datasets"][name] = rows[1::2] if isinstance(rows, list) else []
    evidence.setdefault("coverage", {})[name] = {"status": "truncated"}


def garbled(evidence, name):
    evidence["datasets"][f"{name[::-1]}_x"] = evidence["datasets"][name]
    evidence["datasets"][name] = []


def without_a_clock(evidence, _):
    evidence.pop("observed_at", None)


def with_hidden_bodies(evidence, _):
    evidence["datasets"].pop("procedures", None)
    for row in evidence["datasets"].get("tasks", ()):
        row.update({column: "CALL hidden()" for column in row if column.lower() == "definition"})


CORE = {"tasks", "task_history", "streams", "pipes", "pipe_status", "copy_history", "dynamic_tables"}


def damaged(evidence, damage, chance):
    copy = deepcopy(evidence)
    damage(copy, chance.choice(sorted(CORE & copy["datasets"].keys())))
    return copy


def passes(evidence):
    report = analyze(evidence)
    return report["verdict"] != "incident" and not report["collector_ingestion"]["partial"]


@pytest.mark.parametrize("damage", [denied, truncated, garbled, without_a_clock, with_hidden_bodies])
def test_damage_never_lets_an_incident_pass(damage):
    chance = random.Random(damage.__name__)
    bundles = {path.stem: load_case(path)["evidence"] for path in [*INCIDENTS, *WHY, *FIELD]}
    loud = {
        name: evidence
        for name, evidence in bundles.items()
        if isinstance(evidence, dict) and CORE & evidence.get("datasets", {}).keys() and not passes(evidence)
    }
    assert len(loud) > 70
    assert [name for name, evidence in loud.items() if passes(damaged(evidence, damage, chance))] == []


@pytest.mark.parametrize("damage", [denied, truncated, garbled, without_a_clock, with_hidden_bodies])
@pytest.mark.parametrize("path", UNMENDED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_damage_never_mends_an_incident(path, damage):
    before, after = load_case(path.with_name("before.json")), load_case(path)
    for seed in range(4):
        assert verify(before, damaged(after, damage, random.Random(seed)))["result"] != "mended"


def test_no_script_crashes_it():
    chance, schema = random.Random(7), Draft202012Validator(load_schema("report"))
    cases = [load_case(path) for path in IMPACT]
    for case in chance.choices(cases, k=150):
        words = " ".join(case["change"].values()).split(" ")
        for _ in range(3):
            words[chance.randrange(len(words))] = chance.choice([*words, "", ";", "(", "'", "{{ x }}"])
        report = impact({"sql_files": {"a.sql": " ".join(words)}}, case["evidence"])
        schema.validate(json.loads(json.dumps(report)))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.slow
def test_mutated_input_exits_0_or_2(seed, tmp_path, capsys):
    chance, path = random.Random(seed), tmp_path / "in"
    odd = [
        None,
        True,
        -1,
        1e308,
        10**30,
        "",
        " ",
        "[",
        "{}",
        "a.b.c.d",
        '"',
        "\ud800",
        [],
        [None],
        [[]],
        {},
        {"a": {}},
        "9999-12-31",
        "0001-01-01T00:00+14:00",
    ]

    def mutated(value):
        if chance.random() < 0.004:
            return chance.choice(odd)
        if isinstance(value, dict):
            return {key: mutated(item) for key, item in value.items() if chance.random() > 0.004}
        return [mutated(item) for item in value] if isinstance(value, list) else value

    for _ in range(60):
        evidence = load_case(chance.choice(INCIDENTS))["evidence"]
        if chance.random() < 0.5:
            data = bytearray(json.dumps(mutated(evidence)).encode())
        else:
            data = bytearray("\n".join(map(chance.choice(list(FORMS.values())), results_of(evidence))).encode())
            for _ in range(chance.randrange(1, 6)):
                at = chance.randrange(len(data) + 1)
                data[at : at + chance.choice([0, 1, 40, 5000])] = bytes(
                    chance.choices(b'\n\t",|+-[{0\xff', k=chance.randrange(3))
                )
        path.write_bytes(data)
        code = main(["analyze", str(path)])
        assert (code, capsys.readouterr().err.count("\n")) in ((0, 0), (2, 1))
