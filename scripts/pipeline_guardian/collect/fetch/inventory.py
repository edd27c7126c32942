"""Finds what exists: objects, by narrowing and paging SHOW until no limit is hit, and what their calls do."""

from collections.abc import Collection
from functools import partial

from pipeline_guardian.collect.fetch.gathered import Gathered, attempt, subject_of
from pipeline_guardian.collect.session import slots
from pipeline_guardian.collect.session.faults import Problem
from pipeline_guardian.collect.session.gate import Gate, ResultRow, in_parallel
from pipeline_guardian.collect.statements import ACCESSES, DATABASES, PROCEDURES, PROCEDURES_VIEW, SCHEMAS
from pipeline_guardian.evidence.datasets.sources import SHOW_LIMIT, SqlTemplate
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.times import DAY, Instant

# Failed statements leave no access history, so it must reach back to before the incident.
_ACCESS_WINDOW = 14 * DAY


def is_root_of_a_graph_object(task: ResultRow) -> bool:
    return '"TaskGraph"' in (task.get("task_relations") or "")


def first_page(gate: Gate, statement: SqlTemplate, container: Name) -> Gathered:
    return attempt(gate, statement, {"within": slots.within(container), "after": slots.after(None)})


def parts_of(gate: Gate, container: Name) -> tuple[list[Name], list[Problem]]:
    """An account's databases, or a database's schemas."""
    statement = SCHEMAS if container else DATABASES
    listed = first_page(gate, statement, container)
    capped = [Problem(statement, None)] if len(listed.rows) >= SHOW_LIMIT else []
    names = [(*container, row["name"]) for row in listed.rows if row["name"] != "INFORMATION_SCHEMA"]
    return names, listed.problems + capped


def list_objects(gate: Gate, statement: SqlTemplate, container: Name) -> Gathered:
    page = first_page(gate, statement, container)
    # Listing a whole account can time out where its databases, one at a time, do not.
    too_much = len(container) < 2 and any(problem.refusal and problem.refusal.timed_out for problem in page.problems)
    if len(page.rows) < SHOW_LIMIT and not too_much:
        return page
    if len(container) == 2:
        return _paged(gate, statement, container, page)
    # FROM compares bare names while rows sort by database and schema, so only a schema can be paged.
    parts, problems = parts_of(gate, container)
    if not parts:
        return page.add([Gathered(problems=problems or [Problem(statement, None)])])
    page.excused()
    return Gathered(problems=problems).add(in_parallel(lambda part: list_objects(gate, statement, part), parts))


def _paged(gate: Gate, statement: SqlTemplate, schema: Name, first: Gathered) -> Gathered:
    whole, page = Gathered().add([first]), first
    while len(page.rows) >= SHOW_LIMIT:
        last = page.rows[-1]["name"]
        if "{after}" in statement.template:
            page = attempt(gate, statement, {"within": slots.within(schema), "after": slots.after(last)})
        if page.rows and page.rows[-1]["name"] == last and len(page.rows) >= SHOW_LIMIT:
            whole.problems.append(Problem(statement, None))
            break
        whole.add([Gathered([row for row in page.rows if row["name"] != last], problems=page.problems)])
    return whole


def fetch_procedures(gate: Gate, names: Collection[Name]) -> Gathered:
    found = Gathered().add(in_parallel(partial(attempt, gate, PROCEDURES), slots.by_database(names)))
    visible = {subject_of("procedures", row) for row in found.rows if row.get("procedure_definition")}
    # An owner's-rights procedure is hidden from other roles there, but the view may show it.
    if hidden := set(names) - visible:
        late = attempt(gate, PROCEDURES_VIEW, {"names": slots.texts({name[-1] for name in hidden})})
        if not late.as_optional().refused:
            found.keep_about("procedures", visible).excused()
            found.add([late.keep_about("procedures", hidden)])
    return found.keep_about("procedures", names)


def fetch_accesses(gate: Gate, tasks: Collection[Name], now: Instant) -> Gathered:
    """The observed lineage of tasks whose procedures stay hidden."""
    call = {"start": slots.time(now - _ACCESS_WINDOW), "names": slots.texts({name[-1] for name in tasks})}
    found = attempt(gate, ACCESSES, call).keep_about("access_history", tasks)
    return found.keep(lambda row: row["object_domain"] != "Stage").as_optional()
