"""Finds the refused files whose rows came again under another name, and loaded."""

import re
from collections import Counter, defaultdict

from pipeline_guardian.model import thresholds
from pipeline_guardian.model.history import Load, Outcome

# A word that more files than this share does not lead to one of them.
_MOST_COMPARED = 50


def _words(load: Load) -> Counter[str]:
    return Counter(re.findall(r"[^\W_]+", load.path.lower()))


def resent(loads: list[Load]) -> list[Load]:
    """Of one table's loads. A wrong match would hide lost rows, so an equal count alone is seldom enough."""
    refused: dict[str, list[Load]] = defaultdict(list)
    for load in loads:
        if load.outcome is Outcome.FAILED and load.at and load.identity and load.rejected:
            refused[load.identity].append(load)
    if not refused:
        return []
    loaded = [
        load for load in loads if load.outcome is Outcome.SUCCEEDED and load.rows and load.identity not in refused
    ]
    by_word: dict[str, list[Load]] = defaultdict(list)
    by_count: dict[int | None, list[Load]] = defaultdict(list)
    for load in loaded:
        by_count[load.rows].append(load)
        for word in _words(load):
            by_word[word].append(load)
    counts = sorted(load.rows or 0 for load in loaded)
    spread = counts[len(counts) * 3 // 4] - counts[len(counts) // 4] if counts else 0
    is_a_count_telling = spread >= len(counts) * thresholds.ODDS_AGAINST_AN_EQUAL_COUNT
    # Among thousands of files a few share any count. Where files are cut to one size, most do.
    rare = 1 + len(loaded) // thresholds.ODDS_AGAINST_AN_EQUAL_COUNT
    found: list[Load] = []
    taken: set[Load] = set()
    for tries in refused.values():
        last = max(tries, key=lambda load: load.at)
        alike = min((by_word[word] for word in _words(last)), key=len, default=[])[:_MOST_COMPARED]
        matches = [load for load in alike if _is_a_new_version(load, last) and len(by_count[load.rows]) <= rare]
        if is_a_count_telling and len(by_count[last.rejected]) == 1:
            matches += by_count[last.rejected]
        if match := next((load for load in matches if load.at > last.at and load not in taken), None):
            taken.add(match)
            found += tries
    return found


def _is_a_new_version(load: Load, refused: Load) -> bool:
    """Its name is the other's with something added, and it has the other's rows, or all but a few bad ones."""
    parsed = refused.rejected or 0
    has_its_rows = parsed * thresholds.RESENT_SHARE <= (load.rows or 0) <= parsed
    return has_its_rows and _words(load) > _words(refused)
