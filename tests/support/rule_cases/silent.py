"""Faults that raise no error: a stream that stayed on an old table, and a task that writes nothing."""

from tests.support.builders import DAY, FROM_A_STREAM, HOUR, ago, copy, pipe, procedure, query, run, runs, stream, task

SWAP = query("ALTER TABLE src SWAP WITH src_old", 200)
RENAMES = [query("ALTER TABLE src RENAME TO src_old", 200), query("ALTER TABLE src_new RENAME TO src", 199)]
REDEPLOYED = query("CREATE OR REPLACE PROCEDURE p() RETURNS TEXT AS 'x'", 200)
MERGE = "MERGE INTO out USING st ON out.id = st.id WHEN MATCHED THEN UPDATE SET n = st.n"


def moved(*changes, on="SRC_OLD", loaded="SRC", created=30 * DAY, last_load=10):
    reader = task("T", FROM_A_STREAM, gate="ST"), runs("T", 270, 210)
    loader = pipe("P", loaded), copy("P", last_load, target=loaded)
    return [stream("ST", on, created_on=ago(created)), *reader, *loader, *changes]


def writing(*counts, body=FROM_A_STREAM, gate="ST", change=REDEPLOYED, **columns):
    """An hourly task whose procedure wrote these rows, the last 5 minutes ago."""
    rows = [stream("ST"), task("T", "CALL p()", gate=gate), procedure("P", body), *([change] if change else [])]
    for number, count in enumerate(reversed(counts)):
        at, session = 5 + number * HOUR, {"session_id": number + 1}
        rows += [
            run("T", at, query_id=f"r{at}"),
            query("CALL p()", at, took=1, query_id=f"r{at}", rows_inserted=0, **session),
            query(body, at - 0.1, rows_inserted=count, **session, **columns),
            query("INSERT INTO log SELECT 1", at - 0.2, rows_inserted=1, **session),
        ]
    return rows


STOPPED = (900, 800, 950, 0, 0, 0, 0)
CASES = {
    "STREAM_ON_OLD_TABLE": [
        ("ST high source_replaced", "a swap", moved(SWAP)),
        ("ST high source_replaced", "named second", moved(query("ALTER TABLE src_old SWAP WITH src", 200))),
        ("ST high source_replaced", "two renames", moved(*RENAMES)),
        ("ST medium source_replaced", "nothing loaded since", moved(SWAP, last_load=300)),
        (None, "recreated after the swap", moved(SWAP, created=190)),
        (None, "made on the table that took the name", moved(SWAP, on="SRC")),
        (None, "the loader moved with it", moved(RENAMES[0], loaded="SRC_OLD")),
        (None, "the swap failed", moved((SWAP[0], SWAP[1] | {"execution_status": "FAIL"}))),
        (None, "another schema's swap", moved(query("ALTER TABLE d.x.src SWAP WITH d.x.src_old", 200))),
        (None, "it still gets rows", moved(SWAP, runs("T", 150, 90, 30))),
    ],
    "TASK_WRITES_NOTHING": [
        ("T high user_code", "a new procedure", writing(*STOPPED)),
        ("T high user_code", "no WHEN, and a loaded source", [*writing(*STOPPED, gate=None), copy(None, 100)]),
        ("T high user_code", "a MERGE", writing(*STOPPED, body=MERGE, rows_updated=0)),
        (None, "a MERGE that updates", writing(*STOPPED, body=MERGE, rows_updated=7)),
        (None, "a MERGE whose updates are not shown", writing(*STOPPED, body=MERGE)),
        (None, "a quiet source", [*writing(*STOPPED, gate=None), copy(None, 400)]),
        (None, "no new code", writing(*STOPPED, change=None)),
        (None, "new code that worked", writing(900, 800, 950, 900, 0, 0, 0)),
        (None, "it often wrote nothing", writing(9, 0, 0, 8, 0, 7, 0, 0, 0, 0)),
        (None, "it writes again", writing(900, 800, 950, 0, 0, 0, 700)),
    ],
}
