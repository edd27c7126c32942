"""One change beside one fault, and the questions that decide whether it fits."""

import re

from msgspec import Struct

from pipeline_guardian.changes.faults import Fault
from pipeline_guardian.changes.rebuilds import TAKES_THE_NAME, creates
from pipeline_guardian.graph.change_log import ChangeLog
from pipeline_guardian.graph.error_objects import privileges_needed
from pipeline_guardian.model.changes import WAREHOUSE_SIZES, Action, Change, Domain, Event
from pipeline_guardian.model.failures import Cause, Sign
from pipeline_guardian.model.findings import Trait
from pipeline_guardian.model.names import Name, may_be_the_same
from pipeline_guardian.model.objects import DynamicTable, Pipe, Runner, Stream, Task, View, history_of
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.uses import Relation, Use
from pipeline_guardian.sql.tokens import Tokens, tokenize

# What the target has, and what it was given.
_COUNTS = regex(r"expecting (\d+) but got (\d+)|declared (\d+) column\(s\), but view query produces (\d+)")
_COUNTS_OF_A_LOAD = regex(r"columns in file \((\d+)\) does not match that of the corresponding table \((\d+)\)")
_TOO_BIG = regex(r"out of (?:representable )?range|too long|length limit|bigger than", re.IGNORECASE)
_TIMEOUT = regex(r"timeout of ([\d,]+) second")
_DEFAULT_EXTENSION_DAYS = 14
_NUMBER_TYPES = ("NUMBER", "NUMERIC", "DEC")


