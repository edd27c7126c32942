"""Whatever was not read or not seen is said, and fails the gate."""

import codecs
import json
import random
import re

import pytest

from pipeline_guardian import analyze
from pipeline_guardian.cli.main import main
from tests.support.builders import (
    HOUR,
    INCIDENTS,
    LOADER,
    WHEN_FALSE,
    ago,
    bundle,
    load_case,
    report_of,
    run,
    runs,
    seen,
    stream,
    table,
    task,
)
from tests.support.forms import FORMS, results_of

QUIET = "name,state,schedule\nLOAD,started,\n\n"
LOUD = [path for path in INCIDENTS if analyze(load_case(path)["evidence"])["verdict"] == "incident"]


@pytest.fixture
def gate(tmp_path):
    def run_gate(*texts, flags=()):
        paths = [tmp_path / f"{number}.txt" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text if isinstance(text, str) else json.dumps(text), encoding="utf-8")
        return main(["analyze", "--json", "--fail-on", "high", *flags, *map(str, paths)])

    return run_gate


@pytest.mark.parametrize(
    "block",
    [
        "LOAD  FAILED  2026-03-10 09:00:00",
        "NAME\nSTATE\nLOAD\nFAILED",
        "| a | b |\n|---|---|\n| LOAD | gone |",
        "tache\tetat\tdebut\nLOAD\tECHEC\t9h",
        "<tr><td>LOAD</td><td>FAILED</td></tr>",
        "[('LOAD', 'FAILED')]",
        "executionState: PAUSED",
        "name,state,error_code\nLOAD,FALIED,1",
        "   NAME  ...  ERROR_CODE\n0  LOAD  ...           1",
        "name,state,error_code\n" + "".join(f"T{number},SUCCEEDED,\n" for number in range(100)),
    ],
)
def test_a_block_that_was_not_read_fails_the_gate(gate, block, capsys):
    assert gate(QUIET + block) == 3
    assert "Not established" in capsys.readouterr().err
    assert gate(QUIET + block, flags=["--allow-incomplete"]) == 0


@pytest.mark.parametrize(
    "prose",
    [
        "The task FAILED last week, and it was SUSPENDED.",
        "SELECT name,\n  state\nFROM t\nWHERE state IN ('FAILED', 'CANCELLED') AND a || b = 'x';",
        "---\nThanks, Ada\n- one\n- two",
    ],
)
def test_prose_and_sql_fail_nothing(gate, prose):
    assert gate(QUIET + prose) == 0


def test_a_named_file_must_be_read_and_a_folders_readme_need_not(gate, tmp_path):
    assert gate(QUIET, "Some notes.\n\n| step | who |\n|---|---|\n| deploy | CI |") == 3
    assert main(["analyze", "--fail-on", "high", str(tmp_path)]) == 0
    assert gate(QUIET, "Some notes.") == 3


@pytest.mark.parametrize(
    ("title", "text"),
    [
        ("acknowledgement", "+--------+\n| status |\n|--------|\n| Statement executed successfully. |\n+--------+"),
    ],
)
def test_a_result_that_is_not_used_is_named_and_fails_nothing(gate, title, text, capsys):
    assert gate(QUIET + text) == 0
    report = json.loads(capsys.readouterr().out)
    assert [node["id"] for node in report["nodes"]] == ["LOAD"]
    assert any(f"{title} are not used" in gap for gap in report["evidence_gaps"])
    assert gate(text) == 3


def test_a_history_joined_with_queries_is_still_a_history(gate):
    assert gate("name,state,scheduled_time,query_type,execution_status,user_name\nT,FAILED,2026-03-10,CALL,FAIL,U") == 1


def test_an_unknown_dataset_fails_the_gate_and_an_unused_one_does_not(gate):
    def with_dataset(name):
        return bundle(LOADER, runs("LOAD", 5), (name, {"name": "X"}))

    assert (gate(with_dataset("jobs")), gate(with_dataset("query_history"))) == (3, 0)


def without_its_header(text):
    lines = text.split("\n")
    return "\n".join(lines[{"+": 2, "{": 0}.get(text[0], 1) :])[text[0] == "{" :]


def with_foreign_columns(text):
    def foreign(found):
        return codecs.encode(found[0], "rot13")

    return re.sub(r'"\w+":' if text[0] in "[{" else r"\A(?:\+.*\n)?.*", foreign, text)


DAMAGE = [
    without_its_header,
    with_foreign_columns,
    lambda text: text.translate(str.maketrans(",;\t|", "~~~~")),
    lambda text: text.replace("\n", " "),
    lambda text: text.replace("2026-", "soon-"),
]


@pytest.mark.parametrize("seed", range(6))
def test_no_damage_to_one_result_lets_the_gate_pass(gate, seed):
    chance = random.Random(seed)
    for path in chance.sample(LOUD, 25):
        evidence, form = load_case(path)["evidence"], chance.choice(list(FORMS))
        texts = [FORMS[form](rows) for rows in results_of(evidence)]
        damaged, damage = chance.randrange(len(texts)), chance.randrange(len(DAMAGE))
        texts[damaged] = DAMAGE[damage](texts[damaged])
        inputs = texts if chance.random() < 0.5 else ["\n\n".join(texts)]
        assert gate(*inputs, flags=["--as-of", evidence["observed_at"]]) != 0, (path.stem, form, damaged, damage)


@pytest.mark.parametrize("status", ["denied", "truncated", "skipped"])
def test_no_dataset_can_be_lost_and_the_gate_pass(gate, status):
    chance = random.Random(status)
    assert len(LOUD) > 25
    for path in LOUD:
        evidence = load_case(path)["evidence"]
        lost = chance.choice(sorted(evidence["datasets"].keys() - {"stages"}))
        evidence["datasets"][lost] = []
        assert gate(evidence | {"coverage": {lost: {"status": status}}}) != 0, (path.stem, lost)


GATED = [stream("ST"), task("T", "INSERT INTO out SELECT * FROM st", gate="ST")]
SKIPS = runs("T", 5 * HOUR, HOUR, 5, state="SKIPPED", error_message=WHEN_FALSE)


@pytest.mark.parametrize(
    ("rows", "name", "fires", "fails_gate"),
    [
        ([GATED, run("T", 6 * HOUR), SKIPS], "OUT", True, False),
        ([GATED, SKIPS], "OUT", True, False),
        ([GATED, run("T", 30), SKIPS[-1]], "OUT", False, True),
        ([GATED, run("T", 30), table("OUT", last_altered=ago(30))], "OUT", False, False),
        (GATED, "OUT", False, True),
        (GATED, "D.S.OTU", False, True),
        ([GATED, run("T", 30)], "OTHER.S.OUT", False, False),
    ],
)
def test_a_freshness_setting_fires_or_is_a_gap(rows, name, fires, fails_gate):
    report = report_of(rows, settings={"objects": {name: {"freshness": "1h"}}})
    assert (bool(seen(report, "FRESHNESS_BREACH")), report["collector_ingestion"]["partial"]) == (fires, fails_gate)
    assert fires or any("freshness" in gap for gap in report["evidence_gaps"])
