"""Prints a user's statement with full table names, and with a stand-in for each value that must not leak."""

import re
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from pipeline_guardian.model.names import Name, may_be_the_same
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.statements import Statement, Verb
from pipeline_guardian.sql.literals import shapes_the_statement
from pipeline_guardian.sql.masking.display import FREE_TEXT
from pipeline_guardian.sql.quoting import QUOTED, identifier, literal
from pipeline_guardian.sql.statements.relations import Reads, name_at
from pipeline_guardian.sql.statements.variables import with_times
from pipeline_guardian.sql.tokens import HOLE, Tokens, Type, tokenize

# Such as 100 or 86400. A longer number may be an id or an amount.
_SMALL_OR_ROUND = r"\d\.\d{1,4}|\d{1,3}|10{1,9}|3600|86400|1440"
_NUMBER = regex(r"\d+(?:\.\d*)?(?:[eE][-+]?\d+)?\w*")
_STRING = regex(rf"{QUOTED}|\$\$[\s\S]*?\$\$")
# What a receipt leaves of a name in SQL that stands inside a string.
_BLANKED = r"x{2,}|x0[0-9a-f]*"
_BEFORE_A_TARGET = ("INTO", "UPDATE", "FROM", "TABLE", "TRUNCATE", "EXISTS")
# A text that is passed to one of these may be its key or its salt.
_TAKES_A_SECRET = regex(r"\w*(?:CRYPT|HMAC|SHA\d?|MD5|HASH)\w*")
_MOST_TOKENS_BACK = 40


class HiddenValue(NamedTuple):
    """A literal that may be a customer's value, or a variable of the task's."""

    kind: Literal["text", "number", "value"]
    # As it was typed. None for a variable, a secret, or what a receipt has masked.
    typed: str | None
    # The nearest name before it, to find it by.
    follows: str


