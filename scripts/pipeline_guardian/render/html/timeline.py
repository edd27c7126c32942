"""Lays out an incident's runs and moments on one time axis. Places are percentages, so the text keeps its size."""

from collections.abc import Iterable
from typing import NamedTuple

from pipeline_guardian.model.reports.diagnosis import IncidentEntry
from pipeline_guardian.model.times import Instant, readable
from pipeline_guardian.render.index import Index, at_time, instant_of

_MOST_LANES = 12
_EDGE = 2.0
# A moment that is a run is drawn as one, however many runs have come since.
_OUTCOMES = {"last_success": "succeeded", "first_failure": "failed", "suspension": "suspended"}


class Mark(NamedTuple):
    x: float
    at: str
    what: str


class LeftOut(NamedTuple):
    """The stretch in which there were runs that the report does not list."""

    x: float
    width: float
    runs: int


class Lane(NamedTuple):
    node: str
    marks: list[Mark]
    left_out: LeftOut | None


class Timeline(NamedTuple):
    lanes: list[Lane]
    changes: list[Mark]
    onset: Mark | None
    axis: list[Mark]
    lanes_left_out: int


def _start(runs: list[Instant], moments: list[Instant], end: Instant) -> Instant:
    """Every moment is on the axis. One rare job must not squeeze them into less than a quarter of it."""
    first = min(moments, default=end)
    return min([first, *(at for at in runs if first >= end or at >= first - 3 * (end - first))])


def lay_out_timeline(nodes: Iterable[str], incident: IncidentEntry, index: Index) -> Timeline | None:
    moments = [moment for moment in incident.timeline if moment.event != "deadline"]
    runs = {node: summary for node in nodes if (summary := index.nodes[node].runs) and summary.recent}
    outcomes = [moment for moment in moments if moment.event in _OUTCOMES]
    lanes = list(dict.fromkeys([*(moment.node_id for moment in outcomes if moment.node_id), *runs]))
    if not lanes:
        return None
    times = [instant_of(at) for node in lanes[:_MOST_LANES] if node in runs for at, _ in runs[node].recent]
    fixed = [instant_of(at) for at in filter(None, [incident.onset, *(moment.at for moment in moments)])]
    end = max([*times, *fixed, instant_of(index.report.observed_at) if index.report.observed_at else 0.0])
    start = _start(times, fixed, end)

    def place(at: Instant) -> float:
        return round(_EDGE + (100 - 2 * _EDGE) * (at - start) / (end - start or 1), 2)

    def mark(at: str, what: str) -> Mark:
        return Mark(place(instant_of(at)), at_time(at), what)

    def lane(node: str) -> Lane:
        summary = runs.get(node)
        listed = [(at, outcome) for at, outcome in (summary.recent if summary else ()) if instant_of(at) >= start]
        first = instant_of(listed[0][0]) if listed else end
        own = [(moment.at, _OUTCOMES[moment.event]) for moment in outcomes if moment.node_id == node]
        extra = [(at, what) for at, what in own if what == "suspended" or instant_of(at) < first]
        left_out = None
        if summary and summary.total > len(summary.recent) and len(listed) == len(summary.recent):
            since = max(instant_of(summary.since) if summary.since else start, start)
            left_out = LeftOut(place(since), round(max(place(first) - place(since), 0), 2), summary.total - len(listed))
        return Lane(node, [mark(at, what) for at, what in [*extra, *listed]], left_out)

    return Timeline(
        [lane(node) for node in lanes[:_MOST_LANES]],
        [mark(moment.at, moment.what) for moment in moments if moment.event in ("change", "fix")],
        mark(incident.onset, "") if incident.onset else None,
        [Mark(place(at), readable(at)[5:-4], "") for at in (start, (start + end) / 2, end)],
        len(lanes[_MOST_LANES:]),
    )
