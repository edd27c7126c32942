"""Lines of styled text, wrapped to a terminal's width."""

import textwrap

from rich.text import Text

from pipeline_guardian.model.patterns import regex
from pipeline_guardian.render.index import plain

SEVERITY_STYLES = {"critical": "bold white on red", "high": "bold red", "medium": "bold yellow", "low": "bold"}
# A break inside quotes would change the name that the query asks about.
_SQL_WORD = regex(r"""(?:'(?:[^'\\]|\\.)*'|"[^"]*"|\S)+""")


class Page:
    """Nothing here is parsed as markup, and all of it passes through plain()."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.text = Text(no_wrap=True, overflow="ignore")

    def blank(self) -> None:
        self.text.append("\n")

    def line(self, text: str, style: str = "", first: str = "", rest: str | None = None, mark: str = "") -> None:
        """Wrap text under a hanging prefix. `mark` styles its first word."""
        rest = " " * len(first) if rest is None else rest
        width, indents = max(self.width, len(first) + 20, len(rest) + 20), (" " * len(first), " " * len(rest))
        wrapper = textwrap.TextWrapper(width, *indents, break_on_hyphens=False)
        for number, line in enumerate(wrapper.wrap(plain(text)) or [""]):
            part = line[len(rest if number else first) :]
            self.text.append(rest if number else first, "dim")
            head = part.partition(" ")[0] if mark and not number else ""
            self.text.append(head, mark).append(part[len(head) :], style).append("\n")

    def heading(self, text: str) -> None:
        self.blank()
        self.line(text, "bold")

    def bullets(self, title: str, lines: list[str], bullet: str = " - ") -> None:
        """Nothing at all, if there are no lines."""
        if lines:
            self.heading(title)
        for line in lines:
            self.line(line, first=bullet)

    def sql(self, statement: str, indent: str) -> None:
        lines = [""]
        for word in _SQL_WORD.findall(plain(f"{statement};")):
            if lines[-1] and len(indent) + len(lines[-1]) + len(word) >= self.width:
                lines.append("")
            lines[-1] += f" {word}" if lines[-1] else word
        for line in lines:
            self.text.append(f"{indent}{line}\n", "cyan")

    def verbatim(self, text: str, indent: str, style: str = "") -> None:
        """Unwrapped, so that no part of a comment lands on a line of its own."""
        for line in text.split("\n"):
            self.text.append(f"{indent}{plain(line)}\n", style)
