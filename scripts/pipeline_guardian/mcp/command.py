"""pipeline-guardian mcp"""

import gc
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from importlib.util import find_spec

from pipeline_guardian.commands.catalog import COMMANDS, load_command
from pipeline_guardian.commands.shared.errors import CommandError, Exit
from pipeline_guardian.commands.shared.output import Output
from pipeline_guardian.commands.shared.settings import add_reading_arguments, settings_of
from pipeline_guardian.mcp.session import AgentSession
from pipeline_guardian.mcp.sources import AllowedSources
from pipeline_guardian.model.wording import listed

_TOOLS = {name: command.tool for name in COMMANDS if hasattr(command := load_command(name), "tool")}
SUMMARY = f"serve {listed(list(_TOOLS))} to an agent, over MCP on stdio"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folders", nargs="*", metavar="FOLDER", help="it may read files under these, and no others")
    parser.add_argument(
        "-c", "--connection", action="append", default=[], metavar="NAME", help="one that it may use; repeatable"
    )
    add_reading_arguments(parser)


def run(arguments: Namespace) -> Iterator[Output]:
    if find_spec("mcp") is None:
        raise CommandError(
            "the MCP server is an extra. Install it as you installed this tool, with [mcp] after the name or the path."
        )
    from pipeline_guardian.mcp.server import serve

    session = AgentSession(
        AllowedSources(arguments.folders, arguments.connection), settings_of(arguments), arguments.as_of
    )
    gc.enable()  # unlike the other commands, this one runs for hours
    serve(session, _TOOLS)
    yield Exit.OK
