"""An account at work, and the things that it has left lying about."""

from tests.support.builders import DAY, MISSING, ago, query, run, runs, table, task

LOAD = "INSERT INTO out SELECT * FROM src"
TO_PRODUCTION = "INSERT INTO d.s.out SELECT * FROM d.s.src"


def moved(rows, database="COPY"):
    return [(dataset, row | {"database_name": database}) for dataset, row in rows]


def working(name="LOAD", sql=LOAD, age=400):
    return [task(name, sql, created_on=ago(age * DAY)), *runs(name, 125, 65, 5)]


def reads(*names, at=4 * DAY):
    return [query(f"SELECT * FROM {name}", at, user_name="BI") for name in names]


def others(count=3, *, read=True):
    jobs = [working(f"W{n}", f"INSERT INTO w{n}_out SELECT * FROM w_in") for n in range(count)]
    return [jobs, reads(*(f"w{n}_out" for n in range(count) if read))]


def well_read(days=8):
    """An account whose other pipelines are read every day."""
    return [others(read=False), [reads("w0_out", "w1_out", "w2_out", at=n * DAY) for n in (1, 2, 3, days)]]


def only_fails(name="T", sql="INSERT INTO junk SELECT * FROM gone", at=(6 * DAY, 3 * DAY, 5), age=500):
    return [task(name, sql, created_on=ago(age * DAY)), *(run(name, moment, MISSING) for moment in at)]


def production(sql=LOAD):
    return [*working(sql=sql), table("OUT", created_on=ago(400 * DAY))]


def clone(sql=LOAD, days=3, table_days=3):
    copied = task("LOAD", sql, state="suspended", created_on=ago(days * DAY), last_committed_on=None)
    return moved([copied, table("OUT", created_on=ago(table_days * DAY))])


CASES = {
    "CLONE_WRITES_OUTSIDE": [
        ("COPY.S.LOAD medium cloned", "names production", [production(TO_PRODUCTION), clone(TO_PRODUCTION)]),
        (None, "writes its own tables", [production(), clone()]),
        (
            "COPY.MINE.LOAD medium cloned",
            "into another database, under a new name",
            [production(TO_PRODUCTION), [(kind, row | {"schema_name": "MINE"}) for kind, row in clone(TO_PRODUCTION)]],
        ),
        (None, "came with no clone", [production(), clone(TO_PRODUCTION.replace("s.out", "s.w0_out"), table_days=200)]),
    ]
}
