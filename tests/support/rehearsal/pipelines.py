"""The pipelines that are rehearsed, and the changes that their sources get."""

from datetime import timedelta
from typing import NamedTuple

from .engine import SqlError

SOURCE = "id INT, amount INT, op VARCHAR, ts TIMESTAMP_LTZ, ordered_at TIMESTAMP_LTZ"
PAIRS = "id INT, amount INT"
HOURLY, DAILY = "USING CRON 0 * * * * UTC", "USING CRON 30 0 * * * {zone}"
UPSERT = (
    "ON t.id = s.id WHEN MATCHED THEN UPDATE SET amount = s.amount"
    " WHEN NOT MATCHED THEN INSERT (id, amount) VALUES (s.id, s.amount)"
)
ADD_UP = UPSERT.replace("= s.amount", "= t.amount + s.amount")
NEW_ROWS = "METADATA$ACTION = 'INSERT'"
LAST_HOUR = "ts >= DATEADD(hour, -1, CURRENT_TIMESTAMP())"
WHOLE_HOUR = (
    "ts >= DATEADD(hour, -1, DATE_TRUNC('hour', CURRENT_TIMESTAMP())) AND ts < DATE_TRUNC('hour', CURRENT_TIMESTAMP())"
)
ONE_CHANGE_EACH = "SELECT * FROM strm WHERE NOT (METADATA$ACTION = 'DELETE' AND METADATA$ISUPDATE)"


class Pipeline(NamedTuple):
    body: str
    target: str = PAIRS
    # What its source gets, apart from new rows. Where a task's result depends on how the changes fall into batches,
    # no twin can say what is right, so its source does not get those.
    changes: tuple[str, ...] = ()
    key: tuple[str, ...] = ()
    append_only: bool = False
    schedule: str = HOURLY
    # The columns that a twin must share.
    compared: str = "*"
    # What an operator would put into the variable for a literal that a receipt has masked.
    literal: str = "NULL"

    @property
    def goes_wrong_if_delayed(self):
        """Its window moves with the clock, so a run that waits for any lock, the backfill's too, takes other rows."""
        return LAST_HOUR in self.body and "MERGE" in self.body


