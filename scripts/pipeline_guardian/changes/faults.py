"""A finding as a change must fit it: what it depends on, what its error names, and when it began."""

import re
from collections.abc import Iterator
from enum import Flag, auto
from functools import cache, cached_property

from pipeline_guardian.changes.rebuilds import rebuilds_of
from pipeline_guardian.changes.windows import ChangeWindow
from pipeline_guardian.graph.change_log import word_of
from pipeline_guardian.graph.error_objects import named_in, warehouse_refused
from pipeline_guardian.graph.failing_statement import FailingStatement
from pipeline_guardian.graph.uses import containers_of, direct_uses, domain_of, uses_of
from pipeline_guardian.model.changes import Domain
from pipeline_guardian.model.failures import Cause, Failure
from pipeline_guardian.model.findings import Finding, Trait
from pipeline_guardian.model.names import may_be_the_same, name_as_given, qualify
from pipeline_guardian.model.objects import DynamicTable, Object, Pipe, Runner, Stream, Table, Task, View
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.statements import Statement
from pipeline_guardian.model.uses import Relation, Use
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.sql.scanner import scan

# Snowflake raises these as it compiles one statement, so no earlier statement's objects can be at fault.
_OF_ONE_STATEMENT = (Cause.MISSING_OR_UNAUTHORIZED, Cause.PRIVILEGE, Cause.SCHEMA_CHANGE)
# Words of an error or of a pipe's state that say what kind of thing is gone.
_GONE = {
    "MISSING_TABLE": (Domain.TABLE,),
    "FILE_FORMAT_DROPPED": (Domain.FILE_FORMAT,),
    "INTEGRATION_DROPPED": (Domain.INTEGRATION,),
    "STOPPED_STAGE": (Domain.STAGE,),
    "FUNCTION": (Domain.FUNCTION, Domain.PROCEDURE),
}
# Snowflake gives this name no quotes, and says "function" of a procedure too.
_UNKNOWN_FUNCTION = regex(r'Unknown (?:user-defined )?(?:table )?functions? ([A-Z_"][\w$."]*[\w$"]|[A-Z])')
_OUT_OF_REACH = regex(r"not exist|not authorized|missing", re.IGNORECASE)
_TURNED_OFF = regex(r"is (?:not enabled|disabled)|no longer available", re.IGNORECASE)
# A log table may be written by every task in the account.
_MOST_RIVALS = 20


class Shape(Flag):
    """What went wrong with a table's rows, where no run failed."""

    NONE = 0
    LATE = auto()
    SHORT = auto()
    DOUBLED = auto()
    EMPTIED = auto()


# The first trait that a finding has decides.
_SHAPES = {
    Trait.MAY_DUPLICATE: Shape.DOUBLED,
    Trait.STOPS_DELIVERY: Shape.LATE,
    Trait.NEEDS_A_COUNT: Shape.SHORT,
    Trait.LOSES_DATA: Shape.EMPTIED,
}


def _shape_of(finding: Finding) -> Shape:
    went_quiet = Trait.SOURCE_WENT_QUIET in finding.traits and not finding.signal.change_hint
    has_rows_twice = Trait.MAY_DUPLICATE in finding.traits and isinstance(finding.subject, Table)
    if finding.signal.cause is Cause.UPSTREAM or not (
        went_quiet or has_rows_twice or Trait.FLOW_BROKE in finding.traits
    ):
        return Shape.NONE
    return next((shape for trait, shape in _SHAPES.items() if trait in finding.traits), Shape.LATE)


