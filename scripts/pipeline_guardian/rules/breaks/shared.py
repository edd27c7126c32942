"""What the rules about a job's output have in common."""

from collections.abc import Iterator
from statistics import median_low
from typing import Any

from pipeline_guardian.flow.feeds import feeds_of
from pipeline_guardian.flow.missed_window import MissedWindow
from pipeline_guardian.flow.steps import Break, BreakKind
from pipeline_guardian.graph.links import EdgeRole
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import ChangeHint, Finding, Severity, Signal, Trait
from pipeline_guardian.model.objects import DynamicTable, Object, Stream, Task
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import HOUR, Instant, iso
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.steps import DML_HISTORY
from pipeline_guardian.rules.engine.facts import Facts, listing
from pipeline_guardian.rules.engine.invariant_tests import Answer, InvariantContext
from pipeline_guardian.rules.engine.rule import Candidates, FindingQuery, Invariant, Phase, RecoveryStep
from pipeline_guardian.rules.signals.causal_links import found_on
from pipeline_guardian.rules.signals.volumes import was_not_asked

_OF_A_FAULT = (
    Trait.STOPS_DELIVERY
    | Trait.DOES_NOT_RUN
    | Trait.LOSES_DATA
    | Trait.FAILED
    | Trait.HAS_RIVAL_CONSUMERS
    | Trait.EMPTIED_BY_DDL
)


def _parts_of(job: Object, facts: Facts) -> list[Object]:
    """All that stands between its input tables and its output: itself, its streams, and the tasks that start it."""
    pipeline = facts.pipeline
    parts = [job, *pipeline.before(job, Task)]
    tasks = [part for part in parts if isinstance(part, Task)]
    above = [*(parent for task in tasks for parent in pipeline.parents(task)), *map(pipeline.root_of, tasks)]
    streams = [stream for part in parts for stream in pipeline.inputs(part, Stream, EdgeRole.DATA | EdgeRole.GATES)]
    return list({part.id: part for part in (*parts, *streams, *above)}.values())


def faults_on_its_way(job: Object, facts: Facts) -> list[Finding]:
    found = (finding for part in _parts_of(job, facts) for finding in facts.all_found(part, _OF_A_FAULT))
    return [finding for finding in found if finding.signal.severity > Severity.LOW]


def break_of(job: Object, kind: BreakKind, facts: Facts) -> Break | None:
    """None where a loud finding already says why."""
    found = next((found for found in facts.derived.steps.breaks.get(job.id, ()) if found.kind is kind), None)
    if found is None or any(fault.signal.is_grave for fault in faults_on_its_way(job, facts)):
        return None
    return None if isinstance(job, DynamicTable) and _is_held_up(job, found, facts) else found


def _is_held_up(table: DynamicTable, found: Break, facts: Facts) -> bool:
    has_stopped = found.kind is BreakKind.STOPPED and was_not_asked(table, found.difference.onset)
    return bool(has_stopped or facts.stops_above(table) or facts.found(table, Trait.DATA_IS_LATE))


def explained_on_its_way(finding: Finding, facts: Facts) -> Candidates:
    """A milder finding may name the cause, and this one shows the harm."""
    yield from (fault for fault in faults_on_its_way(finding.subject, facts) if fault is not finding)
    for above in filter(None, found_on(facts.pipeline.inputs(finding.subject, Object), facts, Trait.FLOW_BROKE)):
        if (above.signal.onset or 0.0) <= (finding.signal.onset or 0.0) + thresholds.SAME_ONSET:
            yield above


def signal_of(found: Break, evidence: str, state: str, before: Instant, facts: Facts) -> Signal:
    """`before` is the latest that its cause can have come."""
    unknowns = ("Whether somebody meant it.",)
    if found.unmetered:
        evidence += f" It also reads {listing(found.unmetered)}, for which the evidence has no row counts."
        unknowns = ("Whether its other inputs got their usual rows.",)
    return Signal(
        Severity.MEDIUM if found.difference.is_slight else Severity.HIGH,
        Cause.UNKNOWN,
        evidence,
        Confidence.SUSPECTED if found.unmetered else Confidence.DERIVED,
        unknowns=unknowns,
        onset=found.difference.onset,
        related=(found.output.id, found.source.id),
        state=state,
        change_hint=ChangeHint((), found.difference.last_good - HOUR, before, is_proof=False),
    )


