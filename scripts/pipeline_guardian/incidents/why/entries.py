"""An incident's summary, changes and failing statement, as the report holds them."""

from collections.abc import Iterable

from msgspec import UNSET

from pipeline_guardian.changes.candidates import CandidateChange
from pipeline_guardian.changes.differences import difference
from pipeline_guardian.changes.matcher import DeployedFix, MatchedChange, first_of_each_statement
from pipeline_guardian.changes.sentences import VERSION_CAVEAT, object_of, sentence_about, what_happened
from pipeline_guardian.evidence.privacy.labels import one_line
from pipeline_guardian.incidents.grouping import Incident
from pipeline_guardian.incidents.why.reasons import ReasonFinder, fix_sentence
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.findings import Trait
from pipeline_guardian.model.names import Name
from pipeline_guardian.model.objects import Task
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.reports.diagnosis import ChangeEntry, FailingStatementEntry
from pipeline_guardian.model.times import iso_or_none
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.sql.masking.display import displayed

_MOST_CHANGES, _LONGEST_STATEMENT, _MOST_TABLES = 3, 600, 20


def matched_changes_of(incident: Incident, finder: ReasonFinder) -> list[MatchedChange]:
    """The origin's first. What merely follows from another finding has no change of its own."""
    subject, explained = incident.origin.subject, incident.explained_by
    own = (finding for finding in incident.findings if finding.subject is subject or finding not in explained)
    matched_changes = (matched for finding in own for matched in finder.matcher.matched_changes(finding))
    return first_of_each_statement(sorted(matched_changes, key=lambda matched: matched.is_a_guess))[:_MOST_CHANGES]


def _cut(statement: str | None) -> str | None:
    if statement is None or len(statement) <= _LONGEST_STATEMENT:
        return statement and one_line(statement)
    return one_line(statement[:_LONGEST_STATEMENT]).rpartition(" ")[0] + " ..."


def _change_entry(candidate: CandidateChange, mechanism: str, confidence: Confidence) -> ChangeEntry:
    event = candidate.event
    return ChangeEntry(
        at=iso_or_none(event.at or None),
        object=object_of(candidate),
        action=event.change.action.value,
        by=event.by,
        role=event.role,
        query_id=event.query_id,
        statement=_cut(event.statement),
        mechanism=mechanism + (f" {VERSION_CAVEAT}" if event.source == "task_versions" else ""),
        confidence=confidence,
        dbt_model=event.dbt_model or UNSET,
    )


def change_entry(matched: MatchedChange) -> ChangeEntry:
    mechanism = f"{what_happened(matched.candidate)}. {sentence_about(matched.mechanism.how, matched.candidate)}"
    versions = matched.candidate.log.versions(matched.event)
    differs = difference(*versions) if versions else None
    if differs and not any(differs):
        mechanism += " It differs from its earlier version only in quoted text or a number, which is not shown."
    entry = _change_entry(matched.candidate, mechanism, matched.confidence)
    return replace(entry, was=_cut(differs.was) or UNSET, now=_cut(differs.now) or UNSET) if differs else entry


def fix_entry(fix: DeployedFix | None) -> ChangeEntry | None:
    if fix is None:
        return None
    return _change_entry(fix.candidate, fix_sentence(fix), Confidence.DERIVED if fix.reverses else Confidence.SUSPECTED)


def _table_ids(names: Iterable[Name], facts: Facts) -> list[str]:
    return [table.id if (table := facts.pipeline.find(name)) else facts.mention(name) for name in names][:_MOST_TABLES]


def failing_statement_entry(incident: Incident, facts: Facts) -> FailingStatementEntry | None:
    failed = (finding.subject for finding in incident.findings if Trait.FAILED in finding.traits)
    task = next((subject for subject in failed if isinstance(subject, Task)), None)
    failing = facts.derived.failing_statement(task, task.history.latest) if task else None
    if task is None or failing is None:
        return None
    return FailingStatementEntry(
        node_id=task.id,
        procedure=facts.mention(failing.procedure) if failing.procedure else None,
        line=failing.line,
        text=_cut(displayed(failing.statement.source) or None),
        committed=_table_ids(failing.committed, facts),
        not_written=_table_ids(failing.not_written, facts),
        emptied=_table_ids(failing.emptied, facts),
    )
