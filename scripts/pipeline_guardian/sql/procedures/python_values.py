"""What a Python expression may evaluate to, as far as lineage cares."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import count

from msgspec import Struct

from pipeline_guardian.model.names import Name
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.sql.tokens import HOLE

_MOST_TEXTS, _LONGEST = 16, 200_000
_PLACEHOLDERS = {"{": regex(r"\{(\w*)(?:[!:][^{}]*)?\}"), "%": regex(r"%(?:\((\w+)\))?[sdr]")}


class Texts(Struct, frozen=True):
    """A string: one for each way that the branches before it could have gone."""

    options: tuple[str, ...]


class Items(Struct, frozen=True):
    items: tuple["Value", ...]


class Entries(Items, frozen=True):
    """A dict. Its items are its keys, as in a loop."""

    values: tuple["Value", ...]

    def get(self, key: "Value") -> "Value":
        return self.values[self.items.index(key)] if key != UNKNOWN and key in self.items else UNKNOWN

    def view(self, method: str) -> Items:
        pairs = tuple(map(Items, zip(self.items, self.values, strict=True)))
        return Items({"keys": self.items, "values": self.values, "items": pairs}[method])


class DataFrame(Struct, frozen=True):
    """A Snowpark DataFrame, which reads nothing until it is written or collected."""

    reads: tuple[Name, ...] = ()
    # Set while it is still the table itself, which merge, update and delete write to.
    table: Name | None = None
    overwrites: bool = False


Value = Texts | Items | DataFrame
UNKNOWN = Texts((HOLE,))


def texts_of(value: Value) -> tuple[str, ...]:
    return value.options if isinstance(value, Texts) else (HOLE,)


def items_of(value: Value, *, alone: bool = False) -> Sequence[Value]:
    return value.items if isinstance(value, Items) else [value if alone else UNKNOWN]


def _bounded(options: Iterable[str]) -> Texts:
    distinct = tuple(dict.fromkeys(options))
    fits = 0 < len(distinct) <= _MOST_TEXTS and all(len(option) <= _LONGEST for option in distinct)
    return Texts(distinct) if fits else UNKNOWN


def either(values: Iterable[Value]) -> Value:
    distinct = list({id(value): value for value in values}.values())
    if len(distinct) == 1:
        return distinct[0]
    if frames := [value for value in distinct if isinstance(value, DataFrame)]:
        return DataFrame(tuple(dict.fromkeys(name for frame in frames for name in frame.reads)))
    if distinct and all(isinstance(value, Items) for value in distinct):
        return Items(tuple({id(element): element for value in distinct for element in items_of(value)}.values()))
    return _bounded(text for value in distinct for text in texts_of(value))


def concatenated(values: Iterable[Value]) -> Texts:
    result = Texts(("",))
    for value in values:
        result = _bounded(head + tail for head in result.options for tail in texts_of(value))
    return result


def joined(separator: Value, values: Iterable[Value]) -> Texts:
    return concatenated([part for value in values for part in (separator, value)][1:])


def formatted(template: Value, style: str, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Texts:
    given = {str(number): value for number, value in enumerate(arguments)} | dict(keywords)

    def fill(text: str) -> str:
        positions = count()

        def argument(found: re.Match[str]) -> str:
            options = texts_of(given.get(found[1] or str(next(positions)), UNKNOWN))
            return options[0] if len(options) == 1 and len(options[0]) * text.count(style) <= _LONGEST else HOLE

        return _PLACEHOLDERS[style].sub(argument, text)

    return _bounded(map(fill, texts_of(template)))
