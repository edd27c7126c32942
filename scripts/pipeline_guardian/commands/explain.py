"""pipeline-guardian explain"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from functools import partial

from pipeline_guardian.answers.typed_names import unknown
from pipeline_guardian.commands.shared.output import WIDTH_FOR_AGENTS, Output, Screen
from pipeline_guardian.commands.shared.request import Session
from pipeline_guardian.render.explanation import TERMS, explanation, render_explanation

SUMMARY = "what a finding code or a cause means, and what to do about it"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("code", nargs="?", metavar="CODE", help="such as STREAM_STALE or quota; none lists them")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: Namespace) -> Iterator[Output]:
    if arguments.code is None:
        yield list(TERMS) if arguments.json else "\n".join(TERMS) + "\n"
    else:
        view = explanation(_term(arguments.code))
        yield view if arguments.json else Screen(partial(render_explanation, view))


def tool(session: Session, code: str) -> str:
    """What a finding code such as STREAM_STALE, or a cause such as quota, means, and what to do about it."""
    return render_explanation(explanation(_term(code)), WIDTH_FOR_AGENTS).plain


def _term(typed: str) -> str:
    spelled = typed.replace("-", "_")
    term = next((term for term in (spelled.upper(), spelled.lower()) if term in TERMS), None)
    if term is None:
        raise unknown("code or cause", typed, TERMS)
    return term
