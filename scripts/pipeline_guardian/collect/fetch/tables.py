"""Asks what was written to tables and when they were last read. Snowflake sums both, so five weeks stay small."""

from collections import defaultdict
from collections.abc import Collection

from pipeline_guardian.collect.fetch.gathered import Gathered, Window, attempt, in_batches, subject_of
from pipeline_guardian.collect.fetch.histories import from_the_view
from pipeline_guardian.collect.scope import Scope
from pipeline_guardian.collect.session import slots
from pipeline_guardian.collect.session.faults import Problem
from pipeline_guardian.collect.session.gate import Gate
from pipeline_guardian.collect.statements import LATE, LIVE, ROUTINELY_WRITTEN
from pipeline_guardian.evidence.datasets.counts import DML_HISTORY, LAST_READS
from pipeline_guardian.evidence.datasets.sources import RESULT_LIMIT
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.times import DAY, HOUR, Instant

# Each weekday is seen four times before the latest one.
_TOTALS_REACH = 35 * DAY
# In hourly totals, which take a fifteenth of the space of a history's row. A table's other rows take that of 20.
_LEAST_ROOM, _ROOM_FOR_A_ROW, _A_TABLE = 1_000, 4, 20


def for_totals(window: Window) -> Window:
    return min(window[0], window[1] - _TOTALS_REACH) // HOUR * HOUR, window[1]


def filled_from_outside(
    gate: Gate, scope: Scope, known: Collection[Name], rows_so_far: int, window: Window
) -> tuple[list[Name], list[Problem]]:
    """The other tables in scope that something keeps writing, as many as the receipt has room for.

    Those that share a schema with a pipeline's come first, since one loader tends to fill a schema.
    """
    if scope.objects and not scope.containers:
        return [], []
    databases = slots.in_databases({container[0] for container in scope.containers} or None)
    found = attempt(gate, ROUTINELY_WRITTEN, slots.window(for_totals(window)) | databases).as_best_effort()
    sizes = {subject_of(DML_HISTORY.name, row): int(row["hours"]) + _A_TABLE for row in found.rows}
    sizes = {name: size for name, size in sizes.items() if name not in known and scope.contains(name)}
    schemas, room, names = {name[:2] for name in known}, max(_LEAST_ROOM, _ROOM_FOR_A_ROW * rows_so_far), []
    for name in sorted(sizes, key=lambda name: name[:2] not in schemas):
        if sizes[name] <= room:
            names.append(name)
            room -= sizes[name]
    # A role that may not read the view hears of it once, for the DML history.
    problems = [problem for problem in found.problems if not problem.denied]
    if len(names) < len(sizes) or len(found.rows) >= RESULT_LIMIT:
        remedy = "collect a schema at a time, since some tables that no pipeline uses were left out"
        problems.append(Problem(ROUTINELY_WRITTEN, None, remedy=remedy, excused=True))
    return names, problems


def fetch_volumes(gate: Gate, tables: Collection[Name], detailed: Window, now: Instant, window: Window) -> Gathered:
    """If the whole window times out, that of the other histories may not."""
    found = from_the_view(gate, DML_HISTORY, tables, window, now)
    timed_out = any(problem.refusal and problem.refusal.timed_out for problem in found.problems)
    if timed_out and (start := detailed[0] // HOUR * HOUR) > window[0]:
        found = from_the_view(gate, DML_HISTORY, tables, (start, window[1]), now).add([found.excused()])
    return found.keep_about(DML_HISTORY.name, tables).as_optional()


def fetch_details(gate: Gate, names: Collection[Name]) -> Gathered:
    whole = {name for name in names if len(name) == 3}
    found, _ = in_batches(gate, LIVE["table_details"], slots.by_database(whole))
    return found.keep_about("table_details", whole).as_best_effort()


def fetch_last_reads(gate: Gate, names: Collection[Name], now: Instant, window: Window) -> Gathered:
    """How ACCESS_HISTORY quotes a name is not documented, so names are compared without their quotes."""
    spelt: dict[str, list[Name]] = defaultdict(list)
    for name in (name for name in names if len(name) == 3):
        spelt[".".join(name).replace('"', "")].append(name)
    call = slots.window(window) | {"names": slots.texts({text.rpartition(".")[2] for text in spelt})}
    found = attempt(gate, LATE[LAST_READS.name], call) if spelt else Gathered()
    found.rows = [
        {**dict(zip(LAST_READS.subject, name, strict=True)), "last_read": row["last_read"]}
        for row in found.rows
        for name in spelt.get(row["object_name"], ())
    ]
    found.window, found.settled = window, min(window[1], now - LAST_READS.view_latency)
    return found.as_best_effort()


def latest_reads(reads: Gathered) -> Gathered:
    in_order = sorted(reads.rows, key=lambda row: row["last_read"] or "")
    reads.rows = list({subject_of(LAST_READS.name, row): row for row in in_order}.values())
    return reads
