"""What a person is told of an incident in a chat or a page: about five lines."""

from collections.abc import Iterator, Sequence

from pipeline_guardian.model.notifications import Announced, Message, News
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.reports.diagnosis import EarlierIncident, IncidentEntry, Report
from pipeline_guardian.model.reports.fields import SEVERITIES, SeverityName
from pipeline_guardian.model.wording import quantity
from pipeline_guardian.render.incident_view import IncidentView
from pipeline_guardian.render.index import Index, listed_with_rest

_NAMED_IN_A_SUMMARY = 10


def messages_of(report: Report, *, only_new: bool = False) -> Iterator[Message]:
    """One for each incident, and one for each that an earlier report had and this one shows to be resolved."""
    index = Index(report)
    for incident in report.incidents:
        if not only_new or incident.status != "ongoing" or incident.escalated:
            yield incident_message(index, incident, incident.id, "worse" if incident.escalated else "new")
    for earlier in report.earlier_incidents:
        if earlier.status == "resolved":
            yield resolved_message(earlier, report)


def incident_message(index: Index, incident: IncidentEntry, key: str, news: News = "new") -> Message:
    view = IncidentView(index, incident)
    first_step = next(iter(view.essential_steps), None)
    lines = {
        "Why": view.reason,
        "Before": incident.happened_before or None,
        "Missing": next(view.missing(1), None),
        "Deadline": index.deadline(incident),
        "Owner": incident.owner,
        "First step": first_step.action if first_step else None,
    }
    return Message(
        key=key,
        news=news,
        severity=incident.severity,
        title=f"{incident.title} ({index.time_left(incident)})" if news == "due" else incident.title,
        lines={label: text for label, text in lines.items() if text},
        source=incident.origin,
        at=incident.onset or index.report.observed_at,
    )


def resolved_message(incident: Announced | EarlierIncident, report: Report) -> Message:
    return Message(
        key=incident.key if isinstance(incident, Announced) else incident.id,
        news="resolved",
        severity=incident.severity,
        title=f"{incident.origin} works again",
        source=incident.origin,
        at=report.observed_at,
    )


def summary_message(key: str, incidents: Sequence[IncidentEntry], report: Report) -> Message:
    origins = [incident.origin for incident in incidents[:_NAMED_IN_A_SUMMARY]]
    return Message(
        key=key,
        news="new",
        severity=max((incident.severity for incident in incidents), key=SEVERITIES.index),
        title=f"{quantity(len(incidents), 'more incident')} began at the same time",
        lines={
            "Where": f"{listed_with_rest(origins, len(incidents), 'other object')}.",
            "First step": "Run pipeline-guardian analyze, and look for a cause that they share.",
        },
        at=report.observed_at,
    )


def first_summary_message(key: str, incidents: Sequence[IncidentEntry], report: Report) -> Message:
    """What a first check finds may have been so for months, and wakes nobody."""
    message = summary_message(key, incidents, report)
    title = (
        f"The first check found {quantity(len(incidents), 'incident')} that can wait, since no rows are being lost now"
    )
    lines = message.lines | {"First step": "Run pipeline-guardian analyze. Fix each, or mute it in the settings."}
    return replace(message, severity="low", title=title, lines=lines)


def summary_resolved_message(key: str, report: Report) -> Message:
    title = "Every incident in the earlier summary is over, or has had a message of its own"
    return Message(key=key, news="resolved", severity="low", title=title, at=report.observed_at)


def failed_check_message(key: str, what: str, problem: str, *, in_part: bool) -> Message:
    severity: SeverityName = "medium" if in_part else "high"
    title = "could not read all of its evidence, so it may miss faults" if in_part else "failed, so nothing is watched"
    return Message(
        key=key,
        news="new",
        severity=severity,
        title=f"The pipeline check of {what} {title}",
        lines={"Why": problem, "First step": "Run the check by hand. For a connection, run pipeline-guardian doctor."},
    )


def check_works_message(failure: Message, what: str) -> Message:
    title = f"The pipeline check of {what} works again"
    return Message(key=failure.key, news="resolved", severity=failure.severity, title=title)
