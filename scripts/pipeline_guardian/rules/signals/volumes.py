"""How much an object delivers, against what it used to."""

from pipeline_guardian.flow.deliveries import deliveries
from pipeline_guardian.flow.liveness import is_live
from pipeline_guardian.flow.shortfall import Shortfall
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Severity, Signal
from pipeline_guardian.model.objects import Object, Table
from pipeline_guardian.model.times import iso
from pipeline_guardian.rules.engine.facts import Facts
from pipeline_guardian.rules.signals.quiet_paths import quiet_paths
from pipeline_guardian.rules.signals.recent_changes import changes_before


def shortfall_of(each: Object, facts: Facts) -> Shortfall | None:
    amounts, through, _ = deliveries(each)
    armed = isinstance(each, Table) or is_live(each, facts.pipeline)
    if not (amounts and through and armed) or facts.outages.own(each.id):
        return None
    return facts.derived.shortfall(each, amounts, through, facts.settings.thresholds.volume_drop)


def shortfall_signal(each: Object, shortfall: Shortfall, facts: Facts) -> Signal:
    stop = next((arrival.stop for arrival in facts.outages.reaching(each.id)), None)
    evidence = (
        f"{shortfall.got:,} {deliveries(each)[2]} since {iso(shortfall.onset)}, where the same hours used"
        f" to bring {shortfall.expected:,}."
        + (quiet_paths(each, shortfall.onset, facts) if shortfall.got else "")
        + changes_before(each, shortfall.onset, facts)
    )
    return Signal(
        Severity.HIGH if shortfall.sure else Severity.MEDIUM,
        Cause.UPSTREAM if stop else Cause.UNKNOWN,
        evidence,
        Confidence.DERIVED if shortfall.sure else Confidence.SUSPECTED,
        unknowns=() if stop else ("Whether the source really had less to send, as on a holiday.",),
        onset=shortfall.onset,
        stopped=stop is None and not shortfall.got,
        stopped_at=shortfall.onset,
        related=(stop.subject.id,) if stop else (),
    )
