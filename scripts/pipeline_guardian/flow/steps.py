"""Finds each job whose output no longer follows its inputs. Those below it follow theirs, and so are no break."""

from collections.abc import Callable, Iterator, Mapping
from enum import Enum, auto
from functools import cached_property, partial
from typing import NamedTuple

from pipeline_guardian.flow.comparison import Comparison, Difference
from pipeline_guardian.flow.meters import Meter, Meters
from pipeline_guardian.flow.shortfall import find_shortfall, missed_delivery
from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.objects import DynamicTable, Object, Stored, Task


class BreakKind(Enum):
    STOPPED = auto()
    SHORT = auto()
    DOUBLED = auto()


class Break(NamedTuple):
    kind: BreakKind
    # The table itself if it is dynamic, if an outside tool fills it, or if several tasks do.
    job: Object
    output: Stored
    written: Meter
    source: Object
    difference: Difference
    # The inputs whose rows nothing shows. One of them may have stopped.
    unmetered: tuple[Object, ...]


class Steps:
    def __init__(self, pipeline: Pipeline, meters: Meters) -> None:
        self._pipeline, self._meters = pipeline, meters

    def inputs(self, table: Object) -> list[Object]:
        """What its jobs read, through views and streams. A dynamic table or a dbt model reads them itself."""
        pipeline = self._pipeline
        jobs: list[Object] = [table, *pipeline.before(table, Task)]
        read = [source for job in jobs for source in pipeline.inputs(job, Object)]
        read = pipeline.with_stream_sources(read)
        # What the same job fills is its staging table, or its own bookmark.
        own = {
            table.id,
            *(written.id for job in jobs if isinstance(job, Task) for written in pipeline.after(job, Stored)),
        }
        return list(
            {source.id: source for source in read if isinstance(source, Stored) and source.id not in own}.values()
        )

    @cached_property
    def breaks(self) -> dict[str, list[Break]]:
        """By job, its tables upstream first."""
        found: dict[str, list[Break]] = {}
        for table in map(self._pipeline.__getitem__, self._pipeline.rank):
            if isinstance(table, Stored) and (first := next(self._breaks_into(table), None)):
                found.setdefault(first.job.id, []).append(first)
        return found

    def _breaks_into(self, table: Stored) -> Iterator[Break]:
        output = self._meters.without_rebuilds(table)
        if output is None or len(output.rows) < thresholds.FEWEST_PAST_WRITES:
            return
        inputs = self.inputs(table)
        metered = {source.id: meter for source in inputs if (meter := self._meters.without_rebuilds(source))}
        unmetered = tuple(source for source in inputs if source.id not in metered)
        compared = ((node, Comparison(meter, output)) for node, meter in metered.items())
        drivers = {node: comparison for node, comparison in compared if comparison.drives_the_output()}
        tasks = [task for task in self._pipeline.before(table, Task) if task.history.last_success]
        job = tasks[0] if len(tasks) == 1 else table
        if not drivers:
            if inputs and not unmetered and (silence := self._with_nothing_to_read(output, metered)):
                yield Break(BreakKind.STOPPED, job, table, output, inputs[0], silence, ())
            return
        source = max(drivers, key=lambda node: sum(metered[node].rows.values()))
        # A refresh rewrites many rows at once when a joined table changes, so there only a lasting excess counts.
        excess = partial(Comparison.excess, must_last=isinstance(table, DynamicTable))
        tests: dict[BreakKind, Callable[[Comparison], Difference | None]] = {
            BreakKind.STOPPED: Comparison.stop,
            BreakKind.SHORT: Comparison.shortage,
            BreakKind.DOUBLED: excess,
        }
        for kind, test in tests.items():
            # If the output follows any one of them, that one fell or rose, and the job did not.
            if all(map(test, drivers.values())) and (difference := test(drivers[source])):
                yield Break(kind, job, table, output, self._pipeline[source], difference, unmetered)

    def _with_nothing_to_read(self, output: Meter, inputs: Mapping[str, Meter]) -> Difference | None:
        """It has stopped, and its rows cannot have come from what it reads now. So it read something else before."""
        first, last = min(output.rows), max(output.rows)
        reads_a_copy = False
        for node, meter in inputs.items():
            made = [entry.at for entry in self._pipeline.statements.on(self._pipeline[node], "CREATE", "REPLACE")]
            is_a_late_copy = len(made) == 1 and made[0] > (first + last) / 2 and len(meter.rows) <= 1
            if not is_a_late_copy and (meter.since > first or any(first <= hour <= last for hour in meter.rows)):
                return None
            reads_a_copy |= is_a_late_copy
        # With a copy that nothing fills as the reason, one missed delivery is enough.
        shortfall = find_shortfall(output.rows, output.through, 0.9)
        shortfall = shortfall or (missed_delivery(output.rows, output.through) if reads_a_copy else None)
        has_stopped = shortfall and not shortfall.got
        return Difference(last, shortfall.onset, None, 0, 0, shortfall.expected) if shortfall and has_stopped else None
