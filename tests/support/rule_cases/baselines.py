from datetime import timedelta

from tests.support.builders import (
    BAD_NUMBER,
    DAY,
    HOUR,
    LOADER,
    NOW,
    WHEN_FALSE,
    ago,
    changed,
    copy,
    count,
    dynamic,
    refresh,
    run,
    runs,
    task,
)

WEEKS = range(15 * DAY, 0, -HOUR)
DOUBLED = [changed(at, 900 if at > 60 * HOUR else 1800) for at in WEEKS]


def every_ten_minutes(fails):
    return [run("T", 10 * n + 5, BAD_NUMBER if fails(n) else None) for n in range(400)]


def hourly(rows, pipe_name="P"):
    """A REST pipe, whose loads have this many rows at each number of hours ago."""
    return [copy(pipe_name, at - 5, row_count=n) for at in WEEKS if (n := rows(at // HOUR))]


def in_office_hours(hours_ago):
    moment = NOW - timedelta(hours=hours_ago)
    return 900 * (moment.weekday() < 5 and 13 <= moment.hour < 22)


def gated(has_data):
    skip = {"state": "SKIPPED", "error": WHEN_FALSE}
    return [task("T", gate="ST"), [run("T", at - 5, **({} if has_data(at // HOUR) else skip)) for at in WEEKS]]


def lasting(*minutes):
    """An hourly task, whose runs took this long, the latest last."""
    return [task("T"), [run("T", (len(minutes) - n) * HOUR, took=took) for n, took in enumerate(minutes)]]


def producers(**last_hours):
    """Each sends a file an hour, from and until so many hours ago."""
    return [
        copy("P", at - 5, f"{name}/{at}.csv", row_count=900)
        for name, (first, last) in last_hours.items()
        for at in WEEKS
        if first >= at // HOUR > last
    ]


CASES = {
    "PATH_WENT_QUIET": [
        ("P high unknown", "one of three stopped", producers(eu=(999, 30), us=(999, 0), apac=(999, 0))),
        (None, "all go on", producers(eu=(999, 0), us=(999, 0))),
        (None, "its folder was renamed", producers(eu=(999, 30), emea=(30, 0), us=(999, 0))),
        (None, "all stopped", producers(eu=(999, 30), us=(999, 30))),
    ],
    "RUN_SLOWED": [
        ("T medium unknown", "from 4 to 20 minutes", lasting(*[4] * 30, *[20] * 6)),
        (None, "one outlier", lasting(*[4] * 30, 20)),
        (None, "it is over", lasting(*[4] * 30, *[20] * 6, 4)),
        (None, "runs of seconds", lasting(*[0.1] * 30, *[0.9] * 6)),
        (None, "every night", lasting(*([4] * 20 + [20] * 4) * 4)),
    ],
    "FAILURE_RATE_SHIFT": [
        ("T medium data_format", "one in eight", every_ten_minutes(lambda n: n < 120 and n % 8 == 1)),
        ("T high data_format", "one in three", every_ten_minutes(lambda n: n < 120 and n % 3 == 1)),
        (None, "one outage", every_ten_minutes(lambda n: 2 < n < 30)),
        (None, "always flaky", every_ten_minutes(lambda n: n % 8 == 1)),
        (None, "it has stopped", every_ten_minutes(lambda n: 100 < n < 200 and n % 3 == 1)),
        (
            None,
            "too little history",
            [run("T", 10 * n + 5, BAD_NUMBER if n < 12 and n % 2 else None) for n in range(24)],
        ),
    ],
    "BORN_BROKEN": [
        ("T high data_format", "never worked", [task("T", created_on=ago(150)), runs("T", 90, 30, error=BAD_NUMBER)]),
        (None, "older than the history", [task("T", created_on=ago(9 * DAY)), runs("T", 90, 30, error=BAD_NUMBER)]),
        (None, "one failure", [task("T", created_on=ago(90)), run("T", 30, BAD_NUMBER)]),
    ],
    "STARVED": [
        ("P high unknown", "a pipe", hourly(lambda hours: 900 * (hours > 8))),
        ("T high unknown", "a gated task", gated(lambda hours: hours > 8)),
        ("SRC high unknown", "a table", [changed(at, 900) for at in WEEKS if at > 20 * HOUR]),
        ("P medium unknown", "two daily batches", hourly(lambda hours: 900 * (hours % 24 == 5 and hours > 48))),
        (None, "the night", hourly(in_office_hours)),
        (None, "one quiet hour", hourly(lambda hours: 900 * (hours > 1))),
        (None, "the view is late", [changed(at, 900) for at in WEEKS if at > 6 * HOUR]),
        (None, "too little history", hourly(lambda hours: 900 * (8 < hours < 20))),
    ],
    "VOLUME_CLIFF": [
        ("P high unknown", "loads", hourly(lambda hours: 900 if hours > 8 else 20)),
        (
            "DT high unknown",
            "refreshes",
            [refresh("DT", at - 55, statistics={"numInsertedRows": 900 if at > 500 else 9}) for at in WEEKS],
        ),
        (None, "half", hourly(lambda hours: 900 if hours > 8 else 450)),
        (None, "thin nights", hourly(lambda hours: in_office_hours(hours) + 10)),
    ],
    "VOLUME_SPIKE": [
        ("P medium unknown", "a pipe", hourly(lambda hours: 900 if hours > 48 else 1800)),
        ("SRC medium unknown", "an outside loader", DOUBLED),
        (None, "a task fills it", [DOUBLED, task("T", "INSERT INTO SRC SELECT * FROM OTHER")]),
        (None, "a third more", hourly(lambda hours: 900 if hours > 48 else 1200)),
        (None, "it is over", hourly(lambda hours: 1800 if 4 < hours < 60 else 900)),
    ],
    "RECONCILIATION_VARIANCE": [
        ("SRC high unknown", "two rows", [count(target_count=995), count(source_count=1000)]),
        (
            "SRC high unknown",
            "a total",
            [count(target_count=5, source_count=5, target_total="10.5", source_total="11")],
        ),
        (None, "within tolerance", [count("LOOSE", target_count=995, source_count=1000)]),
        (
            None,
            "other windows",
            [count(target_count=9, window_start=ago(DAY)), count(source_count=5, window_start=ago(HOUR))],
        ),
    ],
    "RECONCILIATION_MISSING": [
        ("SRC low unknown", "files were refused", [copy("P", 9, error=BAD_NUMBER)]),
        (None, "counted", [copy("P", 9, error=BAD_NUMBER), count(target_count=5, source_count=5)]),
        (None, "no incident", [copy("P", 9)]),
    ],
    "FRESHNESS_BREACH": [
        ("PROMISED high upstream", "a slow chain", [dynamic("PROMISED"), LOADER, run("LOAD", 100)]),
        (None, "in time", [dynamic("PROMISED"), LOADER, run("LOAD", 30)]),
    ],
}
