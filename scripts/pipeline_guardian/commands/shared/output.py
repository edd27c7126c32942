"""What a command gives its front end to print, and its notes on standard error."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from pipeline_guardian.commands.shared.errors import Exit
from pipeline_guardian.evidence.privacy.labels import without_secrets
from pipeline_guardian.render.index import plain

if TYPE_CHECKING:
    from rich.text import Text

# No terminal says how wide an agent's answer may be.
WIDTH_FOR_AGENTS = 160


class Screen(Struct, frozen=True):
    # Takes the terminal's width.
    render: Callable[[int], "Text"]
    replaces_the_last: bool = False


# Text is printed as it is. Any other Struct, a dict or a list is printed as JSON.
Output = str | Screen | Struct | dict[str, Any] | list[str] | Exit


def note(message: str, *, redacted: bool = False) -> None:
    line = plain(message if redacted else without_secrets(message))
    sys.stderr.write(line + "\n")  # in one write: threads report side by side
