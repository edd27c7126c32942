"""Asks for the state and the history of the objects that were chosen."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial

from msgspec import Struct

from pipeline_guardian.collect.fetch import histories, loads, tables
from pipeline_guardian.collect.fetch.gathered import (
    Gathered,
    Jobs,
    Window,
    attempt,
    in_batches,
    row_name,
    rows_in,
    subject_of,
)
from pipeline_guardian.collect.fetch.increment import Increment
from pipeline_guardian.collect.scope import Scope, Selection
from pipeline_guardian.collect.session import slots
from pipeline_guardian.collect.session.faults import Problem
from pipeline_guardian.collect.session.gate import Gate, ResultRow
from pipeline_guardian.collect.statements import DYNAMIC_STATUS, INVENTORIES, LATE, LIVE, PIPE_STATUS, REPLICAS
from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.evidence.datasets.sources import RESULT_LIMIT
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import Alert, DynamicTable, Object, Pipe, Runner, Table, Task, View
from pipeline_guardian.model.settings import is_excluded
from pipeline_guardian.model.times import DAY, HOUR, Instant


class StateFetcher(Struct, frozen=True):
    gate: Gate
    scope: Scope
    chosen: Selection
    window: Window
    now: Instant
    # What has been collected so far. It grows between one step and the next.
    datasets: Mapping[str, Gathered]
    listed_in: Callable[[str, Iterable[Name]], Gathered]
    increment: Increment

    def replicas(self, account: str | None) -> Gathered:
        """A replicated task shows as started, and never runs."""
        databases = {name[0] for name in self.chosen.names(Task)}
        listed = attempt(self.gate, REPLICAS).as_optional() if databases else Gathered()
        own = (row for row in listed.rows if row["account_locator"] == account and row["name"] in databases)
        listed.rows = [{"name": row["name"]} for row in own if str(row["is_primary"]).lower() == "false"]
        return listed

    def first_jobs(self) -> Jobs:
        declared = {name: dataset.fetched_for for name, dataset in DATASETS.items() if dataset.fetched_for}
        return {
            "pipe_status": self._pipe_status,
            **{name: partial(self._about_objects, name, kind) for name, kind in declared.items()},
            "stages": self._stages,
            "dynamic_table_status": self._dynamic_status,
            "task_history": self._task_history,
            "dynamic_table_refresh_history": self._refresh_history,
        }

    def copy_history(self) -> Gathered:
        listed = set(map(row_name, self.datasets["tables"].rows))
        only_read = {obj.name for obj in self.chosen.objects if not self.chosen.pipeline.graph.pred[obj.id]}
        loaded = loads.loaded_tables(self.chosen, self.datasets["pipe_status"])
        wanted = [name for name in loaded if name in listed or name not in only_read]
        pipes = self.chosen.all(Pipe)

        def fetch(tables: list[Name], window: Window) -> Gathered:
            return loads.collect_loads(self.gate, tables, only_read, pipes, window, self.now, self._budget(window))

        gathered = self.increment.fetched("copy_history", self.window, partial(fetch, wanted), set(wanted))
        # Only the whole history shows whether a table was emptied between two loads of a file.
        start = self.increment.start_of("copy_history")
        if again := loads.with_a_file_loaded_again(gathered, start) if start and not gathered.rollups else []:
            gathered.keep(lambda row: subject_of("copy_history", row) not in again).add([fetch(again, self.window)])
        return gathered

    def _budget(self, window: Window) -> float:
        return self.scope.row_budget if window == self.window else math.inf

    def table_details(self, databases: Collection[Name]) -> Gathered:
        """Also of the tables that only outside tools fill. One that is dropped, or hidden from the role, has none."""
        known, rows = self.chosen.names(Object), rows_in(self.datasets)
        if earlier := self.increment.unchanged("table_dml_history"):
            outside = list({subject_of("table_dml_history", row) for row in earlier.rows} - known)
            problems = earlier.problems
        else:
            outside, problems = tables.filled_from_outside(self.gate, self.scope, known, rows, self.window)
        names = [name for name in (*self.chosen.names(Table), *outside) if not databases or name[:1] in databases]
        return tables.fetch_details(self.gate, names).add([Gathered(problems=problems)])

    def table_jobs(self) -> Jobs:
        described = (subject_of("table_details", row) for row in self.datasets["table_details"].rows)
        written = {*self.chosen.names(Table), *described}
        read = written | self.chosen.names(View) | self.chosen.names(DynamicTable)
        volumes = partial(tables.fetch_volumes, self.gate, written, self.window, self.now)
        reads = partial(tables.fetch_last_reads, self.gate, read, self.now)
        weeks = tables.for_totals(self.window)
        return {
            "table_dml_history": partial(self.increment.fetched, "table_dml_history", weeks, volumes, written),
            "last_reads": lambda: tables.latest_reads(self.increment.fetched("last_reads", weeks, reads, read)),
        }

    def monitors(self) -> dict[str, Gathered]:
        """Nothing, for a role that sees no resource monitor."""
        in_use = {job.warehouse for job in self.chosen.all(Runner) if job.warehouse}
        monitors = attempt(self.gate, LIVE["resource_monitors"]).excused() if in_use else Gathered()
        if not monitors.rows:
            return {}
        warehouses = attempt(self.gate, LIVE["warehouses"]).keep(lambda row: row["name"] in in_use).as_best_effort()
        return {"resource_monitors": monitors, "warehouses": warehouses}

    def channels(self) -> Gathered:
        channels, names = self.listed_in("channels", [()]).as_best_effort(), self.chosen.names(Object)
        return channels.keep(lambda row: self._is_wanted((*row_name(row)[:2], row.get("table_name") or ""), names))

    def channel_and_alert_jobs(self) -> Jobs:
        """A role may be without any of these."""
        channels, pipes = self.datasets["channels"], self.chosen.all(Pipe)
        streams_rows = bool(channels.rows or channels.problems) or any(pipe.streaming for pipe in pipes)
        jobs: Jobs = {}
        if streams_rows:
            jobs["channel_history"] = partial(self._log, "channel_history", partial(subject_of, "channel_history"))
        if streams_rows or pipes:
            jobs["events"] = partial(self._log, "events", _subject_of_an_event)
        if alerts := self.chosen.names(Alert):
            fetch = partial(self._alert_history, alerts)
            jobs["alert_history"] = partial(self.increment.fetched, "alert_history", self.window, fetch, alerts)
        return jobs

    def _is_wanted(self, name: Name, chosen: set[Name]) -> bool:
        return name in chosen or self.scope.contains(name)

    def _log(self, dataset: str, name_of: Callable[[ResultRow], Name]) -> Gathered:
        names = self.chosen.names(Object)
        databases = None if self.scope.whole_account else {place[0] for place in (*names, *self.scope.containers)}

        def fetch(window: Window) -> Gathered:
            return attempt(self.gate, LATE[dataset], slots.window(window) | slots.in_databases(databases))

        found = self.increment.fetched(dataset, self.window, fetch)
        return found.keep(lambda row: self._is_wanted(name_of(row), names)).as_best_effort()

    def _alert_history(self, alerts: set[Name], window: Window) -> Gathered:
        """The view serves any role, and runs late. The function has the last hours, for the alerts' owner alone."""
        start, end = window
        call = slots.window(window) | slots.in_databases({name[0] for name in alerts})
        late = attempt(self.gate, LATE["alert_history"], call)
        edge = max(start, self.now - (6 * DAY if late.refused else 3 * HOUR))
        live = attempt(self.gate, LIVE["alert_history"], slots.window((edge, end))) if edge < end else Gathered()
        if live.rows or not late.refused:
            (late if late.refused else live).excused()
        gathered = late.add([live]).keep_about("alert_history", alerts)
        gathered.settled = end if live.rows else min(end, self.now - DATASETS["alert_history"].view_latency)
        return gathered.as_best_effort()

    def _pipe_status(self) -> Gathered:
        calls = [{"pipe": slots.name_as_text(pipe.name)} for pipe in self.chosen.all(Pipe)]
        return in_batches(self.gate, PIPE_STATUS, calls)[0]

    def _task_history(self) -> Gathered:
        history = self._history(histories.OF_TASKS, Task, self.datasets["tasks"])
        replicas = {row["name"] for row in self.datasets.get("replica_databases", Gathered()).rows}
        tasks = (task for task in self.chosen.all(Task) if task.name[0] not in replicas)
        if self.window[1] == self.now and any(task.schedule and not task.suspended for task in tasks):
            histories.doubt_an_empty_history(history)
        return history

    def _refresh_history(self) -> Gathered:
        return self._history(histories.OF_DYNAMIC_TABLES, DynamicTable, self.datasets["dynamic_tables"])

    def _history(self, sources: histories.Sources, kind: type[Object], inventory: Gathered) -> Gathered:
        names: set[Name] = {name for name in self.chosen.names(kind) if len(name) == 3}
        # The history may show what the inventory was denied, or hides from this role.
        asks_for_all = inventory.refused or kind is Task
        containers = (self.scope.containers or [()]) if asks_for_all and not self.scope.objects else []
        root_of = self.chosen.pipeline.root_of
        overlapping = {task.name for task in self.chosen.all(Task) if "ALLOW" in (root_of(task).overlap_policy or "")}

        def fetch(window: Window) -> Gathered:
            places = {*names, *containers}
            return histories.collect_history(
                self.gate, sources, places, overlapping, window, self.now, self._budget(window)
            )

        history = self.increment.fetched(sources.rollup.dataset, self.window, fetch)
        if any(obj.listed for obj in self.chosen.objects) and not inventory.refused:
            hidden = histories.probably_hidden(history, sources, names)
            names |= {name for name in hidden if not is_excluded(name, self.scope.excluded)}
            history.keep(lambda row: row_name(row) in names)
            history.rollups = [row for row in history.rollups if row_name(row) in names]
        return history

    def _about_objects(self, name: str, kind: type[Object]) -> Gathered:
        """For a dataset that needs no more than its declaration says."""
        dataset, names = DATASETS[name], self.chosen.names(kind)
        # A table that follows a source of its own can stop, whether or not a pipeline reads it.
        feeds_itself = dataset.occasional
        if name in INVENTORIES:
            places = (*names, *self.scope.containers) if feeds_itself else names
            is_everywhere = feeds_itself and self.scope.whole_account
            gathered = self.listed_in(name, [()] if is_everywhere else {place[:1] for place in places})
        else:
            gathered = histories.from_the_view(self.gate, dataset, names, self.window, self.now)
        gathered.keep(
            lambda row: (subject := subject_of(name, row)) in names or (feeds_itself and self.scope.contains(subject))
        )
        return gathered.as_best_effort() if feeds_itself else gathered.as_optional() if dataset.optional else gathered

    def _stages(self) -> Gathered:
        """Optional: no privilege shows an external stage without also letting the role write to it."""
        stages = {pipe.location.stage for pipe in self.chosen.all(Pipe) if pipe.location}
        return self.listed_in("stages", {stage[:1] for stage in stages}).keep_about("stages", stages).as_optional()

    def _dynamic_status(self) -> Gathered:
        count = len(self.chosen.all(DynamicTable))
        status = attempt(self.gate, DYNAMIC_STATUS) if count else Gathered()
        capped = len(status.rows) >= RESULT_LIMIT
        status.keep_about("dynamic_table_status", self.chosen.names(DynamicTable))
        if capped and len(status.rows) < count:
            status.problems.append(Problem(DYNAMIC_STATUS, None))
        return status


def _subject_of_an_event(row: ResultRow) -> Name:
    return row["database_name"], row["schema_name"], row["table_name"] or row["pipe_name"]
