from tests.support.builders import (
    BAD_COLUMN,
    BAD_NUMBER,
    DAY,
    HOUR,
    LOADER,
    READER,
    WHEN_FALSE,
    ago,
    copy,
    run,
    runs,
    stream,
    suspended,
    task,
)

CASES = {
    "TASK_FAILED": [
        (
            "T high data_format",
            "a later skip",
            [task("T"), run("T", 65, BAD_NUMBER), run("T", 5, WHEN_FALSE, state="SKIPPED")],
        ),
        ("T high unknown", "an unknown error", [run("T", 5, "Zork", state="FAILED_AND_AUTO_SUSPENDED")]),
        ("T high sql_error", "never worked", [task("T"), run("T", 5, BAD_COLUMN)]),
        ("T low data_format", "retired", [suspended("T", 60 * DAY), run("T", 61 * DAY, BAD_NUMBER)]),
        (None, "recovered", [task("T"), run("T", 65, BAD_NUMBER), run("T", 5)]),
        (None, "cancelled", [task("T"), run("T", 5, "SQL execution canceled", state="CANCELLED")]),
    ],
    "TASK_SUSPENDED": [
        ("T high operator", "a tick missed", [suspended("T", 2 * HOUR)]),
        (
            "T high never_resumed",
            "redeployed",
            [task("T", state="suspended", created_on=ago(300), last_committed_on=None), run("T", 320, BAD_NUMBER)],
        ),
        (
            "T medium operator",
            "a cutover",
            [suspended("T", DAY, sql="INSERT INTO src SELECT * FROM ext"), LOADER, READER],
        ),
        ("T medium operator", "no tick missed", [suspended("T", 5)]),
        ("T high graph_cut", "lost its parent", [suspended("T", 5, "CHILD_BECAME_ROOT", schedule=None)]),
        ("T high auto_suspended", "failures stand in", [suspended("T", 64, None), run("T", 65, BAD_NUMBER)]),
        ("T high operator", "old, but read", [suspended("T", 60 * DAY, sql="INSERT INTO src SELECT 1"), READER]),
        (
            "T low operator",
            "old, and replaced",
            [suspended("T", 60 * DAY, sql="INSERT INTO src SELECT 1"), READER, LOADER],
        ),
        ("T low operator", "executed by a task", [suspended("T", DAY), task("CALLER", "EXECUTE TASK t")]),
        (None, "an old reason", [task("T", last_suspended_reason="SUSPENDED_DUE_TO_ERRORS")]),
    ],
    "TASK_SKIPPED": [
        ("T medium unknown", "no condition", [task("T"), run("T", 5, state="SKIPPED")]),
        (None, "a condition", [task("T", gate="ST"), run("T", 5, state="SKIPPED")]),
        (
            None,
            "a failed parent",
            [task("R"), run("R", 6, BAD_NUMBER), task("T", after=["R"]), run("T", 5, state="SKIPPED")],
        ),
    ],
    "TASK_OVERLAP": [
        ("T medium unknown", "two at once", [run("T", 30, took=20), run("T", 20)]),
        ("T low unknown", "recovered", [run("T", 60, took=20), runs("T", 50, 30, 20, 10)]),
        (None, "back to back", [run("T", 30, took=10), run("T", 20)]),
        (None, "one run in two sources", [run("T", 30, took=20), run("T", 30, took=20, instance_id=1)]),
    ],
    "TASK_OVERRUN": [
        (
            "R high unknown",
            "a slow child",
            [task("R"), task("C", after=["R"]), runs("R", 220, 100), runs("C", 219, 99, took=70)],
        ),
        (None, "in time", [task("R"), task("C", after=["R"]), runs("R", 115, 55), runs("C", 114, 54, took=50)]),
        (None, "overlap allowed", [task("R", overlap_policy="ALLOW_ALL_OVERLAP"), runs("R", 220, 100, took=70)]),
    ],
    "TASK_STALLED": [
        ("T high unknown", "silent beside a neighbour", [task("T"), run("T", 200), task("N"), run("N", 5)]),
        ("T medium unknown", "silent alone", [task("T"), run("T", 200)]),
        ("T high unknown", "stuck", [task("T"), run("T", 160), run("T", 100, state="EXECUTING")]),
        (
            "C high unknown",
            "a child left out",
            [task("R"), task("C", after=["R"]), runs("R", 150, 90, 30), run("C", 149)],
        ),
        (
            "T high unknown",
            "gated, with data waiting",
            [task("T", gate="ST"), stream("ST"), run("T", 600), run("N", 5), copy("P", 300)],
        ),
        ("T medium unknown", "gated, and no health check", [task("T", gate="ST"), run("T", 2 * DAY), run("N", 5)]),
        ("T high operator", "always cancelled", [task("T"), runs("T", 125, 65, 5, state="CANCELLED")]),
        (None, "one tick", [task("T"), run("T", 100)]),
        (None, "no history", [task("T")]),
        (None, "errors only", [task("T"), run("N", 500, BAD_NUMBER), run("M", 5, BAD_NUMBER)]),
        (None, "an idle stream", [task("T", gate="ST"), run("T", 600), run("N", 5)]),
        (None, "just resumed", [task("T", last_committed_on=ago(10)), run("T", 600), run("N", 5)]),
        (
            None,
            "a failed parent",
            [task("R"), task("C", after=["R"]), runs("R", 90, 30, error=BAD_NUMBER), run("C", 149)],
        ),
    ],
    "TASK_ERROR_SWALLOWED": [
        ("T high data_format", "text", [run("T", 5, return_value=f"Failed: {BAD_NUMBER}")]),
        ("T high unknown", "JSON", [run("T", 5, return_value='{"status": "error"}')]),
        *[
            (None, text, [run("T", 5, return_value=text)])
            for text in (
                "Deadlock check OK",
                "Failed logins loaded: 14",
                "Table 'A' does not exist, created it",
                "Quarantined 3 rows where amount is out of range",
            )
        ],
        (None, "a count of none", [run("T", 5, return_value="Loaded 40 rows, 0 errors")]),
    ],
    "TASK_RAN_ON_STALE_INPUT": [
        ("READ high upstream", "after the stop", [LOADER, READER, run("LOAD", 30, BAD_NUMBER), run("READ", 5)]),
        (None, "before the stop", [LOADER, READER, run("LOAD", 5, BAD_NUMBER), run("READ", 30)]),
        (None, "order is not data", [LOADER, task("C", after=["LOAD"]), run("LOAD", 30, BAD_NUMBER), run("C", 5)]),
        (
            None,
            "a purge is not a feed",
            [task("LOAD", "DELETE FROM src"), READER, run("LOAD", 30, BAD_NUMBER), run("READ", 5)],
        ),
    ],
    "SCHEMA_DRIFT": [
        ("T high schema_change", "after a success", [run("T", 65), run("T", 5, BAD_COLUMN)]),
        (None, "never worked", [run("T", 5, BAD_COLUMN)]),
    ],
}
