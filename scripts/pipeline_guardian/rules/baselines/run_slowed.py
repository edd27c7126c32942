"""RUN_SLOWED: its check, its recovery, and what must hold afterwards."""

from typing import Any

from pipeline_guardian.model import thresholds
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Finding, Severity, Signal, Trait
from pipeline_guardian.model.history import Outcome, Run
from pipeline_guardian.model.objects import DynamicTable, Object, Runner, Task
from pipeline_guardian.model.times import iso, spoken
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.advice.invariants import NEW_RUN
from pipeline_guardian.rules.advice.steps import FIX_THE_CAUSE
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.engine.invariant_tests import Answer, Broken, InvariantContext
from pipeline_guardian.rules.engine.rule import Candidates, Invariant, Phase, RecoveryStep, Rule, Stage
from pipeline_guardian.rules.signals.run_times import find_slowdown, what_moved


def _what_is_late(subject: Object, facts: Facts) -> Finding | None:
    if isinstance(subject, Task):
        return facts.found(facts.pipeline.root_of(subject), Code.TASK_OVERRUN)
    return facts.found(subject, Code.LAG_BREACH)


def _slowed(subject: Task | DynamicTable, facts: Facts) -> Signal | None:
    slowdown = None if subject.suspended else find_slowdown(subject)
    if slowdown is None:
        return None
    moved, late = list(what_moved(slowdown, facts)), _what_is_late(subject, facts)
    noun = "runs" if isinstance(subject, Task) else "refreshes"
    after, before = spoken(slowdown.after), spoken(slowdown.before)
    evidence = f"its {noun} have taken {after} since {iso(slowdown.onset)}, and took {before} before."
    evidence += f" At the same time, {' and '.join(words for _, words in moved)}." if moved else ""
    usual_cause = Cause.UNKNOWN if isinstance(subject, Task) else Cause.SLOW_REFRESH
    return Signal(
        Severity.HIGH if late and late.signal.severity >= Severity.HIGH else Severity.MEDIUM,
        next(filter(None, (cause for cause, _ in moved)), usual_cause),
        evidence,
        onset=slowdown.onset,
        state=f"takes {after}, and used to take {before}",
        query_id=slowdown.slow_runs[-1].query_id,
    )


def _explained_by(finding: Finding, facts: Facts) -> Candidates:
    """One object's slowness is one fault, which the lateness stands for."""
    late = _what_is_late(finding.subject, facts)
    yield late if late and late.subject is finding.subject else None
    yield facts.found(finding.subject, Code.TASK_STALLED, Code.TASK_OVERLAP, Trait.DOES_EXTRA_WORK)


def _explains(finding: Finding, facts: Facts) -> Candidates:
    late = _what_is_late(finding.subject, facts)
    yield late if late and late.subject is not finding.subject else None


def _usual_duration(finding: Finding, _: Facts) -> dict[str, Any]:
    slowdown = find_slowdown(finding.subject) if isinstance(finding.subject, Runner) else None
    return {"usual_seconds": round(slowdown.before)} if slowdown else {}


def _as_quick_as_before(context: InvariantContext) -> Answer:
    """The finding also ends when the quick runs leave the history, so its absence shows nothing."""
    successes = (run for run in context.new if isinstance(run, Run) and run.outcome is Outcome.SUCCEEDED)
    runs = [run for run in successes if run.action != "NO_DATA"]
    if not runs or "usual_seconds" not in context.params:
        return None
    took, usual = runs[-1].duration, context.params["usual_seconds"]
    is_slow = took >= max(usual * thresholds.SLOWDOWN_FACTOR, usual + thresholds.SLOWDOWN_MARGIN)
    evidence = f"its last run took {spoken(took)}, and {spoken(usual)} was usual"
    return Broken(evidence) if is_slow else evidence


RULE = Rule(
    Code.RUN_SLOWED,
    (Task, DynamicTable),
    _slowed,
    stage=Stage.VOLUMES,
    source="its history",
    traits=Trait.RUNS_LONG,
    explained_by=_explained_by,
    explains=_explains,
    headline="takes several times as long as it used to",
    meaning="Its last three or more runs took three times as long as its earlier ones, and two minutes more. Long runs"
    " that recur, as every night, do not count.",
    severity="medium; high once its graph overruns or its lag is breached",
    steps=(
        RecoveryStep(
            Phase.CHECK, "Compare the query profiles of a slow run of {name} and of an earlier one.", queries.history
        ),
        FIX_THE_CAUSE,
    ),
    invariants=(
        Invariant(
            "as_quick_as_before",
            "Its runs take about as long as they used to.",
            queries.history,
            shown=_as_quick_as_before,
            needs=NEW_RUN,
            params=_usual_duration,
        ),
    ),
)
