"""Finds the jobs that have stopped, or were wound up, and says since when."""

from collections import Counter
from functools import cached_property
from itertools import islice

from pipeline_guardian.flow.derived import Derived
from pipeline_guardian.flow.dormancy.clones import namesake_keys, unused_copies
from pipeline_guardian.flow.dormancy.demand import Demand
from pipeline_guardian.flow.dormancy.idleness import (
    IN_A_TASK_GRAPH,
    Stop,
    gave_up_at,
    has_only_failed,
    is_manual,
    last_delivery,
    off_since,
    sources_of,
)
from pipeline_guardian.flow.dormancy.successors import Successors
from pipeline_guardian.flow.liveness import is_live
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.history import Outcome
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import Object, Pipe, Runner, Table, Task, View, history_of
from pipeline_guardian.model.times import DAY, Instant, Seconds, iso


class StoppedJobs:
    def __init__(self, derived: Derived, demand: Demand, retired_after: Seconds) -> None:
        pipeline = self._pipeline = derived.pipeline
        self._demand, self._long, self._now = demand, retired_after, derived.now or 0.0
        self._has_task_history = "task_history" in derived.evidence.coverage
        self.jobs = [obj for obj in pipeline.all(Object) if isinstance(obj, Runner | Pipe) and obj.deployed]
        self._namesakes = Counter(key for job in self.jobs for _, key in namesake_keys(job))
        self.copies = unused_copies(pipeline)
        self.stops: dict[str, Stop] = {}
        self.successors = Successors(derived, demand.readership, self.stops)
        # Those that somebody turned off lately, after their readers had left or moved.
        self.wound_up: set[str] = set()
        for job in sorted(self.jobs, key=lambda job: pipeline.rank[job.id]):
            if not job.replica and (stop := self._stop_of(job)):
                self.stops[job.id] = stop

    def _stop_of(self, job: Runner | Pipe) -> Stop | None:
        pipeline, history = self._pipeline, history_of(job)
        if job.id in self.copies:
            return Stop("It has not run since it was cloned", job.created_on or 0.0, is_long=True, is_chosen=True)
        is_under_one = isinstance(job, Task) and pipeline.root_of(job).id in self.wound_up
        if isinstance(job, Task) and (is_under_one or not history.last_success) and not job.suspended:
            parents = pipeline.before(job, Task, IN_A_TASK_GRAPH)
            if inherited := next((self.stops[task.id] for task in parents if task.id in self.stops), None):
                return inherited._replace(words="It runs after a task that has stopped")
        if has_only_failed(job):
            first = next(hour.start for hour in history.hours if hour.failed)
            began = min(first, last_delivery(job, pipeline) or first)
            return Stop("It has not succeeded once in the history", began, self._now - began > self._long)
        if gave_up := gave_up_at(job, self._now):
            return Stop(f"It has never succeeded, and Snowflake suspended it at {iso(gave_up)}", gave_up)
        if namesake := self._namesake_in_use(job):
            return Stop(f"Its namesake {namesake.id} is the one in use", self._now)
        since, is_chosen = off_since(job, pipeline, has_task_history=self._has_task_history)
        if since is None:
            return None
        verb = "has loaded nothing" if isinstance(job, Pipe) else "has not run"
        stop = Stop(f"It {verb} since {iso(since)}", since, self._now - since > self._long, is_chosen)
        if self._now - since >= (thresholds.SETTLED if is_manual(job, pipeline) else thresholds.LEFT_OFF):
            return stop
        if not is_chosen or is_live(job, pipeline):
            return None
        if self._has_lost_its_readers(job, since):
            self.wound_up.add(job.id)
            return stop
        tables = pipeline.after(job, Table)
        return stop if tables and all(self.successors.was_taken_over(job, table, since) for table in tables) else None

    def _has_lost_its_readers(self, job: Object, since: Instant) -> bool:
        """They had left before it stopped, or read the table of a newer task that has its inputs."""
        if not self._demand.readership.is_known:
            return False
        last_read = self._demand.last_read_below.get(job.id)
        if last_read and self._now - since >= DAY and self._demand.was_deserted_before(job, since):
            return True
        sources = sources_of(job, self._pipeline)
        rivals = [
            rival
            for source in islice(sources, 1)
            for rival in self._read_jobs_by_source.get(source, ())
            if (rival.created_on or 0.0) > (job.created_on or self._now)
            and sources_of(rival, self._pipeline).keys() >= sources.keys()
        ]
        if last_read is None and any(since - thresholds.LEFT_OFF < (rival.created_on or 0.0) for rival in rivals):
            return True
        is_unread_since = (last_read or 0.0) < since + thresholds.ONE_DEPLOYMENT
        return is_unread_since and any(self._a_view_moved_to(rival, since) for rival in rivals)

    def _a_view_moved_to(self, rival: Object, moment: Instant) -> bool:
        pipeline = self._pipeline
        views = [view for table in (rival, *pipeline.after(rival, Table)) for view in pipeline.after(table, View)]
        replaced = [entry.at for view in views for entry in pipeline.statements.on(view, "REPLACE")]
        times = (*replaced, *(view.created_on or 0.0 for view in views))
        return any(abs(at - moment) <= thresholds.ONE_DEPLOYMENT for at in times)

    @cached_property
    def _read_jobs_by_source(self) -> dict[str, list[Object]]:
        """The started jobs whose output somebody reads."""
        found: dict[str, list[Object]] = {}
        for job in self.jobs:
            if is_live(job, self._pipeline) and job.id in self._demand.last_read_below:
                for source in sources_of(job, self._pipeline):
                    found.setdefault(source, []).append(job)
        return found

    def _namesake_in_use(self, job: Runner | Pipe) -> Object | None:
        """For a job that is off or failing in a database or schema that nobody reads, such as a developer's copy."""
        recent = history_of(job).recent
        is_at_work = is_live(job, self._pipeline) and not (recent and recent[-1].outcome is Outcome.FAILED)
        has_a_namesake = any(self._namesakes[key] > 1 for _, key in namesake_keys(job))
        if not has_a_namesake or is_at_work or not self._demand.would_be_seen_read(job):
            return None
        containers, jobs = self._in_use
        return next((jobs[key] for place, key in namesake_keys(job) if key in jobs and place not in containers), None)

    @cached_property
    def _in_use(self) -> tuple[set[Name], dict[object, Object]]:
        """The databases and schemas that some read relies on, and their started jobs."""
        used = [self._pipeline[node] for node in self._demand.last_read_below]
        containers = {place for obj in used for place, _ in namesake_keys(obj)}
        return containers, {key: obj for obj in used if is_live(obj, self._pipeline) for _, key in namesake_keys(obj)}
