"""The names in the evidence, which an error message may repeat without giving anything away."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, cached_property

from pipeline_guardian.evidence.datasets.catalog import columns_that_hold
from pipeline_guardian.evidence.datasets.declaration import Holds
from pipeline_guardian.evidence.privacy.value_shapes import holds_a_shaped_value
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.sql.masking.code import mask_code
from pipeline_guardian.sql.procedures.languages import language_of

_NAME_COLUMNS = columns_that_hold(Holds.NAME) | {"qualified_name"}
_CODE_COLUMNS = columns_that_hold(Holds.SQL, Holds.QUERY, Holds.PROCEDURE, Holds.SIGNATURE)
_IDENTIFIER = regex(r"(?<![\w$])[A-Z_][\w$]*+")
_SIGN_OF_SQL = regex(r"^\(|\b(?:SELECT|INSERT|MERGE|UPDATE|DELETE|COPY|CALL|CREATE|ALTER|BEGIN)\s", re.IGNORECASE)
# Where the language was guessed wrong, these are literals.
_QUOTED = regex(r'"[^"\n]*+"|`[^`]*+`')
_SQL_IN_A_STRING = regex(
    r"""["`]\s*+((?:SELECT\s[^"`]{1,2000}?\sFROM|(?:INSERT|MERGE|COPY)\s++INTO|DELETE\s++FROM|UPDATE\s++\S++\s++SET)"""
    r"""\s[^"`]*+)""",
    re.IGNORECASE,
)


def _names_in_code(code: str) -> frozenset[str]:
    """Its objects, columns, functions and variables. A word in a literal or a comment is not a name."""
    language = language_of(code, None) or "SQL"
    if language == "SQL" and not _SIGN_OF_SQL.search(code):  # its literals cannot be told from its names
        return frozenset()
    texts = [(code, language), *((sql, "SQL") for sql in _SQL_IN_A_STRING.findall(code))]
    bare = " ".join(mask_code(text, language, lambda _: None) or "" for text, language in texts)
    return frozenset(_IDENTIFIER.findall(_QUOTED.sub(" ", bare).upper()))


class ObjectNames:
    """`cells` gives the distinct values of a column. They are read only once an error needs them."""

    def __init__(self, cells: Callable[[str], Iterable[object]]) -> None:
        self._cells = cells
        self._names_in = cache(_names_in_code)
        self._is_in_code = cache(self._search_code)

    def _texts(self, columns: Iterable[str]) -> set[str]:
        return {cell for column in columns for cell in self._cells(column) if isinstance(cell, str)}

    @cached_property
    def _listed(self) -> frozenset[str]:
        names = {name.upper() for name in self._texts(_NAME_COLUMNS)}
        return frozenset(names).union(*(name.split(".") for name in names))

    @cached_property
    def _code_by_word(self) -> dict[str, list[str]]:
        """Telling names from literals is slow, so it is done only for code that has the word at all."""
        index = defaultdict(list)
        for code in self._texts(_CODE_COLUMNS):
            for word in set(_IDENTIFIER.findall(code.upper())):
                index[word].append(code)
        return index

    def _search_code(self, word: str) -> bool:
        return any(word in self._names_in(code) for code in self._code_by_word.get(word, ()))

    def _has(self, part: str) -> bool:
        return part.upper() in self._listed or (self._is_in_code(part.upper()) and not holds_a_shaped_value(part))

    def __contains__(self, text: object) -> bool:
        if not isinstance(text, str):
            return False
        parts = text.replace('"', "").split(".")
        # A name of three parts in a known schema is an object's, even if nothing lists it.
        return text.upper() in self._listed or all(map(self._has, parts[:2] if _is_qualified(text) else parts))


def _is_qualified(text: str) -> bool:
    return bool(re.fullmatch(r"(?:\w++\.){2}[A-Z_][A-Z0-9_$]*+", text)) and not holds_a_shaped_value(text)
