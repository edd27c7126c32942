"""Shows what differs between two versions of a definition, without its literals."""

from itertools import takewhile
from typing import NamedTuple

from pipeline_guardian.sql.ddl.versions import meaning_of, pieces_of, token_key
from pipeline_guardian.sql.masking.display import displayed
from pipeline_guardian.sql.tokens import Token, tokenize

# How many unchanged tokens are shown on each side of a difference.
_CONTEXT = 4


class Difference(NamedTuple):
    """Both are masked, and both are empty when only something that is masked differs."""

    was: str
    now: str


def difference(earlier: str, later: str) -> Difference | None:
    """From the first token that differs to the last. None if nothing is seen to."""
    if meaning_of(earlier) == meaning_of(later):
        return None
    texts = [" ".join(map(displayed, pieces_of(text))) for text in (earlier, later)]
    old, new = map(tokenize, texts)
    head = _in_common(old, new)
    tail = _in_common(old[head:][::-1], new[head:][::-1])
    if head == len(old) == len(new):
        return Difference("", "")
    return Difference(_excerpt(texts[0], old, head, tail), _excerpt(texts[1], new, head, tail))


def _in_common(old: list[Token], new: list[Token]) -> int:
    return sum(1 for _ in takewhile(lambda pair: token_key(pair[0]) == token_key(pair[1]), zip(old, new, strict=False)))


def _excerpt(text: str, tokens: list[Token], head: int, tail: int) -> str:
    start = tokens[head - _CONTEXT].offset if head > _CONTEXT else 0
    stop = tokens[_CONTEXT - tail].offset if tail > _CONTEXT else len(text)
    return ("... " if start else "") + text[start:stop].strip() + (" ..." if stop < len(text) else "")
