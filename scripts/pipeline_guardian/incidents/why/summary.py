"""An incident in one line, and in a few sentences."""

from pipeline_guardian.changes.matcher import MatchedChange
from pipeline_guardian.changes.sentences import by_whom, what_happened, with_who_and_when
from pipeline_guardian.incidents.grouping import Incident
from pipeline_guardian.incidents.why.reasons import ReasonFinder
from pipeline_guardian.incidents.why.shared_resources import monitor_title, spent_monitor
from pipeline_guardian.model.changes import Action
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.findings import Trait
from pipeline_guardian.model.objects import Stream
from pipeline_guardian.model.times import readable, roughly
from pipeline_guardian.model.wording import counted, listed
from pipeline_guardian.rules.advice.causes import REMEDIES
from pipeline_guardian.rules.catalog import RULE_BY_CODE
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.signals.loads import LOAD_FAULTS


def _what_broke(incident: Incident) -> str:
    return f"{incident.origin.subject.id} {RULE_BY_CODE[incident.origin.code].headline}"


def summary(incident: Incident, matched_changes: list[MatchedChange], finder: ReasonFinder, facts: Facts) -> str:
    """What broke, why, and who feels it."""
    if incident.origin.signal.safe_form:
        return incident.origin.evidence
    why = _why(incident, matched_changes, finder, facts)
    return " ".join(filter(None, [f"{_what_broke(incident)}.", why, _who_feels_it(incident, facts)]))


def _change_for_the_title(matched_changes: list[MatchedChange]) -> MatchedChange | None:
    """Only one that more than its timing points to, and that says something beyond the object's state."""
    top = matched_changes[0] if matched_changes else None
    is_telling = top and top.confidence is Confidence.DERIVED and top.event.change.action is not Action.SUSPEND
    return top if is_telling else None


def title(incident: Incident, matched_changes: list[MatchedChange], facts: Facts) -> str:
    if (top := _change_for_the_title(matched_changes)) is None:
        return monitor_title(incident, facts) or _what_broke(incident)
    at = top.event.at
    ago = f" {roughly(facts.now - at)} ago" if at and facts.now and facts.now > at else ""
    return f"{what_happened(top.candidate)}{ago}, and {_what_broke(incident)}"


def reason(incident: Incident, matched_changes: list[MatchedChange], finder: ReasonFinder, facts: Facts) -> str:
    """What follows the title."""
    if incident.origin.signal.safe_form:
        return incident.origin.evidence
    if top := _change_for_the_title(matched_changes):
        when = f" at {readable(top.event.at)}" if top.event.at else ""
        return f"Changed{by_whom(top.candidate)}{when}{_time_to_failure(top)}."
    evidence = incident.origin.signal.evidence
    why = _why(incident, matched_changes, finder, facts)
    sentence = evidence[:1].upper() + evidence[1:]
    is_a_slowdown = Trait.RUNS_LONG in incident.origin.traits
    return f"{sentence} {why}" if why and is_a_slowdown else why or sentence


def _time_to_failure(matched: MatchedChange) -> str:
    fault, at = matched.candidate.fault, matched.event.at
    readers_failed = fault.window.before if isinstance(fault.subject, Stream) and fault.failure.message else None
    first = fault.runs[0].began if fault.runs else readers_failed
    return f", {roughly(first - at)} before the first failure" if first and 0 < at < first else ""


def _why(incident: Incident, matched_changes: list[MatchedChange], finder: ReasonFinder, facts: Facts) -> str | None:
    if matched_changes:
        top = matched_changes[0]
        opening = "The likely reason" if top.confidence is Confidence.DERIVED else "A possible reason"
        return f"{opening}: {with_who_and_when(top.candidate)}{_time_to_failure(top)}."
    origin = incident.origin
    load_fault = LOAD_FAULTS[origin.signal.load_fault] if origin.signal.load_fault else None
    specific = finder.access_sentence(origin) or spent_monitor(incident, facts) or load_fault
    return specific or (REMEDIES[origin.signal.cause].meaning if Trait.CARRIES_AN_ERROR in origin.traits else None)


def _who_feels_it(incident: Incident, facts: Facts) -> str | None:
    affected = incident.affected
    spared = {incident.origin.subject.id, *facts.derived.delivered_despite(incident.origin.subject)}
    readers = [node for node in affected.endpoints if node not in spared]
    named = (readers or [node for node in affected.objects if node not in spared])[:2]
    if not named:
        return None
    others = affected.count - len(named) - len(spared.intersection(affected.objects))
    return f"That affects {listed([*named, *([counted(others, 'other object')] if others else [])])}."
