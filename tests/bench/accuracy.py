"""How often each planted fault is the origin of its own incident, beside two trivial baselines."""

from collections import Counter
from dataclasses import dataclass, field

from pipeline_guardian import analyze

from . import traces
from .simulator import World

METHODS = (
    "Pipeline Guardian",
    "the same, with no access or query history",
    "the earliest failure",
    "the most upstream red object",
)
# What an account shows of its hidden procedures. Access history needs Enterprise Edition, and either needs a grant.
_TRACES = (traces.access_history, traces.query_history, None)


@dataclass
class Score:
    found: int = 0
    right_cause: int = 0
    false: int = 0
    false_high: int = 0
    extra: int = 0
    misses: Counter = field(default_factory=Counter)


def _incidents(bundle):
    incidents = analyze(bundle)["incidents"]
    return [
        (incident["origin"], incident["cause"], incident["severity"])
        for incident in incidents
        if incident["severity"] != "low"
    ]


def _origins(world, trace):
    """For each method, each incident's origin, cause and severity. The baselines are given the true pipelines."""
    bundle = world.bundle()
    traced = untraced = _incidents(bundle)
    if trace:
        traced = _incidents(bundle | {"datasets": bundle["datasets"] | {trace.__name__: trace(world)}})
    failed = ([member for member in members if member.first_failure] for members in world.pipelines)
    red = ([member for member in members if member.red] for members in world.pipelines)
    return [
        traced,
        untraced,
        [(min(members, key=lambda member: member.first_failure).id, None, "high") for members in failed if members],
        [(members[0].id, None, "high") for members in red if members],
    ]


def measure(seeds, objects=600):
    scores, planted, healthy_objects = [Score() for _ in METHODS], 0, 0
    for seed in seeds:
        world = World(seed, objects, hours=(72, 7 * 24)[seed % 2], truncated=seed % 5 == 4)
        by_method = _origins(world, _TRACES[seed % len(_TRACES)])
        healthy = {
            member.id for members in world.pipelines if not any(other.fault for other in members) for member in members
        }
        sources = {origin.id for fault in world.faults for origin in fault.origins}
        faults = [fault for fault in world.faults if fault.shown]
        planted, healthy_objects = planted + len(faults), healthy_objects + len(healthy)
        for score, incidents in zip(scores, by_method, strict=True):
            score.false += sum(origin in healthy for origin, *_ in incidents)
            score.false_high += sum(origin in healthy and level != "medium" for origin, _, level in incidents)
            score.extra += sum(origin not in healthy and origin not in sources for origin, *_ in incidents)
            for fault in faults:
                causes = [
                    cause for origin, cause, _ in incidents if origin in {culprit.id for culprit in fault.origins}
                ]
                score.found += len(causes) == 1
                score.right_cause += causes == [fault.cause]
                score.misses[f"{type(fault.origins[0]).__name__.lower()} {fault.effect}"] += len(causes) != 1
    return scores, planted, healthy_objects


def table():
    yield from _table("Held out", range(6000, 6040))
    yield ""
    yield from _table("Used to develop the rules", [*range(50), *range(100, 140), *range(5000, 5040)])


def _table(title, seeds):
    scores, planted, healthy = measure(seeds)
    yield f"{title}: {len(seeds)} simulated accounts, {planted:,} faults, {healthy:,} objects in healthy pipelines."
    yield ""
    yield "| method | origin of its own incident | false per 1,000 healthy objects | of those, high | extra incidents |"
    yield "|---|---|---|---|---|"
    for method, score in zip(METHODS, scores, strict=True):
        false, high = (f"{1000 * count / healthy:.2f}" for count in (score.false, score.false_high))
        yield f"| {method} | {score.found / planted:.1%} | {false} | {high} | {score.extra} |"
    yield ""
    misses = ", ".join(f"{count} {kind}" for kind, count in (+scores[0].misses).most_common()) or "none"
    yield f"The cause is right too for {scores[0].right_cause / planted:.1%}. Misses: {misses}."
