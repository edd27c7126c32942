"""DUPLICATE_DELIVERY: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.evidence.datasets.catalog import supply
from pipeline_guardian.graph.links import EdgeRole
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence, Gap
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.history import Outcome
from pipeline_guardian.model.objects import Loaded, Object, Pipe, Stored, Table, Task
from pipeline_guardian.model.times import HOUR, Instant, iso
from pipeline_guardian.model.wording import counted
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.count_queries import key_of
from pipeline_guardian.rules.advice.invariants import NO_DUPLICATES, NO_REPEATED_FILES
from pipeline_guardian.rules.advice.steps import COUNT_DUPLICATES
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Candidates, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.causal_links import found_on
from pipeline_guardian.rules.signals.loads import pipes_with_forgotten_loads


def _emptied_between_loads(table: Object, facts: Facts) -> bool:
    writers = facts.pipeline.before(table, Task, EdgeRole.DATA | EdgeRole.CLEANS)
    bodies = filter(None, (facts.pipeline.bodies.get(task.id) for task in writers))
    statements = (statement for body in bodies for statement in body.statements)
    return any(statement.clears and table in map(facts.pipeline.find, statement.writes) for statement in statements)


def _counted_duplicates(table: Stored, facts: Facts) -> Signal | None:
    tallies = [tally for tally in table.counts.duplicates if tally.count]
    if not tallies:
        return None
    key = tuple(sorted(key_of(table, facts)))
    if by_key := next((tally for tally in tallies if tally.columns is None or (key and tally.columns == key)), None):
        evidence = f"{by_key.count:,} of its keys repeat."
        return Signal(Severity.HIGH, Cause.UNKNOWN, evidence, Confidence.OBSERVED, source="a count")
    if tallies[0].columns and key:  # the metric is on a column that is known not to be the key
        return None
    evidence = f"{tallies[0].count:,} {'values of a monitored column' if tallies[0].columns else 'whole rows'} repeat."
    unknowns = ("Whether that is the table's key.",)
    return Signal(Severity.MEDIUM, Cause.UNKNOWN, evidence, Confidence.SUSPECTED, unknowns, source="a count")


def _duplicate_delivery(subject: Object, facts: Facts) -> Signal | None:
    if subject.has_duplicates:
        return Signal(Severity.HIGH, Cause.UNKNOWN, "it has duplicate rows.", Confidence.STATED)
    if isinstance(subject, Stored) and (counted_duplicates := _counted_duplicates(subject, facts)):
        return counted_duplicates
    if not isinstance(subject, Table):
        return None
    if subject.loads.repeats.count:
        return _repeated_files(subject, facts)
    for pipe in pipes_with_forgotten_loads(subject, facts):
        problem = "These pipes are newer than their tables. If they were recreated, a file that they loaded again"
        remedy = f"{supply('copy_history')}, which keeps the earlier loads. It needs SNOWFLAKE.USAGE_VIEWER."
        is_claimed_whole = facts.evidence.coverage["copy_history"].status == "collected"
        facts.gaps.append(Gap(f"{problem} would not show", remedy, pipe.id, fails_gate=is_claimed_whole))
    return None


def _kept_its_rows(table: Table, since: Instant) -> bool:
    """Its DML history reaches back that far, and shows that none were removed."""
    hours = [hour for hour in table.volume.hours if hour.start > since - HOUR]
    return bool(hours) and table.volume.hours[0].start <= since and all(hour.removed == 0 for hour in hours)


def _repeated_files(table: Table, facts: Facts) -> Signal | None:
    pairs = table.loads.repeats.sample
    same = [(first, second) for first, second in pairs if not (first.size and second.size) or first.size == second.size]
    by_pipe = [
        (first, second) for first, second in same if first.pipe or second.pipe or first.received or second.received
    ]
    if not by_pipe and _emptied_between_loads(table, facts):
        return None
    kept = by_pipe or [pair for pair in same if _kept_its_rows(table, pair[0].at)]
    whole = [pair for pair in kept if pair[0].outcome is Outcome.SUCCEEDED]
    again = (whole or same or pairs)[0][1]
    return Signal(
        Severity.HIGH if whole else Severity.MEDIUM if same else Severity.LOW,
        Cause.UNKNOWN,
        f"a file added rows a second time in {counted(table.loads.repeats.count, 'load')}, first at {iso(again.at)}.",
        Confidence.DERIVED if whole else Confidence.SUSPECTED,
        unknowns=("Whether the first load's rows were deleted, or the file's content had changed.",),
        onset=again.when,
        file=again.path,
    )


def _came_from_files(finding: Finding, _: Facts) -> bool:
    return isinstance(finding.subject, Loaded) and (finding.signal.file is not None or finding.subject.summarized)


def _explained_by(finding: Finding, facts: Facts) -> Candidates:
    table = finding.subject
    yield from found_on([table, *facts.pipeline.before(table, Pipe)], facts, Trait.MAY_DUPLICATE)
    yield from found_on(facts.pipeline.before(table, Task), facts, Trait.MAY_DUPLICATE)


RULE = Rule(
    Code.DUPLICATE_DELIVERY,
    (Object,),
    _duplicate_delivery,
    stage=Stage.STATES,
    source="copy_history",
    traits=Trait.MAY_DUPLICATE | Trait.NEEDS_A_COUNT,
    explained_by=_explained_by,
    headline="has duplicate rows",
    meaning="The table has duplicate rows, or one file, by its whole path, added rows to it twice.",
    severity="high; medium for a count on what may not be the key, or a reload that may have followed a delete (after"
    " a partial load, or by COPY alone); low if the file's size changed",
    steps=(
        RecoveryStep(
            Phase.PRESERVE,
            "Save the list of files that loaded twice into {name}.",
            queries.repeated_files,
            when=_came_from_files,
        ),
        COUNT_DUPLICATES,
        RecoveryStep(
            Phase.CHANGE,
            "Stop the second delivery into {name}. Then clone it, and remove the surplus rows by key or by file.",
            queries.repeated_files,
            risk="loss: rows that only look alike go too, and streams pass the deletes on",
            stop_if="No key or file column tells a duplicate from a true repeat.",
        ),
    ),
    invariants=(NO_REPEATED_FILES, NO_DUPLICATES),
)
