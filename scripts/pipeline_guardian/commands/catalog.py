"""The one list of commands, which the command line and the MCP server both read.

Each is the module of its name beside this one, and has:
- SUMMARY, its line in --help;
- add_arguments(parser);
- run(arguments), which yields what to print, and its exit code unless that is 0;
- tool(session, ...), if an agent may call it. The agent reads its docstring and its other parameters.
"""

from importlib import import_module
from types import ModuleType

COMMANDS = (
    "trace",
    "analyze",
    "collect",
    "impact",
    "verify",
    "status",
    "inspect",
    "history",
    "init",
    "explain",
    "doctor",
)


def load_command(name: str) -> ModuleType:
    """A run imports only its own command."""
    return import_module(f"{__package__}.{name}")
