from tests.support.builders import BAD_NUMBER, DAY, HOUR, ago, procedure, run, stream, suspended, table, task, view

DRAIN = "INSERT INTO out SELECT * FROM st"
TWO_STEPS = f"BEGIN {DRAIN}; INSERT INTO log SELECT * FROM out; END"
ATOMIC = f"BEGIN BEGIN TRANSACTION; {DRAIN}; INSERT INTO log SELECT * FROM out; COMMIT; END"
STALE = "Stream 'D.S.ST' is stale."
DROPPED = "Base table 'D.S.SRC' dropped, cannot read from stream 'ST'"

CASES = {
    "STREAM_STALE": [
        ("ST critical stream_stale", "reported", [stream("ST", stale="true", left=-DAY)]),
        ("ST critical stream_stale", "named by an error", [task("T", "CALL p()"), run("T", 5, STALE)]),
        (
            "ST critical source_replaced",
            "newer table",
            [stream("ST", stale="true", created_on=ago(DAY)), table("SRC", created_on=ago(9))],
        ),
        (None, "the text false", [stream("ST")]),
        (None, "recreated after the error", [stream("ST", created_on=ago(2)), task("T", DRAIN), run("T", 5, STALE)]),
        (None, "a lost grant in the words of a drop", [stream("ST"), task("T", DRAIN), run("T", 5, DROPPED)]),
    ],
    "STREAM_STALE_SOON": [
        ("ST critical stream_stale", "no consumer", [stream("ST", left=DAY)]),
        (
            "ST critical stream_stale",
            "suspended root",
            [stream("ST", left=DAY), suspended("R", 12 * DAY), task("T", DRAIN, ["R"])],
        ),
        (
            "ST critical stream_stale",
            "next run too late",
            [stream("ST", left=DAY), task("T", DRAIN, schedule="USING CRON 0 0 1 * * UTC")],
        ),
        ("ST medium stream_stale", "past, with a consumer", [stream("ST", left=-5), task("T", DRAIN)]),
        (
            "ST medium stream_stale",
            "days ahead, the next run is too late",
            [stream("ST", left=9 * DAY), task("T", DRAIN, schedule="USING CRON 0 0 1 * * UTC")],
        ),
        (None, "a working consumer", [stream("ST", left=DAY), task("T", DRAIN), run("T", 5)]),
        (None, "49 hours left", [stream("ST", left=49 * HOUR)]),
    ],
    "STREAM_SHARED": [
        ("ST high sql_error", "two tasks", [stream("ST"), task("A", DRAIN), task("B", DRAIN)]),
        (
            "ST high sql_error",
            "through a view and a call",
            [
                stream("ST"),
                view("V", "SELECT * FROM st"),
                procedure("P", DRAIN),
                task("A", "CALL p()"),
                task("B", "INSERT INTO o SELECT * FROM v"),
            ],
        ),
        (None, "one only selects", [stream("ST"), task("A", DRAIN), task("B", "SELECT * FROM st")]),
        (None, "one is suspended", [stream("ST"), task("A", DRAIN), suspended("B", 60 * DAY, sql=DRAIN)]),
    ],
    "STREAM_NOT_CONSUMED": [
        ("ST high sql_error", "gated only", [stream("ST", left=5 * DAY), task("T", gate="ST")]),
        (None, "hidden body", [stream("ST"), task("T", "CALL p()", gate="ST")]),
        (None, "a suspended consumer", [stream("ST"), task("T", gate="ST"), suspended("B", 5, sql=DRAIN)]),
        (None, "replaced by a task", [stream("ST"), task("T", "CREATE OR REPLACE STREAM st ON TABLE src", gate="ST")]),
    ],
    "STREAM_OFFSET_AT_RISK": [
        (
            "T high data_format",
            "and later successes",
            [stream("ST"), task("T", TWO_STEPS), run("T", 65, BAD_NUMBER), run("T", 5)],
        ),
        (
            "T high data_format",
            "DDL ends the transaction",
            [
                stream("ST"),
                task("T", ATOMIC.replace("INSERT INTO log", "CREATE TABLE log AS")),
                run("T", 5, BAD_NUMBER),
            ],
        ),
        (None, "one statement", [stream("ST"), task("T", DRAIN), run("T", 5, BAD_NUMBER)]),
        (None, "an open transaction", [stream("ST"), task("T", ATOMIC), run("T", 5, BAD_NUMBER)]),
        (
            None,
            "the caller's transaction",
            [
                stream("ST"),
                procedure("P", TWO_STEPS),
                task("T", "BEGIN BEGIN TRANSACTION; CALL p(); COMMIT; END"),
                run("T", 5, BAD_NUMBER),
            ],
        ),
        (
            None,
            "the read itself failed",
            [
                stream("ST"),
                task("T", TWO_STEPS),
                run("T", 5, f"Uncaught exception of type 'STATEMENT_ERROR' on line 1 at position 6 : {BAD_NUMBER}"),
            ],
        ),
        (
            None,
            "the run never started",
            [stream("ST"), task("T", TWO_STEPS), run("T", 5, "Warehouse 'WH' does not exist")],
        ),
    ],
}
