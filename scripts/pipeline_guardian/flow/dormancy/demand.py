"""Whether anybody still reads what an object makes, directly or further down."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import pairwise

from pipeline_guardian.flow.dormancy.idleness import IN_A_TASK_GRAPH
from pipeline_guardian.flow.dormancy.readership import Readership
from pipeline_guardian.flow.liveness import is_live
from pipeline_guardian.flow.rhythm import working_time
from pipeline_guardian.graph.links import EdgeRole
from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.objects import Alert, DynamicTable, Object, Pipe, Runner, Task
from pipeline_guardian.model.settings import Settings
from pipeline_guardian.model.statements import Verb
from pipeline_guardian.model.times import DAY, Instant, iso, spoken


class Demand:
    def __init__(self, pipeline: Pipeline, readership: Readership, settings: Settings, now: Instant) -> None:
        self._pipeline, self._settings, self._now = pipeline, settings, now
        self.readership = readership

    def _upwards(self, seeds: Iterable[tuple[Object, Instant]]) -> Mapping[str, Instant]:
        pipeline = self._pipeline
        return pipeline.spread(seeds, lambda obj: map(pipeline.__getitem__, pipeline.graph.pred[obj.id]))

    @cached_property
    def last_read_below(self) -> Mapping[str, Instant]:
        """For each object, when somebody last read it or anything that it feeds or starts."""
        newest_first = sorted(self.readership.reads.items(), key=lambda read: -read[1][-1])
        return self._upwards((self._pipeline[node], times[-1]) for node, times in newest_first)

    def _have_left(self, node: str, times: list[Instant]) -> bool:
        """Its readers were shut out and have not tried since, or have stayed away much longer than ever."""
        if times[-1] < self.readership.shut_out_at.get(node, 0.0) < self._now - DAY:
            return True
        has_a_rhythm = times[-1] - times[0] >= DAY
        if not has_a_rhythm:
            return self._now - times[-1] > thresholds.UNREAD_TOO_LONG
        longest = max(working_time(earlier, later) for earlier, later in pairwise(times))
        return working_time(times[-1], self._now) > max(2 * longest, thresholds.LONG_WEEKEND)

    @cached_property
    def _still_read(self) -> Mapping[str, Instant]:
        staying = (node for node, times in self.readership.reads.items() if not self._have_left(node, times))
        return self._upwards((self._pipeline[node], self._now) for node in staying)

    def was_deserted_before(self, subject: Object, moment: Instant) -> bool:
        """Readers who left later may have left because of the fault."""
        return subject.id not in self._still_read and self.last_read_below.get(subject.id, moment) < moment

    def is_declared_wanted(self, subject: Object) -> bool:
        return bool((subject.model and subject.model.exposures) or self._settings.about(subject.id).freshness)

    def would_be_seen_read(self, job: Object) -> bool:
        """Whether the evidence would show it, if anybody used what the job makes."""
        if not self.readership.is_known or isinstance(job, Alert):
            return False
        if not isinstance(job, Task):
            return isinstance(job, DynamicTable) or bool(self._pipeline.after(job, Object))
        body = self._pipeline.bodies.get(job.id)
        if body is None or not body.visible or any(part.verb is Verb.UNLOAD for part in body.statements):
            return False
        return bool(self._pipeline.after(job, Object, EdgeRole.DATA | IN_A_TASK_GRAPH))

    @cached_property
    def _may_be_used_unseen(self) -> Mapping[str, Instant]:
        """What the settings ask for, and what feeds a job whose use no read would show."""
        objects = self._pipeline.all(Object)
        unseen = (job for job in objects if isinstance(job, Runner | Pipe) and not self.would_be_seen_read(job))
        return self._upwards((obj, self._now) for obj in (*filter(self.is_declared_wanted, objects), *unseen))

    @cached_property
    def _shows_most_readers(self) -> bool:
        """A history that was filtered, or is short, shows the readers of only some pipelines."""
        if not self.readership.is_known or self.readership.watched_for < thresholds.READS_OF_A_WEEK:
            return False
        live = [job for job in self._pipeline.all(Object) if is_live(job, self._pipeline)]
        return 2 * sum(job.id in self.last_read_below for job in live) > len(live)

    def why_unread(self, subject: Object, onset: Instant | None) -> str | None:
        """A sentence, if nobody was reading its rows when it went wrong."""
        if not subject.deployed or not self._shows_most_readers or subject.id in self._may_be_used_unseen:
            return None
        if subject.id not in self.last_read_below:
            return f"In {spoken(self.readership.watched_for)} of reads, nobody read it or anything that it feeds."
        if onset and self.was_deserted_before(subject, onset):
            return f"Nobody has read it, or anything that it feeds, since {iso(self.last_read_below[subject.id])}."
        return None
