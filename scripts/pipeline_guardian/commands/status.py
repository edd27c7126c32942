"""pipeline-guardian status"""

import gc
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial

from pipeline_guardian.answers.diagnose import diagnose, status_of
from pipeline_guardian.commands.shared.errors import CommandError, Exit
from pipeline_guardian.commands.shared.live import (
    live_account,
    unless_empty,
    was_cut_short,
)
from pipeline_guardian.commands.shared.output import WIDTH_FOR_AGENTS, Output, Screen, note
from pipeline_guardian.commands.shared.request import (
    Names,
    Session,
    add_evidence_arguments,
    request_of,
)
from pipeline_guardian.commands.shared.settings import settings_of
from pipeline_guardian.evidence.formats.documents import NamedInput
from pipeline_guardian.model.reports.diagnosis import Report

SUMMARY = "one line for each pipeline: state, last delivery, lag, and where it is stuck"

_SHORTEST_WAIT = 60


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--watch", action="store_true", help="with -c, refresh until Ctrl-C; keeps a warehouse running")
    parser.add_argument("--interval", type=int, default=_SHORTEST_WAIT, metavar="SECONDS", help="60 or more")
    add_evidence_arguments(parser)


def run(arguments: Namespace) -> Iterator[Output]:
    if not arguments.watch:
        yield _shown(request_of(arguments).report(), arguments)
        return
    if not arguments.connection or arguments.paths or arguments.input:
        raise CommandError("--watch reads a live account. Give -c NAME, and no files.")
    wait, settings, live = max(arguments.interval, _SHORTEST_WAIT), settings_of(arguments), live_account(arguments)
    live = live.within(settings)
    with live.logged_in() as account:
        while True:
            gc.collect()  # this loop runs for hours, with automatic collection off
            receipt = unless_empty(account.collect(live.scope))
            yield _shown(diagnose([NamedInput("the receipt", receipt)], settings=settings), arguments)
            if was_cut_short(receipt):
                yield Exit.NOT_ESTABLISHED
                return
            note(f"Refreshing every {wait} s, which keeps a warehouse running and billing. Ctrl-C stops it.")
            time.sleep(wait)


def _shown(report: Report, arguments: Namespace) -> Output:
    if arguments.json:
        return status_of(report)
    from pipeline_guardian.render.status import render_status

    return Screen(partial(render_status, report), arguments.watch)


def tool(
    session: Session,
    handle: str = "",
    evidence: str = "",
    paths: Names = None,
    connection: str = "",
    databases: Names = None,
    as_of: str = "",
) -> str:
    """One line for each pipeline: its state, last delivery, lag, and where it is stuck. The evidence is as for
    analyze.
    """
    from pipeline_guardian.render.status import render_status

    request = session.request(evidence, paths, connection, handle, databases=databases, as_of=as_of)
    return session.answer(render_status(request.report(), WIDTH_FOR_AGENTS).plain, request)
