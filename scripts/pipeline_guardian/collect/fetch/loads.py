"""Collects each table's loads: from the table function where it reaches, and from the late view elsewhere."""

import json
import math
from collections.abc import Collection, Sequence
from functools import partial
from itertools import compress
from statistics import mean

from pipeline_guardian.collect.fetch.gathered import BATCH, Gathered, Window, attempt, in_batches
from pipeline_guardian.collect.fetch.histories import MARGIN
from pipeline_guardian.collect.fetch.rollups import roll_up, with_tail
from pipeline_guardian.collect.rollup_statements import LOAD_COUNT, LOADS_ROLLUP
from pipeline_guardian.collect.scope import Selection
from pipeline_guardian.collect.session import slots
from pipeline_guardian.collect.session.faults import Problem
from pipeline_guardian.collect.session.gate import Gate, ResultRow
from pipeline_guardian.collect.statements import LOADS, LOADS_VIEW
from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.graph.bodies import Body
from pipeline_guardian.model.names import Name, name_as_given
from pipeline_guardian.model.objects import Pipe, Table
from pipeline_guardian.model.statements import Verb
from pipeline_guardian.model.times import DAY, Instant, iso
from pipeline_guardian.model.timestamps import parse_time

_FUNCTION_REACH = 14 * DAY - MARGIN
# COPY_HISTORY() takes one table a call. Past this many, the rest come from the late view.
TABLE_BUDGET = 500


def _looks_normal(status: str | None) -> bool:
    try:
        fields = json.loads(status or "")
        return fields["executionState"] == "RUNNING" and not fields.get("pendingFileCount")
    except (ValueError, KeyError, TypeError):
        return False


def loaded_tables(chosen: Selection, statuses: Gathered) -> list[Name]:
    """The most telling first: troubled pipes' tables, then tasks', other pipes', and those loaded from outside."""
    normal = {name_as_given(row["pipe"]) for row in statuses.rows if _looks_normal(row["status"])}
    pipes = [pipe for pipe in chosen.all(Pipe) if not pipe.streaming]
    by_troubled_pipe = [pipe.target for pipe in pipes if pipe.name not in normal]
    by_task = [name for body in chosen.bodies for name in _copied_into(body)]
    by_normal_pipe = [pipe.target for pipe in pipes if pipe.name in normal]
    outside = [table.name for table in chosen.all(Table) if not chosen.pipeline.graph.pred[table.id]]
    in_order = dict.fromkeys([*by_troubled_pipe, *by_task, *by_normal_pipe, *outside])
    return [name for name in in_order if name and len(name) == 3]


def _copied_into(body: Body) -> list[Name]:
    loads = (statement for statement in body.statements if statement.verb is Verb.LOAD)
    return [name for statement in loads for name in statement.writes if name not in body.temporary]


def _table_of(row: ResultRow) -> Name:
    return row["table_catalog_name"], row["table_schema_name"], row["table_name"]


def collect_loads(
    gate: Gate,
    tables: Sequence[Name],
    optional: Collection[Name],
    pipes: Sequence[Pipe],
    window: Window,
    now: Instant,
    budget: float,
) -> Gathered:
    """`optional` tables are only read from. The late view is enough for one that the function refuses."""
    fetch, wanted = partial(_every_load, gate, tables, optional, pipes, now), set(tables)
    if budget < math.inf and _expected_loads(gate, tables, window, now) > budget:
        databases = {table[0] for table in tables}
        if older := roll_up(gate, LOADS_ROLLUP, databases, lambda row: _table_of(row) in wanted, window, now):
            return with_tail(older, fetch)
    return fetch(window)


def with_a_file_loaded_again(loads: Gathered, since: Instant) -> list[Name]:
    """The tables in which a file that was loaded since then had been loaded before."""
    is_new = [(row["last_load_time"] or "") >= iso(since)[:-1] for row in loads.rows]
    files = [(_table_of(row), row["file_name"]) for row in loads.rows]
    older = set(compress(files, (not new for new in is_new)))
    return sorted({table for table, _ in older.intersection(compress(files, is_new))})


def _expected_loads(gate: Gate, tables: Sequence[Name], window: Window, now: Instant) -> float:
    """From one batch of tables, spread evenly over them all."""
    start, end = max(window[0], now - _FUNCTION_REACH), window[1]
    sample = tables[:: len(tables) // BATCH + 1] if start < end else []
    calls = [slots.window((start, end)) | {"table": slots.name_as_text(table)} for table in sample]
    counts = [int(row["loads"]) for row in in_batches(gate, LOAD_COUNT, calls)[0].excused().rows]
    return mean(counts) * len(tables) * (end - window[0]) / (end - start) if counts else 0.0


def _every_load(
    gate: Gate, tables: Sequence[Name], optional: Collection[Name], pipes: Sequence[Pipe], now: Instant, window: Window
) -> Gathered:
    start, end = window
    edge = max(start, now - _FUNCTION_REACH)
    direct = tables[:TABLE_BUDGET] if edge < end else []
    calls = [slots.window((edge, end)) | {"table": slots.name_as_text(table)} for table in direct]
    result, failed = in_batches(gate, LOADS, calls)
    result.window, result.settled = window, end
    unanswered = {direct[number] for number in failed}
    only_late = {*tables[len(direct) :], *unanswered}
    refusals = Gathered(problems=list(result.problems))
    if direct and not set(tables[len(direct) :]) <= set(optional):
        shortfall = f"over {TABLE_BUDGET} tables are loaded, so the last 2 hours of the others were not read"
        result.problems.append(Problem(LOADS, None, shortfall, "collect a narrower scope"))
    if not tables:
        return result
    # The function forgets a recreated pipe's loads, and all before a TRUNCATE. The view keeps them.
    late = attempt(gate, LOADS_VIEW, slots.window(window) | slots.in_databases({table[0] for table in tables}))
    needs_older = edge - start > MARGIN
    if late.refused:
        result.window = (min(edge, end), end) if needs_older else window
        is_needed = needs_older or result.problems
        return result.add([late]) if is_needed else result.add([late.as_optional()]).without_excused()
    if unanswered <= set(optional):
        refusals.as_optional()
        result.without_excused()
    settled = min(end, now - DATASETS["copy_history"].view_latency)
    result.settled = settled if only_late else end
    if settled == end:
        result.excused()
    wanted, listed = set(tables), set(map(_load_key, result.rows))
    late.keep(lambda row: _table_of(row) in wanted and _load_key(row) not in listed)
    _mark_emptied([row for row in late.rows if _table_of(row) not in only_late], pipes, edge, now)
    return result.add([late])


def _mark_emptied(only_in_the_view: list[ResultRow], pipes: Sequence[Pipe], edge: Instant, now: Instant) -> None:
    """The function should have had these loads. Unless their pipe was recreated, their table was emptied since."""
    created = {pipe.name: pipe.created_on or 0.0 for pipe in pipes}
    for row in only_in_the_view:
        at = parse_time(row["last_load_time"])[0]
        pipe = row["pipe_catalog_name"], row["pipe_schema_name"], row["pipe_name"]
        before_its_pipe = row["pipe_name"] is not None and at < created.get(pipe, now)
        if at >= edge and not before_its_pipe:
            row["emptied_since"] = True


def _load_key(row: ResultRow) -> tuple[object, ...]:
    return _table_of(row), row["file_name"], row["last_load_time"]
