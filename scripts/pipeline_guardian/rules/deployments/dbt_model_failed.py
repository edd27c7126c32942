"""DBT_MODEL_FAILED: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.findings import Severity, Signal, Trait
from pipeline_guardian.model.objects import DynamicTable, Object, Table, View
from pipeline_guardian.model.projects import Place
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.invariant_tests import Answer, InvariantContext
from pipeline_guardian.rules.engine.rule import Invariant, Phase, RecoveryStep, Rule, Stage


def _failed(subject: Object, facts: Facts) -> Signal | None:
    model = subject.model
    if model is None or model.run is None or model.run.failure is None:
        return None
    return Signal(
        Severity.HIGH,
        model.run.failure.cause,
        "the last run of dbt failed to build it, and skipped the models below it.",
        Confidence.OBSERVED,
        unknowns=("Whether a later run of dbt has succeeded.",),
        onset=model.run.at,
        failure=model.run.failure,
        place=subject.defined_at or Place(model.file or "run_results.json", 1),
        stopped=True,
        stopped_at=model.run.at,
    )


def _was_built(context: InvariantContext) -> Answer:
    run = context.subject.model.run if context.subject.model else None
    return "dbt has built it" if run and not run.failure and (run.at or 0.0) > (context.onset or 0.0) else None


RULE = Rule(
    Code.DBT_MODEL_FAILED,
    (Table, View, DynamicTable),
    _failed,
    stage=Stage.STATES,
    source="run_results.json",
    traits=Trait.FAILED | Trait.CARRIES_AN_ERROR | Trait.STOPS_DELIVERY,
    headline="was not built, because its dbt model failed",
    meaning="dbt's run_results.json gives the model the status error. dbt skips the models below it.",
    severity="high",
    steps=(
        RecoveryStep(Phase.CHECK, "Check that no later run of dbt has built {name}.", queries.show),
        RecoveryStep(
            Phase.CHANGE,
            "Correct the model of {name}, or what its error names. Then run `dbt retry`, which also builds the models"
            " that were skipped.",
            queries.show,
            risk="cost: dbt builds those models again",
            stop_if="The fault has changed since this report.",
        ),
    ),
    invariants=(
        Invariant(
            "model_built",
            "A later run of dbt has built it.",
            queries.show,
            shown=_was_built,
            needs="a newer run_results.json",
            fails_on=(Code.DBT_MODEL_FAILED,),
        ),
    ),
)