class Rewrite:
    """`stand_in` gives the SQL in a hidden value's place. Text from a receipt `is_masked`: a 0 may be any digit."""

    def __init__(self, statement: Statement, stand_in: Callable[[HiddenValue], str], *, is_masked: bool) -> None:
        self.statement, self._stand_in, self._is_masked = statement, stand_in, is_masked
        self._source = with_times(statement.source, dict(statement.times)) if statement.times else statement.source
        self.tokens = tokens = Tokens(tokenize(self._source))
        target = self._target()
        has_its_own_from = statement.verb in (Verb.MERGE, Verb.UPDATE, Verb.DELETE)
        found = Reads(tokens, start=target.stop, is_query=has_its_own_from)
        self._replaced: dict[int, tuple[int, str]] = {}
        for place, name in found.places.items():
            self.replace(place, identifier(self._in_full(name)))
        if target:
            self.replace(target, identifier(statement.writes[0]))

    def _target(self) -> range:
        tokens = self.tokens
        for index in range(1, min(len(tokens), 9)) if self.statement.writes else ():
            name, end = name_at(tokens, index)
            if tokens.word(index - 1) in _BEFORE_A_TARGET and name and may_be_the_same(name, self.statement.writes[0]):
                return range(index, end)
        return range(0)

    def _in_full(self, name: Name) -> Name:
        fitting = (read for read in self.statement.reads if may_be_the_same(read, name))
        return name if len(name) == 3 else next(fitting, name)

    @property
    def is_legible(self) -> bool:
        names = (token.text for token in self.tokens.items if token.type is Type.NAME)
        is_blanked = self._is_masked and any(re.fullmatch(_BLANKED, name.rpartition(".")[2]) for name in names)
        return bool(self.tokens) and not self.statement.unknowns and not is_blanked

    def names(self) -> Iterator[str]:
        """Every word that may name something of the user's."""
        for token in self.tokens.items:
            yield from re.findall(r"\w+", token.text.upper()) if token.type is Type.STAGE else token.parts

    def replace(self, place: range, text: str) -> None:
        self._replaced[place.start] = place.stop, text

    def text(self, place: range | None = None) -> str:
        index, stop = (0, len(self.tokens)) if place is None else (place.start, place.stop)
        pieces: list[str] = []
        while index < stop:
            end, piece = self._replaced.get(index) or self._shown(index)
            pieces += [" " if pieces and not self._touches(index) else "", piece]
            index = end
        return "".join(pieces)

    def _touches(self, index: int) -> bool:
        previous, token = self.tokens[index - 1], self.tokens[index]
        if previous.word == "(" or token.word == ")":
            return True
        if Type.STRING in (previous.type, token.type):
            return token.word in (",", "::", "]") or previous.word == "["
        return previous.end == token.offset

    def _is_a_variable(self, index: int) -> bool:
        """As in `:since` or `$since`. A colon that follows a name leads into JSON."""
        tokens = self.tokens
        previous = tokens[index - 1]
        follows_a_value = previous.type is Type.NAME or previous.word in (")", "]") or previous.word[1:].isdecimal()
        is_a_path = follows_a_value and self._touches(index)
        return tokens.word(index) in (":", "$") and tokens[index + 1].type is Type.NAME and not is_a_path

    def _shown(self, index: int) -> tuple[int, str]:
        tokens, token = self.tokens, self.tokens[index]
        if self._is_a_variable(index):
            return index + 2, self._stand_in(HiddenValue("value", None, token.text + tokens[index + 1].text))
        is_a_secret = tokens.word(index - 1) in ("=", "=>") and FREE_TEXT.fullmatch(tokens.word(index - 2))
        if HOLE in token.text or token.word == "?" or (is_a_secret and token.type is not Type.NAME):
            return tokens.after(index), self._hidden(index, "value" if HOLE in token.text else "text", None)
        if token.type is Type.STAGE and (location := self.statement.location):
            path = token.text.partition("?")[0].partition("/")[2]
            return index + 1, f"@{identifier(location.stage)}" + (f"/{path}" if path else "")
        is_a_format = tokens.word(index - 2) in ("FORMAT_NAME", "FILE_FORMAT") and tokens.word(index - 1) in ("=", "=>")
        if is_a_format and (file_format := self.statement.file_format) and token.type is not Type.MARK:
            return index + 1, literal(identifier(file_format))
        if token.word in ("DATE", "TIME", "TIMESTAMP") and tokens[index + 1].type is Type.STRING:
            return index + 2, f"CAST({self._string(index + 1)} AS {token.word})"
        if token.type is Type.STRING:
            return index + 1, self._string(index)
        if is_a_secret and token.text.startswith('"') and len(token.parts) == 1:
            return index + 1, self._hidden(index, "text", None)
        return self._number(index) if token.text[0].isdigit() else (index + 1, token.text)

    def _hidden(self, index: int, kind: Literal["text", "number", "value"], typed: str | None) -> str:
        earlier = (self.tokens[index - back] for back in range(1, _MOST_TOKENS_BACK))
        follows = next((token.text for token in earlier if token.type is Type.NAME), "")
        return self._stand_in(HiddenValue(kind, typed, follows))

    def _string(self, index: int) -> str:
        tokens, text = self.tokens, self.tokens[index].text
        typed = _STRING.match(self._source, tokens[index].offset)
        is_a_key = tokens.word(index - 1) == "[" and text.isidentifier() and self._touches(index - 1)
        is_punctuation = len(text) <= 3 and not re.search(r"\w", text)
        is_blanked = self._is_masked and re.fullmatch(r"[x0\W]*[x0][x0\W]*", text)
        if (is_a_key or is_punctuation or shapes_the_statement(tokens, index)) and not is_blanked:
            return literal(text).replace("\t", r"\t").replace("\r", r"\r").replace("\n", r"\n")
        is_known = typed and not self._is_masked and not _TAKES_A_SECRET.fullmatch(self._function_around(index))
        return self._hidden(index, "text", typed[0] if typed and is_known else None)

    def _function_around(self, index: int) -> str:
        for _ in range(_MOST_TOKENS_BACK):
            index = self.tokens.before(index)
            if self.tokens.word(index) == "(" and self.tokens.word(index - 1) not in ("CONCAT", "TO_BINARY"):
                return self.tokens.word(index - 1)
        return ""

    def _number(self, index: int) -> tuple[int, str]:
        tokens, start = self.tokens, self.tokens[index].offset
        found = _NUMBER.match(self._source, start)
        typed, end = found[0] if found else tokens[index].text, index + 1
        while end < len(tokens) and tokens[end].offset < start + len(typed):
            end += 1
        is_harmless = re.fullmatch(_SMALL_OR_ROUND, typed) or shapes_the_statement(tokens, index)
        if is_harmless and not (self._is_masked and not typed.strip("0.")):
            return end, typed
        return end, self._hidden(index, "number", None if self._is_masked else typed)
