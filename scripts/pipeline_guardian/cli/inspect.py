"""pipeline-guardian inspect"""

import math
from argparse import ArgumentParser, Namespace

from pipeline_guardian.answers.inspection import inspect, names_a_run
from pipeline_guardian.cli.exits import Exit
from pipeline_guardian.cli.inputs import gather_evidence
from pipeline_guardian.cli.output import write_json, write_page
from pipeline_guardian.cli.reports import add_evidence_arguments
from pipeline_guardian.cli.settings import settings_of
from pipeline_guardian.model.reports.inspection import Inspection

SUMMARY = "one object: its neighbours, runs, timings and pending work; or one run of its graph, step by step"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="an object, a query id, a RUN_ID or a GRAPH_RUN_GROUP_ID")
    parser.add_argument("--run", metavar="ID", help="trace this run of the object's graph")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_evidence_arguments(parser)
    parser.set_defaults(row_budget=math.inf)  # percentiles and traces need every run


def run(arguments: Namespace) -> Exit:
    view = _view(arguments)
    if arguments.json:
        write_json(view)
    else:
        from pipeline_guardian.render.inspection import render_inspection

        write_page(lambda width: render_inspection(view, width))
    return Exit.OK


def _view(arguments: Namespace) -> Inspection:
    has_a_scope = arguments.database or arguments.schema or arguments.object
    if arguments.connection and not has_a_scope and not names_a_run(arguments.name):
        arguments.object = [arguments.name]
    settings, documents = settings_of(arguments), gather_evidence(arguments)
    return inspect(documents, arguments.name, run=arguments.run, as_of=arguments.as_of, settings=settings)
