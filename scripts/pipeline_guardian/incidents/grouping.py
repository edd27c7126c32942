"""Groups findings into incidents, and puts both in order."""

import heapq
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from msgspec import Struct
from networkx.utils import UnionFind

from pipeline_guardian.changes.dropped import undrop_for
from pipeline_guardian.changes.matcher import ChangeMatcher, MatchedChange, statement_of
from pipeline_guardian.flow.dormancy.idleness import has_only_failed
from pipeline_guardian.incidents.affected import AffectedObjects, DownstreamIndex
from pipeline_guardian.incidents.shared_causes import NEEDS_A_CROWD, NEEDS_TIMING, Resource, resources
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.findings import Deadline, Finding, Severity, Trait
from pipeline_guardian.model.objects import Loaded, Pipe, Runner
from pipeline_guardian.model.projects import Place
from pipeline_guardian.model.records import short_hash
from pipeline_guardian.model.times import Instant
from pipeline_guardian.model.uses import Relation
from pipeline_guardian.rules.catalog import RULE_BY_CODE
from pipeline_guardian.rules.engine.facts import Facts


def finding_id(finding: Finding) -> str:
    return f"f-{short_hash(finding.code, finding.subject.id)}"


class Incident(Struct):
    id: str
    # A finding comes after the one that explains it, and otherwise upstream first.
    findings: list[Finding]
    explained_by: dict[Finding, Finding]
    shared: Resource | None
    affected: AffectedObjects
    # When what a change dropped can no longer be undropped.
    undrop_by: Deadline | None

    @property
    def origin(self) -> Finding:
        return self.findings[0]

    @property
    def severity(self) -> Severity:
        return max(finding.signal.severity for finding in self.findings)

    @property
    def onset(self) -> Instant | None:
        return min(filter(None, (finding.signal.onset for finding in self.findings)), default=None)

    def deadline(self, now: Instant | None) -> Deadline | None:
        """The next one. One that has passed counts only when none is left."""
        deadlines = sorted(filter(None, [self.undrop_by, *(finding.signal.deadline for finding in self.findings)]))
        ahead = [deadline for deadline in deadlines if deadline.at > (now or 0.0)]
        return next(iter(ahead or deadlines), None)


def find_incidents(findings: list[Finding], facts: Facts, matcher: ChangeMatcher) -> list[Incident]:
    """What is dormant neither joins nor explains what is live, and comes after it."""
    live = [finding for finding in findings if finding.subject.id not in facts.dormancy.reasons]
    dormant = [finding for finding in findings if facts.why_dormant(finding)]
    warnings = [finding for finding in findings if Trait.IS_ABOUT_THE_DORMANT in finding.traits]
    parts = (live, dormant, warnings)
    incidents = [incident for part in parts if part for incident in _grouped(part, facts, matcher)]
    # Ranking reads the whole query history, which one incident does not need.
    return sorted(incidents, key=lambda incident: _urgency(incident, facts)) if len(incidents) > 1 else incidents


def _grouped(findings: list[Finding], facts: Facts, matcher: ChangeMatcher) -> list[Incident]:
    groups = UnionFind(findings)
    causes = _join_by_cause(findings, groups, facts)
    roots = [finding for finding in findings if finding not in causes]
    _join_by_statement([root for root in roots if root.signal.safe_form], groups)
    shared = _join_by_resource([root for root in roots if not root.signal.safe_form], groups, facts)
    changed = _join_by_change(roots, groups, matcher)
    shared = dict.fromkeys(changed, ("change",)) | shared
    members: dict[Finding, list[Finding]] = defaultdict(list)
    for finding in findings:
        members[groups[finding]].append(finding)
    downstream = DownstreamIndex(facts.pipeline, {finding.subject.id for finding in findings})
    return [_incident(group, causes, shared, changed, downstream, facts, matcher) for group in members.values()]


