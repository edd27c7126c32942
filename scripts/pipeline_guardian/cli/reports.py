"""Gets the report that a command shows: a saved one, or one made from files or a live account."""

from argparse import ArgumentParser, Namespace

from pipeline_guardian.answers.diagnose import report_of
from pipeline_guardian.cli.inputs import gather_evidence
from pipeline_guardian.cli.live import add_live_arguments
from pipeline_guardian.cli.settings import add_reading_arguments, settings_of
from pipeline_guardian.model.reports.diagnosis import Report


def add_evidence_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="EVIDENCE", help="files or folders; standard input if none")
    parser.add_argument("--input", action="append", default=[], metavar="PATH", help="one more file or folder")
    add_reading_arguments(parser)
    add_live_arguments(parser)


def get_report(arguments: Namespace, previous: Report | None = None) -> Report:
    settings, documents = settings_of(arguments), gather_evidence(arguments)
    return report_of(documents, as_of=arguments.as_of, settings=settings, previous=previous)
