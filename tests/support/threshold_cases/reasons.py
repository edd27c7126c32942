from tests.support.builders import (
    DAY,
    FROM_A_STREAM,
    HOUR,
    LAST_HOUR,
    ago,
    broken,
    copy,
    query,
    report_of,
    run,
    runs,
    stream,
    suspended,
    task,
)
from tests.support.rule_cases.baselines import lasting
from tests.support.rule_cases.silent import writing

from . import cause, severity


def slowed(*minutes):
    return severity("RUN_SLOWED", lasting(*minutes))


def with_costs(**slow_costs):
    durations = [4] * 10 + [20] * 3
    times = [(len(durations) - n) * HOUR for n in range(len(durations))]
    usual = {"queued_overload_time": 0, "rows_produced": 100}
    return task("T"), [
        [
            run("T", at, took=took, query_id=f"r{at}"),
            query("x", at, query_id=f"r{at}", **usual | (slow_costs if took > 4 else {})),
        ]
        for at, took in zip(times, durations, strict=True)
    ]


def mentions_rows(rows):
    return "rows" in severity("RUN_SLOWED", *with_costs(rows_produced=rows), field="evidence")


def after_an_earlier_spell(slow_runs):
    return slowed(*[4] * 200, *[20] * 4, *[4] * 10, *[20] * slow_runs)


def names_the_path(files):
    hours = range(15 * DAY, 0, -HOUR)
    loads = [copy("P", at - 5, f"us/{at}.csv", row_count=900 if at > 10 * HOUR else 20) for at in hours]
    rare = [copy("P", DAY + n * HOUR, f"eu/{n}.csv") for n in range(files)]
    return "eu/" in severity("VOLUME_CLIFF", loads, rare, field="evidence")


def blamed_after_surviving(times):
    rows = broken("invalid identifier 'PRICE'"), runs("T", *(n * DAY - 5 for n in range(1, 5)))
    replaces = [
        query("CREATE OR REPLACE TABLE src AS SELECT * FROM raw", at)
        for at in (150, *range(DAY, (times + 1) * DAY, DAY))
    ]
    return bool(report_of(*rows, replaces)["incidents"][0]["changes"])


def after_a_late_retry(minutes):
    rows = task("T", LAST_HOUR), run("T", 2 * HOUR), run("T", HOUR, "boom"), run("T", HOUR - minutes, attempt_number=2)
    return severity("WINDOW_MISSED", *rows)


def trusts_the_default_extension(hours):
    """The consumer was suspended this long after the read that 14 days of extension would imply."""
    rows = stream("ST", stale="true", left=-DAY), suspended("T", 15 * DAY - hours * HOUR, sql=FROM_A_STREAM)
    return report_of(*rows)["incidents"][0]["missed_windows"][0]["start"] == ago(15 * DAY)


def after_empty_runs(count):
    deployed = query("CREATE OR REPLACE PROCEDURE p() RETURNS TEXT AS 'x'", count * HOUR)
    return severity("TASK_WRITES_NOTHING", writing(9, 9, 9, *[0] * count, change=deployed))


SIDES = {
    "EMPTY_RUNS": (after_empty_runs, {2: None, 3: "high"}),
    "LATE_RUN": (after_a_late_retry, {4: None, 6: "high"}),
    "STOPPED_AT_ITS_LAST_READ": (trusts_the_default_extension, {24: True, 26: False}),
    "SLOW_RUNS": (lambda count: slowed(*[4] * 30, *[20] * count), {2: None, 3: "medium"}),
    "FEWEST_USUAL_RUNS": (lambda count: slowed(*[4] * count, 20, 20, 20), {2: None, 3: "medium"}),
    "SLOWDOWN_FACTOR": (lambda took: slowed(*[4] * 30, *[took] * 3), {11: None, 13: "medium"}),
    "SLOWDOWN_MARGIN": (lambda took: slowed(*[0.5] * 30, *[took] * 3), {2.4: None, 2.6: "medium"}),
    "OUTLASTS_EARLIER_SPELLS": (after_an_earlier_spell, {7: None, 8: "medium"}),
    "SHARE_OF_A_SLOWDOWN": (
        lambda minutes: cause("RUN_SLOWED", *with_costs(queued_overload_time=minutes * 60_000)),
        {3: "unknown", 5: "queued"},
    ),
    "GROWTH_WITH_A_SLOWDOWN": (mentions_rows, {190: False, 210: True}),
    "FILES_OF_A_PATH": (names_the_path, {4: False, 5: True}),
    "SURVIVED": (blamed_after_surviving, {1: True, 2: False}),
}