def _join_by_cause(findings: list[Finding], groups: "UnionFind[Finding]", facts: Facts) -> dict[Finding, Finding]:
    """Which finding accounts for which. A link needs a mechanism and timing that both fit; order is not enough."""
    claimed_by: dict[Finding, list[Finding]] = defaultdict(list)
    for finding in findings:
        explains = RULE_BY_CODE[finding.code].explains
        for effect in filter(None, explains(finding, facts) if explains else ()):
            claimed_by[effect].append(finding)
    unmuted = set(findings)

    def best_first(finding: Finding) -> Iterator[Finding]:
        yield from claimed_by.get(finding, ())
        explained_by = RULE_BY_CODE[finding.code].explained_by
        yield from filter(None, explained_by(finding, facts) if explained_by else ())

    causes: dict[Finding, Finding] = {}
    for finding in findings:
        # Staying out of its own group keeps a cycle from explaining itself.
        others = (other for other in best_first(finding) if other in unmuted and groups[other] is not groups[finding])
        if cause := next(others, None):
            causes[finding] = cause
            groups.union(finding, cause)
    return causes


def _onset(finding: Finding) -> float:
    return finding.signal.onset or math.inf


def _crowd(found: list[Finding]) -> list[Finding]:
    """The most that began within an hour or two of each other, if they are too many to be chance."""
    onsets = [_onset(finding) for finding in found]
    start = max(range(len(found)), key=lambda index: bisect_right(onsets, onsets[index] + thresholds.AT_ONCE) - index)
    crowd = found[start : bisect_right(onsets, onsets[start] + thresholds.AT_ONCE)]
    subjects = {finding.subject.id for finding in crowd}
    return crowd if len(subjects) >= thresholds.CROWD and onsets[start] < math.inf else []


def _join_by_resource(roots: list[Finding], groups: "UnionFind[Finding]", facts: Facts) -> dict[Finding, Resource]:
    users: dict[Resource, list[Finding]] = defaultdict(list)
    for root in sorted(roots, key=_onset):
        for resource in dict.fromkeys(resources(root, facts)):
            users[resource].append(root)
    shared: dict[Finding, Resource] = {}
    for resource, found in sorted(users.items(), key=lambda entry: entry[0]):
        if resource[0] in NEEDS_A_CROWD:
            found = _crowd(found)
        for earlier, later in pairwise(found):
            apart = later.signal.onset is not None and _onset(later) - _onset(earlier) > thresholds.TOGETHER
            if not (apart and resource[0] in NEEDS_TIMING):
                groups.union(earlier, later)
                shared.setdefault(earlier, resource)
                shared.setdefault(later, resource)
    return shared


def _join_by_statement(forecasts: list[Finding], groups: "UnionFind[Finding]") -> None:
    first_at: dict[Place | None, Finding] = {}
    for forecast in forecasts:
        groups.union(first_at.setdefault(forecast.signal.place, forecast), forecast)


def _join_by_change(
    roots: list[Finding], groups: "UnionFind[Finding]", matcher: ChangeMatcher
) -> dict[Finding, MatchedChange]:
    """Joins the faults that one statement explains, or one session's deployment. Gives the change behind each."""
    likeliest = {root: top for root in roots if (top := matcher.likeliest(root))}
    deployments: dict[object, list[Finding]] = defaultdict(list)
    for root, matched in sorted(likeliest.items(), key=lambda entry: entry[1].event.at):
        deployments[matched.event.session or statement_of(matched.event)].append(root)
    joined: dict[Finding, MatchedChange] = {}
    for earlier, later in (pair for found in deployments.values() for pair in pairwise(found)):
        if likeliest[later].event.at - likeliest[earlier].event.at <= thresholds.ONE_DEPLOYMENT:
            groups.union(earlier, later)
            joined |= {earlier: likeliest[earlier], later: likeliest[later]}
    return joined


