from tests.support.builders import (
    BAD_COLUMN,
    DAY,
    ago,
    alert,
    commit,
    count,
    evaluation,
    external,
    iceberg,
    runs,
    table,
    task,
)

FAILS = evaluation("A", 5, "CONDITION_FAILED", BAD_COLUMN)
WRITER = [task("T", "INSERT INTO src SELECT 1"), runs("T", 65, 5)]

CASES = {
    "CHANNEL_REJECTING_ROWS": [
        ("SRC high data_format", "still rejecting", [commit(60), commit(5, 300)]),
        ("SRC medium data_format", "clean since", [commit(90, 300), commit(5)]),
        (None, "no errors", [commit(60), commit(5)]),
    ],
    "AUTO_REFRESH_STOPPED": [
        ("I high unknown", "stopped", [iceberg("I", "STOPPED")]),
        ("I medium unknown", "stalled", [iceberg("I", "STALLED")]),
        ("E high stage_changed", "invalid", [external("E", "Stage was dropped")]),
        (None, "a quiet source", [iceberg("I", "RUNNING", 9 * DAY), external("E")]),
    ],
    "ROWS_SET_ASIDE": [
        ("SRC low data_format", "not counted", [WRITER, table("SRC", error_logging="ON")]),
        ("SRC high data_format", "counted", [WRITER, count(rows_set_aside=4, first_error_at=ago(90))]),
        (None, "counted, and empty", [WRITER, table("SRC", error_logging="ON"), count(rows_set_aside=0)]),
        (None, "nothing writes it", [table("SRC", error_logging="ON")]),
    ],
    "ALERT_FAILED": [
        ("A high schema_change", "its condition", [alert("A"), FAILS]),
        ("A low schema_change", "switched off since", [alert("A", state="suspended"), FAILS]),
        (
            None,
            "it triggered",
            [alert("A"), evaluation("A", 65, "FAILED", BAD_COLUMN), evaluation("A", 5, "TRIGGERED")],
        ),
    ],
    "ALERT_SUSPENDED": [
        ("A high auto_suspended", "by Snowflake", [alert("A", state="suspended", was_auto_suspended="true")]),
        (None, "by a person", [alert("A", state="suspended")]),
    ],
}
