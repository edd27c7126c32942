"""Refuses the settings and saved reports that no file could hold, and that the libraries would stop at."""

from collections.abc import Mapping

from pipeline_guardian.evidence.privacy.labels import safe_label
from pipeline_guardian.model.evidence import EvidenceError
from pipeline_guardian.model.patterns import regex

NESTED_TOO_DEEPLY = "its brackets or tables are nested too deeply. Take out the extra levels."
_DEEPEST = 50
_HALF_A_CHARACTER = regex(r"[\ud800-\udfff]")


def check_well_formed(value: object, prefix: str, path: tuple[object, ...] = ()) -> None:
    if isinstance(value, str):
        if not value.isascii() and (half := _HALF_A_CHARACTER.search(value)):
            place = safe_label(".".join(map(str, path))) or "the document"
            raise EvidenceError(
                f"{prefix}{place}: it holds half of a Unicode character (\\u{ord(half[0]):04x}). Remove or retype it."
            )
    elif isinstance(value, Mapping | list | tuple):
        if len(path) > _DEEPEST:
            raise EvidenceError(f"{prefix}{safe_label(str(path[0]))}: {NESTED_TOO_DEEPLY}")
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            check_well_formed(key, prefix, path)
            check_well_formed(item, prefix, (*path, key))
