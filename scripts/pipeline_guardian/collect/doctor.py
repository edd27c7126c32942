"""Asks once for each dataset, to find out what a role can see. No object's name or text is kept."""

import json
from collections.abc import Iterator, Mapping, Sequence

from pipeline_guardian.collect import statements
from pipeline_guardian.collect.fetch.gathered import Gathered, attempt, row_name
from pipeline_guardian.collect.fetch.inventory import first_page, is_root_of_a_graph_object
from pipeline_guardian.collect.grants import grants_to_see
from pipeline_guardian.collect.scope import Scope
from pipeline_guardian.collect.session import slots
from pipeline_guardian.collect.session.gate import Gate, ResultRow, in_parallel
from pipeline_guardian.collect.session.slots import Slot
from pipeline_guardian.collect.statements import INVENTORIES
from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.evidence.datasets.sources import SHOW_LIMIT, SqlTemplate
from pipeline_guardian.evidence.privacy.errors import read_failure
from pipeline_guardian.model.reports.doctor import Check
from pipeline_guardian.model.statements import Statement
from pipeline_guardian.model.times import DAY, HOUR
from pipeline_guardian.model.timestamps import parse_time
from pipeline_guardian.sql.quoting import identifier
from pipeline_guardian.sql.scanner import scan

_PIPELINE_OBJECTS = ("tasks", "streams", "dynamic_tables", "pipes")
_OTHER_LISTINGS = [name for name in INVENTORIES if DATASETS[name].fetched_for or name in ("alerts", "channels")]
# The account views run up to 3 hours late, so a shorter window would always be empty.
_VIEW_WINDOW = 4 * HOUR


