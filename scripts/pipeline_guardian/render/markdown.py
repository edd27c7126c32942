"""Puts text from the evidence into Markdown so that it stays text."""

import re

from pipeline_guardian.model.patterns import regex
from pipeline_guardian.render.index import plain

# A dataset's name in backticks is ours. A lone backtick would turn the code that follows it inside out.
_MARKUP = regex(r"(?P<code>(?<!`)`\w+`(?!`))|[\\<`\[&|*]|(?<=\])\(|:(?=//)")


def code(text: str) -> str:
    return f"`{plain(text).replace('`', chr(39))}`"


def prose(text: str) -> str:
    """Ours, but with names in it, which must not become links or tags."""
    return _MARKUP.sub(lambda found: found["code"] or f"\\{found[0]}", plain(text))


def sql_block(text: str, indent: str) -> list[str]:
    """The fence is longer than any run of backticks in it."""
    fence = "`" * max([3, *(len(backticks) + 1 for backticks in re.findall(r"`+", text))])
    return [f"{indent}{line}" for line in (f"{fence}sql", *map(plain, text.split("\n")), fence)]
