from pipeline_guardian import analyze
from tests.support.builders import (
    BAD_NUMBER,
    DAY,
    HOUR,
    ago,
    bundle,
    copy,
    dynamic,
    pipe,
    refresh,
    run,
    runs,
    stream,
    suspended,
    table,
    task,
)
from tests.support.rule_cases.quotas import capped
from tests.support.threshold_cases import cause, severity

RARELY = {"schedule": "1000 MINUTE"}
TRIGGERED = task("T", "INSERT INTO out SELECT * FROM st", gate="ST", schedule=None)
WITNESS = [task("W"), runs("W", *range(5, 3 * DAY, HOUR))]
FILLED = [TRIGGERED, stream("ST"), table("SRC"), pipe("P"), WITNESS]


def executing(minutes, usual):
    return severity(
        "TASK_STALLED", task("T", **RARELY), run("T", 900, took=usual), run("T", minutes, state="EXECUTING")
    )


def unrun(minutes):
    return severity("TASK_STALLED", task("T"), run("T", minutes, took=0), run("W", 0, took=0), task("W"))


def cancelled(count):
    return severity("TASK_STALLED", task("T"), runs("T", *range(5, count * HOUR, HOUR), state="CANCELLED"))


def not_triggered(minutes, *earlier_runs):
    return severity("TASK_STALLED", FILLED, runs("T", *earlier_runs), copy("P", minutes))


def idle(hours):
    return severity("TASK_STALLED", task("T", gate="ST"), run("T", hours * HOUR), WITNESS)


def suspended_after_failing(minutes):
    return cause("TASK_SUSPENDED", suspended("T", 100, None), run("T", 101 + minutes, BAD_NUMBER))


def overlapped(clean_runs, seconds=600):
    first = run("T", 605, took=60 + seconds / 60)
    return severity("TASK_OVERLAP", task("T"), first, [run("T", 545 - HOUR * n) for n in range(clean_runs + 1)])


def overran(runs_ago):
    return severity(
        "TASK_OVERRUN", task("T"), [run("T", 80 + 120 * n, took=70 if n in (0, runs_ago) else 1) for n in range(9)]
    )


def born(failures, first_run_after=60):
    first = 5 + HOUR * (failures - 1)
    failed = runs("T", *range(5, first + 1, HOUR), error=BAD_NUMBER)
    return severity("BORN_BROKEN", task("T", created_on=ago(first + first_run_after)), failed)


def late(*refreshes):
    return cause("LAG_BREACH", dynamic("DT", lag="100 minutes", age=200), list(refreshes))


def slow_once(refreshes_ago):
    return late(*(refresh("DT", 200 + 100 * n, took=90 if n == refreshes_ago else 1) for n in range(6)))


def queued(minutes):
    return late(refresh("DT", 200, took=60, statistics={"queuedTimeMs": minutes * 60_000}))


def fed_every(minutes):
    feeder = task("T", "INSERT INTO src SELECT 1", schedule=f"{minutes} MINUTE")
    return severity("LAG_INHERITED", feeder, run("T", 5), dynamic("DT"))


def unrefreshed(hours):
    return severity("DYNAMIC_TABLE_NEVER_REFRESHES", dynamic("DT", lag="DOWNSTREAM", age=hours * HOUR))


def rebuilt(*hours_ago):
    rebuilds = [refresh("DT", hours * HOUR, refresh_action="REINITIALIZE") for hours in hours_ago]
    return severity("DYNAMIC_TABLE_REINITIALIZED", dynamic("DT"), rebuilds, refresh("DT", 5))


def unconsumed(days_left):
    reader = task("T", "SELECT * FROM st")
    return severity("STREAM_NOT_CONSUMED", reader, run("T", 5), stream("ST", left=days_left * DAY))


def history_that_ended(hours):
    window = {"start": ago(DAY), "end": ago(hours * HOUR)}
    evidence = bundle(task("T"), runs("T", hours * HOUR + 5))
    evidence["coverage"] = {"task_history": {"status": "collected", "window": window}}
    return analyze(evidence)["collector_ingestion"]["partial"]


SIDES = {
    "NEARLY_USED": (lambda used: severity("QUOTA_NEARLY_USED", capped(used)), {474: None, 475: "medium"}),
    "OLDEST_EVIDENCE": (history_that_ended, {3.9: False, 4.1: True}),
    "JUST_ADVANCED": (unconsumed, {12.9: "high", 13.1: "medium"}),
    "STUCK_FACTOR": (lambda minutes: executing(minutes, 100), {299: None, 301: "high"}),
    "STUCK_MARGIN": (lambda minutes: executing(minutes, 2), {16.5: None, 17.5: "high"}),
    "START_GRACE": (unrun, {121.9: None, 122.1: "high"}),
    "CANCELLED_RUNS": (cancelled, {2: None, 3: "high"}),
    "SHORTEST_TRIGGER": (lambda minutes: not_triggered(minutes, 102, 100), {22: None, 24: "high"}),
    "LONGEST_TRIGGER": (lambda hours: not_triggered(hours * HOUR, 2 * DAY), {23.9: None, 24.2: "high"}),
    "HEALTH_CHECK": (idle, {25.9: None, 26.2: "medium"}),
    "SUSPENDED_BY_ITS_FAILURES": (suspended_after_failing, {59: "auto_suspended", 61: "unknown"}),
    "CLEAN_RUNS_AFTER_OVERLAP": (overlapped, {2: "medium", 3: "low"}),
    "CLOCK_SLACK": (lambda seconds: overlapped(0, seconds), {1: None, 2: "medium"}),
    "RUNS_JUDGED_FOR_OVERRUN": (overran, {4: "high", 5: "medium"}),
    "FAILURES_TO_BE_BORN_BROKEN": (born, {1: None, 2: "high"}),
    "FIRST_RUN_WITHIN": (lambda minutes: born(3, minutes), {119: "high", 121: None}),
    "REFRESHES_JUDGED_FOR_LAG": (slow_once, {2: "slow_refresh", 3: "unknown"}),
    "SLOW_REFRESH_SHARE": (lambda minutes: late(refresh("DT", 200, took=minutes)), {49: "unknown", 51: "slow_refresh"}),
    "QUEUED_SHARE": (queued, {29: "slow_refresh", 31: "queued"}),
    "FAR_SLOWER_INPUT": (fed_every, {99: None, 100: "medium"}),
    "UNREFRESHED_FOR": (unrefreshed, {23: "medium", 24: "high"}),
    "REBUILDS": (lambda count: rebuilt(*range(1, count + 1)), {1: None, 2: "medium"}),
    "REBUILDS_OVER_FACTOR": (lambda hours: rebuilt(hours, hours + 20), {59: "medium", 64: "low"}),
    "REBUILDS_OVER_AFTER": (lambda hours: rebuilt(hours, hours + 1), {23: "medium", 25: "low"}),
}
