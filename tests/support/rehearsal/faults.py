"""Builds a pipeline in D.S and its twin in D.TWIN, runs both, and breaks the first."""

import random
from datetime import UTC, datetime

from .engine import Account
from .pipelines import DAILY, NEW_ROWS, ON_A_STREAM, ON_THE_CLOCK, PAIRS, SOURCE, FileLoader, Loader

MINUTE, HOUR, DAY = 60, 3600, 86400
ZONES = ["UTC", "America/Los_Angeles", "Asia/Tokyo"]
NO_QUOTA = "Warehouse 'WH' cannot be resumed because resource monitor 'CAP' has exceeded its quota."
PIPE = "CREATE OR REPLACE PIPE p AUTO_INGEST = TRUE AS COPY INTO tgt FROM @files/in/ FILE_FORMAT = (TYPE = CSV)"


class Scene:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.zone = self.chance.choice(ZONES)
        self.account = Account(
            datetime(2026, 4, 8, 6, 7, tzinfo=UTC), undrop_revives_streams=self.chance.random() < 0.5
        )
        self.tables, self.settings, self.literal, self.compared = ["tgt"], {}, "NULL", "*"
        self.loader, self.step, self.goes_wrong_if_delayed = None, HOUR, False
        # What the operator does by hand, before the script and when it stops with a message.
        self.by_hand_first, self.by_hand_when = [], {}
        admin = self.account.session()
        for statement in (
            *("CREATE DATABASE d", "CREATE SCHEMA d.s", "CREATE SCHEMA d.twin", "CREATE WAREHOUSE wh"),
            *("CREATE ROLE etl", "CREATE ROLE deploy", "GRANT ROLE etl TO ROLE deploy"),
        ):
            admin.execute(statement)

    def run(self, *statements, schema="s", role="ETL"):
        session = self.account.session(role=role, user="DEPLOYER")
        results = [session.execute(statement) for statement in (f"USE SCHEMA d.{schema}", *statements)]
        session.close()
        return results[-1].rows

    def in_both(self, *statements):
        for schema in ("s", "twin"):
            self.run(*statements, schema=schema)

    def task(self, name, body, schedule):
        options = f"WAREHOUSE = wh SCHEDULE = '{schedule.format(zone=self.zone)}' TIMEZONE = '{self.zone}'"
        return f"CREATE TASK {name} {options} AS {body}", f"ALTER TASK {name} RESUME"

    def build(self, pipeline, *, body=None, schedule=None, stream=False):
        self.literal, self.compared = pipeline.literal, pipeline.compared
        self.goes_wrong_if_delayed = pipeline.goes_wrong_if_delayed
        self.step = DAY if pipeline.schedule == DAILY else HOUR
        self.settings = {"objects": {"D.S.TGT": {"key": list(pipeline.key)}, "D.S.SRC": {"time_column": "ordered_at"}}}
        retention = "DATA_RETENTION_TIME_IN_DAYS = 3"
        self.in_both(f"CREATE TABLE src ({SOURCE}) {retention}", f"CREATE TABLE tgt ({pipeline.target}) {retention}")
        self.account.advance(MINUTE)
        if stream:
            self.in_both(f"CREATE STREAM strm ON TABLE src{' APPEND_ONLY = TRUE' * pipeline.append_only}")
        self.in_both(*self.task("load", body or pipeline.body, schedule or pipeline.schedule))
        self.loader = Loader(
            self.account.session(user="LOADER"), ["d.s.src", "d.twin.src"], pipeline.changes, self.chance
        )

    def live(self, seconds, loads):
        for _ in range(loads):
            self.account.advance(seconds / loads)
            self.loader.load()

    def run_well(self, steps=3):
        """It ends just after a run, with nothing unread."""
        self.live(steps * self.step, 24)
        self.account.advance(self.step - (self.account.now.timestamp() - 90) % HOUR)
        self.loader.mark_as_loaded()

    def fail(self, error, when=lambda sql: True):
        self.account.fault = lambda task, sql: error if task == ("D", "S", "LOAD") and when(sql) else None

    def differences(self):
        def rows(schema):
            return [
                sorted(
                    map(repr, self.run(f"SELECT {self.compared if name == 'tgt' else '*'} FROM {name}", schema=schema))
                )
                for name in self.tables
            ]

        return [(own, twin) for own, twin in zip(rows("s"), rows("twin"), strict=True) if own != twin]


