"""Every fixture that says what it expects gives that."""

import copy
import json

import msgspec
import pytest
from jsonschema import Draft202012Validator

from pipeline_guardian import analyze, impact
from pipeline_guardian.cli.main import main
from pipeline_guardian.evidence.formats.schemas import load_schema
from tests.support.builders import (
    COVERAGE,
    FIELD,
    IMPACT,
    INCIDENTS,
    LINEAGE,
    PROJECTS,
    ROOT,
    WHY,
    fixture_files,
    load_case,
)
from tests.support.expectations import (
    CommandCase,
    EvidenceCase,
    ImpactCase,
    ProjectCase,
    check_report,
    check_run,
    read_case,
)

RUNBOOK = {"runbook": True}
REPORT_SCHEMA = load_schema("report")
ACCOUNTS = INCIDENTS + LINEAGE + WHY + FIELD + COVERAGE
PASTES, LEAKS = fixture_files("pasted/*.json"), fixture_files("leaks/*.json")
GATES, FILES = fixture_files("gates/*.json"), fixture_files("files/*.json")
MESSAGES = ROOT / "fixtures/errors/messages.json"


def cases_in(path):
    content = load_case(path)
    return content if isinstance(content, list) else [content]


def test_every_file_with_an_expectation_is_run_here():
    expecting = {path for path in fixture_files("**/*.json") if b'"expect"' in path.read_bytes()}
    assert expecting == {*ACCOUNTS, *IMPACT, *PROJECTS, *PASTES, *LEAKS, *GATES, *FILES, MESSAGES}


@pytest.fixture(params=ACCOUNTS, ids=lambda path: path.stem, scope="module")
def account(request):
    """The case as its file has it, and the report on a copy of it."""
    case = read_case(request.param)
    return case, analyze(copy.deepcopy(case.evidence), settings=RUNBOOK)


def test_the_report_is_what_the_fixture_expects(account):
    case, report = account
    check_report(case.expect, report)


def test_evidence_and_report_fit_their_schemas(account):
    case, report = account
    if not isinstance(case.evidence, str):  # a paste has no schema
        Draft202012Validator(load_schema("evidence")).validate(case.evidence)
    Draft202012Validator(REPORT_SCHEMA).validate(json.loads(json.dumps(report)))
    assert list(report) == list(REPORT_SCHEMA["required"])


def test_every_finding_is_in_one_incident_and_has_a_chain(account):
    _, report = account
    findings, grouped = report["findings"], [key for incident in report["incidents"] for key in incident["findings"]]
    assert grouped == [finding["id"] for finding in findings]
    assert {finding["node_id"] for finding in findings} == {chain["endpoint"] for chain in report["causal_chains"]}


def test_analysis_leaves_its_argument_unchanged(account):
    case, report = account
    evidence = copy.deepcopy(case.evidence)
    assert analyze(evidence, settings=RUNBOOK) == report
    assert evidence == case.evidence


@pytest.mark.parametrize("case", [pytest.param(case, id=path.stem) for path in PASTES for case in cases_in(path)])
def test_a_paste_gives_its_findings(case):
    case = msgspec.convert(case, EvidenceCase)
    report = analyze(case.evidence, settings=RUNBOOK)
    check_report(case.expect, report)
    assert not report["collector_ingestion"]["partial"] or "--as-of" in report["evidence_gaps"][0]


@pytest.mark.parametrize("case", cases_in(MESSAGES))
def test_a_public_message_has_its_cause(case):
    case = msgspec.convert(case, EvidenceCase)
    report = analyze(case.evidence, settings=RUNBOOK)
    check_report(case.expect, report)
    (wanted,) = case.expect.findings
    assert [finding["code"] for finding in report["findings"]].count(wanted.code) == 1


@pytest.mark.parametrize("path", LEAKS, ids=lambda path: path.stem)
def test_a_report_hides_the_value_and_keeps_the_rest(path):
    case = read_case(path)
    check_report(case.expect, analyze(case.evidence, settings=RUNBOOK))


@pytest.mark.parametrize("path", IMPACT, ids=lambda path: path.stem)
def test_a_change_gives_what_its_fixture_expects(path):
    case = read_case(path, ImpactCase)
    report = impact({"sql_files": case.change}, case.evidence, settings=RUNBOOK)
    check_report(case.expect, report)
    Draft202012Validator(REPORT_SCHEMA).validate(json.loads(json.dumps(report)))
    assert {finding["location"]["file"] for finding in report["findings"]} <= set(case.change)
    assert (case, report["collector_ingestion"]["partial"]) == (read_case(path, ImpactCase), False)


@pytest.mark.parametrize("path", PROJECTS, ids=lambda path: path.stem)
def test_a_project_gives_what_its_fixture_expects(path, folder, capsys):
    case = read_case(path, ProjectCase)
    folder(case.files)
    assert main(["analyze", ".", "--json", "--runbook"]) == 0
    check_report(case.expect, json.loads(capsys.readouterr().out))


@pytest.mark.parametrize("path", GATES + FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_command_exits_as_its_fixture_expects(path, folder, capsys):
    case = read_case(path, CommandCase)
    folder(case.files)
    check_run(case.expect, main(case.command), capsys.readouterr().out)
