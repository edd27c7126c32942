"""What the rules about a statement's effects have in common."""

from collections.abc import Callable
from typing import Any

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.findings import Signal
from pipeline_guardian.model.objects import Object
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Fix, Invariant, Phase, RecoveryStep, Rule, Stage


def rule_for_a_change(
    code: Code,
    *,
    headline: str,
    meaning: str,
    severity: str,
    safe_form: str,
    invariant: Invariant,
    on: tuple[type[Object], ...] = (),
    check: Callable[[Any, Facts], Signal | None] = lambda subject, facts: None,
) -> Rule:
    """`on` and `check` are for a review of files alone. `impact` has the deployed graph, and finds its own."""
    steps = (
        RecoveryStep(Phase.CHECK, "Check that {name} is deployed as this report shows it.", queries.show),
        RecoveryStep(
            Phase.CHANGE,
            safe_form,
            queries.show,
            risk="cost: an edit of the change before it is merged",
            stop_if="The effect is intended. Then put an ignore comment with the reason above the statement, or mute"
            " the finding in the settings.",
            fix=Fix.USE_THE_SAFE_FORM,
        ),
    )
    return Rule(code, on, check, Stage.STATES, "the change", headline, meaning, severity, steps, (invariant,))
