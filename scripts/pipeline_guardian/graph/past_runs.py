"""Stands the statements that a run executed in for a body that cannot be read."""

from collections.abc import Iterable, Iterator, Mapping

from pipeline_guardian.graph.bodies import Body, Procedures
from pipeline_guardian.graph.links import Link, links_in_sql
from pipeline_guardian.graph.query_log import QueryLog
from pipeline_guardian.model.evidence import Evidence
from pipeline_guardian.model.history import Outcome, Run
from pipeline_guardian.model.objects import Object, Task
from pipeline_guardian.sql.scanner import scan


def untraced(objects: Iterable[Object], bodies: Mapping[str, Body]) -> Iterator[Task]:
    """The tasks whose lineage neither their SQL nor the access history gives."""
    tasks = (obj for obj in objects if isinstance(obj, Task) and not obj.accesses)
    return (task for task in tasks if not (task.id in bodies and bodies[task.id].visible))


def good_runs(task: Task) -> list[Run]:
    """Newest first. A replaced task keeps the history of the one before it, which may have done other work."""
    runs = (*reversed(task.history.recent), *filter(None, [task.history.last_success]))
    good = (run for run in runs if run.outcome is Outcome.SUCCEEDED and not run.failure)
    return [run for run in good if run.query_id and run.at >= (task.created_on or 0.0)]


def links_from_past_runs(evidence: Evidence, bodies: Mapping[str, Body]) -> Iterator[Link]:
    log = QueryLog(evidence.activity.queries)
    for task in untraced(evidence.objects, bodies) if log.queries else ():
        # A run that found nothing to do shows nothing of where the rows go.
        if executed := next(filter(_writes, (_executed(task, run, log) for run in good_runs(task))), None):
            yield from links_in_sql(task, executed, "query_history")


def _executed(task: Task, run: Run, log: QueryLog) -> Body:
    """A statement that failed may name what does not exist. What a nested call ran has rows of its own."""
    queries = (query for query in log.children(run) if query.context.succeeded)
    texts = dict.fromkeys((query.source or "", query.context.scope_or(task.name[:-1])) for query in queries)
    return Procedures(()).expand(tuple(statement for text, scope in texts for statement in scan(text, scope)))


def _writes(body: Body) -> bool:
    return any(name not in body.temporary for statement in body.statements for name in statement.writes)
