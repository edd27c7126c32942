"""All that is known about one finding by the time its steps are written, and what a step then says."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from msgspec import Struct

from pipeline_guardian.changes.access import MissingPrivilege
from pipeline_guardian.changes.faults import Fault
from pipeline_guardian.changes.matcher import MatchedChange
from pipeline_guardian.evidence.privacy.labels import safe_label
from pipeline_guardian.evidence.privacy.value_shapes import MASK
from pipeline_guardian.flow.missed_window import MissedWindow
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Trait
from pipeline_guardian.model.names import Name, name_as_given, qualify
from pipeline_guardian.model.objects import Object, Stream, Task
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.statements import Statement
from pipeline_guardian.model.times import Instant
from pipeline_guardian.recovery.lookups import beside
from pipeline_guardian.recovery.operations import Operation
from pipeline_guardian.recovery.variables import Variables
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.causes import Remedy
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.signals.counts import earliest_possible
from pipeline_guardian.sql.masking.rewriting import Rewrite
from pipeline_guardian.sql.quoting import identifier, literal, timestamp

T = TypeVar("T", bound=Object)


class FixContext(Struct, frozen=True):
    finding: Finding
    facts: Facts
    # Its incident's findings.
    together_with: Collection[Finding]
    fault: Fault | None
    # The likeliest change behind it.
    matched: MatchedChange | None
    missing_privilege: MissingPrivilege | None
    remedy: Remedy
    fix_is_deployed: bool
    windows: Sequence[MissedWindow]
    # What the incident's earlier steps have already seen to.
    covered: set[object]
    variables: Variables

    @property
    def subject(self) -> Object:
        return self.finding.subject

    def subject_as(self, kind: type[T]) -> T:
        """For a fix that is named only by rules about that kind of object."""
        assert isinstance(self.subject, kind)
        return self.subject

    def is_ahead(self, moment: Instant) -> bool:
        return moment > (self.facts.now or 0.0)

    def readers_of(self, stream: Stream) -> list[Task]:
        return self.facts.derived.uses[stream.id].readers

    def source_of(self, stream: Stream) -> Name | None:
        """A stream whose source was replaced no longer names it, and its reader's error does."""
        if left_behind := self.facts.found(stream, Trait.ON_AN_OLD_TABLE):
            return self.facts.pipeline[left_behind.signal.related[0]].name
        failed = filter(None, (self.facts.found(task, Trait.FAILED) for task in self.readers_of(stream)))
        errors = filter(None, (finding.signal.failure for finding in failed))
        tables = filter(None, (error.named("table") for error in errors if error.cause is Cause.SOURCE_REPLACED))
        return stream.source or next((qualify(name_as_given(table), stream.name[:-1]) for table in tables), None)

    def stream_for(self, task: Task, stream: Stream) -> Stream:
        """The stream that the task reads once the fix is done."""
        shared = self.facts.found(stream, Trait.HAS_RIVAL_CONSUMERS)
        is_moved = shared is not None and task.id in shared.signal.related[1:]
        return replace(stream, name=beside(stream.name, task.name[-1])) if is_moved else stream

    def owed_since(self, loader: Object) -> Instant:
        """From when `verify` asks for proof. A stream's readers share one invariant, and so its start."""
        starts = [window.start for window in self.windows if window.loader is loader or window.is_checked_elsewhere]
        if starts and all(starts):
            return min(filter(None, starts))
        return min(earliest_possible(subject, self.facts) or 0.0 for subject in (loader, self.subject))

    def is_first_for(self, *key: object) -> bool:
        is_new = key not in self.covered
        self.covered.add(key)
        return is_new

    def rewrite(self, statement: Statement, of: Object) -> Rewrite | None:
        """Every statement of the user's passes through here, so that pseudonyms know its words."""
        hide = partial(self.variables.hide, shown_by=self._query_for_the_code(statement, of))
        sql = Rewrite(statement, hide, is_masked=self.facts.evidence.is_masked)
        self.facts.derived.rewritten_words.update(sql.names())
        path = statement.location.path if statement.location else ""
        return sql if sql.is_legible and MASK not in safe_label(path) else None

    def _query_for_the_code(self, statement: Statement, of: Object) -> str:
        body = self.facts.pipeline.bodies.get(of.id)
        callers = next((step.within for step in body.steps if step.statement is statement), ()) if body else ()
        return queries.procedure_definition(callers[-1]) if callers else queries.ddl(of)


class ComparisonQuery(NamedTuple):
    """A read-only query that compares a table with its source over the missed window."""

    table: Object
    sql: str
    # Gives the session the role and the settings that the query depends on.
    setup: Sequence[Operation] = ()
    # It reads what the backfill recorded, so it cannot measure a backfill that was done by hand.
    needs_the_script: bool = False
    # Who can run it, if the loader's owner may not.
    role: str | None = None


def comparison_sql(table: Object, start: Instant, end: str | None, measures: str) -> str:
    """It begins with the columns by which `verify` reads it. With no end, it holds up to the time of the query."""
    return (
        f"SELECT {literal(identifier(table.name))} AS table_name, CURRENT_TIMESTAMP() AS checked_at,"
        f" {timestamp(start // 1)} AS window_start, {end or 'NULL'} AS window_end, {measures}"
    )


class StepText(NamedTuple):
    """What a step says in one incident. None keeps the step's own."""

    action: str | None = None
    # What changes things, and the role that must run it: its name, or words that describe it.
    operations: Sequence[Operation] = ()
    role: Name | str | None = None
    sql: str | None = None
    sql_role: str | None = None
    # Its statements can be run twice, whatever the object's own can.
    is_safe_twice: bool = False
    # The root tasks that must not run until it is done, and those that it resumes.
    holds: Sequence[Task] = ()
    resumes: Task | None = None
    comparisons: Sequence[ComparisonQuery] = ()
    # Part of it, or all, is a backfill that a person must write.
    needs_a_person: bool = False


def owner_of(subject: Object | None, noun: str) -> Name | str:
    return (subject.owner,) if subject and subject.owner else f"the owner of the {noun}"
