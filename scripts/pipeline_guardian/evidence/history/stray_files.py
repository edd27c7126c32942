"""Finds the refused files that were never meant to load, such as the manifest that comes with each batch."""

import re
from collections import defaultdict
from statistics import median

from pipeline_guardian.model import thresholds
from pipeline_guardian.model.history import Load, Outcome
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.times import DAY

# What Spark, Hadoop, Redshift and file managers leave beside the data.
_A_MARKER = regex(r"^[._]|manifest|checksum|readme|\.(?:crc|md5|sha#|done|ok|ready|trigger)$", re.IGNORECASE)


def _form(load: Load) -> str:
    return re.sub(r"\d+", "#", load.path.rpartition("/")[2])


def strays(loads: list[Load]) -> list[Load]:
    """Of one table's loads. Each is tiny, no file like it has loaded, and it is a marker or has always been refused."""
    refused: dict[str, list[Load]] = defaultdict(list)
    for load in loads:
        if load.outcome is Outcome.FAILED and load.at and load.path:
            refused[_form(load)].append(load)
    loaded = [load for load in loads if load.added_rows and load.rows and load.at] if refused else []
    if len(loaded) < thresholds.FILES_OF_A_PATH:
        return []
    forms, first = set(map(_form, loaded)), min(load.at for load in loaded)
    most_rows = thresholds.TINY_FILE * median(load.rows or 0 for load in loaded)
    found: list[Load] = []
    for form, files in refused.items():
        is_tiny = all(file.size == 0 or 0 < (file.rejected or 0) <= max(most_rows, 1) for file in files)
        times = [file.at for file in files]
        is_a_habit = min(times) - first <= DAY and max(times) - min(times) >= thresholds.SETTLED
        found += files if is_tiny and form not in forms and (is_a_habit or _A_MARKER.search(form)) else []
    return found
