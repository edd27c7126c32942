"""PIPE_NOTIFICATION_DUPLICATE: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Severity, Signal, Trait
from pipeline_guardian.model.objects import Pipe
from pipeline_guardian.model.wording import counted
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import NO_REPEATED_FILES
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Phase, RecoveryStep, Rule, Stage


def _notification_duplicate(pipe: Pipe, facts: Facts) -> Signal | None:
    if not pipe.duplicate_notifications:
        return None
    evidence = f"{counted(pipe.duplicate_notifications, 'repeated notification')}."
    return Signal(Severity.MEDIUM, Cause.UNKNOWN, evidence, Confidence.STATED, ("Whether any file loaded twice.",))


RULE = Rule(
    Code.PIPE_NOTIFICATION_DUPLICATE,
    (Pipe,),
    _notification_duplicate,
    stage=Stage.STATES,
    source="snapshot",
    traits=Trait.MAY_DUPLICATE,
    headline="gets the same notification more than once",
    meaning="A snapshot states repeated notifications. Snowflake's own status has no event ids to show them by.",
    severity="medium",
    steps=(
        RecoveryStep(
            Phase.CHECK,
            "Look for files that {name} loaded twice. A pipe ignores a repeated name.",
            queries.repeated_files,
        ),
        RecoveryStep(
            Phase.CHANGE,
            "Remove the second notification or subscription for the path of {name}.",
            queries.show,
            risk="freshness: removing the wrong one stops a pipe",
            stop_if="Another pipe depends on it.",
        ),
    ),
    invariants=(NO_REPEATED_FILES,),
)