def _vouch_for_the_source(scene, pipeline):
    """Totals can be worked out from a whole source only if the team says that it is whole."""
    if "t.amount +" in pipeline.body:
        scene.settings["objects"]["D.S.SRC"]["keeps_every_row"] = True


def stale_stream(scene, pipeline):
    scene.build(pipeline, schedule="USING CRON 0 */6 * * * UTC", stream=True)
    scene.step = 6 * HOUR
    scene.run_well()
    scene.run("ALTER TASK load SUSPEND")
    scene.live(15 * DAY, 25)
    _vouch_for_the_source(scene, pipeline)


def replaced_source(scene, pipeline):
    """Until the old rows are back, the loader can only send rows, and cannot change those that it no longer sees."""
    scene.build(pipeline, stream=True)
    scene.run_well()
    scene.live(20 * MINUTE, 4)
    role = scene.chance.choice(["ETL", "DEPLOY"])
    if role == "DEPLOY":
        scene.run(
            "GRANT OWNERSHIP ON TABLE src TO ROLE deploy COPY CURRENT GRANTS",
            "GRANT SELECT ON TABLE src TO ROLE etl",
            role="ACCOUNTADMIN",
        )
    scene.run(f"CREATE OR REPLACE TABLE src ({SOURCE}) DATA_RETENTION_TIME_IN_DAYS = 3", role=role)
    blind = {"updates", "deletes", "old rows go", "old rows change", "purges"}
    changes = scene.loader.changes
    scene.loader.changes = [change for change in changes if change not in blind] + ["resends"] * (
        "updates" in changes and "SET amount" in pipeline.body
    )
    scene.live(scene.chance.choice([3, 12]) * HOUR, 16)


def swapped_source(scene, pipeline):
    scene.build(pipeline, stream=True)
    # It adds no row, and shows that the table which has the name is still being written.
    feed = "INSERT INTO src SELECT 1, 1, 'a', NULL, NULL WHERE FALSE"
    scene.in_both(*scene.task("feed", feed, pipeline.schedule))
    scene.run_well()
    scene.run("CREATE TABLE src_new CLONE src", "ALTER TABLE src SWAP WITH src_new")
    scene.loader.changes = [change for change in scene.loader.changes if change not in ("deletes", "old rows go")]
    scene.live(4 * HOUR, 16)


def shared_stream(scene, pipeline):
    scene.build(pipeline, stream=True)
    scene.run_well()
    audit = "INSERT INTO audit (id, amount) SELECT id, amount FROM {} WHERE METADATA$ACTION = 'INSERT'"
    if "updates" in pipeline.changes:  # which versions an append sees depends on when it runs
        audit = ON_A_STREAM["mirror"].body.replace("INTO tgt", "INTO audit").replace("FROM strm", "FROM {}")
    scene.in_both(f"CREATE TABLE audit ({PAIRS}) DATA_RETENTION_TIME_IN_DAYS = 3")
    scene.run("CREATE STREAM own CLONE strm", schema="twin")
    for schema, stream in (("s", "strm"), ("twin", "own")):
        scene.run(*scene.task("copy_out", audit.format(stream), "USING CRON 30 * * * * UTC"), schema=schema)
    scene.tables += ["audit"] * (not {"updates", "purges"} & set(pipeline.changes))
    scene.by_hand_when["Change the SQL of D.S.COPY_OUT"] = [
        "ALTER TASK copy_out SUSPEND",
        f"ALTER TASK copy_out MODIFY AS {audit.format('strm_copy_out')}",
    ]
    scene.live(4 * HOUR, 24)


def lost_batch(scene, pipeline):
    copy = "CREATE OR REPLACE TEMPORARY TABLE batch AS SELECT * FROM strm"
    scene.build(pipeline, body=f"BEGIN {copy}; {pipeline.body.replace('FROM strm', 'FROM batch')}; END", stream=True)
    scene.run_well()
    scene.fail(
        "Statement reached its statement or warehouse timeout of 600 second(s) and was canceled.",
        lambda sql: "tgt" in sql,
    )
    scene.live(2 * HOUR, 12)
    scene.account.fault = None
    scene.live(2 * HOUR, 8)
    scene.by_hand_first = [
        "ALTER TASK load SUSPEND",
        f"ALTER TASK load MODIFY AS {pipeline.body}",
        "ALTER TASK load RESUME",
    ]