ON_A_STREAM = {
    "append": Pipeline(
        f"INSERT INTO tgt (id, amount) SELECT id, amount FROM strm WHERE {NEW_ROWS}",
        key=("id",),
        changes=("null keys", "late rows"),
    ),
    "append with no key": Pipeline(
        "INSERT INTO tgt SELECT id, amount FROM strm WHERE op <> 'skip'",
        changes=("equal rows", "null keys"),
        literal="'skip'",
    ),
    "append only": Pipeline(
        "INSERT INTO tgt (id, amount, loaded_at) SELECT id, amount, CURRENT_TIMESTAMP() FROM strm",
        f"{PAIRS}, loaded_at TIMESTAMP_LTZ",
        ("old rows change", "null keys"),
        ("id",),
        append_only=True,
        compared="id, amount",
    ),
    "append with a key made on each run": Pipeline(
        f"INSERT INTO tgt (k, id, amount) SELECT UUID_STRING(), id, amount FROM strm WHERE {NEW_ROWS}",
        f"k VARCHAR, {PAIRS}",
        key=("k",),
        compared="id, amount",
    ),
    "merge": Pipeline(
        f"MERGE INTO tgt t USING (SELECT id, amount FROM strm WHERE {NEW_ROWS}) s {UPSERT}",
        changes=("updates", "null keys", "late rows"),
    ),
    "merge by the day": Pipeline(
        f"MERGE INTO tgt t USING (SELECT id, CAST(ordered_at AS DATE) AS day FROM strm WHERE {NEW_ROWS}) s ON t.id = "
        "s.id"
        " WHEN NOT MATCHED THEN INSERT (id, day) VALUES (s.id, s.day)",
        "id INT, day DATE",
        ("updates", "late rows"),
    ),
    "mirror": Pipeline(
        f"MERGE INTO tgt t USING ({ONE_CHANGE_EACH}) s ON t.id = s.id"
        " WHEN MATCHED AND s.METADATA$ACTION = 'DELETE' THEN DELETE"
        " WHEN MATCHED AND s.METADATA$ISUPDATE THEN UPDATE SET amount = s.amount"
        " WHEN NOT MATCHED AND s.METADATA$ACTION = 'INSERT' THEN INSERT (id, amount) VALUES (s.id, s.amount)",
        changes=("updates", "deletes", "null keys"),
    ),
    "mirror that renames the stream's mark": Pipeline(
        "MERGE INTO tgt t USING (SELECT id, amount, METADATA$ACTION AS change FROM strm"
        " QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY METADATA$ACTION DESC) = 1) s ON t.id = s.id"
        " WHEN MATCHED AND s.change = 'DELETE' THEN DELETE WHEN MATCHED THEN UPDATE SET amount = s.amount"
        " WHEN NOT MATCHED AND s.change = 'INSERT' THEN INSERT (id, amount) VALUES (s.id, s.amount)",
        changes=("updates", "deletes"),
    ),
    "mirror that marks its deletes": Pipeline(
        f"MERGE INTO tgt t USING ({ONE_CHANGE_EACH}) s ON t.id = s.id"
        " WHEN MATCHED AND s.METADATA$ACTION = 'DELETE' THEN UPDATE SET is_gone = TRUE"
        " WHEN MATCHED THEN UPDATE SET amount = s.amount"
        " WHEN NOT MATCHED AND s.METADATA$ACTION = 'INSERT' THEN INSERT (id, amount) VALUES (s.id, s.amount)",
        f"{PAIRS}, is_gone BOOLEAN",
        ("old rows go",),
    ),
    "change log": Pipeline(
        f"MERGE INTO tgt t USING (SELECT id, amount, op FROM strm WHERE {NEW_ROWS}"
        " QUALIFY ROW_NUMBER() OVER (PARTITION BY id ORDER BY ts DESC) = 1) s ON t.id = s.id"
        " WHEN MATCHED AND s.op = 'D' THEN DELETE WHEN MATCHED THEN UPDATE SET amount = s.amount"
        " WHEN NOT MATCHED AND s.op <> 'D' THEN INSERT (id, amount) VALUES (s.id, s.amount)",
        changes=("log entries", "log deletes", "purges"),
        literal="'D'",
    ),
    "sum": Pipeline(
        f"MERGE INTO tgt t USING (SELECT op AS id, SUM(amount) AS amount FROM strm WHERE {NEW_ROWS} GROUP BY op) s "
        f"{ADD_UP}",
        "id VARCHAR, amount INT",
        ("equal rows",),
    ),
    "signed sum": Pipeline(
        f"MERGE INTO tgt t USING (SELECT op AS id, SUM(IFF({NEW_ROWS}, amount, -amount)) AS amount FROM strm GROUP "
        f"BY op) s {ADD_UP}",
        "id VARCHAR, amount INT",
        ("updates", "deletes"),
    ),
}
ON_THE_CLOCK = {
    "append": Pipeline(
        f"INSERT INTO tgt (id, amount) SELECT id, amount FROM src WHERE {LAST_HOUR}",
        key=("id",),
        changes=("null keys",),
    ),
    "append with no key": Pipeline(
        f"INSERT INTO tgt SELECT id, amount FROM src WHERE {LAST_HOUR}", changes=("equal rows",)
    ),
    "append of whole rows": Pipeline(
        f"INSERT INTO tgt SELECT * FROM src WHERE {WHOLE_HOUR}", SOURCE, ("equal rows", "null keys")
    ),
    "append on an interval": Pipeline(
        f"INSERT INTO tgt SELECT id, ts FROM src WHERE {LAST_HOUR}", "id INT, ts TIMESTAMP_LTZ", schedule="60 MINUTE"
    ),
    "append by a cutoff": Pipeline(
        "INSERT INTO tgt WITH c AS (SELECT DATEADD(hour, -1, CURRENT_TIMESTAMP()) AS since) SELECT id, amount FROM "
        "src, c WHERE ts > c.since",
        key=("id",),
    ),
    "merge": Pipeline(
        f"MERGE INTO tgt t USING (SELECT id, amount FROM src WHERE {LAST_HOUR}) s {UPSERT}",
        changes=("updates", "null keys"),
    ),
    "merge of a log": Pipeline(
        f"MERGE INTO tgt t USING (SELECT id, amount FROM src WHERE {WHOLE_HOUR} QUALIFY ROW_NUMBER() OVER (PARTITION "
        f"BY id ORDER BY ts DESC) = 1) s {UPSERT}",
        changes=("log entries",),
    ),
    "merge of each run's largest": Pipeline(
        f"MERGE INTO tgt t USING (SELECT op AS id, MAX(id) AS amount FROM src WHERE {LAST_HOUR} GROUP BY op) s "
        f"{UPSERT}",
        "id VARCHAR, amount INT",
    ),
    "merge through a staging table": Pipeline(
        f"BEGIN CREATE OR REPLACE TEMPORARY TABLE batch AS SELECT id, amount FROM src WHERE {LAST_HOUR}; MERGE INTO "
        f"tgt t USING batch s {UPSERT}; END",
        changes=("updates",),
    ),
    "running total": Pipeline(
        f"MERGE INTO tgt t USING (SELECT op AS id, SUM(amount) AS amount FROM src WHERE {LAST_HOUR} GROUP BY op) s "
        f"{ADD_UP}",
        "id VARCHAR, amount INT",
    ),
    "count for each run": Pipeline(
        f"INSERT INTO tgt (op, first_at, n) SELECT op, MIN(ts), COUNT(*) FROM src WHERE {WHOLE_HOUR} GROUP BY op",
        "op VARCHAR, first_at TIMESTAMP_LTZ, n INT",
        key=("op", "first_at"),
    ),
    "count with no key": Pipeline(f"INSERT INTO tgt SELECT COUNT(*) FROM src WHERE {LAST_HOUR}", "n INT"),
    "count by the hour": Pipeline(
        "INSERT INTO tgt (hr, n) SELECT DATE_TRUNC('hour', ts), COUNT(*) FROM src WHERE ts >= DATEADD(hour, -1, "
        "DATE_TRUNC('hour', CURRENT_TIMESTAMP())) GROUP BY 1",
        "hr TIMESTAMP_LTZ, n INT",
        key=("hr",),
    ),
    "rolling count": Pipeline(
        "INSERT INTO tgt SELECT DATE_TRUNC('hour', CURRENT_TIMESTAMP()), COUNT(*) FROM src WHERE ts >= DATEADD(hour, "
        "-2, CURRENT_TIMESTAMP())",
        "hr TIMESTAMP_LTZ, n INT",
    ),
    "count of the last week": Pipeline(
        "INSERT INTO tgt (day, n) SELECT CURRENT_DATE(), COUNT(DISTINCT id) FROM src"
        " WHERE CAST(ts AS DATE) BETWEEN CURRENT_DATE() - 7 AND CURRENT_DATE() - 1",
        "day DATE, n INT",
        key=("day",),
        schedule=DAILY,
    ),
    "total of the month so far": Pipeline(
        "INSERT INTO tgt (day, n) SELECT CURRENT_DATE() - 1, SUM(amount) FROM src"
        " WHERE ts >= DATE_TRUNC('month', CURRENT_DATE() - 1) AND ts < CURRENT_DATE()",
        "day DATE, n INT",
        schedule=DAILY,
    ),
    "yesterday's count": Pipeline(
        "INSERT INTO tgt (day, n) SELECT CURRENT_DATE() - 1, COUNT(*) FROM src WHERE CAST(ts AS DATE) = "
        "CURRENT_DATE() - 1",
        "day DATE, n INT",
        key=("day",),
        schedule=DAILY,
    ),
    "merge that keeps the largest": Pipeline(
        f"MERGE INTO tgt t USING (SELECT id, MAX(amount) AS amount FROM src WHERE {WHOLE_HOUR} GROUP BY id) s "
        + UPSERT.replace("= s.amount", "= GREATEST(t.amount, s.amount)"),
        changes=("log entries",),
    ),
    "merge with a second, wider filter": Pipeline(
        f"MERGE INTO tgt t USING (SELECT id, amount FROM src WHERE {LAST_HOUR} AND ordered_at >= CURRENT_DATE() - 30)"
        f" s {UPSERT}",
        changes=("late rows",),
    ),
    "append by either of two filters": Pipeline(
        f"INSERT INTO tgt SELECT id, amount FROM src WHERE (amount < 3 AND {LAST_HOUR}) OR (amount >= 3 AND "
        f"{WHOLE_HOUR})",
        literal="3",
    ),
    "rows stamped with their hour": Pipeline(
        f"INSERT INTO tgt (id, hr) SELECT id, DATE_TRUNC('hour', CURRENT_TIMESTAMP()) FROM src WHERE {WHOLE_HOUR}",
        "id INT, hr TIMESTAMP_LTZ",
        key=("id",),
    ),
    "first row of each run": Pipeline(
        f"INSERT INTO tgt SELECT id FROM src WHERE {LAST_HOUR} QUALIFY ROW_NUMBER() OVER (ORDER BY ts) = 1",
        "id INT",
        key=("id",),
    ),
    "purge, then append": Pipeline(
        f"BEGIN DELETE FROM tgt WHERE ts < CURRENT_DATE() - 30; INSERT INTO tgt SELECT * FROM src WHERE {LAST_HOUR};"
        " END",
        SOURCE,
        key=("id",),
    ),
    "rows stamped with their day": Pipeline(
        "BEGIN DELETE FROM tgt WHERE day = CURRENT_DATE() - 1; INSERT INTO tgt SELECT CURRENT_DATE() - 1 AS day, id"
        " FROM src WHERE CAST(ts AS DATE) = CURRENT_DATE() - 1; END",
        "day DATE, id INT",
        schedule=DAILY,
    ),
    "delete, then insert": Pipeline(
        "BEGIN DELETE FROM tgt WHERE ts >= CURRENT_DATE() - 1; INSERT INTO tgt SELECT * FROM src WHERE ts >= "
        "CURRENT_DATE() - 1; END",
        SOURCE,
        ("equal rows",),
        schedule=DAILY,
    ),
}


