"""BORN_BROKEN: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Signal, Trait
from pipeline_guardian.model.objects import DynamicTable, Pipe, Runner, Task, history_of
from pipeline_guardian.model.records import replace
from pipeline_guardian.model.schedules import tick_after
from pipeline_guardian.model.times import HOUR, Instant, iso
from pipeline_guardian.model.wording import counted
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import shown_by_a_new_run
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.causal_links import own_error
from pipeline_guardian.rules.signals.current_failure import failures_of


def _seen_from_birth(subject: Runner | Pipe, born: Instant, first_failure: Instant, facts: Facts) -> bool:
    if (history_of(subject).since or first_failure) <= born:
        return True
    task = facts.pipeline.root_of(subject) if isinstance(subject, Task) else None
    first_tick = tick_after(task.schedule, born) if task and task.schedule else born
    return first_failure <= (first_tick or born) + thresholds.FIRST_RUN_WITHIN


def _born_broken(subject: Runner | Pipe, facts: Facts) -> Signal | None:
    born, history = subject.created_on, history_of(subject)
    error = facts.found(subject, Trait.FAILED)
    if born is None or error is None or error.signal.cause is Cause.UPSTREAM:
        return None
    failures = [event for event in failures_of(subject) if event.at >= born]
    worked = history.last_success and history.last_success.at >= born
    has_data = isinstance(subject, DynamicTable) and subject.data_timestamp
    if worked or has_data or len(failures) < thresholds.FAILURES_TO_BE_BORN_BROKEN:
        return None
    if not _seen_from_birth(subject, born, failures[0].at, facts):
        return None
    failed = sum(hour.failed for hour in history.hours if hour.start + HOUR > born) or len(failures)
    evidence = f"{counted(failed, 'failure')} and no success since it was created or replaced, at {iso(born)}."
    return replace(
        error.signal,
        evidence=evidence,
        onset=failures[0].at,
        stopped=False,
        deadline=None,
        unknowns=(),
        source="its history",
    )


RULE = Rule(
    Code.BORN_BROKEN,
    (Task, DynamicTable, Pipe),
    _born_broken,
    stage=Stage.REVEALED,
    source="its history",
    explained_by=own_error,
    headline="has never worked since it was created",
    meaning="The history reaches back to the object's creation, and shows two or more failures and no success. There"
    " is no earlier state to restore.",
    severity="that of its failure",
    steps=(
        RecoveryStep(
            Phase.CHECK, "Review the deployment that created {name}, and its owner's grants.", queries.owner_grants
        ),
    ),
    invariants=(
        shown_by_a_new_run(
            "works", "Its latest run or load is new, and succeeded.", queries.history, Trait.CARRIES_AN_ERROR
        ),
    ),
)
