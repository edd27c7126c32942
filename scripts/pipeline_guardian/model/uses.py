"""One thing that an object depends on, and how."""

from enum import Flag, auto
from typing import NamedTuple

from pipeline_guardian.model.changes import Domain
from pipeline_guardian.model.names import Name


class Relation(Flag):
    ITSELF = auto()
    READS = auto()
    WRITES = auto()
    # The source of a stream that it reads, or that it is.
    STREAMS_FROM = auto()
    CALLS = auto()
    # A stage, its integration, or a file format.
    LOADS_WITH = auto()
    # A warehouse, or its resource monitor.
    RUNS_ON = auto()
    RUNS_AS = auto()
    # A task that may have been its predecessor. Once that is dropped, no row says which it was.
    FOLLOWS = auto()
    # Another task that consumes its stream.
    SHARES_WITH = auto()
    # The account, and the database and schema of itself or of anything that it uses.
    LIVES_IN = auto()


class Use(NamedTuple):
    relation: Relation
    domain: Domain
    name: Name
