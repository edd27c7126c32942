"""CLONE_WRITES_OUTSIDE: its check, and what to look at."""

from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Severity, Signal, Trait
from pipeline_guardian.model.objects import Object, Pipe, Task
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.engine.facts import Facts, listing
from pipeline_guardian.rules.engine.rule import Phase, RecoveryStep, Rule, Stage


def _writes_outside(job: Object, facts: Facts) -> Signal | None:
    found = facts.dormancy.writing_outside.get(job.id)
    if found is None:
        return None
    targets, others = found
    evidence = f"it came with a clone and has not run since, but its SQL still writes to {listing(targets)}."
    if others:
        evidence += f" In the same clone, {listing(others)} would write outside it too."
    return Signal(Severity.MEDIUM, Cause.CLONED, evidence, related=tuple(obj.id for obj in (*targets, *others)))


RULE = Rule(
    Code.CLONE_WRITES_OUTSIDE,
    (Task, Pipe),
    _writes_outside,
    stage=Stage.STATES,
    source="its definition",
    traits=Trait.IS_ABOUT_THE_DORMANT,
    headline="is a clone that would write to live tables if resumed",
    meaning="A task or a pipe has not run since its database or schema was cloned, and its SQL names a live table"
    " outside the clone. One finding stands for the whole clone.",
    severity="medium",
    steps=(
        RecoveryStep(
            Phase.CHECK,
            "Read which tables {name} writes to. Leave it stopped until its SQL names the clone's own tables.",
            queries.ddl,
        ),
    ),
    invariants=(),
)
