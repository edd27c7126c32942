"""pipeline-guardian analyze"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from pipeline_guardian.answers.diagnose import script_for
from pipeline_guardian.answers.focus import focus
from pipeline_guardian.answers.saved_reports import read_report
from pipeline_guardian.commands.shared.errors import CommandError, Exit
from pipeline_guardian.commands.shared.inputs import read_document
from pipeline_guardian.commands.shared.output import WIDTH_FOR_AGENTS, Output, note
from pipeline_guardian.commands.shared.reporting import add_format_arguments, add_gate_arguments, formatted, gate
from pipeline_guardian.commands.shared.request import (
    Names,
    Session,
    add_evidence_arguments,
    request_of,
)
from pipeline_guardian.model.reports.diagnosis import Report
from pipeline_guardian.model.reports.fields import SEVERITIES

FORMATS = (
    "text",
    "json",
    "sql",
    "brief",
    "html",
    "mermaid",
    "junit",
    "postmortem",
    "sarif",
    "github",
    "slack",
    "pagerduty",
)
SUMMARY = "diagnose evidence: where to look first, why, and what to do in what order"


def add_arguments(parser: ArgumentParser) -> None:
    add_format_arguments(parser, FORMATS, "; the script's is json")
    parser.add_argument("--incident", action="append", default=[], metavar="ID", help="only this one, by id or number")
    parser.add_argument("--details", action="store_true", help="in text, show every finding, step, table and gap")
    parser.add_argument("--runbook", action="store_true", help="add the SQL of each step; changes are commented out")
    add_gate_arguments(parser)
    _add_schedule_arguments(parser)
    add_evidence_arguments(parser)


def _add_schedule_arguments(parser: ArgumentParser) -> None:
    schedule = parser.add_argument_group("on a schedule")
    memory = schedule.add_mutually_exclusive_group()
    memory.add_argument("--state", metavar="PATH", help="a file in which each run remembers what the next needs")
    memory.add_argument("--previous", metavar="REPORT", help="mark incidents new, ongoing or resolved against it")
    schedule.add_argument("--only-new", action="store_true", help="with either, fail only on what is new or worse")
    schedule.add_argument(
        "--notify",
        action="append",
        default=[],
        choices=("slack", "pagerduty"),
        help="post what is new, worse or resolved, to $SLACK_WEBHOOK_URL or with $PAGERDUTY_ROUTING_KEY; repeatable",
    )
    schedule.add_argument(
        "--notify-on", choices=SEVERITIES, help="the least to post; default: medium for Slack, high for PagerDuty"
    )


def run(arguments: Namespace) -> Iterator[Output]:
    if arguments.only_new and not (arguments.previous or arguments.state):
        raise CommandError("--only-new needs --previous REPORT or --state PATH.")
    if arguments.notify and arguments.previous:
        raise CommandError("--notify must remember what was delivered. Give --state PATH in place of --previous.")
    previous = read_report(read_document(arguments.previous).value, arguments.previous) if arguments.previous else None
    # With -c, --object has already set the scope.
    objects = [] if arguments.connection else arguments.object
    if arguments.format == "sql":
        yield from _script(arguments, objects)
        return
    if not arguments.state and not arguments.notify:
        report = focus(request_of(arguments).report(previous), incidents=arguments.incident, objects=objects)
        yield from _shown(report, arguments)
        yield gate(report, arguments, only_new=arguments.only_new)
        return
    from pipeline_guardian.commands.shared.scheduled import ScheduledCheck

    scheduled = ScheduledCheck(arguments)
    with scheduled.run(objects) as report:
        if scheduled.too_old:
            note(scheduled.too_old)
        yield from _shown(report, arguments)
        code = gate(report, arguments, only_new=arguments.only_new)
    is_established = scheduled.is_all_delivered and not (scheduled.too_old and arguments.fail_on)
    yield Exit.NOT_ESTABLISHED if code is Exit.OK and not is_established else code


def _shown(report: Report, arguments: Namespace) -> Iterator[Output]:
    yield formatted(report, arguments)
    if arguments.format == "text" and any(step.runbook for step in report.ordered_recovery):
        note("--format sql prints an incident's whole fix as one script to run.")


def _script(arguments: Namespace, objects: list[str]) -> Iterator[Output]:
    if arguments.state or arguments.notify or arguments.previous:
        raise CommandError("--format sql is for a person to run once, so leave out --state, --notify and --previous.")
    request = request_of(arguments)
    report, script = script_for(
        request.evidence(),
        as_of=request.as_of,
        settings=request.settings,
        incidents=arguments.incident,
        objects=objects,
    )
    yield script
    if len(report.incidents) > 1:
        note(f"This is the fix of the first of {len(report.incidents)} incidents. --incident picks another.")
    yield gate(report, arguments)


def tool(
    session: Session,
    evidence: str = "",
    paths: Names = None,
    connection: str = "",
    handle: str = "",
    databases: Names = None,
    since: str = "",
    as_of: str = "",
    incident: str = "",
    object: str = "",
    runbook: bool = False,
    details: bool = False,
) -> str:
    """Diagnose Snowflake tasks, streams, dynamic tables and pipes: what broke, what changed, which rows are
    missing, and the fix.

    Give `evidence` (pasted results or JSON, as text, unedited), `paths` (files or folders), a `connection`
    (narrowed by `databases`, and `since` such as 24h), or an earlier answer's `handle`. What comes with a handle
    is added to its evidence. `as_of` is the time of a paste, such as 2026-03-10T09:00:00Z. `incident` (an id or
    a number) or `object` (a name) narrows the answer. `runbook` adds the SQL of the fix, for a person to approve
    and run. `details` gives every finding, step and gap.
    """
    from pipeline_guardian.render.brief import AS_TOOLS, render_brief
    from pipeline_guardian.render.details import render_details

    request = session.request(evidence, paths, connection, handle, databases=databases, since=since, as_of=as_of)
    if runbook:
        request.settings["runbook"] = True
    if object:
        request.narrow_to(object)
    report = focus(request.report(), incidents=[incident] if incident else [], objects=[object] if object else [])
    text = render_details(report, WIDTH_FOR_AGENTS).plain if details else render_brief(report, AS_TOOLS)
    return session.answer(text, request)
