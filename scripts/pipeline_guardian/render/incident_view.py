"""One incident as every short view tells it: what happened, what is broken, what is missing, and what to do."""

from collections.abc import Iterator
from functools import cached_property

from msgspec import structs

from pipeline_guardian.model.objects import Kind
from pipeline_guardian.model.reports.diagnosis import (
    MAY_BE_INNOCENT,
    AffectedTable,
    IncidentEntry,
    MissedWindowEntry,
    Quoted,
    StepEntry,
)
from pipeline_guardian.model.reports.fields import SEVERITIES
from pipeline_guardian.model.times import spoken
from pipeline_guardian.model.wording import listed
from pipeline_guardian.render.index import Index, at_time, listed_with_rest
from pipeline_guardian.render.why import place_lines, watcher_sentences

_ARRIVAL = {
    False: "They will not arrive by themselves.",
    True: "They will arrive once it is fixed.",
    None: "They may not arrive by themselves.",
}

# For each property of a table: when it is contradicted, and when it is shown.
_PROPERTIES = {
    "ran": ("what loads it has failed or stopped", "what loads it last succeeded"),
    "arrived": ("no new rows reach it", "new rows have arrived"),
    "complete": ("it lacks rows", "its row count matches the source's"),
    "valid": ("it has duplicate or rejected rows", "it has no duplicates"),
    "semantically_correct": ("some of your own tests fail", "your own tests pass"),
    "reconciled": ("it disagrees with its source", "it agrees with its source"),
    "fresh": ("it is out of date", "it is up to date"),
}


class IncidentView:
    def __init__(self, index: Index, incident: IncidentEntry) -> None:
        self._index, self.incident = index, incident
        self._findings = index.findings_of(incident)

    @property
    def reason(self) -> str:
        return self.incident.reason + (MAY_BE_INNOCENT if self._findings[0].confidence == "suspected" else "")

    def quotes(self) -> Iterator[tuple[str, str]]:
        """The first error, with its label."""
        quoted = (finding.quoted for finding in self._findings)
        first = next((quote for quote in quoted if quote.error_message or quote.refresh_mode_reason), Quoted())
        return labelled_quotes(first)

    def notes(self) -> Iterator[str]:
        incident, origin = self.incident, self._findings[0]
        if origin.location and not incident.model_file and origin.location.file not in self.reason:
            yield f"See {origin.location.file}:{origin.location.line}."
        if incident.changes and incident.changes[0].dbt_model:
            yield f"The statement came from dbt's {incident.changes[0].dbt_model}."
        yield from [incident.why_no_change] if incident.why_no_change else ()
        yield from [incident.happened_before] if incident.happened_before else ()
        yield from watcher_sentences(incident)
        if incident.shared_resource and incident.shared_resource != incident.reason and not incident.changes:
            yield incident.shared_resource
        yield from (line.sentence for line in place_lines(incident))
        if not incident.missed_windows and (readers := self._index.readers(incident, 3)):
            yield readers

    @cached_property
    def broken(self) -> dict[str, str]:
        """Each object's own fault, and the suspension that followed it."""
        serious = SEVERITIES[min(SEVERITIES.index(self.incident.severity), SEVERITIES.index("high")) :]
        states: dict[str, str] = {}
        for finding in self._findings:
            if finding.node_id not in states and (finding.severity in serious or finding is self._findings[0]):
                states[finding.node_id] = finding.state
            elif finding.node_id in states and finding.code.endswith("_SUSPENDED"):
                states[finding.node_id] += f", then {finding.state}"
        return states

    def missing(self, most: int) -> Iterator[str]:
        """A sentence or two for each of the first tables, and one for the rest."""
        windows = self.incident.missed_windows
        own = [window for window in windows if window.loaded_by][:most] or windows[:1]
        for window in own:
            if self._index.nodes[window.node_id].kind is Kind.ALERT:
                since = f" since {at_time(window.start)}" if window.start else ""
                yield f"{window.node_id} has not worked{since}. {window.why}"
                continue
            yield window_sentence(window, with_why=not window.catches_up)
        others = [window.node_id for window in windows if window not in own]
        if others:
            names = listed_with_rest(others[:2], self.incident.missed_window_count - len(own), "more table")
            yield f"{names} {'lack' if len(others) > 1 else 'lacks'} rows too."

    @cached_property
    def essential_steps(self) -> list[StepEntry]:
        steps = self._index.steps[self.incident.id]
        return [step for step in steps if step.essential] or steps


def labelled_quotes(quoted: Quoted) -> Iterator[tuple[str, str]]:
    labelled = {"Error": quoted.error_message, "Snowflake's reason": quoted.refresh_mode_reason, "File": quoted.file}
    return ((label, text) for label, text in labelled.items() if text)


def window_sentence(window: MissedWindowEntry, *, with_why: bool = True) -> str:
    lacks = "may lack" if window.catches_up is None else "lacks"
    why = f" {window.why}" if with_why else ""
    return f"{window.node_id} {lacks} {_missed_span(window)}. {_ARRIVAL[window.catches_up]}{why}"


def what_is_known(table: AffectedTable) -> str:
    """Its properties that the evidence bears on, in words."""
    words = [
        _PROPERTIES[name][table_property.status == "evidenced"]
        for name, table_property in structs.asdict(table.properties).items()
        if table_property.status != "unknown"
    ]
    if age := table.freshness.chain_lag_seconds:
        target = table.freshness.configured_lag_seconds
        words.append(f"its data is {spoken(age)} old" + (f", with a target lag of {spoken(target)}" if target else ""))
    return (listed(words) or "the evidence shows nothing about its rows") + "."


def _missed_span(window: MissedWindowEntry) -> str:
    if window.start is None:
        return f"rows from before {at_time(window.end)}" if window.end else "rows, since an unknown time"
    return f"rows from {at_time(window.start)} " + (f"to {at_time(window.end)}" if window.end else "on")
