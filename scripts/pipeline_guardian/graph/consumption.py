"""Who reads each stream, and whose statements advance its offset."""

from collections import defaultdict

from msgspec import Struct, field

from pipeline_guardian.graph.links import Role
from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.model.objects import Stream, Task
from pipeline_guardian.model.statements import ADVANCES_STREAMS, Statement, Verb


class StreamUse(Struct):
    # Tasks that read it or are gated on it.
    readers: list[Task] = field(default_factory=list)
    consumers: list[Task] = field(default_factory=list)
    # A task replaces the stream, which empties it without DML.
    reset: bool = False


def streams_advanced_by(statement: Statement, pipeline: Pipeline) -> list[Stream]:
    if statement.verb not in ADVANCES_STREAMS:
        return []
    return pipeline.behind_views(filter(None, map(pipeline.find, statement.reads)), Stream)


def stream_uses(pipeline: Pipeline) -> dict[str, StreamUse]:
    uses: dict[str, StreamUse] = defaultdict(StreamUse)
    for task in pipeline.all(Task):
        read = pipeline.inputs(task, Stream, Role.DATA | Role.GATES)
        for stream in read:
            uses[stream.id].readers.append(task)
        body = pipeline.bodies.get(task.id)
        statements = body.statements if body else []
        consumed = {stream.id for each in statements if read for stream in streams_advanced_by(each, pipeline)}
        for node in consumed:
            uses[node].consumers.append(task)
        for each in statements:
            if each.verb is Verb.CREATE_STREAM and each.subject and (replaced := pipeline.find(each.subject)):
                uses[replaced.id].reset = True
    return uses