def compared(found: Break) -> str:
    difference = found.difference
    span = f"{'from' if difference.end else 'since'} {iso(difference.onset)}"
    span += f" to {iso(difference.end)}" if difference.end else ""
    source = f"{found.source.id} got none"
    if difference.sent:
        source = (
            f"the {difference.sent:,} that {found.source.id} got would usually bring it about {difference.expected:,}"
        )
    return f"{found.output.id} got {difference.got:,} rows {span}, though {source}."


def break_behind(finding: Finding, facts: Facts) -> Break:
    breaks = facts.derived.steps.breaks[finding.subject.id]
    return next(found for found in breaks if found.output.id == finding.signal.related[0])


def passed_over(found: Break, facts: Facts) -> Iterator[MissedWindow]:
    """The job ran, and did not write these rows."""
    job, start, end = found.job, found.difference.last_good, found.difference.end
    if isinstance(job, DynamicTable):
        yield MissedWindow(job, start, True, "Once the cause is fixed, its next refresh brings it up to date.")
        return
    feeds = feeds_of(job, facts.derived) if isinstance(job, Task) else []
    feed = next((feed for feed in feeds if feed.table is found.output), None)
    if feed and (feed.streams or feed.clock):
        why = f"The runs of {job.id} have passed over them, and will not go back."
        yield MissedWindow(found.output, start, False, why, end, job, feed, last_good=start)
    else:
        why = "Nothing shows whether a later run goes back for them."
        yield MissedWindow(found.output, start, None, why, end, job, feed)


def on_its_output(build: FindingQuery) -> FindingQuery:
    """The query of a table, for a finding on the job that fills it."""
    return FindingQuery(
        lambda finding, facts: build.build(replace(finding, subject=facts.pipeline[finding.signal.related[0]]), facts)
    )


def _usual_write(finding: Finding, facts: Facts) -> dict[str, Any]:
    found = break_behind(finding, facts)
    usual = [rows for hour, rows in found.written.rows.items() if hour <= found.difference.last_good]
    return {"tables": [found.output.id], "usual": median_low(usual)}


def _writes_as_before(context: InvariantContext) -> Answer:
    facts, usual = context.facts, context.params.get("usual", 0)
    for node in (node for node in context.params.get("tables", []) if node in facts.pipeline.graph):
        meter = facts.derived.meters.of(facts.pipeline[node])
        most = max((rows for hour, rows in meter.rows.items() if hour >= context.since), default=0) if meter else 0
        if most and most >= thresholds.SHORT_SHARE * usual:
            return f"{node} got {most:,} rows in an hour, where {usual:,} was usual"
    return None


LOOK_AT_THE_JOB = RecoveryStep(
    Phase.CHECK,
    "Read the SQL of {name}, and of the views that it reads. Check its filters, its joins and when it runs.",
    queries.ddl,
    stop_if="The table is meant to get what it now gets.",
    origin_only=True,
)
CORRECT_THE_JOB = RecoveryStep(
    Phase.CHANGE,
    "Undo the change that keeps rows from {name}, or correct its SQL.",
    queries.ddl,
    risk="loss: each run until then may pass over more rows",
    stop_if="The change was meant.",
    origin_only=True,
)
FOLLOWS_ITS_INPUT = Invariant(
    "follows_its_input",
    "Its table gets its usual rows again.",
    on_its_output(DML_HISTORY),
    shown=_writes_as_before,
    needs="an hour of usual writes in `table_dml_history`, or a refresh with its statistics",
    fails_on=(Code.OUTPUT_STOPPED,),
    params=_usual_write,
    settled_by_its_query=False,
)
