"""An account whose faults come from statements that people ran, among many more that break nothing."""

from tests.bench.faults import Fault
from tests.bench.objects import HOUR, DynamicTable, Pipe, Stream, Task
from tests.bench.simulator import World

HARMLESS_FOR_EACH = 120
_GONE = "SQL compilation error: Object '{source}' does not exist or not authorized."
_NO_COLUMN = "SQL compilation error: error line 1 at position 7 invalid identifier 'ID'"
_TIMEOUT = "Statement reached its statement or warehouse timeout of 600 second(s) and was canceled."
_BAD_NUMBER = "Numeric value 'n/a' is not recognized"
_STREAM_BROKE = "Base table '{source}' dropped, cannot read from stream '{name}'"
_NO_HISTORY = "Change tracking is not enabled or has been missing for the time range requested on table '{source}'."
# (kind of object, statement, its effect, the message or state). No statement means that nobody changed anything.
CHANGES = [
    (Task, "DROP TABLE IF EXISTS {source_here}", "error", _GONE),
    (Task, "alter table {source} rename to {source}_old", "error", _GONE),
    (Task, '/* {{"app": "dbt"}} */ create or replace transient table {source} as (select 1 as id)', "error", _GONE),
    (Task, "REVOKE SELECT ON TABLE {source} FROM ROLE {owner}", "error", _GONE),
    (Task, "ALTER TABLE {source_here} DROP COLUMN id", "error", _NO_COLUMN),
    (Task, "ALTER TABLE {source} RENAME COLUMN id TO key", "error", _NO_COLUMN),
    (Task, "ALTER WAREHOUSE {warehouse} SET WAREHOUSE_SIZE = 'X-SMALL'", "error", _TIMEOUT),
    (Task, "ALTER WAREHOUSE {warehouse} SET STATEMENT_TIMEOUT_IN_SECONDS = 600", "error", _TIMEOUT),
    (Task, "ALTER TASK {name} SUSPEND", "suspended", "USER_SUSPENDED"),
    (Task, "GRANT OWNERSHIP ON TASK {name} TO ROLE PLATFORM COPY CURRENT GRANTS", "suspended", "GRANT_OWNERSHIP"),
    (Stream, "CREATE OR REPLACE TABLE {source_here} (id NUMBER)", "replaced", _STREAM_BROKE),
    (DynamicTable, "ALTER TABLE {source} DROP COLUMN id", "error", _NO_COLUMN),
    (DynamicTable, "ALTER TABLE {source} SET CHANGE_TRACKING = FALSE", "error", _NO_HISTORY),
    (DynamicTable, "ALTER DYNAMIC TABLE {name} SUSPEND", "suspended", "USER_SUSPENDED"),
    (Pipe, "ALTER PIPE {name} SET PIPE_EXECUTION_PAUSED = TRUE", "state", "PAUSED"),
    (Pipe, "ALTER TABLE {target} RENAME TO {target}_V1", "state", "STOPPED_MISSING_TABLE"),
    (Pipe, "ALTER STAGE {stage} SET URL = 's3://elsewhere/'", "state", "STOPPED_STAGE_ALTERED"),
    (Task, None, "error", _BAD_NUMBER),
    (Task, None, "error", _TIMEOUT),
    (Task, None, "error", "Duplicate row detected during DML action Row Values: [1]"),
    (Task, None, "error", "SQL execution internal error: Processing aborted due to error 300002:2; incident 2."),
    (DynamicTable, None, "error", _BAD_NUMBER),
    (Pipe, None, "error", _BAD_NUMBER),
]
# Half of these touch the broken pipeline itself, around the time at which it broke.
_HARMLESS = [
    "COMMENT ON TABLE {source} IS 'owned by finance'",
    "ALTER TABLE {source} SET TAG cost_center = 'a'",
    "ALTER TABLE {source} ADD COLUMN note_{number} VARCHAR",
    "ALTER TABLE {source} DROP COLUMN note_{number}",
    "ALTER TABLE {source} CLUSTER BY (id)",
    "GRANT SELECT ON TABLE {source} TO ROLE ANALYST",
    "REVOKE SELECT ON TABLE {source} FROM ROLE INTERN",
    "CREATE OR REPLACE TABLE DEV.SANDBOX.{bare_source} CLONE {source}",
    "DROP TABLE DEV.SANDBOX.{bare_source}",
    "CREATE OR REPLACE TEMPORARY TABLE {source_here} AS SELECT 1 AS id",
    "CREATE OR REPLACE VIEW report_{number} AS SELECT id FROM {source}",
    "CREATE TABLE IF NOT EXISTS {source} (id NUMBER)",
    "ALTER WAREHOUSE {warehouse} SET AUTO_SUSPEND = 120",
    "ALTER WAREHOUSE ADHOC SET WAREHOUSE_SIZE = XSMALL",
    "ALTER TASK DEV.SANDBOX.{bare_name} SUSPEND",
]
_REFUSED = ["DROP TABLE {source}", "ALTER TABLE {source} DROP COLUMN id"]