def _time(moment):
    return f"CAST('{moment.isoformat()}' AS TIMESTAMP_LTZ)"


class Loader:
    """Makes the same seeded changes to several sources."""

    def __init__(self, session, tables, changes, chance):
        self.session, self.tables, self.changes, self._chance = session, tables, list(changes), chance
        self._ids, self._next_id, self._last_row, self._last_time = [], 1, None, None
        # The rows that were there before the fault.
        self._old_ids, self._old_until = [], None

    def mark_as_loaded(self):
        self._old_ids, self._old_until = list(self._ids), self._last_time

    def _now(self):
        """Later each time, and clear of the whole seconds at which runs begin."""
        now = self.session.account.now.replace(microsecond=400_000)
        self._last_time = max(now, (self._last_time or now) + timedelta(milliseconds=1))
        return self._last_time

    def _row(self, key, op=None, days_late=0):
        now, op = self._now(), op or self._chance.choice(["a", "b", "c", "skip"])
        return f"{key}, {self._chance.randrange(1, 5)}, '{op}', {_time(now)}, {_time(now - timedelta(days=days_late))}"

    def _statement(self, change):
        chance = self._chance
        key = chance.choice(self._ids) if self._ids else None
        old = chance.choice(self._old_ids) if self._old_ids else None
        match change:
            case "null keys":
                return f"INSERT INTO {{}} SELECT {self._row('NULL')}"
            case "equal rows":
                return "INSERT INTO {0} SELECT {1} UNION ALL SELECT {1}".format(
                    "{}", self._row(chance.randrange(-3, 0))
                )
            case "updates" if key:
                return f"UPDATE {{}} SET amount = {chance.randrange(1, 5)}, ts = {_time(self._now())} WHERE id = {key}"
            case "resends" if key:
                row = f"SELECT * FROM (SELECT {self._row(key)}) AS r (id, amount, op, ts, ordered_at)"
                return (
                    f"MERGE INTO {{}} t USING ({row}) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET amount = s.amount,"
                    " ts = s.ts WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.amount, s.op, s.ts, s.ordered_at)"
                )
            case "deletes" if key and len(self._ids) > 8:
                self._ids.remove(key)
                return f"DELETE FROM {{}} WHERE id = {key}"
            case "old rows go" if old and len(self._old_ids) > 6:
                self._old_ids.remove(old)
                return f"DELETE FROM {{}} WHERE id = {old}"
            case "old rows change" if old:
                return chance.choice(
                    [f"UPDATE {{}} SET amount = 99 WHERE id = {old}", f"DELETE FROM {{}} WHERE id = {old}"]
                )
            case "log entries" if key:
                return f"INSERT INTO {{}} SELECT {self._row(key, 'U')}"
            case "log deletes" if key:
                return f"INSERT INTO {{}} SELECT {self._row(key, 'D')}"
            case "purges" if self._old_until:
                return f"DELETE FROM {{}} WHERE ts <= {_time(self._old_until)}"
        self._ids.append(self._next_id)
        self._next_id += 1
        return f"INSERT INTO {{}} SELECT {self._row(self._ids[-1], days_late=40 if change == 'late rows' else 0)}"

    def load(self, count=1):
        for _ in range(count):
            statement = self._statement(self._chance.choice(["new rows", *self.changes]))
            # While the first is locked or has no name, the change reaches none.
            try:
                self.session.execute(statement.replace("{}", self.tables[0]))
            except SqlError:
                continue
            for table in self.tables[1:]:
                self.session.execute(statement.replace("{}", table))


class FileLoader:
    """Puts the same files on several stages."""

    def __init__(self, account, stages):
        self._account, self._stages, self._count = account, stages, 0

    def mark_as_loaded(self):
        pass

    def load(self, count=1):
        for _ in range(count):
            self._count += 1
            for stage in self._stages:
                self._account.put_file(
                    stage, f"in/part {self._count % 3}/it's {self._count}.csv", f"{self._count},1\n{self._count},1\n"
                )
