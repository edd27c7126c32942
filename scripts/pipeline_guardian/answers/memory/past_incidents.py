"""Keeps a record of each incident from its start to its end, and adds to a report what only the records know."""

from collections import defaultdict
from itertools import takewhile

from msgspec import UNSET

from pipeline_guardian.answers.endings import Endings
from pipeline_guardian.answers.memory.debts import owed_by, settle, take_on
from pipeline_guardian.answers.typed_names import nodes_called
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.findings import Trait
from pipeline_guardian.model.memory import IncidentRecord, Memory
from pipeline_guardian.model.names import printed
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.reports.diagnosis import IncidentEntry, InvariantEntry, Report
from pipeline_guardian.model.reports.fields import is_at_least
from pipeline_guardian.model.reports.history import IncidentHistory, PastIncident
from pipeline_guardian.model.times import DAY, readable, roughly
from pipeline_guardian.model.timestamps import instant_or_none
from pipeline_guardian.rules.catalog import RULE_BY_CODE

# A year and a month, so that last year's year end is still there.
_KEPT_FOR = 400 * DAY
# One that left the evidence with nothing to show its end is another incident if it comes back after this long.
_FORGOTTEN_AFTER = 30 * DAY


def incidents_that_are_down(report: Report) -> set[str]:
    """Those in which something fails or does not run, as opposed to what such a fault left behind."""
    serious = (finding for finding in report.findings if finding.severity != "low" and finding.code in RULE_BY_CODE)
    down = Trait.DOES_NOT_RUN | Trait.STOPS_DELIVERY | Trait.SOURCE_WENT_QUIET
    return {finding.incident for finding in serious if RULE_BY_CODE[Code(finding.code)].traits & down}


def _at(moment: str | None) -> float:
    return instant_or_none(moment) or 0.0


def record_incidents(memory: Memory, report: Report, endings: Endings | None) -> None:
    """Changes both. Without `endings`, as for a report that an earlier release kept, nothing can end."""
    now, down = report.observed_at, incidents_that_are_down(report)
    invariants: dict[str, list[InvariantEntry]] = defaultdict(list)
    for invariant in report.post_fix_invariants:
        invariants[invariant.incident].append(invariant)
    roots = {finding.id for finding in report.findings if finding.explained_by is None}
    recent = [record for record in memory.incidents if _at(now) - _at(record.incident.last_seen) < _FORGOTTEN_AFTER]
    by_mark = {mark: record for record in recent for mark in (record.incident.origin, *record.findings)}
    current: dict[int, bool] = {}
    for incident in (incident for incident in report.incidents if incident.severity != "low"):
        known = (by_mark.get(mark) for mark in (incident.origin, *roots.intersection(incident.findings)))
        record = next((record for record in known if record and _goes_on(record, incident.id in down)), None)
        if record is None:
            record = _new_record(incident, invariants[incident.id], incident.id in down)
            memory.incidents.append(record)
        _follow(record, incident, now)
        take_on(record, incident, invariants[incident.id])
        current[id(record)] = incident.id in down or not record.was_down
        incident.happened_before = _happened_before(record, memory) or UNSET
    if endings:
        for record in memory.incidents:
            past, is_down = record.incident, current.get(id(record))
            if not past.ended and not is_down:
                works = endings.works_again(past.origin, past.cause, record.invariant, past.last_seen)
                past.ended = now if works else None
            settle(record, endings.tester, now)
    memory.incidents = [record for record in memory.incidents if _is_kept(record, now)]
    owed = [owed for record in memory.incidents if id(record) not in current for owed in owed_by(record, now)]
    report.owed_backfills = owed or UNSET
    report.verdict = "warnings" if owed and not report.incidents else report.verdict


def _is_unpaid(record: IncidentRecord) -> bool:
    return any(not debt.paid_at for debt in record.debts)


def _is_kept(record: IncidentRecord, now: str | None) -> bool:
    return _is_unpaid(record) or _at(now) - _at(record.incident.last_seen) < _KEPT_FOR


def _goes_on(record: IncidentRecord, is_down: bool) -> bool:
    """Missing rows outlast the failure. A new failure of the same object is a new incident."""
    has_recovered = record.incident.ended is not None or (not record.was_down and _is_unpaid(record))
    return not has_recovered or (not is_down and _is_unpaid(record))


def _new_record(incident: IncidentEntry, invariants: list[InvariantEntry], is_down: bool) -> IncidentRecord:
    past = PastIncident(
        id=incident.id,
        origin=incident.origin,
        severity=incident.severity,
        cause=incident.cause,
        title=incident.title,
        reason=incident.reason,
        began=incident.onset,
        last_seen=None,
        change=None,
        affected=[],
    )
    invariant = next((invariant for invariant in invariants if invariant.node_id == incident.origin), None)
    return IncidentRecord(incident=past, findings=[], invariant=invariant, was_down=is_down)


def _follow(record: IncidentRecord, incident: IncidentEntry, now: str | None) -> None:
    past = record.incident
    record.findings = list(dict.fromkeys([*record.findings, *incident.findings]))
    past.began, past.last_seen = past.began or now, now
    past.severity = past.severity if is_at_least(past.severity, incident.severity) else incident.severity
    past.affected = list(dict.fromkeys([*past.affected, *incident.affected, *incident.endpoints]))
    # The query history runs late. But a change that was made after the incident was seen is its fix.
    change = next(iter(incident.changes), None)
    if past.change is None and change and not past.ended and _at(change.at) <= _at(record.first_seen or now):
        past.change, past.reason = change, incident.reason
    record.first_seen = record.first_seen or now


def _happened_before(record: IncidentRecord, memory: Memory) -> str | None:
    own = record.incident
    earlier = takewhile(lambda other: other is not record, memory.incidents)
    alike = [
        other.incident for other in earlier if (other.incident.origin, other.incident.cause) == (own.origin, own.cause)
    ]
    if not alike:
        return None
    last = alike[-1]
    how_often = "once before," if len(alike) == 1 else f"{len(alike)} times before, last"
    lasted = f", for {roughly(_at(last.ended) - _at(last.began))}" if last.ended else ""
    return f"The same happened {how_often} at {readable(_at(last.began))}{lasted}."


def owes_a_backfill(memory: Memory, findings: list[str]) -> bool:
    return any(_is_unpaid(record) and not set(findings).isdisjoint(record.findings) for record in memory.incidents)


def history_in(memory: Memory, observed_at: str | None, name: str | None) -> IncidentHistory:
    incidents = [
        replace(record.incident, owed=list(owed_by(record, observed_at))) for record in reversed(memory.incidents)
    ]
    if name:
        known = {*memory.totals, *(printed(definition.name) for definition in memory.definitions)}
        nodes = set(nodes_called(name, {*known, *(node for past in incidents for node in _objects_of(past))}))
        incidents = [past for past in incidents if not nodes.isdisjoint(_objects_of(past))]
    return IncidentHistory(observed_at=observed_at, incidents=incidents)


def _objects_of(past: PastIncident) -> list[str]:
    return [past.origin, *past.affected, *(table for owed in past.owed for table in owed.tables)]
