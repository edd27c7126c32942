"""FULL_REFRESH_FALLBACK: its check, its recovery, and what must hold afterwards."""

import re

from pipeline_guardian.evidence.privacy.errors import redacted_reason
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.objects import DynamicTable
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import shown_by_a_new_row
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Candidates, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.causal_links import found_on


def _full_fallback(table: DynamicTable, facts: Facts) -> Signal | None:
    chose_auto = table.configured_mode == "AUTO" or (table.configured_mode is None and table.mode_reason)
    if table.refresh_mode != "FULL" or not chose_auto:
        return None
    return Signal(
        Severity.MEDIUM,
        Cause.NOT_INCREMENTAL,
        "REFRESH_MODE = AUTO resolved to FULL, so every refresh rebuilds the table.",
        Confidence.OBSERVED,
        onset=table.created_on,
        refresh_mode_reason=table.mode_reason and redacted_reason(table.mode_reason),
    )


def _explained_by(finding: Finding, facts: Facts) -> Candidates:
    """A table cannot be incremental on one that refreshes in full."""
    reason = finding.signal.refresh_mode_reason
    if reason is None or re.search(r"FULL\b.{0,3}REFRESH|upstream|dynamic tables with", reason, re.IGNORECASE):
        yield from found_on(facts.pipeline.inputs(finding.subject, DynamicTable), facts, Code.FULL_REFRESH_FALLBACK)


RULE = Rule(
    Code.FULL_REFRESH_FALLBACK,
    (DynamicTable,),
    _full_fallback,
    stage=Stage.STATES,
    source="dynamic_tables",
    traits=Trait.DOES_EXTRA_WORK,
    explained_by=_explained_by,
    headline="refreshes in full, although REFRESH_MODE is AUTO",
    meaning="AUTO resolved to FULL when the table was created. FULL chosen on purpose is no finding.",
    severity="medium",
    steps=(
        RecoveryStep(
            Phase.CHECK,
            "Read the refresh_mode_reason of {name}, which names the construct.",
            queries.show,
            when=lambda finding, _: finding.signal.refresh_mode_reason is None,
        ),
        RecoveryStep(
            Phase.CHANGE,
            "Rewrite that construct in {name} and recreate it with REFRESH_MODE = INCREMENTAL. If it must stay FULL, an"
            " IMMUTABLE WHERE on its old rows cuts the work.",
            queries.ddl,
            risk="cost: this table and those below it are rebuilt once",
            stop_if="Most rows change between refreshes. FULL is then the cheaper mode.",
            origin_only=True,
        ),
    ),
    invariants=(
        shown_by_a_new_row("refresh_mode_chosen", "It is incremental, or FULL by choice.", Code.FULL_REFRESH_FALLBACK),
    ),
)
