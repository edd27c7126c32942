"""SCHEMA_DRIFT: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause, Sign
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.objects import Loaded, Object, Stream
from pipeline_guardian.model.records import replace
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.count_queries import tables_of
from pipeline_guardian.rules.advice.invariants import NEW_RUN, has_succeeded
from pipeline_guardian.rules.advice.steps import FIX_THE_CAUSE
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import FindingQuery, Fix, Invariant, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.causal_links import own_error
from pipeline_guardian.sql.quoting import identifier


def _schema_drift(each: Object, facts: Facts) -> Signal | None:
    for error in facts.all_found(each, Trait.CARRIES_AN_ERROR):
        if error.signal.cause in (Cause.SCHEMA_CHANGE, Cause.SOURCE_REPLACED):
            evidence = (
                "its source was replaced."
                if error.signal.cause is Cause.SOURCE_REPLACED
                else "the columns that it uses have changed since it last worked."
            )
            confidence = Confidence.DERIVED if error.signal.confidence is Confidence.OBSERVED else Confidence.STATED
            return replace(
                error.signal, evidence=evidence, confidence=confidence, stopped=False, deadline=None, source="its error"
            )
    said = each.error
    if said is None or said.sign is not Sign.DRIFT_STATED:
        return None
    evidence = "its error says that a column or its source has changed."
    return Signal(Severity.HIGH, said.cause, evidence, Confidence.STATED, failure=said)


def _columns(finding: Finding, facts: Facts) -> str:
    """Of the one table that it reads or, for a load, writes."""
    subject = finding.subject
    tables = tables_of(subject, facts) if isinstance(subject, Loaded) else facts.pipeline.inputs(subject, Object)
    tables = [
        one for each in tables for one in (facts.pipeline.inputs(each, Object) if isinstance(each, Stream) else [each])
    ]
    return f"SHOW COLUMNS IN {identifier(tables[0].name)}" if len(tables) == 1 else queries.ddl(subject)


RULE = Rule(
    Code.SCHEMA_DRIFT,
    (Object,),
    _schema_drift,
    stage=Stage.REVEALED,
    source="its error",
    explained_by=own_error,
    headline="no longer matches the columns of what it uses",
    meaning="A column, a type or a source changed under the object that raised the error. It is never on that object's"
    " followers, nor on SQL that has never worked.",
    severity="that of the error",
    steps=(
        RecoveryStep(
            Phase.CHECK,
            "Compare the columns that {name} expects with those that its source has now.",
            FindingQuery(_columns),
            fix=Fix.LOOK_FOR_A_CHANGE,
            only=(Cause.SCHEMA_CHANGE,),
        ),
        FIX_THE_CAUSE,
    ),
    invariants=(
        Invariant(
            "no_schema_error",
            "It has worked since, with no column or source error.",
            queries.history,
            shown=has_succeeded,
            needs=NEW_RUN,
            fails_on=(Code.SCHEMA_DRIFT,),
        ),
    ),
)
