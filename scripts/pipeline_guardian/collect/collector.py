"""Runs a collection: list what exists, choose what is in scope, then fetch its history."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from pipeline_guardian.collect.explaining.explainer import Explainer
from pipeline_guardian.collect.explaining.outside_lineage import fetch_latest_writes
from pipeline_guardian.collect.fetch import inventory
from pipeline_guardian.collect.fetch.gathered import Gathered, Jobs, attempt, row_name, subject_of
from pipeline_guardian.collect.fetch.increment import Increment
from pipeline_guardian.collect.fetch.state import StateFetcher
from pipeline_guardian.collect.scope import Scope, Selection, not_found, select
from pipeline_guardian.collect.session.faults import ConnectionLost, Problem
from pipeline_guardian.collect.session.gate import Gate, ResultRow, in_parallel
from pipeline_guardian.collect.statements import CHANGES, DYNAMIC_GRAPH, INVENTORIES
from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.evidence.reader import read_bundle
from pipeline_guardian.graph.build import build_pipeline
from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.model.evidence import EvidenceError
from pipeline_guardian.model.follow_ups import FollowUpRequest
from pipeline_guardian.model.names import Name, printed
from pipeline_guardian.model.objects import Alert, DynamicTable, Object, Pipe, Stream, Table, Task, View
from pipeline_guardian.model.timestamps import parse_time

# The kind of object that each of these datasets is about.
_KINDS: dict[str, type[Object]] = {
    "tasks": Task,
    "committed_tasks": Task,
    "access_history": Task,
    "streams": Stream,
    "pipes": Pipe,
    "dynamic_tables": DynamicTable,
    "dynamic_table_graph_history": DynamicTable,
    "views": View,
    "tables": Table,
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
        self.increment = Increment()
        # The ids of the objects that it is about.
        self.subjects: list[str] = []
        # Why collection ended early, if it did.
        self.stopped: str | None = None
        session = gate.read_session()
        # Snowflake's clock, read before anything else: however slow collection is, nothing looks later than it is.
        self.now = float(int(parse_time(session["now"])[0]))
        self.role: str | None = session["role"]
        self._account: str | None = session["account"]
        self.window = scope.window(self.now)

    def run(self, find_follow_ups: Callable[["Collector"], Sequence[FollowUpRequest]] = lambda collector: ()) -> None:
        try:
            self._check_scope()
            self._list_pipelines()
            chosen = self._follow_references()
            self._check_named_objects(chosen.pipeline)
            self._narrow(chosen)
            self.subjects, self.increment = [obj.id for obj in chosen.objects], self.increment.covering(chosen.objects)
            self._fetch_state(chosen)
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
                self.datasets[name] = Gathered().add([gathered]).keep(partial(self._in_scope, name))

    def _explain(self, follow_ups: Sequence[FollowUpRequest]) -> None:
        if not follow_ups:
            return
        explainer = Explainer(self.gate, follow_ups, self.now)
        earlier = len(self.gate.problems)
        try:
            self._gather(explainer.first_jobs(self.datasets))
            self._gather({"query_history": partial(explainer.queries, self.datasets)})
        except ConnectionLost as lost:
            problem = Problem(CHANGES, None, f"collection ended early: {lost}", "collect again")
            self.datasets["query_history"] = Gathered(problems=[problem])
        Gathered(problems=self.gate.problems[earlier:]).as_best_effort()
        for name, gathered in self.datasets.items():
            if DATASETS[name].explains:
                gathered.as_best_effort()

    def _in_scope(self, dataset: str, row: ResultRow) -> bool:
        name = subject_of(dataset, row)
        return self.scope.contains(name) or self.scope.asks_by_name(name)

    def _gather(self, jobs: Jobs) -> None:
        datasets = self.datasets

        def run_job(name: str) -> None:
            gathered = jobs[name]()
            datasets[name] = datasets[name].add([gathered]) if name in datasets else gathered
            incomplete = ", not all of it" if gathered.problems else ""
            rolled = " and hourly rollups" if gathered.rolled_through else ""
            self._progress(f"{name}: {len(gathered.rows):,} rows{rolled}{incomplete}")

        in_parallel(run_job, jobs)

    def _check_scope(self) -> None:
        databases, problems = inventory.parts_of(self.gate, ())
        self._databases = set(databases)
        for container in self.scope.containers:
            if container[:1] not in self._databases and not problems:
                raise not_found("database", container[:1], databases)
            if len(container) == 2:
                schemas, refused = inventory.parts_of(self.gate, container[:1])
                if container not in schemas and not refused:
                    raise not_found("schema", container, schemas)

    def _listed_in(self, dataset: str, containers: Iterable[Name]) -> Gathered:
        visible = sorted(name for name in containers if not name or not self._databases or name in self._databases)
        return Gathered().add(in_parallel(partial(inventory.list_objects, self.gate, INVENTORIES[dataset]), visible))

    def _list_pipelines(self) -> None:
        """Account-wide, because what writes to a database, or consumes its streams, can live in any other."""
        kinds = ("tasks", "streams", "pipes", "dynamic_tables")
        jobs: Jobs = {name: partial(self._listed_in, name, [()]) for name in kinds}
        jobs["views"] = partial(self._listed_in, "views", self._first_view_containers())
        jobs["alerts"] = lambda: self._listed_in("alerts", [()]).as_best_effort()
        if self.scope.only_upstream:  # the table may be one that only an outside tool knows
            jobs["tables"] = partial(self._listed_in, "tables", [()])
        self._gather({**jobs, "dynamic_table_graph_history": partial(attempt, self.gate, DYNAMIC_GRAPH)})
        # They are a preview feature, so only an account that shows signs of them is asked.
        roots = filter(inventory.is_root_of_a_graph_object, self.datasets["tasks"].rows)
        if databases := {row_name(row)[:1] for row in roots}:
            self._gather({"task_graphs": partial(self._listed_in, "task_graphs", databases)})
            graphs = self.datasets["task_graphs"].rows
            if edited := {row_name(row)[:1] for row in graphs if str(row.get("has_pending_changes")).lower() == "true"}:
                self._gather({"committed_tasks": partial(self._listed_in, "committed_tasks", edited)})

    def _first_view_containers(self) -> set[Name]:
        return {()} if self.scope.objects or self.scope.whole_account else {name[:1] for name in self.scope.containers}

    def _follow_references(self) -> Selection:
        asked: set[Name] = set()
        viewed = self._first_view_containers()
        for _ in range(_MOST_ROUNDS):
            rows = {name: gathered.rows for name, gathered in self.datasets.items()}
            pipeline = build_pipeline(read_bundle({"datasets": rows}))
            chosen = select(pipeline, self.scope)
            bodies = {node: body for node, body in pipeline.bodies.items() if isinstance(pipeline[node], Task)}
            calls = {name for body in bodies.values() for name in body.hidden_calls if len(name) == 3} - asked
            databases = set() if () in viewed else {name[:1] for name in chosen.names(Table)} - viewed
            outside = _not_filled_inside(chosen) - asked if self.scope.only_upstream else set()
            if outside:
                self._gather({"query_history": partial(fetch_latest_writes, self.gate, outside, self.now)})
                asked |= outside
            elif not calls and not databases:
                hidden = {pipeline[node].name for node, body in bodies.items() if not body.visible}
                if not hidden or "access_history" in self.datasets:
                    break
                self._gather({"access_history": partial(self._accesses, hidden)})
                continue
            jobs: Jobs = {"procedures": partial(inventory.fetch_procedures, self.gate, calls)} if calls else {}
            self._gather(jobs | ({"views": partial(self._listed_in, "views", databases)} if databases else {}))
            asked, viewed = asked | calls, viewed | databases
        self.datasets.setdefault("procedures", Gathered())
        self.datasets.setdefault("access_history", Gathered())
        return chosen

    def _accesses(self, tasks: set[Name]) -> Gathered:
        known = self.increment.last.objects if self.increment.last else ()
        kept = self.increment.unchanged("access_history") if set(map(printed, tasks)).issubset(known) else None
        return kept or inventory.fetch_accesses(self.gate, tasks, self.now)

    def _check_named_objects(self, pipeline: Pipeline) -> None:
        has_problems = any(gathered.problems for name, gathered in self.datasets.items() if name != "alerts")
        if self.scope.objects_may_be_gone or has_problems:
            return
        names = [obj.name for obj in pipeline.all(Object)]
        for asked in self.scope.objects:
            if not any(name[-len(asked) :] == asked for name in names):
                raise not_found("pipeline object", asked, names)

    def _narrow(self, chosen: Selection) -> None:
        subjects = {dataset: chosen.names(kind) for dataset, kind in _KINDS.items()}
        subjects["procedures"] = {name for body in chosen.bodies for name in body.calls}
        subjects["task_graphs"] = {task.graph_object for task in chosen.all(Task) if task.graph_object}
        for dataset in subjects.keys() & self.datasets.keys():
            self.datasets[dataset].keep_about(dataset, subjects[dataset])
        self._scoped = True

    def _fetch_state(self, chosen: Selection) -> None:
        state = StateFetcher(
            self.gate, self.scope, chosen, self.window, self.now, self.datasets, self._listed_in, self.increment
        )
        replicas = state.replicas(self._account)
        if replicas.rows or replicas.problems:
            self.datasets["replica_databases"] = replicas
        self._gather(state.first_jobs())
        self._gather({"copy_history": state.copy_history})
        self._gather({"table_details": partial(state.table_details, self._databases)})
        self.datasets["channels"] = state.channels()
        self._gather(state.table_jobs() | state.channel_and_alert_jobs())
        self.datasets |= state.monitors()

    def _check_visibility(self, chosen: Selection) -> None:
        """SHOW leaves out what the role cannot see, so a scope with nothing in it proves nothing."""
        listed = (obj for obj in chosen.objects if obj.listed)
        moving = [obj.name for obj in listed if isinstance(obj, Task | DynamicTable | Stream | Pipe)]
        moving += map(row_name, self.datasets["channels"].rows)
        for container in self.scope.containers or ([] if self.scope.objects else [()]):
            if not any(name[: len(container)] == container for name in moving):
                place = printed(container) or "the account"
                shortfall = f"this role sees no task, stream, pipe or dynamic table in {place}"
                remedy = "run pipeline-guardian doctor, which names the grants"
                self.datasets["tasks"].problems.append(Problem(INVENTORIES["tasks"], None, shortfall, remedy))


def _not_filled_inside(chosen: Selection) -> set[Name]:
    jobs_of = partial(chosen.pipeline.before, kind=Object)
    return {
        table.name for table in chosen.all(Table) if not any(isinstance(job, Task | Pipe) for job in jobs_of(table))
    }
