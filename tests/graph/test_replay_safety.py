"""Whether a task's SQL can be run again."""

import pytest

from tests.support.builders import BAD_NUMBER, report_of, run, task

MERGE = "MERGE INTO x t USING a s ON t.id = s.id WHEN MATCHED THEN UPDATE SET t.n = "


@pytest.mark.parametrize(
    ("body", "classes", "held", "left"),
    [
        (f"{MERGE} s.n", ["keyed_merge"], False, "nothing behind"),
        (f"{MERGE} t.n + s.n", ["unknown"], True, "nothing behind"),
        ("INSERT OVERWRITE INTO x SELECT * FROM a", ["overwrite"], False, "nothing behind"),
        ("BEGIN TRUNCATE x; INSERT INTO x SELECT * FROM a; END", ["overwrite"] * 2, False, "committed: 1."),
        (
            "BEGIN DELETE FROM x WHERE d > 1; INSERT INTO x SELECT 1; END",
            ["overwrite", "unknown"],
            True,
            "committed: 1.",
        ),
        (
            "BEGIN BEGIN WORK; INSERT INTO x SELECT 1; INSERT INTO y SELECT 1; COMMIT; END",
            ["append"] * 2,
            True,
            "nothing",
        ),
        ("COPY INTO x FROM @f", ["tracked_copy"], False, "nothing behind"),
        ("COPY INTO x FROM @f FORCE = TRUE", ["forced_copy"], True, "nothing behind"),
        ("CALL hidden()", ["unknown"], True, "unknown"),
    ],
)
def test_the_sql_decides_whether_a_replay_is_held(body, classes, held, left):
    report = report_of(task("T", body), run("T", 5, BAD_NUMBER))
    (safety,) = report["replay_safety"]
    assert ([step["class"] for step in safety["steps"]], left in safety["partial_failure"]) == (classes, True)
    assert [step["held"] for step in report["ordered_recovery"] if step["tier"] == "replay"] == [held]
