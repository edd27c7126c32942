"""pipeline-guardian status"""

import gc
import sys
import time
from argparse import ArgumentParser, Namespace

from pipeline_guardian.answers.diagnose import diagnose, status_of
from pipeline_guardian.cli.exits import CommandError, Exit
from pipeline_guardian.cli.live import logged_in, read_scope, unless_empty, was_cut_short
from pipeline_guardian.cli.output import note, write_json, write_page
from pipeline_guardian.cli.reports import add_evidence_arguments, get_report
from pipeline_guardian.cli.settings import settings_of
from pipeline_guardian.evidence.formats.documents import Named
from pipeline_guardian.model.reports.diagnosis import Report

SUMMARY = "one line for each pipeline: state, last delivery, lag, and where it is stuck"

_SHORTEST_WAIT = 60


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--watch", action="store_true", help="with -c, refresh until Ctrl-C; keeps a warehouse running")
    parser.add_argument("--interval", type=int, default=_SHORTEST_WAIT, metavar="SECONDS", help="60 or more")
    add_evidence_arguments(parser)


def _show(report: Report, arguments: Namespace) -> None:
    if arguments.json:
        write_json(status_of(report))
    else:
        from pipeline_guardian.render.status import render_status

        write_page(lambda width: render_status(report, width), clear=arguments.watch)
    sys.stdout.flush()


def run(arguments: Namespace) -> Exit:
    if not arguments.watch:
        _show(get_report(arguments), arguments)
        return Exit.OK
    if not arguments.connection or arguments.paths or arguments.input:
        raise CommandError("--watch reads a live account. Give -c NAME, and no files.")
    wait, settings, scope = max(arguments.interval, _SHORTEST_WAIT), settings_of(arguments), read_scope(arguments)
    with logged_in(arguments) as account:
        while True:
            gc.collect()  # this loop runs for hours, with automatic collection off
            receipt = unless_empty(account.collect(scope))
            _show(diagnose([Named("the receipt", receipt)], settings=settings), arguments)
            if was_cut_short(receipt):
                return Exit.NOT_ESTABLISHED
            note(f"Refreshing every {wait} s, which keeps a warehouse running and billing. Ctrl-C stops it.")
            time.sleep(wait)
