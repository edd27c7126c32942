"""Who reads each stream, and whose statements advance its offset."""

from collections import defaultdict

from msgspec import Struct, field

from pipeline_guardian.graph.links import EdgeRole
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
        read = pipeline.inputs(task, Stream, EdgeRole.DATA | EdgeRole.GATES)
        for stream in read:
            uses[stream.id].readers.append(task)
        statements = pipeline.statements_of(task)
        advanced = (stream for statement in statements if read for stream in streams_advanced_by(statement, pipeline))
        for node in {stream.id for stream in advanced}:
            uses[node].consumers.append(task)
        for name in (statement.subject for statement in statements if statement.verb is Verb.CREATE_STREAM):
            if name and (replaced := pipeline.find(name)):
                uses[replaced.id].reset = True
    return uses
