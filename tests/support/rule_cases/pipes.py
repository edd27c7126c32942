from tests.support.builders import BAD_NUMBER, DAY, HOUR, ago, copy, pipe, status, task, typed

EVERY_TEN = [copy("P", at) for at in (230, 220, 210, 200)]


def few_rejected(at, rejected=2):
    return copy("P", at, error=BAD_NUMBER, status="Partially loaded", row_count=1000, error_count=rejected)


def office_pipe(closed, days_off):
    """It loads for four hours a day, except on these days of each week before today, and not on its last days."""
    days = [day for day in range(28) if day % 7 not in closed][days_off:]
    times = [day * DAY + hour * HOUR for day in days for hour in range(18, 22)]
    return [pipe("P"), status("P", received=times[0], forwarded=times[0]), [copy("P", at) for at in times]]


CASES = {
    "PIPE_NOTIFICATION_GAP": [
        ("P high not_received", "a broken cadence", [pipe("P"), status("P", received=200, forwarded=200), EVERY_TEN]),
        ("P high path_mismatch", "others arrive", [pipe("P"), status("P", received=1, forwarded=200), EVERY_TEN]),
        (
            "P medium path_mismatch",
            "one nightly burst",
            [pipe("P"), status("P", received=1, forwarded=570), [copy("P", at) for at in range(570, 610)]],
        ),
        ("P medium path_mismatch", "no cadence", [pipe("P"), status("P", received=1, forwarded=200)]),
        ("P high path_mismatch", "nothing in a day", [pipe("P", created_on=ago(2 * DAY)), status("P", received=1)]),
        (
            None,
            "a daily pipe",
            [pipe("P"), status("P", received=1, forwarded=600), [copy("P", 600 + n * DAY) for n in range(3)]],
        ),
        (None, "two closed days and a holiday", office_pipe(closed=(1, 2), days_off=1)),
        ("P high not_received", "three working days", office_pipe(closed=(1, 2), days_off=3)),
        (None, "a new pipe", [pipe("P", created_on=ago(20)), status("P")]),
        (None, "a REST pipe", [pipe("P", notification_channel=None), status("P"), EVERY_TEN]),
    ],
    "PIPE_NOTIFICATION_DUPLICATE": [
        ("x medium unknown", "stated", typed("PIPE", duplicate_notifications=2)),
        (None, "zero", typed("PIPE", duplicate_notifications=0)),
    ],
    "PIPE_LOAD_FAILURE": [
        ("P high data_format", "a pipe", [copy("P", 9, error=BAD_NUMBER)]),
        ("SRC high data_format", "no pipe named", [copy(None, 9, error=BAD_NUMBER)]),
        (None, "loaded by hand later", [copy("P", 9, "a", BAD_NUMBER), copy(None, 5, "a")]),
    ],
    "PARTIAL_LOAD": [
        ("P medium data_format", "a few, for days", [few_rejected(days * DAY) for days in (6, 4, 2, 1)]),
        ("P high data_format", "a few, since yesterday", [few_rejected(at) for at in (DAY, 400, 200, 9)]),
        ("P high data_format", "many of late", [few_rejected(6 * DAY), few_rejected(3 * DAY), few_rejected(9, 300)]),
        (
            "P high data_format",
            "rows rejected",
            [copy("P", 9, error=BAD_NUMBER, status="Partially loaded", row_count=5)],
        ),
        (None, "in progress", [copy("P", 0, status="Load in progress")]),
    ],
    "PIPE_STOPPED": [
        ("P high stage_access", "stalled", [status("P", "STALLED_STAGE_PERMISSION_ERROR")]),
        ("P high unknown", "a new state", [status("P", "STOPPED_FOR_A_NEW_REASON")]),
        ("P medium cloned", "a clone", [status("P", "STOPPED_CLONED")]),
        ("P high cloned", "a clone that was in use", [status("P", "STOPPED_CLONED", ingested=200)]),
        (None, "a replica", [status("P", "READ_ONLY")]),
    ],
    "PIPE_PAUSED": [
        ("P high operator", "a day", [status("P", "PAUSED", 9, oldest=DAY)]),
        ("P critical operator", "13 days", [status("P", "PAUSED", 9, oldest=13 * DAY)]),
        (None, "running", [status("P")]),
    ],
    "PIPE_BACKLOG": [
        ("P high queued", "an hour", [status("P", pending=3, oldest=HOUR)]),
        (None, "many, briefly", [status("P", pending=900, oldest=2)]),
    ],
    "PIPE_PATH_OVERLAP": [
        (
            "A medium sql_error, B medium sql_error",
            "a text prefix",
            [pipe("A", path="orders"), pipe("B", path="orders_old/")],
        ),
        (None, "siblings", [pipe("A", path="orders/"), pipe("B", path="orders_old/")]),
        (None, "two tables", [pipe("A"), pipe("B", "OTHER")]),
    ],
    "DUPLICATE_DELIVERY": [
        ("SRC high unknown", "a pipe, then COPY", [copy("P", 9, "a"), copy(None, 5, "a")]),
        (None, "another folder", [copy("P", 9, "a"), copy("P", 5, "a", stage_location="s3://bucket/b/")]),
        (None, "function and view", [copy("P", 9, "a"), copy(None, 9, "a")]),
        (
            None,
            "truncate and reload",
            [task("T", "BEGIN TRUNCATE src; COPY INTO src FROM @f; END"), copy(None, 65, "a"), copy(None, 5, "a")],
        ),
    ],
}
