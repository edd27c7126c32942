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
from pipeline_guardian.rules.signals.lag import HISTORY_GONE


def _change_tracking_missing(table: DynamicTable, facts: Facts) -> Signal | None:
    failed = facts.found(table, Code.DYNAMIC_REFRESH_FAILED)
    if failed and failed.signal.cause in HISTORY_GONE:
        evidence = "the change history of a source is off, or has expired."
        return replace(failed.signal, evidence=evidence, stopped=False, source="its refresh error")
    sources = facts.pipeline.inputs(table, Table)
    errors = filter(None, (obj.error for obj in (table, *sources)))
    stated = next((error for error in errors if error.cause in HISTORY_GONE), None)
    if stated:
        evidence = "its error text says that change history is off or missing."
        return Signal(Severity.HIGH, stated.cause, evidence, Confidence.STATED, failure=stated)
    mode = table.refresh_mode
    incremental = mode in ("INCREMENTAL", "ADAPTIVE") or (table.summarized and mode != "FULL")
    untracked = [obj for obj in (table, *sources) if obj.change_tracking is False]
    if not incremental or not untracked:
        return None
    return Signal(
        Severity.HIGH if failed else Severity.MEDIUM,
        Cause.CHANGE_TRACKING,
        f"change tracking is off on {listing(untracked)}, and an incremental refresh needs it.",
        related=tuple(obj.id for obj in untracked),
    )


def _lacks_its_sources(finding: Finding, facts: Facts) -> bool:
    sources = facts.pipeline.inputs(finding.subject, Table)
    return not sources or any(source.change_tracking is None for source in sources)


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
