"""Turns the bytes of an input into text, and JSON text into values."""

import json
import re
from contextlib import suppress
from typing import Any

from pipeline_guardian.evidence.formats.compression import unpacked
from pipeline_guardian.evidence.formats.large_json import decode_large_json
from pipeline_guardian.evidence.formats.workbooks import is_a_workbook, workbook_as_text
from pipeline_guardian.evidence.privacy.labels import safe_label
from pipeline_guardian.model.evidence import EvidenceError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# Left to judge how natural the text looks, the library takes some valid UTF-8 for Windows-1252.
_NO_SAMPLING: dict[str, Any] = {"steps": 1, "chunk_size": 1, "threshold": 100.0, "preemptive_behaviour": False}
# Above this, a program wrote the file, and looking for repeated keys would double the time to load it.
_LARGEST_TYPED = 5_000_000

SAVE_AGAIN = 'Save it again with: snow sql --format JSON -q "<one statement>" > rows.json'
TOO_DEEP = "its JSON is nested too deeply to be evidence. Give rows of plain values."


def json_or_text(data: bytes) -> object:
    """The array or object that is the whole input, else its text."""
    data = unpacked(data)
    if is_a_workbook(data):
        return workbook_as_text(data)
    # JSON is UTF-8 by its standard. As text, a large document would be held twice.
    if (value := _utf8_json(data)) is not None:
        return value
    text = _as_text(data)
    whole = whole_json(text)
    return text if whole is None else whole


def _utf8_json(data: bytes) -> object:
    if len(data) >= _LARGEST_TYPED:
        return decode_large_json(data)
    with suppress(UnicodeDecodeError):
        return whole_json(data.decode())
    return None


def decode_text(data: bytes) -> str:
    return _as_text(unpacked(data))


def _as_text(data: bytes) -> str:
    if is_a_workbook(data):
        raise EvidenceError("it is a zip archive or a workbook, and text was expected. Unpack it.")
    import charset_normalizer

    match = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, **_NO_SAMPLING).best()
    if match is None or "\0" in (text := str(match))[:4096]:
        raise EvidenceError(
            "it is not text in UTF-8, Windows-1252 or UTF-16 with a byte-order mark. Save it again as UTF-8."
        )
    return text


def json_at(text: str, start: int) -> tuple[object, int]:
    """The value that starts here, and where it ends. Raises JSONDecodeError if there is none."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats if len(text) < _LARGEST_TYPED else None, strict=False)
    try:
        return decoder.raw_decode(text, start)
    except RecursionError:
        raise EvidenceError(TOO_DEEP) from None
    except (json.JSONDecodeError, EvidenceError):
        raise
    except ValueError:
        raise EvidenceError("a number in it has thousands of digits. Put that value in quotes.") from None


def whole_json(text: str) -> object:
    """The array or object that is the whole text, else None."""
    opening = re.match(r"\s*+(?=[\[{])", text)
    if opening and len(text) >= _LARGEST_TYPED and (large := decode_large_json(text)) is not None:
        return large
    try:
        value, end = json_at(text, opening.end()) if opening else (None, 0)
    except json.JSONDecodeError:
        return None
    return None if value is None or text[end:].strip() else value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise EvidenceError(
                    f"the key {safe_label(key)!r} appears twice in one object. Join the two, or drop one."
                )
            seen.add(key)
    return result
