"""Decides which objects are dormant: shown to have stopped for good, with nothing waiting for their rows.

Whatever the evidence leaves in doubt is live.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from pipeline_guardian.flow.clones import namesake_keys, unused_copies
from pipeline_guardian.flow.last_reads import DEFAULT_EXTENSION
from pipeline_guardian.flow.liveness import is_live
from pipeline_guardian.flow.readership import Readership
from pipeline_guardian.graph.links import EdgeRole
from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.evidence import Evidence
from pipeline_guardian.model.history import Outcome
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import (
    Alert,
    DynamicTable,
    Object,
    Pipe,
    Runner,
    Stored,
    Stream,
    Table,
    Task,
    history_of,
)
from pipeline_guardian.model.settings import Settings
from pipeline_guardian.model.statements import Verb
from pipeline_guardian.model.times import DAY, HOUR, Instant, Seconds, iso, latest

_READS = EdgeRole.DATA | EdgeRole.GATES
_IN_A_TASK_GRAPH = EdgeRole.ORDER | EdgeRole.FINALIZES
_BY_CHOICE = (None, "USER_SUSPENDED", "UPSTREAM_USER_SUSPENDED", "CLONED_AUTO_SUSPENDED")


class Dormancy(NamedTuple):
    # With every edge. The rules see none between a dormant object and a live one.
    whole: Pipeline
    # Works out what somebody reads, directly or further down. None where the evidence does not show who reads what.
    read: Callable[[], Collection[str] | None] = lambda: None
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
            if (source in dormant) != (target in dormant) and not edge["role"] & (_IN_A_TASK_GRAPH | EdgeRole.EXECUTES)
        ]
        if not crossing:
            return whole
        graph = whole.graph.copy()
        graph.remove_edges_from(crossing)
        return Pipeline(graph, whole.registry, whole.bodies, whole.unseen, whole.dangling)


class _Stop(NamedTuple):
    """A job that has not delivered for a good while."""

    # The first half of the reason.
    words: str
    since: Instant
    # For longer than `retired_after`.
    is_long: bool = False
    # Somebody left it off, and it did not break.
    is_chosen: bool = False


def find_dormancy(evidence: Evidence, pipeline: Pipeline, settings: Settings) -> Dormancy:
    return _Judge(evidence, pipeline, settings, evidence.now).decide() if evidence.now else Dormancy(pipeline)


def has_only_failed(job: Runner | Pipe) -> bool:
    """For days on end, with no success anywhere in the history."""
    history = history_of(job)
    failing = [hour for hour in history.hours if hour.failed]
    if history.last_success or sum(hour.failed for hour in failing) < thresholds.FAILURES_TO_BE_A_HABIT:
        return False
    return failing[-1].start - failing[0].start >= thresholds.SETTLED


class _Judge:
    def __init__(self, evidence: Evidence, pipeline: Pipeline, settings: Settings, now: Instant) -> None:
        self._evidence, self._pipeline, self._settings, self._now = evidence, pipeline, settings, now
        self._long: Seconds = settings.thresholds.retired_after
        self._readership = Readership(evidence, pipeline, now - self._long)
        self._copies = unused_copies(pipeline)
        self._jobs = [obj for obj in pipeline.all(Object) if isinstance(obj, Runner | Pipe) and obj.deployed]
        self._namesakes = Counter(key for job in self._jobs for _, key in namesake_keys(job))
        self._stops: dict[str, _Stop] = {}
        self._successors: dict[str, list[Object]] = {}

    def decide(self) -> Dormancy:
        pipeline = self._pipeline
        for job in sorted(self._jobs, key=lambda job: pipeline.rank[job.id]):
            if stop := self._stop_of(job):
                self._stops[job.id] = stop
        unread_streams = [stream for stream in pipeline.all(Stream) if self._is_left_unread(stream)]
        if not self._stops and not unread_streams:
            return Dormancy(pipeline, self._read_if_known)
        wanted = self._above([*map(pipeline.__getitem__, self._read), *self._presumed_wanted()])
        unwanted = (job for job in self._jobs if job.id in self._stops and job.id not in wanted)
        reasons = {job.id: reason for job in unwanted if (reason := self._reason(job))}
        self._add_what_they_feed(reasons, wanted)
        self._add_streams(reasons, wanted)
        return Dormancy(pipeline, self._read_if_known, reasons, self._writing_outside(reasons))

    # What has stopped

    def _stop_of(self, job: Runner | Pipe) -> _Stop | None:
        if job.replica:
            return None
        if job.id in self._copies:
            return _Stop("It has not run since it was cloned", job.created_on or 0.0, is_long=True, is_chosen=True)
        history = history_of(job)
        is_under_one = isinstance(job, Task) and self._pipeline.root_of(job).id in self._wound_up
        if isinstance(job, Task) and (is_under_one or not history.last_success) and not job.suspended:
            parents = self._pipeline.before(job, Task, _IN_A_TASK_GRAPH)
            if inherited := next((self._stops[task.id] for task in parents if task.id in self._stops), None):
                return inherited._replace(words="It runs after a task that has stopped")
        if has_only_failed(job):
            first = next(hour.start for hour in history.hours if hour.failed)
            began = min(first, self._last_delivery(job) or first)
            return _Stop("It has not succeeded once in the history", began, self._now - began > self._long)
        if gave_up := self._gave_up_at(job):
            return _Stop(f"It has never succeeded, and Snowflake suspended it at {iso(gave_up)}", gave_up)
        if namesake := self._namesake_in_use(job):
            return _Stop(f"Its namesake {namesake.id} is the one in use", self._now)
        if suspended_at := self._wound_up.get(job.id):
            return _Stop(f"Somebody suspended it at {iso(suspended_at)}", suspended_at, is_chosen=True)
        since, is_chosen = self._off_since(job)
        if since is None or self._now - since < (thresholds.SETTLED if self._is_manual(job) else thresholds.LEFT_OFF):
            return None
        verb = "has loaded nothing" if isinstance(job, Pipe) else "has not run"
        return _Stop(f"It {verb} since {iso(since)}", since, self._now - since > self._long, is_chosen)

    def _gave_up_at(self, job: Object) -> Instant | None:
        """For a task whose whole life is in the history, and which was left off after failing from its first run."""
        if not (isinstance(job, Task) and job.suspended and job.suspended_on and job.history.failures.count):
            return None
        is_all_seen = job.created_on is not None and (job.history.since or self._now) <= job.created_on
        is_left = job.suspended_reason not in _BY_CHOICE and self._now - job.suspended_on >= DAY
        return job.suspended_on if is_all_seen and is_left and not job.history.last_success else None

    @cached_property
    def _wound_up(self) -> dict[str, Instant]:
        """When each task was suspended, of those whose readers had left before, or moved to a newer task's table."""
        found: dict[str, Instant] = {}
        for task in (job for job in self._jobs if isinstance(job, Task) and job.suspended and job.suspended_on):
            since, is_chosen = self._off_since(task)
            if not (
                since and is_chosen and DAY <= self._now - since < thresholds.LEFT_OFF and self._readership.is_known
            ):
                continue
            if last_read := self._last_read_below.get(task.id):
                is_over = last_read < min(since - DAY, self._now - thresholds.UNREAD_TOO_LONG)
            else:
                sources = self._sources(task)
                is_over = any(
                    since - thresholds.LEFT_OFF < (rival.created_on or 0.0) > (task.created_on or self._now)
                    and self._sources(rival).keys() >= sources.keys()
                    for source in islice(sources, 1)
                    for rival in self._read_tasks_by_source.get(source, ())
                )
            found |= {task.id: since} if is_over else {}
        return found

    @cached_property
    def _read_tasks_by_source(self) -> dict[str, list[Task]]:
        """The started tasks of the last weeks whose output somebody reads."""
        found: dict[str, list[Task]] = {}
        for task in self._pipeline.all(Task):
            is_new = self._now - (task.created_on or 0.0) < 2 * thresholds.LEFT_OFF
            for source in self._sources(task) if is_new and is_live(task, self._pipeline) else ():
                found.setdefault(source, []).extend([task] if task.id in self._last_read_below else [])
        return found

    @cached_property
    def _last_read_below(self) -> dict[str, Instant]:
        """For each object, when somebody last read it or anything that it feeds or starts."""
        pipeline, newest_first = self._pipeline, sorted(self._readership.last_reads.items(), key=lambda read: -read[1])
        seeds = ((pipeline[node], at) for node, at in newest_first)
        return pipeline.spread(seeds, lambda obj: map(pipeline.__getitem__, pipeline.graph.pred[obj.id]))

    def _namesake_in_use(self, job: Runner | Pipe) -> Object | None:
        """For a job that is off or failing in a database or schema that nobody reads, such as a developer's copy."""
        recent = history_of(job).recent
        is_failing = bool(recent) and recent[-1].outcome is Outcome.FAILED
        has_a_namesake = any(self._namesakes[key] > 1 for _, key in namesake_keys(job))
        if not has_a_namesake or (is_live(job, self._pipeline) and not is_failing) or not self._is_seen_unread(job):
            return None
        containers, jobs = self._in_use
        return next((jobs[key] for place, key in namesake_keys(job) if key in jobs and place not in containers), None)

    @cached_property
    def _in_use(self) -> tuple[set[Name], dict[object, Object]]:
        """The databases and schemas that some read relies on, and their started jobs."""
        used = [self._pipeline[node] for node in self._pipeline.upstream(self._readership.read)]
        containers = {place for obj in used for place, _ in namesake_keys(obj)}
        return containers, {key: obj for obj in used if is_live(obj, self._pipeline) for _, key in namesake_keys(obj)}

    def _off_since(self, job: Runner | Pipe) -> tuple[Instant | None, bool]:
        """When it last did anything, if it is off or idle, and whether somebody chose that."""
        recent = history_of(job).recent
        last_tried = recent[-1].at if recent else None
        if isinstance(job, Pipe):
            status = job.status
            is_paused = status is not None and status.state == "PAUSED"
            is_waited_on = status is None or (bool(status.pending) and not is_paused)
            last = status and latest(last_tried, status.last_ingested, status.since)
            never = job.created_on if status and status.state != "RUNNING" else None
            return None if is_waited_on else last or never, False
        is_chosen = job.suspended_reason in _BY_CHOICE and not (recent and job.history.recent[-1].auto_suspended)
        if isinstance(job, DynamicTable):
            since = job.suspended_on or job.data_timestamp if job.suspended else job.data_timestamp
            return since, is_chosen and bool(job.suspended and job.suspended_on)
        if self._is_manual(job):
            seen = last_tried or "task_history" in self._evidence.coverage or job.suspended_on
            return latest(last_tried, job.suspended_on, job.created_on) if seen else None, is_chosen
        is_dated = job.suspended_on or last_tried or (isinstance(job, Task) and job.never_committed)
        return latest(job.suspended_on, last_tried, job.created_on) if job.suspended and is_dated else None, is_chosen

    def _is_manual(self, job: Object) -> bool:
        if not isinstance(job, Task) or job.scheduled is not False or job.conditional is not False:
            return False
        is_cut_off = job.suspended_reason not in _BY_CHOICE
        return not is_cut_off and not self._pipeline.before(job, Task, _IN_A_TASK_GRAPH | EdgeRole.EXECUTES)

    def _last_delivery(self, job: Runner | Pipe) -> Instant | None:
        """No earlier than the truth, for a job whose history shows none."""
        if isinstance(job, DynamicTable):
            return job.data_timestamp or job.created_on
        if isinstance(job, Pipe) and job.status and job.status.last_ingested:
            return job.status.last_ingested
        altered = [table.last_altered for table in self._pipeline.after(job, Table)]
        return latest(*altered) if all(altered) else None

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
        read = [obj for obj in self._readership.read.values() if obj.id not in left]
        of_originals = self._above(obj for obj in read if obj.id not in self._copies)
        has_rivals = {copy.container for copy in self._copies.values() if copy.original.id in of_originals}
        copies = self._copies
        return self._above(obj for obj in read if obj.id not in copies or copies[obj.id].container not in has_rivals)

    def _presumed_wanted(self) -> Iterable[Object]:
        for obj in self._pipeline.all(Object):
            if (obj.model and obj.model.exposures) or self._settings.about(obj.id).freshness:
                yield obj
            elif isinstance(obj, Runner | Pipe) and obj.id not in self._stops:
                is_off = isinstance(obj, Alert) and obj.suspended
                yield from () if is_off or self._is_seen_unread(obj) else [obj]

    def _is_seen_unread(self, job: Object) -> bool:
        """Whether the evidence would show it, if anybody used what the job makes."""
        if not self._readership.is_known or isinstance(job, Alert):
            return False
        if not isinstance(job, Task):
            return isinstance(job, DynamicTable) or bool(self._pipeline.after(job, Object))
        body = self._pipeline.bodies.get(job.id)
        if body is None or not body.visible or any(part.verb is Verb.UNLOAD for part in body.statements):
            return False
        return bool(self._pipeline.after(job, Object, EdgeRole.DATA | _IN_A_TASK_GRAPH))

    def _above(self, seeds: Iterable[Object]) -> Collection[str]:
        return self._pipeline.spread(((obj, None) for obj in seeds), self._relied_on_by)

    def _relied_on_by(self, reader: Object) -> list[Object]:
        pipeline = self._pipeline
        sources = pipeline.before(reader, Object, _READS)
        if isinstance(reader, Task):
            # A graph carries on past a suspended child.
            parents = pipeline.before(reader, Task, _IN_A_TASK_GRAPH | EdgeRole.EXECUTES)
            return [*sources, *(task for task in parents if not (task.suspended and is_live(reader, pipeline)))]
        if not isinstance(reader, Table):
            return sources
        own = [writer for writer in sources if writer.id not in self._copies] or sources
        return [writer for writer in own if writer.id not in self._stops or not self._is_replaced(writer, reader)]

    def _is_replaced(self, job: Object, table: Table) -> bool:
        """Something else fills the table. Several jobs may each bring their own rows, so a broken one needs more."""
        stop = self._stops[job.id]
        if table.id not in self._successors:
            writers = (obj for obj in self._pipeline.before(table, Object) if isinstance(obj, Task | Pipe))
            working = [obj for obj in writers if obj.id not in self._stops]
            self._successors[table.id] = sorted(working, key=lambda obj: -(obj.created_on or 0.0))
        newest = next(iter(self._successors[table.id]), None)
        if newest is None and (self._last_filled(table) or 0.0) < max(stop.since, self._now - thresholds.SETTLED):
            return False
        was_a_one_off = self._is_manual(job) and not history_of(job).last_success
        if was_a_one_off or (stop.is_long and (stop.is_chosen or not self._is_still_fed(job))):
            return True
        if newest is None:
            return False
        sources = self._sources(job)
        is_newer = (newest.created_on or 0.0) > (job.created_on or self._now) + thresholds.ONE_DEPLOYMENT
        has_its_inputs = bool(sources) and sources.keys() <= self._sources(newest).keys()
        return (has_its_inputs and (is_newer or stop.is_chosen)) or (is_newer and not self._is_still_fed(job))

    def _sources(self, job: Object) -> dict[str, Object]:
        """The tables that it reads, through streams and views."""
        read = self._pipeline.with_stream_sources(self._pipeline.inputs(job, Object))
        own = {table.id for table in self._pipeline.after(job, Object)}
        return {obj.id: obj for obj in read if isinstance(obj, Stored) and obj.id not in own}

    def _is_still_fed(self, job: Object) -> bool:
        """Rows may be piling up in front of it."""
        if isinstance(job, Pipe):
            return job.status is None or job.status.pending != 0 or has_only_failed(job)
        sources = self._sources(job).values()
        return not sources or any(map(self._gets_rows, sources))

    def _gets_rows(self, table: Object) -> bool:
        if not isinstance(table, Table):
            return table.id not in self._stops
        last = latest(self._last_filled(table), table.last_altered) or 0.0
        writers = self._pipeline.before(table, Object)
        return self._now - last < thresholds.SETTLED or any(writer.id not in self._stops for writer in writers)

    def _last_filled(self, table: Table) -> Instant | None:
        changed = next((hour.start for hour in reversed(table.volume.hours) if hour.added), None)
        loaded = table.loads.last_success
        return latest(changed, loaded.when if loaded else None, self._readership.last_written(table))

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
        if targets and all(self._is_replaced(job, table) for table in targets):
            return f"{stop.words}, and something else fills {targets[0].id}."
        if last_read := job.id in self._wound_up and self._last_read_below.get(job.id):
            return f"{stop.words}, and nobody has read its output since {iso(last_read)}."
        if self._is_seen_unread(job):
            return f"{stop.words}, and none of the reads in the evidence is of its output."
        if stop.is_long and (stop.is_chosen or self._shows_other_work):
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
            last = self._last_filled(subject) if isinstance(subject, Table) else None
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
