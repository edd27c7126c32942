"""Loads that the copy history may have forgotten."""

from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.objects import Object, Pipe
from pipeline_guardian.rules.engine.facts import Facts


def pipes_with_forgotten_loads(table: Object, facts: Facts) -> list[Pipe]:
    """COPY_HISTORY() forgets a pipe's loads when it is recreated. The view keeps them, but runs late."""
    coverage = facts.evidence.coverage.get("copy_history")
    if coverage is None or facts.now is None:
        return []
    start = coverage.since or facts.now - thresholds.PIPE_REFRESH_REACH
    if "ACCOUNT_USAGE" in coverage.sources:
        start = facts.now - DATASETS["copy_history"].view_latency
    return [
        pipe
        for pipe in facts.pipeline.before(table, Pipe)
        if pipe.created_on
        and pipe.created_on > max(start, (table.created_on or 0.0) + thresholds.ONE_DEPLOYMENT)
        and any(load.at > pipe.created_on for load in pipe.loads.recent)
        and (coverage.sources or not (pipe.loads.first_success and pipe.loads.first_success.at < pipe.created_on))
    ]
