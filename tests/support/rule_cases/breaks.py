"""A task that always succeeds, between two tables whose hourly row counts tell the story."""

from tests.support.builders import HOUR, WHEN_FALSE, ago, changed, dynamic, query, refresh, run, table, task, view

HOURS = range(10 * 24, 0, -1)
APPEND = "INSERT INTO out SELECT * FROM src WHERE at > (SELECT MAX(at) FROM out)"


def usual(hours_ago):
    """A daily wave with some noise."""
    return 1000 + 20 * abs(hours_ago % 24 - 12) + hours_ago * 7 % 50


def counts(name, rows):
    hours = ((hours_ago, rows(hours_ago)) for hours_ago in HOURS)
    return [changed(hours_ago * HOUR, added, name) for hours_ago, added in hours if added]


def since(hours, share, rows=usual):
    return lambda hours_ago: round(rows(hours_ago) * (share if hours_ago <= hours else 1))


def job(out, source=usual, sql=APPEND, ran=lambda hours_ago: {}, **columns):
    """`ran` gives each run's columns, or None for an hour with no run."""
    runs = [run("T", n * HOUR - 30, **more) for n in HOURS if (more := ran(n)) is not None]
    return [task("T", sql, **columns), runs, counts("SRC", source), counts("OUT", out)]


def nightly(hours_ago):
    return sum(map(usual, range(hours_ago, hours_ago + 24))) * (hours_ago % 24 == 10)


def daily_file(hours_ago):
    return (50_000 + hours_ago * 13) * (hours_ago % 24 == 11)


def loses(rows, *hours, left=100_000, added=usual, **columns):
    removals = [changed(hours_ago * HOUR - 1, 0, "OUT", rows_removed=rows) for hours_ago in hours]
    return [job(added), table("OUT", rows=left, **columns), removals]


def refreshed(rows, lag="1 hour"):
    history = [refresh("DT", n * HOUR, statistics={"numInsertedRows": rows(n)}) for n in HOURS]
    return [dynamic("DT", lag=lag), history, counts("SRC", usual)]


def built_outside(last):
    text = "CREATE OR REPLACE TABLE out AS SELECT * FROM src"
    builds = [query(text, n * HOUR, rows_inserted=9000, user_name="DBT") for n in HOURS if n % 6 == 0 and n >= last]
    return [builds, table("OUT", last_altered=ago(last * HOUR)), counts("SRC", usual)]


def rebuilt(size, cleared=lambda hours_ago: True):
    """A nightly DELETE and INSERT of the whole table."""
    nights = [n for n in HOURS if n % 24 == 10]
    builds = [changed(n * HOUR, size(n), "OUT", rows_removed=size(n + 24) * cleared(n)) for n in nights]
    return [job(lambda hours_ago: 0), builds]


def built_on_weekdays(size):
    text = "CREATE OR REPLACE TABLE out AS SELECT * FROM src"
    nights = [n for n in HOURS if n % 24 == 10 and n not in (82, 106)]
    builds = [query(text, n * HOUR, rows_inserted=size(n), user_name="DBT") for n in nights]
    return [builds, table("OUT", rows=size(10)), counts("SRC", usual), view("V", "SELECT * FROM out")]


def growing(hours_ago):
    return 9_000_000 - 1000 * hours_ago


def by_hand(source):
    insert = query(
        f"INSERT INTO out SELECT * FROM {source} WHERE id NOT IN (SELECT id FROM out)", 20 * HOUR, rows_inserted=90_000
    )
    return [job(lambda n: usual(n) + 90_000 * (n == 20)), insert, table("ARCHIVE")]


def deleted(condition):
    return query(f"DELETE FROM out WHERE {condition}", 20 * HOUR - 1, rows_deleted=60_000)


def reloading(clears):
    """Each night it deletes the day before, and loads both days."""
    nights = [n for n in HOURS if n % 24 == 10]
    loads = [
        changed(n * HOUR, daily_file(n + 1) + daily_file(n + 25), "OUT", rows_removed=daily_file(n + 25) * clears(n))
        for n in nights
    ]
    return [job(lambda hours_ago: 0, daily_file), loads]


def purged_by_a_task(days_old):
    purge = task(
        "PURGE",
        "DELETE FROM out WHERE old",
        schedule="USING CRON 0 16 10 * * UTC",
        created_on=ago(days_old * 24 * HOUR),
    )
    return [loses(60_000, 20), purge, run("PURGE", 20 * HOUR)]


def by_hour(hours_ago, extra):
    return job(lambda n: usual(n) + extra * (n == hours_ago))


