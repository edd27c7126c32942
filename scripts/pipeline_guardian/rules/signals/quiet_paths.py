"""Which of a loader's paths stopped bringing files."""

import re
from collections import Counter
from itertools import takewhile

from pipeline_guardian.model import thresholds
from pipeline_guardian.model.objects import Loaded, Object
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.times import Instant
from pipeline_guardian.rules.engine.facts import Facts

_DATED_FOLDER = regex(r"(?:[a-z_]+=)?\d[\d_:T-]*", re.IGNORECASE)
_BEFORE_ITS_NUMBER = regex(r"\D*")
_NAMED = 3


def _prefix(path: str) -> str:
    """Its folders, with a star for each date. A file that has no folder of its own goes by how its name starts."""
    *folders, file = path.split("/")
    folders = ["*" if _DATED_FOLDER.fullmatch(folder) else folder for folder in folders]
    if set(folders) - {"*"}:
        return "/".join(folders).rstrip("*/") + "/"
    return "/".join([*folders, (_BEFORE_ITS_NUMBER.match(file) or [""])[0]])


def quiet_paths(each: Object, onset: Instant, facts: Facts) -> str:
    """A sentence to follow the evidence, or nothing. Only while other paths still bring files does a path say more."""
    loads = each.loads.every_load if isinstance(each, Loaded) else ()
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
