"""Finds the SQL that a JavaScript procedure passes to Snowflake."""

import re
from bisect import bisect_right
from collections.abc import Mapping

from pipeline_guardian.model.names import Name
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.statements import Script
from pipeline_guardian.sql.procedures.javascript_regions import regions
from pipeline_guardian.sql.scanner import Session, line_starts_in
from pipeline_guardian.sql.statements.variables import StringVariables
from pipeline_guardian.sql.tokens import HOLE, Token, Tokens, Type, escaped

_TOKEN = regex(
    r"""\s++|//[^\n]*+|/\*.*?(?:\*/|\Z)
    |"(?P<double>(?:[^"\\\n]|\\.)*+)"?|'(?P<single>(?:[^'\\\n]|\\.)*+)'?|`(?P<template>(?:[^`\\]|\\.)*+)`?
    |(?P<name>[A-Za-z_$][\w$]*+)|(?P<mark>\d\w*+|\+=|\+\+|=>|[=!]==?|.)""",
    re.VERBOSE | re.DOTALL,
)
_PLACEHOLDER = regex(r"\$\{([^{}]*+)\}")
_ESCAPE = regex(r"\\(.)", re.DOTALL)
_ENDS_EXPRESSION = (";", ",", ")", "]", "}")
_LONGEST_EXPRESSION, _LONGEST_CALL = 2000, 50


def scan_javascript(text: str, scope: Name, arguments: Mapping[str, str] | None = None) -> Script:
    return _Walker(text, scope, arguments).walk()


def _tokenize(text: str) -> Tokens:
    tokens: list[Token] = []
    offset = 0
    regex_ends = {region.start: region.end for region in regions(text) if region.kind == "regex"}
    while match := _TOKEN.match(text, offset):
        group, offset = match.lastgroup, match.end()
        offset = regex_ends.get(match.start(), offset)
        if group == "name":
            tokens.append(Token(Type.NAME, match[0], match[0], (match[0],), match.start()))
        elif group == "mark":
            tokens.append(Token(Type.MARK, match[0], offset=match.start()))
        elif group:
            tokens += _string(match[group], template=group == "template")
    return Tokens(tokens)


def _string(text: str, *, template: bool) -> list[Token]:
    """A template becomes the concatenation that it stands for."""
    tokens: list[Token] = []
    for index, piece in enumerate(_PLACEHOLDER.split(text) if template else [text]):
        if index % 2:
            tokens += [Token(Type.MARK, "+"), Token(Type.NAME, "", piece, (piece.strip(),)), Token(Type.MARK, "+")]
        else:
            tokens.append(Token(Type.STRING, "", _ESCAPE.sub(lambda found: escaped(found[1]), piece)))
    return tokens


