"""The lines that say why an incident happened, which every view shares."""

from collections.abc import Iterator
from typing import NamedTuple

from pipeline_guardian.model.reports.diagnosis import ChangeEntry, FailingStatementEntry, IncidentEntry
from pipeline_guardian.model.wording import listed
from pipeline_guardian.render.index import listed_with_rest

_MOST_NAMED = 3


class WhyLine(NamedTuple):
    sentence: str
    # The user's own SQL that it speaks of.
    statement: str | None = None


def why_lines(incident: IncidentEntry) -> Iterator[WhyLine]:
    if incident.shared_resource and incident.shared_resource not in incident.summary:
        yield WhyLine(incident.shared_resource)
    yield from _change_lines(incident)
    yield from [WhyLine(incident.happened_before)] if incident.happened_before else ()
    yield from map(WhyLine, watcher_sentences(incident))
    yield from place_lines(incident)


def watcher_sentences(incident: IncidentEntry) -> Iterator[str]:
    yield from [f"Its dbt model is {incident.model_file}."] if incident.model_file else ()
    if alerts := incident.broken_alerts:
        is_are = "watches this, and is" if len(alerts) == 1 else "watch this, and are"
        yield f"Nobody may have been told: {listed(alerts[:_MOST_NAMED])} {is_are} broken too."
    if exposures := incident.exposures:
        named = [f"the {exposure}" for exposure in exposures[:_MOST_NAMED]]
        yield f"It reaches {listed_with_rest(named, len(exposures), 'more exposure')}."


def _change_lines(incident: IncidentEntry) -> Iterator[WhyLine]:
    for number, change in enumerate(incident.changes):
        yield WhyLine(f"{'Also changed' if number else 'Changed'}: {change.mechanism}{_who(change)}", change.statement)
        yield from (WhyLine(label, sql) for label, sql in (("It was:", change.was), ("It is now:", change.now)) if sql)
    yield from [WhyLine(incident.why_no_change)] if incident.why_no_change else ()
    if fix := incident.deployed_fix:
        yield WhyLine(fix.mechanism, fix.statement)


def place_lines(incident: IncidentEntry) -> Iterator[WhyLine]:
    place = incident.failing_statement
    # Where a task is one statement, naming that statement adds nothing.
    if place and (place.procedure or place.committed or len(place.not_written) > 1 or (place.line or 1) > 1):
        yield WhyLine(_place(place), place.text)
        yield from map(WhyLine, _writes(place))


def _who(change: ChangeEntry) -> str:
    details = [
        change.by and f"user {change.by}",
        change.role and f"role {change.role}",
        f"dbt {change.dbt_model}" if change.dbt_model else None,
        change.at,
        change.query_id and f"query {change.query_id}",
    ]
    return f" ({', '.join(filter(None, details))})" if any(details) else ""


def _place(place: FailingStatementEntry) -> str:
    line = f"line {place.line} of " if place.line else "a statement of "
    return f"The run failed at {line}{place.procedure or place.node_id}."


def _writes(place: FailingStatementEntry) -> Iterator[str]:
    whole = [table for table in place.committed if table not in place.not_written]
    in_part = [table for table in place.committed if table in place.not_written and table not in place.emptied]
    untouched = [table for table in place.not_written if table not in place.committed]
    said = (
        ("It emptied, and did not refill,", place.emptied),
        ("It wrote", whole),
        ("It wrote part of", in_part),
        ("It did not write", untouched),
    )
    if sentences := [f"{words} {', '.join(tables)}." for words, tables in said if tables]:
        yield " ".join(sentences)
