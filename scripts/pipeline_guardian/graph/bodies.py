"""Expands a task's calls into the statements that it really runs."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct

from pipeline_guardian.model.names import Name, NameIndex
from pipeline_guardian.model.objects import Procedure
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.statements import IS_DDL, Call, Script, Statement, Verb
from pipeline_guardian.sql.literals import is_blanked
from pipeline_guardian.sql.procedures.languages import arguments_of, scan_procedure
from pipeline_guardian.sql.statements.relations import BUILT_AT_RUN_TIME
from pipeline_guardian.sql.tokens import HOLE

_MOST_ARMS = _MOST_CALLERS = 8
# Past this much code read again for its arguments, the names that it builds stay unknown.
_MOST_CHARACTERS = 5_000_000

Literals = tuple[tuple[str, str], ...]


class BodyStatement(Struct, frozen=True):
    statement: Statement
    # The procedures that lead to it, the outermost first. Empty in the task's own SQL.
    within: tuple[Name, ...]


class Body(NamedTuple):
    steps: tuple[BodyStatement, ...]
    calls: frozenset[Name]
    hidden_calls: tuple[Name, ...]
    temporary: frozenset[Name]
    # The calls, with their numbers of arguments.
    signatures: frozenset[Call]

    @property
    def statements(self) -> list[Statement]:
        return [step.statement for step in self.steps]

    @property
    def unknowns(self) -> list[str]:
        return sorted({reason for step in self.steps for reason in step.statement.unknowns})

    @property
    def visible(self) -> bool:
        return not self.hidden_calls and not self.unknowns


class Procedures:
    def __init__(self, procedures: Iterable[Procedure]) -> None:
        self._index: NameIndex[Procedure] = NameIndex()
        self._with_arguments: dict[tuple[Call, Literals], Script] = {}
        self._needs_arguments: dict[Call, bool] = {}
        self._characters_left = _MOST_CHARACTERS
        for procedure in procedures:
            self._index.add(procedure.name, procedure)

    def _called_by(self, call: Call) -> Procedure | None:
        """None unless exactly one overload fits: the edges of the wrong one would be false."""
        named = self._index.matches(call.name)
        fitting = [overload for overload in named if overload.arguments is None or call.arguments in overload.arguments]
        return fitting[0] if len(fitting) == 1 else None

    def _body_of(self, call: Call, literals: Literals) -> tuple[Script | None, Literals]:
        """A body that builds names is read again with the call's strings. Gives those that made a difference."""
        procedure = self._called_by(call)
        if procedure is None or procedure.body is None or procedure.code is None:
            return procedure.body if procedure else None, ()
        if call not in self._needs_arguments:
            builds = any(BUILT_AT_RUN_TIME in statement.unknowns or statement.calls for statement in procedure.body)
            self._needs_arguments[call] = builds and procedure.language != "PYTHON"
        readable = tuple((key, text) for key, text in literals if HOLE not in text and not is_blanked(text))
        if not readable or not self._needs_arguments[call]:
            return procedure.body, ()
        if (call, readable) not in self._with_arguments:
            if self._characters_left < len(procedure.code):
                return procedure.body, ()
            self._characters_left -= len(procedure.code)
            arguments = arguments_of(procedure, readable)
            body = scan_procedure(procedure.code, procedure.language, procedure.name[:-1], arguments)
            self._with_arguments[call, readable] = _without_values(body, procedure.body)
        return self._with_arguments[call, readable], readable

    def expand(self, script: Script) -> Body:
        hidden: set[Call] = set()
        expanded: set[tuple[Call, Literals]] = set()
        steps = tuple(with_transactions(self._inline(script, expanded, hidden)))
        temporary = frozenset(name for step in steps if step.statement.temporary for name in step.statement.writes)
        signatures = frozenset(hidden | {call for call, _ in expanded})
        calls, hidden_calls = frozenset(call.name for call in signatures), sorted({call.name for call in hidden})
        return Body(steps, calls, tuple(hidden_calls), temporary, signatures)

    def _inline(
        self, script: Script, expanded: set[tuple[Call, Literals]], hidden: set[Call]
    ) -> Iterator[BodyStatement]:
        """A procedure is expanded once for each set of arguments, which ends recursion."""
        stack: list[tuple[Iterator[Statement], Statement | None, tuple[Name, ...]]] = [(iter(script), None, ())]
        while stack:
            statements, caller, within = stack[-1]
            statement = next(statements, None)
            if statement is None:
                stack.pop()
                continue
            if caller and (caller.in_handler or caller.arms):
                in_handler, arms = caller.in_handler or statement.in_handler, caller.arms[:_MOST_ARMS] + statement.arms
                statement = replace(statement, in_handler=in_handler, arms=arms)
            for call in statement.calls:
                body, literals = self._body_of(call, statement.literals)
                if body is None:
                    hidden.add(call)
                elif (call, literals) not in expanded:
                    expanded.add((call, literals))
                    stack.append((iter(body), statement, (*within[-_MOST_CALLERS:], call.name)))
                    statement = replace(statement, calls=())
            yield BodyStatement(statement, within)


def _without_values(with_arguments: Script, without: Script) -> Script:
    """A statement's text may be printed, so it must not gain an argument, which may be a customer's value."""
    plain = without if len(without) == len(with_arguments) else [Statement(Verb.OTHER)] * len(with_arguments)
    pairs = zip(with_arguments, plain, strict=True)
    return tuple(replace(statement, source=other.source, times=other.times) for statement, other in pairs)


def with_transactions(steps: Iterable[BodyStatement]) -> Iterator[BodyStatement]:
    """A caller's open transaction carries on into the procedures that it calls."""
    is_open = False
    for step in steps:
        verb, counts = step.statement.verb, not step.statement.in_handler
        if counts and verb in IS_DDL:
            is_open = False
        if step.statement.in_transaction != is_open:
            step = replace(step, statement=replace(step.statement, in_transaction=is_open))
        yield step
        if counts and verb in (Verb.BEGIN, Verb.COMMIT, Verb.ROLLBACK):
            is_open = verb is Verb.BEGIN
