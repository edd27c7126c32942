"""Reads the comments that set a finding aside: -- pipeline-guardian: ignore CODE the reason."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable

from pipeline_guardian.evidence.privacy.labels import safe_label
from pipeline_guardian.model.codes import Code
from pipeline_guardian.model.evidence import Gap, remark
from pipeline_guardian.model.patterns import regex
from pipeline_guardian.model.projects import Ignore, Place, SqlFile
from pipeline_guardian.projects.scripts import ScriptStatement

_COMMENT = regex(r"(?:--|//)[ \t]*+pipeline-guardian:[ \t]*+ignore\b(?P<rest>.*)", re.IGNORECASE)
_CODES = regex(
    r"[\s\[(=]*+(?P<codes>[A-Za-z]+_[A-Za-z_]+(?:\s*,\s*[A-Za-z]+_[A-Za-z_]+)*|STARVED)[\s\]):,-]*+(?P<reason>.*)"
)
_NOT_APPLIED = remark(
    "These ignore comments lack a known finding code or a reason, so they were not applied",
    "Write: -- pipeline-guardian: ignore CODE the reason",
)


def read_ignores(
    files: Iterable[SqlFile], statements: Iterable[ScriptStatement]
) -> tuple[dict[Place, Ignore], list[Gap]]:
    """A comment on a line of its own is about the next statement. After code, it is about the statement there."""
    starts: dict[str, list[int]] = defaultdict(list)
    for statement in statements:
        starts[statement.place.file].append(statement.place.line)
    ignores: dict[Place, Ignore] = {}
    gaps: list[Gap] = []
    for file in (file for file in files if _COMMENT.search(file.text)):
        lines = sorted(starts[file.path])
        for number, line in enumerate(re.split(r"\r\n?|\n", file.text), 1):
            if (comment := _COMMENT.search(line)) is None:
                continue
            said = _CODES.match(comment["rest"])
            codes = frozenset(re.findall(r"\w+", said["codes"].upper()) if said else ())
            position = bisect_right(lines, number) - bool(line[: comment.start()].strip())
            if not (said and said["reason"].strip() and codes <= set(Code)):
                gaps.append(_NOT_APPLIED._replace(subject=str(Place(file.path, number))))
            elif 0 <= position < len(lines):
                place = Place(file.path, lines[position])
                earlier = ignores[place].codes if place in ignores else frozenset()
                ignores[place] = Ignore(codes | earlier, safe_label(said["reason"].strip()))
    return ignores, gaps
