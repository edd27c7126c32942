"""For each task that an incident may have someone run again: what that would do."""

from pipeline_guardian.graph.replay_safety import Write, WriteStep
from pipeline_guardian.model.findings import Trait
from pipeline_guardian.model.objects import Stream, Task
from pipeline_guardian.model.reports.diagnosis import ReplaySafety, WriteEntry
from pipeline_guardian.recovery.plan import Planned
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.rule import Phase
from pipeline_guardian.rules.signals.idempotency import is_idempotent

_MOST_STEPS = 20
_RERUN = {
    Write.KEYED_MERGE: "It converges on one row a key, if its source has one.",
    Write.OVERWRITE: "It replaces or removes the same rows.",
    Write.TRACKED_COPY: "It skips the files that the table remembers, for 64 days.",
    Write.APPEND: "It adds the same rows again.",
    Write.FORCED_COPY: "It loads every file again.",
    Write.UNKNOWN: "Its effect cannot be told from the SQL.",
}
_RERUN_FROM_STREAM = "A retry takes only uncommitted changes. A backfill adds rows again."


def _left_behind(steps: list[WriteStep]) -> str:
    if survivors := [str(number) for number, step in enumerate(steps[:_MOST_STEPS], 1) if step.survives_failure]:
        return f"A failure can leave these steps committed: {', '.join(survivors)}."
    if any(step.write is Write.UNKNOWN and step.target is None for step in steps):
        return "What a failure leaves behind is unknown."
    return "A failure leaves nothing behind: its writes commit together."


def replay_safety(recovery: list[Planned], facts: Facts) -> list[ReplaySafety]:
    subjects = [each.finding.subject for each in recovery if each.step.phase is Phase.REPLAY]
    subjects += [each.finding.subject for each in recovery if Trait.UNSAFE_TO_RERUN in each.finding.traits]
    groups = (facts.derived.uses[each.id].readers if isinstance(each, Stream) else [each] for each in subjects)
    tasks = {task.id: task for group in groups for task in group if isinstance(task, Task) and not task.summarized}
    return [_entry(task, facts.derived.writes_of(task), facts) for task in tasks.values()]


def _entry(task: Task, steps: list[WriteStep], facts: Facts) -> ReplaySafety:
    return ReplaySafety(
        node_id=task.id,
        idempotent=is_idempotent(task, facts),
        partial_failure=_left_behind(steps),
        step_count=len(steps),
        steps=[
            WriteEntry(
                write=step.write.value,
                node_id=table.id if step.target and (table := facts.pipeline.find(step.target)) else None,
                rerun=_RERUN_FROM_STREAM if step.write is Write.APPEND and step.from_stream else _RERUN[step.write],
            )
            for step in steps[:_MOST_STEPS]
        ],
    )
