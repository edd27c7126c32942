"""Small pieces of English that findings and views share."""

from collections.abc import Sequence


def counted(number: int, noun: str) -> str:
    """For a report's own text, which programs compare from run to run."""
    return f"{number} {_inflected(noun, number)}"


def quantity(number: int, noun: str) -> str:
    """For a view, with thousands separators."""
    return f"{number:,} {_inflected(noun, number)}"


def _inflected(noun: str, number: int) -> str:
    if number == 1:
        return noun
    return f"{noun}es" if noun.endswith(("sh", "ss")) else f"{noun}s"


def listed(phrases: Sequence[str]) -> str:
    """A, B and C."""
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))
