"""Parses a Snowflake Scripting block. As in Snowflake, bad syntax or an undeclared name stops it before it starts."""

from collections import ChainMap
from functools import lru_cache
from typing import NamedTuple

from .dml import dml_plan
from .errors import compilation_error, invalid_identifier, syntax_error
from .lexer import Cursor
from .translate import expression_plan, query_plan
from .values import type_named

BUILT_IN_EXCEPTIONS = ("STATEMENT_ERROR", "EXPRESSION_ERROR", "OTHER")
_GLOBALS = ("SQLROWCOUNT", "SQLCODE", "SQLERRM")
_NOT_MODELLED = ("SQLFOUND", "SQLNOTFOUND", "SQLSTATE", "SQLID", "ACTIVITY_COUNT")


class Step(NamedTuple):
    verb: str
    arguments: tuple
    place: str


def is_block(cursor):
    after = cursor.peek(1)
    transaction = after.kind == "end" or after.key in (";", "TRANSACTION", "WORK")
    return cursor.sees("DECLARE") or (cursor.sees("BEGIN") and not transaction)


@lru_cache(1024)
def parse_block(text):
    cursor = Cursor(text)
    block = _Parser(cursor).step()
    cursor.take(";")
    if cursor.peek().kind != "end":
        raise syntax_error(cursor.peek().value)
    return block


