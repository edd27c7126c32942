"""What is collected about every table: its rows by the hour, its size, and when it was last written and read."""

import pytest

from pipeline_guardian import EvidenceError, analyze
from pipeline_guardian.evidence.reader import read_bundle
from tests.bench.rollups import receipt_of
from tests.support.builders import DAY, HOUR, ago, bundle, dynamic, run, runs, table, task, view
from tests.support.loopback.account import Account, SqlError

PIPELINE = task("T", "INSERT INTO out SELECT * FROM v"), runs("T", 65, 5), view("V", "SELECT * FROM src"), table("SRC")
DML, ACCESSES = "ACCOUNT_USAGE.TABLE_DML_HISTORY", "ACCOUNT_USAGE.ACCESS_HISTORY"


def dml(at, added=0, updated=0, removed=0, name="SRC", **columns):
    row = {"database_name": "D", "schema_name": "S", "table_name": name, "start_time": ago(at)}
    return "table_dml_history", row | {"rows_added": added, "rows_updated": updated, "rows_removed": removed} | columns


def details(name, **columns):
    row = {"table_catalog": "D", "table_schema": "S", "table_name": name, "table_type": "BASE TABLE"}
    return "table_details", row | columns


def accessed(at, direct, base=None, modified=None, **columns):
    named = {"direct_objects_accessed": direct, "base_objects_accessed": base or direct, "objects_modified": modified}
    lists = {column: [{"objectName": name}] if name else [] for column, name in named.items()}
    return "access_history", {"query_id": f"q{at}", "query_start_time": ago(at), "user_name": "ANN"} | lists | columns


def collected(*rows, denied=()):
    account = Account(bundle(*PIPELINE, *rows))
    account.denied.update(denied)
    return receipt_of(account, 7 * 24, 100_000)


def objects(receipt):
    return {obj.name[-1]: obj for obj in read_bundle(receipt).objects}


def test_five_weeks_of_hourly_totals_arrive_for_a_table_behind_a_view():
    replaced = [dml(10 * HOUR, 1, 2, 3, table_id=1), dml(10 * HOUR, 10, 20, 30, table_id=2)]
    receipt = collected(dml(36 * DAY, 9), dml(34 * DAY, 5), replaced, dml(HOUR, 9), dml(9 * HOUR, 9, schema_name="X"))
    volume, now = objects(receipt)["SRC"].volume, read_bundle(receipt).now
    assert [((now - hour.start) / 3600, *hour[1:]) for hour in volume.hours] == [(34 * 24, 5, 0, 0), (10, 11, 22, 33)]
    assert ((now - volume.since) / 3600, (now - volume.through) / 3600) == (35 * 24, 6)
    assert len(receipt["datasets"]["table_dml_history"]["rows"]) == 1


def test_two_inputs_that_count_one_hour_give_it_once():
    summed = {"database_name": "D", "schema_name": "S", "table_name": "SRC", "first_hour": ago(10 * HOUR)}
    rows = ("table_dml_history", summed | {"hours": "0,7,0,1 1,2,0,0"}), dml(10 * HOUR, 5)
    assert [hour[1:] for hour in objects(bundle(*rows))["SRC"].volume.hours] == [(7, 0, 1), (2, 0, 0)]
    with pytest.raises(EvidenceError, match="four whole numbers"):
        read_bundle(bundle(("table_dml_history", summed | {"hours": "0,7,0"})))


def test_when_five_weeks_time_out_the_week_is_still_collected():
    class Slow(Account):
        def execute(self, sql):
            if DML in sql and ago(35 * DAY)[:10] in sql:
                raise SqlError(630, "Statement reached its statement or warehouse timeout")
            return super().execute(sql)

    receipt = receipt_of(Slow(bundle(*PIPELINE, dml(20 * DAY, 5), dml(DAY, 6))), 7 * 24, 100_000)
    assert [hour.added for hour in objects(receipt)["SRC"].volume.hours] == [6]
    coverage = receipt["coverage"]["table_dml_history"]
    assert (receipt["errors"], coverage["status"], coverage["window"]["start"]) == ([], "collected", ago(7 * DAY))


