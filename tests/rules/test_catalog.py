"""Each code fires on its fault, and stays quiet on the situations that look like it."""

import json

import pytest

from pipeline_guardian import analyze
from pipeline_guardian.model.codes import Code
from pipeline_guardian.rules.catalog import INVARIANT_BY_CHECK, RULE_BY_CODE, RULES
from tests.support.builders import Deployed, bundle, seen
from tests.support.rule_cases import (
    baselines,
    breaks,
    deployments,
    dormancy,
    dynamic_tables,
    feeds,
    green,
    pipes,
    quotas,
    replay,
    review,
    silent,
    streams,
    tasks,
)

CASES = baselines.CASES | review.CASES | streams.CASES | tasks.CASES | dynamic_tables.CASES | pipes.CASES | replay.CASES
CASES |= quotas.CASES | breaks.CASES | feeds.CASES | deployments.CASES | silent.CASES | green.CASES | dormancy.CASES


@pytest.mark.parametrize(
    ("code", "expected", "evidence"),
    [pytest.param(code, want, rows, id=f"{code}: {why}") for code, cases in CASES.items() for want, why, rows in cases],
)
def test_rule(code, expected, evidence):
    settings = {"objects": {"PROMISED": {"freshness": "1h"}, "LOOSE": {"tolerance": 0.01}}}
    if isinstance(evidence, Deployed):
        report = evidence.report()
    elif isinstance(evidence, tuple):
        report = analyze(list(evidence))
    else:
        report = analyze(bundle(*evidence) if isinstance(evidence, list) else evidence, settings=settings)
    assert seen(report, code) == ([f"{code} {finding}" for finding in expected.split(", ")] if expected else [])


@pytest.mark.parametrize("code", RULE_BY_CODE)
def test_every_code_has_a_fault_and_a_near_miss(code):
    assert {expected is None for expected, _, _ in CASES[code]} == {True, False}


def test_every_code_has_its_own_rule():
    assert [rule.code for rule in RULES] == list(Code)


def test_every_invariant_has_a_check():
    assert {invariant.check for rule in RULES for invariant in rule.invariants} == set(INVARIANT_BY_CHECK)


@pytest.mark.parametrize("code", CASES)
def test_pseudonyms_leave_no_name_in_what_a_rule_writes(code):
    for expected, why, rows in CASES[code]:
        if expected and isinstance(rows, list):
            assert "D.S." not in json.dumps(analyze(bundle(*rows), settings={"pseudonymize": True})), why
