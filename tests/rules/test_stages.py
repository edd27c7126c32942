"""Rules run in stages, and depend on nothing but what earlier stages found."""

import random

import pytest

from pipeline_guardian import analyze
from pipeline_guardian.answers import examination
from pipeline_guardian.model.codes import Code
from pipeline_guardian.rules.catalog import RULE_BY_CODE, RULES
from tests.support.builders import INCIDENTS, load_case, snapshot


@pytest.mark.parametrize("seed", range(3))
def test_shuffling_the_rules_changes_no_report(monkeypatch, seed):
    cases = list(map(load_case, INCIDENTS))
    expected = list(map(analyze, cases))
    monkeypatch.setattr(examination, "RULES", random.Random(seed).sample(RULES, len(RULES)))
    assert list(map(analyze, cases)) == expected


def test_a_rule_cannot_ask_for_a_finding_of_its_own_stage(monkeypatch):
    paused = RULE_BY_CODE[Code.PIPE_PAUSED]
    nosy = paused._replace(check=lambda pipe, facts: facts.found(pipe, Code.PIPE_STOPPED))
    monkeypatch.setattr(examination, "RULES", [nosy if rule is paused else rule for rule in RULES])
    with pytest.raises(LookupError, match="PIPE_STOPPED is found in this stage or a later one"):
        analyze(snapshot({"id": "p", "kind": "pipe"}))
