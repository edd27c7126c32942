"""pipeline-guardian trace"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pipeline_guardian.answers.trace.tracing import trace
from pipeline_guardian.commands.shared.errors import Exit
from pipeline_guardian.commands.shared.output import WIDTH_FOR_AGENTS, Output, Screen
from pipeline_guardian.commands.shared.request import Names, Request, Session, add_evidence_arguments, request_of
from pipeline_guardian.model.memory import Memory
from pipeline_guardian.model.reports.trace import Trace

SUMMARY = "whether a table is on time, and where its data stopped; exits 0 if it is, 1 if not, and 3 if unknown"
_EXITS = {"on_time": Exit.OK, "unknown": Exit.NOT_ESTABLISHED}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", help="a table or a view, with or without its database and schema")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--state", type=Path, metavar="PATH", help="a scheduled check's, for the backfills still owed")
    add_evidence_arguments(parser)


def run(arguments: Namespace) -> Iterator[Output]:
    memory = None
    if arguments.state:
        from pipeline_guardian.commands.shared.state_file import read_only_state

        _, memory = read_only_state(arguments.state)
    answer = _trace(request_of(arguments), arguments.table, memory)
    if arguments.json:
        yield answer
    else:
        from pipeline_guardian.render.trace import render_trace

        yield Screen(partial(render_trace, answer))
    yield _EXITS.get(answer.state, Exit.GATE_FAILED)


def tool(
    session: Session,
    table: str,
    evidence: str = "",
    paths: Names = None,
    connection: str = "",
    handle: str = "",
    as_of: str = "",
) -> str:
    """Whether a table or a view is on time, late, short, doubled or emptied, how old its data is, and where it
    stopped, with the change and the fix. Use it first when the user names a table. The evidence is as for analyze.
    """
    from pipeline_guardian.render.trace import render_trace

    request = session.request(evidence, paths, connection, handle, as_of=as_of)
    return session.answer(render_trace(_trace(request, table), WIDTH_FOR_AGENTS).plain, request)


def _trace(request: Request, table: str, memory: Memory | None = None) -> Trace:
    request.narrow_to(table, only_upstream=True)
    return trace(request.evidence(), table, as_of=request.as_of, settings=request.settings, memory=memory)
