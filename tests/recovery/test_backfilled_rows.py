"""Evidence for which a naive fix loses or doubles rows. Each script runs on the model of the account that gave it."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.builders import ROOT, load_case
from tests.support.naive_fixes import NAIVE_FIXES, script_for
from tests.support.rehearsal.engine import Account
from tests.support.rehearsal.pipelines import PAIRS, SOURCE
from tests.support.rehearsal.play import approved, guardian, run_script


def at(time):
    return datetime.fromisoformat(time if "-" in time else f"2026-03-21 {time}").replace(tzinfo=UTC)


class Replay:
    """Creates the evidence's tasks at `start`, and fails the runs that failed in it."""

    def __init__(self, name, start, target=PAIRS, zone="UTC"):
        self._name, self._arrivals, self.account = name, [], Account(at(start))
        datasets = load_case(NAIVE_FIXES / f"{name}.json")["datasets"]
        for statement in ("CREATE DATABASE d", "CREATE SCHEMA d.s", "CREATE WAREHOUSE wh", "CREATE ROLE etl"):
            self.account.session().execute(statement)
        self._session = self.account.session(role="ETL")
        self.run("USE SCHEMA d.s", f"CREATE TABLE src ({SOURCE})", f"CREATE TABLE tgt ({target})")
        self.run(f"CREATE TABLE audit ({PAIRS})", *["CREATE STREAM strm ON TABLE src"] * ("streams" in datasets))
        for task in datasets["tasks"]:
            options = f"WAREHOUSE = wh SCHEDULE = '{task['schedule']}' TIMEZONE = '{zone}'"
            self.run(f"CREATE TASK {task['name']} {options} AS {task['definition']}")
        self.run("ALTER TASK load RESUME")
        runs = [{key.lower(): value for key, value in run.items()} for run in datasets["task_history"]]
        errors = {run["scheduled_time"][:16]: run.get("error_message") for run in runs}
        self.account.fault = lambda _, sql: errors.get(self.account.now.isoformat()[:16]) if "tgt" in sql else None

    def run(self, *statements):
        return [self._session.execute(statement) for statement in statements][-1].rows

    def expect(self, first, count, minutes=1, key=None, amount=1):
        """Rows arrive in batches, just before each half hour and each step."""
        times = (at(first) + timedelta(minutes=minutes * number, seconds=1) for number in range(count))
        self._arrivals += [(time, key or len(self._arrivals) + number + 1, amount) for number, time in enumerate(times)]

    def until(self, time):
        while (left := (at(time) - self.account.now).total_seconds()) > 0:
            step = min(left, 1800 - self.account.now.timestamp() % 1800) if self._arrivals else left
            end = self.account.now + timedelta(seconds=step)
            self.account.advance(max(step - 1, 0))
            rows = [f"({key}, {amount}, '{when.isoformat()}')" for when, key, amount in self._arrivals if when < end]
            self._arrivals = [arrival for arrival in self._arrivals if arrival[0] >= end]
            if rows:
                self.run(f"INSERT INTO src (id, amount, ts) VALUES {', '.join(rows)}")
            self.account.advance(max((end - self.account.now).total_seconds(), 0))

    def fix(self, time, zone="UTC", script=None):
        self.until(time)
        return run_script(self.account.session(timezone=zone), approved(script or script_for(self._name)))


def stale(name):
    replay = Replay(name, "2026-03-01 08:30")
    replay.until("2026-03-01 09:30")
    replay.run("ALTER TASK load SUSPEND")
    replay.until("08:00")
    return replay


def test_a_purged_change_log_is_no_mirror():
    replay = stale("stale-change-log")
    replay.run("INSERT INTO tgt SELECT ROW_NUMBER() OVER (ORDER BY SEQ4()), 1 FROM TABLE(GENERATOR(ROWCOUNT => 1000))")
    replay.run("INSERT INTO src (id, amount, op, ts) SELECT id, 2, 'U', CURRENT_TIMESTAMP() FROM tgt WHERE id <= 10")
    assert replay.fix("09:50").errors == []
    assert replay.run("SELECT COUNT(*), SUM(amount) FROM tgt") == [(1000, 1010)]


def test_rows_that_come_after_the_new_stream_are_loaded_once():
    replay = stale("stale-append")
    replay.expect("08:10", 105)
    assert replay.fix("09:50").errors == replay.fix("09:53").errors == []
    replay.until("10:05")
    assert replay.run("SELECT COUNT(*), COUNT(DISTINCT id) FROM tgt") == [(105, 105)]


def test_null_keys_are_not_loaded_again():
    replay = stale("stale-append")
    replay.run("INSERT INTO src (amount) VALUES (1), (1), (1)", "INSERT INTO tgt SELECT id, amount FROM src")
    assert replay.fix("09:55").errors == replay.fix("09:56").errors == []
    assert replay.run("SELECT COUNT(*) FROM tgt") == [(3,)]


def test_a_late_row_and_an_update_of_an_old_one_are_backfilled():
    replay = stale("stale-time-column")
    replay.run("INSERT INTO tgt VALUES (1, 10)")
    replay.run("INSERT INTO src (id, amount, ordered_at) VALUES (1, 99, '2026-02-01'), (2, 20, '2026-02-28')")
    assert replay.fix("09:50").errors == []
    assert sorted(replay.run("SELECT * FROM tgt")) == [(1, 99), (2, 20)]


