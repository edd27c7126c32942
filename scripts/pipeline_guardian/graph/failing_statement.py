"""Finds the statement at which a task's run failed, and what the run had committed by then."""

from collections.abc import Sequence
from itertools import takewhile

from msgspec import Struct

from pipeline_guardian.graph.bodies import Body, BodyStatement, with_transactions
from pipeline_guardian.graph.query_log import QueryLog
from pipeline_guardian.graph.replay_safety import can_fail
from pipeline_guardian.model.activity import Query
from pipeline_guardian.model.failures import Failure, Frame, Sign
from pipeline_guardian.model.history import Run
from pipeline_guardian.model.names import Name, may_be_the_same, name_as_given
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.statements import ADDS_NO_ROWS, IS_DDL, Statement, Verb
from pipeline_guardian.sql.scanner import scan

Steps = Sequence[BodyStatement]


class FailingStatement(Struct, frozen=True):
    statement: Statement
    procedure: Name | None
    line: int | None
    # What ran before it, or may have.
    earlier: tuple[Statement, ...]
    # A table that one statement changed and a later one was to change is in both.
    committed: tuple[Name, ...]
    not_written: tuple[Name, ...]
    # The run removed their rows, and failed before it put any back.
    emptied: tuple[Name, ...]
    # Its place among the body's steps. None when only the run's queries show it.
    index: int | None

    @property
    def delivered(self) -> set[Name]:
        return set(self.committed).difference(self.not_written)


def failing_statement(run: Run, body: Body | None, log: QueryLog, scope: Name) -> FailingStatement | None:
    """None unless the evidence fixes the place. What really ran outranks what the body says would."""
    failure = run.failure
    if failure is None or failure.sign is Sign.NEVER_STARTED:
        return None
    steps, temporary = (body.steps, body.temporary) if body else ((), frozenset[Name]())
    index = _by_trace(steps, failure.trace)
    index = _by_elimination(steps, failure) if index is None and body and body.visible else index
    in_the_body = None if index is None else _outcome(steps, index, temporary)
    seen = _by_queries(log.children(run), scope, failure, steps)
    if seen is None:
        return in_the_body
    if in_the_body is None or in_the_body.statement.writes != seen.statement.writes:
        return seen
    # Only the body shows what was still to come.
    not_written = dict.fromkeys(seen.not_written + in_the_body.not_written)
    return replace(in_the_body, statement=seen.statement, committed=seen.committed, not_written=tuple(not_written))


def _by_trace(steps: Steps, trace: Sequence[Frame]) -> int | None:
    """Each frame but the last must be a call. A task that is a bare CALL adds no frame of its own."""
    start, depth, found = 0, 0, None
    is_a_bare_call = len(_level(steps, 0, 0)) == 1 and len(steps) > 1
    if trace and is_a_bare_call:
        has_a_frame = len(trace) > 1 and trace[0].column == steps[0].statement.column and _stands_at(steps[0], trace[0])
        start = depth = 0 if has_a_frame else 1
    for frame in trace:
        level = _level(steps, start, depth)
        if found is not None and not level:  # it calls a procedure that is hidden
            return found
        fitting = [index for index in level if _stands_at(steps[index], frame)]
        in_its_column = (index for index in fitting if steps[index].statement.column == frame.column)
        exact = [index for index in in_its_column if steps[index].statement.lines[0][0] == frame.lines[0]]
        if len(exact or fitting) != 1:
            return None
        found = (exact or fitting)[0]
        start, depth = found + 1, depth + 1
    # A handler or an inner procedure hides where the first error was.
    return None if found is None or steps[found].statement.in_handler or _level(steps, start, depth) else found


def _level(steps: Steps, start: int, depth: int) -> list[int]:
    """The statements of the one procedure or block that starts here."""
    inside = takewhile(lambda index: len(steps[index].within) >= depth, range(start, len(steps)))
    return [index for index in inside if len(steps[index].within) == depth]


def _stands_at(step: BodyStatement, frame: Frame) -> bool:
    statement = step.statement
    same_language = (frame.column is None) == (statement.column is None) and len(statement.lines) == len(frame.lines)
    return same_language and all(
        first <= line <= last for (first, last), line in zip(statement.lines, frame.lines, strict=True)
    )


