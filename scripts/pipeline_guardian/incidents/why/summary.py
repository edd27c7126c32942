"""An incident in one line, and in a few sentences."""

from pipeline_guardian.changes.matcher import MatchedChange
from pipeline_guardian.changes.sentences import what_happened, with_who_and_when
from pipeline_guardian.incidents.grouping import Incident
from pipeline_guardian.incidents.why.reasons import Reasons
from pipeline_guardian.incidents.why.shared_resources import monitor_title, spent_monitor
from pipeline_guardian.model.changes import Action
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.findings import Trait
from pipeline_guardian.model.objects import Stream
from pipeline_guardian.model.times import readable, roughly
from pipeline_guardian.model.wording import counted, listed
from pipeline_guardian.rules.advice.cause_words import CAUSES_IN_WORDS
from pipeline_guardian.rules.catalog import RULE_BY_CODE
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.signals.refused_files import LOAD_FAULTS


def _what_broke(incident: Incident) -> str:
    return f"{incident.origin.subject.id} {RULE_BY_CODE[incident.origin.code].headline}"


def summary(incident: Incident, matched_changes: list[MatchedChange], reasons: Reasons, facts: Facts) -> str:
    """What broke, why, and who feels it."""
    if incident.origin.signal.safe_form:
        return incident.origin.evidence
    why = _the_change(matched_changes[0]) if matched_changes else _without_a_change(incident, reasons, facts)
    return " ".join(filter(None, [f"{_what_broke(incident)}.", why, _who_feels_it(incident, facts)]))


def _leads_with_the_change(incident: Incident, matched_changes: list[MatchedChange]) -> bool:
    """Only one that more than its timing points to, and that says something beyond the object's state."""
    return (
        bool(matched_changes)
        and matched_changes[0].confidence is Confidence.DERIVED
        and matched_changes[0].event.change.action is not Action.SUSPEND
    )


def title(incident: Incident, matched_changes: list[MatchedChange], facts: Facts) -> str:
    if not _leads_with_the_change(incident, matched_changes):
        return monitor_title(incident, facts) or _what_broke(incident)
    at = matched_changes[0].event.at
    ago = f" {roughly(facts.now - at)} ago" if at and facts.now and facts.now > at else ""
    return f"{what_happened(matched_changes[0].candidate)}{ago}, and {_what_broke(incident)}"


def reason(incident: Incident, matched_changes: list[MatchedChange], reasons: Reasons, facts: Facts) -> str:
    """What follows the title."""
    if incident.origin.signal.safe_form:
        return incident.origin.evidence
    if _leads_with_the_change(incident, matched_changes):
        top = matched_changes[0]
        by = top.event.by if top.event.source != "task_versions" else None
        who = f" by {facts.mention(by)}" if by else ""
        when = f" at {readable(top.event.at)}" if top.event.at else ""
        return f"Changed{who}{when}{_lead_time(top)}."
    evidence = incident.origin.signal.evidence
    known = _the_change(matched_changes[0]) if matched_changes else _without_a_change(incident, reasons, facts)
    sentence = evidence[:1].upper() + evidence[1:]
    is_a_slowdown = Trait.RUNS_LONG in incident.origin.traits
    return f"{sentence} {known}" if known and is_a_slowdown else known or sentence


def _lead_time(matched: MatchedChange) -> str:
    runs, at = matched.candidate.fault.runs, matched.event.at
    window = matched.candidate.fault.window
    readers_failed = (
        window.before
        if window and isinstance(matched.candidate.fault.subject, Stream) and matched.candidate.fault.failure.message
        else None
    )
    first = runs[0].began if runs else readers_failed
    return f", {roughly(first - at)} before the first failure" if first and 0 < at < first else ""


def _the_change(top: MatchedChange) -> str:
    lead_in = "The likely reason" if top.confidence is Confidence.DERIVED else "A possible reason"
    return f"{lead_in}: {with_who_and_when(top.candidate, opens_a_sentence=False)}{_lead_time(top)}."


def _without_a_change(incident: Incident, reasons: Reasons, facts: Facts) -> str | None:
    origin = incident.origin
    load_fault = LOAD_FAULTS[origin.signal.load_fault] if origin.signal.load_fault else None
    known = reasons.access_sentence(origin) or spent_monitor(incident, facts) or load_fault
    return known or (CAUSES_IN_WORDS.get(origin.signal.cause) if Trait.CARRIES_AN_ERROR in origin.traits else None)


def _who_feels_it(incident: Incident, facts: Facts) -> str | None:
    radius = incident.radius
    spared = {incident.origin.subject.id, *facts.derived.delivered_despite(incident.origin.subject)}
    readers = [each for each in radius.endpoints if each not in spared]
    named = (readers or [each for each in radius.objects if each not in spared])[:2]
    if not named:
        return None
    others = radius.count - len(named) - len(spared.intersection(radius.objects))
    return f"That affects {listed([*named, *([counted(others, 'other object')] if others else [])])}."
