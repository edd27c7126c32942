"""pipeline-guardian analyze"""

import json
import sys
from argparse import ArgumentParser, Namespace

from pipeline_guardian.answers.diagnose import script_for
from pipeline_guardian.answers.focus import focus
from pipeline_guardian.answers.gate import judge
from pipeline_guardian.answers.saved_reports import read_report
from pipeline_guardian.cli.exits import CommandError, Exit
from pipeline_guardian.cli.inputs import gather_evidence, read_document
from pipeline_guardian.cli.output import note, write_json, write_page
from pipeline_guardian.cli.reports import add_evidence_arguments, get_report
from pipeline_guardian.cli.settings import settings_of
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
    parser.add_argument("--format", choices=FORMATS, default="text", help="default: text; the script's is json")
    parser.add_argument("--json", dest="format", action="store_const", const="json", help="same as --format json")
    parser.add_argument("--incident", action="append", default=[], metavar="ID", help="only this one, by id or number")
    parser.add_argument("--details", action="store_true", help="in text, show every finding, step, table and gap")
    parser.add_argument("--runbook", action="store_true", help="add the SQL of each step; changes are commented out")
    add_gate_arguments(parser)
    _add_schedule_arguments(parser)
    add_evidence_arguments(parser)


def _add_schedule_arguments(parser: ArgumentParser) -> None:
    schedule = parser.add_argument_group("on a schedule")
    memory = schedule.add_mutually_exclusive_group()
    memory.add_argument("--state", metavar="PATH", help="a file in which each run remembers its report for the next")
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
        "--notify-on", choices=SEVERITIES, default="medium", help="the least severity to post; default: %(default)s"
    )


def add_gate_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--fail-on",
        choices=SEVERITIES,
        help="exit 1 on a finding this severe or worse, and 3 on evidence that was not all read",
    )
    parser.add_argument("--allow-incomplete", action="store_true", help="with --fail-on, never exit 3")


def run(arguments: Namespace) -> Exit:
    if arguments.only_new and not (arguments.previous or arguments.state):
        raise CommandError("--only-new needs --previous REPORT or --state PATH.")
    if arguments.notify and arguments.previous:
        raise CommandError("--notify must remember what was delivered. Give --state PATH in place of --previous.")
    previous = read_report(read_document(arguments.previous).value, arguments.previous) if arguments.previous else None
    # With -c, --object has already set the scope.
    objects = [] if arguments.connection else arguments.object
    if arguments.format == "sql":
        return _print_the_script(arguments, objects)
    if arguments.state or arguments.notify:
        from pipeline_guardian.cli.scheduled import ScheduledCheck

        scheduled = ScheduledCheck(arguments)
        report = scheduled.run(objects)
        is_established = scheduled.is_all_delivered and not (scheduled.too_old and arguments.fail_on)
        if scheduled.too_old:
            note(scheduled.too_old)
    else:
        report = focus(get_report(arguments, previous), incidents=arguments.incident, objects=objects)
        is_established = True
    write_report(report, arguments)
    if arguments.format == "text" and any(step.runbook for step in report.ordered_recovery):
        note("--format sql prints an incident's whole fix as one script to run.")
    code = gate(report, arguments, only_new=arguments.only_new)
    return Exit.NOT_ESTABLISHED if code is Exit.OK and not is_established else code


def _print_the_script(arguments: Namespace, objects: list[str]) -> Exit:
    if arguments.state or arguments.notify or arguments.previous:
        raise CommandError("--format sql is for a person to run once, so leave out --state, --notify and --previous.")
    settings, documents = settings_of(arguments), gather_evidence(arguments)
    report, script = script_for(
        documents, as_of=arguments.as_of, settings=settings, incidents=arguments.incident, objects=objects
    )
    sys.stdout.write(script)
    if len(report.incidents) > 1:
        note(f"This is the fix of the first of {len(report.incidents)} incidents. --incident picks another.")
    return gate(report, arguments)


def write_report(report: Report, arguments: Namespace) -> None:
    """Each view is imported only when it is used."""
    match arguments.format:
        case "json":
            write_json(report)
        case "text" if arguments.details:
            from pipeline_guardian.render.details import render_details

            write_page(lambda width: render_details(report, width))
        case "postmortem":
            from pipeline_guardian.render.postmortem import render_postmortem

            sys.stdout.write(render_postmortem(report))
        case "text":
            from pipeline_guardian.render.text import render_text

            write_page(lambda width: render_text(report, width, with_sql=arguments.runbook))
        case "brief":
            from pipeline_guardian.render.brief import render_brief

            sys.stdout.write(render_brief(report))
        case "html":
            from pipeline_guardian.render.html.page import render_html

            sys.stdout.write(render_html(report))
        case "mermaid":
            from pipeline_guardian.render.mermaid import render_mermaid

            sys.stdout.write(render_mermaid(report))
        case "sarif":
            from pipeline_guardian.render.code_review import sarif_of

            write_json(sarif_of(report))
        case "github":
            from pipeline_guardian.render.code_review import render_annotations

            sys.stdout.write(render_annotations(report))
        case "slack" | "pagerduty":
            from pipeline_guardian.render.messages import messages_of
            from pipeline_guardian.render.services import payload_for

            for message in messages_of(report, only_new=arguments.only_new):
                print(json.dumps(payload_for(arguments.format, message)))
        case "junit":
            from pipeline_guardian.render.junit import render_junit

            sys.stdout.write(
                render_junit(report, arguments.fail_on or "high", allow_incomplete=arguments.allow_incomplete)
            )


def gate(report: Report, arguments: Namespace, *, only_new: bool = False) -> Exit:
    if not arguments.fail_on:
        return Exit.OK
    result = judge(report, arguments.fail_on, only_new=only_new, allow_incomplete=arguments.allow_incomplete)
    match result.outcome:
        case "failed":
            note(f"Gate failed: {result.reason}")
            return Exit.GATE_FAILED
        case "not_established":
            note(f"Not established. {result.reason} See --allow-incomplete.")
            return Exit.NOT_ESTABLISHED
        case "passed":
            return Exit.OK
