"""How often the guilty statement is listed first, and an innocent one at all, beside a trivial baseline."""

import math
from collections import Counter

from pipeline_guardian import analyze
from tests.bench.deployments import DeployedWorld
from tests.bench.rollups import receipt_of
from tests.bench.simulator import World
from tests.support.loopback.account import Account

METHODS = ("Pipeline Guardian", "the latest DDL before the onset")


def _latest_before(onset, statements):
    earlier = (row for row in statements if row["start_time"][:19] <= onset[:19].replace("T", " "))
    succeeded = [row for row in earlier if row["execution_status"] == "SUCCESS"]
    return [max(succeeded, key=lambda row: row["start_time"])["query_id"]] if succeeded else []


def measure(seeds, objects=600):
    totals, scores = Counter(), [Counter() for _ in METHODS]
    for seed in seeds:
        world = DeployedWorld(seed, objects, hours=48)
        report = analyze(world.bundle())
        # A replaced table leads the incident of the stream that it broke.
        by_id = {incident["id"]: incident for incident in report["incidents"]}
        incidents = {finding["node_id"]: by_id[finding["incident"]] for finding in reversed(report["findings"])}
        totals["statements"] += len(world.statements)
        for fault in (fault for fault in world.faults if fault.shown):
            guilty, incident = world.guilty[fault], incidents.get(fault.origins[0].id, {})
            totals.update(faults=1, by_a_change=bool(guilty))
            ours = [change["query_id"] for change in incident.get("changes", ())]
            for score, blamed in zip(
                scores, (ours, _latest_before(incident.get("onset") or "", world.statements)), strict=True
            ):
                score.update(first=bool(guilty) and blamed[:1] == [guilty], wrong=bool(set(blamed) - {guilty}))
    return totals, scores


def _accuracy(title, seeds):
    totals, scores = measure(seeds)
    yield (
        f"{title}: {len(seeds)} simulated accounts, {totals['faults']:,} faults, {totals['by_a_change']:,} of them from"
        f" a change, among {totals['statements']:,} DDL statements."
    )
    yield from ("", "| method | the guilty change is first | an innocent change is listed |", "|---|---|---|")
    for method, score in zip(METHODS, scores, strict=True):
        yield f"| {method} | {score['first'] / totals['by_a_change']:.1%} | {score['wrong'] / totals['faults']:.1%} |"
    yield ""


def _statements(name, world, hours):
    account = Account(world.bundle())
    counts = [receipt_of(account, hours, math.inf, explain=explain)["statement_count"] for explain in (False, True)]
    return f"| {name} | {counts[0]} | {counts[1] - counts[0]} |"


def table():
    yield from _accuracy("Held out", range(100, 140))
    yield from _accuracy("Used to develop the rules", range(20))
    yield from ("| account | statements to find the faults | more to explain them |", "|---|---|---|")
    healthy = World(8, 10_000, 6, faulty=0)
    yield _statements("10,000 objects, no fault", healthy, 6)
    faulty = DeployedWorld(9, 10_000, 30, faulty=50 / len(healthy.pipelines))
    yield _statements(f"10,000 objects, {len(faulty.faults)} faults", faulty, 30)
