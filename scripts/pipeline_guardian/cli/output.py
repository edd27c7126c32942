"""Writes to the terminal."""

import json
import sys

import msgspec

from pipeline_guardian.commands.shared.output import Output, Screen
from pipeline_guardian.model.reports.fields import as_dict

# Longer lines than this are hard to read, however wide the window.
_WIDEST = 110


def write(output: Output) -> None:
    if isinstance(output, Screen):
        output = _drawn(output)
    sys.stdout.write(output if isinstance(output, str) else _as_json(output))
    sys.stdout.flush()


def _as_json(value: object) -> str:
    """Asked to indent, the standard library takes five times as long."""
    value = as_dict(value) if isinstance(value, msgspec.Struct) else value
    text = json.dumps(value)
    try:
        text = msgspec.json.format(text, indent=2)
    except msgspec.DecodeError:  # half of a surrogate pair
        text = json.dumps(value, indent=2)
    return text + "\n"


def _drawn(screen: Screen) -> str:
    from rich.console import Console

    console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
    if screen.replaces_the_last:
        console.clear()
    with console.capture() as page:  # left to write by itself, rich exits with 1 on a closed pipe
        console.print(screen.render(min(console.width, _WIDEST)), end="")
    return page.get()