class CandidateChange(Struct, frozen=True):
    event: Event
    use: Use
    fault: Fault
    log: ChangeLog

    @property
    def change(self) -> Change:
        return self.event.change

    @property
    def _message(self) -> str:
        return self.fault.failure.message

    def contains(self, name: Name) -> bool:
        """The object of this name is the one in `use`, or lies in it."""
        return name[: len(self.use.name)] == self.use.name

    def covers(self, named: Use) -> bool:
        """It changed the object in the error, or all that its schema or database holds."""
        change = self.change
        if self.use.relation is not Relation.LIVES_IN:
            return named.domain.namespace is change.domain.namespace and may_be_the_same(named.name, change.name)
        if change.on_all:
            return named.domain.namespace is change.on_all.namespace and self.contains(named.name)
        return bool(change.name) and self.contains(named.name)

    def is_named(self) -> bool:
        """The error names what it changed."""
        if self.change.column:
            return self.fault.column[-1:] == (self.change.column,)
        return any(map(self.covers, self.fault.named))

    def is_not_ruled_out(self) -> bool:
        """The error names it, or names nothing."""
        fault = self.fault
        if fault.named:
            return any(map(self.covers, fault.named))
        is_a_container = self.use.relation is Relation.LIVES_IN and self.change.domain is not Domain.ACCOUNT
        return not fault.kinds_gone or self.change.domain.namespace in fault.kinds_gone or is_a_container

    def is_a_statement(self) -> bool:
        return self.event.statement is not None

    def is_half_of_a_rebuild(self) -> bool:
        """A run failed before the object was back, and so did the latest. Otherwise something else is wrong too."""
        fault, subject = self.fault, self.fault.subject
        if self.change.action not in TAKES_THE_NAME or not isinstance(subject, Runner):
            return False
        if fault.is_refused or not any(map(self.covers, fault.unreachable)):
            return False
        runs = fault.runs or [run for run in subject.history.failures.sample if run.finished >= self.event.at]
        rebuilds = fault.rebuilds_of(self.change.domain, self.change.name, self.log)
        caught_one = any(rebuild.overlaps(run) for rebuild in rebuilds if rebuild.gone == self.event for run in runs)
        return caught_one and any(rebuild.overlaps(runs[-1]) for rebuild in rebuilds)

    def is_an_unfinished_rebuild(self) -> bool:
        """The job has always brought the object back, and this time it has not."""
        if self.change.action not in TAKES_THE_NAME or not self.is_named():
            return False
        domain, name = self.change.domain, self.change.name
        later = (event for event in self.log.on(domain, name) if event.at > self.event.at)
        return not any(map(creates, later)) and bool(self.fault.rebuilds_of(domain, name, self.log))

    def may_be_the_first(self) -> bool:
        """It creates an object, and nothing shows an earlier one, or a run that worked."""
        fault, change = self.fault, self.change
        if change.action not in (Action.CREATE, Action.REPLACE, Action.REDEFINE) or change.other:
            return False
        if history_of(fault.subject).last_success or not fault.failure.message:
            return False
        # Only a task can be created before what it uses. Under anything else, a newer object has replaced one.
        is_plain = change.action is Action.CREATE and self.is_a_statement() and isinstance(fault.subject, Task)
        came_first = self.use.relation is Relation.ITSELF or self.event.at <= (fault.subject.created_on or 0.0)
        has_no_past = all(event.at >= self.event.at for event in self.log.on(self.use.domain, self.use.name))
        return (is_plain or came_first) and has_no_past

    def may_have_set_the_lag(self) -> bool:
        """A listing dates every table's creation, and does not show what lag an earlier one had."""
        return self.is_a_statement() and self.change.other is None

    def stopped_it(self) -> bool:
        """Pausing a schema or the account stops its own pipes, and nothing else."""
        subject = self.fault.subject
        is_paused_with_it = isinstance(subject, Pipe) and self.contains(subject.name)
        by_choice = not self.fault.causes.isdisjoint((Cause.OPERATOR, Cause.UNKNOWN))
        return by_choice and (self.use.relation is Relation.ITSELF or is_paused_with_it)

    def shortens_retention(self) -> bool:
        """The defaults are 1 day of Time Travel, extended to 14 for a reader that has fallen behind."""
        return self.change.value is not None and int(self.change.value) < _DEFAULT_EXTENSION_DAYS

    def limits_the_spent_monitor(self) -> bool:
        monitor, quota = self.fault.facts.evidence.activity.monitors.get(self.change.name[-1]), self.change.value
        has_room = monitor and monitor.used is not None and quota and monitor.used < int(quota) / 2
        return self.change.domain is Domain.MONITOR and not has_room and self.is_not_ruled_out()

    def changes_the_way_to_the_files(self) -> bool:
        is_about_access = self.change.action is Action.SET_ACCESS or self.change.domain is Domain.INTEGRATION
        cannot_reach_them = not self.fault.causes.isdisjoint((Cause.STAGE_ACCESS, Cause.NOT_RECEIVED))
        return self.change.domain is not Domain.FILE_FORMAT and (not is_about_access or cannot_reach_them)

    def changes_how_files_are_read(self) -> bool:
        return self.change.domain is Domain.FILE_FORMAT or self.change.action is Action.SET_FORMAT

    def loses_grants(self) -> bool:
        """A role that creates an object owns it, and needs no grant."""
        is_a_stream = self.change.domain is Domain.STREAM and self.event.role is None
        now = self.fault.facts.pipeline.find(self.change.name) if self.change.domain.namespace is Domain.TABLE else None
        owner = self.event.role or (now.owner if now and not is_a_stream else None)
        was_renamed_into_place = self.change.other is not None
        is_its_own = owner in self.fault.roles and not was_renamed_into_place
        return not self.change.keeps_grants and not is_its_own and self.is_not_ruled_out()

    def takes_ownership_away(self) -> bool:
        return self.change.grantee not in self.fault.roles and self.is_not_ruled_out()

    def revokes_what_it_needs(self) -> bool:
        fault, change = self.fault, self.change
        if change.grantee not in fault.roles and (fault.subject.owner or not self.is_named()):
            return False
        if change.domain is Domain.ROLE:
            return change.grantee == self.use.name[-1]
        if change.domain is Domain.ACCOUNT:
            return any(privilege in fault.failure.message.upper() for privilege in change.privileges)
        uses = [use for use in fault.named or fault.uses if self.covers(use)] if change.on_all else [self.use]
        needed = {privilege for use in uses for privilege in privileges_needed(use, fault.subject, fault.statements)}
        is_unknown = self.use not in fault.known_uses or (not fault.statements and self.use.relation is Relation.WRITES)
        is_enough = is_unknown or not {"ALL", "OWNERSHIP", "READ", *needed}.isdisjoint(change.privileges)
        return is_enough and self.is_not_ruled_out()

    def is_the_streams_source(self) -> bool:
        tables = [use for use in self.fault.named if not isinstance(self.fault.facts.pipeline.find(use.name), Stream)]
        stream = self.fault.subject
        may_have_expired = isinstance(stream, Stream) and (stream.stale_after or 0.0) <= (self.fault.facts.now or 0.0)
        is_expired = may_have_expired and self.fault.causes == {Cause.STREAM_STALE}
        return not is_expired and (not tables or any(map(self.covers, tables)))

    def is_under_a_dynamic_table(self) -> bool:
        return isinstance(self.fault.subject, DynamicTable) and self.is_not_ruled_out()

    def _table_of_the_column(self) -> Name | None:
        """The table that the failing SQL gave the alias in the error."""
        alias = self.fault.column[-2:-1]
        for tokens in (Tokens(tokenize(statement.source)) for statement in self.fault.statements if alias):
            for index, token in enumerate(tokens.items):
                is_a_table = tokens.word(index - 1) in ("FROM", "JOIN", "INTO", "USING", "UPDATE") and token.parts
                if is_a_table and alias in (token.parts[-1:], tokens[tokens.skip(index + 1, "AS")].parts):
                    return token.parts
        return None

    def _may_hold_the_column(self) -> bool:
        aliased, pipeline = self._table_of_the_column(), self.fault.facts.pipeline
        table = next((use for use in self.fault.uses if aliased and may_be_the_same(use.name, aliased)), None)
        if table is None or table.name == self.use.name:
            return True
        found = pipeline.find(table.name)
        behind = pipeline.upstream([found.id]) if isinstance(found, View | Stream) else ()
        return any(pipeline[node].name == self.use.name for node in behind)

    def may_have_changed_the_columns(self) -> bool:
        """Not if it is known to have the column that the error misses."""
        column = self.fault.column[-1] if self.fault.failure.named("identifier") else None
        statement = self.event.statement or ""
        may_list_columns = column is not None and " AS " not in statement.upper()
        lists_it = may_list_columns and any(token.parts == (column,) for token in tokenize(statement))
        has_it = column in self.fault.facts.evidence.activity.columns.get(self.use.name, ())
        return not lists_it and not has_it and self._may_hold_the_column()

    def upsets_the_count(self) -> bool:
        """More values than columns follow from a wider source or a narrower target, and fewer from the reverse."""
        if found := _COUNTS.search(self._message):
            wanted, given = map(int, filter(None, found.groups()))
        elif found := _COUNTS_OF_A_LOAD.search(self._message):
            given, wanted = map(int, found.groups())
        else:
            return not self.fault.column
        widens = self.change.action is Action.ADD_COLUMN
        return (given > wanted) == (widens != (self.use.relation is Relation.WRITES))

    def adds_a_column_too_many(self) -> bool:
        return self.upsets_the_count() or (self.is_named() and "ambiguous" in self._message)

    def removes_the_column(self) -> bool:
        if self.is_named():
            return self._may_hold_the_column()
        return self.change.action is Action.DROP_COLUMN and self.upsets_the_count()

    def changes_what_fits(self) -> bool:
        """Snowflake lets a text column only grow, and a number change its precision."""
        is_too_big = bool(_TOO_BIG.search(self._message))
        if self.use.relation is not Relation.WRITES:
            return is_too_big and self.is_named()
        is_a_number = (self.change.value or "").startswith(_NUMBER_TYPES)
        return is_too_big and is_a_number and (self.is_named() or not self.fault.column)

    def refuses_the_row(self) -> bool:
        is_a_check = "check constraint" in self._message.lower()
        if self.change.action is Action.ADD_CONSTRAINT:
            return is_a_check
        is_a_duplicate = self.fault.failure.sign is Sign.DUPLICATE_ROWS
        return not is_a_duplicate and not is_a_check and (self.is_named() or not self.fault.column)

    def redefines_the_target(self) -> bool:
        """The error is about a limit of the column, and not about the value alone."""
        is_about_a_limit = bool(_TOO_BIG.search(self._message)) or "non-nullable" in self._message
        return self.is_a_statement() and is_about_a_limit and self.is_not_ruled_out()

    def shrinks_the_warehouse(self) -> bool:
        """Where the earlier size is unknown, only a small new size can be taken for a cut."""
        before, after = self.log.resized(self.event)
        if after is None or (Cause.WAREHOUSE in self.fault.causes and "memory" not in self._message.lower()):
            return False
        return WAREHOUSE_SIZES.index(after) < WAREHOUSE_SIZES.index(before or "Medium")

    def sets_the_timeout_that_was_hit(self) -> bool:
        said, value = _TIMEOUT.search(self._message), self.change.value
        return value is not None and (said is None or said[1].replace(",", "") == value)

    def sets_the_spent_monitor(self) -> bool:
        said = self.fault.failure.named("monitor")
        return self.change.other is not None and said in (None, self.change.other[-1])

    def stops_the_warehouse(self) -> bool:
        """One that resumes by itself is stopped by a suspension only if that cancelled the run."""
        warehouse = self.fault.facts.evidence.activity.warehouses.get(self.change.name[-1])
        stays_down = self.change.action is Action.STOP_AUTO_RESUME or not (warehouse and warehouse.auto_resume)
        message = self._message.lower()
        is_about_its_state = any(word in message for word in ("suspended", "resume", "cancel", "no active"))
        return is_about_its_state and (stays_down or "cancel" in message or "was suspended" in message)

    def moves_to_the_warehouse(self) -> bool:
        return all(use.relation is Relation.RUNS_ON for use in self.fault.named)

    def is_the_code_that_failed(self) -> bool:
        """A column error in one procedure is not the doing of another."""
        fault, failing = self.fault, self.fault.failing_statement
        may_be_its_code = self.is_a_statement() or fault.finding.traits & (Trait.FAILED | Trait.WRITES_NOTHING)
        if self.use.relation is Relation.ITSELF and not (isinstance(fault.subject, Runner | Pipe) and may_be_its_code):
            return False
        procedure = failing.procedure if failing and fault.failure.cause is Cause.SCHEMA_CHANGE else None
        return self.change.domain is not Domain.PROCEDURE or not procedure or self.use.name == procedure
