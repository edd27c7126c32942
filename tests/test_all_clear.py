"""No gate passes on evidence that could hide a fault, and each passes where a gap cannot change its answer."""

import json
import random
from copy import deepcopy

import pytest

from builders import FIELD, INCIDENTS, ROOT, WHY, bundle, load_case, run, runs, table, task
from pipeline_guardian import analyze, impact, verify
from pipeline_guardian.cli.main import main

GATES = sorted((ROOT / "fixtures/gates").glob("*.json"))
PAIRS = sorted((ROOT / "fixtures/verify").glob("*/[nsw]*.json"))


@pytest.fixture
def exit_code(tmp_path, monkeypatch):
    def in_a_folder(files, *command):
        monkeypatch.chdir(tmp_path)
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text, encoding="utf-8")
        return main(list(command))

    return in_a_folder


@pytest.mark.parametrize("path", GATES, ids=lambda path: path.stem)
def test_each_case_gives_its_exit_code(path, exit_code, capsys):
    case = load_case(path)
    assert exit_code(case["files"], *case["command"]) in case["expect"]["exit"]
    said = capsys.readouterr().out
    assert all(phrase in said for phrase in case["expect"].get("says", ()))


CLEAN = (
    "CREATE TABLE d.s.src (id INT);\nCREATE TASK d.s.t SCHEDULE = '5 MINUTE' AS INSERT INTO d.s.out SELECT * FROM "
    "d.s.src;\n"
)


@pytest.mark.parametrize(
    ("more", "code"),
    [
        ("ALTER TABEL d.s.src DROP COLUMN id;", 3),
        ("CREATE OR REPLACE TAKS d.s.u AS SELECT 1;", 3),
        ("CREATE OR REPLACE DYNAMIC TABEL d.s.u AS SELECT 1;", 3),
        ("CRAETE TASK d.s.u AS SELECT 1;", 3),
        ("!source missing.sql", 3),
        ("{% include 'missing.sql' %}", 3),
        ("!source a.sql", 0),
        ("CREATE TAG d.s.pii; CREATE STREAMLIT d.s.app; CREATE SHARE s; ALTER SESSION SET QUERY_TAG = 'a';", 0),
        ("GRANT SELECT ON TABLE d.s.src TO ROLE {{ reader }};", 0),
    ],
)
def test_a_statement_that_was_not_read_fails_a_repository(more, code, exit_code):
    assert exit_code({"a.sql": CLEAN, "b.sql": more}, "analyze", ".", "--fail-on", "high") == code


@pytest.mark.parametrize(("status", "code"), [("error", 3), ("pass", 0)])
def test_a_source_that_dbt_found_too_old_fails_the_gate(status, code, exit_code):
    metadata = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/sources/v3.json"}
    sources = json.dumps({"metadata": metadata, "results": [{"unique_id": "source.a.b", "status": status}]})
    assert exit_code({"a.sql": CLEAN, "sources.json": sources}, "analyze", ".", "--fail-on", "high") == code


@pytest.mark.parametrize("body", ["CALL hidden()", "EXECUTE IMMEDIATE :text"])
@pytest.mark.parametrize(
    ("change", "is_partial"),
    [
        ("ALTER TABLE d.s.src DROP COLUMN amount;", True),
        ("ALTER TABLE d.s.src RENAME TO d.s.old;", True),
        ("CREATE OR REPLACE TABLE d.s.src (id INT);", True),
        ("ALTER TABLE d.s.src ADD COLUMN note TEXT;", False),
        ("CREATE OR REPLACE TABLE d.s.new (id INT, x INT); ALTER TABLE d.s.new DROP COLUMN x;", False),
    ],
)
def test_hidden_sql_matters_only_to_a_change_that_could_break_it(body, change, is_partial):
    report = impact({"sql_files": {"a.sql": change}}, bundle(task("T", body), runs("T", 5), table("SRC")))
    assert report["collector_ingestion"]["partial"] is is_partial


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
@pytest.mark.parametrize("path", PAIRS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_damage_never_mends_an_incident(path, damage):
    before, after = load_case(path.with_name("before.json")), load_case(path)
    for seed in range(4):
        assert verify(before, damaged(after, damage, random.Random(seed)))["result"] != "mended"


def test_a_gap_in_another_kind_of_object_does_not_keep_a_task_from_being_mended():
    failing = [task("T", "INSERT OVERWRITE INTO out SELECT 1"), run("T", 5, "Division by zero")]
    after = bundle(failing, run("T", -55), at=-60) | {"coverage": {"pipes": {"status": "denied"}}}
    after["datasets"]["pipes"] = []
    assert verify(bundle(failing), after)["result"] == "mended"
