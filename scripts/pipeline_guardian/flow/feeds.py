"""How a task picks the rows that it puts into each of its tables."""

from collections import defaultdict
from collections.abc import Collection

from msgspec import Struct

from pipeline_guardian.flow.derived import Derived
from pipeline_guardian.graph.links import Role
from pipeline_guardian.model.clock_filters import ClockFilter, Filters
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import Object, Stored, Stream, Task, View
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.schedules import usual_interval
from pipeline_guardian.model.statements import ADDS_NO_ROWS, Statement, Verb
from pipeline_guardian.sql.tokens import HOLE

# A table that is built in more steps than this gets no backfill statement, and a report names only so many tables.
MOST_STEPS, _MOST_TABLES = 8, 20


class Feed(Struct, frozen=True):
    """One task's way into one table."""

    table: Object
    # The statements that lead to it, in order. Empty when they are hidden.
    steps: tuple[Statement, ...]
    streams: tuple[Stream, ...]
    clock: ClockFilter | None
    # Whether the next run takes what earlier ones left, and why. A clock filter overrules both.
    catches_up: bool | None
    why: str
    # The tables that it only looks things up in.
    lookups: frozenset[Name] = frozenset()


def feeds_of(task: Task, derived: Derived) -> list[Feed]:
    pipeline = derived.pipeline
    body = pipeline.bodies.get(task.id)
    statements = [each for each in body.statements if not each.in_handler] if body else []
    writers: dict[Name, list[int]] = defaultdict(list)
    for index, name in ((index, name) for index, each in enumerate(statements) for name in each.writes):
        writers[name].append(index)
    names = {table.id: name for name in writers if (table := pipeline.find(name))}
    feeds = []
    for table in pipeline.after(task, Stored)[:_MOST_TABLES]:
        steps = [statements[index] for index in _leading_to(names.get(table.id), statements, writers)]
        if steps:
            feeds.append(_feed(task, table, steps, writers.keys(), derived))
        else:
            why = f"The SQL of {task.id} is hidden, so whether it catches up is unknown."
            feeds.append(Feed(table, (), tuple(pipeline.inputs(task, Stream)), None, None, why))
    return feeds


def _leading_to(table: Name | None, statements: list[Statement], writers: dict[Name, list[int]]) -> list[int]:
    """Its own statements, and those that refill the staging tables that they read."""
    found = list(writers.get(table, ()) if table else ())[: MOST_STEPS + 1]
    for index in found:
        for name in statements[index].reads if len(found) <= MOST_STEPS else ():
            earlier = [each for each in writers.get(name, ())[:MOST_STEPS] if each < index]
            is_staging = any(statements[each].clears or statements[each].temporary for each in earlier)
            found += [each for each in earlier if is_staging and each not in found]
    return sorted(found)


def _feed(task: Task, table: Object, statements: list[Statement], written: Collection[Name], derived: Derived) -> Feed:
    statements = _without_a_full_reload(statements)
    loading = [each for each in statements if each.verb not in ADDS_NO_ROWS]
    read = list(filter(None, (derived.pipeline.find(name) for each in loading for name in each.reads)))
    streams = tuple(derived.pipeline.behind_views(read, Stream))
    views = (Statement(Verb.SELECT, source=each.definition or "") for each in read if isinstance(each, View))
    filters = [_filters_of(each, derived) for each in [*loading, *views] if each.source and each.verb is not Verb.LOAD]
    own = [each for each in statements if derived.pipeline.find(each.writes[0]) is table] or statements
    is_rebuilt = any(each.clears or each.verb is Verb.REFRESH for each in own)
    # Beside a stream or a high-water mark, a filter on another table picks from a lookup.
    marked = [name for each in filters for name in each.by_a_subquery]
    leading = {*(each.name for each in streams)} if streams else set(marked)
    clocks = [] if is_rebuilt else [clock for each in filters for clock in each.clocks]
    others = {each.table for each in clocks} - leading if leading and len(read) > 1 and None not in leading else set()
    clocks = [each for each in clocks if each.table not in others or not (streams or each.table)]
    schedule = derived.pipeline.root_of(task).schedule
    if clocks and schedule:
        clocks[0] = replace(clocks[0], interval=usual_interval(schedule, derived.now or 0.0))
    catches_up: bool | None
    if streams:
        catches_up, why = True, f"{streams[0].id} keeps them until {task.id} runs again, unless it goes stale first."
    elif is_rebuilt:
        catches_up, why = True, f"{task.id} rebuilds the table on every run."
    else:
        catches_up, why = _without_a_stream(task, loading, filters, written, derived)
    return Feed(
        table, tuple(statements), streams, next(iter(clocks), None), catches_up, why, frozenset(filter(None, others))
    )


