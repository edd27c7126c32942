"""The gap for each statement of a file whose effect cannot be told."""

from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from pipeline_guardian.model.evidence import Gap
from pipeline_guardian.model.names import printed
from pipeline_guardian.model.projects import SqlFile
from pipeline_guardian.projects.running import Run, Unknown
from pipeline_guardian.projects.scripts import Placed

_UNKNOWN = {
    Unknown.TEMPLATED: ("their names are templated or built at run time", "Render the templates first."),
    Unknown.AMBIGUOUS: ("their names fit several deployed objects", "Qualify the names, or put USE SCHEMA above them."),
    Unknown.BUILT_AT_RUN_TIME: ("their SQL is built at run time", "Give the SQL that they run."),
    Unknown.RUNS_A_FILE: ("they run a file or a project from a stage", "Give that file too."),
    Unknown.HIDDEN_PROCEDURE: ("they call a procedure whose body cannot be read", "Give its CREATE PROCEDURE too."),
    Unknown.UNCLOSED: (
        "a quote, a comment or a block in them is never closed, and may hide the statements after it",
        "Close it. Inside a string, write a quote twice.",
    ),
    Unknown.NOT_SQL: ("they do not begin like any of Snowflake's statements", "Check them for a typing mistake."),
}


def unknown_statements(run: Run, files: Iterable[SqlFile]) -> Iterator[tuple[Unknown, Placed]]:
    """A file that a statement runs is no gap if it was given too."""
    given = {PurePosixPath(each.path).name for each in files}
    for why, statement in run.unknown:
        if why is not Unknown.RUNS_A_FILE or PurePosixPath(statement.command.tokens[3].text).name not in given:
            yield why, statement


def not_evaluated(why: Unknown, statement: Placed) -> Gap:
    because, remedy = _UNKNOWN[why]
    name = statement.command.name if why is Unknown.AMBIGUOUS else None
    subject = f"{printed(name)} ({statement.place})" if name else str(statement.place)
    return Gap(f"These statements were not evaluated, because {because}", remedy, subject)
