"""The values that a fix needs and a report must not, or cannot, hold. Each stands in the SQL as `$name`."""

import re
from collections import Counter
from collections.abc import Callable

from msgspec import Struct

from pipeline_guardian.evidence.objects.exposed_secrets import may_be_a_credential
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.sql.masking.rewriting import HiddenValue
from pipeline_guardian.sql.quoting import QUOTED

_REFERENCE = regex(rf"{QUOTED}|(?<![\w$])\$(?P<name>[a-z][a-z0-9_]*)")


class Variable(Struct, frozen=True):
    name: str
    # What to put in, in words that hold no name and no quote.
    about: str
    # The query that shows its value.
    shown_by: str | None = None
    # A name that stands before it in that query's result.
    follows: str | None = None
    # As SQL. Only a script may print it.
    known_value: str | None = None
    # As SQL, where the operator need not set it.
    default: str | None = None
    # It holds a piece of a statement, such as a name, and not a value.
    is_sql: bool = False

    @property
    def placeholder(self) -> str:
        return self.default or f"<{self.about}>"


class Variables:
    """Those of one incident."""

    def __init__(self) -> None:
        self._by_name: dict[str, Variable] = {}
        self._hidden: dict[object, str] = {}
        self._counts: Counter[str] = Counter()

    def _add(self, variable: Variable) -> str:
        self._by_name[variable.name] = variable
        return f"${variable.name}"

    def _free_name(self, stem: str, *, is_numbered: bool = False) -> str:
        self._counts[stem] += 1
        return f"{stem}_{self._counts[stem]}" if is_numbered or self._counts[stem] > 1 else stem

    def ask(self, about: str, shown_by: str | None = None, *, is_sql: bool = True) -> str:
        """For what the evidence cannot tell."""
        stem = re.sub(r"^(?:its|the)_", "", re.sub(r"\W+", "_", about.partition(",")[0].lower()))
        return self._add(Variable(self._free_name(stem), about, shown_by, is_sql=is_sql))

    def option(self, name: str, about: str, default: str) -> str:
        return self._add(Variable(name, about, default=default))

    def hide(self, hidden: HiddenValue, shown_by: str) -> str:
        """Two literals that are known to be the same get one variable."""
        value = hidden.typed if hidden.typed and not may_be_a_credential(hidden.typed, hidden.follows) else None
        is_a_variable = hidden.kind == "value" and hidden.follows[:1] in (":", "$")
        key = hidden.typed or (hidden.follows if is_a_variable else object())
        if key not in self._hidden:
            name, about = self._free_name(hidden.kind, is_numbered=True), f"this {hidden.kind} in the original SQL"
            self._hidden[key] = self._add(Variable(name, about, shown_by, hidden.follows, value))
        return self._hidden[key]

    def used_in(self, sql: str) -> list[Variable]:
        names = dict.fromkeys(found["name"] for found in _REFERENCE.finditer(sql))
        return [self._by_name[name] for name in names if name in self._by_name]

    def split(self, sql: str) -> list[str | Variable]:
        pieces: list[str | Variable] = []
        done = 0
        for found in _REFERENCE.finditer(sql):
            if variable := self._by_name.get(found["name"]):
                pieces += sql[done : found.start()], variable
                done = found.end()
        return [*pieces, sql[done:]]

    def _filled(self, sql: str, fill: Callable[[Variable], str]) -> str:
        return "".join(piece if isinstance(piece, str) else fill(piece) for piece in self.split(sql))

    def with_placeholders(self, sql: str) -> str:
        return self._filled(sql, lambda variable: variable.placeholder)

    def with_known_values(self, sql: str) -> str:
        return self._filled(sql, lambda variable: variable.known_value or f"${variable.name}")
