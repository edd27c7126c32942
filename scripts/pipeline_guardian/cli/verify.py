"""pipeline-guardian verify"""

import math
from argparse import ArgumentParser, Namespace
from typing import Any

from pipeline_guardian.answers.diagnose import check_the_fix, incident_before
from pipeline_guardian.answers.focus import focus
from pipeline_guardian.cli.exits import CommandError, Exit
from pipeline_guardian.cli.inputs import read_inputs
from pipeline_guardian.cli.live import add_live_arguments, collect_receipt, read_scope, refuse_unused_scope
from pipeline_guardian.cli.output import write_json, write_page
from pipeline_guardian.cli.settings import add_reading_arguments, settings_of
from pipeline_guardian.evidence.formats.documents import Named
from pipeline_guardian.model.reports.diagnosis import Report

SUMMARY = "test an incident's post-fix invariants against newer evidence"

_EXITS = {"mended": Exit.OK, "still_broken": Exit.GATE_FAILED, "worse": Exit.GATE_FAILED}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("before", metavar="BEFORE", help="the incident's evidence, or its saved report")
    parser.add_argument("after", nargs="*", metavar="AFTER", help="newer evidence; with -c, it is collected")
    parser.add_argument("--format", choices=["text", "json"], default="text", help="default: %(default)s")
    parser.add_argument("--json", dest="format", action="store_const", const="json", help="same as --format json")
    parser.add_argument("--incident", action="append", default=[], metavar="ID", help="only this one, by id or number")
    add_reading_arguments(parser)
    add_live_arguments(parser)
    parser.set_defaults(row_budget=math.inf)  # a repeated file shows only beside every earlier load


def run(arguments: Namespace) -> Exit:
    if not arguments.after and not arguments.connection:
        raise CommandError("no newer evidence was given. Name it after BEFORE, or collect it with -c NAME.")
    settings = settings_of(arguments)
    before = incident_before(read_inputs([arguments.before]), settings)
    after = read_inputs(arguments.after) if arguments.after else []
    if arguments.connection:
        after.append(Named("the receipt", _collected(focus(before, incidents=arguments.incident), arguments)))
    else:
        refuse_unused_scope(arguments)
    verification = check_the_fix(before, after, as_of=arguments.as_of, settings=settings, incidents=arguments.incident)
    if arguments.format == "json":
        write_json(verification)
    else:
        from pipeline_guardian.render.verification import render_verification

        write_page(lambda width: render_verification(verification, width))
    return _EXITS.get(verification.result, Exit.NOT_ESTABLISHED)


def _collected(before: Report, arguments: Namespace) -> dict[str, Any]:
    from pipeline_guardian.api.collecting import scope_for_verifying

    scope = scope_for_verifying(before, read_scope(arguments), reach_the_onset=not arguments.since)
    return collect_receipt(arguments, scope)
