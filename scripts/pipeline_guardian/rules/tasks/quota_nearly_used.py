"""QUOTA_NEARLY_USED: its check, its recovery, and what must hold afterwards."""

from pipeline_guardian.model import thresholds
from pipeline_guardian.model.activity import Monitor
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Deadline, Severity, Signal
from pipeline_guardian.model.objects import DynamicTable, Runner, Task
from pipeline_guardian.model.times import Instant, iso, roughly
from pipeline_guardian.rules.advice import queries
from pipeline_guardian.rules.engine.facts import Facts, listing
from pipeline_guardian.rules.engine.invariant_tests import Answer, InvariantContext
from pipeline_guardian.rules.engine.rule import Invariant, Phase, RecoveryStep, Rule, Stage


def _is_nearly_used(monitor: Monitor) -> bool:
    return bool(monitor.limit and (monitor.used or 0.0) >= thresholds.NEARLY_USED * monitor.limit)


def _runs_out_at(monitor: Monitor, now: Instant) -> Instant | None:
    """At the pace since it was last reset."""
    if not (monitor.reset_at and monitor.limit and monitor.used):
        return None
    return now + (now - monitor.reset_at) * max(monitor.limit / monitor.used - 1, 0)


def _nearly_used(runner: Runner, facts: Facts) -> Signal | None:
    for name, runners in facts.derived.under_monitors.items():
        monitor, now = facts.evidence.activity.monitors[name], facts.now
        if runner is not runners[0] or not _is_nearly_used(monitor):
            continue
        failures = (other.history.latest.failure for other in runners if other.history.latest)
        runs_out = _runs_out_at(monitor, now) if now else None
        if any(failure and failure.cause is Cause.QUOTA for failure in failures):
            continue  # that failure is the incident
        if runs_out and monitor.resets_at and monitor.resets_at <= runs_out:
            continue
        the_monitor = f"resource monitor {facts.mention(name)}"
        used = f"has used {monitor.used:,.10g} of the {monitor.limit:,.10g} credits at which it suspends warehouses"
        pace = f" At its pace so far, that is in {roughly(runs_out - now)}." if runs_out and now else ""
        reset = f" It is next reset at {iso(monitor.resets_at)}." if monitor.resets_at else ""
        return Signal(
            Severity.HIGH if runs_out and now and runs_out - now < thresholds.URGENT else Severity.MEDIUM,
            Cause.QUOTA,
            f"The {the_monitor} {used}.{pace}{reset} It would stop {listing(runners)}.",
            deadline=Deadline(runs_out, f"the {the_monitor} may reach its limit") if runs_out else None,
            state=f"will stop when the {the_monitor} reaches its limit",
        )
    return None


def _has_room(context: InvariantContext) -> Answer:
    facts = context.facts
    names = [name for name, runners in facts.derived.under_monitors.items() if context.subject in runners]
    is_shown = names and all(facts.evidence.activity.monitors[name].used is not None for name in names)
    return "its resource monitors have credits left" if is_shown and (facts.now or 0.0) > context.since else None


RULE = Rule(
    Code.QUOTA_NEARLY_USED,
    (Task, DynamicTable),
    _nearly_used,
    stage=Stage.STATES,
    source="resource_monitors",
    headline="will stop when its resource monitor reaches its limit",
    meaning="A resource monitor has used 95% of the credits at which it suspends warehouses, and is not due to be reset"
    " before they run out. One finding stands for all that would stop. A monitor that only notifies is no finding.",
    severity="high if the credits last under 48 hours at the pace so far; otherwise medium",
    steps=(
        RecoveryStep(
            Phase.CHANGE,
            "Have ACCOUNTADMIN raise the CREDIT_QUOTA of the resource monitor over {name}, or stop what uses it up.",
            queries.resource_monitors,
            risk="cost: the credits that it then allows",
            stop_if="Something ran away with the credits. Stop that first.",
        ),
    ),
    invariants=(
        Invariant(
            "quota_has_room",
            "Its resource monitors have enough credits left to last until they are reset.",
            queries.resource_monitors,
            shown=_has_room,
            needs="new rows of SHOW RESOURCE MONITORS and SHOW WAREHOUSES",
            fails_on=(Code.QUOTA_NEARLY_USED,),
        ),
    ),
)
