"""Looks at an account, and suggests its settings: what to check, who owns it, and how fresh its tables should be."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

from pipeline_guardian.answers.report import analysis_of
from pipeline_guardian.answers.trace.timeliness import judge_table
from pipeline_guardian.flow.dormancy.readership import Readership
from pipeline_guardian.flow.punctuality import pace_of
from pipeline_guardian.model.names import Name, printed
from pipeline_guardian.model.objects import DynamicTable, Object, Pipe, Runner, Stored, Task
from pipeline_guardian.model.reports.suggestions import SuggestedFreshness, SuggestedOwner, Suggestions
from pipeline_guardian.model.schedules import longest_wait
from pipeline_guardian.model.times import HOUR, Seconds
from pipeline_guardian.rules.engine.facts import Facts

_TABLES_SUGGESTED, _TABLES_TRIED = 10, 50
# Room for a slow day, on top of the longest wait that was seen.
_HEADROOM = 1.5


def suggestions_for(facts: Facts) -> Suggestions:
    pipeline, dormant = facts.pipeline, facts.dormancy.reasons
    placed = [obj for obj in pipeline.all(Object) if len(obj.name) == 3]
    jobs = [obj for obj in placed if isinstance(obj, Runner | Pipe) or obj.id in pipeline.outside_jobs]
    live = [job for job in jobs if job.id not in dormant]
    needed = pipeline.upstream(pipeline.downstream([job.id for job in live]))
    in_use = {obj.name[:length] for obj in placed if obj.id in needed and obj.id not in dormant for length in (1, 2)}
    idle = {job.name[:1] if job.name[:1] not in in_use else job.name[:2] for job in jobs if job.name[:2] not in in_use}
    return Suggestions(
        databases=sorted({printed(job.name[:1]) for job in live}),
        dormant=sorted(map(printed, idle)),
        needed_databases=sorted(printed(name) for name in in_use if len(name) == 1),
        owners=list(_owners(live)),
        freshness=list(islice(_freshness(facts), _TABLES_SUGGESTED)),
    )


def _owners(jobs: list[Object]) -> Iterator[SuggestedOwner]:
    by_schema: dict[Name, Counter[str]] = defaultdict(Counter)
    for job in jobs:
        if job.owner:
            by_schema[job.name[:2]][job.owner] += 1
    for schema, roles in sorted(by_schema.items()):
        yield SuggestedOwner(printed(schema), roles.most_common(1)[0][0], owns_all=len(roles) == 1)


def _most_read(facts: Facts) -> list[tuple[Stored, int]]:
    """Where no read is in the evidence, the tables at the ends of pipelines stand in."""
    pipeline = facts.pipeline
    reads: Counter[str] = Counter()
    for node, times in Readership(facts.evidence, pipeline, 0.0).reads.items():
        reads.update({table.id: len(times) for table in pipeline.behind_views([pipeline[node]], Stored)})
    tables = (table for table in pipeline.all(Object) if isinstance(table, Stored))
    wanted = [table for table in tables if (table.id in reads if reads else not pipeline.readers(table))]
    return sorted(((table, reads[table.id]) for table in wanted), key=lambda pair: (-pair[1], pair[0].id))


def _freshness(facts: Facts) -> Iterator[SuggestedFreshness]:
    """Only for a table that is on time now, so that no limit is learnt from an outage."""
    analysis = analysis_of(facts)
    for table, reads in _most_read(facts)[:_TABLES_TRIED]:
        state = judge_table(table, facts, analysis.incidents, analysis.missed).timeliness.state
        supply = facts.supply(table)
        # FRESHNESS_BREACH can check only a table whose chain says when it was last current.
        if state == "on_time" and facts.now and supply.current and (age := supply.age):
            longest = max(_greatest_age(table, facts), facts.now - age.as_of)
            yield SuggestedFreshness(table.id, math.ceil(_HEADROOM * longest / HOUR + 1) * HOUR, reads)


def _greatest_age(table: Stored, facts: Facts) -> Seconds:
    """Data is as old as the waits of all the steps on its slowest way, added up."""
    pipeline = facts.pipeline
    waits: dict[str, Seconds] = {}
    for node in sorted(pipeline.upstream([table.id]), key=pipeline.rank.__getitem__):
        above = max((waits.get(source, 0.0) for source in pipeline.graph.pred[node]), default=0.0)
        waits[node] = max(above + _own_wait(pipeline[node], facts), _longest_rest(pipeline[node], facts))
    return waits[table.id]


def _own_wait(step: Object, facts: Facts) -> Seconds:
    if isinstance(step, DynamicTable):
        return facts.derived.target_of(step) or 0.0
    return longest_wait(step.schedule, facts.now or 0.0) if isinstance(step, Task) and step.schedule else 0.0


def _longest_rest(step: Object, facts: Facts) -> Seconds:
    pace = pace_of(facts.derived.meters.of(step)) if isinstance(step, Stored) else None
    return pace.longest_rest if pace else 0.0
