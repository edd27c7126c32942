"""OUTPUT_DOUBLED: its check, its recovery, and what must hold afterwards."""

from collections import Counter

from pipeline_guardian.flow.steps import BreakKind
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.findings import Signal, Trait
from pipeline_guardian.model.objects import DynamicTable, Object, Stored, Table, Task
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.times import DAY, HOUR, Instant, iso
from pipeline_guardian.rules.advice.steps import DUPLICATES
from pipeline_guardian.rules.breaks.shared import break_of, compared, explained_on_its_way, on_its_output, signal_of
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.invariant_tests import Answer, Broken, InvariantContext
from pipeline_guardian.rules.engine.rule import Invariant, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.sql.scanner import scan


def _removed_beyond_routine(table: Table, since: Instant, extra: int, facts: Facts) -> int:
    """What each day since has removed, over the most that any day before did. Or what the extra rows put back."""
    by_day: Counter[float] = Counter()
    for hour in facts.derived.meters.row_changes(table):
        by_day[(hour.start - since) // DAY] += hour.removed or 0
    earlier = sorted(((rows, day) for day, rows in by_day.items() if day < 0), reverse=True)
    (routine, day), (second, _) = [*earlier, (0, 0.0), (0, 0.0)][:2]
    if day * DAY >= -thresholds.SETTLED and 2 * second < routine and extra / 2 <= routine <= 2 * extra:
        return routine
    return sum(max(rows - routine, 0) for day, rows in by_day.items() if day >= 0)


def _backfilled(table: Table, since: Instant, facts: Facts) -> int:
    """The rows that somebody brought from another table than the job's own inputs."""
    statements, inputs = facts.derived.statements, {source.name for source in facts.derived.steps.inputs(table)}
    rows = 0
    for _, ended, verb, query in statements.counted_writes(table):
        script = scan(query.source or "", query.context.scope) if ended >= since and verb == "INSERT" else ()
        names = {name for step in script for name in step.reads} - {table.name}
        read = facts.pipeline.behind_views(filter(None, map(facts.pipeline.find, names)), Object)
        if read and all(isinstance(source, Table) and source.name not in inputs for source in read):
            rows += query.inserted or 0
    return rows


def _doubled(job: Object, facts: Facts) -> Signal | None:
    found = break_of(job, BreakKind.DOUBLED, facts)
    if found is None:
        return None
    difference, table = found.difference, found.output
    extra = difference.got - difference.expected
    # Where most writes remove rows, the extra ones are already net of those.
    is_net = 2 * len(found.written.removed) > len(found.written.rows)
    if isinstance(table, Table):
        cleaned_up = 0 if is_net else _removed_beyond_routine(table, difference.onset, extra, facts)
        if 2 * (cleaned_up + _backfilled(table, difference.onset, facts)) >= extra:
            return None
    state = f"{'got' if job is found.output else 'wrote'} {extra:,} more rows than its input should bring"
    evidence = compared(found)
    if is_net:
        evidence = (
            f"{table.id} has kept {extra:,} more rows than usual since {iso(difference.onset)}, though"
            f" {found.source.id} got no more to account for them."
        )
    signal = signal_of(found, evidence, state, difference.onset + HOUR, facts)
    return replace(signal, unknowns=("Whether they are duplicates, or a backfill that somebody meant.",))


def _has_no_duplicates(context: InvariantContext) -> Answer:
    graph = context.facts.pipeline.graph
    for table in (context.facts.pipeline[node] for node in context.params.get("tables", []) if node in graph):
        for counted in table.counts.duplicates if isinstance(table, Stored) else ():
            if (counted.checked_at or 0.0) > context.since:
                evidence = f"{table.id} has {counted.count:,} duplicates"
                return Broken(evidence) if counted.count else evidence
    return None


RULE = Rule(
    Code.OUTPUT_DOUBLED,
    (Task, DynamicTable, Table),
    _doubled,
    stage=Stage.BREAKS,
    source="row counts",
    traits=Trait.FLOW_BROKE | Trait.MAY_DUPLICATE | Trait.NEEDS_A_COUNT,
    explained_by=explained_on_its_way,
    headline="delivers more rows than its input should bring",
    meaning="Its table got 1.4 times or more of the rows that the same input used to bring, and has kept them. A run"
    " that was repeated does that, and so does a join to a table with a repeated key.",
    severity="high; medium for a lasting excess of a tenth or more",
    steps=(
        RecoveryStep(
            Phase.CHECK,
            "Count the duplicates in the table that {name} fills.",
            on_its_output(DUPLICATES),
            risk="cost: it scans the table",
            stop_if="There are none, and the extra rows were meant.",
        ),
        RecoveryStep(
            Phase.CHANGE,
            "Stop {name} from writing rows twice. Then clone its table as a backup, and delete the extra rows.",
            on_its_output(DUPLICATES),
            risk="loss: rows that are alike need not be duplicates, so delete by the table's key and keep the clone",
            stop_if="The table has no key, and nothing tells the second copy of a row from the first.",
        ),
    ),
    invariants=(
        Invariant(
            "extra_rows_removed",
            "Its table holds each row once.",
            on_its_output(DUPLICATES),
            shown=_has_no_duplicates,
            needs="a new count of the table's duplicates",
            params=lambda finding, _: {"tables": [finding.signal.related[0]]},
        ),
    ),
)
