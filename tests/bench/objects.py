"""Simulated objects, which behave as Snowflake's documentation says. Nothing here uses the analyzer.

Times are minutes from the start of the simulation. Each object's `fault` is set while a planted fault acts on it.
"""

import json
from dataclasses import dataclass, field

STEP, HOUR, DAY = 5, 60, 1440
WHEN_FALSE = "Conditional expression for task evaluated to false."
BLIP = "SQL execution internal error: Processing aborted due to error 300010:1; incident 1."


@dataclass(eq=False)
class Thing:
    name: tuple
    fault: object = None
    # The time of its first failed run or load, and whether its status is red at the end.
    first_failure: int | None = None
    red: bool = False

    @property
    def id(self):
        return ".".join(self.name)

    def row(self, **columns):
        return {"name": self.name[2], "database_name": self.name[0], "schema_name": self.name[1], **columns}

    def acts(self, now, *effects):
        fault = self.fault
        return fault if fault and now >= fault.onset and fault.effect in effects else None

    def failed(self, now):
        self.red, self.first_failure = True, self.first_failure or now


@dataclass(eq=False)
class Table(Thing):
    rows: int = 0


@dataclass(eq=False)
class Stream(Thing):
    source: Table = None
    offset: int = 0
    consumed_at: int = 0

    def listing(self, world):
        stale = self.acts(world.end, "stale", "replaced")
        self.red = bool(stale)
        if stale:
            stale.shown = True
        expiry = stale.onset if stale and stale.effect == "stale" else self.consumed_at + 14 * DAY
        source = "No privilege or table dropped" if stale and stale.effect == "replaced" else self.source.id
        return self.row(
            table_name=source, source_type="Table", stale=str(bool(stale)).lower(), stale_after=world.time(expiry)
        )


@dataclass(eq=False)
class Pipe(Thing):
    target: Table = None
    every: int = 15
    office_hours: bool = False
    automatic: bool = True
    stage: str = ""
    pending: list = field(default_factory=list)
    last: int | None = None
    missed: int = 0

    def step(self, world, now):
        if now % self.every or (self.office_hours and not world.is_office_hour(now)) or world.chance.random() < 0.01:
            return
        if fault := self.acts(now, "state", "silent", "misrouted", "backlog"):
            self.missed += 1
            self.pending += [now] if fault.effect == "backlog" or fault.detail == "PAUSED" else []
            fault.shown = self.missed >= (1 if fault.effect == "state" else 4)
            return
        fault, rows = self.acts(now, "error", "partial"), world.chance.randint(800, 1200)
        loaded = rows if not fault else rows // 2 if fault.effect == "partial" else 0
        if fault:
            fault.shown = True
            self.failed(now)
        self.target.rows, self.last = self.target.rows + loaded, now
        table = dict(zip(("table_catalog_name", "table_schema_name", "table_name"), self.target.name, strict=True))
        pipe = dict(zip(("pipe_catalog_name", "pipe_schema_name", "pipe_name"), self.name, strict=True))
        status = "Loaded" if not fault else "Partially loaded" if loaded else "Load failed"
        world.datasets["copy_history"].append(
            {
                "file_name": f"{now}.csv.gz",
                "stage_location": f"s3://landing/{self.name[1]}/{self.name[2].lower()}/",
                "status": status,
            }
            | {
                "last_load_time": world.time(now, -20),  # before the tasks of this step, which see its rows
                "row_count": loaded,
                "first_error_message": fault and fault.detail,
            }
            | table
            | pipe
        )

    def listing(self, world):
        definition = f"COPY INTO {self.target.id} FROM @{self.stage}/{self.name[2].lower()}/"
        return self.row(definition=definition, notification_channel=self.name[1] if self.automatic else None)

    def status(self, world):
        fault = self.acts(world.end, "state")
        self.red |= bool(fault)
        times = {"lastIngestedTimestamp": self.last, "oldestFileTimestamp": self.pending[0] if self.pending else None}
        if self.automatic:
            # The channel is shared, so other pipes' events arrive on it unless the subscription is gone.
            received = self.last if self.acts(world.end, "silent") else world.end - 1
            times |= {"lastReceivedMessageTimestamp": received, "lastForwardedMessageTimestamp": self.last}
        status = {"executionState": fault.detail if fault else "RUNNING", "pendingFileCount": len(self.pending)}
        return {
            "pipe": self.id,
            "status": json.dumps(status | {key: world.time(at) for key, at in times.items() if at}),
        }