def put_back(hours_later):
    return [by_hour(20, 90_000), changed((20 + hours_later) * HOUR - 1, 0, "OUT", rows_removed=90_000)]


def rebuilt_dynamic_table(share):
    _, *rest = refreshed(lambda n: 900_000 if n == 20 else since(20, share)(n))
    return [dynamic("DT", lag="1 hour", created_on=ago(20 * HOUR)), rest]


def replaced_daily(last):
    sizes = {10: last, 34: 12_000}
    return [rebuilt(lambda n: sizes.get(n, 9000)), table("OUT", rows=last)]


SKIPPED = {"state": "SKIPPED", "error": WHEN_FALSE}
JOINED = "INSERT INTO out SELECT * FROM src JOIN other USING (id)"
FROZEN = [view("V", "SELECT * FROM old"), table("OLD", last_altered=ago(900 * HOUR))]
CASES = {
    "OUTPUT_STOPPED": [
        ("T high unknown", "it writes nothing", job(since(8, 0))),
        ("T high unknown", "an input with no counts", job(since(8, 0), sql=JOINED)),
        ("T high unknown", "it always skips", job(since(8, 0), ran=lambda n: SKIPPED if n <= 8 else {})),
        ("T high unknown", "two nights", job(since(40, 0, nightly))),
        (
            "T high unknown",
            "a view on a frozen table",
            [job(since(30, 0), sql="INSERT INTO out SELECT * FROM v"), FROZEN],
        ),
        (
            "T high unknown",
            "a new schedule",
            job(
                since(30, 0),
                ran=lambda n: {} if n > 30 else None,
                schedule="11000 MINUTE",
                last_committed_on=ago(30 * HOUR),
            ),
        ),
        (
            "T high unknown",
            "a view on a fresh clone",
            [
                job(since(30, 0), sql="INSERT INTO out SELECT * FROM v"),
                view("V", "SELECT * FROM old"),
                table("OLD", last_altered=ago(31 * HOUR)),
                query("CREATE TABLE old CLONE src", 31 * HOUR),
            ],
        ),
        ("DT high unknown", "a dynamic table", refreshed(since(8, 0))),
        ("OUT high unknown", "an outside tool", built_outside(30)),
        (None, "an outside tool that keeps up", built_outside(6)),
        (None, "its source stopped", job(since(8, 0), since(8, 0))),
        (None, "its source stopped just after", job(since(30, 0), since(28, 0))),
        (None, "one of its sources stopped", [job(since(8, 0), since(8, 0), JOINED), counts("OTHER", usual)]),
        (None, "the night has not come", job(nightly)),
        (None, "it seldom finds a row", job(lambda n: 3 * (n in (200, 190, 150, 145, 110, 70)))),
        (None, "it is not due", job(since(30, 0), ran=lambda n: {} if n > 30 else None, schedule="11000 MINUTE")),
        (None, "its failure says why", job(since(8, 0), ran=lambda n: {"error": "Division by zero"} if n <= 8 else {})),
        (None, "its output is unknown", job(lambda n: 0)),
    ],
    "OUTPUT_SHORT": [
        ("T high unknown", "half", job(since(20, 0.5))),
        ("T high unknown", "half for a day, and never made up", job(lambda n: usual(n) // (1 + (30 < n < 54)))),
        ("DT high unknown", "a dynamic table", refreshed(since(20, 0.3))),
        ("DT high unknown", "a dynamic table, rebuilt with a filter", rebuilt_dynamic_table(0.3)),
        (None, "a dynamic table, rebuilt as it was", rebuilt_dynamic_table(1)),
        ("T medium unknown", "a fifth is missing", job(since(20, 0.8))),
        (None, "a fifth was missing twice", job(since(3, 0.8))),
        (None, "a rebuild after a weekend", built_on_weekdays(growing)),
        (None, "it always filters", job(lambda n: usual(n) // 20)),
        (None, "its source fell too", job(since(20, 0.5), since(20, 0.5))),
        (None, "it sums a source that grew", job(lambda n: 40, since(20, 3))),
        (None, "it made them up", job(lambda n: {9: 7500}.get(n, usual(n) // (1 + (9 < n < 20))))),
    ],
    "OUTPUT_DOUBLED": [
        ("T high unknown", "a join fans out", job(since(20, 2))),
        ("T high unknown", "a rerun", job(lambda n: daily_file(n + 1) or daily_file(35) * (n == 25), daily_file)),
        ("T high unknown", "a rebuild no longer clears", rebuilt(growing, lambda n: n > 24)),
        ("T high unknown", "its source, inserted again by hand", by_hand("src")),
        ("DT high unknown", "a dynamic table's join fans out", refreshed(since(20, 2))),
        (None, "a dynamic table rewrites its rows once", refreshed(lambda n: usual(n) + 500_000 * (n == 20))),
        ("T high unknown", "a reload no longer deletes", reloading(lambda n: n > 48)),
        ("T medium unknown", "a fifth too many", job(since(20, 1.2))),
        (None, "deleted rows are put back", put_back(hours_later=2)),
        (
            None,
            "a sorted copy is swapped in",
            [by_hour(20, 900_000), query("ALTER TABLE out SWAP WITH x", 20 * HOUR - 5)],
        ),
        (None, "a reload", reloading(lambda n: True)),
        (
            "T high unknown",
            "despite a nightly purge",
            [job(since(20, 2)), [changed(n * HOUR - 1, 0, "OUT", rows_removed=27_000) for n in range(10, 240, 24)]],
        ),
        (None, "a rebuild", rebuilt(growing)),
        (None, "a backfill from elsewhere", by_hand("archive")),
        (None, "a nightly job", job(lambda n: daily_file(n + 1), daily_file)),
        (None, "its source doubled", job(since(20, 2), since(20, 2))),
        (None, "it sums a source that fell", job(lambda n: 40, since(20, 0.3))),
        (None, "cleaned up", [job(since(20, 2)), changed(HOUR - 1, 0, "OUT", rows_removed=22_000)]),
    ],
    "ROWS_REMOVED": [
        ("OUT high unknown", "two fifths", loses(60_000, 20)),
        ("OUT medium unknown", "two days' rows", loses(55_000, 20, left=10**8)),
        (
            "OUT high unknown",
            "only the statement shows it yet",
            [job(usual), table("OUT", rows=5), query("TRUNCATE TABLE s.out", 10, rows_deleted=90_000)],
        ),
        ("OUT high unknown", "a rebuild lost half", [rebuilt(since(24, 0.5, growing)), table("OUT", rows=4_495_000)]),
        (
            None,
            "a few rows of a rebuilt table",
            [built_on_weekdays(growing), query("DELETE FROM out WHERE a", 700, rows_deleted=9)],
        ),
        ("OUT low unknown", "a purge", [loses(60_000, 20), deleted("at < DATEADD('day', -90, CURRENT_DATE)")]),
        ("OUT high unknown", "the newest", [loses(60_000, 20), deleted("at >= DATEADD('day', -90, CURRENT_DATE)")]),
        ("OUT high unknown", "a purge with an OR", [loses(60_000, 20), deleted("at < '2025-01-01' OR kind = 'x'")]),
        ("OUT high unknown", "a purge of all", [loses(60_000, 20, left=21_000), deleted("at < CURRENT_DATE")]),
        ("OUT high unknown", "a bound on no time", [loses(60_000, 20), deleted("amount < 100")]),
        ("OUT high unknown", "the newest, written backwards", [loses(60_000, 20), deleted("'2026-03-01' < at")]),
        (
            "OUT high unknown",
            "a lookup is never purged",
            [loses(60_000, 20, added=lambda n: 0), deleted("at < CURRENT_DATE"), changed(9000, 0, "OUT")],
        ),
        ("OUT high unknown", "over three hours", loses(60_000, 20, 19, 18, left=20_000)),
        (
            "OUT high unknown",
            "after a smaller one",
            [loses(150_000, 5), changed(100 * HOUR - 1, 0, "OUT", rows_removed=60_000)],
        ),
        (
            "OUT high unknown",
            "after a purge",
            [loses(60_000, 20), deleted("at < '2025-01-01'"), changed(299, 0, "OUT", rows_removed=50_000)],
        ),
        (
            "OUT high unknown",
            "long after its first fill",
            loses(200_000, 20, left=900_000, added=lambda n: usual(n) + 900_000 * (n == 239)),
        ),
        ("OUT high unknown", "a new task's first run", purged_by_a_task(days_old=1)),
        ("OUT low unknown", "a monthly purge", purged_by_a_task(days_old=400)),
        (None, "each load replaces the last, and one is smaller", replaced_daily(8000)),
        ("OUT high unknown", "each load replaces the last, and one is tiny", replaced_daily(4000)),
        (None, "a few rows", loses(300, 20)),
        (None, "a nightly purge", loses(60_000, 20, 44, 68)),
        (None, "put back", loses(60_000, 20, added=lambda n: usual(n) + 60_000 * (n == 15))),
        (None, "duplicates cleaned up", loses(60_000, 20, added=lambda n: usual(n) + 60_000 * (n == 25))),
    ],
}
