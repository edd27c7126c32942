"""All that is known about one finding by the time its steps are written, and what a step then says."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec import Struct

from pipeline_guardian.changes.access import MissingPrivilege
from pipeline_guardian.changes.faults import Fault
from pipeline_guardian.changes.matcher import MatchedChange
from pipeline_guardian.evidence.privacy.labels import safe_label
from pipeline_guardian.evidence.privacy.value_shapes import MASK
from pipeline_guardian.flow.missed_window import MissedWindow
from pipeline_guardian.model.findings import Finding
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import Object, Task
from pipeline_guardian.model.statements import Statement
from pipeline_guardian.recovery.operations import Operation
from pipeline_guardian.recovery.variables import Variables
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.causes import Remedy
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.sql.rewriting import Rewrite


class FixContext(Struct, frozen=True):
    finding: Finding
    facts: Facts
    # Its incident's findings.
    together_with: Collection[Finding]
    fault: Fault | None
    # The likeliest change behind it.
    matched: MatchedChange | None
    lack: MissingPrivilege | None
    remedy: Remedy
    fix_is_deployed: bool
    windows: Sequence[MissedWindow]
    # What the incident's earlier steps have already seen to.
    covered: set[object]
    variables: Variables

    @property
    def subject(self) -> Object:
        return self.finding.subject

    def is_first_for(self, *key: object) -> bool:
        is_new = key not in self.covered
        self.covered.add(key)
        return is_new

    def rewrite(self, statement: Statement, of: Object) -> Rewrite | None:
        """Every statement of the user's passes through here, so that pseudonyms know its words."""
        shown_by = self._query_for_the_code(statement, of)
        sql = Rewrite(
            statement, lambda hidden: self.variables.hide(hidden, shown_by), is_masked=self.facts.evidence.is_masked
        )
        self.facts.derived.rewritten_words.update(sql.names())
        path = statement.location.path if statement.location else ""
        return sql if sql.is_legible and MASK not in safe_label(path) else None

    def _query_for_the_code(self, statement: Statement, of: Object) -> str:
        body = self.facts.pipeline.bodies.get(of.id)
        callers = next((step.within for step in body.steps if step.statement is statement), ()) if body else ()
        return queries.procedure_definition(callers[-1]) if callers else queries.ddl(of)


class Comparison(NamedTuple):
    """A read-only query that compares a table with its source over the missed window."""

    table: Object
    sql: str
    # Gives the session the role and the settings that the query depends on.
    setup: Sequence[Operation] = ()
    # It reads what the backfill recorded, so it cannot measure a backfill that was done by hand.
    needs_the_script: bool = False
    # Who can run it, if the loader's owner may not.
    role: str | None = None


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
    comparisons: Sequence[Comparison] = ()
    # Part of it, or all, is a backfill that a person must write.
    needs_a_person: bool = False


def owner_of(subject: Object | None, noun: str) -> Name | str:
    return (subject.owner,) if subject and subject.owner else f"the owner of the {noun}"