def _filters_of(statement: Statement, derived: Derived) -> Filters:
    from pipeline_guardian.sql.clock_filters import filters_of  # sqlglot is slow to import

    return filters_of(statement, is_masked=derived.evidence.is_masked)


def _without_a_full_reload(statements: list[Statement]) -> list[Statement]:
    """A branch that empties the table is the exception, where the task can also load it without doing so."""

    def is_in(arms: tuple[tuple[int, int], ...], statement: Statement) -> bool:
        return statement.arms[: len(arms)] == arms

    wipes = {each.arms for each in statements if each.arms and (each.clears or each.verb is Verb.DELETE)}
    usual = [each for each in statements if not any(is_in(arms, each) for arms in wipes)]
    loads_the_table = any(each.verb not in ADDS_NO_ROWS and each.writes == statements[-1].writes for each in usual)
    return usual if loads_the_table else statements


def _without_a_stream(
    task: Task, statements: list[Statement], filters: list[Filters], written: Collection[Name], derived: Derived
) -> tuple[bool | None, str]:
    if any(each.unknowns for each in statements) or any(HOLE in each.source for each in statements):
        return None, f"{task.id} builds its SQL at run time, so whether it catches up is unknown."
    if all(each.verb is Verb.LOAD for each in statements):
        return True, f"The COPY in {task.id} loads every file that it has not loaded yet, if it is still on the stage."
    reads = {name for each in statements for name in each.reads}
    if not all(each.source for each in statements):
        return None, f"{task.id} picks its rows in Python, so whether it catches up is unknown."
    keeps_a_mark = any(each.by_a_subquery for each in filters) and not reads.isdisjoint(written)
    if keeps_a_mark or any(each.by_its_last_success for each in filters) or _looks_up_its_mark(task, filters, derived):
        return _from_its_mark(task, statements, derived)
    if any(each.by_something_hidden or each.by_a_subquery for each in filters):
        return None, f"{task.id} filters on a value that its SQL does not show, so whether it catches up is unknown."
    if emptied := next((each for each in sorted(reads) if _is_refilled_by_another(each, task, derived)), None):
        return (
            None,
            f"Another task refills {derived.mention(emptied)}, so rows may be gone before {task.id} reads them.",
        )
    appends = reads.isdisjoint(written) and any(each.verb is Verb.INSERT for each in statements)
    if not reads or (appends and any(each.stamps_its_rows for each in filters)):
        return None, f"Each run of {task.id} adds rows as of that moment, and a later run may not make up for one."
    return True, f"{task.id} reads its whole source on every run."


def _looks_up_its_mark(task: Task, filters: list[Filters], derived: Derived) -> bool:
    """A variable in the filter, and a query that reads one of the task's own tables to fill one."""
    statements = (
        derived.pipeline.bodies[task.id].statements if any(each.by_something_hidden for each in filters) else []
    )
    written = {name for each in statements for name in each.writes}
    lookups = (each for each in statements if each.verb is Verb.SELECT and not written.isdisjoint(each.reads))
    return any("COUNT(" not in each.source.upper() for each in lookups)


def _from_its_mark(task: Task, statements: list[Statement], derived: Derived) -> tuple[bool | None, str]:
    place = derived.failing_statement(task, task.history.latest)
    targets = {name for each in statements for name in each.writes}
    marks = {name for each in place.earlier for name in each.writes if each.verb is Verb.UPDATE} if place else set()
    if place and (moved := sorted(marks.intersection(place.committed) - targets)):
        return (
            None,
            f"The failed run had already updated {derived.mention(moved[0])}. If that holds its mark, it moved.",
        )
    return True, f"{task.id} carries on from the last row that it loaded."


def _is_refilled_by_another(name: Name, task: Task, derived: Derived) -> bool:
    pipeline, table = derived.pipeline, derived.pipeline.find(name)
    writers = pipeline.before(table, Task, Role.DATA | Role.CLEANS)[:MOST_STEPS] if table else []
    others = (each for each in writers if each is not task and pipeline.root_of(each) is not pipeline.root_of(task))
    bodies = (body for each in others if (body := pipeline.bodies.get(each.id)))
    return any(each.clears and name in each.writes for body in bodies for each in body.statements)
