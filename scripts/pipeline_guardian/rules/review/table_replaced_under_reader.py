"""TABLE_REPLACED_UNDER_READER: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Severity, Signal
from pipeline_guardian.model.objects import DynamicTable, Object, Stream, Table, Task
from pipeline_guardian.model.projects import Cadence, Place
from pipeline_guardian.model.statements import IS_DDL
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import is_seen_anew
from pipeline_guardian.rules.engine.facts import Facts, listing
from pipeline_guardian.rules.engine.invariant_tests import Answer, InvariantContext
from pipeline_guardian.rules.engine.rule import Invariant, Phase, RecoveryStep, Rule, Stage

_AGAIN = (Cadence.UNKNOWN, Cadence.REPEATED, Cadence.PLANNED)


def _replacing_task(table: Table, facts: Facts) -> Task | None:
    pipeline = facts.pipeline
    writers = (pipeline[node] for node in pipeline.graph.pred[table.id])
    for task in (writer for writer in writers if isinstance(writer, Task) and not writer.deployed):
        statements = body.statements if (body := pipeline.bodies.get(task.id)) else []
        replacing = (statement for statement in statements if statement.clears and statement.verb in IS_DDL)
        if any(pipeline.find(name) is table for statement in replacing for name in statement.writes):
            return task
    return None


def _follows_changes(reader: Object, facts: Facts) -> bool:
    if isinstance(reader, Stream):
        return not facts.derived.uses[reader.id].reset
    return isinstance(reader, DynamicTable) and reader.configured_mode != "FULL"


def _rebuilt_after(reader: Object, place: Place) -> bool:
    own = reader.defined_at
    return bool(reader.replaced) and own is not None and own.file == place.file and own.line >= place.line


def _replaced_under_reader(table: Table, facts: Facts) -> Signal | None:
    task = _replacing_task(table, facts)
    place = task.defined_at if task else table.defined_at if table.replaced in _AGAIN else None
    if place is None:
        return None
    readers = [reader for reader in facts.pipeline.readers(table) if _follows_changes(reader, facts)]
    if not readers:
        return None
    # A script that rebuilds a table and then its readers is a reset, which loses only what they had not read.
    reset = task is None and all(_rebuilt_after(reader, place) for reader in readers)
    if reset and table.replaced is not Cadence.UNKNOWN and all(isinstance(reader, Stream) for reader in readers):
        return None  # CHANGE_LOSES_DATA says so of each stream
    who = task.id if task else {Cadence.PLANNED: "the plan"}.get(table.replaced or Cadence.UNKNOWN, "each deployment")
    return Signal(
        Severity.LOW if reset else Severity.MEDIUM,
        Cause.SOURCE_REPLACED,
        f"{'each run of dbt' if table.model else who} replaces it, under {listing(readers)}.",
        related=tuple(reader.id for reader in readers),
        place=place,
    )


def _not_replaced(context: InvariantContext) -> Answer:
    return None if context.subject.deployed else is_seen_anew(context)


RULE = Rule(
    Code.TABLE_REPLACED_UNDER_READER,
    (Table,),
    _replaced_under_reader,
    stage=Stage.STATES,
    judges_design=True,
    source="its SQL",
    headline="is replaced while a stream or a dynamic table reads it",
    meaning="In SQL files, a table is replaced under a stream, which goes stale, or under a dynamic table, which is"
    " rebuilt or fails. A versioned migration or a set-up script, which runs once, does not count.",
    severity="medium; low if the same file then replaces its readers too",
    steps=(
        RecoveryStep(Phase.CHECK, "Compare the created_on of {name} with those of its readers.", queries.show),
        RecoveryStep(
            Phase.CHANGE,
            "Deploy {name} with CREATE OR ALTER or IF NOT EXISTS, and refill it with INSERT OVERWRITE.",
            queries.ddl,
            risk="duplicates: a stream shows each refill as deletes and inserts",
            stop_if="The stream's consumer ignores deletes.",
        ),
    ),
    invariants=(
        Invariant(
            "not_replaced",
            "Nothing replaces it.",
            queries.show,
            shown=_not_replaced,
            needs="its SQL files",
            fails_on=(Code.TABLE_REPLACED_UNDER_READER,),
        ),
    ),
)
