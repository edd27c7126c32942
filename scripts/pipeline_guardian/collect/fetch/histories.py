"""Collects task runs and refreshes: from the table function where it reaches, and from the late view elsewhere."""

import math
from collections.abc import Callable, Collection
from contextlib import suppress

from msgspec import Struct

from pipeline_guardian.collect import rollup_statements, statements
from pipeline_guardian.collect.fetch.gathered import Gathered, Window, attempt, in_batches, row_name
from pipeline_guardian.collect.fetch.rollups import roll_up, with_tail
from pipeline_guardian.collect.session import slots
from pipeline_guardian.collect.session.faults import Problem
from pipeline_guardian.collect.session.gate import Gate, ResultRow, in_parallel
from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.evidence.datasets.declaration import Dataset
from pipeline_guardian.evidence.datasets.sources import RESULT_LIMIT, SqlTemplate
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.times import DAY, HOUR, Instant
from pipeline_guardian.model.timestamps import parse_time

# A start that is a second too old is an error, and collection takes time.
MARGIN = HOUR
FUNCTION_REACH = 7 * DAY - MARGIN
_MOST_DATABASES = 8


class Sources(Struct, frozen=True):
    """The statements that give one kind of object's history, and the column that they order it by."""

    time: str
    function: SqlTemplate
    view: SqlTemplate
    rollup: rollup_statements.Rollup
    unsettled: SqlTemplate
    only: Callable[[Name], slots.Slot]


OF_TASKS = Sources(
    "scheduled_time",
    statements.TASK_RUNS,
    statements.TASK_RUNS_VIEW,
    rollup_statements.TASK_RUNS_ROLLUP,
    rollup_statements.TASK_RUNS_UNSETTLED,
    slots.only_tasks_in,
)
OF_DYNAMIC_TABLES = Sources(
    "data_timestamp",
    statements.REFRESHES,
    statements.REFRESHES_VIEW,
    rollup_statements.REFRESHES_ROLLUP,
    rollup_statements.REFRESHES_UNSETTLED,
    slots.only_refreshes_in,
)


class _OverBudget(Exception):
    pass


def collect_history(
    gate: Gate,
    sources: Sources,
    places: Collection[Name],
    overlapping: Collection[Name],
    window: Window,
    now: Instant,
    budget: float,
) -> Gathered:
    """The runs of these objects, and of everything in these containers."""
    if not places:
        return Gathered(window=window, settled=window[1])
    with suppress(_OverBudget):
        return _every_run(gate, sources, places, window, now, budget)
    older = roll_up(gate, sources.rollup, _databases(places), _among(places), window, now)
    if older is None:
        return _every_run(gate, sources, places, window, now)
    count = len(older.rows)
    result = with_tail(older, lambda tail: _every_run(gate, sources, places, tail, now))
    start, end = max(window[0], now - FUNCTION_REACH), result.rolled_through or 0.0
    # The view lacks a run that began before the rollups end and lasted an hour past it. Another run that began in
    # that hour rules one out, unless they may overlap.
    ran = (row for row in result.rows[count:] if row["state"] in ("SUCCEEDED", "FAILED"))
    free = {row_name(row) for row in ran if parse_time(row[sources.time])[0] < end + HOUR}.difference(overlapping)
    unfinished = {row_name(row) for row in result.rows[:count] if row["state"] == "EXECUTING"}
    doubtful = sorted({name for name in places if len(name) == 3} - free | unfinished)
    call = slots.window((start, end)) | {"settled": slots.time(end)}
    calls = [call | {"only": sources.only(name)} for name in doubtful if start < end]
    return result.add([in_batches(gate, sources.unsettled, calls)[0].keep(_among(places))])


def from_the_view(gate: Gate, dataset: Dataset, objects: Collection[Name], window: Window, now: Instant) -> Gathered:
    """A history that only Account Usage has."""
    names = [name for name in objects if len(name) == 3]
    call = slots.window(window) | slots.in_databases({name[0] for name in names})
    call["names"] = slots.texts({name[-1] for name in names})
    result = attempt(gate, statements.LATE[dataset.name], call) if names else Gathered()
    result.window, result.settled = window, min(window[1], now - dataset.view_latency)
    return result


def probably_hidden(history: Gathered, sources: Sources, listed: set[Name]) -> set[Name]:
    """An object that SHOW leaves out was dropped, unless its history says that it is hidden from this role."""
    names = set(map(row_name, history.rows))
    if names <= listed:
        return set()
    ahead = {row_name(row) for row in history.rows if row["state"] == "SCHEDULED"}
    begun = (row for row in history.rows if row["state"] != "SCHEDULED")
    last_runs = {row_name(row): row for row in sorted(begun, key=lambda row: parse_time(row[sources.time])[0])}
    # A child task has no run ahead of it, and shares its root's RUN_ID.
    graph_runs = {row.get("run_id") for name, row in last_runs.items() if name in listed or name in ahead} - {None}
    return ahead | {
        name
        for name, row in last_runs.items()
        if row["state"] == "FAILED_AND_AUTO_SUSPENDED" or (row["state"] == "FAILED" and row.get("run_id") in graph_runs)
    }


