"""Harm done by statements that all succeed: DDL that discards data, a flawed definition, a write that is undone."""

from tests.support.builders import (
    DAY,
    FROM_A_STREAM,
    HOUR,
    WHEN_FALSE,
    Deployed,
    ago,
    changed,
    copy,
    dynamic,
    external,
    pipe,
    query,
    run,
    runs,
    stream,
    table,
    task,
    view,
)

EMPTY, CTAS = "CREATE OR REPLACE TABLE src (id INT)", "CREATE OR REPLACE TABLE src AS SELECT * FROM other"
WATCHED = query("SELECT 1", 3 * DAY)
HOURLY = [copy(None, at) for at in range(10, 600, HOUR)]


def replaced(*statements, rows=300, loads=HOURLY):
    """Of 100 rows an hour, 700 came before the replacement and 300 after."""
    return [table("SRC", rows=rows, created_on=ago(150)), WATCHED, *loads, *statements]


def altered(*clauses, writes="new", rows=900):
    statements = [query(f"ALTER TABLE src {clause}", 100 - number) for number, clause in enumerate(clauses)]
    return [table("SRC", rows=rows), task("T", f"INSERT INTO src ({writes}) SELECT 1"), *statements]


def recreated(*statements, loaded=150):
    """Its consumer ran 180 and 60 minutes ago."""
    return [stream("ST"), task("T", FROM_A_STREAM), runs("T", 180, 60), copy(None, loaded), *statements]


NEW_STREAM = query("CREATE OR REPLACE STREAM st ON TABLE src", 100)
ENSURED = query("CREATE STREAM IF NOT EXISTS st ON TABLE src", 100)
NEW_PIPE = query("CREATE OR REPLACE PIPE p AS COPY INTO src FROM @files/in/", 100)
RENAMED = "DROP COLUMN old", "ADD COLUMN new INT"
DAILY_BUILDS = [changed(150 + days * DAY, 5000) for days in range(9)]
ONE_RELOAD = [copy(None, at) for at in (2000, 1940, 1880, 130, 70, 10)]
MOVE = "INSERT INTO out SELECT * FROM src"


def drained(delete="TRUNCATE TABLE src", landed=200, deleted=500, loader="P"):
    """The read began 60 minutes ago, and the delete 58."""
    statements = query(MOVE, 60, rows_inserted=500), query(delete, 58, rows_deleted=deleted)
    loading = [pipe(loader)] if loader else []
    return [task("T", f"BEGIN {MOVE}; {delete}; END"), *loading, copy(loader, landed), *statements]


def from_folders(*folders, path="in"):
    loads = [copy("P", 9 + at, stage_location=f"s3://bucket/{folder}/") for at, folder in enumerate(folders)]
    return [pipe("P", path=path), *loads]


def gated(gate, *rows):
    return [stream("ST"), stream("OTHER", "ELSEWHERE"), task("T", FROM_A_STREAM, gate=gate), *rows]


SKIPS = [run("T", at, WHEN_FALSE, state="SKIPPED") for at in (130, 70, 10)]
BOUNDED, NEVER = "DELETE FROM src WHERE seq <= :top", f"{MOVE} WHERE gone != NULL"
IDLE = [query(NEVER, at, rows_inserted=0) for at in (130, 70, 10)]
REFRESH = "ALTER EXTERNAL TABLE e REFRESH"


def inserted(*times, altered_at=DAY, rows=5):
    return [
        table("SRC", last_altered=ago(altered_at)),
        *(query("INSERT INTO src SELECT 1", at, rows_inserted=rows) for at in times),
    ]


def ended_by(word, session=1):
    return [external("E"), query(REFRESH, 200, session_id=1), query(word, 199, session_id=session)]