class _Walker:
    def __init__(self, text: str, scope: Name, arguments: Mapping[str, str] | None) -> None:
        self._tokens, self._line_starts = _tokenize(text), line_starts_in(text)
        self._session, self._variables = Session(scope, len(text)), StringVariables(arguments)
        # By the variable that holds a prepared statement: which of the session's statements it is.
        self._prepared: dict[str, range] = {}
        # Functions that only pass their first argument on as sqlText. Their callers hold the SQL.
        self._wrappers: set[str] = set()
        self._wrapper_sinks: set[int] = set()

    def walk(self) -> Script:
        tokens = self._tokens
        self._find_wrappers()
        handler_end = 0
        for index, token in enumerate(tokens.items):
            following = tokens.word(index + 1)
            self._session.in_handler = index < handler_end
            if token.word == "catch":
                block = tokens.after(index + 1) if following == "(" else index + 1
                handler_end = max(handler_end, tokens.after(block))
            elif token.text == "sqlText" and following in (":", ",", "}"):
                if index not in self._wrapper_sinks:
                    self._prepare_or_run(index, self._expression(index + 2 if following == ":" else index))
            elif token.word == "execute" and tokens.word(index - 2) in self._prepared:
                self._place(self._prepared[tokens.word(index - 2)], index, index + 1)
            elif token.word in self._wrappers and following == "(" and tokens.word(index - 1) != "function":
                self._place(self._run(self._expression(index + 2)), index, tokens.after(index + 1) - 1)
            elif token.type is Type.NAME and following in ("=", "+=") and tokens.word(index - 1) != ".":
                self._assign(index)
            elif token.word == "push" and following == "(" and tokens[index - 2].type is Type.NAME:
                self._variables.assign(tokens.word(index - 2), self._variables.join(self._expression(index + 2), "+"))
            elif token.word == "of" and tokens[index - 1].type is Type.NAME:
                for text in self._variables.take(tokens.word(index + 1)):
                    self._variables.assign(tokens.word(index - 1), text)
            elif token.word in ("forEach", "map") and following == "(" and tokens[index - 2].type is Type.NAME:
                for text in self._variables.take(tokens.word(index - 2)):
                    self._variables.assign(tokens.word(tokens.skip(index + 1, "(", "function")), text)
        return tuple(self._session.statements)

    def _find_wrappers(self) -> None:
        tokens = self._tokens
        function = parameter = ""
        for index, token in enumerate(tokens.items):
            if token.word == "function" and tokens.word(index + 2) == "(":
                function, parameter = tokens.word(index + 1), tokens.word(index + 3)
            elif token.word == "=" and tokens.word(opening := tokens.skip(index + 1, "function")) == "(":
                if opening > index + 1 or tokens.word(tokens.after(opening)) == "=>":
                    function, parameter = tokens.word(index - 1), tokens.word(opening + 1)
            elif token.word == "=" and tokens.word(index + 2) == "=>":
                function, parameter = tokens.word(index - 1), tokens.word(index + 1)
            elif token.text == "sqlText" and function:
                value = index + 2 if tokens.word(index + 1) == ":" else index
                if tokens.word(value) == parameter and tokens.word(value + 1) in (",", "}"):
                    self._wrappers.add(function)
                    self._wrapper_sinks.add(index)

    def _expression(self, start: int) -> Tokens:
        """Up to the next separator, or to where a line with no semicolon gives way to the next."""
        tokens, index = self._tokens, start
        while index < len(tokens) and tokens.word(index) not in _ENDS_EXPRESSION:
            if index - start > _LONGEST_EXPRESSION:
                return Tokens([])
            after_operand = tokens[index - 1].type is not Type.MARK or tokens.word(index - 1) in (")", "]")
            if index > start and after_operand and tokens[index].type is Type.NAME:
                break
            index = tokens.after(index)
        return tokens.between(start, min(index, start + _LONGEST_EXPRESSION))

    def _assign(self, index: int) -> None:
        tokens, name = self._tokens, self._tokens.word(index)
        if tokens.word(index + 1) == "+=":
            value = self._variables.last(name) + self._variables.join(self._expression(index + 2), "+")
            self._variables.assign(name, value, extends=True)
        elif tokens.word(index + 2) == "[":
            start = index + 3
            texts: list[str] = []
            while element := self._expression(start):
                texts.append(self._variables.join(element, "+"))
                start += len(element) + (tokens.word(start + len(element)) == ",")
            if tokens.word(start + 2) == "join":
                texts = [(tokens[start + 4].text if tokens[start + 4].type is Type.STRING else HOLE).join(texts)]
            for text in texts:
                self._variables.assign(name, text)
        else:
            self._variables.assign_expression(name, self._expression(index + 2), "+")

    def _prepare_or_run(self, sql_text: int, expression: Tokens) -> None:
        tokens, added = self._tokens, self._run(expression)
        near = range(sql_text, max(sql_text - _LONGEST_CALL, 0), -1)
        call = next((index for index in near if tokens.word(index) in ("execute", "createStatement")), sql_text)
        end = tokens.after(call + 1)
        self._place(added, call, end + 1 if tokens.word(end + 1) == "execute" else end - 1)
        if tokens.word(call) == "createStatement" and tokens.word(call - 3) == "=":
            self._prepared[tokens.word(call - 4)] = added

    def _place(self, numbers: range, first_token: int, last_token: int) -> None:
        """An error cites the line of the call that executes a statement."""
        first, last = (bisect_right(self._line_starts, self._tokens[at].offset) for at in (first_token, last_token))
        statements = self._session.statements
        for number in numbers[:_LONGEST_CALL]:
            statements[number] = replace(statements[number], lines=((first, max(first, last)),))

    def _run(self, expression: Tokens) -> range:
        """Gives the numbers of the statements that it adds."""
        before = len(self._session.statements)
        if expression.word(1) == "[" and expression.after(1) == len(expression):  # one of an array's statements
            expression = expression.between(0, 1)
        for text in self._variables.texts(expression, "+"):
            self._session.run(text or HOLE)
        return range(before, len(self._session.statements))