class _Parser:
    def __init__(self, cursor):
        self.cursor, self.loops = cursor, 0
        self.names = ChainMap(dict.fromkeys(_GLOBALS, "VALUE"))

    def step(self):
        cursor = self.cursor
        before = cursor.text[: cursor.peek().start].split("\n")
        place = f"on line {len(before)} at position {len(before[-1])}"
        if is_block(cursor):
            verb, *arguments = self._block()
        elif cursor.peek(1).key == ":=":
            verb, *arguments = self._assignment()
        elif word := cursor.take("LET", "IF", "FOR", "WHILE", "BREAK", "RAISE", "RETURN", "NULL", "EXECUTE IMMEDIATE"):
            verb, *arguments = getattr(self, f"_{word.split()[0].lower()}")()
        else:
            verb, *arguments = "sql", self._sql()
        return Step(verb, tuple(arguments), place)

    def _need(self, phrase):
        if not self.cursor.take(phrase):
            raise syntax_error(self.cursor.peek().value or "<EOF>")

    def _steps(self, *stops, **declared):
        self.names, steps = self.names.new_child(declared), []
        while not steps or self.cursor.peek().key not in stops:
            if self.cursor.peek().key in stops or self.cursor.peek().kind == "end":
                raise syntax_error(self.cursor.peek().value or "<EOF>")
            steps.append(self.step())
            self._need(";")
        self.names = self.names.parents
        return steps

    def _known(self, name, *kinds):
        if name in _NOT_MODELLED:
            raise NotImplementedError(name)
        if self.names.get(name) not in kinds:
            raise invalid_identifier(name)
        return name

    def _expression(self, text):
        for kind, *details in expression_plan(text, scripting=True).slots:
            if kind in ("variable", "field"):
                self._known(details[0], "VALUE" if kind == "variable" else "ROW")
        return text

    def _sql(self):
        cursor, first = self.cursor, self.cursor.at
        verb = cursor.peek().key
        if verb in ("LOOP", "REPEAT", "CASE", "CONTINUE", "OPEN", "FETCH", "CLOSE", "EXIT", "AWAIT", "ASYNC"):
            cursor.give_up()
        cursor.until(";", "AS")
        if cursor.take("AS") and verb in ("CREATE", "ALTER") and is_block(cursor):  # a task's body
            _Parser(cursor).step()
        cursor.until(";")
        text, keys = cursor.since(first), [token.key for token in cursor.tokens[first : cursor.at]]
        if "->>" not in keys and verb in ("SELECT", "WITH"):
            query_plan(text, shown=True)
        elif "->>" not in keys and verb in ("INSERT", "UPDATE", "DELETE", "MERGE"):
            dml_plan(text)
        return text

    def _block(self):
        cursor, declarations, handlers = self.cursor, [], []
        self.names = self.names.new_child()
        if cursor.take("DECLARE"):
            while not cursor.sees("BEGIN"):
                declarations.append(Step((declared := self._declaration())[0], declared[1:], "in DECLARE"))
                self._need(";")
        self._need("BEGIN")
        body = self._steps("EXCEPTION", "END")
        if cursor.take("EXCEPTION"):
            while cursor.take("WHEN"):
                names = cursor.listed(cursor.identifier, "OR")
                cursor.expect("THEN", "EXIT THEN")
                names = [name if name in BUILT_IN_EXCEPTIONS else self._known(name, "EXCEPTION") for name in names]
                handlers.append((names, self._steps("WHEN", "END")))
        self._need("END")
        self.names = self.names.parents
        return "block", declarations, body, handlers

    def _declaration(self):
        cursor = self.cursor
        name = cursor.identifier()
        if name in self.names.maps[0]:
            raise compilation_error(f"Variable with name '{name}' declared twice.")
        if cursor.take("EXCEPTION"):
            self.names[name] = "EXCEPTION"
            return "exception", name, *self._exception()
        type_text, text = cursor.until("DEFAULT", ":=", ";").upper(), None
        if type_text == "RESULTSET":
            text = cursor.take("DEFAULT", ":=") and cursor.bracketed()
            if text and any(token.key == "->>" for token in Cursor(text).tokens):
                raise compilation_error("A RESULTSET cannot be declared and given a ->> chain at once.")
        else:
            if type_text:
                type_named(type_text)
            if cursor.take("DEFAULT", ":="):
                text = self._expression(cursor.until(";"))
            only = text and expression_plan(text, scripting=True).only_slot
            if not type_text and (not text or text.upper() == "NULL" or (only and only[0] == "field")):
                raise compilation_error(f"variable '{name}' cannot have its type inferred from initializer", 92228)
        self.names[name] = "RESULTSET" if type_text == "RESULTSET" else "VALUE"
        return "declare", name, type_text, text

    def _exception(self):
        cursor = self.cursor
        if not cursor.take("( -"):
            return -20000, ""
        number, _, message, _ = cursor.integer(), cursor.expect(","), cursor.string(), cursor.expect(")")
        if not 20000 <= number <= 20999 or '"' in message:
            raise compilation_error('An exception needs a number from -20999 to -20000, and no " in its message.')
        return -number, message

    def _let(self):
        return self._declaration()

    def _assignment(self):
        name = self._known(self.cursor.identifier(), "VALUE", "RESULTSET")
        self._need(":=")
        is_query = self.names[name] == "RESULTSET"
        return "assign", name, self.cursor.bracketed() if is_query else self._expression(self.cursor.until(";"))

    def _condition(self, keyword):
        if not self.cursor.sees("("):
            raise syntax_error(self.cursor.peek().value)
        condition = self._expression(self.cursor.bracketed())
        self._need(keyword)
        return condition

    def _if(self):
        branches = []
        while not branches or self.cursor.take("ELSEIF"):
            branches.append((self._condition("THEN"), self._steps("ELSEIF", "ELSE", "END")))
        if self.cursor.take("ELSE"):
            branches.append((None, self._steps("END")))
        self._need("END IF")
        return "if", branches

    def _loop(self, keyword, **declared):
        self.loops += 1
        body = self._steps("END", **declared)
        self.loops -= 1
        self._need(f"END {keyword}")
        return body

    def _for(self):
        cursor = self.cursor
        name, _ = cursor.identifier(), self._need("IN")
        if cursor.peek(1).key == "DO":
            source, _ = self._known(cursor.identifier(), "RESULTSET"), self._need("DO")
            return "for_rows", name, source, self._loop("FOR", **{name: "ROW"})
        if cursor.sees("REVERSE"):
            cursor.give_up()
        first, _, last, _ = cursor.until("TO", "DO"), cursor.expect("TO"), cursor.until("DO"), self._need("DO")
        return "for_range", name, self._expression(first), self._expression(last), self._loop("FOR", **{name: "VALUE"})

    def _while(self):
        return "while", self._condition("DO"), self._loop("WHILE")

    def _break(self):
        if not self.loops:
            raise syntax_error("BREAK")
        return ("break",)

    def _null(self):
        return ("null",)

    def _raise(self):
        return "raise", None if self.cursor.sees(";") else self._known(self.cursor.identifier(), "EXCEPTION")

    def _return(self):
        if self.cursor.take("TABLE ("):
            name, _ = self._known(self.cursor.identifier(), "RESULTSET"), self._need(")")
            return "return_table", name
        return "return", self._expression(self.cursor.until(";"))

    def _execute(self):
        text = self.cursor.until(";", "USING")
        if self.cursor.sees("USING"):
            self.cursor.give_up()
        return "execute", self._expression(text)
