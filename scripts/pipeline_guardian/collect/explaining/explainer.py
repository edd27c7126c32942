"""Asks, for each dataset that explains faults, about only the objects whose fault it could explain."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import networkx as nx

from pipeline_guardian.collect.explaining.changes import fetch_changes
from pipeline_guardian.collect.explaining.run_queries import fetch_lock_holders, fetch_run_queries
from pipeline_guardian.collect.explaining.writes import fetch_writes
from pipeline_guardian.collect.fetch.gathered import Gathered, Jobs, attempt, row_name, rows_in, subject_of
from pipeline_guardian.collect.fetch.tables import fetch_details
from pipeline_guardian.collect.session import slots
from pipeline_guardian.collect.session.gate import Gate, ResultRow, in_parallel
from pipeline_guardian.collect.session.slots import Slot
from pipeline_guardian.collect.statements import LATE, LIVE
from pipeline_guardian.evidence.activity.grants import grant_in
from pipeline_guardian.evidence.datasets.catalog import DATASETS
from pipeline_guardian.evidence.rows import Origin, Row, keyed_index
from pipeline_guardian.model.changes import Domain
from pipeline_guardian.model.follow_ups import FollowUpRequest
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.times import DAY, Instant

# SHOW GRANTS takes one role a statement. The view covers the others.
_MOST_ROLES = 10


class Explainer:
    def __init__(self, gate: Gate, requests: Sequence[FollowUpRequest], now: Instant) -> None:
        self._gate, self._requests, self._now = gate, requests, now

    def first_jobs(self, collected: Mapping[str, Gathered]) -> Jobs:
        jobs: Jobs = {
            "table_details": partial(self._table_details, collected["table_details"]),
            "columns": partial(self._from_the_view, "columns", Domain.TABLE),
            "grants": self._grants,
            "task_versions": partial(self._from_the_view, "task_versions", Domain.TASK),
            "warehouses": self._warehouses,
            "resource_monitors": partial(attempt, self._gate, LIVE["resource_monitors"]),
            "warehouse_events": partial(self._ask_the_view, "warehouse_events", Domain.WAREHOUSE),
            "lock_waits": partial(self._from_the_view, "lock_waits", Domain.TABLE),
        }
        return {name: job for name, job in jobs.items() if self._asking_for(name)}

    def queries(self, first: Mapping[str, Gathered]) -> Gathered:
        """The first jobs name more to look for: resource monitors, and the holders of locks."""
        gate, now = self._gate, self._now
        monitors = tuple((Domain.MONITOR, (row["name"],)) for row in first.get("resource_monitors", Gathered()).rows)
        requests = [
            request._replace(uses=request.uses + monitors) if "resource_monitors" in request.datasets else request
            for request in self._requests
        ]
        waits = first.get("lock_waits", Gathered()).rows
        holders = set(filter(None, [*(request.lock_holder for request in requests), *map(_first_blocker, waits)]))
        jobs = [
            partial(fetch_writes, gate, requests, set(map(row_name, first["streams"].rows)), rows_in(first), now),
            partial(fetch_run_queries, gate, requests, now),
            partial(fetch_changes, gate, requests, now),
            partial(fetch_lock_holders, gate, holders, min(request.after for request in requests), now),
        ]
        gathered = Gathered().add(in_parallel(lambda job: job(), jobs))
        merged: dict[str, ResultRow] = defaultdict(dict)
        for row in gathered.rows:
            merged[row["query_id"]] |= {column: value for column, value in row.items() if value is not None}
        gathered.rows = [dict.fromkeys(DATASETS["query_history"].collected) | row for row in merged.values()]
        return gathered

    def _asking_for(self, dataset: str) -> list[FollowUpRequest]:
        return [request for request in self._requests if dataset in request.datasets]

    def _used(self, dataset: str, domain: Domain | None = None) -> set[Name]:
        uses = (use for request in self._asking_for(dataset) for use in request.uses)
        return {name for kind, name in uses if name and domain in (None, kind.namespace)}

    def _call(self, dataset: str, names: Iterable[Name]) -> dict[str, Slot]:
        start = min(request.after for request in self._asking_for(dataset))
        # The state before a change, such as a warehouse's size, was logged some time before it.
        return slots.window((start - DAY, self._now)) | {"names": slots.texts({name[-1] for name in names})}

    def _ask_the_view(self, dataset: str, domain: Domain) -> Gathered:
        names = self._used(dataset, domain)
        return attempt(self._gate, LATE[dataset], self._call(dataset, names)) if names else Gathered()

    def _from_the_view(self, dataset: str, domain: Domain) -> Gathered:
        """The view is asked by bare names, which objects in other schemas may have too."""
        return self._ask_the_view(dataset, domain).keep_about(dataset, self._used(dataset, domain))

    def _table_details(self, of_tables: Gathered) -> Gathered:
        """Of views, and of tables that only an error names."""
        known = {subject_of("table_details", row) for row in of_tables.rows}
        return fetch_details(self._gate, self._used("table_details", Domain.TABLE) - known)

    def _grants(self) -> Gathered:
        names = self._used("grants")
        late = attempt(self._gate, LATE["grants"], self._call("grants", names))
        owners = list(dict.fromkeys(request.owner for request in self._asking_for("grants") if request.owner))
        owners = owners[:_MOST_ROLES]
        shown = in_parallel(lambda role: attempt(self._gate, LIVE["grants"], {"role": slots.name((role,))}), owners)
        live = Gathered().add(shown)
        if not late.refused:
            live.excused()
        # SHOW knows of a revoke that the view will list only hours later.
        current = {role for role, listing in zip(owners, shown, strict=True) if listing.rows}
        late.keep(lambda row: row.get("deleted_on") is not None or row["grantee_name"] not in current)
        return _on_these_objects(live.add([late]), names, set(owners))

    def _warehouses(self) -> Gathered:
        names = self._used("warehouses", Domain.WAREHOUSE)
        return attempt(self._gate, LIVE["warehouses"]).keep(lambda row: (row["name"],) in names)


def _first_blocker(wait: ResultRow) -> str | None:
    try:
        return str(json.loads(wait["blocker_queries"])[0]["query_id"])
    except (ValueError, LookupError, TypeError):
        return None


def _on_these_objects(gathered: Gathered, names: set[Name], owners: set[str]) -> Gathered:
    """Keeps the grants on these objects, and those of the roles that the owners hold."""
    grants = [(row, grant_in(Row(row, keyed_index(row, "grants"), Origin("grants"), ""))) for row in gathered.rows]
    holds: nx.DiGraph[str] = nx.DiGraph()
    holds.add_edges_from((grant.role, grant.name[-1]) for _, grant in grants if grant and grant.domain is Domain.ROLE)
    roles = owners.union(*(nx.descendants(holds, owner) for owner in owners if owner in holds))
    gathered.rows = [
        row
        for row, grant in grants
        if grant and (grant.role in roles if grant.domain in (Domain.ROLE, Domain.ACCOUNT) else grant.name in names)
    ]
    return gathered