def lost_batch_and_a_purge(scene, pipeline):
    """The landing table no longer has the lost rows."""
    lost_batch(scene, pipeline._replace(append_only=NEW_ROWS not in pipeline.body))
    scene.account.advance(HOUR)
    scene.in_both("DELETE FROM src")


def suspended_with_a_fresh_stream(scene, pipeline):
    scene.build(pipeline, stream=True)
    scene.run_well()
    scene.run("ALTER TASK load SUSPEND")
    scene.live(5 * HOUR, 16)


def runs_again(scene, pipeline):
    scene.build(pipeline)
    scene.run_well(2)
    for _ in range(1 if scene.step == DAY else scene.chance.choice([1, 2])):
        scene.fail(NO_QUOTA)
        scene.live(3 * scene.step, 18)
        scene.account.fault = None
        scene.live(scene.step * 1.4, 8)


def lost_its_grant(scene, pipeline):
    scene.build(pipeline)
    scene.run(
        "GRANT OWNERSHIP ON TABLE src TO ROLE deploy", "GRANT SELECT ON TABLE src TO ROLE etl", role="ACCOUNTADMIN"
    )
    scene.run_well(2)
    scene.run("REVOKE SELECT ON TABLE src FROM ROLE etl", role="DEPLOY")
    scene.live(3.4 * scene.step, 20)


def suspended_on_the_clock(scene, pipeline):
    scene.build(pipeline)
    scene.run_well(2)
    scene.run("ALTER TASK load SUSPEND")
    scene.live(3.4 * scene.step, 20)


def _with_a_pipe(scene):
    for schema in ("s", "twin"):
        scene.run(
            f"CREATE STAGE files URL = 's3://bucket/{schema}/'", f"CREATE TABLE tgt ({PAIRS})", PIPE, schema=schema
        )
    scene.loader, scene.literal = FileLoader(scene.account, ["d.s.files", "d.twin.files"]), "''"
    scene.run_well()


def replaced_stage(scene, days):
    _with_a_pipe(scene)
    scene.run("CREATE OR REPLACE STAGE files URL = 's3://bucket/s/'")
    scene.live(days * DAY, 20)


def dropped_target(scene, days):
    _with_a_pipe(scene)
    scene.run("DROP TABLE tgt")
    scene.live(days * DAY, 20)


def paused_pipe(scene, days):
    _with_a_pipe(scene)
    scene.run("ALTER PIPE p SET PIPE_EXECUTION_PAUSED = TRUE")
    scene.live(days * DAY, 40)


_TOTALS = ("sum", "signed sum")
# For each fault, the function that causes it and its variants.
FAULTS = {
    "stale stream": (stale_stream, ON_A_STREAM),
    "replaced source": (
        replaced_source,
        {name: pipeline for name, pipeline in ON_A_STREAM.items() if name not in _TOTALS},
    ),
    "swapped source": (
        swapped_source,
        {name: pipeline for name, pipeline in ON_A_STREAM.items() if name not in _TOTALS},
    ),
    "shared stream": (shared_stream, ON_A_STREAM),
    "lost batch": (lost_batch, ON_A_STREAM),
    "lost batch, since purged": (
        lost_batch_and_a_purge,
        {name: ON_A_STREAM[name] for name in ("append", "append with no key", "change log", "sum")},
    ),
    "suspended, on a stream": (
        suspended_with_a_fresh_stream,
        {name: ON_A_STREAM[name] for name in ("append", "mirror", "sum")},
    ),
    "failed for a while, on the clock": (runs_again, ON_THE_CLOCK),
    "lost its grant, on the clock": (lost_its_grant, ON_THE_CLOCK),
    "suspended, on the clock": (suspended_on_the_clock, ON_THE_CLOCK),
    "replaced stage": (replaced_stage, {"for hours": 0.2, "for 9 days": 9, "for 70 days": 70}),
    "dropped target": (dropped_target, {"for hours": 0.2}),
    "paused pipe": (paused_pipe, {"for a day": 1, "for 16 days": 16, "for 30 days": 30}),
}
# The collector does not fetch the SWAP while every run succeeds.
NEEDS_RAW_ROWS = {"swapped source"}
KINDS = [(fault, variant) for fault, (_, variants) in FAULTS.items() for variant in variants]


def broken(fault, variant, seed):
    scene, (cause, variants) = Scene(f"{fault} {variant} {seed}"), FAULTS[fault]
    cause(scene, variants[variant])
    return scene
