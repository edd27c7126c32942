"""What a task's stream lost, and how much of the past can still be read."""

from sqlglot import exp

from pipeline_guardian.flow.feeds import Feed
from pipeline_guardian.flow.liveness import is_live
from pipeline_guardian.flow.missed_window import MissedWindow
from pipeline_guardian.graph.links import EdgeRole
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Trait
from pipeline_guardian.model.history import Outcome
from pipeline_guardian.model.names import Name, printed, quoted
from pipeline_guardian.model.objects import Object, Table, Task
from pipeline_guardian.model.times import DAY, HOUR, Instant
from pipeline_guardian.recovery.backfills.loads import CannotBackfill, TaskLoad
from pipeline_guardian.recovery.backfills.stream_rows import SourceRows, as_a_stream
from pipeline_guardian.recovery.context import FixContext
from pipeline_guardian.sql.quoting import identifier, timestamp
from pipeline_guardian.sql.trees.nodes import Node, name_of, reading_instead, tables_in

# Time Travel must reach this much further than the window, to leave the operator time.
_TIME_TO_RUN_IT = HOUR
_MILLISECOND = 0.001


class Loss:
    def __init__(self, window: MissedWindow, feed: Feed, task: Task, load: TaskLoad, context: FixContext) -> None:
        facts = context.facts
        self._window, self._facts = window, facts
        self.task, self.table, self.stream = task, window.table, feed.streams[0]
        source = context.source_of(self.stream)
        # Reading a second stream, or this one through a view, would consume it.
        if source is None or len(feed.streams) > 1 or self.stream.name not in map(name_of, tables_in([load.write])):
            raise CannotBackfill(
                f"Run the task's own statement on the source of {self.stream.id}, in place of the stream."
            )
        self.source, self.source_label = source, facts.mention(source)
        self.rows = SourceRows(context.stream_for(task, self.stream), source)
        self.source_settings = facts.settings.about(printed(source))
        # The finding for which the stream is recreated, if it is.
        self.ended_by = facts.found(self.stream, Code.STREAM_STALE, Trait.ON_AN_OLD_TABLE)
        self.is_replaced = self.ended_by is not None and self.ended_by.signal.cause is Cause.SOURCE_REPLACED
        cleaners = facts.pipeline.before(self.table, Task, EdgeRole.CLEANS)
        self.is_purged = load.is_purged or any(cleaner is not task for cleaner in cleaners)
        writers = facts.pipeline.before(self.table, Object)
        self.other_writers = [writer for writer in writers if writer is not task and is_live(writer, facts.pipeline)]

    def _reaches(self, moment: Instant) -> bool:
        tables = (self._facts.pipeline.find(self.source), self.table)
        retention = min(
            table.retention if isinstance(table, Table) and table.retention is not None else DAY for table in tables
        )
        age = (self._facts.now or 0.0) + _TIME_TO_RUN_IT - moment
        return not self.ended_by and self.rows.has_changes and age < retention

    @property
    def since(self) -> Instant | None:
        """The window's start, if the source's changes and the table's past can both be read from there."""
        start = self._window.start
        return start if start and self._reaches(start) else None

    @property
    def last_good_run(self) -> tuple[Instant, Instant] | None:
        """Its start and its end, between which it read the stream. None if Time Travel or the history lacks it."""
        since, runs = self.since, self.task.history.recent
        good = (run for run in reversed(runs) if run.outcome is Outcome.SUCCEEDED and not run.failure)
        run = next((run for run in good if since and run.began <= since and run.ended), None)
        if run is None or not self._reaches(run.began):
            return None
        return run.began, run.finished + (_MILLISECOND if run.finished % 1 else 1.0)

    @property
    def shows_deletes(self) -> bool:
        return self.stream.mode not in ("APPEND_ONLY", "INSERT_ONLY")

    def lookups_in(self, tree: exp.Expr) -> set[Name]:
        return set(map(name_of, tables_in([tree]))) - {self.stream.name, self.table.name}

    @property
    def has_run_before(self) -> bool:
        return (self.task.created_on or 0.0) < (self._window.start or 0.0)

    def table_at(self, moment: str) -> str | None:
        """None for a table that is younger than the window."""
        is_new = (self.table.created_on or 0.0) >= (self._window.start or 0.0)
        return None if is_new else f"{identifier(self.table.name)} AT(TIMESTAMP => {moment})"

    @property
    def is_filtered(self) -> bool:
        return bool(self.source_settings.written_at_column and self._window.start)

    def recent(self, whole_source: str) -> str:
        """Only the time of the last write tells which of its rows the stream would have given."""
        column, start = self.source_settings.written_at_column, self._window.start
        if column and start:
            return f"(SELECT * FROM {whole_source} WHERE COALESCE({quoted(column)} >= {timestamp(start)}, TRUE))"
        if self.is_purged:
            raise CannotBackfill(
                f"Rows are deleted from {self.table.id}, and the whole source would bring them back. Give the"
                f" written_at_column of {self.source_label} in the settings, and analyze again."
            )
        return whole_source

    def reading(self, tree: Node, rows: str, *, as_updates: bool = False) -> Node:
        """The task's statement, on these rows in place of its stream."""
        return reading_instead(tree, self.stream.name, as_a_stream(rows, as_updates=as_updates))

    def rebuild_instead(self, why: str, hint: str = "") -> CannotBackfill:
        return CannotBackfill(f"The task {why}, so rebuild {self.table.id} from {self.source_label} instead.{hint}")
