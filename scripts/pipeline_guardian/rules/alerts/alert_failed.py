"""ALERT_FAILED: its check, its recovery, and what must hold afterwards."""

from collections.abc import Iterator

from pipeline_guardian.evidence.datasets.catalog import supply
from pipeline_guardian.flow.missed_window import MissedWindow
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.objects import Alert, history_of
from pipeline_guardian.model.records import replace
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import has_succeeded
from pipeline_guardian.rules.advice.steps import FIX_THE_CAUSE
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.needs import the_dataset
from pipeline_guardian.rules.engine.rule import Invariant, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.causal_links import stop_above
from pipeline_guardian.rules.signals.current_failure import failure_signal

_NO_EVALUATION = "No evaluation is seen for these alerts, so they may be failing"


def _failed(alert: Alert, facts: Facts) -> Signal | None:
    is_started = alert.expects_rows and alert.suspended is False
    if is_started and not alert.history.total and "alert_history" in facts.evidence.coverage:
        facts.remark(_NO_EVALUATION, supply("alert_history"), alert)
    signal, run = failure_signal(alert, facts, "evaluation"), alert.history.latest
    if signal is None or run is None:
        return None
    part = {
        "CONDITION_FAILED": " Its condition is what fails.",
        "ACTION_FAILED": " Its condition was true, and its action failed.",
    }
    is_switched_off = alert.suspended and alert.auto_suspended is False
    is_replaced = bool(run.when) and (alert.created_on or 0.0) > run.finished
    severity = Severity.LOW if is_switched_off else Severity.MEDIUM if is_replaced else Severity.HIGH
    return replace(signal, severity=severity, evidence=signal.evidence + part.get(run.action or "", ""), stopped=False)


def unwatched_time(finding: Finding, _: Facts) -> Iterator[MissedWindow]:
    success = history_of(finding.subject).last_success
    why = "What became true and false again meanwhile will not be reported."
    yield MissedWindow(finding.subject, success.when if success else None, None, why)


CHECK_BY_HAND = RecoveryStep(
    Phase.CHECK,
    "Run the condition of {name} by hand, since it has told nobody anything meanwhile. The query shows it.",
    queries.show,
)
ALERT_EVALUATES = Invariant(
    "alert_evaluates",
    "It has been evaluated again with no error.",
    queries.evaluations,
    shown=has_succeeded,
    needs="a new evaluation in its history",
    fails_on=(Code.ALERT_FAILED,),
)
RULE = Rule(
    Code.ALERT_FAILED,
    (Alert,),
    _failed,
    stage=Stage.FAILURES,
    needs=(
        the_dataset(
            "alert_history",
            _NO_EVALUATION,
            unmet=lambda alert, facts: alert.suspended is False and "alert_history" not in facts.evidence.coverage,
        ),
    ),
    source="alert_history",
    traits=Trait.DOES_NOT_RUN | Trait.FAILED | Trait.CARRIES_AN_ERROR,
    explained_by=stop_above,
    windows=unwatched_time,
    headline="is failing, so it tells nobody anything",
    meaning="The alert's latest evaluation ended in FAILED, CONDITION_FAILED or ACTION_FAILED. TRIGGERED and"
    " CONDITION_FALSE are normal.",
    severity="high; medium if it has been replaced since; low if a person has suspended it",
    steps=(CHECK_BY_HAND, FIX_THE_CAUSE),
    invariants=(ALERT_EVALUATES,),
)
