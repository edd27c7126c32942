"""Names the resource behind an incident, with its state."""

from pipeline_guardian.incidents.grouping import Incident
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.names import name_as_given
from pipeline_guardian.model.objects import Runner
from pipeline_guardian.model.wording import counted
from pipeline_guardian.rules.engine.facts import Facts


def _failing(incident: Incident) -> str:
    """How many objects have a fault of their own with the resource, such as '6 tasks'."""
    subjects = {root.subject.id: root.subject.kind for root in incident.findings if root not in incident.explained_by}
    kinds = set(subjects.values())
    return counted(len(subjects), kinds.pop().noun if len(kinds) == 1 else "object")


def _credits(number: float) -> str:
    return f"{number:,.2f}".rstrip("0").rstrip(".") if number < 100 else f"{number:,.0f}"


def _monitor_of(incident: Incident, facts: Facts) -> str | None:
    origin, activity = incident.origin, facts.evidence.activity
    if origin.signal.cause is not Cause.QUOTA:
        return None
    warehouse = activity.warehouses.get(origin.subject.warehouse or "") if isinstance(origin.subject, Runner) else None
    said = origin.signal.failure.named("monitor") if origin.signal.failure else None
    return said or (warehouse.monitor if warehouse else None)


def monitor_title(incident: Incident, facts: Facts) -> str | None:
    """When it stopped several objects, which of them failed first is chance."""
    name = _monitor_of(incident, facts) if incident.shared else None
    stopped = f"{_failing(incident)}, including {incident.origin.subject.id}"
    return name and f"The resource monitor {facts.mention(name)} reached its limit, and stopped {stopped}"


def spent_monitor(incident: Incident, facts: Facts) -> str | None:
    name = _monitor_of(incident, facts)
    if not name:
        return None
    monitor = facts.evidence.activity.monitors.get(name)
    opening, failing = f"The resource monitor {facts.mention(name)}", _failing(incident)
    if incident.origin.code is Code.WINDOW_MISSED:
        return f"{opening} had used its quota, which stopped {failing}."
    if monitor is None or monitor.used is None or monitor.quota is None:
        return f"{opening} has used its quota, so {failing} cannot run."
    state = f"{opening} has used {_credits(monitor.used)} of {_credits(monitor.quota)} credits"
    # A monitor may suspend short of its quota. Far short of it, it has been raised or has reset since.
    if monitor.used < monitor.quota / 2:
        return f"{state} now, so it has probably been raised or reset since it stopped {failing}."
    return f"{state}, so {failing} cannot run."


def shared_resource(incident: Incident, facts: Facts) -> str | None:
    if incident.shared is None:
        return None
    if monitor := spent_monitor(incident, facts):
        return monitor
    (kind, *parts), failing = incident.shared, _failing(incident)

    def named(text: str) -> str:
        return text if text in facts.pipeline.graph else facts.mention(name_as_given(text))

    match kind:
        case "warehouse" | "monitor":
            return f"{failing} are held up by the {kind} {facts.mention(parts[0])}."
        case "busy warehouse":
            return f"{failing} on the warehouse {facts.mention(parts[0])} began to time out together."
        case "role":
            return f"{failing} that {facts.mention(parts[0])} owns stopped together."
        case "stage" | "object" | "source":
            return f"{failing} depend on {named(parts[0])}."
        case "column":
            return f"{failing} use the column {facts.mention(parts[1])} of {named(parts[0])}."
        case "channel":
            return f"{failing} on one notification channel stopped getting events together."
        case "clone":
            return f"{failing} are in one clone{''.join(f', {facts.mention(part)}' for part in parts)}."
        case "service fault":
            return f"{failing} met an internal error of Snowflake's at about the same time."
        case "Kafka connector":
            return f"{failing} belong to one Kafka connector and one table, with a pipe for each partition."
        case "outside loader":
            return f"{failing} that {facts.mention(parts[0])} fills stopped getting rows together."
        case "outside schema":
            return f"{failing} in {named(parts[0])}, filled from outside Snowflake's pipelines, stopped together."
        case "paths":
            return f"{failing} watch overlapping paths."
    return f"{failing} broke after the same statement, or after statements of one session."