@dataclass(eq=False)
class Task(Thing):
    reads: list = field(default_factory=list)
    target: Table = None
    every: int | None = None
    offset: int = 0
    gated: bool = False
    parent: "Task" = None
    children: list = field(default_factory=list)
    warehouse: str = "ETL"
    hidden: bool = False
    suspension: tuple | None = None
    busy_until: float = 0
    failures: int = 0
    last_row: int = 0

    def is_suspended(self, now):
        if (fault := self.acts(now, "suspended")) and not self.suspension:
            self.suspension = (fault.onset, fault.detail)
        return self.suspension

    def step(self, world, now):
        if self.parent or (now - self.offset) % (self.every or STEP) or now < self.busy_until:
            return
        if self.is_suspended(now) or self.acts(now, "silent"):
            if self.fault and now >= self.fault.onset + 2 * (self.every or HOUR) * (self.fault.effect == "silent"):
                self.fault.shown |= self.fault.effect in ("suspended", "silent")
            return
        stream = self.reads[0]
        if self.gated and stream.offset == stream.source.rows and not stream.acts(now, "stale", "replaced"):
            stream.consumed_at = now  # a false answer holds off staleness
            if self.every or now - self.last_row >= 12 * HOUR:
                self.log(world, now, 0, "SKIPPED", WHEN_FALSE)
            return
        succeeded, self.busy_until = self.run(world, now)
        self.failures = 0 if succeeded else self.failures + 1
        if self.failures == 10:
            self.suspension = (self.busy_until, "SUSPENDED_DUE_TO_ERRORS")

    def run(self, world, start):
        """Whether it and everything under it succeeded, and when the last of them ended."""
        succeeded, end = True, start
        if self.is_suspended(start):  # the graph carries on past a suspended child
            self.fault.shown = True
        else:
            succeeded, end = self.attempt(world, start)
        results = [child.run(world, end) for child in self.children if succeeded and end < world.end]
        return succeeded and all(good for good, _ in results), max([end, *(ended for _, ended in results)])

    def attempt(self, world, start):
        fault = self.acts(start, "error", "swallowed", "stuck")
        took = world.chance.uniform(0.1, 0.6) if not (fault and fault.effect == "stuck") else 30 * DAY
        stale = next((source for source in self.reads if source.acts(start, "stale", "replaced")), None)
        error = (fault and fault.detail) or (
            stale and stale.fault.detail.format(stream=stale.id, table=stale.source.id)
        )
        if fault:
            fault.shown |= fault.effect != "stuck" or start + HOUR <= world.end
        number = 1
        if not error and took < 1 and world.chance.random() < 0.003:  # an automatic retry mends it
            self.log(world, start, 0.05, "FAILED", BLIP)
            self.first_failure, number = self.first_failure or start, 2
        swallowed = fault and fault.effect == "swallowed"
        state = "EXECUTING" if start + took > world.end else "FAILED" if error and not swallowed else "SUCCEEDED"
        self.log(
            world,
            start,
            took,
            state,
            None if swallowed else error,
            attempt_number=number,
            return_value=error if swallowed else None,
        )
        self.red = state == "FAILED"
        if self.red:
            self.failed(start)
        if not error:
            for source in self.reads:
                if isinstance(source, Stream):
                    self.target.rows += source.source.rows - source.offset
                    source.offset, source.consumed_at = source.source.rows, start
                else:
                    self.target.rows = max(self.target.rows, source.rows)
        return not self.red, start + took

    def log(self, world, start, took, state, error, attempt_number=1, return_value=None):
        self.last_row, done = start, state != "EXECUTING"
        world.datasets["task_history"].append(
            self.row(
                state=state, scheduled_time=world.time(start), query_start_time=world.time(start, 1) if took else None
            )
            | {
                "completed_time": world.time(start + took, 1) if done else None,
                "query_id": world.query_id() if took else None,
            }
            | {"error_message": error if done else None, "return_value": return_value, "attempt_number": attempt_number}
        )

    @property
    def call(self):
        return f"CALL {self.id}_SP()"

    @property
    def statement(self):
        names = " JOIN ".join(source.id for source in self.reads)
        return f"MERGE INTO {self.target.id} t USING (SELECT id FROM {names}) s ON t.id = s.id WHEN MATCHED THEN DELETE"

    def listing(self, world):
        suspension = self.is_suspended(world.end)
        self.red |= bool(suspension)
        cron = f"USING CRON {self.offset} * * * * UTC" if self.every == HOUR else self.every and f"{self.every} MINUTES"
        never = suspension and suspension[1] is None
        return self.row(
            state="suspended" if suspension else "started",
            schedule=cron,
            warehouse=self.warehouse,
            owner=f"{self.name[1]}_ROLE",
            predecessors=json.dumps([self.parent.id] if self.parent else []),
            condition=f"SYSTEM$STREAM_HAS_DATA('{self.reads[0].id}')" if self.gated else None,
            definition=self.call if self.hidden else self.statement,
            created_on=world.time(suspension[0] if never else -60 * DAY),
            last_committed_on=None if never else world.time(-30 * DAY),
            last_suspended_on=world.time(suspension[0]) if suspension and not never else None,
            last_suspended_reason=suspension and suspension[1],
        )


