"""Finds the comments, strings, templates and regular expressions of JavaScript."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from pipeline_guardian.model.patterns import regex

_CODE = regex(
    r"""\s++|(?P<comment>//[^\n]*+|/\*.*?(?:\*/|\Z))
    |(?P<string>"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')|(?P<unclosed>["'][^\n]*+)
    |(?P<number>\d\w*+)|[\w$]++|\+\+|--|.""",
    re.VERBOSE | re.DOTALL,
)
_TEMPLATE_TEXT = regex(r"(?:[^`\\$]|\\.|\$(?!\{))*+(?:`|\$\{)?", re.DOTALL)
_REGEX = regex(r"/(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.){0,500}+\]){1,500}+/")
_BEFORE_A_VALUE = ("return", "typeof", "case", "in", "of", "else", "do", "throw", "void", "delete", "yield", "await")
_BEFORE_A_CONDITION = ("if", "while", "for")


class Region(NamedTuple):
    # comment, string, template, regex or number.
    kind: str
    start: int
    end: int


def regions(text: str) -> Iterator[Region]:
    """A template is given in pieces, around the code of its placeholders."""
    # What stood before each open bracket. "${" marks a placeholder.
    opened: list[str] = []
    position, previous, value_may_start = 0, "", True
    while token := _CODE.match(text, position):
        start, position, word = token.start(), token.end(), token[0]
        if token.lastgroup == "comment":
            yield Region("comment", start, position)
        if token.lastgroup == "comment" or word.isspace():
            continue
        closes = opened.pop() if word in (")", "}") and opened else ""
        if word == "`" or closes == "${":
            piece = _TEMPLATE_TEXT.match(text, position)
            position = piece.end() if piece else position
            yield Region("template", start, position)
            value_may_start = text.endswith("${", start, position)
            opened += ["${"] if value_may_start else []
        elif word == "/" and value_may_start and (regex := _REGEX.match(text, start)):
            position, value_may_start = regex.end(), False
            yield Region("regex", start, position)
        elif token.lastgroup:
            value_may_start = False
            yield Region("number" if token.lastgroup == "number" else "string", start, position)
        else:
            opened += [previous] if word in ("(", "{") else []
            ends_a_value = word in (")", "]", "++", "--") or word[0].isalnum() or word[0] in "_$"
            value_may_start = not ends_a_value or word in _BEFORE_A_VALUE or closes in _BEFORE_A_CONDITION
        previous = word
