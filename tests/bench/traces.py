"""What the runs of hidden procedures leave in Account Usage, worked out from the task history of a finished world."""

from .objects import HOUR, Stream, Task

# The views' documented latencies, in minutes.
_ACCESS_LATENCY, _QUERY_LATENCY = 3 * HOUR, 45


def _calls(world, latency):
    """The finished runs that a view shows by now, each with its task and the id of its one child query."""
    hidden = {
        member.name: member
        for members in world.pipelines
        for member in members
        if type(member) is Task and member.hidden
    }
    through = world.time(world.end - latency)
    for run in world.datasets["task_history"]:
        task = hidden.get((run["database_name"], run["schema_name"], run["name"]))
        if task and run["query_id"] and run["completed_time"] and run["completed_time"] <= through:
            yield task, run, run["query_id"].replace("-1a2b-", "-1a2c-")


def _error(run):
    return run["error_message"] or run["return_value"]


def _accessed(obj):
    return {"objectDomain": "Stream" if type(obj) is Stream else "Table", "objectName": obj.id}


def access_history(world):
    """The view leaves out a statement that failed, and lists the target of a MERGE as read too."""
    return [
        {
            "query_id": child,
            "query_start_time": run["query_start_time"],
            "root_query_id": run["query_id"],
            "direct_objects_accessed": [_accessed(used) for used in (*task.reads, task.target)],
            "objects_modified": [_accessed(task.target)],
        }
        for task, run, child in _calls(world, _ACCESS_LATENCY)
        if not _error(run)
    ]


def query_history(world):
    """Only the session ties a CALL to the statement that it ran."""
    return [
        {
            "query_id": query_id,
            "query_text": text,
            "session_id": session,
            "start_time": run["query_start_time"],
            "end_time": run["completed_time"],
            "execution_status": "FAIL" if error else "SUCCESS",
            "error_message": error,
            "database_name": task.name[0],
            "schema_name": task.name[1],
        }
        for session, (task, run, child) in enumerate(_calls(world, _QUERY_LATENCY), 1)
        for query_id, text, error in (
            (run["query_id"], task.call, run["error_message"]),
            (child, task.statement, _error(run)),
        )
    ]
