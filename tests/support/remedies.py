"""Tasks that cannot find an object, and the remedy that a report gives."""

from tests.support.builders import DAY, ago, report_of, runs, short, task
from tests.support.expectations import plain

COPY = "INSERT INTO out SELECT * FROM src"
FROM_RAW = "INSERT INTO out SELECT * FROM d.raw.src"
LOAD = "COPY INTO out FROM @files FILE_FORMAT = (FORMAT_NAME = ff)"
NO_WAREHOUSE = "Warehouse 'WH' does not exist or not authorized."
NO_USAGE = "Cannot execute task , USAGE privilege on the task's warehouse must be granted to owner role"


def missing(name="D.S.SRC", noun="Object"):
    return f"SQL compilation error:\n{noun} '{name}' does not exist or not authorized."


def new_task(error, body=COPY, **columns):
    """A task that has failed at each run since it was created."""
    return [task("T", body, created_on=ago(150), **columns), runs("T", 125, 65, 5, error=error)]


def stage(name, **columns):
    return "stages", {"name": name, "database_name": "D", "schema_name": "S", "created_on": ago(9 * DAY), **columns}


class Answer:
    def __init__(self, *rows):
        self.report = report_of(*rows, settings={"runbook": True})
        self.incident = self.report["incidents"][0]
        steps = self.report["ordered_recovery"]
        self.blamed = [f"{change['action']} {short(change['object'])}" for change in self.incident["changes"]]
        self.advice = " ".join(step["action"] for step in steps)
        self.runbook = plain(" ".join(step.get("runbook", "") for step in steps))
        statements = (statement.partition("GRANT ")[2] for statement in self.runbook.split(";"))
        self.grants = sorted(statement.replace(" TO ROLE", " TO") for statement in statements if statement)
