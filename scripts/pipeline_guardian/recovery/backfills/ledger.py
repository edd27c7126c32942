"""Records each missed run in the transaction that backfills it, for tables whose rows cannot show that themselves."""

from pipeline_guardian.model.objects import Object, Task
from pipeline_guardian.model.times import Instant
from pipeline_guardian.recovery.operations import If, Note, Operation, Query, Set
from pipeline_guardian.sql.quoting import identifier, literal, timestamp

_COLUMNS = "task_name VARCHAR, table_name VARCHAR, run_at TIMESTAMP_LTZ, until_run TIMESTAMP_LTZ, rows_written NUMBER"


class Ledger:
    def __init__(self, table: Object, task: Task) -> None:
        self._name = identifier((*table.name[:-1], "PIPELINE_GUARDIAN_BACKFILLS"))
        self._names = literal(identifier(task.name)), literal(identifier(table.name))
        self._own_rows = "{} WHERE task_name = {} AND table_name = {}".format(self._name, *self._names)

    def create(self) -> str:
        return f"CREATE TABLE IF NOT EXISTS {self._name} ({_COLUMNS})"

    def record(self) -> str:
        return f"INSERT INTO {self._name} SELECT {', '.join(self._names)}, :run_at, :until_run, :to_load"

    def unless_done(self, operations: list[Operation], slack: int) -> list[Operation]:
        """Leaves of the time from `run_at` to `until_run` only what no earlier backfill covered."""
        covering = f"{self._own_rows} AND run_at < DATEADD(SECOND, {-slack}, :until_run) AND until_run > :run_at"
        reached = Query(f"SELECT COALESCE(MAX(until_run), :run_at) FROM {covering}")
        return [
            Note("Skip what an earlier run of this fix has recorded as done."),
            Set("run_at", "TIMESTAMP_LTZ", reached),
            If(f"DATEADD(SECOND, {slack}, run_at) < until_run", operations),
        ]

    def compared(self, first_run: Instant) -> tuple[str, str]:
        """The last run that it covers, and the measures of a comparison."""
        written = "COALESCE(SUM(rows_written), 0)"
        measures = f"{written} AS source_count, {written} AS target_count, 0 AS differing_rows"
        last_run = f"COALESCE(MAX(until_run), {timestamp(0)})"
        return last_run, f"{measures} FROM {self._own_rows} AND until_run > {timestamp(first_run)}"