def test_a_healthy_table_has_its_row_count_and_last_altered_time():
    receipt = collected(details("OUT", last_altered=ago(5), row_count=42), details("OTHER", row_count=1))
    found = objects(receipt)
    assert (found["OUT"].row_count, read_bundle(receipt).now - found["OUT"].last_altered) == (42, 300)
    assert "OTHER" not in found


def daily(name, days=4, **columns):
    return [dml(day * DAY, 5, name=name, **columns) for day in range(1, days + 1)]


def test_a_table_that_only_an_outside_tool_fills_is_in_scope_unless_it_is_scratch_or_gone():
    rows = daily("SYNCED"), details("SYNCED"), daily("SCRATCH", 3), details("SCRATCH"), daily("DROPPED")
    found = objects(collected(*rows))
    assert (len(found["SYNCED"].volume.hours), "SCRATCH" in found, "DROPPED" in found) == (4, False, False)


def test_outside_tables_take_only_so_much_room_and_a_pipelines_neighbours_come_first():
    far = [[*daily(f"FAR{n}", 30, schema_name="X"), details(f"FAR{n}", table_schema="X")] for n in range(40)]
    receipt = collected(*far, daily("NEAR"), details("NEAR"))
    found = objects(receipt)
    assert ("NEAR" in found, receipt["errors"]) == (True, [])
    assert "were left out" in " ".join(analyze(receipt)["evidence_gaps"])
    assert analyze(collected(*far[:5]))["evidence_gaps"] == analyze(collected())["evidence_gaps"]
    assert 10 < sum(name.startswith("FAR") for name in found) < 20


def minutes_since_read(*rows):
    evidence = read_bundle(collected(*rows))
    return {obj.name[-1]: (evidence.now - obj.last_read) / 60 for obj in evidence.objects if obj.last_read}


def test_the_last_read_of_a_view_its_table_and_a_dynamic_table():
    reads = accessed(30 * DAY, "D.S.V", "D.S.SRC"), accessed(DAY, "D.S.SRC"), accessed(2 * DAY, 'D.S."dt"')
    assert minutes_since_read(dynamic("dt", "src"), *reads) == {"V": 30 * DAY, "SRC": DAY, "dt": 2 * DAY}


@pytest.mark.parametrize(
    "rows",
    [
        [accessed(DAY, "D.S.SRC", user_name="SYSTEM")],
        [accessed(DAY, "D.S.SRC", root_query_id="run"), run("T", DAY, query_id="run")],
        [accessed(DAY, "D.S.SRC", modified="D.S.SRC")],
        [accessed(DAY, "D.ELSEWHERE.SRC")],
    ],
)
def test_a_task_a_write_or_a_namesake_is_no_read(rows):
    assert minutes_since_read(accessed(2 * DAY, "D.S.SRC"), *rows) == {"SRC": 2 * DAY}


def test_a_last_read_makes_no_object_known():
    row = {"database_name": "D", "schema_name": "S", "name": "UNKNOWN", "last_read": ago(DAY)}
    assert set(objects(bundle(table("SRC"), ("last_reads", row)))) == {"SRC"}


@pytest.mark.parametrize(
    ("source", "grant"),
    [(DML, "USAGE_VIEWER"), (ACCESSES, "GOVERNANCE_VIEWER"), ("INFORMATION_SCHEMA.TABLES", "GRANT REFERENCES")],
)
def test_a_refusal_is_a_gap_that_names_the_grant_and_fails_no_gate(source, grant):
    whole, receipt = analyze(collected()), collected(denied=[source])
    report = analyze(receipt)
    assert (receipt["errors"], report["graph_complete"]) == ([], True)
    assert grant in " ".join(report["evidence_gaps"])
    assert grant not in " ".join(whole["evidence_gaps"])


def test_a_paste_of_a_replaced_table_sums_its_ids():
    lines = ["TABLE_NAME,TABLE_ID,START_TIME,ROWS_ADDED", *(f"SRC,{number},{ago(DAY)},5" for number in (1, 2, 2))]
    assert [hour.added for hour in objects("\n".join(lines))["SRC"].volume.hours] == [10]
