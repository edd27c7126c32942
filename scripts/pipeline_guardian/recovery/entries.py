"""The plan as the report holds it: its steps, and what running each task again would do."""

from msgspec import UNSET

from pipeline_guardian.graph.replay_safety import WriteKind, WriteStep
from pipeline_guardian.model.findings import Trait
from pipeline_guardian.model.objects import Stream, Task
from pipeline_guardian.model.reports.diagnosis import ReplaySafety, StepEntry, WriteEntry
from pipeline_guardian.recovery.plan import PlannedStep
from pipeline_guardian.rules.advice.queries import role_of
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Phase
from pipeline_guardian.rules.signals.idempotency import is_idempotent

_MOST_STEPS = 20
_RERUN = {
    WriteKind.KEYED_MERGE: "It converges on one row a key, if its source has one.",
    WriteKind.OVERWRITE: "It replaces or removes the same rows.",
    WriteKind.TRACKED_COPY: "It skips the files that the table remembers, for 64 days.",
    WriteKind.APPEND: "It adds the same rows again.",
    WriteKind.FORCED_COPY: "It loads every file again.",
    WriteKind.UNKNOWN: "Its effect cannot be told from the SQL.",
}
_RERUN_FROM_STREAM = "A retry takes only uncommitted changes. A backfill adds rows again."


def step_entry(planned: PlannedStep, order: int, facts: Facts) -> StepEntry:
    step, text, finding = planned.step, planned.text, planned.finding
    has_a_runbook = bool(text.operations) and facts.settings.runbook
    role = text.role if isinstance(text.role, str) else text.role and facts.mention(text.role)
    return StepEntry(
        order=order,
        code=finding.code,
        node_id=finding.subject.id,
        tier=step.phase.tier,
        action=planned.action,
        sql=planned.query(facts),
        requires_approval=step.phase >= Phase.CHANGE,
        risk=step.risk,
        stop_if=step.stop_if,
        incident=planned.incident.id,
        held=planned.held,
        sql_role=text.sql_role or role_of(step.query, finding),
        runbook=_runbook(planned) if has_a_runbook else UNSET,
        runbook_role=role if has_a_runbook and role else UNSET,
        essential=planned.is_essential,
    )


def _runbook(planned: PlannedStep) -> str:
    """Every line is commented out, so that not even a name with a line break in it can run."""
    from pipeline_guardian.recovery.script import statements_of

    return "\n".join(f"-- {line}" for line in statements_of(planned).splitlines())


def _left_behind(steps: list[WriteStep]) -> str:
    if survivors := [str(number) for number, step in enumerate(steps[:_MOST_STEPS], 1) if step.survives_failure]:
        return f"A failure can leave these steps committed: {', '.join(survivors)}."
    if any(step.write is WriteKind.UNKNOWN and step.target is None for step in steps):
        return "What a failure leaves behind is unknown."
    return "A failure leaves nothing behind: its writes commit together."


def replay_safety(recovery: list[PlannedStep], facts: Facts) -> list[ReplaySafety]:
    subjects = [planned.finding.subject for planned in recovery if planned.step.phase is Phase.REPLAY]
    subjects += [planned.finding.subject for planned in recovery if Trait.UNSAFE_TO_RERUN in planned.finding.traits]
    uses = facts.derived.uses
    groups = (uses[subject.id].readers if isinstance(subject, Stream) else [subject] for subject in subjects)
    tasks = {task.id: task for group in groups for task in group if isinstance(task, Task) and not task.summarized}
    return [_safety_of(task, facts) for task in tasks.values()]


def _safety_of(task: Task, facts: Facts) -> ReplaySafety:
    steps = facts.derived.writes_of(task)
    return ReplaySafety(
        node_id=task.id,
        idempotent=is_idempotent(task, facts),
        partial_failure=_left_behind(steps),
        step_count=len(steps),
        steps=[
            WriteEntry(
                write=step.write.value,
                node_id=table.id if step.target and (table := facts.pipeline.find(step.target)) else None,
                rerun=_RERUN_FROM_STREAM if step.write is WriteKind.APPEND and step.from_stream else _RERUN[step.write],
            )
            for step in steps[:_MOST_STEPS]
        ],
    )
