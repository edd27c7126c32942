"""SCHEMA_DRIFT: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause, Sign
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.objects import Loaded, Object, Stream
from pipeline_guardian.model.records import replace
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.count_queries import tables_of
from pipeline_guardian.rules.advice.invariants import shown_by_a_new_run
from pipeline_guardian.rules.advice.steps import FIX_THE_CAUSE
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import (
    Candidates,
    FindingQuery,
    Fix,
    Phase,
    RecoveryStep,
    Rule,
    Stage,
)
from pipeline_guardian.rules.signals.causal_links import own_error
from pipeline_guardian.sql.quoting import identifier


def _schema_drift(subject: Object, facts: Facts) -> Signal | None:
    for error in facts.all_found(subject, Trait.CARRIES_AN_ERROR):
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
    stated = subject.error
    if stated is None or stated.sign is not Sign.DRIFT_STATED:
        return None
    evidence = "its error says that a column or its source has changed."
    return Signal(Severity.HIGH, stated.cause, evidence, Confidence.STATED, failure=stated)


def _columns(finding: Finding, facts: Facts) -> str:
    """Of the one table that it reads or, for a load, writes."""
    subject, pipeline = finding.subject, facts.pipeline
    tables = tables_of(subject, facts) if isinstance(subject, Loaded) else pipeline.inputs(subject, Object)
    tables = [table for obj in tables for table in (pipeline.inputs(obj, Object) if isinstance(obj, Stream) else [obj])]
    return f"SHOW COLUMNS IN {identifier(tables[0].name)}" if len(tables) == 1 else queries.ddl(subject)


def _explained_by(finding: Finding, facts: Facts) -> Candidates:
    yield from own_error(finding, facts)
    yield facts.found(finding.subject, Code.STREAM_STALE)


RULE = Rule(
    Code.SCHEMA_DRIFT,
    (Object,),
    _schema_drift,
    stage=Stage.REVEALED,
    source="its error",
    explained_by=_explained_by,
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
        shown_by_a_new_run(
            "no_schema_error",
            "It has worked since, with no column or source error.",
            queries.history,
            Code.SCHEMA_DRIFT,
        ),
    ),
)
