"""Decides which objects are dormant: shown to have stopped for good, with nothing waiting for their rows.

Whatever the evidence leaves in doubt is live.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from pipeline_guardian.flow.derived import Derived
from pipeline_guardian.flow.dormancy.demand import Demand
from pipeline_guardian.flow.dormancy.idleness import IN_A_TASK_GRAPH
from pipeline_guardian.flow.dormancy.readership import Readership
from pipeline_guardian.flow.dormancy.stops import StoppedJobs
from pipeline_guardian.flow.last_reads import DEFAULT_EXTENSION
from pipeline_guardian.flow.liveness import is_live
from pipeline_guardian.graph.links import EdgeRole
from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.history import Outcome
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import (
    Alert,
    Object,
    Pipe,
    Runner,
    Stream,
    Table,
    Task,
    history_of,
)
from pipeline_guardian.model.settings import Settings
from pipeline_guardian.model.times import HOUR, Instant, Seconds, iso

_READS = EdgeRole.DATA | EdgeRole.GATES


class Dormancy(NamedTuple):
    # With every edge. The rules see none between a dormant object and a live one.
    whole: Pipeline
    # Works out what somebody reads, directly or further down. None where the evidence does not show who reads what.
    read: Callable[[], Collection[str] | None] = lambda: None
    # A sentence, for a live object whose rows nobody was reading at this time.
    why_unread: Callable[[Object, Instant | None], str | None] = lambda subject, onset: None
    # Why each dormant object is so, in a sentence.
    reasons: Mapping[str, str] = {}
    # For the first task or pipe of a clone that would write to live tables: those tables, and the others that would.
    writing_outside: Mapping[str, tuple[list[Object], list[Object]]] = {}

    def live_graph(self) -> Pipeline:
        """A task graph stays whole, since Snowflake suspends and resumes it as one."""
        whole, dormant = self.whole, self.reasons
        crossing = [
            (source, target)
            for source, target, edge in whole.graph.edges(data=True)
            if (source in dormant) != (target in dormant) and not edge["role"] & (IN_A_TASK_GRAPH | EdgeRole.EXECUTES)
        ]
        if not crossing:
            return whole
        graph = whole.graph.copy()
        graph.remove_edges_from(crossing)
        return whole.with_graph(graph)


def find_dormancy(derived: Derived, settings: Settings) -> Dormancy:
    return _Judge(derived, settings, derived.now).decide() if derived.now else Dormancy(derived.pipeline)


class _Judge:
    def __init__(self, derived: Derived, settings: Settings, now: Instant) -> None:
        self._pipeline, self._now = derived.pipeline, now
        self._long: Seconds = settings.thresholds.retired_after
        self._readership = Readership(derived.evidence, derived.pipeline, now - self._long)
        self._demand = Demand(derived.pipeline, self._readership, settings, now)
        stopped = StoppedJobs(derived, self._demand, self._long)
        self._jobs, self._copies, self._stops = stopped.jobs, stopped.copies, stopped.stops
        self._wound_up, self._successors = stopped.wound_up, stopped.successors

    def decide(self) -> Dormancy:
        pipeline = self._pipeline
        live = Dormancy(pipeline, self._read_if_known, self._demand.why_unread)
        if not self._stops and not any(map(self._is_left_unread, pipeline.all(Stream))):
            return live
        wanted = self._above([*map(pipeline.__getitem__, self._read), *self._presumed_wanted()])
        unwanted = (job for job in self._jobs if job.id in self._stops and job.id not in wanted)
        reasons = {job.id: reason for job in unwanted if (reason := self._reason(job))}
        self._add_what_they_feed(reasons, wanted)
        self._add_streams(reasons, wanted)
        return live._replace(reasons=reasons, writing_outside=self._writing_outside(reasons))

    def _is_left_unread(self, stream: Stream) -> bool:
        """It expired days ago, or was never once read in the days since it was made."""
        if stream.stale_after is None:
            return False
        created = stream.created_on or self._now
        never = abs(stream.stale_after - created - DEFAULT_EXTENSION) <= thresholds.ONE_DEPLOYMENT
        return self._now - (created if never else stream.stale_after) >= thresholds.SETTLED

    # What is wanted

    def _read_if_known(self) -> Collection[str] | None:
        return self._read if self._readership.is_known else None

    @cached_property
    def _read(self) -> Collection[str]:
        """People try things out on a clone. That keeps it live only if they have left the original."""
        left = self._pipeline.downstream(self._wound_up)
        read = [self._pipeline[node] for node in self._readership.reads if node not in left]
        of_originals = self._above(obj for obj in read if obj.id not in self._copies)
        has_rivals = {copy.container for copy in self._copies.values() if copy.original.id in of_originals}
        copies = self._copies
        return self._above(obj for obj in read if obj.id not in copies or copies[obj.id].container not in has_rivals)

    def _presumed_wanted(self) -> Iterable[Object]:
        for obj in self._pipeline.all(Object):
            if self._demand.is_declared_wanted(obj):
                yield obj
            elif isinstance(obj, Runner | Pipe) and obj.id not in self._stops:
                is_off = isinstance(obj, Alert) and obj.suspended
                yield from () if is_off or self._demand.would_be_seen_read(obj) else [obj]

    def _above(self, seeds: Iterable[Object]) -> Collection[str]:
        return self._pipeline.spread(((obj, None) for obj in seeds), self._relied_on_by)

    def _relied_on_by(self, reader: Object) -> list[Object]:
        pipeline = self._pipeline
        sources = pipeline.before(reader, Object, _READS)
        if isinstance(reader, Task):
            # A graph carries on past a suspended child.
            parents = pipeline.before(reader, Task, IN_A_TASK_GRAPH | EdgeRole.EXECUTES)
            return [*sources, *(task for task in parents if not (task.suspended and is_live(reader, pipeline)))]
        if not isinstance(reader, Table):
            return sources
        own = [writer for writer in sources if writer.id not in self._copies] or sources
        return [
            writer for writer in own if writer.id not in self._stops or not self._successors.is_replaced(writer, reader)
        ]

    # The verdict

    @cached_property
    def _shows_other_work(self) -> bool:
        """A few rows about one broken object are somebody's question about it."""
        histories = (history_of(job).recent for job in self._jobs if job.id not in self._stops)
        working = sum(any(run.outcome is Outcome.SUCCEEDED for run in recent) for recent in histories)
        return working >= thresholds.WORKING_JOBS_TO_BE_AN_ACCOUNT

    def _reason(self, job: Object) -> str | None:
        stop, targets = self._stops[job.id], self._pipeline.after(job, Table)
        if job.id in self._copies:
            return f"{stop.words} from {self._copies[job.id].original.id}."
        if targets and all(self._successors.is_replaced(job, table) for table in targets):
            return f"{stop.words}, and something else fills {targets[0].id}."
        if last_read := job.id in self._wound_up and self._demand.last_read_below.get(job.id):
            return f"{stop.words}, and nobody has read its output since {iso(last_read)}."
        if self._demand.would_be_seen_read(job):
            return f"{stop.words}, and none of the reads in the evidence is of its output."
        # Files may still be coming for a paused pipe, so the pause alone does not retire it.
        if stop.is_long and ((stop.is_chosen and not isinstance(job, Pipe)) or self._shows_other_work):
            return f"{stop.words}, and nothing that runs depends on it."
        return None

    def _add_what_they_feed(self, reasons: dict[str, str], wanted: Collection[str]) -> None:
        pipeline = self._pipeline
        # A stream is judged by its readers, and only passes on what its source is.
        cut_off = {node: self._stops[node].since for node in reasons}
        for subject in (pipeline[node] for node in pipeline.rank if node not in wanted and node not in reasons):
            sources = pipeline.before(subject, Object)
            if not sources or any(source.id not in cut_off for source in sources):
                continue
            since = max(cut_off[source.id] for source in sources)
            last = self._successors.last_filled(subject) if isinstance(subject, Table) else None
            if not last or last <= max(since + HOUR, self._now - thresholds.LEFT_OFF):
                cut_off[subject.id] = since
                if not isinstance(subject, Stream):
                    reasons[subject.id] = f"It gets rows only from what is dormant, such as {sources[0].id}."

    def _add_streams(self, reasons: dict[str, str], wanted: Collection[str]) -> None:
        pipeline, copies = self._pipeline, self._copies
        visible = {node for node, body in pipeline.bodies.items() if body.visible}
        tasks = (task for task in pipeline.all(Task) if task.id not in reasons and not task.accesses)
        with_hidden_sql = {task.name[:-2] for task in tasks if task.id not in visible}
        for stream in (stream for stream in pipeline.all(Stream) if stream.deployed and stream.id not in wanted):
            after = (*pipeline.readers(stream), *pipeline.after(stream, Task, _READS))
            readers = [obj for obj in after if isinstance(obj, Runner)]
            if any(reader.id not in reasons for reader in readers):
                continue
            is_old = self._now - (stream.stale_after or self._now) > self._long
            is_unread = is_old or (self._readership.is_known and self._is_left_unread(stream))
            own = [reader for reader in readers if reader.id not in copies]
            if copy := copies.get(stream.id):
                reasons[stream.id] = f"It was cloned from {copy.original.id}, and no task that runs reads it."
            elif own and (is_unread or not self._was_read_after(stream, own)):
                reasons[stream.id] = f"It is read only by what is dormant, such as {own[0].id}."
            elif is_unread and visible and stream.name[:-2] not in with_hidden_sql:
                reasons[stream.id] = "No task that runs reads it, and no query in the evidence does."

    def _was_read_after(self, stream: Stream, readers: list[Runner]) -> bool:
        """Its offset may have moved since they stopped, so something unseen may consume it."""
        stopped = max(self._stops[job.id].since if job.id in self._stops else self._now for job in readers)
        return (stream.stale_after or 0.0) - DEFAULT_EXTENSION > stopped + thresholds.ONE_DEPLOYMENT

    def _writing_outside(self, dormant: Collection[str]) -> dict[str, tuple[list[Object], list[Object]]]:
        found: dict[Name, list[tuple[Object, list[Object]]]] = {}
        for job in (job for job in self._jobs if job.id in self._copies and job.id in dormant):
            container = self._copies[job.id].container
            written = self._pipeline.after(job, Table, EdgeRole.DATA | EdgeRole.CLEANS)
            outside = (table for table in written if table.name[: len(container)] != container)
            if live := list[Object](table for table in outside if table.id not in dormant):
                found.setdefault(container, []).append((job, live))
        return {first.id: (tables, [job for job, _ in others]) for (first, tables), *others in found.values()}
