"""pipeline-guardian inspect"""

import math
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial

from pipeline_guardian.answers.inspection import inspect, names_a_run
from pipeline_guardian.commands.shared.output import WIDTH_FOR_AGENTS, Output, Screen
from pipeline_guardian.commands.shared.request import Names, Request, Session, add_evidence_arguments, request_of
from pipeline_guardian.model.reports.inspection import Inspection

SUMMARY = "one object: its neighbours, runs, timings and pending work; or one run of its graph, step by step"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="an object, a query id, a RUN_ID or a GRAPH_RUN_GROUP_ID")
    parser.add_argument("--run", metavar="ID", help="trace this run of the object's graph")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_evidence_arguments(parser)
    parser.set_defaults(row_budget=math.inf)  # percentiles and traces need every run


def run(arguments: Namespace) -> Iterator[Output]:
    inspection = _inspection(request_of(arguments), arguments.name, arguments.run)
    if arguments.json:
        yield inspection
    else:
        from pipeline_guardian.render.inspection import render_inspection

        yield Screen(partial(render_inspection, inspection))


def tool(
    session: Session,
    name: str,
    handle: str = "",
    evidence: str = "",
    paths: Names = None,
    connection: str = "",
    run: str = "",
    as_of: str = "",
) -> str:
    """One object's neighbours, runs, timings and pending work, or one run of its graph, step by step.

    `name` is an object or a query id, and `run` the id of one of its runs. The evidence is as for analyze.
    """
    from pipeline_guardian.render.inspection import render_inspection

    request = session.request(evidence, paths, connection, handle, as_of=as_of)
    request.rescope(row_budget=math.inf)
    return session.answer(render_inspection(_inspection(request, name, run or None), WIDTH_FOR_AGENTS).plain, request)


def _inspection(request: Request, name: str, run: str | None) -> Inspection:
    if not names_a_run(name):
        request.narrow_to(name)
    return inspect(request.evidence(), name, run=run, as_of=request.as_of, settings=request.settings)