class Fault:
    def __init__(self, finding: Finding, window: ChangeWindow, facts: Facts) -> None:
        self.finding, self.subject, self.window, self.facts = finding, finding.subject, window, facts
        self.shape = _shape_of(finding)
        is_a_failure = Trait.FAILED in finding.traits
        self.runs = self.subject.history.streak.sample if is_a_failure and isinstance(self.subject, Runner) else ()
        self.rebuilds_of = cache(rebuilds_of)  # each DROP of a frequent job asks again
        # The first failure is the one that a change set off. A later one may have a cause of its own.
        first = self.runs[0].failure if self.runs else None
        is_another = first is not None and first.cause not in (finding.signal.cause, Cause.UNKNOWN, Cause.UPSTREAM)
        self.failure = (first if is_another else finding.signal.failure or self._error_behind_it()) or Failure()
        same_error = finding.signal.failure is not None and finding.signal.failure.cause is self.failure.cause
        self.causes = {finding.signal.cause} if same_error or not is_another else set()
        self.causes |= {self.failure.cause} - {Cause.UNKNOWN}

    def _error_behind_it(self) -> Failure | None:
        """A lag takes its cause from the object's own error. A stream's reader names the source that was replaced."""
        own = self.facts.found(self.subject, Trait.FAILED)
        if own and own.signal.cause is self.finding.signal.cause:
            return own.signal.failure
        readers = self.facts.derived.uses[self.subject.id].readers if isinstance(self.subject, Stream) else ()
        errors = filter(None, (self.facts.found(task, Trait.FAILED) for task in readers))
        return next((error.signal.failure for error in errors if error.signal.cause is Cause.SOURCE_REPLACED), None)

    @cached_property
    def failing_statement(self) -> FailingStatement | None:
        found = (self.facts.derived.failing_statement(self.subject, run) for run in (*self.runs[:1], *self.runs[-1:]))
        return next(filter(None, found), None)

    @cached_property
    def statements(self) -> list[Statement]:
        """Those that can be at fault."""
        if (failing := self.failing_statement) is None:
            return self.facts.pipeline.statements_of(self.subject, with_handlers=False)
        return [*(() if self.failure.cause in _OF_ONE_STATEMENT else failing.earlier), failing.statement]

    @cached_property
    def known_uses(self) -> list[Use]:
        statements = self.statements if self.failing_statement else None
        uses = uses_of(self.subject, self.facts.pipeline, self.facts.evidence.activity, statements)
        return [*uses, *containers_of(uses)]

    @cached_property
    def named(self) -> list[Use]:
        """What its error names."""
        named = named_in(self.failure, self.subject, self.known_uses) or self._unknown_function()
        return [use for use in named if not (isinstance(self.subject, Stream) and use.relation is Relation.ITSELF)]

    def _unknown_function(self) -> list[Use]:
        if (said := _UNKNOWN_FUNCTION.search(self.failure.message)) is None:
            return []
        name = name_as_given(said[1])
        called = [use for use in self.known_uses if use.relation is Relation.CALLS and may_be_the_same(use.name, name)]
        procedures = [use for use in called if use.domain is Domain.PROCEDURE]
        return procedures or called or [Use(Relation.CALLS, Domain.FUNCTION, qualify(name, self.subject.name[:-1]))]

    @cached_property
    def unreachable(self) -> list[Use]:
        """The object that it cannot find or may not use, once for each way in which it uses it."""
        message = self.failure.message
        is_about_access = not self.causes.isdisjoint((Cause.MISSING_OR_UNAUTHORIZED, Cause.PRIVILEGE)) or (
            Cause.WAREHOUSE in self.causes and _OUT_OF_REACH.search(message)
        )
        if not is_about_access or _TURNED_OFF.search(message):
            return []
        if warehouse := warehouse_refused(self.failure, self.subject):
            return [Use(Relation.RUNS_ON, Domain.WAREHOUSE, (warehouse,))]
        # The last name is the innermost: a view is named before the table that it cannot read.
        named = [use for use in self.named if use.relation is not Relation.RUNS_AS]
        return [use for use in named if use.relation is not Relation.ITSELF and use.name[-1:] == named[-1].name[-1:]]

    @property
    def is_refused(self) -> bool:
        """The error itself shows that its object exists. That about a task's warehouse does not."""
        return Cause.PRIVILEGE in self.causes and not warehouse_refused(self.failure, self.subject)

    @cached_property
    def view(self) -> View | None:
        """The view whose own query failed."""
        outer = (use.name for use in reversed(self.named) if use not in self.unreachable)
        views = (obj for obj in map(self.facts.pipeline.find, outer) if isinstance(obj, View))
        return next(views, None) if "expansion of view" in self.failure.message else None

    @cached_property
    def acts_as(self) -> str | None:
        """The role that lacked the access. A view, and an owner's rights procedure, use their own owner's."""
        failing = self.failing_statement
        inside = failing.procedure if failing and "owner's rights" in self.failure.message else None
        owners = [procedure.owner for procedure in self.facts.evidence.procedures if procedure.name == inside]
        return next(filter(None, [self.view.owner if self.view else None, *owners, self.subject.owner]), None)

    @cached_property
    def direct_uses(self) -> set[Use]:
        """Without what lies behind a view, on which it needs no privilege."""
        uses = list(direct_uses(self.subject, self.facts.pipeline, self.statements if self.failing_statement else None))
        return {*uses, *containers_of(uses), *(use for use in self.known_uses if use.relation is Relation.STREAMS_FROM)}

    @cached_property
    def roles(self) -> set[str]:
        procedures = (use.name for use in self.known_uses if use.domain is Domain.PROCEDURE)
        acting = self.facts.derived.role_tree.acting
        return acting(self.subject.owner, procedures).union(*(acting(job.owner, ()) for job in self.writers))

    @cached_property
    def writers(self) -> list[Object]:
        """The tasks and pipes that fill a table whose rows went wrong."""
        if not self.shape or not isinstance(self.subject, Table):
            return []
        jobs: list[Object] = [
            job for job in self.facts.pipeline.before(self.subject, Object) if isinstance(job, Task | Pipe)
        ]
        return jobs or self._former_writers()

    def _former_writers(self) -> list[Object]:
        """A task that now writes elsewhere has no edge to it. Its earlier SQL, or its new target's name, tells."""
        pipeline, word = self.facts.pipeline, word_of(self.subject.name)
        edits = (event for event in self.facts.evidence.activity.events if word in (event.earlier_text or "").upper())
        edited = {
            event.change.name
            for event in edits
            if any(self.subject.name in step.writes for step in scan(event.earlier_text or "", event.change.name[:-1]))
        }
        former: list[Object] = [
            task
            for task in pipeline.all(Task)
            if task.name in edited
            or (task.history.recent and any(table.name[-1] == word for table in pipeline.after(task, Table)))
        ]
        return former[:_MOST_RIVALS]

    def _rivals(self) -> Iterator[Use]:
        """Other jobs that write its table, or consume its stream."""
        if not self.shape:
            return
        pipeline, jobs = self.facts.pipeline, [self.subject, *self.writers[:_MOST_RIVALS]]
        tables = [self.subject] if self.writers else pipeline.after(self.subject, Table)
        streams = (stream for job in jobs for stream in pipeline.inputs(job, Stream))
        writers = (job for table in tables for job in pipeline.before(table, Object)[:_MOST_RIVALS])
        readers = (job for stream in streams for job in pipeline.after(stream, Task)[:_MOST_RIVALS])
        # A table's only writer is its own job, and no rival.
        own = self.writers[0] if len(self.writers) == 1 else self.subject
        for job in (*writers, *readers):
            if isinstance(job, Task | Pipe) and job is not own:
                yield Use(Relation.SHARES_WITH, domain_of(job.kind), job.name)

    def _pacing(self) -> Iterator[Use]:
        """What decides when its job runs: the tasks before it, or the readers of a DOWNSTREAM table."""
        pipeline = self.facts.pipeline
        for job in (self.subject, *self.writers) if self.shape else ():
            others: list[Object] = []
            if isinstance(job, Task):
                others = [*pipeline.parents(job), pipeline.root_of(job)]
            elif isinstance(job, DynamicTable) and job.target_lag is None:
                readers = (reader for reader in pipeline.readers(job) if isinstance(reader, DynamicTable))
                others = [*readers, self.facts.derived.lag_setters.get(job.id, job)]
            yield from (
                Use(Relation.FOLLOWS, domain_of(other.kind), other.name) for other in others if other is not job
            )

    def _of_its_jobs(self) -> Iterator[Use]:
        """For rows that went wrong: what their jobs use, the views on their way, and what paces or rivals them."""
        pipeline, activity = self.facts.pipeline, self.facts.evidence.activity
        for job in (self.subject, *self.writers) if self.shape else ():
            yield from uses_of(job, pipeline, activity)
            read = ((view, None) for view in pipeline.before(job, View))
            views = pipeline.spread(read, lambda view: pipeline.before(view, View))
            yield from (Use(Relation.READS, Domain.TABLE, pipeline[node].name) for node in views)
        yield from (*self._pacing(), *self._rivals())

    @cached_property
    def uses(self) -> list[Use]:
        if hint := self.finding.signal.change_hint:
            return list(dict.fromkeys([self.known_uses[0], *hint.uses, *self._of_its_jobs()]))
        roles = (Use(Relation.RUNS_AS, Domain.ROLE, (role,)) for role in sorted(self.roles))
        named = [*self.named, *containers_of(self.named)]
        return list(dict.fromkeys([*self.known_uses, *named, *roles, *self._of_its_jobs()]))

    @cached_property
    def kinds_gone(self) -> tuple[Domain, ...]:
        """Empty when nothing says."""
        state = self.subject.status.state if isinstance(self.subject, Pipe) and self.subject.status else None
        words = state or (self.failure.message.upper() if "unknown" in self.failure.message.lower() else "")
        return next((domains for sign, domains in _GONE.items() if sign in words), ())

    @cached_property
    def column(self) -> tuple[str, ...]:
        """The column in its error, after the alias or table that the SQL gave it. Empty if there is none."""
        said = self.failure.named("identifier", "column", "target column")
        return name_as_given(said) if said else ()
