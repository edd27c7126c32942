"""Finds the tables that a statement reads."""

from collections import Counter
from collections.abc import Callable

from msgspec import Struct, field

from pipeline_guardian.model.names import Name, parse_name
from pipeline_guardian.sql.tokens import HOLE, Tokens, Type

BUILT_AT_RUN_TIME = "a name or a statement is built at run time"

# Gives the text that a variable holds, with HOLE for whatever is not known.
Lookup = Callable[[str], str]

_ENDS_FROM = frozenset(
    ["WHERE", "GROUP", "HAVING", "QUALIFY", "ORDER", "UNION", "EXCEPT", "MINUS", "INTERSECT", "CONNECT", "SET"]
)
_NOT_A_TABLE = frozenset(["SELECT", "WITH", "VALUES", "DUAL", "UNNEST"])


def _unknown(variable: str) -> str:
    return HOLE


def name_at(tokens: Tokens, index: int, lookup: Lookup = _unknown) -> tuple[Name | None, int]:
    """Read a name, plain or inside IDENTIFIER() or TABLE(). None means that it is only known at run time."""
    token = tokens[index]
    if token.word in ("IDENTIFIER", "TABLE") and tokens.word(index + 1) == "(":
        end = tokens.after(index + 1)
        inner = tokens[end - 2]
        text = HOLE
        if inner.type is Type.STRING and end == index + 4:
            text = inner.text
        elif inner.type is Type.NAME and end <= index + 5:
            text = lookup(inner.parts[0])
        return (None if HOLE in text else parse_name(text)), end
    usable = token.type is Type.NAME and HOLE not in token.text and len(token.parts) <= 3 and all(token.parts)
    return (token.parts if usable else None), index + 1


class _Level(Struct):
    """The state of one level of brackets."""

    is_query: bool = False
    in_from: bool = False
    in_with: bool = False
    expects_table: bool = False
    ctes: list[str] = field(default_factory=list)
    # The CTE whose body this is. Its name means the real table until a UNION makes it recursive.
    defines: str | None = None


class Reads:
    """Walks a statement from `start`, collecting `names`, `boundaries` and whether any name was `dynamic`."""

    def __init__(self, tokens: Tokens, lookup: Lookup = _unknown, start: int = 0, *, is_query: bool = False) -> None:
        self.names: list[Name] = []
        self.boundaries: list[Name] = []
        self.dynamic = False
        # Where each name stands.
        self.places: dict[range, Name] = {}
        self._tokens = tokens
        self._lookup = lookup
        self._levels = [_Level(is_query=is_query)]
        self._ctes: Counter[str] = Counter()
        index = start
        while index < len(tokens):
            index = self._table(index) if self._levels[-1].expects_table else self._keyword(index)

    def _keyword(self, index: int) -> int:
        tokens, level = self._tokens, self._levels[-1]
        word = tokens.word(index)
        if word in ("(", "[", "{"):
            self._levels.append(_Level())
        elif word in (")", "]", "}"):
            self._close()
        elif word == "SELECT":
            level.is_query, level.in_from, level.in_with = True, False, False
        elif word == "WITH" or (word == "," and level.in_with):
            return self._cte(index + 1)
        elif word in ("FROM", "USING") and level.is_query and self._opens_a_from(index, level):
            level.in_from = level.expects_table = True
        elif word == "JOIN" or (word == "," and level.in_from):
            level.expects_table = level.in_from
        elif word in _ENDS_FROM or (word == "WHEN" and tokens.word(tokens.skip(index + 1, "NOT")) == "MATCHED"):
            level.in_from = False
            if word == "UNION" and level.defines:
                self._declare(level, level.defines)
        return index + 1

    def _opens_a_from(self, index: int, level: _Level) -> bool:
        """FROM is also part of IS DISTINCT FROM, and of NTH_VALUE(...) FROM FIRST."""
        word = self._tokens.word
        if word(index) == "USING":
            return not level.in_from
        if word(index - 1) == "DISTINCT":
            return word(index - 2) not in ("IS", "NOT")
        return not (word(index + 1) in ("FIRST", "LAST") and word(index + 2) in ("OVER", "IGNORE", "RESPECT"))

    def _cte(self, index: int) -> int:
        tokens = self._tokens
        name = tokens.skip(index, "RECURSIVE")
        keyword = tokens.after(name + 1) if tokens.word(name + 1) == "(" else name + 1
        if tokens[name].type is not Type.NAME or not tokens.has_at(keyword, "AS", "("):
            return index
        self._levels[-1].in_with = True
        self._levels.append(_Level(defines=tokens[name].parts[0]))
        return keyword + 2

    def _declare(self, level: _Level, name: str) -> None:
        level.ctes.append(name)
        self._ctes[name] += 1

    def _close(self) -> None:
        if len(self._levels) > 1:
            closed = self._levels.pop()
            self._ctes.subtract(closed.ctes)
            if closed.defines:
                self._declare(self._levels[-1], closed.defines)

    def _table(self, index: int) -> int:
        tokens, level = self._tokens, self._levels[-1]
        token = tokens[index]
        if token.word == "LATERAL":
            return index + 1
        level.expects_table = False
        if token.word == "(":
            self._levels.append(_Level(in_from=True, expects_table=True))
            return index + 1
        if token.type is not Type.NAME or token.word in _NOT_A_TABLE:
            level.in_from = level.in_from and token.word not in ("VALUES", "WITH")
            return index
        if token.word == "DYNAMIC_TABLE_REFRESH_BOUNDARY":
            self._record(index + 2, self.boundaries)
            return index + 1
        if token.word == "SEMANTIC_VIEW" and tokens.word(index + 1) == "(":
            self._record(index + 2, self.names)
            return tokens.after(index + 1)
        wrapper = token.word == "IDENTIFIER" or (token.word == "TABLE" and tokens.word(index + 3) != "(")
        if tokens.word(index + 1) == "(" and not wrapper:  # a table function
            return index + 1
        return self._record(index, self.names)

    def _record(self, index: int, into: list[Name]) -> int:
        name, end = name_at(self._tokens, index, self._lookup)
        if name is None:
            self.dynamic = True
        elif len(name) > 1 or not self._ctes[name[0]]:
            into.append(name)
            self.places[range(index, end)] = name
        return end
