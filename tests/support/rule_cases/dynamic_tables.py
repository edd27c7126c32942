from tests.support.builders import BAD_NUMBER, DAY, LOADER, ago, dynamic, refresh, run, table, task, view

NO_TRACKING = "Change tracking is not enabled or has been missing for the time range requested on table 'SRC'."


def reinitialized(*times, **columns):
    return [refresh("DT", at, refresh_action="REINITIALIZE", **columns) for at in times]


CASES = {
    "DYNAMIC_REFRESH_FAILED": [
        ("DT high data_format", "a later skip", [refresh("DT", 9, BAD_NUMBER), refresh("DT", 3, state="SKIPPED")]),
        (
            "DT high upstream",
            "as a skip",
            [refresh("DT", 3, state="SKIPPED", state_code="SKIP_DUE_TO_UPSTREAM_FAILURE")],
        ),
        (None, "a newer inventory", [dynamic("DT", age=2), refresh("DT", 9, BAD_NUMBER)]),
    ],
    "DYNAMIC_TABLE_SUSPENDED": [
        ("DT high unknown", "no reason", [dynamic("DT", scheduling_state="SUSPENDED")]),
        (None, "resumed", [dynamic("DT", last_suspended_on=ago(30))]),
    ],
    "DYNAMIC_TABLE_NEVER_REFRESHES": [
        ("DT high sql_error", "a leaf", [dynamic("DT", lag="DOWNSTREAM", age=2 * DAY)]),
        (
            "DT high sql_error",
            "behind a boundary",
            [dynamic("DT", lag="DOWNSTREAM", age=2 * DAY), dynamic("C", "DYNAMIC_TABLE_REFRESH_BOUNDARY(dt)")],
        ),
        (
            None,
            "a consumer behind a view",
            [dynamic("DT", lag="DOWNSTREAM"), view("V", "SELECT * FROM dt"), dynamic("C", "v")],
        ),
        (None, "refreshed by hand", [dynamic("DT", lag="DOWNSTREAM"), refresh("DT", 5, refresh_trigger="MANUAL")]),
        (None, "refreshed by a task", [dynamic("DT", lag="DOWNSTREAM"), task("T", "ALTER DYNAMIC TABLE dt REFRESH")]),
    ],
    "DYNAMIC_TABLE_REINITIALIZED": [
        ("DT medium unknown", "twice", [reinitialized(90, 30), refresh("DT", 60)]),
        (None, "at creation, and once", [reinitialized(90, refresh_trigger="CREATION"), reinitialized(30)]),
        (None, "adaptive", [dynamic("DT", refresh_mode="ADAPTIVE"), reinitialized(90, 30)]),
    ],
    "FULL_REFRESH_FALLBACK": [
        (
            "DT medium not_incremental",
            "a reason",
            [dynamic("DT", refresh_mode="FULL", refresh_mode_reason="complex query")],
        ),
        (None, "on purpose", [dynamic("DT", refresh_mode="FULL", configured_refresh_mode="FULL")]),
    ],
    "CHANGE_TRACKING_MISSING": [
        ("DT high change_tracking", "an error", [refresh("DT", 3, NO_TRACKING)]),
        ("DT medium change_tracking", "off", [dynamic("DT"), table("SRC", change_tracking="OFF")]),
        (None, "a full refresh needs none", [dynamic("DT", refresh_mode="FULL"), table("SRC", change_tracking="OFF")]),
    ],
    "LAG_BREACH": [
        ("DT high slow_refresh", "slow", [dynamic("DT", age=25), refresh("DT", 25, took=20)]),
        (
            "DT high queued",
            "queued",
            [dynamic("DT", age=25), refresh("DT", 25, took=20, statistics={"queuedTimeMs": 1_100_000})],
        ),
        ("DT high unknown", "21% over", [dynamic("DT", lag="100 minutes", age=121)]),
        (None, "19% over", [dynamic("DT", lag="100 minutes", age=119)]),
        (None, "scheduler off", [dynamic("DT", lag=None, scheduler="DISABLE", age=DAY)]),
        (None, "a late view", [refresh("DT", 170, target_lag_sec=600, database_id=1)]),
    ],
    "LAG_INHERITED": [
        ("DT high upstream", "a stopped feed", [dynamic("DT"), LOADER, run("LOAD", 30, BAD_NUMBER)]),
        (
            "DT medium upstream",
            "a daily feed",
            [dynamic("DT"), task("L", "INSERT INTO src SELECT 1", schedule="24 HOURS")],
        ),
        (None, "an hourly feed", [dynamic("DT"), LOADER, refresh("DT", 5, refresh_action="NO_DATA")]),
    ],
}