def doubt_an_empty_history(history: Gathered) -> None:
    """Without the privilege the function returns nothing and no error, and only the view could have shown that."""
    if not history.rows and not history.problems and OF_TASKS.view.source not in history.sources:
        shortfall = f"{OF_TASKS.function.source} shows this role no run, not even a scheduled one, of a started task"
        history.problems.append(Problem(OF_TASKS.function, None, shortfall))


def _databases(places: Collection[Name]) -> set[str] | None:
    return None if () in places else {name[0] for name in places}


def _among(places: Collection[Name]) -> Callable[[ResultRow], bool]:
    return lambda row: any(row_name(row)[:length] in places for length in (3, 2, 1, 0))


def _every_run(
    gate: Gate, sources: Sources, places: Collection[Name], window: Window, now: Instant, budget: float = math.inf
) -> Gathered:
    start, end = window
    edge = max(start, now - FUNCTION_REACH)

    def from_view(part: Window) -> Gathered:
        return attempt(gate, sources.view, slots.window(part) | slots.in_databases(_databases(places)))

    result = Gathered()
    if edge < end:
        result = _from_function(gate, sources, places, (edge, end), budget * (end - edge) / (end - start))
    result.window, result.settled = (edge, end), end
    if result.refused or not result.rows:
        result = _with_the_view(result, from_view(window).keep(_among(places)), sources, window, now)
    elif edge - start > MARGIN:
        older = from_view((start, edge))
        result.add([older]).window = result.window if older.refused else window
    if sources is OF_TASKS and result.settled == now and not result.refused:
        ahead = [{"start": slots.time(now), "only": sources.only(place)} for place in _containers(sources, places)]
        result.add(attempt(gate, statements.TASK_RUNS_AHEAD, call) for call in ahead)
    return result.keep(_among(places))


def _with_the_view(live: Gathered, late: Gathered, sources: Sources, window: Window, now: Instant) -> Gathered:
    """The view stands in for a function that failed or showed nothing, but cannot show its own last minutes."""
    was_asked = bool(live.sources or live.problems)
    if late.refused:
        return live.add([late]) if live.refused or not was_asked else live.add([late.as_optional()]).without_excused()
    settled = min(window[1], now - DATASETS[sources.rollup.dataset].view_latency)
    # Without the privilege, the function returns nothing and no error.
    start = max(window[0], now - FUNCTION_REACH)
    if was_asked and not live.refused and any(parse_time(row[sources.time])[0] >= start for row in late.rows):
        shortfall = f"{sources.function.source} hides from this role the runs that the Account Usage view shows"
        live.problems.append(Problem(sources.function, None, shortfall))
    if settled == window[1]:
        live.excused()
    live.window, live.settled = window, settled if live.problems or not was_asked else window[1]
    return live.add([late])


def _containers(sources: Sources, names: Collection[Name]) -> list[Name]:
    databases = sorted({name[:1] for name in names})
    narrows = len(databases) <= _MOST_DATABASES and all(sources.only(database).sql for database in databases)
    return databases if narrows else [()]


def _from_function(gate: Gate, sources: Sources, names: Collection[Name], window: Window, budget: float) -> Gathered:
    """Halve a window whose rows hit the limit. A single second that still does is split by schema."""
    schemas = sorted({name[:2] for name in names})
    pending = [(container, window) for container in _containers(sources, names)]
    whole = Gathered()
    while pending:
        calls = [slots.window(part) | {"only": sources.only(container)} for container, part in pending]
        results = in_parallel(lambda call: attempt(gate, sources.function, call), calls)
        tried, pending = pending, []
        expected = (_expected_rows(result, sources, part) for (_, part), result in zip(tried, results, strict=True))
        if len(whole.rows) + sum(expected) > budget:
            whole.add(results).excused()
            raise _OverBudget
        for (container, (start, end)), result in zip(tried, results, strict=True):
            if len(result.rows) < RESULT_LIMIT:
                whole.add([result])
            elif end - start > 1:
                middle = (start + end) // 2
                pending += [(container, (start, middle)), (container, (middle, end))]
            elif len(container) < 2:
                pending += [(schema, (start, end)) for schema in schemas if schema[: len(container)] == container]
            else:
                whole.add([result]).problems.append(Problem(sources.function, None))
    return whole


def _expected_rows(result: Gathered, sources: Sources, window: Window) -> float:
    """A capped result holds the window's newest rows, whose rate stands for the rest."""
    if len(result.rows) < RESULT_LIMIT:
        return len(result.rows)
    oldest = min(parse_time(row[sources.time])[0] for row in result.rows)
    return RESULT_LIMIT * (window[1] - window[0]) / max(window[1] - oldest, 1.0)
