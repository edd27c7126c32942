"""The one walk down the graph: each object's value follows from those of the objects before it."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.model.objects import Object

V = TypeVar("V")

# In the order of `Pipeline.parts`, a value goes round a cycle in two. A fixed number keeps the walk linear.
_ROUNDS_OF_A_CYCLE = 3


def walk(pipeline: Pipeline, value_of: Callable[[Object, Mapping[str, V]], V]) -> dict[str, V]:
    """`value_of` gets the values so far. They lack an earlier object only in the first round of a cycle."""
    values: dict[str, V] = {}
    for part in pipeline.parts:
        for node in part if len(part) == 1 else part * _ROUNDS_OF_A_CYCLE:
            values[node] = value_of(pipeline[node], values)
    return values