def _by_elimination(steps: Steps, failure: Failure) -> int | None:
    """The only statement that can fail, or the only one that uses the table in the error."""
    able = [index for index, step in enumerate(steps) if can_fail(step.statement) and not step.statement.in_handler]
    if len(able) == 1 and not steps[able[0]].within:
        return able[0]
    if (said := failure.named("table", "object", "view", "stream")) is None:
        return None
    name, only_written = name_as_given(said), failure.named("target column") is not None

    def uses_it(statement: Statement) -> bool:
        if only_written and statement.verb in ADDS_NO_ROWS:
            return False
        return any(may_be_the_same(name, used) for used in statement.writes + (() if only_written else statement.reads))

    users = [index for index in able if uses_it(steps[index].statement)]
    return users[0] if len(users) == 1 else None


def _by_queries(children: list[Query], scope: Name, failure: Failure, body: Steps) -> FailingStatement | None:
    """The last statement that failed, unless the procedure caught that error and carried on."""
    ran = [
        (statement, query)
        for query in children
        for statement in scan(query.source or "", query.context.scope_or(scope))[:1]
        if statement.verb is not Verb.CALL
    ]
    failed = [index for index, (_, query) in enumerate(ran) if query.context.succeeded is False]
    # A handler may roll back and log the error. More than that, and the error was not the one that ended the run.
    if not failed or sum(bool(statement.writes) for statement, _ in ran[failed[-1] + 1 :]) > 1:
        return None
    kept = [statement for statement, query in ran[: failed[-1]] if query.context.succeeded is not False]
    handler = [replace(statement, in_handler=True) for statement, _ in ran[failed[-1] + 1 :]]
    statements = [*kept, ran[failed[-1]][0], *handler]
    steps = list(with_transactions(BodyStatement(statement, ()) for statement in statements))
    temporary = frozenset(name for statement in kept if statement.temporary for name in statement.writes)
    outcome = _outcome(steps, len(kept), temporary)
    called = [call.name for step in body for call in step.statement.calls]
    line = failure.trace[-1].lines[-1] if len(failure.trace) == 1 else None
    return replace(outcome, procedure=called[0] if len(called) == 1 else None, line=line, index=None)


def _outcome(steps: Steps, index: int, temporary: frozenset[Name]) -> FailingStatement:
    failing = steps[index].statement

    def on_its_path(part: Steps) -> list[Statement]:
        statements = (step.statement for step in part)
        return [statement for statement in statements if not statement.in_handler and not statement.excludes(failing)]

    def tables(statements: list[Statement]) -> tuple[Name, ...]:
        written = (name for statement in statements for name in statement.writes)
        return tuple(dict.fromkeys(name for name in written if name not in temporary))

    earlier, later = on_its_path(steps[:index]), steps[index + 1 :]
    handler_verbs = (step.statement.verb for step in later if step.statement.in_handler)
    ending = next((verb for verb in handler_verbs if verb in (Verb.COMMIT, Verb.ROLLBACK)), None)
    committed, undone = _settled(earlier, commits_last=failing.verb in IS_DDL or ending is Verb.COMMIT)
    # A statement in an IF of its own may not have run.
    certain = [statement for statement in committed if set(statement.arms) <= set(failing.arms)]
    missed = [*undone, failing, *on_its_path(later)]
    last_write = {name: statement for statement in certain for name in statement.writes}
    emptied = [statement for statement in last_write.values() if statement.clears and statement.verb in ADDS_NO_ROWS]
    return FailingStatement(
        failing,
        procedure=steps[index].within[-1] if steps[index].within else None,
        line=failing.lines[-1][0] if failing.lines else None,
        earlier=tuple(earlier),
        committed=tables(certain),
        not_written=tables(missed),
        emptied=tuple(name for name in tables(emptied) if name in tables(missed)),
        index=index,
    )


def _settled(statements: list[Statement], *, commits_last: bool) -> tuple[list[Statement], list[Statement]]:
    """Those that committed, and those that were rolled back."""
    committed, undone, pending = list[Statement](), list[Statement](), list[Statement]()
    for statement in statements:
        if statement.verb is Verb.ROLLBACK and not statement.arms:
            undone, pending = undone + pending, []
        elif statement.verb is Verb.COMMIT or statement.verb in IS_DDL:
            committed += pending
            pending = []
        (pending if statement.in_transaction else committed).append(statement)
    return (committed + pending, undone) if commits_last else (committed, undone + pending)
