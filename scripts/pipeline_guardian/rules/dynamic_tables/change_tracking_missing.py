"""CHANGE_TRACKING_MISSING: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Severity, Signal
from pipeline_guardian.model.objects import DynamicTable, Table
from pipeline_guardian.model.records import replace
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import REFRESH_SUCCEEDS
from pipeline_guardian.rules.advice.steps import FIX_THE_CAUSE
from pipeline_guardian.rules.engine.facts import Facts, listing
from pipeline_guardian.rules.engine.rule import Candidates, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.change_history import HISTORY_GONE


def _change_tracking_missing(table: DynamicTable, facts: Facts) -> Signal | None:
    failed = facts.found(table, Code.DYNAMIC_REFRESH_FAILED)
    if failed and failed.signal.cause in HISTORY_GONE:
        evidence = "the change history of a source is off, or has expired."
        return replace(failed.signal, evidence=evidence, stopped=False, source="its refresh error")
    sources = facts.pipeline.inputs(table, Table)
    said = next((text for each in (table, *sources) if (text := each.error) and text.cause in HISTORY_GONE), None)
    if said:
        evidence = "its error text says that change history is off or missing."
        return Signal(Severity.HIGH, said.cause, evidence, Confidence.STATED, failure=said)
    incremental = table.refresh_mode in ("INCREMENTAL", "ADAPTIVE") or (
        table.summarized and table.refresh_mode != "FULL"
    )
    untracked = [each for each in (table, *sources) if each.change_tracking is False]
    if not incremental or not untracked:
        return None
    return Signal(
        Severity.HIGH if failed else Severity.MEDIUM,
        Cause.CHANGE_TRACKING,
        f"change tracking is off on {listing(untracked)}, and an incremental refresh needs it.",
        related=tuple(each.id for each in untracked),
    )


def _lacks_its_sources(finding: Finding, facts: Facts) -> bool:
    sources = facts.pipeline.inputs(finding.subject, Table)
    return not sources or any(each.change_tracking is None for each in sources)


def _explained_by(finding: Finding, facts: Facts) -> Candidates:
    yield facts.found(finding.subject, Code.DYNAMIC_REFRESH_FAILED)


RULE = Rule(
    Code.CHANGE_TRACKING_MISSING,
    (DynamicTable,),
    _change_tracking_missing,
    stage=Stage.REVEALED,
    source="tables",
    explained_by=_explained_by,
    headline="lacks the change history of a source",
    meaning="The change history of a source is off or has expired, so an incremental refresh cannot work.",
    severity="high once a refresh has failed; medium before",
    steps=(
        RecoveryStep(
            Phase.CHECK,
            "List the sources of {name}, and read their change_tracking in SHOW TABLES.",
            queries.ddl,
            when=_lacks_its_sources,
        ),
        FIX_THE_CAUSE,
    ),
    invariants=(REFRESH_SUCCEEDS,),
)
