"""Asks what an outside tool reads to fill a table, so that a collection about one table can follow it upstream."""

from collections.abc import Collection

from pipeline_guardian.collect.explaining.changes import fetch_changes
from pipeline_guardian.collect.explaining.writes import fetch_writes
from pipeline_guardian.collect.fetch.gathered import Gathered
from pipeline_guardian.collect.session.gate import Gate
from pipeline_guardian.graph.outside_jobs import with_its_staging_name
from pipeline_guardian.model.changes import Domain
from pipeline_guardian.model.follow_ups import FollowUpRequest
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.times import DAY, Instant


def fetch_latest_writes(gate: Gate, tables: Collection[Name], now: Instant) -> Gathered:
    uses = tuple((Domain.TABLE, name) for table in sorted(tables) for name in with_its_staging_name(table))
    request = FollowUpRequest(now - DAY, now, now, uses, None, frozenset(), None, (), (), None, with_writes=True)
    return fetch_writes(gate, [request], (), 0, now).add([fetch_changes(gate, [request], now)]).as_best_effort()
