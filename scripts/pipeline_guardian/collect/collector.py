"""Runs a collection: list what exists, choose what is in scope, then fetch its history."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

from pipeline_guardian.collect.explaining.explainer import Explainer
from pipeline_guardian.collect.fetch import histories, loads
from pipeline_guardian.collect.fetch.gathered import Gathered, attempt
from pipeline_guardian.collect.fetch.inventory import list_objects, parts_of, row_name, subject_of
from pipeline_guardian.collect.fetch.procedures import accessing_task, fetch_accesses, fetch_procedures, procedure_name
from pipeline_guardian.collect.fetch.watched import fetch_about_channels, fetch_evaluations
from pipeline_guardian.collect.scope import Scope, not_found, select
from pipeline_guardian.collect.session.faults import ConnectionLost, Refused
from pipeline_guardian.collect.session.gate import Gate, ResultRow
from pipeline_guardian.collect.session.parallel import side_by_side
from pipeline_guardian.collect.session.problems import Problem
from pipeline_guardian.collect.statements import CHANGES, DYNAMIC_GRAPH, DYNAMIC_STATUS, INVENTORIES, REPLICAS, SESSION
from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.evidence.datasets.declaration import Dataset
from pipeline_guardian.evidence.datasets.sources import RESULT_LIMIT
from pipeline_guardian.evidence.reader import read_bundle
from pipeline_guardian.graph.build import build_pipeline
from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.model.evidence import EvidenceError
from pipeline_guardian.model.follow_ups import FollowUpRequest
from pipeline_guardian.model.names import Name, printed
from pipeline_guardian.model.objects import Alert, DynamicTable, Object, Pipe, Stream, Table, Task, View
from pipeline_guardian.model.times import Instant
from pipeline_guardian.model.timestamps import parse_time

_KINDS: dict[str, type[Object]] = {
    "tasks": Task,
    "streams": Stream,
    "pipes": Pipe,
    "dynamic_tables": DynamicTable,
    "dynamic_table_graph_history": DynamicTable,
    "views": View,
    "alerts": Alert,
}
# Procedures that call procedures, and views on views in other databases, are followed this deep.
_MOST_ROUNDS = 12


class Collector:
    def __init__(self, gate: Gate, scope: Scope, progress: Callable[[str], None]) -> None:
        self.gate = gate
        self.scope = scope
        self._progress = progress
        self._databases: set[Name] = set()
        self._scoped = False
        self.datasets: dict[str, Gathered] = {}
        # Why collection ended early, if it did.
        self.stopped: str | None = None
        try:
            session = gate.run(SESSION)[0]
        except Refused as refusal:
            raise ConnectionLost(f"the session cannot run a statement (error {refusal.code})") from None
        # Snowflake's clock, read before anything else: however slow collection is, nothing looks later than it is.
        self.now: Instant = float(int(parse_time(session["now"])[0]))
        self.role: str | None = session["role"]
        self._account: str | None = session["account"]
        self.window = scope.window(self.now)

    def run(self, find_follow_ups: Callable[["Collector"], Sequence[FollowUpRequest]] = lambda collector: ()) -> None:
        try:
            self._check_scope()
            self._list_pipelines()
            pipeline, chosen = self._follow_references()
            self._narrow(pipeline, chosen)
            self._fetch_state(pipeline, chosen)
            self._fetch_what_has_no_runs(chosen)
            self._check_visibility(chosen)
            self._explain(find_follow_ups(self))
        except KeyboardInterrupt:
            self.stopped = "it was interrupted"
        except ConnectionLost as lost:
            self.stopped = str(lost)
        except EvidenceError as error:
            self.stopped = f"Snowflake returned a row that this version cannot read: {error}"
        self.gate.close(self.stopped or "collection is over")
        # Threads that are still running write to the old dict.
        self.datasets = dict(self.datasets)
        if not self._scoped:
            for name, gathered in self.datasets.items():
                name_of = partial(subject_of, DATASETS[name])
                self.datasets[name] = Gathered().add([gathered]).keep(partial(self._in_scope, name_of))

    def _explain(self, follow_ups: Sequence[FollowUpRequest]) -> None:
        if not follow_ups:
            return
        explainer = Explainer(self.gate, follow_ups, self.now)
        known = len(self.gate.problems)
        try:
            self._gather(explainer.first_jobs())
            self._gather({"query_history": partial(explainer.queries, self.datasets)})
        except ConnectionLost as lost:
            problem = Problem(CHANGES, None, f"collection ended early: {lost}", "collect again")
            self.datasets["query_history"] = Gathered(problems=[problem])
        Gathered(problems=self.gate.problems[known:]).as_a_help()
        for name, gathered in self.datasets.items():
            if DATASETS[name].explains:
                gathered.as_a_help()

    def _in_scope(self, name_of: Callable[[ResultRow], Name], row: ResultRow) -> bool:
        name = name_of(row)
        return self.scope.contains(name) or any(name[-len(each) :] == each for each in self.scope.objects)

    def _gather(self, jobs: Mapping[str, Callable[[], Gathered]]) -> None:
        datasets = self.datasets

        def run_job(name: str) -> None:
            gathered = jobs[name]()
            datasets[name] = datasets[name].add([gathered]) if name in datasets else gathered
            trouble = ", not all of it" if gathered.problems else ""
            rolled = " and hourly rollups" if gathered.rolled_through else ""
            self._progress(f"{name}: {len(gathered.rows):,} rows{rolled}{trouble}")

        side_by_side(run_job, jobs)

    def _check_scope(self) -> None:
        databases, problems = parts_of(self.gate, ())
        self._databases = set(databases)
        for container in self.scope.containers:
            if container[:1] not in self._databases and not problems:
                raise not_found("database", container[:1], databases)
            if len(container) == 2:
                schemas, refused = parts_of(self.gate, container[:1])
                if container not in schemas and not refused:
                    raise not_found("schema", container, schemas)

    def _listed_in(self, dataset: str, containers: Iterable[Name]) -> Gathered:
        visible = sorted(each for each in containers if not each or not self._databases or each in self._databases)
        return Gathered().add(side_by_side(partial(list_objects, self.gate, INVENTORIES[dataset]), visible))

    def _list_pipelines(self) -> None:
        """Account-wide, because what writes to a database, or consumes its streams, can live in any other."""
        kinds = ("tasks", "streams", "pipes", "dynamic_tables")
        jobs: dict[str, Callable[[], Gathered]] = {name: partial(self._listed_in, name, [()]) for name in kinds}
        jobs["views"] = partial(self._listed_in, "views", self._first_view_containers())
        jobs["alerts"] = lambda: self._listed_in("alerts", [()]).as_a_help()
        self._gather({**jobs, "dynamic_table_graph_history": partial(attempt, self.gate, DYNAMIC_GRAPH)})
        # They are a preview feature, so only an account that shows signs of them is asked.
        if databases := {row_name(row)[:1] for row in self.datasets["tasks"].rows if _is_root_of_a_graph_object(row)}:
            self._gather({"task_graphs": partial(self._listed_in, "task_graphs", databases)})
            graphs = self.datasets["task_graphs"].rows
            if edited := {row_name(row)[:1] for row in graphs if str(row.get("has_pending_changes")).lower() == "true"}:
                self._gather({"committed_tasks": partial(self._listed_in, "committed_tasks", edited)})

    def _first_view_containers(self) -> set[Name]:
        return {()} if self.scope.objects or self.scope.whole_account else {each[:1] for each in self.scope.containers}

    def _follow_references(self) -> tuple[Pipeline, list[Object]]:
        asked: set[Name] = set()
        viewed = self._first_view_containers()
        for _ in range(_MOST_ROUNDS):
            pipeline = build_pipeline(
                read_bundle({"datasets": {name: each.rows for name, each in self.datasets.items()}})
            )
            chosen = select(pipeline, self.scope)
            bodies = {node: body for node, body in pipeline.bodies.items() if isinstance(pipeline[node], Task)}
            calls = {name for body in bodies.values() for name in body.hidden_calls if len(name) == 3} - asked
            databases = (
                set() if () in viewed else {each.name[:1] for each in chosen if isinstance(each, Table)} - viewed
            )
            if not calls and not databases:
                hidden = {pipeline[node].name for node, body in bodies.items() if not body.visible}
                if not hidden or "access_history" in self.datasets:
                    break
                self._gather({"access_history": partial(fetch_accesses, self.gate, hidden, self.now)})
                continue
            jobs = {"procedures": partial(fetch_procedures, self.gate, calls)} if calls else {}
            self._gather(jobs | ({"views": partial(self._listed_in, "views", databases)} if databases else {}))
            asked, viewed = asked | calls, viewed | databases
        self.datasets.setdefault("procedures", Gathered())
        self._check_named_objects(pipeline)
        return pipeline, chosen

    def _check_named_objects(self, pipeline: Pipeline) -> None:
        problems = (each for name, gathered in self.datasets.items() if name != "alerts" for each in gathered.problems)
        if self.scope.objects_may_be_gone or any(problems):
            return
        names = [each.name for each in pipeline.all(Object)]
        for name in self.scope.objects:
            if not any(each[-len(name) :] == name for each in names):
                raise not_found("pipeline object", name, names)

    def _narrow(self, pipeline: Pipeline, chosen: list[Object]) -> None:
        for dataset, kind in _KINDS.items():
            self.datasets[dataset].keep(_among(chosen, kind))
        called = {name for each in chosen if (body := pipeline.bodies.get(each.id)) for name in body.calls}
        self.datasets["procedures"].keep(lambda row: procedure_name(row) in called)
        tasks = {each.name for each in chosen if isinstance(each, Task)}
        self.datasets.setdefault("access_history", Gathered()).keep(lambda row: accessing_task(row) in tasks)
        graphs = {each.graph_object for each in chosen if isinstance(each, Task)}
        self.datasets.get("task_graphs", Gathered()).keep(lambda row: row_name(row) in graphs)
        self.datasets.get("committed_tasks", Gathered()).keep(_among(chosen, Task))
        self._scoped = True

    def _check_visibility(self, chosen: list[Object]) -> None:
        """SHOW leaves out what the role cannot see, so a scope with nothing in it proves nothing."""
        moving = [each.name for each in chosen if isinstance(each, Task | DynamicTable | Stream | Pipe) and each.listed]
        moving += map(row_name, self.datasets["channels"].rows)
        for container in self.scope.containers or ([] if self.scope.objects else [()]):
            if not any(name[: len(container)] == container for name in moving):
                shortfall = (
                    f"this role sees no task, stream, pipe or dynamic table in {printed(container) or 'the account'}"
                )
                remedy = "run pipeline-guardian doctor, which names the grants"
                self.datasets["tasks"].problems.append(Problem(INVENTORIES["tasks"], None, shortfall, remedy))

    def _find_replicas(self, chosen: list[Object]) -> None:
        """A replicated task shows as started, and never runs."""
        if databases := {each.name[0] for each in chosen if isinstance(each, Task)}:
            listed = attempt(self.gate, REPLICAS).as_optional()
            own = (row for row in listed.rows if row["account_locator"] == self._account and row["name"] in databases)
            listed.rows = [{"name": row["name"]} for row in own if str(row["is_primary"]).lower() == "false"]
            if listed.rows or listed.problems:
                self.datasets["replica_databases"] = listed

    def _fetch_state(self, pipeline: Pipeline, chosen: list[Object]) -> None:
        pipes = [each for each in chosen if isinstance(each, Pipe)]
        self._find_replicas(chosen)
        self._gather(
            {
                "pipe_status": partial(loads.collect_pipe_status, self.gate, pipes),
                **{
                    name: partial(self._about_objects, each, chosen)
                    for name, each in DATASETS.items()
                    if each.fetched_for
                },
                "stages": partial(self._stages, pipes),
                "dynamic_table_status": partial(self._dynamic_status, chosen),
                "task_history": partial(self._history, histories.OF_TASKS, pipeline, chosen, "tasks"),
                "dynamic_table_refresh_history": partial(
                    self._history, histories.OF_DYNAMIC_TABLES, pipeline, chosen, "dynamic_tables"
                ),
            }
        )
        listed = set(map(row_name, self.datasets["tables"].rows))
        only_read = {each.name for each in chosen if not pipeline.graph.pred[each.id]}
        loaded = loads.loaded_tables(pipeline, chosen, self.datasets["pipe_status"])
        tables = [name for name in loaded if name in listed or name not in only_read]
        fetch = partial(
            loads.collect_loads, self.gate, tables, only_read, pipes, self.window, self.now, self.scope.row_budget
        )
        self._gather({"copy_history": fetch})

    def _fetch_what_has_no_runs(self, chosen: list[Object]) -> None:
        names = {each.name for each in chosen}

        def wanted(name: Name) -> bool:
            return name in names or self.scope.contains(name)

        channels = self._listed_in("channels", [()]).as_a_help()
        self.datasets["channels"] = channels.keep(lambda row: wanted((*row_name(row)[:2], row.get("table_name") or "")))
        pipes = [each for each in chosen if isinstance(each, Pipe)]
        databases = None if self.scope.whole_account else {name[0] for name in (*names, *self.scope.containers)}
        streams_rows = bool(channels.rows or channels.problems) or any(each.streaming for each in pipes)
        asked = {"channel_history": streams_rows, "events": streams_rows or bool(pipes)}
        jobs = {
            name: partial(fetch_about_channels, self.gate, name, databases, self.window, wanted)
            for name, is_asked in asked.items()
            if is_asked
        }
        if alerts := {each.name for each in chosen if isinstance(each, Alert)}:
            jobs["alert_history"] = partial(fetch_evaluations, self.gate, alerts, self.window, self.now)
        self._gather(jobs)

    def _history(
        self, sources: histories.Sources, pipeline: Pipeline, chosen: list[Object], inventory: str
    ) -> Gathered:
        names: set[Name] = {each.name for each in chosen if isinstance(each, _KINDS[inventory]) and len(each.name) == 3}
        # The history may show what the inventory was denied, or hides from this role.
        asks_for_all = self.datasets[inventory].refused or sources is histories.OF_TASKS
        containers = (self.scope.containers or [()]) if asks_for_all and not self.scope.objects else []
        places = {*names, *containers}
        overlapping = {
            each.name
            for each in chosen
            if isinstance(each, Task) and "ALLOW" in (pipeline.root_of(each).overlap_policy or "")
        }
        history = histories.collect_history(
            self.gate, sources, places, overlapping, self.window, self.now, self.scope.row_budget
        )
        if any(each.listed for each in chosen) and not self.datasets[inventory].refused:
            names |= histories.probably_hidden(history, sources, names)
            history.keep(lambda row: row_name(row) in names)
            history.rollups = [row for row in history.rollups if row_name(row) in names]
        if sources is histories.OF_TASKS and self._should_have_runs(chosen):
            histories.doubt_an_empty_history(history, sources)
        return history

    def _should_have_runs(self, chosen: list[Object]) -> bool:
        replicas = {row["name"] for row in self.datasets.get("replica_databases", Gathered()).rows}
        tasks = (each for each in chosen if isinstance(each, Task) and each.name[0] not in replicas)
        return self.window[1] == self.now and any(task.schedule and not task.suspended for task in tasks)

    def _about_objects(self, dataset: Dataset, chosen: list[Object]) -> Gathered:
        """For a dataset that needs no more than its declaration says."""
        about = [each for each in chosen if dataset.fetched_for and isinstance(each, dataset.fetched_for)]
        names = {each.name for each in about}
        # A table that follows a source of its own can stop, whether or not a pipeline reads it.
        feeds_itself = dataset.occasional
        if dataset.name in INVENTORIES:
            places = (*names, *self.scope.containers) if feeds_itself else names
            is_everywhere = feeds_itself and self.scope.whole_account
            gathered = self._listed_in(dataset.name, [()] if is_everywhere else {name[:1] for name in places})
        else:
            gathered = histories.from_the_view(self.gate, dataset, names, self.window, self.now)
        gathered.keep(
            lambda row: (name := subject_of(dataset, row)) in names or (feeds_itself and self.scope.contains(name))
        )
        return gathered.as_a_help() if dataset.occasional else gathered.as_optional() if dataset.optional else gathered

    def _stages(self, pipes: list[Pipe]) -> Gathered:
        """Optional: no privilege shows an external stage without also letting the role write to it."""
        stages = {pipe.location.stage for pipe in pipes if pipe.location}
        listed = self._listed_in("stages", {stage[:1] for stage in stages}).keep(lambda row: row_name(row) in stages)
        return listed.as_optional()

    def _dynamic_status(self, chosen: list[Object]) -> Gathered:
        if not any(isinstance(each, DynamicTable) for each in chosen):
            return Gathered()
        status = attempt(self.gate, DYNAMIC_STATUS)
        capped = len(status.rows) >= RESULT_LIMIT
        status.keep(_among(chosen, DynamicTable))
        if capped and len(status.rows) < sum(isinstance(each, DynamicTable) for each in chosen):
            status.problems.append(Problem(DYNAMIC_STATUS, None))
        return status


def _is_root_of_a_graph_object(task: ResultRow) -> bool:
    return '"TaskGraph"' in (task.get("task_relations") or "")


def _among(chosen: list[Object], kind: type[Object]) -> Callable[[ResultRow], bool]:
    names = {each.name for each in chosen if isinstance(each, kind)}
    return lambda row: row_name(row) in names
