"""Runs a Snowflake Scripting block. Whatever may run SQL is a generator, as Session.steps is."""

from collections import ChainMap
from dataclasses import dataclass
from functools import lru_cache
from inspect import isgenerator

from .context import Context
from .errors import SqlError
from .lexer import Cursor, tokenize
from .script_parser import Step, parse_block
from .translate import expression_plan
from .values import Result, Type, Value, status


@dataclass
class Variable:
    type: str | None
    value: object = None


class _Raised(Exception):
    def __init__(self, name, code, message, declared=None):
        self.name, self.code, self.message, self.declared, self.place = name, code, message, declared, None


class _Return(Exception):
    pass


class _Break(Exception):
    pass


def run(session, text):
    try:
        yield from _Interpreter(session).steps([parse_block(text)])
    except _Return as returned:
        return returned.args[0]
    except _Raised as raised:
        message = f"Uncaught exception of type '{raised.name}' {raised.place} : {raised.message}"
        raise SqlError(message, raised.code) from raised
    return status(None, "anonymous block")


@lru_cache(4096)
def _queries(text):
    """Whether an expression holds a subquery, and whether it is nothing else."""
    cursor = Cursor(text)
    whole = (cursor.sees("( SELECT") or cursor.sees("( WITH")) and cursor.bracketed() and cursor.peek().kind == "end"
    return any(token.key == "SELECT" for token in tokenize(text)), whole


class _Interpreter:
    def __init__(self, session):
        self.session, self.handling = session, None
        self.row_count = Variable("NUMBER", Value(None, "BIGINT"))
        unset = {"SQLCODE": Variable("NUMBER", Value(0, "BIGINT")), "SQLERRM": Variable("TEXT", Value(None))}
        self.names = ChainMap({"SQLROWCOUNT": self.row_count, **unset})

    def steps(self, steps, declared=None):
        outer, self.names = self.names, self.names.new_child(declared)
        try:
            for step in steps:
                try:
                    if isgenerator(running := getattr(self, f"_{step.verb}")(*step.arguments)):
                        yield from running
                except _Raised as raised:
                    raised.place = raised.place or step.place
                    raise
        finally:
            self.names = outer

    def _value(self, text, type_text=None):
        has_query, is_query = _queries(text)
        plan = expression_plan(f"CAST(({text}) AS {type_text})" if type_text else text, scripting=True)
        try:
            if has_query:
                self.session.announce(text)
            value = Context(self.session, self.names).value(plan)
        except SqlError as error:
            raise _Raised("STATEMENT_ERROR" if is_query else "EXPRESSION_ERROR", error.code, error.message) from error
        if has_query:
            self.session.remember(Result(["VALUE"], [(value.data,)], [value.duck]))
            self.row_count.value = Value(None, "BIGINT")
        return value._replace(own_offset=type_text.startswith("TIMESTAMP_TZ")) if type_text else value

    def _sql(self, text, binds=True):
        self.row_count.value, counted = Value(None, "BIGINT"), self.row_count.value
        variables = self.names.new_child({"SQLROWCOUNT": Variable("NUMBER", counted)}) if binds else None
        try:
            result = yield from self.session.steps(text, variables)
        except SqlError as error:
            raise _Raised("STATEMENT_ERROR", error.code, error.message) from error
        self.row_count.value = Value(result.affected, "BIGINT")
        return result

    def _execute(self, text):
        yield from self._sql(self._value(text).data or "", binds=False)

    def _block(self, declarations, body, handlers):
        yield from self.steps([*declarations, Step("guarded", (body, handlers), None)])

    def _guarded(self, body, handlers):
        try:
            yield from self.steps(body)
        except _Raised as raised:
            handler = next((steps for names, steps in handlers if any(self._catches(n, raised) for n in names)), None)
            if handler is None:
                raise
            code, message = Variable("NUMBER", Value(raised.code, "BIGINT")), Variable("TEXT", Value(raised.message))
            outer, self.handling = self.handling, raised
            try:
                yield from self.steps(handler, {"SQLCODE": code, "SQLERRM": message})
            finally:
                self.handling = outer

    def _catches(self, name, raised):
        return name == "OTHER" or (name == raised.name and self.names.get(name) is raised.declared)

    def _exception(self, name, code, message):
        self.names[name] = Variable("EXCEPTION", (code, message))

    def _declare(self, name, type_text, text):
        if type_text == "RESULTSET":
            value = text and (yield from self._sql(text))
        else:
            value = self._value(text or "NULL", type_text)
        inferred = type_text or ("FLOAT" if value.duck.startswith("DECIMAL") else Type(value.duck).name)
        self.names[name] = Variable(inferred, value)

    def _assign(self, name, text):
        variable = self.names[name]
        is_query = variable.type == "RESULTSET"
        variable.value = (yield from self._sql(text)) if is_query else self._value(text, variable.type)

    def _if(self, branches):
        for condition, body in branches:
            if condition is None or self._value(condition, "BOOLEAN").data:
                yield from self.steps(body)
                return

    def _loop(self, rounds, body):
        try:
            for declared in rounds:
                yield from self.steps(body, declared)
        except _Break:
            return

    def _for_rows(self, name, source, body):
        result = self._result_set(source)
        rows = (dict(zip(result.columns, map(Value, row, result.types), strict=True)) for row in result.rows)
        return self._loop(({name: Variable(None, row)} for row in rows), body)

    def _for_range(self, name, first, last, body):
        first, last = self._value(first, "NUMBER").data, self._value(last, "NUMBER").data
        if None in (first, last):
            raise NotImplementedError("a FOR loop with a NULL bound")
        return self._loop(({name: Variable("NUMBER", Value(n, "BIGINT"))} for n in range(first, last + 1)), body)

    def _while(self, condition, body):
        def rounds():
            while self._value(condition, "BOOLEAN").data:
                yield {}

        return self._loop(rounds(), body)

    def _break(self):
        raise _Break

    def _null(self):
        pass

    def _raise(self, name):
        if name:
            raise _Raised(name, *self.names[name].value, self.names[name])
        raise self.handling or NotImplementedError("RAISE without a name outside a handler")

    def _result_set(self, name):
        if not self.names[name].value:
            raise NotImplementedError("reading a RESULTSET that was given no query")
        return self.names[name].value

    def _return_table(self, name):
        raise _Return(self._result_set(name))

    def _return(self, text):
        value = self._value(text)
        raise _Return(Result(["anonymous block"], [(value.data,)], [value.duck]))
