"""pipeline-guardian impact"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from pipeline_guardian.answers.impact import foresee, holds_a_plan, touched_by_the_change
from pipeline_guardian.cli.analyze import add_gate_arguments, gate, write_report
from pipeline_guardian.cli.exits import CommandError, Exit
from pipeline_guardian.cli.inputs import read_inputs, read_text
from pipeline_guardian.cli.live import add_connection_arguments, collect_receipt, read_containers
from pipeline_guardian.cli.output import write_page
from pipeline_guardian.cli.settings import add_reading_arguments, settings_of
from pipeline_guardian.evidence.formats.documents import Named
from pipeline_guardian.evidence.formats.pastes.decoding import whole_json
from pipeline_guardian.model.times import DAY

FORMATS = ("text", "json", "sarif", "github", "junit")
# Only definitions matter here, and a day's runs show what hidden procedures read.
SCOPE_OF_A_CHANGE: dict[str, Any] = {"length": DAY, "row_budget": 10_000}
SUMMARY = "say what a change will break, before it is deployed"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "changes", nargs="*", metavar="CHANGE", help="SQL files, folders of them, or a Terraform plan as JSON"
    )
    parser.add_argument(
        "--git-diff", metavar="BASE", help="the files that this branch changed; a folder in CHANGE narrows it"
    )
    parser.add_argument(
        "--against",
        action="append",
        default=[],
        metavar="EVIDENCE",
        help="what is deployed, repeatable; default: the repository at BASE, or the plan's own state",
    )
    parser.add_argument("--format", choices=FORMATS, default="text", help="default: text")
    parser.add_argument("--json", dest="format", action="store_const", const="json", help="same as --format json")
    parser.add_argument(
        "--runbook", action="store_true", help="add the SQL of the safe forms that have any, commented out"
    )
    add_gate_arguments(parser)
    add_reading_arguments(parser)
    add_connection_arguments(parser)


def run(arguments: Namespace) -> Exit:
    settings, (change, deployed) = settings_of(arguments), _both_sides(arguments)
    report = foresee(change, deployed, as_of=arguments.as_of, settings=settings)
    if arguments.format == "text":
        from pipeline_guardian.render.impact import render_impact

        write_page(lambda width: render_impact(report, width, with_sql=arguments.runbook))
    else:
        write_report(report, arguments)
    return gate(report, arguments)


def _both_sides(arguments: Namespace) -> tuple[list[Named], list[Named]]:
    if not (arguments.changes or arguments.git_diff):
        raise CommandError("no change was given. Name SQL files or a Terraform plan, or pass --git-diff BASE.")
    folders = [each for each in arguments.changes if arguments.git_diff and Path(each).is_dir()]
    change = [document for each in arguments.changes if each not in folders for document in read_change(each)]
    plans = list(filter(holds_a_plan, change))
    is_given = bool(arguments.against or arguments.connection)
    deployed = read_inputs(arguments.against) if arguments.against else [] if is_given else plans
    if arguments.git_diff:
        from pipeline_guardian.cli.git import Branch

        branch = Branch(arguments.git_diff, folders)
        change += branch.changes(has_a_plan=bool(plans))
        deployed += [] if is_given else branch.deployed()
    if arguments.connection:
        deployed.append(Named("the receipt", _collect(arguments, change)))
    elif flag := next((flag for flag in ("database", "schema", "role", "warehouse") if getattr(arguments, flag)), None):
        raise CommandError(f"--{flag} applies to a live account. Add -c NAME, or leave it out.")
    if not deployed:
        raise CommandError("what is deployed was not given. Add --against RECEIPT, -c NAME or --git-diff BASE.")
    return change, deployed


def read_change(path: str) -> list[Named]:
    if path != "-" and Path(path).is_dir():
        return read_inputs([path])
    return [change_in("standard input" if path == "-" else path, read_text(path))]


def change_in(name: str, text: str) -> Named:
    """What is not JSON is SQL, whatever it is called."""
    whole = whole_json(text)
    if whole is None and (name.endswith(".tf") or text.lstrip().startswith('{"')):
        raise CommandError(
            f"{name}: this is neither SQL nor whole JSON. For Terraform, give: terraform show -json PLAN"
        )
    return Named(name, {"sql_files": {name: text}} if whole is None else whole)


def _collect(arguments: Namespace, change: list[Named]) -> dict[str, Any]:
    from pipeline_guardian.collect.scope import Scope

    return collect_receipt(
        arguments, Scope(read_containers(arguments), **SCOPE_OF_A_CHANGE), touched_by_the_change(change)
    )
