"""Finds what a typed name means, or says what was probably meant."""

from collections.abc import Collection
from difflib import get_close_matches

from pipeline_guardian.model.evidence import EvidenceError
from pipeline_guardian.model.settings import matches

_SUGGESTIONS = 3


def unknown(what: str, typed: str, names: Collection[str]) -> EvidenceError:
    """A name may be typed without its database or schema, so ends are compared too."""
    parts = typed.count(".") + 1
    by_end = {".".join(name.upper().split(".")[-parts:]): name for name in sorted(names, reverse=True)}
    alike = [by_end[end] for end in get_close_matches(typed.upper(), by_end, n=_SUGGESTIONS)]
    containing = [name for end, name in by_end.items() if typed.upper() in end]
    suggestions = list(dict.fromkeys(alike + containing))[:_SUGGESTIONS]
    hint = f" Did you mean {', '.join(suggestions)}?" if suggestions else ""
    return EvidenceError(f"there is no {what} called {typed!r}.{hint}")


def nodes_called(typed: str, nodes: Collection[str]) -> list[str]:
    found = [typed] if typed in nodes else [node for node in nodes if matches(typed, node)]
    found = found or [node for node in nodes if f".{node}".upper().replace('"', "").endswith(f".{typed.upper()}")]
    if not found:
        raise unknown("object", typed, nodes)
    return found
