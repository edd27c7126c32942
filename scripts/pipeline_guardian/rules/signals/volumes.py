"""How much an object delivers against what it used to, and which of its paths stopped bringing files."""

import re
from collections import Counter
from itertools import takewhile

from pipeline_guardian.flow.liveness import is_live
from pipeline_guardian.flow.shortfall import Shortfall
from pipeline_guardian.model import thresholds
from pipeline_guardian.model.evidence import Confidence
from pipeline_guardian.model.failures import Cause
from pipeline_guardian.model.findings import Severity, Signal
from pipeline_guardian.model.objects import Loaded, Object, Pipe, Table, Task
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.times import Instant, iso
from pipeline_guardian.rules.engine.facts import Facts

_DATED_FOLDER = regex(r"(?:[a-z_]+=)?\d[\d_:T-]*", re.IGNORECASE)
_BEFORE_ITS_NUMBER = regex(r"\D*")
_NAMED = 3


def has_counts_of_its_own(subject: Object, facts: Facts) -> bool:
    """A table that is known only by its pipes' loads is judged on those pipes."""
    is_seen = not isinstance(subject, Table) or bool(subject.volume.hours or subject.loads.hours)
    return is_seen or not facts.pipeline.before(subject, Pipe)


def shortfall_of(subject: Object, facts: Facts) -> Shortfall | None:
    is_armed = isinstance(subject, Table) or is_live(subject, facts.pipeline)
    if not is_armed or not has_counts_of_its_own(subject, facts) or facts.stop_of(subject):
        return None
    return facts.derived.shortfall(subject, facts.settings.thresholds.volume_drop)


def shortfall_signal(subject: Object, shortfall: Shortfall, facts: Facts) -> Signal:
    stop = next(iter(facts.stops_above(subject)), None)
    write = facts.derived.steps.outside_write(subject)
    loader = (
        f" {facts.mention(write.context.user or '')} last wrote to it at {iso(write.started or 0.0)}." if write else ""
    )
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


def _prefix(path: str) -> str:
    """Its folders, with a star for each date. A file that has no folder of its own goes by how its name starts."""
    *folders, file = path.split("/")
    folders = ["*" if _DATED_FOLDER.fullmatch(folder) else folder for folder in folders]
    if set(folders) - {"*"}:
        return "/".join(folders).rstrip("*/") + "/"
    return "/".join([*folders, (_BEFORE_ITS_NUMBER.match(file) or [""])[0]])


def _quiet_paths(subject: Object, onset: Instant, facts: Facts) -> str:
    """A sentence to follow the evidence, or nothing. Only while other paths still bring files does a path say more."""
    loads = subject.loads.every_load if isinstance(subject, Loaded) else ()
    paths = [load.path for load in loads] or [""]
    folders = zip(min(paths).split("/")[:-1], max(paths).split("/")[:-1], strict=False)
    start = sum(len(first) + 1 for first, _ in takewhile(lambda pair: pair[0] == pair[1], folders))
    since = {_prefix(load.path[start:]) for load in loads if load.at >= onset}
    before = Counter(_prefix(load.path[start:]) for load in loads if load.at < onset)
    quiet = [path for path, files in before.most_common() if path not in since and files >= thresholds.FILES_OF_A_PATH]
    if not quiet or since.isdisjoint(before):
        return ""
    more = f" and {len(quiet) - _NAMED} more paths" if len(quiet) > _NAMED else ""
    return f" No file has come under {', '.join(map(facts.mention, quiet[:_NAMED]))}{more} since then."
