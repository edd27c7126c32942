"""What each incident does to one table."""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from pipeline_guardian.flow.missed_window import MissedWindow
from pipeline_guardian.flow.punctuality import is_due
from pipeline_guardian.graph.links import EdgeRole
from pipeline_guardian.incidents.grouping import Incident
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.findings import Finding, Severity, Trait
from pipeline_guardian.model.objects import Object, Stored, Task
from pipeline_guardian.model.reports.trace import TableState
from pipeline_guardian.recovery.missed_windows import MissedWindows
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.signals.ddl_losses import ROWS

_WORST_FIRST: tuple[TableState, ...] = ("emptied", "doubled", "late", "short", "unknown", "on_time")
_LEAVES_ROWS_OUT = Trait.LOSES_DATA | Trait.NEEDS_A_COUNT | Trait.EMPTIED_BY_DDL


class Harm(NamedTuple):
    # On time if it is a stop that no run has yet passed on. Unknown if it is only suspected.
    state: TableState
    incident: Incident
    window: MissedWindow | None


def badness(state: TableState) -> int:
    return -_WORST_FIRST.index(state)


class Harms:
    def __init__(self, subject: Object, facts: Facts, missed: MissedWindows) -> None:
        self._subject, self._facts, self._missed = subject, facts, missed
        pipeline = facts.pipeline
        self._own = {subject.id, *(table.id for table in pipeline.behind_views([subject], Stored))}
        self._sources = self._above(lambda job: True)

    def _above(self, is_passed: Callable[[Object], bool]) -> Collection[str]:
        pipeline = self._facts.pipeline
        roles = EdgeRole.DATA | EdgeRole.GATES | EdgeRole.ORDER | EdgeRole.EXECUTES
        return pipeline.spread(
            [(self._subject, None)], lambda obj: pipeline.before(obj, Object, roles) if is_passed(obj) else ()
        )

    def of(self, incidents: list[Incident]) -> Iterator[Harm]:
        for incident in incidents:
            windows = [window for window in self._missed.of(incident) if window.table.id in self._own]
            states = list(filter(None, map(self._state_from, incident.findings)))
            if windows and not states and incident.severity >= Severity.HIGH:
                states = ["late" if windows[0].catches_up else "short" if windows[0].catches_up is False else "unknown"]
            if states:
                yield Harm(max(states, key=badness), incident, next(iter(windows), None))

    def _state_from(self, finding: Finding) -> TableState | None:
        signal, is_dormant = finding.signal, self._facts.why_dormant(finding) is not None
        if finding.subject.id not in self._sources or (signal.severity is Severity.LOW and not is_dormant):
            return None
        if is_dormant:  # a clone's writer, or one that was replaced, keeps nothing from a live table
            is_cut_off = not self._own.isdisjoint(self._facts.dormancy.reasons)
            return "late" if is_cut_off and Trait.STOPS_DELIVERY in finding.traits else None
        state = self._kind_of(finding)
        if state is None or signal.is_grave:
            return state
        # A mild fault that is sure, such as a few rejected rows, does not make the table wrong.
        is_in_doubt = (
            signal.confidence is Confidence.SUSPECTED or state == "doubled" or Trait.FLOW_BROKE in finding.traits
        )
        return "unknown" if is_in_doubt and state != "on_time" else state if signal.stopped else None

    def _kind_of(self, finding: Finding) -> TableState | None:
        traits, signal, is_its_own = finding.traits, finding.signal, finding.subject.id in self._own
        if Trait.FLOW_BROKE in traits and signal.related[0] not in self._sources:
            return None  # it is about another table of the same job
        if finding.code is Code.ROWS_REMOVED or (Trait.EMPTIED_BY_DDL in traits and signal.state == ROWS):
            return "emptied" if is_its_own else "short"
        if Trait.MAY_DUPLICATE in traits:
            return None if Trait.UNSAFE_TO_RERUN in traits else "doubled"
        if signal.stopped:
            return self._of_a_stop(finding)
        if Trait.DATA_IS_LATE in traits:
            return "late" if is_its_own and signal.is_grave and not signal.related else None
        if traits & _LEAVES_ROWS_OUT or finding.code is Code.RECONCILIATION_VARIANCE:
            return "short"
        return "late" if traits & (Trait.STOPS_DELIVERY | Trait.SOURCE_WENT_QUIET) else None

    def _of_a_stop(self, stop: Finding) -> TableState | None:
        facts, since = self._facts, stop.signal.stopped_at
        reaching = facts.supply(self._subject).stops
        has_a_window = any(window.table.id in self._own for window in self._missed.of_finding.get(stop, ()))
        if not has_a_window and all(other.subject is not stop.subject for other in reaching) and stop.signal.is_grave:
            return None

        def has_felt_it(job: Object) -> bool:
            success = job.history.last_success if isinstance(job, Task) and job is not stop.subject else None
            return (
                not (success and since and isinstance(job, Task))
                or success.began >= since
                or is_due(job, facts.derived)
            )

        is_ahead = since is not None and since > (facts.now or 0.0)
        return "on_time" if is_ahead or stop.subject.id not in self._above(has_felt_it) else "late"
