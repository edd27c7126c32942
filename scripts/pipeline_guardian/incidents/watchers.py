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
        ids = {obj.id for obj in objects} if self._fed_by else set()
        fed = [watcher for watcher, above in self._fed_by.items() if any(node in above for node in ids)]
        return [watcher for watcher in fed if watcher not in ids][:_MOST]


def exposures_in(pipeline: Pipeline) -> Watchers:
    read_by: dict[str, list[str]] = defaultdict(list)
    for obj in pipeline.all(Object):
        for exposure in obj.model.exposures if obj.model else ():
            read_by[exposure].append(obj.id)
    return Watchers(pipeline, read_by)


def broken_alerts_among(findings: Iterable[Finding], pipeline: Pipeline) -> Watchers:
    of_alerts = (finding for finding in findings if isinstance(finding.subject, Alert))
    broken = (finding.subject.id for finding in of_alerts if Trait.DOES_NOT_RUN in finding.traits)
    return Watchers(pipeline, {alert: list(pipeline.graph.pred[alert]) for alert in broken})
