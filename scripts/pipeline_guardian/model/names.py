"""Snowflake names: how they fold, resolve and print."""

from collections import defaultdict
from collections.abc import Container
from typing import Generic, TypeVar

from pipeline_guardian.model.patterns import regex

# Exact parts, the object last. Fewer than three means the evidence did not say where it lives.
Name = tuple[str, ...]
T = TypeVar("T")

_PLAIN = regex(r"[A-Z_][A-Z0-9_$]*")
_PART = r'"(?:[^"]|"")++"|[^\s".,()\']++'
_PARTS = regex(rf"{_PART}|\.\.")
_NAME = regex(rf"(?:{_PART})(?:\.{{1,2}}(?:{_PART})){{0,2}}")
_LIST_ITEM = regex(r'(?:"[^"]*"|[^,])+')


def quoted(part: str) -> str:
    return '"' + part.replace('"', '""') + '"'


def printed(name: Name) -> str:
    """Join the parts, with quotes only on those that need them."""
    return ".".join(part if _PLAIN.fullmatch(part) else quoted(part) for part in name)


def free_id(name: Name, kind: str, taken: Container[str]) -> str:
    """A task or a pipe may share its name with a table. The later of the two carries its kind."""
    plain = printed(name)
    return f"{plain}#{kind}" if plain in taken else plain


def fold(part: str) -> str:
    return part[1:-1].replace('""', '"') if part.startswith('"') else part.upper()


def parse_name(text: str) -> Name | None:
    """Read a name as SQL would: unquoted parts fold, and DB..T is DB.PUBLIC.T."""
    text = text.strip()
    if not _NAME.fullmatch(text):
        return None
    name = tuple("PUBLIC" if part == ".." else fold(part) for part in _PARTS.findall(text))
    return name if len(name) <= 3 else None


def name_as_given(text: str) -> Name:
    """Like parse_name, but text that is not valid SQL is taken to be exact."""
    return parse_name(text) or tuple(part for part in text.strip().split(".", 2) if part) or (text,)


def split_list(text: str) -> list[str]:
    """Split on the commas that stand outside double quotes."""
    return [entry.strip() for entry in _LIST_ITEM.findall(text) if entry.strip()]


def qualify(name: Name, scope: Name) -> Name:
    """Complete a short name from a scope, which is (database, schema), (schema,) or empty."""
    if len(name) == 1:
        return scope + name
    if len(name) == 2 and len(scope) == 2:
        return scope[:1] + name
    return name


def may_be_the_same(name: Name, other: Name) -> bool:
    """They agree in every part that both have."""
    shared = min(len(name), len(other))
    return name[len(name) - shared :] == other[len(other) - shared :]


class NameIndex(Generic[T]):
    """Finds what a name may refer to when either side lacks its database or schema."""

    def __init__(self) -> None:
        self._exact: dict[Name, list[T]] = defaultdict(list)
        self._by_tail: dict[Name, list[T]] = defaultdict(list)

    def add(self, name: Name, value: T) -> None:
        self._exact[name].append(value)
        for start in range(1, len(name)):
            self._by_tail[name[start:]].append(value)

    def longer(self, name: Name) -> list[T]:
        return self._by_tail.get(name, [])

    def matches(self, name: Name) -> list[T]:
        shorter = [value for start in range(1, len(name)) for value in self._exact.get(name[start:], ())]
        return self._exact.get(name) or self.longer(name) or shorter
