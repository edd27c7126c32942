"""Which statements get a backfill, and what it says. tests/end_to_end/test_rehearsals.py runs them."""

import re

import pytest

from pipeline_guardian import analyze
from tests.support.builders import BAD_NUMBER, DAY, NO_QUOTA, ago, broken, bundle, report_of, run, stream, task
from tests.support.rehearsal import faults
from tests.support.rehearsal.pipelines import NEW_ROWS, UPSERT, WHOLE_HOUR, Pipeline
from tests.support.rehearsal.play import Rehearsal, approved
from tests.support.warehouse import statements_of

LAST = "ts > DATEADD(hour, -1, CURRENT_TIMESTAMP())"
MIRROR = (
    "MERGE INTO tgt t USING st s ON t.id = s.id WHEN MATCHED AND s.METADATA$ACTION = 'DELETE' THEN DELETE"
    " WHEN MATCHED THEN UPDATE SET amount = s.amount WHEN NOT MATCHED THEN INSERT (id, amount) VALUES (s.id, s.amount)"
)
STALE = stream("ST", stale="true", left=-DAY, mode="DEFAULT"), run("T", 15 * DAY)


def backfill_step(*rows, **settings):
    steps = report_of(*rows, settings={"runbook": True, **settings})["ordered_recovery"]
    (step,) = (step for step in steps if "ackfill D.S.TGT" in step["action"])
    return step


def runbook_of(*rows, **settings):
    return backfill_step(*rows, **settings)["runbook"]


def test_a_report_holds_no_literal_that_may_be_a_customers():
    body = f"INSERT INTO tgt SELECT id, amount / 100 FROM src WHERE {LAST} AND who <> 'hush' AND card <> 4111222233"
    report = report_of(broken(NO_QUOTA, body), settings={"runbook": True})
    assert not re.search("hush|4111", str(report))
    assert "SET text_1 = <this text in the original SQL>" in str(report)


def test_from_a_receipt_a_blanked_number_is_never_printed_as_zero(server, collect):
    server.load(bundle(broken(NO_QUOTA, f"INSERT INTO tgt SELECT id, amount * 7 FROM src WHERE {LAST}")))
    steps = analyze(collect(), settings={"runbook": True})["ordered_recovery"]
    (runbook,) = (step["runbook"] for step in steps if step["action"].startswith("Backfill"))
    assert "amount * $number_1" in runbook and "DATEADD(HOUR, -1, CAST(" in runbook


def test_a_batch_that_a_failed_run_consumed_is_read_from_time_travel():
    body = "BEGIN CREATE TEMP TABLE batch AS SELECT * FROM st; INSERT INTO tgt SELECT id FROM batch; END"
    runbook = runbook_of(broken(BAD_NUMBER, body), stream("ST"))
    assert "CHANGES(INFORMATION => DEFAULT) AT(TIMESTAMP" in runbook and ago(185) in runbook


@pytest.mark.parametrize(
    "body",
    [
        "BEGIN DELETE FROM tgt WHERE id IN (SELECT id FROM st); INSERT INTO tgt SELECT id FROM st; END",
        "BEGIN UPDATE tgt SET now = FALSE WHERE id IN (SELECT id FROM st); INSERT INTO tgt SELECT id FROM st; END",
        "MERGE INTO tgt t USING st s ON t.id = s.id WHEN MATCHED THEN UPDATE SET amount = t.amount + s.amount",
        "INSERT INTO tgt SELECT METADATA$ROW_ID, id FROM st",
        "INSERT INTO tgt SELECT id, COUNT(*) FROM st GROUP BY id",
    ],
)
def test_a_statement_that_is_wrong_for_the_sources_own_rows_is_not_printed(body):
    step = backfill_step(*STALE, task("T", body))
    assert "runbook" not in step and "so rebuild" in step["action"]


def test_whatever_deletes_counts_first_and_keeps_a_copy():
    runbook = runbook_of(*STALE, task("T", MIRROR))
    order = ["to_delete := (SELECT COUNT(*)", "RAISE too_many_deletes", "CLONE", "BEGIN TRANSACTION", "DELETE FROM"]
    assert sorted(order, key=runbook.index) == order


