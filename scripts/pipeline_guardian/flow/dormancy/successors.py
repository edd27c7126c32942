"""Whether something else now fills the table of a job that has stopped."""

from collections import Counter
from collections.abc import Mapping
from statistics import median

from pipeline_guardian.flow.derived import Derived
from pipeline_guardian.flow.dormancy.idleness import Stop, has_only_failed, is_manual, sources_of
from pipeline_guardian.flow.dormancy.readership import Readership
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.objects import Object, Pipe, Table, Task, history_of
from pipeline_guardian.model.times import DAY, HOUR, Instant, latest


class Successors:
    def __init__(self, derived: Derived, readership: Readership, stops: Mapping[str, Stop]) -> None:
        self._derived, self._pipeline, self._now = derived, derived.pipeline, derived.now or 0.0
        self._readership, self._stops = readership, stops
        self._working: dict[str, list[Object]] = {}

    def is_replaced(self, job: Object, table: Table) -> bool:
        """Something else fills the table. Several jobs may each bring their own rows, so a broken one needs more."""
        stop = self._stops[job.id]
        if table.id not in self._working:
            writers = (obj for obj in self._pipeline.before(table, Object) if isinstance(obj, Task | Pipe))
            working = [obj for obj in writers if obj.id not in self._stops]
            self._working[table.id] = sorted(working, key=lambda obj: -(obj.created_on or 0.0))
        newest = next(iter(self._working[table.id]), None)
        if stop.is_chosen and self.was_taken_over(job, table, stop.since):
            return True
        if newest is None and (self.last_filled(table) or 0.0) < max(stop.since, self._now - thresholds.SETTLED):
            return False
        was_a_one_off = is_manual(job, self._pipeline) and not history_of(job).last_success
        if was_a_one_off or (stop.is_long and (stop.is_chosen or not self._is_still_fed(job))):
            return True
        if newest is None:
            return False
        sources = sources_of(job, self._pipeline)
        is_newer = (newest.created_on or 0.0) > (job.created_on or self._now) + thresholds.ONE_DEPLOYMENT
        has_its_inputs = bool(sources) and sources.keys() <= sources_of(newest, self._pipeline).keys()
        return (has_its_inputs and (is_newer or stop.is_chosen)) or (is_newer and not self._is_still_fed(job))

    def was_taken_over(self, job: Object, table: Table, since: Instant) -> bool:
        """The table has gone on getting its usual rows without it, and had no other loader before."""
        meter, pipeline = self._derived.meters.of(table), self._pipeline
        others = (other for other in pipeline.before(table, Object) if other is not job)
        if meter is None or any((other.created_on or 0.0) < since - thresholds.LEFT_OFF for other in others):
            return False
        # Whole days, counted from the end of the hour in which it stopped.
        start = since // HOUR * HOUR + HOUR
        days: Counter[float] = Counter()
        for hour, rows in meter.rows.items():
            days[(hour - start) // DAY] += rows
        before = [rows for day, rows in days.items() if day < 0]
        after = [rows for day, rows in days.items() if day >= 0]
        is_ongoing = meter.through - (meter.last_hour or 0.0) <= meter.longest_rest + HOUR
        writes = sum(hour >= start for hour in meter.rows)
        return bool(before) and writes > 1 and is_ongoing and max(after) >= thresholds.SHORT_SHARE * median(before)

    def _is_still_fed(self, job: Object) -> bool:
        """Rows may be piling up in front of it."""
        if isinstance(job, Pipe):
            return job.status is None or job.status.pending != 0 or has_only_failed(job)
        sources = sources_of(job, self._pipeline).values()
        return not sources or any(map(self._gets_rows, sources))

    def _gets_rows(self, table: Object) -> bool:
        if not isinstance(table, Table):
            return table.id not in self._stops
        last = latest(self.last_filled(table), table.last_altered) or 0.0
        writers = self._pipeline.before(table, Object)
        return self._now - last < thresholds.SETTLED or any(writer.id not in self._stops for writer in writers)

    def last_filled(self, table: Table) -> Instant | None:
        changed = next((hour.start for hour in reversed(table.volume.hours) if hour.added), None)
        loaded = table.loads.last_success
        return latest(changed, loaded.when if loaded else None, self._readership.last_written(table))
