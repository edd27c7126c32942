from tests.support.builders import (
    DAY,
    HOUR,
    LOADER,
    READER,
    changed,
    copy,
    report_of,
    run,
    runs,
    stream,
    suspended,
    task,
)

TIMEOUT = "Statement reached its statement or warehouse timeout of 3,600 second(s) and was canceled."


def incidents(*rows):
    return len(report_of(*rows)["incidents"])


def explained(code, *rows):
    return next(
        finding["explained_by"] is not None for finding in report_of(*rows)["findings"] if finding["code"] == code
    )


def failing(name, since, error, sql="SELECT 1"):
    return [task(name, sql), runs(name, since, 5, error=error)]


def cause_logged_later(seconds):
    error = "Something odd happened"
    rows = LOADER, READER, run("LOAD", 10 - seconds / 60, error), run("READ", 10, error)
    return incidents(*rows)


def failing_before_it_went_stale(minutes):
    reader = failing("T", 100 + minutes, "The load failed.", "INSERT INTO out SELECT * FROM st")
    return explained("TASK_FAILED", reader, stream("ST", left=-100, stale="true"))


def timed_out(*onsets):
    return incidents([failing(f"T{number}", since, TIMEOUT) for number, since in enumerate(onsets)])


def owner_changed(minutes_apart):
    return incidents(suspended("A", 100, "GRANT_OWNERSHIP"), suspended("B", 100 + minutes_apart, "GRANT_OWNERSHIP"))


def dried_up(table_hours, pipe_hours):
    hours = range(15 * DAY, 0, -HOUR)
    loads = [copy("P", at - 5) for at in hours if at > pipe_hours * HOUR]
    changes = [changed(at, 100, "OUT") for at in hours if at > table_hours * HOUR]
    return incidents(loads, changes, READER, run("READ", 5))


SIDES = {
    "ONSET_SLACK": (cause_logged_later, {59: 1, 61: 2}),
    "SAME_ONSET": (lambda later: dried_up(30, 30 - later), {3: 1, 4: 2}),
    "FAILING_BEFORE_STALE": (failing_before_it_went_stale, {59: True, 61: False}),
    "FAILING_LONG_BEFORE_STALE": (failing_before_it_went_stale, {DAY - 1: False, DAY + 1: True}),
    "TOGETHER": (owner_changed, {DAY - 1: 1, DAY + 1: 2}),
    "CROWD": (lambda count: timed_out(*[10] * count), {2: 2, 3: 1}),
    "AT_ONCE": (lambda apart: timed_out(10, 10, 10 + apart), {119: 1, 121: 3}),
}
