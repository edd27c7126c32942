"""Which statements get a backfill, and what it says. tests/test_rehearsals.py runs them."""

import re

import pytest

from builders import BAD_NUMBER, DAY, NO_QUOTA, ago, broken, bundle, report_of, run, stream, task
from pipeline_guardian import analyze
from warehouse import statements_of

LAST = "ts > DATEADD(hour, -1, CURRENT_TIMESTAMP())"
MIRROR = (
    "MERGE INTO tgt t USING st s ON t.id = s.id WHEN MATCHED AND s.METADATA$ACTION = 'DELETE' THEN DELETE"
    " WHEN MATCHED THEN UPDATE SET amount = s.amount WHEN NOT MATCHED THEN INSERT (id, amount) VALUES (s.id, s.amount)"
)
STALE = stream("ST", stale="true", left=-DAY, mode="DEFAULT"), run("T", 15 * DAY)


def backfill_step(*rows, **settings):
    steps = report_of(*rows, settings={"runbook": True, **settings})["ordered_recovery"]
    (step,) = (each for each in steps if "ackfill D.S.TGT" in each["action"])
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
    (runbook,) = (each["runbook"] for each in steps if each["action"].startswith("Backfill"))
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
    assert not [each for each in statements_of(step.get("runbook", "")) if each.startswith("DELETE")]


def test_an_insert_into_several_tables_is_not_rewritten():
    body = f"INSERT ALL WHEN amount > 0 THEN INTO tgt ELSE INTO zero SELECT id, amount FROM src WHERE {LAST}"
    assert "runbook" not in backfill_step(broken(NO_QUOTA, body))