CASES = {
    "LOST_TO_DDL": [
        ("SRC high source_replaced", "a table replaced", replaced(query(EMPTY, 150))),
        (
            "SRC high source_replaced",
            "dropped and created",
            replaced(query("DROP TABLE src", 151), query("CREATE TABLE IF NOT EXISTS src (id INT)", 150)),
        ),
        ("SRC high source_replaced", "rebuilt from too little", replaced(query(CTAS, 150), rows=400)),
        ("SRC high source_replaced", "swapped for an empty one", replaced(query("ALTER TABLE x SWAP WITH src", 150))),
        ("SRC high source_replaced", "no row count", replaced(query(EMPTY, 150), rows=None)),
        ("SRC medium source_replaced", "no statement", replaced()),
        (
            "OUT medium source_replaced",
            "no counts",
            [stream("ST"), task("T", FROM_A_STREAM), runs("T", 400, 340, 280), query(EMPTY.replace("src", "out"), 150)],
        ),
        (None, "rebuilt whole", replaced(query(CTAS, 150), rows=90_000)),
        (
            None,
            "its files were loaded again",
            replaced(query(EMPTY, 150), [copy(None, 140, f"r{n}") for n in range(7)], rows=1000),
        ),
        (
            None,
            "refilled, with no row count",
            replaced(query(EMPTY, 150), query("INSERT INTO src SELECT * FROM kept", 149), rows=None),
        ),
        (None, "replaced every day", replaced(query(EMPTY, 150), query(EMPTY, 150 + DAY))),
        (None, "often emptied", replaced(query(EMPTY, 150), [query("TRUNCATE src", at) for at in (300, 400)])),
        (None, "its task empties it", replaced(query(EMPTY, 150), task("T", "TRUNCATE TABLE src"))),
        (None, "built daily", [table("SRC", rows=5000, created_on=ago(150)), *DAILY_BUILDS, query(CTAS, 150)]),
        (None, "a reload in parts", replaced(query(EMPTY, 150), loads=ONE_RELOAD)),
        ("SRC high schema_change", "a column renamed", altered(*RENAMED)),
        ("SRC high schema_change", "a column retyped", altered("DROP COLUMN old", "ADD COLUMN old TEXT")),
        ("SRC medium schema_change", "nothing writes the new column", altered(*RENAMED, writes="id")),
        ("SRC low schema_change", "a column only dropped", altered(RENAMED[0])),
        (None, "the values were copied", [*altered(*RENAMED[::-1]), query("UPDATE src SET new = old", 99.5)]),
        (
            "SRC high schema_change",
            "another UPDATE",
            [*altered(*RENAMED), query("UPDATE src SET x = 1 WHERE new = 3", 50)],
        ),
        (None, "an empty table", altered(*RENAMED, rows=0)),
        (None, "a true rename", altered("RENAME COLUMN old TO new")),
        ("ST high source_replaced", "a stream replaced", recreated(NEW_STREAM)),
        ("ST high source_replaced", "a stream dropped", recreated(query("DROP STREAM st", 101), ENSURED)),
        ("ST medium source_replaced", "only its created_on", [stream("ST", created_on=ago(100)), *recreated()[1:]]),
        (None, "it existed", recreated(ENSURED)),
        (
            "ST high source_replaced",
            "a backfill of no rows",
            recreated(NEW_STREAM, query("INSERT INTO out SELECT * FROM src", 80, rows_inserted=0)),
        ),
        (None, "all was read", recreated(NEW_STREAM, loaded=190)),
        (None, "the rows came afterwards", recreated(NEW_STREAM, loaded=90)),
        (None, "they may have come afterwards", recreated(NEW_STREAM, changed(120, 50), loaded=90)),
        (
            None,
            "at its old offset",
            recreated(query("CREATE OR REPLACE STREAM st ON TABLE src AT (STREAM => 'st')", 100)),
        ),
        (None, "backfilled", recreated(NEW_STREAM, query(MOVE, 80))),
        ("P high source_replaced", "a pipe reloads", [pipe("P"), NEW_PIPE, copy("P", 150, "a"), copy("P", 90, "a")]),
        (None, "a pipe goes on", [pipe("P"), NEW_PIPE, copy("P", 150, "a"), copy("P", 90, "b")]),
        (None, "both loads came later", [pipe("P"), NEW_PIPE, copy("P", 95, "a"), copy("P", 90, "a")]),
    ],
    "DEFINITION_FLAWED": [
        ("P high sql_error", "a sibling folder loads", from_folders("in", "in_old")),
        ("P medium sql_error", "another table's folder", [*from_folders("in"), pipe("Q", "B", "in_old/")]),
        (
            "P medium sql_error",
            "about to be deployed",
            Deployed("CREATE PIPE q AS COPY INTO b FROM @files/in_old/;", [*from_folders("in"), table("B")]),
        ),
        (
            "T high sql_error",
            "a task's COPY",
            [
                task("T", "COPY INTO src FROM @files/in"),
                copy(None, 9),
                copy(None, 8, stage_location="s3://bucket/in2/"),
            ],
        ),
        (None, "a closing slash", [*from_folders("in", path="in/"), pipe("Q", "B", "in_old/")]),
        (None, "a folder inside it", [*from_folders("in", "in/a"), pipe("Q", "B", "in/a/")]),
        (None, "a prefix that is meant", from_folders("2026-01", "2026-02", path="2026")),
        ("T high sql_error", "a load before the TRUNCATE", drained(landed=59)),
        ("T high sql_error", "more deleted than read", drained(BOUNDED, 59, 600)),
        ("T medium sql_error", "no load between them yet", drained()),
        ("B medium sql_error", "a child truncates", [pipe("P"), task("A", MOVE), task("B", "TRUNCATE src", ["A"])]),
        (None, "the WHERE spared them", drained(BOUNDED, 59)),
        (None, "it deletes what it loaded", drained("DELETE FROM src USING out WHERE src.id = out.id", 59, 600)),
        (None, "nothing else loads it", drained(loader=None)),
        (None, "it truncates first", [pipe("P"), task("T", f"BEGIN TRUNCATE src; {MOVE}; END")]),
        ("T medium sql_error", "the wrong stream", gated("OTHER")),
        ("T high sql_error", "rows wait", gated("OTHER", SKIPS, copy(None, 100))),
        (None, "its own stream", gated("ST", SKIPS)),
        (None, "its child's stream", gated("OTHER", task("C", "INSERT INTO b SELECT * FROM other", ["T"]))),
        ("T medium sql_error", "a comparison with NULL", [task("T", NEVER)]),
        ("T high sql_error", "that lets no row through", [task("T", NEVER), *IDLE, copy(None, 100)]),
        ("DT medium sql_error", "in a dynamic table", [dynamic("DT", "src WHERE a <> NULL")]),
        ("V medium sql_error", "in a view", [view("V", "SELECT 1 FROM src WHERE (a = NULL)")]),
        (None, "an assignment", [task("T", "MERGE INTO a USING b ON a.i = b.i WHEN MATCHED THEN UPDATE SET n = NULL")]),
        (None, "a named argument", [task("T", f"{MOVE} WHERE f(a => NULL)")]),
    ],
    "WRITE_NOT_APPLIED": [
        ("E high user_code", "rolled back", ended_by("ROLLBACK")),
        ("E medium unknown", "another session rolled back", ended_by("ROLLBACK", 2)),
        (
            "E high unknown",
            "files were listed",
            [external("E"), *(query(REFRESH, at, rows_produced=9) for at in (99, 200))],
        ),
        (None, "refreshed since", [external("E"), query(REFRESH, 10 * DAY)]),
        (None, "no new file", [external("E"), query(REFRESH, 200, rows_produced=0)]),
        (None, "it may be about to commit", [external("E"), query(REFRESH, 5)]),
        ("SRC high unknown", "inserts", inserted(600, 500)),
        (None, "the table changed", inserted(600, 500, altered_at=500)),
        (None, "inserts of nothing", inserted(600, 500, rows=0)),
        (None, "the view may be behind", inserted(100, 50)),
        (None, "once", inserted(600)),
    ],
}
