"""What running each step of a task again would do."""

from enum import StrEnum, auto
from typing import NamedTuple

from pipeline_guardian.graph.consumption import streams_advanced_by
from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import Task
from pipeline_guardian.model.statements import IS_DDL, Statement, Verb


class WriteKind(StrEnum):
    KEYED_MERGE = auto()
    OVERWRITE = auto()
    TRACKED_COPY = auto()
    APPEND = auto()
    FORCED_COPY = auto()
    UNKNOWN = auto()

    @property
    def idempotent(self) -> bool:
        return self in (WriteKind.KEYED_MERGE, WriteKind.OVERWRITE, WriteKind.TRACKED_COPY)


class WriteStep(NamedTuple):
    write: WriteKind
    target: Name | None
    keys: tuple[str, ...] = ()
    # It reads a stream, so a retry gets only the rows that it has not committed.
    from_stream: bool = False
    # It commits before a later statement that can fail.
    survives_failure: bool = False


def can_fail(statement: Statement) -> bool:
    acts = statement.reads or statement.writes or statement.calls or statement.unknowns or statement.subject
    return bool(acts) or statement.verb is Verb.RAISE


def _write(statement: Statement, emptied: bool) -> WriteKind:
    if statement.verb is Verb.MERGE and statement.keys:
        return WriteKind.KEYED_MERGE
    if emptied or statement.clears or statement.verb in IS_DDL or statement.verb is Verb.DELETE:
        return WriteKind.OVERWRITE
    if statement.verb is Verb.LOAD:
        return WriteKind.FORCED_COPY if statement.forced else WriteKind.TRACKED_COPY
    return WriteKind.APPEND if statement.verb is Verb.INSERT else WriteKind.UNKNOWN


def write_steps(task: Task, pipeline: Pipeline) -> list[WriteStep]:
    body = pipeline.bodies.get(task.id)
    if body is None:
        return [WriteStep(WriteKind.UNKNOWN, None)]
    statements = pipeline.statements_of(task, with_handlers=False)
    last_fallible = max((index for index, step in enumerate(statements) if can_fail(step)), default=-1)
    commits = [index for index, step in enumerate(statements) if step.verb is Verb.COMMIT or step.verb in IS_DDL]
    last_commit = max((index for index in commits if index <= last_fallible), default=-1)
    steps: list[WriteStep] = []
    emptied: set[Name] = set()
    trimmed: set[Name] = set()
    for index, statement in enumerate(statements):
        survives = index < (last_commit if statement.in_transaction else last_fallible)
        if statement.calls or statement.unknowns or statement.verb is Verb.UNLOAD:
            steps.append(WriteStep(WriteKind.UNKNOWN, None, survives_failure=survives))
        for target in (name for name in statement.writes if name not in body.temporary):
            write = _write(statement, target in emptied)
            # Whether a DELETE clears the very window that the INSERT after it fills cannot be told from here.
            write = WriteKind.UNKNOWN if write is WriteKind.APPEND and target in trimmed else write
            from_stream = bool(streams_advanced_by(statement, pipeline))
            steps.append(WriteStep(write, target, statement.keys, from_stream, survives))
        emptied.update(statement.writes if statement.clears else ())
        trimmed.update(statement.writes if statement.verb is Verb.DELETE else ())
    return steps