@dataclass(eq=False)
class DynamicTable(Table):
    inputs: list = field(default_factory=list)
    lag: int = 60
    downstream: bool = False
    warehouse: str = "ETL"
    data_at: int = 0
    suspension: tuple | None = None
    failures: int = 0
    busy_until: int = 0

    def step(self, world, now):
        above = [source for source in self.inputs if isinstance(source, DynamicTable)]
        if (fault := self.acts(now, "suspended")) and not self.suspension:
            self.suspension, fault.shown = (fault.onset, fault.detail), True
        stopped = next((parent.suspension for parent in above if parent.suspension), None)
        self.suspension = self.suspension or (stopped and (now, f"UPSTREAM_{stopped[1].removeprefix('UPSTREAM_')}"))
        if self.suspension or now % (self.lag * 2 // 3) or now < self.busy_until:
            return
        fault, took = self.acts(now, "error", "slow", "queued"), 0.3
        state, error, added = "SUCCEEDED", None, max(source.rows for source in self.inputs) - self.rows
        if any(parent.red for parent in above):
            state, error = "UPSTREAM_FAILED", "Skipped refreshing because an input dynamic table failed."
        elif any(parent.busy_until > now + 1 for parent in above):
            state = "SKIPPED"
        elif fault and fault.effect == "error":
            state, error, fault.shown = "FAILED", fault.detail, True
        elif fault:
            took = 2 * self.lag
            state, fault.shown = (
                "EXECUTING" if now + took > world.end else state,
                now + took > world.end >= fault.onset + 3 * self.lag or fault.shown,
            )
        self.busy_until, self.red = now + took, bool(error)
        self.failures = self.failures + 1 if state == "FAILED" else 0
        self.suspension = (now, "SUSPENDED_DUE_TO_ERRORS") if self.failures == 5 else None
        if error:
            self.failed(now)
        if state == "SUCCEEDED":
            self.rows, self.data_at = self.rows + added, min([now, *(parent.data_at for parent in above)])
        queued = took * 54_000 if fault and fault.effect == "queued" else 100
        statistics = {"numInsertedRows": added if state == "SUCCEEDED" else 0, "queuedTimeMs": int(queued)}
        world.datasets["dynamic_table_refresh_history"].append(
            self.row(
                state=state, state_message=error, data_timestamp=world.time(now), refresh_start_time=world.time(now, 1)
            )
            | {
                "refresh_end_time": None if state == "EXECUTING" else world.time(now + took),
                "query_id": world.query_id(),
            }
            | {"refresh_action": "INCREMENTAL" if added else "NO_DATA", "statistics": json.dumps(statistics)}
        )

    def listing(self, world):
        self.red |= bool(self.suspension)
        return self.row(
            target_lag="DOWNSTREAM" if self.downstream else f"{self.lag} minutes",
            refresh_mode="INCREMENTAL",
            warehouse=self.warehouse,
            text=f"CREATE DYNAMIC TABLE {self.name[2]} AS SELECT id FROM"
            f" {' JOIN '.join(source.id for source in self.inputs)}",
            scheduling_state="SUSPENDED" if self.suspension else "ACTIVE",
            last_suspended_on=self.suspension and world.time(self.suspension[0]),
            data_timestamp=world.time(self.data_at),
        )

    def graph_row(self, world):
        state = {"state": "SUSPENDED", "reason_code": self.suspension[1]} if self.suspension else {"state": "ACTIVE"}
        return self.row(scheduling_state=json.dumps(state), valid_from=world.time(-60 * DAY))
