"""pipeline-guardian init"""

import shutil
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from pipeline_guardian.answers.diagnose import facts_of, readable_errors
from pipeline_guardian.answers.suggestions import suggestions_for
from pipeline_guardian.collect.set_up import set_up
from pipeline_guardian.commands.shared.errors import CommandError
from pipeline_guardian.commands.shared.live import read_scope
from pipeline_guardian.commands.shared.output import Output
from pipeline_guardian.commands.shared.private_files import check_writable, write_privately
from pipeline_guardian.commands.shared.request import add_evidence_arguments, request_of
from pipeline_guardian.commands.shared.settings import SETTINGS_FILE
from pipeline_guardian.render.settings_file import render_settings

SUMMARY = "write settings for an account, and print the set-up of a scheduled check; changes nothing in Snowflake"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, default=Path(SETTINGS_FILE), metavar="PATH", help="default: %(default)s"
    )
    add_evidence_arguments(parser)


def run(arguments: Namespace) -> Iterator[Output]:
    path: Path = arguments.output
    if path.is_file():
        raise CommandError(f"{path} exists already, and was left alone. Name another file with -o.")
    if arguments.pseudonymize:
        raise CommandError("Settings need the real names. Leave out --pseudonymize.")
    check_writable(path)
    request = request_of(arguments)
    with readable_errors():
        suggestions = suggestions_for(facts_of(request.evidence(), request.as_of, request.settings))
    write_privately(path, render_settings(suggestions))
    command = Path(shutil.which("pipeline-guardian") or "pipeline-guardian")
    yield f"Wrote {path}. Read it, then set up the check in five steps. Replace whatever is in <angle brackets>.\n\n"
    yield "\n".join(set_up(read_scope(suggestions.needed_databases), command, path.resolve())) + "\n"
