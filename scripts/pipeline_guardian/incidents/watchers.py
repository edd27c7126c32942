"""Who should hear of an incident: the dashboards that dbt's manifest names, and the alerts that are broken too."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from pipeline_guardian.graph.pipeline import Pipeline
from pipeline_guardian.model.findings import Finding, Trait
from pipeline_guardian.model.objects import Alert, Object

_MOST = 20


class Watchers:
    """Each watcher reads some nodes, and so depends on all that lies above them."""

    def __init__(self, pipeline: Pipeline, reading: Mapping[str, list[str]]) -> None:
        self._fed_by = {watcher: pipeline.upstream(nodes) for watcher, nodes in sorted(reading.items())}

    def below(self, objects: Iterable[Object]) -> list[str]:
        ids = {each.id for each in objects} if self._fed_by else set()
        return [each for each, above in self._fed_by.items() if each not in ids and any(node in above for node in ids)][
            :_MOST
        ]


def exposures_in(pipeline: Pipeline) -> Watchers:
    read_by: dict[str, list[str]] = defaultdict(list)
    for each in pipeline.all(Object):
        for exposure in each.model.exposures if each.model else ():
            read_by[exposure].append(each.id)
    return Watchers(pipeline, read_by)


def broken_alerts_among(findings: Iterable[Finding], pipeline: Pipeline) -> Watchers:
    broken = (
        each.subject for each in findings if isinstance(each.subject, Alert) and Trait.DOES_NOT_RUN in each.traits
    )
    return Watchers(pipeline, {each.id: list(pipeline.graph.pred[each.id]) for each in broken})