def test_a_clock_backfill_leaves_the_next_run_its_rows():
    replay = Replay("clock-append", "04:00:01")
    replay.expect("04:00", 345)
    assert replay.fix("09:45").errors == []
    replay.until("10:05")
    assert replay.run("SELECT COUNT(*), COUNT(DISTINCT id) FROM tgt") == [(345, 345)]


def test_each_missed_run_gets_its_own_count():
    replay = Replay("clock-sum", "04:00:01", "id INT, first_at TIMESTAMP_LTZ, n INT")
    replay.expect("04:00", 345, key=1)
    assert replay.fix("09:45").errors == replay.fix("09:46").errors == []
    assert replay.run("SELECT n FROM tgt") == [(60,)] * 5


def test_an_hour_that_has_not_ended_is_left_to_the_task():
    replay = Replay("clock-sum-open", "04:00:01", "first_at TIMESTAMP_LTZ, n INT")
    replay.expect("04:00", 360)
    assert replay.fix("09:05").errors == []
    replay.until("10:05")
    assert replay.run("SELECT n FROM tgt") == [(60,)] * 6


@pytest.mark.parametrize("zone", ["UTC", "America/Los_Angeles"])
def test_the_backfill_runs_in_the_time_zone_of_the_task(zone):
    replay = Replay("clock-day", "2026-03-17 11:00", "id DATE, n INT")
    replay.expect("2026-03-17 12:00", 4, minutes=24 * 60)
    assert replay.fix("09:45", zone).errors == []
    assert sorted((day.day, n) for day, n in replay.run("SELECT * FROM tgt")) == [(17, 1), (18, 1), (19, 1), (20, 1)]


def test_a_lost_batch_is_added_to_its_total_once():
    replay = Replay("lost-batch", "05:10")
    replay.expect("05:30", 5, minutes=60, key=1, amount=100)
    assert replay.fix("09:45").errors == replay.fix("09:46").errors == []
    replay.until("10:05")
    assert replay.run("SELECT SUM(amount) FROM tgt") == [(500,)]


def test_what_another_reader_took_is_added_to_its_total_once():
    replay = Replay("shared-stream", "04:10")
    replay.expect("07:15", 6, minutes=30, key=1, amount=100)
    replay.until("07:10")
    replay.run("ALTER TASK copy_out RESUME")
    assert "Change the SQL of D.S.COPY_OUT" in replay.fix("09:50").errors[0]
    replay.run("ALTER TASK copy_out MODIFY AS INSERT INTO audit (id, amount) SELECT id, amount FROM strm_copy_out")
    assert replay.fix("09:52").errors == []
    replay.until("10:35")
    assert replay.run("SELECT SUM(amount) FROM tgt UNION ALL SELECT SUM(amount) FROM audit") == [(600,), (600,)]


@pytest.mark.parametrize("revives", [True, False])
def test_the_demo_ends_with_the_newer_row_of_each_key(revives):
    account, demo = Account(at("2026-03-20 23:10"), undrop_revives_streams=revives), ROOT / "fixtures/demo.json"

    def run(role, *statements):
        session = account.session(role=role)
        return [session.execute(statement) for statement in statements][-1].rows

    orders, body = "(id NUMBER, total NUMBER(12,2))", load_case(demo)["datasets"]["tasks"][0]["definition"]
    run("ACCOUNTADMIN", "CREATE DATABASE prod", "CREATE SCHEMA prod.raw", "CREATE SCHEMA prod.core")
    run("ACCOUNTADMIN", "CREATE WAREHOUSE etl_wh", "CREATE ROLE terraform", "CREATE ROLE transformer")
    run("TERRAFORM", f"CREATE TABLE prod.raw.orders {orders} CHANGE_TRACKING = TRUE")
    run("TERRAFORM", "GRANT SELECT ON TABLE prod.raw.orders TO ROLE transformer")
    run("TRANSFORMER", "CREATE STREAM prod.raw.orders_strm ON TABLE prod.raw.orders")
    run("TRANSFORMER", f"CREATE TABLE prod.core.orders {orders}", "INSERT INTO prod.core.orders VALUES (1, 10)")
    run("TRANSFORMER", f"CREATE TASK prod.core.merge_orders WAREHOUSE = etl_wh SCHEDULE = '15 MINUTE' AS {body}")
    run("TERRAFORM", "INSERT INTO prod.raw.orders VALUES (1, 10), (2, 20)")
    account.advance(32 * 60)
    run("TERRAFORM", f"CREATE OR REPLACE TABLE prod.raw.orders {orders}")
    run("TERRAFORM", "INSERT INTO prod.raw.orders VALUES (2, 25), (3, 30)")
    account.advance(11 * 3600)
    assert run_script(account.session(), approved(guardian("analyze", demo, "--format", "sql")[1])).errors == []
    account.advance(3600)
    assert sorted(run("TRANSFORMER", "SELECT * FROM prod.core.orders")) == [(1, 10), (2, 25), (3, 30)]
