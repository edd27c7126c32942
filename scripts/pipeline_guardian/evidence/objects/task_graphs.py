"""Reads TASK GRAPH objects. One holds the schedule, the state and the defaults that a root task otherwise would."""

from collections import defaultdict

from pipeline_guardian.evidence.datasets.catalog import supply
from pipeline_guardian.evidence.intake import Intake
from pipeline_guardian.evidence.rows import Row, own_name
from pipeline_guardian.model.evidence import Gap, remark
from pipeline_guardian.model.names import Name, NameIndex, printed, qualify
from pipeline_guardian.model.objects import Task
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.schedules import Schedule, parse_schedule
from pipeline_guardian.model.statements import Condition
from pipeline_guardian.sql.clauses import scan_condition

SUSPENDED = {"STARTED": False, "RESUMED": False, "SUSPENDED": True}
# SHOW TASKS shows edits to these before they are committed.
_STAGED = ("definition", "condition", "predecessors", "task_relations", "warehouse")


def read_schedule(row: Row, name: Name, intake: Intake) -> Schedule | None:
    text = row.text("schedule")
    schedule = parse_schedule(text) if text else None
    if text and not schedule:
        intake.not_understood("schedule", text, name, "SHOW TASKS")
    return schedule


class TaskGraphs:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._rows: dict[Name, Row] = {}
        self._names: NameIndex[Name] = NameIndex()
        for name, rows in intake.gather({"task_graphs": own_name}).items():
            self._rows[name] = intake.newest(rows["task_graphs"], name)
            self._names.add(name, name)
        # By task: the graph that it is the root of, and the one that it finalizes.
        self._rooted: dict[Name, Name] = {}
        self._finalized: dict[Name, Name] = {}
        self._committed: set[Name] = set()

    def as_deployed(self, task: Name, listed: Row | None, committed: Row | None) -> Row | None:
        """The task's row, with what was committed in place of any staged edit."""
        row = listed or committed
        if committed:
            self._committed.add(task)
        if listed and committed:
            deployed = {column: committed.raw(column) for column in _STAGED if committed.has(column)}
            row = listed.with_cells(dict(listed.cells()) | deployed)
        for key, graphs in (("taskgraph", self._rooted), ("finalizedgraph", self._finalized)):
            if row and (graph := row.nested("task_relations").reference(key)):
                graphs[task] = qualify(graph, task[:-1])
        return row

    def applied_to(self, listed: list[Task]) -> list[Task]:
        tasks = {task.name: task for task in listed}
        followers: dict[Name, list[Name]] = defaultdict(list)
        roots = {graph: task for task, graph in self._rooted.items()}
        for name, graph in self._finalized.items():
            tasks[name] = replace(tasks[name], finalized_root=roots.get(graph))
        for task in tasks.values() if roots else ():
            for above in filter(None, (*task.predecessors, task.finalized_root)):
                followers[above].append(task.name)
        unclaimed = dict(self._rows)
        for graph, root in roots.items():
            row = next((unclaimed.pop(name, None) for name in self._names.matches(graph)), None)
            members = [root]
            for name in members:
                members += followers.pop(name, [])
            for name in dict.fromkeys(members):
                is_committed = name in self._committed or root not in self._committed
                tasks[name] = self._as_member(tasks[name], row, is_committed=is_committed)
            tasks[root] = self._as_root(tasks[root], graph, row)
        for graph in unclaimed:
            problem = "The root task of these task graphs is unknown, so their state and schedule were not checked"
            self._intake.gaps.append(Gap(problem, supply("tasks"), printed(graph)))
        return list(tasks.values())

    def _as_member(self, task: Task, graph: Row | None, *, is_committed: bool) -> Task:
        """Members are never resumed one by one, so their own state counts only if somebody suspended them."""
        suspended = bool(task.suspended and task.suspended_on) if is_committed and graph else None
        default = graph.nested("task_defaults").object_name("warehouse") if graph else None
        return replace(task, suspended=suspended, never_committed=False, warehouse=task.warehouse or default)

    def _as_root(self, task: Task, graph: Name, row: Row | None) -> Task:
        task = replace(task, graph_object=graph)
        if row is None:
            problem = "These task graphs hold their tasks' state and schedule, and were not seen"
            self._intake.gaps.append(Gap(problem, f"{supply('task_graphs')}, with MONITOR on them", printed(graph)))
            return replace(task, scheduled=None)
        if (state := row.word("state")) not in SUSPENDED:
            self._intake.not_understood("task graph state", state, graph, "SHOW TASK GRAPHS")
        if row.flag("has_pending_changes") and task.name not in self._committed:
            problem = "These task graphs have edits that are not committed, so what runs may differ from SHOW TASKS"
            self._intake.gaps.append(remark(problem, supply("committed_tasks"), printed(graph)))
        if condition := row.text("condition"):
            task = with_graph_condition(task, scan_condition(condition, graph[:-1]))
        return replace(
            task,
            suspended=SUSPENDED.get(state or ""),
            suspended_on=row.time("last_suspended_on"),
            suspended_reason=row.word("last_suspended_reason"),
            schedule=read_schedule(row, graph, self._intake),
            scheduled=bool(row.text("schedule")) if row.has("schedule") else None,
            overlap_policy=row.word("overlap_policy"),
        )


def with_graph_condition(root: Task, condition: Condition) -> Task:
    """If the root has a WHEN as well, both must be true."""
    both = root.condition and Condition(tuple(sorted({*root.condition.streams, *condition.streams})))
    return replace(root, conditional=True, condition=both or condition)
