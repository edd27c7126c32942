"""pipeline-guardian history"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pipeline_guardian.answers.memory.past_incidents import history_in
from pipeline_guardian.commands.shared.output import Output, Screen
from pipeline_guardian.commands.shared.state_file import read_only_state

SUMMARY = "the incidents that a scheduled check has seen: when, how long, why, and which backfills are still owed"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="only those that began at this object, or reached it")
    parser.add_argument("--state", type=Path, required=True, metavar="PATH", help="the --state of the check")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: Namespace) -> Iterator[Output]:
    state, memory = read_only_state(arguments.state)
    history = history_in(memory, state.report.observed_at if state.report else None, arguments.name)
    if arguments.json:
        yield history
    else:
        from pipeline_guardian.render.history import render_history

        yield Screen(partial(render_history, history))
