"""Writes operations as Snowflake Scripting. One block is one statement, so no client carries on after its error."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, assert_never

from pipeline_guardian.evidence.privacy.labels import one_line
from pipeline_guardian.recovery.operations import (
    Attempt,
    DynamicSql,
    If,
    Loop,
    Note,
    Operation,
    Query,
    Set,
    Stop,
    Tell,
    Transaction,
    Value,
    Wait,
)
from pipeline_guardian.recovery.variables import Variable, Variables
from pipeline_guardian.sql.quoting import literal

_FIRST_ERROR_CODE = 20001
_WAITS, _SECONDS_A_WAIT = 30, 10


def takes_variables(sql: str) -> bool:
    """Only a query or DML takes a session variable wherever it takes a literal."""
    return sql.startswith(("SELECT", "INSERT", "MERGE", "UPDATE", "DELETE", "CREATE OR REPLACE TEMPORARY"))


class Line(NamedTuple):
    depth: int
    text: str


class Block:
    """Collects the lines of one block, and what it must declare."""

    def __init__(self, variables: Variables, spell: Callable[[str], str] = str) -> None:
        self._variables, self._spell = variables, spell
        self._declared: dict[str, str] = {}
        self._errors: dict[tuple[str, str], str] = {}
        self._has_a_transaction = False
        self._body: list[Line] = []
        # Those that stand in its lines, and that the operator must set or may.
        self.needs: dict[str, Variable] = {}

    def comment(self, text: str) -> None:
        self._body += Line(0, ""), Line(1, f"-- {one_line(text)}")

    def add(self, operations: Sequence[Operation]) -> None:
        self._body += self._lines(operations, 1)

    def lines(self) -> list[Line]:
        declared = [Line(1, f"{name} {kind};") for name, kind in self._declared.items()]
        returns = [Line(1, "RETURN TRIM('Done. ' || summary);")] if "summary" in self._declared else []
        handler = [Line(0, "EXCEPTION"), Line(1, "WHEN OTHER THEN"), Line(2, "ROLLBACK;"), Line(2, "RAISE;")]
        opening = [Line(0, "DECLARE"), *declared] if declared else []
        closing = handler if self._has_a_transaction else []
        return [*opening, Line(0, "BEGIN"), *self._body, *returns, *closing, Line(0, "END;")]

    def _sql(self, text: str) -> str:
        text = self._spell(text)
        self.needs.update((variable.name, variable) for variable in self._variables.used_in(text))
        return text

    def _lines(self, operations: Sequence[Operation], depth: int) -> list[Line]:
        return [line for operation in operations for line in self._of(operation, depth)]

    def _of(self, operation: Operation, depth: int) -> Iterator[Line]:
        def line(text: str) -> Line:
            return Line(depth, text)

        match operation:
            case str():
                yield line(self._statement(operation))
            case Note(text):
                yield line(f"-- {text}")
            case DynamicSql(before, variable, after):
                yield line(f"EXECUTE IMMEDIATE {self._built(before)} || {variable} || {self._built(after)};")
            case Set(variable, kind, value):
                yield from map(line, self._assign(variable, kind, value))
            case If(test, then, otherwise):
                yield from map(line, self._opening(test))
                yield from self._lines(then, depth + 1)
                yield from [line("ELSE"), *self._lines(otherwise, depth + 1)] if otherwise else ()
                yield line("END IF;")
            case Stop(name, test, message):
                *query, opening = self._opening(test)
                yield from map(line, [*query, f"{opening} RAISE {self._error(name, message)}; END IF;"])
            case Wait(test):
                yield line(f"FOR attempt IN 1 TO {_WAITS} DO")
                yield from self._of(If(test, [f"CALL SYSTEM$WAIT({_SECONDS_A_WAIT})"], ["BREAK"]), depth + 1)
                yield line("END FOR;")
            case Transaction(inner):
                self._has_a_transaction = True
                yield from (line("BEGIN TRANSACTION;"), *self._lines(inner, depth), line("COMMIT;"))
            case Loop(rows, variables, inner):
                yield from map(line, [*self._assign("items", "RESULTSET", rows), "FOR item IN items DO"])
                settings = [Set(name, kind, f"item.{name}") for name, kind in variables]
                yield from self._lines([*settings, *inner], depth + 1)
                yield line("END FOR;")
            case Attempt(inner, on_error):
                yield from (line("BEGIN"), *self._lines(inner, depth + 1), line("EXCEPTION WHEN STATEMENT_ERROR THEN"))
                yield from (*self._lines(on_error, depth + 1), line("END;"))
            case Tell(text, count):
                self._declared["summary"] = "VARCHAR DEFAULT ''"
                before, _, after = text.rpartition("{}") if count else (text, "", "")
                told = f"{literal(before)} || {count} || {literal(after + ' ')}" if count else literal(text + " ")
                yield line(f"summary := summary || {told};")
            case _:
                assert_never(operation)

    def _statement(self, sql: str) -> str:
        if takes_variables(sql) or not self._variables.used_in(self._spell(sql)):
            return f"{self._sql(sql)};"
        return f"EXECUTE IMMEDIATE {self._built(sql)};"

    def _built(self, sql: str) -> str:
        pieces = self._variables.split(self._sql(sql))
        return " || ".join(literal(piece) if isinstance(piece, str) else _as_sql(piece) for piece in pieces)

    def _assign(self, variable: str, kind: str, value: Value) -> list[str]:
        self._declared[variable] = kind
        if isinstance(value, str):
            return [f"{variable} := {self._sql(value)};"]
        return [*([self._statement(value.after)] if value.after else []), f"{variable} := ({self._sql(value.select)});"]

    def _opening(self, test: Value) -> list[str]:
        if isinstance(test, Query):
            return [*self._assign("answer", "BOOLEAN", test), "IF (answer) THEN"]
        return [f"IF ({self._sql(test)}) THEN"]

    def _error(self, name: str, message: str) -> str:
        if (name, message) not in self._errors:
            number = len(self._errors)
            self._errors[name, message] = free = f"{name}_{number + 1}" if name in self._declared else name
            # An exception's message may not hold a double quote.
            text = literal(one_line(message).replace('"', ""))
            self._declared[free] = f"EXCEPTION (-{_FIRST_ERROR_CODE + number}, {text})"
        return self._errors[name, message]


def _as_sql(variable: Variable) -> str:
    return f"${variable.name}" if variable.is_sql else as_a_literal(f"${variable.name}")


def as_a_literal(text: str) -> str:
    """An expression that gives this expression's text in quotes."""
    return rf"'''' || REPLACE(REPLACE({text}, '\\', '\\\\'), '''', '''''') || ''''"


def execute_immediate(body: str) -> str:
    """A name may hold the `$$` that would end the block."""
    quoted = literal(f"\n{body}\n") if "$$" in body else f"$$\n{body}\n$$"
    return f"EXECUTE IMMEDIATE {quoted};"
