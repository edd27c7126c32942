from tests.support.builders import BAD_NUMBER, DAY, HOUR, broken, copy, suspended
from tests.support.rule_cases.dormancy import clone, only_fails, others, production, reads, well_read
from tests.support.threshold_cases import severity

JUNK = "INSERT INTO junk SELECT 1"


def failing(*at, read=3):
    return severity("TASK_FAILED", only_fails(at=at), others(read))


def broke_long_ago(jobs):
    return severity(
        "TASK_SUSPENDED", suspended("T", 90 * DAY, "SUSPENDED_DUE_TO_ERRORS", JUNK), others(jobs, read=False)
    )


def sent_again(name, rows, *rest, at=100):
    refused = copy("P", 200, "day_7.csv", BAD_NUMBER, row_parsed=1000)
    earlier = [copy("P", 300 + n, f"day_{n}.csv", row_count=count) for n, count in enumerate(rest)]
    return severity("PIPE_LOAD_FAILURE", refused, copy("P", at, name, row_count=rows), earlier)


def read_until(hours):
    """Every twelve hours for two days, up to a time in the working week."""
    daily = [reads("junk", at=(hours + 12 * n) * HOUR) for n in range(4)]
    return severity("TASK_SUSPENDED", suspended("T", 2 * DAY, sql=JUNK), others(), daily)


def with_a_manifest(rows):
    loaded = [copy("P", 300 + n, f"day_{n}.csv", row_count=1000) for n in range(5)]
    return severity("PIPE_LOAD_FAILURE", loaded, copy("P", 400, "manifest.json", BAD_NUMBER, row_parsed=rows))


SIDES = {
    "LONG_WEEKEND": (read_until, {117: "high", 119: "low"}),
    "READS_OF_A_WEEK": (
        lambda days: severity("TASK_FAILED", broken(BAD_NUMBER), well_read(days)),
        {6.4: "high", 6.6: "medium"},
    ),
    "ONE_CLONE": (
        lambda minutes: (
            "cloned" in severity("TASK_SUSPENDED", production(), clone(table_days=3 + minutes / DAY), field="evidence")
        ),
        {179: True, 181: False},
    ),
    "TINY_FILE": (with_a_manifest, {50: None, 51: "high"}),
    "SETTLED": (lambda hours: failing(hours * HOUR + 5, DAY, 5), {119: "high", 120: "low"}),
    "FAILURES_TO_BE_A_HABIT": (lambda count: failing(6 * DAY, *range(5, 4 + count)), {2: "high", 3: "low"}),
    "LEFT_OFF": (
        lambda days: severity("TASK_SUSPENDED", suspended("T", days * DAY, sql=JUNK), others()),
        {13: "high", 15: "low"},
    ),
    "UNREAD_TOO_LONG": (
        lambda hours: severity(
            "TASK_SUSPENDED", suspended("T", 2 * DAY, sql=JUNK), others(), reads("junk", at=hours * HOUR)
        ),
        {191: "high", 193: "low"},
    ),
    "READ_OBJECTS_TO_KNOW_READERS": (lambda count: failing(6 * DAY, DAY, 5, read=count), {2: "high", 3: "low"}),
    "READS_WATCHED_FOR": (
        lambda hours: severity(
            "TASK_FAILED", only_fails(), others(read=False), reads("w0_out", "w1_out", "w2_out", at=hours * HOUR)
        ),
        {59: "high", 61: "low"},
    ),
    "WORKING_JOBS_TO_BE_AN_ACCOUNT": (broke_long_ago, {2: "high", 3: "low"}),
    "RESENT_SHARE": (lambda rows: sent_again("day_7_fixed.csv", rows), {989: "high", 991: None}),
    "ODDS_AGAINST_AN_EQUAL_COUNT": (lambda apart: sent_again("new.csv", 1000, 1000 + apart), {199: "high", 200: None}),
}