def test_a_stream_on_a_stage_is_backfilled_from_its_directory():
    on_a_stage = stream("ST", "FILES", stale="true", left=-DAY, source_type="Stage")
    runbook = runbook_of(on_a_stage, task("T", "INSERT INTO tgt SELECT relative_path FROM st"))
    assert 'FROM DIRECTORY(@"D"."S"."FILES")' in runbook


@pytest.mark.parametrize(
    "before", ["IF (:f) THEN DELETE FROM tgt WHERE id > 0; END IF", "DELETE FROM tgt WHERE ts < CURRENT_DATE() - 30"]
)
def test_a_delete_that_is_no_part_of_the_load_is_never_repeated(before):
    step = backfill_step(broken(NO_QUOTA, f"BEGIN {before}; INSERT INTO tgt SELECT * FROM src WHERE {LAST}; END"))
    verbs = {statement.split()[0] for statement in statements_of(step["runbook"])}
    assert "INSERT" in verbs and "DELETE" not in verbs


def test_an_insert_into_several_tables_is_not_rewritten():
    body = f"INSERT ALL WHEN amount > 0 THEN INTO tgt ELSE INTO zero SELECT id, amount FROM src WHERE {LAST}"
    assert "runbook" not in backfill_step(broken(NO_QUOTA, body))


@pytest.mark.parametrize(
    "delete",
    [
        f"DELETE FROM tgt WHERE id IN (SELECT id FROM src WHERE {LAST})",
        f"DELETE FROM tgt USING src WHERE tgt.id = src.id AND {LAST}",
    ],
)
def test_a_delete_by_key_is_never_replayed_over_newer_rows(delete):
    body = f"BEGIN {delete}; INSERT INTO tgt SELECT id FROM src WHERE {LAST}; END"
    assert "runbook" not in backfill_step(broken(NO_QUOTA, body))


def test_a_merge_on_the_day_of_its_run_is_not_replayed():
    source = "(SELECT id, today AS day FROM (SELECT id, CURRENT_DATE() AS today FROM st))"
    body = (
        f"MERGE INTO tgt t USING {source} s ON t.id = s.id AND t.day = s.day WHEN NOT MATCHED THEN INSERT (id) "
        "VALUES (s.id)"
    )
    assert "runbook" not in backfill_step(*STALE, task("T", body))


@pytest.mark.parametrize(
    "body",
    [
        "INSERT INTO tgt (id, act) SELECT id, METADATA$ACTION FROM st",
        "MERGE INTO tgt t USING st s ON t.id = s.id WHEN MATCHED THEN UPDATE SET gone = s.METADATA$ACTION = 'DELETE'",
    ],
)
def test_deletes_that_cannot_be_restored_are_named_and_get_no_comparison(body):
    report = report_of(*STALE, task("T", body), settings={"runbook": True})
    assert "restores no deletes" in str(report["ordered_recovery"]) and "differing_rows" not in str(report)


FIRST_SEEN = (
    "MERGE INTO tgt t USING (SELECT id, MAX(amount) AS amount FROM src WHERE {} GROUP BY id) s ON t.id = s.id"
    " WHEN NOT MATCHED THEN INSERT (id, amount) VALUES (s.id, s.amount)"
)
JOINED = f"MERGE INTO tgt t USING (SELECT id, amount * factor AS amount FROM strm, rate WHERE {NEW_ROWS}) s {UPSERT}"


@pytest.mark.parametrize(
    ("cause", "pipeline", "message"),
    [
        (faults.runs_again, Pipeline(FIRST_SEEN.format(WHOLE_HOUR), changes=("log entries",) * 4), "order of the runs"),
        (faults.stale_stream, Pipeline(JOINED), "use_todays_lookups"),
    ],
)
def test_the_script_stops_before_it_writes_if_the_rows_show_that_it_could_be_wrong(cause, pipeline, message, tmp_path):
    scene = faults.Scene(1)
    scene.in_both("CREATE TABLE rate (factor INT)", "INSERT INTO rate VALUES (1)")
    cause(scene, pipeline)
    scene.in_both("UPDATE rate SET factor = 2")
    play = Rehearsal(scene, tmp_path, None)
    script, rows = (
        play.command("analyze", play.evidence("before", as_a_receipt=False), "--format", "sql")[1],
        play.rows(),
    )
    ran = play.run(approved(script), is_busy=False)
    assert message in ran.errors[0] and play.rows() == rows and ran.comparisons[0]["DIFFERING_ROWS"] > 0
