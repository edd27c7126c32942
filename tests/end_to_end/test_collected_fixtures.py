"""A fixture gives the same answer when the real connector collects it from the loopback server."""

import csv
import json

import pytest
from jsonschema import Draft202012Validator

from pipeline_guardian import analyze
from pipeline_guardian.cli.main import main
from pipeline_guardian.evidence.formats.schemas import load_schema
from tests.support.builders import COVERAGE, FIELD, IMPACT, INCIDENTS, LINEAGE, ROOT, WHY, edges, load_case
from tests.support.expectations import check_findings, check_hidden, check_reasons, read_case
from tests.support.samples import CHANNEL


def diagnosis(report):
    findings = sorted((finding["code"], finding["node_id"], finding["cause"]) for finding in report["findings"])
    return findings, [incident["origin"] for incident in report["incidents"]]


@pytest.mark.parametrize("path", INCIDENTS + LINEAGE, ids=lambda path: path.stem)
def test_a_collected_fixture_gives_the_same_diagnosis(server, collect, path):
    evidence = load_case(path)["evidence"]
    server.load(evidence)
    receipt = collect()
    Draft202012Validator(load_schema("receipt")).validate(receipt)
    report = analyze(receipt)
    assert report["collector_ingestion"]["integrity"] == "verified"
    assert edges(report) == edges(analyze(evidence))
    assert path in LINEAGE or diagnosis(report) == diagnosis(analyze(evidence))


# Its edges come from a good run's queries, which the collector fetches only when a source has gone quiet.
TRACED_BY_A_PAST_RUN = "stmt-child-queries-by-session"


def lists_a_pipeline(path):
    if path.stem == TRACED_BY_A_PAST_RUN:
        return False
    evidence = load_case(path)["evidence"]
    return "observed_at" in evidence and any(
        map(evidence["datasets"].get, ("tasks", "streams", "pipes", "dynamic_tables"))
    )


@pytest.mark.parametrize(
    "path", list(filter(lists_a_pipeline, WHY + FIELD + COVERAGE + IMPACT)), ids=lambda path: path.stem
)
def test_a_collected_fixture_gives_the_same_graph(server, collect, path):
    evidence = load_case(path)["evidence"]
    server.load(evidence)
    collected, given = analyze(collect()), analyze(evidence)
    # The collector leaves out the views that no pipeline reads.
    left_out = {node["id"] for node in given["nodes"] if node["kind"] == "VIEW"} - {
        node["id"] for node in collected["nodes"]
    }
    assert edges(collected) == edges({"edges": [edge for edge in given["edges"] if edge["to"] not in left_out]})


def test_the_printed_statements_run_and_their_results_are_evidence(server, tmp_path, capsys):
    account = server.load(load_case(ROOT / "fixtures/failing-task.json"))
    assert main(["collect", "--print-sql", "--database", "SHOP"]) == 0
    lines = capsys.readouterr().out.splitlines()
    statements = [line.removeprefix("-- ").removesuffix(";") for line in lines if line.endswith(";")]
    for number, statement in enumerate(
        template.replace("DATABASE.SCHEMA.PIPE", "SHOP.RAW.ORDERS_PIPE") for template in statements
    ):
        columns, rows = account.execute(statement)
        with (tmp_path / f"{number}.csv").open("w") as file:
            csv.writer(file).writerows([[name for name, _ in columns], *rows])
    assert main(["analyze", "--json", *map(str, tmp_path.glob("*.csv"))]) == 0
    assert diagnosis(json.loads(capsys.readouterr().out)) == diagnosis(
        analyze(load_case(ROOT / "fixtures/failing-task.json"))
    )
    assert server.logins == []


@pytest.mark.parametrize("path", WHY, ids=lambda path: path.stem)
def test_a_collected_fixture_gives_the_same_reasons(server, collect, path):
    case = read_case(path)
    server.load(case.evidence)
    receipt = collect("--since", "30d") if "slowed" in path.stem else collect()  # a week holds too few daily runs
    if '"JAVASCRIPT"' in json.dumps(case.evidence):  # SQL inside a string keeps only the words that lineage needs
        case.expect.failing_statement.contains = "INSERT OVERWRITE INTO"
    report = analyze(receipt)
    check_reasons(case.expect, report)
    check_hidden(case.expect.never_prints, json.dumps([receipt, report]))


BUNDLES = [path for path in COVERAGE if isinstance(load_case(path)["evidence"], dict)]


@pytest.mark.parametrize("path", BUNDLES, ids=lambda path: path.stem)
def test_a_collected_fixture_has_the_same_findings_and_no_value(server, collect, path):
    case = read_case(path)
    datasets = case.evidence["datasets"]
    if "events" in datasets or "channel_history" in datasets:  # they are asked for only where there are channels
        datasets.setdefault("channels", [CHANNEL[1]])
    server.load(case.evidence)
    receipt = collect("--since", "30d")
    check_findings(case.expect, analyze(receipt))
    check_hidden(case.expect.never_prints, json.dumps(receipt))