class Doctor:
    def __init__(self, gate: Gate, scope: Scope, *, hide_names: bool = False) -> None:
        self._gate, self._containers, self._hide_names = gate, scope.containers or ((),), hide_names
        session = gate.read_session()
        self._now = parse_time(session["now"])[0]
        self.role = "<role>" if hide_names or not session["role"] else identifier((session["role"],))
        # Empty when the whole account is checked.
        self._scope_databases = {container[0] for container in scope.containers}
        self._listed: dict[str, list[ResultRow]] = {}

    def checks(self) -> list[Check]:
        databases = self._databases()
        inventories = in_parallel(self._inventory, [*_PIPELINE_OBJECTS, *_OTHER_LISTINGS, "views"])
        if not any(self._listed[name] for name in _PIPELINE_OBJECTS):
            for check in inventories[: len(_PIPELINE_OBJECTS)]:
                check.result = "hidden" if check.result == "empty" else check.result
        if any(map(is_root_of_a_graph_object, self._listed["tasks"])):
            inventories.append(self._task_graphs())
        probes = [self._task_history, self._pipe_status, self._copy_history, self._procedures]
        checks = [databases, *inventories, *in_parallel(lambda probe: probe(), probes)]
        checks += [*self._dynamic_histories(), *self._account_views(), *self._explanations()]
        for check in checks:
            check.hole = check.required and check.result in ("hidden", "denied", "failed")
        return checks

    def _to_role(self, grant: str) -> list[str]:
        return [f"{grant} TO ROLE {self.role};"]

    def _on_databases(self, dataset: str) -> list[str]:
        return [grant for database in self._database_names() for grant in grants_to_see(dataset, database, self.role)]

    def _database_names(self) -> list[str]:
        named = sorted(identifier((database,)) for database in self._scope_databases)
        return named if named and not self._hide_names else ["<database>"]

    def _judged(self, dataset: str, statement: SqlTemplate, found: Gathered, objects: int, grants: list[str]) -> Check:
        check = Check(dataset, statement.source, "visible" if objects else "empty", objects=objects)
        check.missing_columns = sorted(self._gate.missing_columns[statement])
        if statement.name in INVENTORIES and found.rows:
            check.missing_columns = sorted(set(statement.columns) - found.rows[0].keys())
        if len(found.rows) >= SHOW_LIMIT:
            check.note = "There are more than one statement returns."
        if refusal := next((problem.refusal for problem in found.problems if problem.refusal), None):
            # Snowflake's message can name an object, so only its code and class are kept.
            cause = read_failure(str(refusal.code or ""), refusal.message).cause.replace("_", " ")
            check.result, check.objects = "denied" if refusal.denied else "failed", None
            check.note = f"Error {refusal.code} ({cause})." if refusal.code else "Snowflake did not answer."
            if refusal.needs_warehouse:
                check.note += " Pass --warehouse, or set one on the connection."
                grants = self._to_role("GRANT USAGE ON WAREHOUSE <warehouse>")
        check.grants = grants if check.result in ("empty", "denied") else []
        return check

    def _databases(self) -> Check:
        found = attempt(self._gate, statements.DATABASES)
        visible = {row["name"] for row in found.rows}
        asked = self._scope_databases
        usage = [grant for name in self._database_names() for grant in self._to_role(f"GRANT USAGE ON DATABASE {name}")]
        usage += self._on_databases("schemas")
        check = self._judged(
            "databases", statements.DATABASES, found, len(visible & asked if asked else visible), usage
        )
        if asked - visible and not found.refused:
            check.result, check.grants = "hidden", usage
            check.note = "A database is misspelt, or hidden from this role."
        return check

    def _show(self, dataset: str, grants: list[str]) -> Check:
        statement = INVENTORIES[dataset]
        found = Gathered().add(first_page(self._gate, statement, container) for container in self._containers)
        self._listed[dataset] = found.keep(lambda row: row.get("schema_name") != "INFORMATION_SCHEMA").rows
        return self._judged(dataset, statement, found, len(found.rows), grants)

    def _inventory(self, dataset: str) -> Check:
        check = self._show(dataset, [*self._on_databases("schemas"), *self._on_databases(dataset)])
        check.required = not DATASETS[dataset].optional
        return check

    def _task_graphs(self) -> Check:
        check = self._show("task_graphs", self._to_role(INVENTORIES["task_graphs"].grant))
        check.result = "hidden" if check.result == "empty" else check.result
        return check

    def _asked(
        self, dataset: str, statement: SqlTemplate, calls: Sequence[Mapping[str, Slot]], grants: list[str] | None = None
    ) -> tuple[Check, list[ResultRow]]:
        """Without `grants`, the remedy is the statement's own grant."""
        found = Gathered().add(attempt(self._gate, statement, call) for call in calls)
        # The first three columns of each statement name the object.
        objects = len({tuple(row.values())[:3] for row in found.rows})
        return self._judged(dataset, statement, found, objects, grants or self._to_role(statement.grant)), found.rows

    def _window(self, length: float) -> dict[str, Slot]:
        return slots.window((self._now - length, self._now))

    def _task_history(self) -> Check:
        start = slots.time(self._now - DAY)
        calls = [{"start": start, "only": slots.only_tasks_in(container)} for container in self._containers]
        check, rows = self._asked("task_history", statements.TASK_RUNS_AHEAD, calls)
        due = {row_name(row) for row in rows if row["state"] == "SCHEDULED"}
        if unlisted := len(due - set(map(row_name, self._listed["tasks"]))):
            check.result, check.grants = "hidden", self._on_databases("tasks")
            check.note = f"Scheduled tasks that SHOW TASKS hides from this role: {unlisted}."
        return check

    def _dynamic_histories(self) -> list[Check]:
        grants = self._on_databases("dynamic_tables")
        calls = [self._window(HOUR) | {"only": slots.only_refreshes_in(container)} for container in self._containers]
        return [
            self._asked("dynamic_table_refresh_history", statements.REFRESHES, calls, grants)[0],
            self._asked("dynamic_table_graph_history", statements.DYNAMIC_GRAPH, [{}], grants)[0],
            self._asked("dynamic_table_status", statements.DYNAMIC_STATUS, [{}], grants)[0],
        ]

    def _pipe_status(self) -> Check:
        if not self._listed["pipes"]:
            return Check("pipe_status", statements.PIPE_STATUS.source, "not_tried", note="No pipe is visible.")
        call = {"pipe": slots.name_as_text(row_name(self._listed["pipes"][0]))}
        check, rows = self._asked("pipe_status", statements.PIPE_STATUS, [call], self._on_databases("pipes"))
        if rows and "executionState" not in json.dumps(rows[0]["status"]):
            check.missing_columns = ["executionState"]
        check.note = check.note or "One pipe was tried."
        return check

    def _copy_history(self) -> Check:
        loaded = (name for statement in _statements_of(self._listed["pipes"]) for name in statement.writes)
        table = next(loaded, None) or next(map(row_name, self._listed["tables"]), None)
        if table is None:
            return Check("copy_history", statements.LOADS.source, "not_tried", note="No table is visible.")
        call = self._window(DAY) | {"table": slots.name_as_text(table)}
        check, rows = self._asked("copy_history", statements.LOADS, [call], self._on_databases("tables"))
        check.note = check.note or "One table was tried."
        check.grants = [] if check.result == "empty" else check.grants
        if any(row.get("pipe_received_time") and not row.get("pipe_name") for row in rows):
            check.result, check.grants = "hidden", self._on_databases("pipes")
            check.note = "The names of pipes are hidden from this role."
        return check

    def _procedures(self) -> Check:
        called = {call.name[-1] for statement in _statements_of(self._listed["tasks"]) for call in statement.calls}
        statement = statements.PROCEDURES_VIEW
        if not called:
            return Check("procedures", statement.source, "not_tried", required=False, note="No task calls one.")
        check, _ = self._asked("procedures", statement, [{"names": slots.texts(called)}])
        check.required = False
        check.note = check.note or f"The tasks call {len(called):,}."
        return check

    def _explanations(self) -> list[Check]:
        """The live sources that say what changed. A diagnosis is whole without them."""
        calls: dict[str, Mapping[str, Slot]] = {
            "query_history": self._window(DAY) | {"patterns": slots.text("%")},
            "warehouses": {},
            "resource_monitors": {},
        }
        if table := next(map(row_name, self._listed["tables"]), None):
            calls["table_details"] = {"database": slots.name(table[:1]), "names": slots.text(table[-1])}

        def ask(dataset: str) -> Check:
            check, _ = self._asked(dataset, statements.LIVE[dataset], [calls[dataset]])
            check.required = False
            if dataset == "query_history" and check.objects is not None:
                check.note = "These are the last day's changes that this role can see."
            return check

        return in_parallel(ask, calls)

    def _account_views(self) -> list[Check]:
        call = self._window(_VIEW_WINDOW) | slots.in_databases(self._scope_databases or None)
        call |= {"names": slots.texts(()), "patterns": slots.texts(())}

        def ask(dataset: str) -> Check:
            statement = statements.LATE[dataset]
            roles = [f"GRANT DATABASE ROLE SNOWFLAKE.{role}" for role in statement.database_roles]
            grants = [grant for role in roles for grant in self._to_role(role)]
            check, _ = self._asked(dataset, statement, [call], grants)
            check.required = False
            if check.result == "empty":  # unlike SHOW, a view refuses a role that may not read it
                check.result, check.objects, check.grants = "visible", None, []
            return check

        return in_parallel(ask, [dataset for dataset in statements.LATE if dataset != "procedures"])


def _statements_of(rows: list[ResultRow]) -> Iterator[Statement]:
    return (statement for row in rows for statement in scan(row.get("definition") or "", row_name(row)[:2]))
