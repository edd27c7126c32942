from tests.support.builders import BAD_NUMBER, FROM_A_STREAM, LAST_HOUR, ago, run, runs, stream, task, typed

FOUR_FAILURES = [runs("T", 365), runs("T", 305, 245, 185, 125, error=BAD_NUMBER), runs("T", 65, 5)]
CASES = {
    "WINDOW_MISSED": [
        (
            None,
            "it was suspended between two runs, and missed none",
            [
                task("T", LAST_HOUR.replace("-1", "-23"), schedule="1440 MINUTE", last_suspended_on=ago(300)),
                runs("T", 1445, 5),
            ],
        ),
        ("T high data_format", "four hours were skipped", [task("T", LAST_HOUR), FOUR_FAILURES]),
        (
            "T high data_format",
            "later successes do not lower it",
            [task("T", LAST_HOUR), runs("T", 6065, *range(5, 6000, 60)), run("T", 6005, BAD_NUMBER)],
        ),
        (
            "T high unknown",
            "it was suspended for a while",
            [task("T", LAST_HOUR, last_suspended_on=ago(300)), runs("T", 305, 5)],
        ),
        (
            "T high unknown",
            "its parent failed",
            [task("R"), task("T", LAST_HOUR, ["R"]), runs("T", 124, 4), runs("R", 125, 5), run("R", 65, "boom")],
        ),
        ("T medium data_format", "how far back is hidden", [task("T", LAST_HOUR.replace("-1", ":n")), FOUR_FAILURES]),
        (None, "it reads back far enough", [task("T", LAST_HOUR.replace("-1", "-6")), FOUR_FAILURES]),
        (None, "it rebuilds the table", [task("T", LAST_HOUR.replace("INSERT", "INSERT OVERWRITE")), FOUR_FAILURES]),
        (None, "it reads a stream", [task("T", FROM_A_STREAM), stream("ST"), FOUR_FAILURES]),
        (None, "the paste leaves out good runs", [task("T", LAST_HOUR), runs("T", 365, 5)]),
        (None, "it is still failing", [task("T", LAST_HOUR), FOUR_FAILURES[:2]]),
    ],
    "IDEMPOTENCY_UNPROVEN": [
        ("x medium unknown", "a replay", typed("TASK", replay_requested=True)),
        (
            "T medium unknown",
            "a backfill through an append",
            [stream("ST", stale="true"), task("T", "INSERT INTO x SELECT * FROM st")],
        ),
        ("T low unknown", "an append that rolled back", [task("T", "INSERT INTO x SELECT 1"), run("T", 5, BAD_NUMBER)]),
        (None, "no retry in view", [task("T", "INSERT INTO x SELECT 1"), run("T", 5)]),
        (None, "proven", typed("TASK", replay_requested=True, idempotency={"status": "PROVEN"})),
    ],
    "DEDUPLICATION_UNVERIFIED": [
        ("x medium unknown", "unchecked", typed("TABLE", dedup_checked=False)),
        (None, "checked", typed("TABLE", dedup_checked=True)),
    ],
    "REPLAY_RISK": [
        ("T medium unknown", "FORCE", [task("T", "COPY INTO x FROM @f FORCE = TRUE"), run("T", 5, BAD_NUMBER)]),
        (
            "T medium unknown",
            "a committed append",
            [task("T", "BEGIN INSERT INTO x SELECT 1; DELETE FROM y; END"), run("T", 5, BAD_NUMBER)],
        ),
        ("x medium unknown", "no end", typed("TASK", replay_window={"start": ago(9)}, idempotency_status="PROVEN")),
        (
            None,
            "bounded and proven",
            typed("TASK", replay_window={"start": ago(9), "end": ago(1)}, idempotency_status="PROVEN"),
        ),
    ],
}