def _source_of(obj):
    match obj:
        case Task():
            return obj.reads[0]
        case DynamicTable():
            return obj.inputs[0]
        case Stream():
            return obj.source
    return obj.target


def _names(obj, number=0):
    source = _source_of(obj)
    source = source.source if isinstance(source, Stream) else source
    return {
        "name": obj.id,
        "bare_name": obj.name[2],
        "source": source.id,
        "source_here": source.name[2].lower(),
        "bare_source": source.name[2],
        "target": source.id,
        "owner": f"{obj.name[1]}_ROLE",
        "warehouse": getattr(obj, "warehouse", "ETL"),
        "stage": getattr(obj, "stage", None),
        "number": number,
    }


def _can_suffer(obj, statement):
    """ALTER TABLE does not apply to a dynamic table, and a task behind a stream fails with the stream's error."""
    is_a_plain_table = not isinstance(_source_of(obj), Stream | DynamicTable)
    return not getattr(obj, "suspension", None) and (is_a_plain_table or "{source" not in (statement or ""))


class DeployedWorld(World):
    def _plant(self, pipelines):
        chance = self.chance
        # For each fault, the id of the statement behind it.
        self.guilty = {}
        self.statements = []
        movers = [member for members in self.pipelines for member in members if hasattr(member, "listing")]
        for members in pipelines:
            choices = [(row, member) for row in CHANGES for member in members if type(member) is row[0]]
            choices = [(row, member) for row, member in choices if _can_suffer(member, row[1])]
            row = chance.choice(sorted({row for row, _ in choices}, key=CHANGES.index))
            obj = chance.choice([member for other, member in choices if other is row])
            _, statement, effect, detail = row
            fault = Fault("", effect, detail.format(**_names(obj)), self._onset()).plant(obj)
            self.faults.append(fault)
            self.guilty[fault] = statement and self._ran(statement, obj, fault.onset - 0.05)
            for _ in range(HARMLESS_FOR_EACH // 2):
                self._ran(chance.choice(_HARMLESS), obj, fault.onset + chance.uniform(-2 * HOUR, 2 * HOUR))
                self._ran(chance.choice(_HARMLESS), chance.choice(movers), chance.uniform(0, self.end))
            self._ran(chance.choice(_REFUSED), obj, fault.onset - chance.uniform(0, 5), status="FAIL")

    def _ran(self, statement, obj, at, status="SUCCESS"):
        row = {
            "query_id": self.query_id(),
            "query_text": statement.format(**_names(obj, len(self.statements))),
            "database_name": obj.name[0],
            "schema_name": obj.name[1],
            "session_id": len(self.statements),
            "user_name": self.chance.choice(["SVC_DBT", "SVC_TERRAFORM", "SVC_CI"]),
            "role_name": "SYSADMIN",
            "execution_status": status,
            "start_time": self.time(at),
            "end_time": self.time(at, 1),
        }
        self.statements.append(row)
        return row["query_id"]

    def bundle(self):
        bundle = super().bundle()
        bundle["datasets"]["query_history"] = self.statements
        return bundle
