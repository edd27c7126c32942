"""pipeline-guardian explain"""

from argparse import ArgumentParser, Namespace

from pipeline_guardian.answers.typed_names import unknown
from pipeline_guardian.cli.exits import Exit
from pipeline_guardian.cli.output import write_json, write_page

SUMMARY = "what a finding code or a cause means, and what to do about it"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("code", nargs="?", metavar="CODE", help="such as STREAM_STALE or quota; none lists them")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: Namespace) -> Exit:
    from pipeline_guardian.render.explanation import TERMS, explanation, render_explanation

    if arguments.code is None:
        write_json(TERMS) if arguments.json else print(*TERMS, sep="\n")
        return Exit.OK
    view = explanation(find_term(arguments.code))
    if arguments.json:
        write_json(view)
    else:
        write_page(lambda width: render_explanation(view, width))
    return Exit.OK


def find_term(typed: str) -> str:
    from pipeline_guardian.render.explanation import TERMS

    spelled = typed.replace("-", "_")
    term = next((each for each in (spelled.upper(), spelled.lower()) if each in TERMS), None)
    if term is None:
        raise unknown("code or cause", typed, TERMS)
    return term
