"""How much an object delivers against what it used to, and which of its paths stopped bringing files."""

from pipeline_guardian.flow.liveness import is_live
from pipeline_guardian.flow.paths import loads_by_path
from pipeline_guardian.flow.shortfall import Shortfall
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Severity, Signal
from pipeline_guardian.model.objects import DynamicTable, Loaded, Object, Pipe, Table, Task
from pipeline_guardian.model.times import HOUR, Instant, iso
from pipeline_guardian.rules.engine.facts import Facts

_NAMED = 3


def has_counts_of_its_own(subject: Object, facts: Facts) -> bool:
    """A table that is known only by its pipes' loads is judged on those pipes."""
    is_seen = not isinstance(subject, Table) or bool(subject.volume.hours or subject.loads.hours)
    return is_seen or not facts.pipeline.before(subject, Pipe)


def shortfall_of(subject: Object, facts: Facts) -> Shortfall | None:
    is_armed = isinstance(subject, Table) or is_live(subject, facts.pipeline)
    if not is_armed or not has_counts_of_its_own(subject, facts) or facts.stop_of(subject):
        return None
    shortfall = facts.derived.shortfall(subject, facts.settings.thresholds.volume_drop)
    return None if shortfall and not shortfall.got and was_not_asked(subject, shortfall.onset) else shortfall


def was_not_asked(subject: Object, since: Instant) -> bool:
    """A dynamic table whose lag is DOWNSTREAM is not refreshed while the tables that read it are not."""
    if not isinstance(subject, DynamicTable) or not subject.downstream:
        return False
    return subject.data_timestamp is not None and subject.data_timestamp < since + HOUR


def shortfall_signal(subject: Object, shortfall: Shortfall, facts: Facts) -> Signal:
    stop = next(iter(facts.stops_above(subject)), None)
    job = facts.pipeline.outside_jobs.get(subject.id)
    loader = f" {facts.mention(job.user)} last wrote to it at {iso(job.last_write.started or 0.0)}." if job else ""
    unit = "runs with data" if isinstance(subject, Task) else "rows"
    evidence = (
        f"{shortfall.got:,} {unit} since {iso(shortfall.onset)}, where the same hours used"
        f" to bring {shortfall.expected:,}."
        + (_quiet_paths(subject, shortfall.onset, facts) if shortfall.got else "")
        + loader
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


def _quiet_paths(subject: Object, onset: Instant, facts: Facts) -> str:
    """A sentence to follow the evidence, or nothing. Only while other paths still bring files does a path say more."""
    paths = loads_by_path(subject.loads) if isinstance(subject, Loaded) else {}
    quiet = [path for path, loads in paths.items() if loads[-1].at < onset and len(loads) >= thresholds.FILES_OF_A_PATH]
    if not quiet or not any(loads[0].at < onset <= loads[-1].at for loads in paths.values()):
        return ""
    more = f" and {len(quiet) - _NAMED} more paths" if len(quiet) > _NAMED else ""
    return f" No file has come under {', '.join(map(facts.mention, quiet[:_NAMED]))}{more} since then."
