"""What a receipt keeps, and what never reaches it."""

import json
import re

import msgspec
import pytest

from pipeline_guardian import analyze
from pipeline_guardian.collect.receipt.cleaning import Cleaner
from pipeline_guardian.evidence.datasets.catalog import DATASETS
from tests.support.builders import (
    READER,
    bundle,
    commit,
    copy,
    dynamic,
    edges,
    event,
    pipe,
    procedure,
    run,
    runs,
    status,
    table,
    task,
)
from tests.support.expectations import ERROR_TEXTS, ErrorCase, check_hidden
from tests.support.samples import CHANNEL, HEALTHY_TASK


def test_a_long_procedure_keeps_its_edges_and_loses_its_values(server, collect):
    step = (
        "var t{0} = 'OUT'; snowflake.execute({{sqlText: 'INSERT INTO ' + t{0} + '_{0} SELECT a FROM SRC' +"
        " \"_{0} WHERE b = 'hidden{0}'\"}});"
    )
    evidence = bundle(task("T", "CALL P()"), procedure("P", "\n".join(map(step.format, range(100))), "JAVASCRIPT"))
    server.load(evidence)
    receipt = collect()
    assert len(edges(analyze(receipt))) == 200
    assert edges(analyze(receipt)) == edges(analyze(evidence))
    assert "hidden1" not in json.dumps(receipt)


def test_nothing_secret_reaches_the_receipt(server, collect):
    sql = "INSERT INTO o SELECT 'hush', 987654321 FROM IDENTIFIER('src') -- hush"
    script = f'var key = "hush"; snowflake.execute({{sqlText: "{sql}"}}); /* hush */'
    server.load(
        bundle(
            task("T", sql, comment="hush", config='{"k": "hush"}', condition="x = 'hush'"),
            task("U", "CALL p('hush')"),
            procedure("P", script, "JAVASCRIPT", "(A VARCHAR DEFAULT 'hush')"),
            task("V", "COPY INTO t FROM 's3://b' CREDENTIALS = (AWS_SECRET_KEY = 'hush')"),
            task("W", f"EXECUTE IMMEDIATE $$ {sql} $$"),
            task("X", "CALL j()"),
            procedure("J", "hush", "JAVA"),
            run("T", 5, "Numeric value 'hush' is not recognized", query_text=sql),
            run("U", 5, return_value="hush"),
            pipe("P", pattern="hush", notification_channel="arn:hush"),
            dynamic("DT", "src WHERE a = 'hush'"),
            status("P", error="token=hush", lastIngestedFilePath="a?sig=hush", surprise="hush"),
            copy("P", 5, "hush@example.com/a.csv", "Odd 'hush'", stage_location="https://u:hush@b/x?sig=hush"),
        )
    )
    receipt = collect()
    assert not re.search("hush|987654321", json.dumps(receipt))
    assert {("SRC", "T"), ("SRC", "U"), ("SRC", "W")} <= edges(analyze(receipt))
    assert receipt["redactions"]["sql_literals"] >= 7


COLLECTED = [name for name, dataset in DATASETS.items() if dataset.collected]


@pytest.mark.parametrize("name", COLLECTED)
def test_an_undeclared_column_never_reaches_a_receipt(name):
    row = dict.fromkeys(DATASETS[name].collected) | {"new_in_snowflake": "a customer's value"}
    assert set(Cleaner(()).clean(name, row)) == set(DATASETS[name].collected)


def test_a_receipt_covers_every_dataset_that_is_always_collected(server, collect):
    server.load(bundle(READER, runs("READ", 5), table("SRC")))
    receipt = collect()
    always = {name for name in COLLECTED if not DATASETS[name].occasional}
    listings = {"alerts", "channels", "external_tables", "iceberg_tables"}
    assert set(receipt["coverage"]) == always | listings | {"table_details"}


def test_a_users_log_is_neither_collected_nor_printed(server, collect):
    dataset, row = event("commit", 5, "card 4111 of Mrs Quill", table="SRC")
    evidence = bundle(
        HEALTHY_TASK, CHANNEL, commit(5), (dataset, row | {"record_type": "LOG", "scope": {"name": "app"}})
    )
    server.load(evidence)
    receipt = collect()
    assert len(receipt["datasets"]["events"]["rows"]) == 1
    assert "Quill" not in json.dumps([receipt, analyze(evidence)])


def diagnosis(report):
    return [
        (finding["code"], finding["node_id"], finding["cause"])
        for finding in report["findings"]
        if finding.get("cause")
    ]


def test_a_receipt_hides_the_values_and_gives_the_same_diagnosis(server, collect):
    cases = [case for case in msgspec.convert(ERROR_TEXTS, list[ErrorCase]) if case.never_prints]
    evidence = bundle([[task(f"T{n}"), run(f"T{n}", 5, case.error_message)] for n, case in enumerate(cases)])
    server.load(evidence)
    receipt = collect()
    planted = [value for case in cases for value in case.never_prints if len(value) > 4]
    assert len(planted) > 20
    check_hidden(planted, json.dumps(receipt["datasets"]))
    assert sorted(diagnosis(analyze(receipt))) == sorted(diagnosis(analyze(evidence))) != []
