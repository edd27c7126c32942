"""Who owns an object, and whose tables an incident reaches."""

from collections.abc import Collection

from pipeline_guardian.model.objects import Object, Stored, View
from pipeline_guardian.model.reports.diagnosis import Report
from pipeline_guardian.model.settings import Route
from pipeline_guardian.rules.engine.facts import Facts


def owner_of(subject: Object, facts: Facts) -> str | None:
    return facts.settings.about(subject.id).owner or (subject.model.owner if subject.model else None) or subject.owner


def owners_reached(report: Report, facts: Facts, routes: Collection[Route]) -> dict[str, set[str]]:
    """By incident, in upper case. Only those owners whose route asks to hear of it."""
    asking = {route.owner.upper(): list[str]() for route in routes if route.affected}
    for table in facts.pipeline.all(Object) if asking else ():
        if isinstance(table, Stored | View) and (owner := (owner_of(table, facts) or "").upper()) in asking:
            asking[owner].append(table.id)
    above = {owner: facts.pipeline.upstream(tables) for owner, tables in asking.items()}
    reached: dict[str, set[str]] = {}
    for finding in report.findings:
        reached.setdefault(finding.incident, set()).update(owner for owner in above if finding.node_id in above[owner])
    return reached