def _incident(
    group: list[Finding],
    explained_by: dict[Finding, Finding],
    shared: dict[Finding, Resource],
    changed: dict[Finding, MatchedChange],
    downstream: DownstreamIndex,
    facts: Facts,
    matcher: ChangeMatcher,
) -> Incident:
    rank = facts.pipeline.rank
    explains: dict[Finding | None, list[int]] = defaultdict(list)
    for index, finding in enumerate(group):
        explains[explained_by.get(finding)].append(index)

    def looked_at_first(index: int) -> tuple[bool, float, int]:
        """Which of one change's faults showed first is chance, so the changed object leads, then what is upstream."""
        root = group[index]
        if root.signal.safe_form:
            return True, -root.signal.severity, rank[root.subject.id]
        if root not in changed:
            return True, _onset(root), rank[root.subject.id]
        return changed[root].candidate.use.relation is not Relation.ITSELF, 0.0, rank[root.subject.id]

    first = min(explains[None], key=looked_at_first)
    ready = [(-1 if index == first else rank[group[index].subject.id], index) for index in explains[None]]
    heapq.heapify(ready)
    ordered: list[Finding] = []
    while ready:
        ordered.append(group[heapq.heappop(ready)[1]])
        for index in explains[ordered[-1]]:
            heapq.heappush(ready, (rank[group[index].subject.id], index))
    origin = ordered[0]
    links = {finding: explained_by[finding] for finding in group if finding in explained_by}
    affected = downstream.below({finding.subject.id for finding in group}, but=origin.subject.id)
    undrop = undrop_for(top) if (top := matcher.likeliest(origin)) and not facts.why_dormant(origin) else None
    key = f"i-{short_hash(origin.code, origin.subject.id)}"
    return Incident(key, ordered, links, shared.get(origin), affected, undrop.deadline if undrop else None)


def _urgency(incident: Incident, facts: Facts) -> tuple[float, ...]:
    """By what is being lost now. Among the high and the critical, that counts for more than the severity."""
    deadline, now, origin = incident.deadline(facts.now), facts.now or 0.0, incident.origin.subject
    # A loss that can still be prevented comes before one that has happened.
    pressing = deadline.at if deadline and 0 < deadline.at - now < thresholds.URGENT else math.inf
    can_wait, read = pressing == math.inf, facts.dormancy.read()
    is_unread = read is not None and not any(finding.subject.id in read for finding in incident.findings)
    return (
        facts.why_dormant(incident.origin) is not None,
        -min(incident.severity, Severity.HIGH),
        origin.id in facts.dormancy.reasons,
        can_wait and _is_old(incident, now),
        can_wait and is_unread,
        can_wait and _is_a_few_files(incident),
        can_wait and now - _newest_onset(incident, now) > thresholds.URGENT,
        -incident.severity,
        pressing,
        -incident.affected.count,
        incident.onset or math.inf,
        facts.pipeline.rank[origin.id],
    )


def _is_a_few_files(incident: Incident) -> bool:
    """A loader that refused some, and has loaded others since, is not losing rows now."""
    origin = incident.origin
    files = isinstance(origin.subject, Loaded) and origin.signal.file is not None and Trait.LOSES_DATA in origin.traits
    recent = origin.subject.loads.recent[-3:] if isinstance(origin.subject, Loaded) else ()
    return files and len(recent) > 1 and not any(load.failure for load in recent)


def _is_old(incident: Incident, now: Instant) -> bool:
    """What has been wrong for days with nothing new to show for it is not what somebody is looking for now."""
    origin = incident.origin.subject
    has_always_failed = isinstance(origin, Runner | Pipe) and has_only_failed(origin)
    return has_always_failed or now - _newest_onset(incident, now) >= thresholds.SETTLED


def _newest_onset(incident: Incident, now: Instant) -> Instant:
    return max(filter(None, (finding.signal.onset for finding in incident.findings)), default=now)
