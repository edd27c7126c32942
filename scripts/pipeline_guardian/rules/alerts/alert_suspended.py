"""ALERT_SUSPENDED: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.objects import Alert
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import NOT_SUSPENDED
from pipeline_guardian.rules.advice.steps import lacks_its_history
from pipeline_guardian.rules.alerts.alert_failed import ALERT_EVALUATES, CHECK_BY_HAND, unwatched_time
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Candidates, Fix, Phase, RecoveryStep, Rule, Stage


def _suspended(alert: Alert, facts: Facts) -> Signal | None:
    if not (alert.suspended and alert.auto_suspended):
        return None
    run = alert.history.latest
    return Signal(
        Severity.HIGH,
        Cause.AUTO_SUSPENDED,
        "Snowflake suspended it after it had failed several times in a row.",
        Confidence.OBSERVED,
        onset=run.finished if run and run.when else None,
        state="suspended itself",
    )


def _explained_by(finding: Finding, facts: Facts) -> Candidates:
    yield facts.found(finding.subject, Code.ALERT_FAILED)


RULE = Rule(
    Code.ALERT_SUSPENDED,
    (Alert,),
    _suspended,
    stage=Stage.STATES,
    source="alerts",
    traits=Trait.DOES_NOT_RUN | Trait.SUSPENDED,
    explained_by=_explained_by,
    windows=unwatched_time,
    headline="was suspended by Snowflake, so it tells nobody anything",
    meaning="Snowflake suspended the alert for failing. One that a person suspended is no finding.",
    severity="high",
    steps=(
        RecoveryStep(
            Phase.PRESERVE, "Find the error that {name} failed with.", queries.evaluations, when=lacks_its_history
        ),
        CHECK_BY_HAND,
        RecoveryStep(
            Phase.CHANGE,
            "Resume {name}, once its error is fixed.",
            queries.show,
            risk="cost: it may send at once whatever is true now",
            stop_if="Its condition or its action still fails when run by hand.",
            fix=Fix.RESUME_THE_ALERT,
            resumes=True,
        ),
    ),
    invariants=(NOT_SUSPENDED, ALERT_EVALUATES),
)
