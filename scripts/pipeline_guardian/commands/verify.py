"""pipeline-guardian verify"""

import math
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial

from pipeline_guardian.answers.diagnose import check_the_fix, incident_before
from pipeline_guardian.answers.focus import focus
from pipeline_guardian.commands.shared.errors import CommandError, Exit
from pipeline_guardian.commands.shared.inputs import read_inputs
from pipeline_guardian.commands.shared.live import (
    add_live_arguments,
    live_account_if_any,
)
from pipeline_guardian.commands.shared.output import WIDTH_FOR_AGENTS, Output, Screen
from pipeline_guardian.commands.shared.reporting import add_format_arguments
from pipeline_guardian.commands.shared.request import Names, Request, Session
from pipeline_guardian.commands.shared.settings import add_reading_arguments, settings_of
from pipeline_guardian.model.names import name_as_given
from pipeline_guardian.model.reports.diagnosis import Report
from pipeline_guardian.model.reports.verification import Verification
from pipeline_guardian.model.timestamps import parse_time

SUMMARY = "test an incident's post-fix invariants against newer evidence"

_EXITS = {"mended": Exit.OK, "still_broken": Exit.GATE_FAILED, "worse": Exit.GATE_FAILED}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("before", metavar="BEFORE", help="the incident's evidence, or its saved report")
    parser.add_argument("after", nargs="*", metavar="AFTER", help="newer evidence; with -c, it is collected")
    add_format_arguments(parser, ("text", "json"))
    parser.add_argument("--incident", action="append", default=[], metavar="ID", help="only this one, by id or number")
    add_reading_arguments(parser)
    add_live_arguments(parser)
    parser.set_defaults(row_budget=math.inf)  # a repeated file shows only beside every earlier load


def run(arguments: Namespace) -> Iterator[Output]:
    if not arguments.after and not arguments.connection:
        raise CommandError("no newer evidence was given. Name it after BEFORE, or collect it with -c NAME.")
    settings, live = settings_of(arguments), live_account_if_any(arguments)
    before = incident_before(read_inputs([arguments.before]), settings)
    after = Request(read_inputs(arguments.after) if arguments.after else [], live, settings, arguments.as_of)
    verification = _verification(before, after, arguments.incident, reach_the_onset=not arguments.since)
    if arguments.format == "json":
        yield verification
    else:
        from pipeline_guardian.render.verification import render_verification

        yield Screen(partial(render_verification, verification))
    yield _EXITS.get(verification.result, Exit.NOT_ESTABLISHED)


def tool(
    session: Session,
    before: str,
    after: str = "",
    paths: Names = None,
    connection: str = "",
    as_of: str = "",
    incident: str = "",
) -> str:
    """Test whether an incident is fixed, missed rows included.

    `before` is the incident's handle, or its evidence as text. The newer evidence is `after` (text or a handle),
    `paths`, or is collected through `connection`. `as_of` is the time of the newer evidence. `incident` (an id
    or a number) judges that one alone.
    """
    from pipeline_guardian.render.verification import render_verification

    earlier = session.request(before)
    report = incident_before(earlier.evidence(), earlier.settings, as_of=earlier.as_of)
    request = session.request(after, paths, connection, as_of=as_of)
    request.rescope(row_budget=math.inf)
    verification = _verification(report, request, [incident] if incident else [], reach_the_onset=True)
    return session.answer(render_verification(verification, WIDTH_FOR_AGENTS).plain, request)


def _verification(before: Report, after: Request, incidents: list[str], *, reach_the_onset: bool) -> Verification:
    """Collects the incidents' objects and their graph, back to the onset. One that is gone is an unknown, no error."""
    judged = focus(before, incidents=incidents)
    if after.live and after.live.scope.whole_account:
        names = {name_as_given(finding.node_id.partition("#")[0]) for finding in judged.findings}
        after.rescope(objects=tuple(sorted(names)), objects_may_be_gone=True)
    if after.live and reach_the_onset:
        onsets = (parse_time(incident.onset)[0] for incident in judged.incidents if incident.onset)
        after.rescope(reach_back_to=min(onsets, default=None))
    return check_the_fix(before, after.evidence(), as_of=after.as_of, settings=after.settings, incidents=incidents)
