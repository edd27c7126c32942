"""Keeps definitions and hourly totals, and gives them back as evidence."""

from collections import Counter
from collections.abc import Iterator

from pipeline_guardian.graph.uses import domain_of
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.changes import Action, Change, Domain, Event
from pipeline_guardian.model.evidence import Evidence
from pipeline_guardian.model.history import Totals
from pipeline_guardian.model.memory import Definition, Edit, Memory
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import DynamicTable, Object, Pipe, Task, View
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.settings import Backfill, Settings
from pipeline_guardian.model.times import Instant, latest
from pipeline_guardian.model.timestamps import instant_or_none
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.sql.ddl.versions import meaning_of, pieces_of
from pipeline_guardian.sql.masking.display import displayed

_KEPT_FOR = thresholds.VOLUME_LOOKS_BACK


def _sql_of(subject: Object) -> str | None:
    if isinstance(subject, Task):
        return "; ".join(statement.source for statement in subject.body or ())
    if isinstance(subject, Pipe):
        return subject.copy.source if subject.copy else None
    return subject.definition if isinstance(subject, View | DynamicTable) else None


def _definitions(evidence: Evidence) -> Iterator[tuple[Domain, Name, str, Instant | None]]:
    """Each masked, with the date that its listing gives it."""
    for subject in evidence.objects:
        if subject.deployed and (text := _sql_of(subject)):
            dated = latest(subject.created_on, subject.committed_on if isinstance(subject, Task) else None)
            yield domain_of(subject.kind), subject.name, " ".join(map(displayed, pieces_of(text))), dated
    overloads = Counter(procedure.name for procedure in evidence.procedures)
    for procedure in evidence.procedures:
        # No other language can be masked here.
        if procedure.code and procedure.language == "SQL" and overloads[procedure.name] == 1:
            yield Domain.PROCEDURE, procedure.name, displayed(procedure.code), None


def _with_definitions(memory: Memory, evidence: Evidence) -> tuple[list[Definition], list[Edit]]:
    now = evidence.now or 0.0
    known = {(definition.domain, definition.name): definition for definition in memory.definitions}
    edits = list(memory.edits)
    for domain, name, text, dated in _definitions(evidence):
        earlier = known.get((domain, name))
        if earlier and earlier.seen_at >= now:  # older evidence would show each edit backwards
            continue
        if earlier and meaning_of(earlier.text) != meaning_of(text):
            span = (dated, dated) if dated and earlier.seen_at < dated <= now else (earlier.seen_at, now)
            edits.append(Edit(domain, name, earlier.text, text, *span))
        known[domain, name] = Definition(domain, name, text, now)
    definitions = [definition for definition in known.values() if now - definition.seen_at <= _KEPT_FOR]
    return definitions, [edit for edit in edits if now - edit.before <= _KEPT_FOR]


def recalled(evidence: Evidence, memory: Memory) -> Evidence:
    edits = tuple(
        Event(Change(Action.EDIT, edit.domain, edit.name), edit.after, "state", statement=edit.now)._replace(
            text=edit.now, earlier_text=edit.was, until=edit.before
        )
        for edit in _with_definitions(memory, evidence)[1]
    )
    activity = replace(evidence.activity, events=evidence.activity.events + edits)
    return replace(evidence, activity=activity, earlier_totals=memory.totals)


def with_proven_backfills(settings: Settings, memory: Memory) -> Settings:
    """Counts are given once. Without this, the next run would find the same rows missing again."""
    proven = (
        Backfill(table, instant_or_none(debt.invariant.onset) or 0.0, end)
        for record in memory.incidents
        for debt in record.debts
        if debt.paid_at and (end := instant_or_none(debt.invariant.params.get("end") or debt.paid_at))
        for table in debt.invariant.params.get("tables", ())
    )
    return replace(settings, backfills=(*settings.backfills, *proven))


def keep_definitions_and_totals(memory: Memory, facts: Facts) -> None:
    if facts.now is None:
        return
    memory.definitions, memory.edits = _with_definitions(memory, facts.evidence)
    oldest = facts.now - _KEPT_FOR
    for subject in facts.pipeline.all(Object):
        meter, earlier = facts.derived.meters.of(subject), memory.totals.get(subject.id)
        if meter and meter.rows and (earlier is None or earlier.through <= meter.through):
            hours = sorted(hour for hour in {*meter.rows, *meter.removed} if hour >= oldest)
            counts = [
                (int(hour), *(rows.get(hour, 0) for rows in (meter.rows, meter.added, meter.removed))) for hour in hours
            ]
            memory.totals[subject.id] = Totals(max(meter.since, oldest), meter.through, counts)
    memory.totals = {node: totals for node, totals in memory.totals.items() if totals.through >= oldest}
