"""`analyze --format sql`, and what `verify` makes of its last result."""

import csv
import json
import re

import pytest

from pipeline_guardian import analyze
from tests.support.builders import DAY, NO_QUOTA, ROOT, ago, broken, bundle, pipe, run, status
from tests.support.rehearsal import faults
from tests.support.rehearsal.faults import HOUR, Scene
from tests.support.rehearsal.pipelines import LAST_HOUR, PAIRS, SOURCE
from tests.support.rehearsal.play import Rehearsal, approved, guardian

ON_THE_CLOCK = f"INSERT INTO tgt SELECT id FROM src WHERE {LAST_HOUR}"


def script_of(path, *flags):
    code, script = guardian("analyze", path, "--format", "sql", *flags)
    assert code == 0, script
    return script


def saved(folder, *rows):
    (folder / "in.json").write_text(json.dumps(bundle(*rows)))
    return folder / "in.json"


@pytest.fixture
def stale(tmp_path):
    play = Rehearsal(faults.broken("stale stream", "append with no key", 1), tmp_path, None)
    before = play.evidence("before", as_a_receipt=False)
    return play, before, script_of(before)


def state_of(play):
    listings = play.scene.account.bundle()["datasets"]
    return play.rows(), listings["tables"], listings["tasks"], listings["streams"]


def test_as_printed_it_changes_nothing_in_a_client_that_goes_on(stale):
    play, _, script = stale
    state = state_of(play)
    assert "Nothing was changed" in play.run(script, is_busy=False).errors[0]
    assert state_of(play) == state


@pytest.mark.parametrize("form", ["snow", "worksheet"])
def test_verify_reads_the_last_result_as_it_stands(form, stale, tmp_path):
    play, before, script = stale
    rows = json.loads(json.dumps(play.run(approved(script), is_busy=False).comparisons, default=str))
    proof = tmp_path / ("result.json" if form == "snow" else "result.csv")
    with proof.open("w", newline="") as file:
        if form == "snow":  # one list for each statement
            done = [{"status": "Statement executed successfully."}]
            json.dump([done, [{"anonymous block": "Done."}], done, done, [{"anonymous block": None}], rows], file)
        else:
            csv.writer(file).writerows([rows[0], rows[0].values()])
    play.scene.live(7 * HOUR, 4)
    after = play.evidence("after", as_a_receipt=False)
    assert [guardian("verify", before, after, *more)[0] for more in ([], [proof])] == [3, 0]


def test_a_literal_that_a_receipt_masks_must_be_set_and_proves_nothing_until_then(server, collect, tmp_path):
    play = Rehearsal(faults.broken("stale stream", "append with no key", 1), tmp_path, None)
    server.load(play.scene.account.bundle())
    (tmp_path / "receipt.json").write_text(json.dumps(collect()))
    script = script_of(tmp_path / "receipt.json")
    assert "'skip'" not in script and re.search(r"This shows it: SELECT GET_DDL.*\nSET text_1 = NULL;", script)
    unset = play.run(approved(script), is_busy=False)
    assert "Set text_1" in unset.errors[0] and unset.comparisons == []


def test_it_holds_the_tasks_literals_but_no_credential(tmp_path):
    body = (
        f"{ON_THE_CLOCK} AND region = 'north' AND token = DECRYPT(x, 'AKIAIOSFODNN7EXAMPLE') AND password = 'hunter2'"
    )
    script = script_of(saved(tmp_path, broken(NO_QUOTA, body)))
    assert "'north'" in script and not re.search("AKIA|hunter2", script)


@pytest.mark.parametrize(
    "odd", ['a""b', "it's", "a$$b", "a -- b", "a /* b", "a\nb; DROP TABLE src;", "a\\", ":x $approved"]
)
def test_an_odd_name_stays_a_name(odd, tmp_path):
    scene, table, name = Scene(odd), f'"{odd}"', f'"{odd} task"'
    scene.run(f"CREATE TABLE src ({SOURCE})", f"CREATE TABLE {table} ({PAIRS})", "CREATE STREAM strm ON TABLE src")
    create, resume = scene.task(name, f"INSERT INTO {table} SELECT id, amount FROM strm", "USING CRON 0 * * * * UTC")
    scene.run(create, resume)
    scene.account.advance(2 * HOUR)
    scene.run(f"ALTER TASK {name} SUSPEND", "INSERT INTO src (id, amount) VALUES (1, 2)")
    scene.account.advance(15 * 24 * HOUR)
    play = Rehearsal(scene, tmp_path, None)
    ran = play.run(approved(script_of(play.evidence("before", as_a_receipt=False))), is_busy=False)
    assert (ran.errors, [row["DIFFERING_ROWS"] for row in ran.comparisons]) == ([], [0])
    assert scene.run(f"SELECT * FROM {table}") == scene.run("SELECT id, amount FROM src") == [(1, 2)]


def test_pseudonyms_hide_every_name_in_a_runbook():
    body = f"INSERT INTO payroll (salary) SELECT wage FROM staff WHERE hired {LAST_HOUR[3:]}"
    report = analyze(bundle(broken(NO_QUOTA, body)), settings={"runbook": True, "pseudonymize": True})
    assert "EXECUTE IMMEDIATE" in str(report) and not re.search("(?i)payroll|salary|wage|staff|hired", str(report))


def test_a_saved_report_gives_no_script_and_says_why():
    code, said = guardian("analyze", ROOT / "fixtures/released/1/report-failing-task.json", "--format", "sql")
    assert code == 2 and "evidence" in said


def test_an_accepted_window_passes_and_the_first_line_says_that_it_was_not_measured(tmp_path):
    failing, settings = broken(NO_QUOTA, ON_THE_CLOCK), tmp_path / "settings.toml"
    (tmp_path / "after.json").write_text(json.dumps(bundle(failing, run("T", -55), at=-60)))
    entry = f'[[backfills]]\nobject = "TGT"\nstart = {ago(185)}\nend = {ago(5)}\n'
    arguments = "verify", saved(tmp_path, failing), tmp_path / "after.json", "--settings", settings
    settings.write_text(entry)
    code, said = guardian(*arguments)
    assert code == 3 and "differing_rows" in said
    settings.write_text(f'{entry}reason = "Test orders only."\n')
    code, said = guardian(*arguments)
    assert code == 0 and re.search("accepted.*not measured", said.splitlines()[0])


@pytest.mark.parametrize("state", ["STOPPED_STAGE_DROPPED", "PAUSED"])
def test_a_token_in_a_pipes_path_is_in_no_runbook_script_or_receipt(state, server, collect, tmp_path):
    token = "zq7Hk29xPw41LmVb83Tn6Rc5Yd"
    rows = pipe("P", definition=f"COPY INTO src FROM @files/{token}/in/"), status("P", state, ingested=20 * DAY)
    server.load(bundle(*rows))
    receipt = collect()
    reports = [analyze(evidence, settings={"runbook": True}) for evidence in (bundle(*rows), receipt)]
    assert token.lower() not in f"{reports}{receipt}{script_of(saved(tmp_path, *rows))}".lower()
    assert all(report["edges"] and "redacted" not in str(report["ordered_recovery"]) for report in reports)
