"""pipeline-guardian doctor"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from pipeline_guardian.commands.shared.errors import Exit
from pipeline_guardian.commands.shared.live import (
    add_connection_arguments,
    live_account,
)
from pipeline_guardian.commands.shared.output import Output
from pipeline_guardian.render.doctor import render_doctor

SUMMARY = "what a role can see in a live account, and the GRANT that closes each hole"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--pseudonymize", action="store_true", help="leave out the role's and the databases' names too")
    add_connection_arguments(parser)


def run(arguments: Namespace) -> Iterator[Output]:
    live = live_account(arguments)
    with live.logged_in() as account:
        checkup = account.doctor(live.scope, hide_names=arguments.pseudonymize)
    yield checkup if arguments.json else render_doctor(checkup)
    yield Exit.NOT_ESTABLISHED if checkup.holes else Exit.OK
