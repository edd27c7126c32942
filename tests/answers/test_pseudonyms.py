"""Pseudonyms hide every name, and change no diagnosis."""

import json
import re

import pytest

from pipeline_guardian import analyze
from tests.support.builders import INCIDENTS, MISSING, WHY, broken, bundle, load_case, origins, report_of, run, task


@pytest.mark.parametrize("path", INCIDENTS, ids=lambda path: path.stem)
def test_pseudonyms_hide_every_name_and_change_no_diagnosis(path):
    evidence = load_case(path)["evidence"]
    plain, hidden = analyze(evidence), analyze(evidence, settings={"pseudonymize": True, "runbook": True})
    alias = {old["id"]: new["id"] for old, new in zip(plain["nodes"], hidden["nodes"], strict=True)}
    assert len(set(alias.values())) == len(alias)
    assert [(f["code"], alias[f["node_id"]]) for f in plain["findings"]] == [
        (f["code"], f["node_id"]) for f in hidden["findings"]
    ]
    ours = set(re.findall(r"\w+", json.dumps(report_of(run("T", 5, "e")))))
    names = {word for node in alias for word in re.findall(r"\w+", node)}
    assert names - ours
    assert (names - ours) & set(re.findall(r"\w+", json.dumps(hidden))) == set()
    assert not [f for f in hidden["findings"] if "/" in f["quoted"].get("file", "")]


def test_pseudonyms_are_stable_and_depend_on_the_key():
    def origin(*rows, key=""):
        return origins(report_of(run("T", 5, "e"), *rows, settings={"pseudonymize": True, "pseudonym_key": key}))

    assert origin() == origin(task("A")) != origin(key="k")


@pytest.mark.parametrize("path", WHY, ids=lambda path: path.stem)
def test_pseudonyms_cover_every_name_of_the_input(path):
    evidence = load_case(path)["evidence"]
    report = analyze(evidence, settings={"pseudonymize": True, "runbook": True})
    pairs = re.findall(r'"(\w*(?:name|owner|warehouse|_by|_user))": "([\w$]{4,})"', json.dumps(evidence), re.IGNORECASE)
    names = {value for column, value in pairs if column.lower() not in ("event_name", "granted_by")}
    ours = set(re.findall(r"\w+", json.dumps(analyze(bundle(broken(MISSING)), settings={"runbook": True}))))
    private = names - ours - {"SYSTEM", "PUBLIC"}
    assert private
    assert private & set(re.findall(r"[\w$]+", json.dumps(report))) == set()
