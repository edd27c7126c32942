"""Reads tasks, from SHOW TASKS and their history."""

from pipeline_guardian.evidence.history.raw_history import RawHistory, joined
from pipeline_guardian.evidence.history.runs import raw_task_histories
from pipeline_guardian.evidence.history.summaries import summarize_runs
from pipeline_guardian.evidence.intake import Intake
from pipeline_guardian.evidence.objects.dependencies import read_accesses
from pipeline_guardian.evidence.objects.task_graphs import SUSPENDED, TaskGraphs, read_schedule
from pipeline_guardian.evidence.rows import Row, listing_fields, own_name
from pipeline_guardian.model.history import Run
from pipeline_guardian.model.names import printed, qualify
from pipeline_guardian.model.objects import Task
from pipeline_guardian.model.records import replace
from pipeline_guardian.sql.clauses import scan_condition
from pipeline_guardian.sql.scanner import scan


def read_tasks(intake: Intake) -> list[Task]:
    accesses, histories = read_accesses(intake), raw_task_histories(intake)
    graphs, tasks = TaskGraphs(intake), list[Task]()
    namers = dict.fromkeys(("tasks", "committed_tasks"), own_name)
    for name, rows in intake.gather_objects(Task, namers, histories).items():
        raw_history = joined(histories, rows.spellings)
        history = summarize_runs(raw_history, keep_every_run=intake.keep_every_run)
        observed = accesses.matches(name)
        task = Task(id=printed(name), name=name, history=history, accesses=observed[0] if len(observed) == 1 else ())
        listed, committed = (intake.newest_if_any(rows[dataset], name) for dataset in namers)
        if listing := graphs.as_deployed(name, listed, committed):
            task = _with_listing(task, listing, intake)
        tasks.append(_with_sql_from_history(task, raw_history))
    return graphs.applied_to(tasks)


def _with_listing(task: Task, row: Row, intake: Intake) -> Task:
    scope = task.name[:-1]
    state, condition, definition = row.word("state"), row.text("condition"), row.text("definition")
    if state not in SUSPENDED:
        intake.not_understood("task state", state, task.name, "SHOW TASKS", hides_faults=row.has("state"))
    relations = row.nested("task_relations")
    finalizer, root = relations.reference("finalizertask"), relations.reference("finalizedroottask")
    predecessors = row.names("predecessors") + relations.names("predecessors")
    legacy_policy = {True: "ALLOW_CHILD_OVERLAP", False: "NO_OVERLAP", None: None}
    return replace(
        task,
        **listing_fields(row),
        warehouse=row.object_name("warehouse"),
        suspended=SUSPENDED.get(state or ""),
        suspended_on=row.time("last_suspended_on"),
        suspended_reason=row.word("last_suspended_reason"),
        schedule=read_schedule(row, task.name, intake),
        scheduled=bool(row.text("schedule")) if row.has("schedule") else None,
        condition=scan_condition(condition, scope) if condition else None,
        conditional=bool(condition) if row.has("condition") else None,
        predecessors=tuple(sorted({qualify(name, scope) for name in predecessors})),
        finalizer=finalizer and qualify(finalizer, scope),
        finalized_root=root and qualify(root, scope),
        body=scan(definition, scope) if definition else None,
        overlap_policy=row.word("overlap_policy") or legacy_policy[row.flag("allow_overlapping_execution")],
        committed_on=row.time("last_committed_on"),
        never_committed=row.has("last_committed_on") and row.time("last_committed_on") is None,
    )


def _with_sql_from_history(task: Task, raw_history: RawHistory[Run]) -> Task:
    """A run carries the body and the condition that it ran with. They stand in where the inventory is silent."""
    if task.body is None and (definition := raw_history.last("query_text")):
        task = replace(task, body=scan(definition, task.name[:-1]))
    if task.conditional is None and (condition := raw_history.last("condition_text")):
        task = replace(task, conditional=True, condition=scan_condition(condition, task.name[:-1]))
    return task
